//! The element types of specs and reports.

use std::fmt;

use benchrun_api::Type;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F32,
    F64,
    I32,
    U32,
    I64,
    I16,
}

/// The Rust type of an [`Element`].
pub trait Native: bytemuck::Pod + Send + Sync + PartialOrd + fmt::Debug {
    const ELEMENT: Element;
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! natives {
    ($($native:ty: $element:ident),*) => {$(
        impl Native for $native {
            const ELEMENT: Element = Element::$element;
            #[inline]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
natives!(f32: F32, f64: F64, i32: I32, u32: U32, i64: I64, i16: I16);

/// Evaluates `$body` with `$t` as the [`Native`] type of `$element`.
macro_rules! with_native {
    ($element:expr, $t:ident => $body:expr) => {
        with_native!($element, $t, $body, F32 f32, F64 f64, I32 i32, U32 u32, I64 i64, I16 i16)
    };
    ($element:expr, $t:ident, $body:expr, $($variant:ident $native:ty),*) => {
        match $element {$(
            $crate::data::Element::$variant => {
                type $t = $native;
                $body
            }
        )*}
    };
}
pub(crate) use with_native;

/// What fills memory that a kernel has no business reading. Each kind has its own bits, so that
/// copying one over another shows.
#[derive(Clone, Copy)]
pub enum Poison {
    Input = 0x3c,
    Output = 0xa5,
    Scratch = 0x96,
}

impl Element {
    pub const ALL: [Self; 6] = [Self::F32, Self::F64, Self::I32, Self::U32, Self::I64, Self::I16];
    pub const FLOATS: [Self; 2] = [Self::F32, Self::F64];

    pub fn bytes(self) -> usize {
        self.abi().bytes()
    }

    pub fn is_float(self) -> bool {
        Self::FLOATS.contains(&self)
    }

    pub fn abi(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::I32 => Type::I32,
            Self::U32 => Type::U32,
            Self::I64 => Type::I64,
            Self::I16 => Type::I16,
        }
    }

    /// The type's name in OpenCL C and in CUDA on Linux.
    pub fn c_name(self) -> &'static str {
        match self {
            Self::F32 => "float",
            Self::F64 => "double",
            Self::I32 => "int",
            Self::U32 => "unsigned int",
            Self::I64 => "long",
            Self::I16 => "short",
        }
    }

    /// The unit roundoff u, or 0 for an integer.
    #[inline]
    pub fn roundoff(self) -> f64 {
        match self {
            Self::F32 => f64::from(f32::EPSILON) / 2.0,
            Self::F64 => f64::EPSILON / 2.0,
            _ => 0.0,
        }
    }

    /// The most that one flush to zero loses.
    #[inline]
    pub fn smallest_normal(self) -> f64 {
        match self {
            Self::F32 => f32::MIN_POSITIVE.into(),
            Self::F64 => f64::MIN_POSITIVE,
            _ => 0.0,
        }
    }

    /// The nearest value that the type holds.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        with_native!(self, T => T::from_f64(value).to_f64())
    }

    /// The bytes of the nearest value that the type holds.
    pub fn encode(self, value: f64) -> Vec<u8> {
        with_native!(self, T => bytemuck::bytes_of(&T::from_f64(value)).to_vec())
    }

    /// The bytes of one poisoned element. For floats it is a signalling NaN: arithmetic changes
    /// its bits, so `+=` on a guard zone shows, and an untouched output can be told from a spoiled
    /// one. Inputs get a quiet one, which `fmax` and `fmin` treat alike everywhere.
    pub fn poison(self, kind: Poison) -> Vec<u8> {
        let mut bytes = vec![kind as u8; self.bytes()];
        let quiet = u8::from(matches!(kind, Poison::Input));
        match self {
            Self::F32 => bytes[2..].copy_from_slice(&[0x80 | quiet << 6, 0x7f]),
            Self::F64 => bytes[6..].copy_from_slice(&[0xf0 | quiet << 3, 0x7f]),
            _ => {}
        }
        bytes
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
