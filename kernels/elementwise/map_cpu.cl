// z = MAP(a, x, y) on a CPU.
#include "../cpu.h"
#include "map.h"

// How many elements ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD (1024 / T_BYTES)

// The parts of a chunk that are walked side by side. Several streams keep more loads from memory in
// flight than one.
#define WAYS (PAST_CACHE ? 4 : 1)

__kernel void map(ulong n, T a, INPUT(T) x, INPUT(T) y, OUTPUT(T) z) {
  const Chunk chunk = even_chunk(n, 16);
  const size_t steps = (chunk.end - chunk.begin) / (16 * WAYS);
  for (size_t turn = 0; turn < steps * WAYS; turn++) {
    const size_t i = chunk.begin + 16 * (turn % WAYS * steps + turn / WAYS);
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
  for (size_t i = chunk.begin + 16 * WAYS * steps; i < chunk.end; i++) z[i] = MAP(a, x[i], y[i]);
  STREAM_FENCE();
}
