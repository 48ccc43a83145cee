//! A launch and its arguments.

use std::rc::Rc;

use crate::{Device, ErrorKind, Result};

/// One kernel launch or routine call.
///
/// Every plugin has four routines. `@fill` takes a buffer and a scalar of the buffer's type.
/// `@copy`, `@upload` and `@download` take a destination and a source at least as long.
pub struct Launch<D: Device> {
    /// `None` when `entry` names one of the plugin's own routines.
    pub program: Option<Rc<D::Program>>,
    pub entry: String,
    /// For a program's entry these match its [`Signature`] in count and width. A routine other
    /// than `@fill` gets integers as `i64`, and other numbers as `f32` or `f64`.
    pub args: Vec<Arg<D::Buffer>>,
    /// Never 0: the runner drops empty launches.
    pub groups: [u64; 3],
    pub group_size: [u64; 3],
    /// Dynamic shared memory, or the size of each `__local` pointer parameter.
    pub local_bytes: u64,
}

impl<D: Device> Launch<D> {
    /// The argument at `index`, which must be a buffer.
    pub fn buffer(&self, index: usize) -> Result<&View<D::Buffer>> {
        match self.args.get(index) {
            Some(Arg::Buffer(view)) => Ok(view),
            _ => Err(self.wrong_argument(index, "a buffer")),
        }
    }

    /// The argument at `index`, which must be a number.
    pub fn scalar(&self, index: usize) -> Result<Scalar> {
        match self.args.get(index) {
            Some(Arg::Scalar(scalar)) => Ok(*scalar),
            _ => Err(self.wrong_argument(index, "a number")),
        }
    }

    /// A routine's argument at `index`, which must be an integer from 0 up.
    pub fn count(&self, index: usize) -> Result<usize> {
        let scalar = self.scalar(index)?;
        usize::try_from(scalar.bits as i64)
            .ok()
            .filter(|_| scalar.ty == Type::I64)
            .ok_or_else(|| self.wrong_argument(index, "an integer from 0 up"))
    }

    fn wrong_argument(&self, index: usize, wanted: &str) -> crate::Error {
        let entry = &self.entry;
        ErrorKind::Failed.because(format!("argument {} of `{entry}` must be {wanted}", index + 1))
    }
}

pub enum Arg<B> {
    Buffer(View<B>),
    Scalar(Scalar),
}

/// The part of a buffer that a kernel sees. The runner keeps guard zones in the rest.
pub struct View<B> {
    pub buffer: Rc<B>,
    /// 0 or a multiple of 4096.
    pub offset: usize,
    /// May be 0, and then `offset` is still inside the buffer.
    pub bytes: usize,
    pub ty: Type,
}

impl<B> View<B> {
    pub fn elements(&self) -> usize {
        self.bytes / self.ty.bytes()
    }
}

impl<B> Clone for View<B> {
    fn clone(&self) -> Self {
        Self { buffer: Rc::clone(&self.buffer), ..*self }
    }
}

/// A number passed by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Type,
    /// The value's representation, in the low `ty.bytes()` bytes.
    pub bits: u64,
}

impl Scalar {
    /// The bytes that a kernel receives.
    pub fn to_bytes(self) -> Vec<u8> {
        self.bits.to_le_bytes()[..self.ty.bytes()].to_vec()
    }
}

/// The type of a scalar or of a buffer's elements. The discriminants are the ABI's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    I8 = 1,
    U8 = 2,
    I16 = 3,
    U16 = 4,
    I32 = 5,
    U32 = 6,
    I64 = 7,
    U64 = 8,
    F32 = 9,
    F64 = 10,
}

impl Type {
    #[doc(hidden)]
    pub fn from_code(code: u32) -> Option<Self> {
        use Type::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64].into_iter().find(|ty| *ty as u32 == code)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

/// What a compiled entry takes, and how large a group can run it.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Without `__local` pointers, which [`Launch::local_bytes`] supplies.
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
