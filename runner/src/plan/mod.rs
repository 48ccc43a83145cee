//! Cases from a spec and a list of devices, and the buffers and launches of each.

mod cases;
mod columns;
mod filter;
mod launch_plan;
mod launches;
mod names;
mod problems;
mod program;
mod rivals;
mod shard;

pub use cases::{Case, Group, Selection, check_problems, expand, narrow};
pub use columns::CaseColumns;
pub use filter::Filter;
pub use launch_plan::{BufferPlan, LaunchPlan, Plan, ProgramPlan, Role, is_ruled_out};
pub use names::check_names;
pub use problems::file_labels;
pub use rivals::Rival;
pub use shard::{Shard, Split};
