//! A signature tells the runner how to check and convert the arguments of a compiled entry.

use crate::argument::Type;

/// What a compiled entry takes, and how large a group can run it.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Without `__local` pointers, which [`local_bytes`](crate::Launch::local_bytes) supplies.
    pub parameters: Vec<Parameter>,
    pub max_group_size: u64,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// As in the source, or empty if unknown.
    pub name: String,
    pub kind: ParameterKind,
    /// A value's type, or what a pointer points at (for `float4 *`, `F32`). `None` if unknown.
    pub ty: Option<Type>,
}

/// The discriminants are the ABI's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    Pointer = 1,
    Value = 2,
    /// An integer of the width of `ty` whose sign is unknown or, if it is 8 bytes wide, perhaps a
    /// pointer. A PTX parameter list says no more.
    Bits = 3,
}
