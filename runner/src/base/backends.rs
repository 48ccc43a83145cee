//! What the runner knows about the built-in backends. No other file tests a backend's name.

pub struct BuiltInBackend {
    pub name: &'static str,
    /// The plugin's shared library travels inside the binary.
    pub library: &'static [u8],
    /// A backend with no language has routines of its own, and compiles nothing.
    pub language: Option<Language>,
    pub sanitizer: Option<SanitizerKind>,
    /// A spec's `threads` applies only to a backend that has this set.
    pub takes_threads: bool,
    /// Its compiler builds all the entries of a source, so kernels that share one share a program.
    pub builds_all_entries: bool,
    /// Its kernels can work on the host's own arrays, so a program would transfer nothing.
    pub needs_no_transfers: bool,
}

/// How a backend's kernels are written, as far as specs and `benchrun new` need to know.
pub struct Language {
    pub suffix: &'static str,
    /// These words come before the name of an entry.
    pub entry: &'static str,
    /// These words come before the type of a pointer to a buffer.
    pub global: &'static str,
    /// This expression gives a work-item's index in the whole launch.
    pub index: &'static str,
}

#[derive(Clone, Copy)]
pub enum SanitizerKind {
    Oclgrind,
    ComputeSanitizer,
}

/// Reports list the backends in this order.
pub static BUILT_IN: [BuiltInBackend; 3] = [
    BuiltInBackend {
        name: "cpu",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/libbenchrun_cpu.so")),
        language: None,
        sanitizer: None,
        takes_threads: true,
        needs_no_transfers: true,
        builds_all_entries: false,
    },
    BuiltInBackend {
        name: "opencl",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/libbenchrun_opencl.so")),
        language: Some(Language {
            suffix: ".cl",
            entry: "__kernel void",
            global: "__global ",
            index: "get_global_id(0)",
        }),
        sanitizer: Some(SanitizerKind::Oclgrind),
        takes_threads: false,
        needs_no_transfers: false,
        builds_all_entries: true,
    },
    BuiltInBackend {
        name: "cuda",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/libbenchrun_cuda.so")),
        language: Some(Language {
            suffix: ".cu",
            entry: "__global__ void",
            global: "",
            index: "(long)blockIdx.x * blockDim.x + threadIdx.x",
        }),
        sanitizer: Some(SanitizerKind::ComputeSanitizer),
        takes_threads: false,
        needs_no_transfers: false,
        builds_all_entries: false,
    },
];

pub fn find(name: &str) -> Option<&'static BuiltInBackend> {
    BUILT_IN.iter().find(|backend| backend.name == name)
}

pub fn takes_threads(name: &str) -> bool {
    find(name).is_some_and(|backend| backend.takes_threads)
}

/// Returns the name and language of each backend that compiles kernels from source.
pub fn languages() -> impl Iterator<Item = (&'static str, &'static Language)> {
    BUILT_IN.iter().filter_map(|backend| Some((backend.name, backend.language.as_ref()?)))
}
