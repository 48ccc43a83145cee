// z = MAP(a, x, y) on a CPU.
#include "../cpu.h"
#include "map.h"

// How many elements ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD (2048 / T_BYTES)

__kernel void map(ulong n, T a, INPUT(T) x, INPUT(T) y, OUTPUT(T) z) {
  const Chunk chunk = even_chunk(n, 16);
  size_t i = chunk.begin;
  for (; i + 16 <= chunk.end; i += 16) {
    PREFETCH(x + i + AHEAD, 16);
#ifdef READS_Y
    PREFETCH(y + i + AHEAD, 16);
#endif
    const T16 mapped = MAP(a, *(const __global T16 *)(x + i), *(const __global T16 *)(y + i));
#if PAST_CACHE
    STREAM(mapped, (__global T16 *)(z + i));
#else
    *(__global T16 *)(z + i) = mapped;
#endif
  }
#pragma nounroll
  for (; i < chunk.end; i++) z[i] = MAP(a, x[i], y[i]);
  STREAM_FENCE();
}
