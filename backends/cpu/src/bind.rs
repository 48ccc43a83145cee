//! Matches a launch's arguments to the parameters of a plain function.

use benchrun_api::{Arg, Result, Scalar, Type};

use crate::element::Element;
use crate::memory::{Buffer, Reading, Writing};
use crate::team::Team;

/// A routine with its arguments.
pub type Call = Box<dyn Fn(&Team) -> Result<()> + Send + Sync>;

/// Why a routine does not take some arguments.
pub enum Refusal {
    /// Their number or types differ from these parameters.
    Takes(Vec<String>),
    /// The output at the first index is also the argument at the second.
    Aliased(usize, usize),
}

/// What a routine can take: `&[T]`, `&mut [T]`, a number, or a `usize`.
pub trait Parameter {
    const IS_OUTPUT: bool = false;

    /// Kept from `prepare` on.
    type Bound: Send + Sync + 'static;
    /// Kept for one call.
    type Held<'a>;
    type Passed<'a>;

    fn describe() -> String;
    fn bind(arg: &Arg<Buffer>) -> Option<Self::Bound>;
    fn hold(bound: &Self::Bound) -> Self::Held<'_>;
    fn pass<'a>(held: &'a mut Self::Held<'_>) -> Self::Passed<'a>;
}

pub fn describe(arg: &Arg<Buffer>) -> String {
    match arg {
        Arg::Buffer(view) => format!("{} buffer", type_name(view.ty)),
        Arg::Scalar(scalar) => type_name(scalar.ty),
    }
}

fn type_name(ty: Type) -> String {
    format!("{ty:?}").to_lowercase()
}

fn buffer(arg: &Arg<Buffer>, ty: Type) -> Option<Buffer> {
    match arg {
        Arg::Buffer(view) if view.ty == ty => Some(view.buffer.part(view.offset, view.bytes)),
        _ => None,
    }
}

/// A scalar of type `T`, or an integer that fits it.
fn number<T: Element>(arg: &Arg<Buffer>) -> Option<T> {
    match *arg {
        Arg::Scalar(scalar) if scalar.ty == T::TYPE => {
            Some(bytemuck::pod_read_unaligned(&scalar.to_bytes()))
        }
        Arg::Scalar(Scalar { ty: Type::I64, bits }) => T::from(bits as i64),
        _ => None,
    }
}

impl<T: Element> Parameter for &[T] {
    type Bound = Buffer;
    type Held<'a> = Reading<'a, T>;
    type Passed<'a> = &'a [T];

    fn describe() -> String {
        format!("{} buffer", type_name(T::TYPE))
    }

    fn bind(arg: &Arg<Buffer>) -> Option<Buffer> {
        buffer(arg, T::TYPE)
    }

    fn hold(bound: &Buffer) -> Reading<'_, T> {
        bound.read()
    }

    fn pass<'a>(held: &'a mut Reading<'_, T>) -> &'a [T] {
        held
    }
}

impl<T: Element> Parameter for &mut [T] {
    const IS_OUTPUT: bool = true;

    type Bound = Buffer;
    type Held<'a> = Writing<'a, T>;
    type Passed<'a> = &'a mut [T];

    fn describe() -> String {
        <&[T]>::describe()
    }

    fn bind(arg: &Arg<Buffer>) -> Option<Buffer> {
        buffer(arg, T::TYPE)
    }

    fn hold(bound: &Buffer) -> Writing<'_, T> {
        bound.write()
    }

    fn pass<'a>(held: &'a mut Writing<'_, T>) -> &'a mut [T] {
        held
    }
}

macro_rules! numbers {
    ($($number:ty $(as $wire:ty)?),*) => {$(
        impl Parameter for $number {
            type Bound = Self;
            type Held<'a> = Self;
            type Passed<'a> = Self;

            fn describe() -> String {
                stringify!($number).into()
            }

            fn bind(arg: &Arg<Buffer>) -> Option<Self> {
                number $(::<$wire>)? (arg) $(.and_then(|wide: $wire| wide.try_into().ok()))?
            }

            fn hold(bound: &Self) -> Self {
                *bound
            }

            fn pass(held: &mut Self) -> Self {
                *held
            }
        }
    )*};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, usize as u64);

/// A function of a [`Team`] and the [`Parameter`]s in the tuple `P`.
pub trait Routine<P> {
    fn bind(self, args: &[Arg<Buffer>]) -> std::result::Result<Call, Refusal>;
}

fn find_alias(args: &[Arg<Buffer>], is_output: &[bool]) -> Option<Refusal> {
    let buffers = || {
        args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Buffer(view) => Some((index, &view.buffer)),
            Arg::Scalar(_) => None,
        })
    };
    buffers().filter(|(index, _)| is_output[*index]).find_map(|(output, written)| {
        let (other, _) =
            buffers().find(|(index, read)| *index != output && read.aliases(written))?;
        Some(Refusal::Aliased(output, other))
    })
}

/// Implements [`Routine`] for each number of parameters from that given down to one.
macro_rules! arities {
    () => {};
    ($first:ident $First:ident $(, $rest:ident $Rest:ident)*) => {
        arities!(@one $first $First $(, $rest $Rest)*);
        arities!($($rest $Rest),*);
    };
    (@one $($arg:ident $P:ident),*) => {
        // The first bound infers the parameters. The second lets each call lend them anew.
        impl<R, $($P: Parameter),*> Routine<($($P,)*)> for R
        where
            R: Fn(&Team, $($P),*) -> Result<()> + Send + Sync + 'static,
            R: for<'a> Fn(&Team, $($P::Passed<'a>),*) -> Result<()>,
        {
            fn bind(self, args: &[Arg<Buffer>]) -> std::result::Result<Call, Refusal> {
                // Hides the first bound, which the compiler would otherwise choose for the call.
                fn only<$($P),*>(
                    routine: impl Fn(&Team, $($P),*) -> Result<()>,
                    team: &Team,
                    ($($arg,)*): ($($P,)*),
                ) -> Result<()> {
                    routine(team, $($arg),*)
                }
                let takes = || Refusal::Takes(vec![$($P::describe()),*]);
                let [$($arg),*] = args else { return Err(takes()) };
                $(let $arg = $P::bind($arg).ok_or_else(takes)?;)*
                if let Some(refusal) = find_alias(args, &[$($P::IS_OUTPUT),*]) {
                    return Err(refusal);
                }
                Ok(Box::new(move |team| {
                    $(let mut $arg = $P::hold(&$arg);)*
                    only(&self, team, ($($P::pass(&mut $arg),)*))
                }))
            }
        }
    };
}

arities!(a A, b B, c C, d D, e E, f F, g G, h H, i I, j J);
