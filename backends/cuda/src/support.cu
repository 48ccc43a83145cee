// The plugin uses these kernels for its own timing and filling.

// Blocks the stream until the host sets flags[0]. After `timeout_cycles` it sets flags[1] and
// returns, since a host that is itself waiting on the stream would otherwise wait for ever.
__global__ void blocking_kernel(volatile unsigned* flags, long long timeout_cycles) {
  const long long start = clock64();
  while (!flags[0]) {
    if (clock64() - start > timeout_cycles) {
      flags[1] = 1;
      return;
    }
  }
}

// The driver fills only with values of up to 4 bytes.
__global__ void fill64(unsigned long long* data, size_t count, unsigned long long value) {
  const size_t threads = (size_t)gridDim.x * blockDim.x;
  for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) {
    data[i] = value;
  }
}
