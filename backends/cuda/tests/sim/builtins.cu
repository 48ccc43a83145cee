// This source runs in blocks of 80 threads, whose last warp is half full.

__constant__ int primes[4] = {2, 3, 5, 7};

__device__ void warp_functions(int lane) {
  const unsigned all = 0xffffffff;
  assert(__shfl_sync(all, lane, 35) == 3);
  assert(__shfl_sync(all, lane + 0.5, 9, 8) == lane / 8 * 8 + 1.5);
  assert(__shfl_up_sync(all, lane, 3, 16) == (lane % 16 < 3 ? lane : lane - 3));
  assert(__shfl_down_sync(all, -1ll * lane, 3, 4) == -(lane % 4 ? lane : lane + 3));
  assert(__shfl_xor_sync(all, lane * 1.0f, 5) == (lane ^ 5));
  assert(__shfl_xor_sync(all, lane, 16, 16) == lane % 16);
  assert(__ballot_sync(all, lane & 2) == 0xcccccccc);
  assert(__any_sync(all, lane == 7) && !__all_sync(all, lane != 7) && __all_sync(all, 1));
  assert(__match_any_sync(all, lane / 8) == 0xffu << lane / 8 * 8);
  int same;
  assert(__match_all_sync(all, 4, &same) == all && same);
  assert(__match_all_sync(all, lane, &same) == 0 && !same);
  if (lane % 2) {
    assert(__shfl_sync(0xaaaaaaaa, lane, 1) == 1);
  } else {
    assert(__ballot_sync(0x55555555, 1) == 0x55555555);
  }
  assert(__activemask() >> lane & 1);
}

template <class T> __device__ T mirrored(T value, int t) {
  __shared__ T values[80];
  values[t] = value;
  __syncthreads();
  return values[79 - t];
}

__device__ void shared_memory(int t) {
  assert(mirrored<char>(t, t) == 79 - t);
  assert(mirrored(make_float4(0, 0, 0, t), t).w == 79 - t);

  extern __shared__ double dynamic[];
  assert(isnan(dynamic[t]));  // The simulator fills new shared memory with NaN.
  dynamic[t] = t;
  __syncwarp();
  assert(dynamic[t ^ 1] == (t ^ 1));

  __shared__ struct { int high; unsigned wrapped, first; float sum; } all;
  if (t == 0) all = {};
  assert(__syncthreads_count(t < 5) == 5);
  atomicMax(&all.high, t);
  atomicInc(&all.wrapped, 6);
  atomicAdd(&all.sum, 0.5f);
  const bool won = atomicCAS(&all.first, 0, t + 1) == 0;
  assert(__syncthreads_or(won) && !__syncthreads_and(won));
  assert(all.high == 79 && all.wrapped == 80 % 7 && all.sum == 40 && won == (all.first == t + 1));
}

__device__ void arithmetic(int t) {
  assert(primes[t % 4] > t % 4 && sizeof(double2) == 16 && alignof(uchar4) == 4);
  assert(__popc(0xf0f) == 8 && __clz(0) == 32 && __clzll(1) == 63 && __ffs(8) == 4 && __ffs(0) == 0);
  assert(__brev(6) == 0x60000000 && __umulhi(1u << 31, 6) == 3 && __float_as_uint(1) == 0x3f800000);
  assert(min(t, -1) == -1 && max(1u, 2u) == 2 && min(__int_as_float(-1), 1.0f) == 1 && abs(-t) == t);
  assert(sqrtf(t * t) == t && rsqrt(4.0) == 0.5 && fma(2.0f, 3.0f, 1.0f * t) == 6 + t);
  assert(sizeof(exp(1.0f)) == 4 && fabs(log(exp(1.0 * t)) - t) < 1e-9 && fmaxf(t, 99) == 99);
}

__global__ void k(unsigned* totals) {
  const int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  if (t < 64) warp_functions(t % warpSize);
  shared_memory(t);
  arithmetic(t);
  atomicAdd(totals, 1);
  atomicOr(totals + 1, 1 << (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z)));
}
