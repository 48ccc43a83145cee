// The five-point Laplacian with clamped indices. Work-items get equal runs of elements, so the
// shape does not matter.
#include "vector_cpu.h"

// How many elements ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD (2048 / T_BYTES)

#define LAPLACIAN(up, down, left, right, centre) \
  (((up + down) + (left + right)) * (T)0.25f - centre)

__kernel void stencil(ulong rows, ulong cols, INPUT(T) x, OUTPUT(T) z) {
  const size_t total = rows * cols;
  const Chunk chunk = even_chunk(total, LANES);
  for (size_t start = chunk.begin / cols * cols; start < chunk.end; start += cols) {
    const size_t up = start > 0 ? cols : 0, down = start + cols < total ? cols : 0;
    const size_t last = start + cols - 1, end = min(last + 1, chunk.end);
    size_t at = max(start, chunk.begin);
    while (at < end) {
      // Vectors run over a row's ends, which keeps them aligned, and the ends are then put right.
      const bool is_vector = at > 0 && at + LANES <= end && at + LANES < total;
      size_t next = at + 1;
      if (is_vector) {
        for (next = at; next + LANES <= min(end, total - 1); next += LANES) {
          const __global T *p = x + next;
          PREFETCH(p + down + AHEAD, 1);
          PREFETCH(z + next + AHEAD, 1);
          STORE(z + next,
                LAPLACIAN(LOAD(p - up), LOAD(p + down), LOAD(p - 1), LOAD(p + 1), LOAD(p)));
        }
        const size_t i = next - 1;
        z[i] = LAPLACIAN(x[i - up], x[i + down], x[i - 1], x[i + (i < last)], x[i]);
      }
      z[at] = LAPLACIAN(x[at - up], x[at + down], x[at - (at > start)], x[at + (at < last)], x[at]);
      at = next;
    }
  }
}
