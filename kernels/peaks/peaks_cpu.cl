// The least that a launch can do on a CPU, and the most arithmetic.
#include "../cpu.h"

#ifdef WORKLOAD_EMPTY_LAUNCH

__kernel void empty_launch(OUTPUT(T) result) { *result = 1; }

#else

// One register. CHAINS of them cover the latency of every arithmetic unit, and with `a` and `b`
// still fit in sixteen.
typedef T Vector __attribute__((ext_vector_type(WIDTH)));
#define BATCH (CHAINS * WIDTH)

typedef union {
  Vector chains[CHAINS];
  T at[BATCH];
} Batch;

__kernel void fma_peak(ulong n, ulong steps, T a, T b, INPUT(T) x, OUTPUT(T) z) {
  const Chunk chunk = even_chunk(n, BATCH);
  for (size_t first = chunk.begin; first < chunk.end; first += BATCH) {
    const size_t count = min((size_t)BATCH, chunk.end - first);
    PREFETCH(x + first + BATCH, BATCH);
    Batch batch;
    for (size_t i = 0; i < count; i++) batch.at[i] = x[first + i];
    for (size_t i = count; i < BATCH; i++) batch.at[i] = 0;
    Vector v[CHAINS];
#pragma unroll
    for (uint i = 0; i < CHAINS; i++) v[i] = batch.chains[i];
    for (ulong step = 0; step < steps; step++) {
#pragma unroll
      for (uint i = 0; i < CHAINS; i++) v[i] = a * v[i] + b;
    }
#pragma unroll
    for (uint i = 0; i < CHAINS; i++) batch.chains[i] = v[i];
    for (size_t i = 0; i < count; i++) z[first + i] = batch.at[i];
  }
}

#endif
