//! This module asks the driver how an entry's parameters are declared, or remembers the answer for a
//! program that was loaded from a binary, of which the driver no longer knows it.

use opencl3::error_codes::{CL_KERNEL_ARG_INFO_NOT_AVAILABLE, ClError};
use opencl3::kernel::{Kernel, create_program_kernels};
use opencl3::program::Program;

pub struct Declaration {
    pub address_space: u32,
    pub type_name: String,
    pub name: String,
}

pub enum Declarations {
    FromDriver,
    /// Each parameter has a line of its entry, address space, type and name, with tabs between.
    Remembered(String),
}

impl Declarations {
    /// Returns the text for [`Declarations::Remembered`], given a program that was built from source.
    pub fn text_of(program: &Program) -> opencl3::Result<String> {
        let mut text = String::new();
        for kernel in create_program_kernels(program)? {
            let entry = kernel.function_name()?;
            for index in 0..kernel.num_args()? {
                let Declaration { address_space, type_name, name } =
                    Self::FromDriver.get(&kernel, index)?;
                text += &format!("{entry}\t{address_space}\t{type_name}\t{name}\n");
            }
        }
        Ok(text)
    }

    pub fn get(&self, kernel: &Kernel, index: u32) -> opencl3::Result<Declaration> {
        let Self::Remembered(text) = self else {
            return Ok(Declaration {
                address_space: kernel.get_arg_address_qualifier(index)?,
                type_name: kernel.get_arg_type_name(index)?,
                name: kernel.get_arg_name(index)?,
            });
        };
        let start = kernel.function_name()? + "\t";
        let line = text.lines().filter_map(|line| line.strip_prefix(&start)).nth(index as usize);
        let parse = |line: &str| {
            let mut fields = line.split('\t');
            let address_space = fields.next()?.parse().ok()?;
            Some(Declaration {
                address_space,
                type_name: fields.next()?.into(),
                name: fields.next()?.into(),
            })
        };
        line.and_then(parse).ok_or(ClError(CL_KERNEL_ARG_INFO_NOT_AVAILABLE))
    }
}
