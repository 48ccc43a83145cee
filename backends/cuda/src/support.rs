//! The plugin has kernels of its own in `support.cu`, which are compiled at their first use.

use std::cell::OnceCell;
use std::rc::Rc;

use benchrun_api::Result;

use crate::context::Context;
use crate::nvrtc::Nvrtc;
use crate::once::get_or_try_init;
use crate::program::Program;

pub struct SupportKernels {
    context: Rc<Context>,
    nvrtc: &'static Nvrtc,
    program: OnceCell<Rc<Program>>,
}

impl SupportKernels {
    pub fn new(context: &Rc<Context>, nvrtc: &'static Nvrtc) -> Self {
        Self { context: Rc::clone(context), nvrtc, program: OnceCell::new() }
    }

    pub fn program(&self) -> Result<&Rc<Program>> {
        get_or_try_init(&self.program, || {
            let (source, entries) = (include_str!("support.cu"), ["blocking_kernel", "fill64"]);
            Program::build(&self.context, self.nvrtc, source, &[], &entries).map(Rc::new)
        })
    }
}
