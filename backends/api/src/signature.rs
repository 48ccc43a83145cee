//! A signature tells the runner how to check and convert the arguments of a compiled entry.

use crate::argument::Type;

/// A signature says what a compiled entry takes, and how large a group can run it.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The list leaves out `__local` pointers, which [`local_bytes`](crate::Launch::local_bytes)
    /// supplies.
    pub parameters: Vec<Parameter>,
    pub max_group_size: u64,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// The name is as in the source, or empty if it is unknown.
    pub name: String,
    pub kind: ParameterKind,
    /// This is a value's type, or what a pointer points at (`F32` for `float4 *`). It is `None` if
    /// the type is unknown.
    pub ty: Option<Type>,
}

/// The discriminants are the ABI's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    Pointer = 1,
    Value = 2,
    /// The parameter is an integer of the width of `ty` whose sign is unknown. If it is 8 bytes
    /// wide, it may also be a pointer. A PTX parameter list says no more than that.
    Bits = 3,
}
