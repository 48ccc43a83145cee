//! Each test's body runs on the simulator in a process of its own, because the driver reads its
//! environment only once, and a fault lasts until the process ends.

use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::{env, thread};

use benchrun_api::{
    Arg, Backend, Device, ErrorKind, Kernel, Launch, Place, Result, Scalar, Type, View,
};
use benchrun_cuda::Cuda;
use bytemuck::Pod;

pub type Gpu = <Cuda as Backend>::Device;
pub type Array = View<<Gpu as Device>::Buffer>;
pub type Argument = Arg<<Gpu as Device>::Buffer>;

const INSIDE: &str = "BENCHRUN_TEST_INSIDE";

/// Runs `body` with these variables set, and gives its standard error. Gives `None` when skipped,
/// and in the inner process. A test may call this several times, with different settings.
pub fn on_sim(settings: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    let call = format!("{settings:?}");
    if let Ok(wanted) = env::var(INSIDE) {
        if wanted == call {
            body();
        }
        return None;
    }
    let test = thread::current().name().unwrap().to_owned();
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts");
    let works = |command: &mut Command| command.output().is_ok_and(|run| run.status.success());
    if !works(Command::new(scripts.join("install-nvrtc")).arg("--find"))
        || !works(Command::new("g++").arg("--version"))
    {
        let message = format!("{test} needs g++, and NVRTC from scripts/install-nvrtc");
        assert!(env::var_os("BENCHRUN_TEST_ALL").is_none(), "{message}");
        // The line is written directly, because the test harness hides what passing tests print.
        let line = format!("skipped: {message}\n");
        std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        return None;
    }
    let output = Command::new(scripts.join("with-cuda-sim"))
        .arg("env")
        .args(settings.iter().map(|(name, value)| format!("{name}={value}")))
        .arg(env::current_exe().unwrap())
        .args([&test, "--exact", "--nocapture"])
        .env(INSIDE, call)
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env_remove("BENCHRUN_SIM_STRICT")
        .output()
        .unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && out.contains("1 passed"), "{settings:?}\n{out}\n{errors}");
    Some(errors)
}

/// Works as [`on_sim`] does, with the first device open.
pub fn on_gpu(body: impl FnOnce(&Gpu)) -> Option<String> {
    on_sim(&[], || body(&Cuda::open(0).unwrap()))
}

pub fn array<T: Pod>(gpu: &Gpu, ty: Type, values: &[T]) -> Array {
    placed_array(gpu, Place::Device, 0, ty, values)
}

pub fn placed_array<T: Pod>(
    gpu: &Gpu,
    place: Place,
    offset: usize,
    ty: Type,
    values: &[T],
) -> Array {
    let bytes = size_of_val(values);
    let buffer = gpu.allocate((offset + bytes).max(1), place).unwrap();
    if bytes > 0 {
        gpu.write(&buffer, offset, bytemuck::cast_slice(values)).unwrap();
    }
    View { buffer: Rc::new(buffer), offset, bytes, ty }
}

pub fn contents<T: Pod>(gpu: &Gpu, array: &Array) -> Vec<T> {
    let mut values = vec![T::zeroed(); array.elements()];
    gpu.read(&array.buffer, array.offset, bytemuck::cast_slice_mut(&mut values)).unwrap();
    values
}

pub fn buffer(array: &Array) -> Argument {
    Arg::Buffer(array.clone())
}

pub fn number(ty: Type, bits: u64) -> Argument {
    Arg::Scalar(Scalar { ty, bits })
}

pub fn routine(entry: &str, args: Vec<Argument>) -> Launch<Gpu> {
    let (groups, group_size) = ([1; 3], [1; 3]);
    Launch { program: None, entry: entry.into(), args, groups, group_size, local_bytes: 0 }
}

/// Returns a launch of one block of `threads` that runs the entry `k` of `source`.
pub fn kernel(gpu: &Gpu, source: &str, threads: u64, args: Vec<Argument>) -> Launch<Gpu> {
    let program = Some(Rc::new(gpu.build(source, &[], &["k"]).unwrap()));
    Launch { program, group_size: [threads, 1, 1], ..routine("k", args) }
}

pub fn run(gpu: &Gpu, launch: Launch<Gpu>) -> Result<f64> {
    gpu.prepare(&[launch], None)?.run()
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.err().expect("the call should fail");
    assert!(error.kind == kind && error.message.contains(text), "{error:?}");
}
