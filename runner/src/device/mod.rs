//! The plugin ABI's host side, and what is known of a device.

mod handles;
mod machine;
mod plugin;

pub use handles::{Buffer, Device as OpenDevice, Kernel, Launch, Program};
pub use machine::{Backend, Device, Machine};
pub use plugin::{BUILT_IN, Description, DeviceFacts, Origin, Plugin};
