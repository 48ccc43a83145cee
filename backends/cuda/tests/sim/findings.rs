//! Each planted bug must be reported with its line, and leave the device faulted.

use benchrun_api::{Device, ErrorKind, Launch, Place, Type};

use crate::harness::*;

/// Runs 64 threads on 64 floats. The bug is on line 3, between `before` and `after`.
fn assert_found(before: &str, bug: &str, after: &str, description: &str) {
    let source = format!(
        "#line 1 \"dir/planted.cu\"
        __global__ void k(float* x) {{ __shared__ float s[64]; extern __shared__ float d[];
          const int t = threadIdx.x; {before}
          {bug}
          {after} }}"
    );
    let errors = on_gpu(|gpu| {
        let x = array(gpu, Type::F32, &[1.0_f32; 64]);
        let launch = Launch { local_bytes: 256, ..kernel(gpu, &source, 64, vec![buffer(&x)]) };
        assert_error(run(gpu, launch), ErrorKind::Fault, "faulted");
        assert_error(gpu.allocate(1, Place::Device), ErrorKind::Fault, "faulted");
    });
    let Some(errors) = errors else { return };
    let lines: Vec<_> = errors.lines().collect();
    assert!(lines[0].starts_with(&format!("========= {description}")), "{errors}");
    assert_eq!(lines[1], "=========     at k in dir/planted.cu:3");
}

macro_rules! planted {
    ($($name:ident: $before:literal, $bug:literal, $after:literal => $description:literal;)*) => {$(
        #[test]
        fn $name() {
            assert_found($before, $bug, $after, $description);
        }
    )*};
}

planted! {
    read_past_the_end: "", "float v = x[t + 1];", "x[t] = v;"
        => "Invalid __global__ read of size 4 bytes, at offset 256 of 256";
    read_before_the_start: "", "x[t] = __ldg(x + t - 1);", ""
        => "Invalid __global__ read of size 4 bytes, at offset -4";
    wide_write_past_the_end: "", "((float4*)x)[t] = make_float4(1, 2, 3, 4);", ""
        => "Invalid __global__ write of size 16";
    struct_argument_past_the_end: "auto f = [](float4 v) { return v.w; };", "s[t] = f(((float4*)x)[t]);", ""
        => "Invalid __global__ read";
    atomic_past_the_end: "", "atomicAdd(x + t + 1, 1.0f);", "" => "Invalid __global__ atomic";
    misaligned_vector: "", "float4 v = *(float4*)(x + 1);", "x[t] = v.x;" => "Misaligned";
    shared_index_past_the_end: "", "s[t + 1] = 0;", "" => "Invalid index";
    shared_pointer_past_the_end: "float* p = s + 1;", "p[t] = 0;", "" => "Invalid __shared__ write";
    dynamic_shared_past_the_end: "", "d[t + 1] = 0;", "" => "Invalid __shared__ write";
    missing_barrier: "", "s[t] = x[t]; x[t] = s[63 - t];", "" => "Race";
    missing_second_barrier: "s[t] = 1; __syncthreads(); x[t] = s[0];", "if (t == 63) s[0] = 2;", ""
        => "Race";
    warp_sync_for_a_barrier: "", "d[t] = 1; __syncwarp(); x[t] = d[t ^ 32];", "" => "Race";
    shuffle_for_a_warp_sync: "s[t] = 1; x[t] = __shfl_sync(~0u, t, 0);", "x[t] += s[t ^ 1];", ""
        => "Race";
    race_on_a_byte: "s[t] = 0; __syncthreads();", "((char*)s)[t / 2] = t;", "" => "Race";
    mask_without_the_caller: "", "x[t] = __shfl_xor_sync(0xffff, x[t], 1);", ""
        => "Warp operation's mask 0x0000ffff leaves out lane 16";
    mask_without_the_source: "if (t >= 16) return;", "x[t] = __shfl_down_sync(0xffff, x[t], 8);", ""
        => "Shuffle with mask 0x0000ffff reads lane 16";
    mask_with_absent_lanes: "", "if (t < 16) x[t] = __shfl_sync(~0u, x[t], 0);", "__syncthreads();"
        => "Warp operation's mask 0xffffffff names lanes";
    barrier_in_a_branch: "", "if (t < 32) __syncthreads();", "" => "Divergent barrier";
    two_barriers: "", "if (t < 32) __syncthreads();", "else __syncthreads();" => "Divergent barrier";
    division_by_zero: "", "x[t] = 64 / t;", "" => "Integer division by zero";
    shift_by_the_width: "", "x[t] = 1u << t;", "" => "Invalid shift";
    failed_assertion: "", "assert(t < 63);", "" => "Assertion failed: t < 63";
}
