//! This module asks the driver what the entries of a built program take.

use benchrun_api::{ErrorKind, Parameter, ParameterKind, Result, Signature};
use opencl3::error_codes::{CL_INVALID_KERNEL_NAME, ClError};
use opencl3::kernel::{CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, Kernel};

use crate::build;
use crate::context::Context;
use crate::declarations::{Declaration, Declarations};
use crate::error::ResultExt;
use crate::type_names::Typedefs;

pub struct Program {
    compiled: opencl3::program::Program,
    declarations: Declarations,
    typedefs: Typedefs,
}

/// An entry has a kernel object of its own, and the limits that the driver reports for it.
pub struct Entry {
    pub kernel: Kernel,
    /// `None` stands for a `__local` pointer.
    pub parameters: Vec<Option<Parameter>>,
    pub max_group_size: u64,
    /// The source asks for this size with `reqd_work_group_size`.
    pub required_group_size: Option<[u64; 3]>,
    /// This count leaves out the memory behind `__local` pointers.
    pub local_bytes: u64,
}

impl Program {
    pub fn build(context: &Context, source: &str, flags: &str) -> Result<Self> {
        let (compiled, declarations) = build::build(context, source, flags)?;
        Ok(Self { compiled, declarations, typedefs: Typedefs::of(source) })
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let created = Kernel::create(&self.compiled, name);
        if let Err(ClError(CL_INVALID_KERNEL_NAME)) = created {
            // PoCL lists garbage for a program with no kernels.
            let names = match self.compiled.get_num_kernels() {
                Ok(0) => "none; mark an entry with `kernel`".into(),
                _ => format!("`{}`", self.compiled.kernel_names().replace(';', "`, `")),
            };
            // Oclgrind gives the same code for a kernel that it cannot interpret.
            if !names.contains(&format!("`{name}`")) {
                return Err(ErrorKind::Build
                    .because(format!("the source has no entry `{name}`; it has {names}")));
            }
        }
        created.or_cannot(&format!("load `{name}`"))
    }

    pub fn entry(&self, context: &Context, name: &str) -> Result<Entry> {
        let kernel = self.kernel(name)?;
        let (id, action) = (context.device.id(), &format!("describe `{name}`"));
        let parameters = (0..kernel.num_args().or_cannot(action)?)
            .map(|index| self.parameter(&kernel, index, action))
            .collect::<Result<_>>()?;
        let required_group_size = match kernel.get_compile_work_group_size(id).or_cannot(action)?[..]
        {
            [x, y, z] if x > 0 => Some([x, y, z].map(|size| size as u64)),
            _ => None,
        };
        // A kernel is compiled to fit the size that it requires, though a driver may report less.
        let max_group_size = match required_group_size {
            Some(size) => size.into_iter().fold(1, u64::saturating_mul),
            None => kernel.get_work_group_size(id).or_cannot(action)? as u64,
        };
        Ok(Entry {
            parameters,
            max_group_size: max_group_size.min(context.info.max_group_size),
            required_group_size,
            local_bytes: kernel.get_local_mem_size(id).or_cannot(action)?,
            kernel,
        })
    }

    fn parameter(&self, kernel: &Kernel, index: u32, action: &str) -> Result<Option<Parameter>> {
        let Declaration { address_space, type_name, name } =
            self.declarations.get(kernel, index).or_cannot(action)?;
        let is_image = type_name.starts_with("image") && type_name.ends_with("_t");
        if is_image || type_name == "sampler_t" {
            return Err(ErrorKind::Unsupported.because(format!(
                "parameter `{name}` has the type {type_name}; use buffers and numbers only"
            )));
        }
        let (kind, ty) = match address_space {
            CL_KERNEL_ARG_ADDRESS_LOCAL => return Ok(None),
            CL_KERNEL_ARG_ADDRESS_PRIVATE => {
                (ParameterKind::Value, self.typedefs.scalar(&type_name))
            }
            _ => (ParameterKind::Pointer, self.typedefs.element(type_name.trim_end_matches('*'))),
        };
        Ok(Some(Parameter { name, kind, ty }))
    }
}

impl Entry {
    pub fn signature(&self) -> Signature {
        Signature {
            parameters: self.parameters.iter().flatten().cloned().collect(),
            max_group_size: self.max_group_size,
        }
    }
}
