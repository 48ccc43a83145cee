// Transposes squares that are a cache line wide. Each line is then touched once, so it does not
// matter that rows a power of two apart evict each other.
#include "vector_cpu.h"

// The columns of x that a work-item walks down at once. A page of each row keeps the reads
// sequential.
#define STRIP (4096 / T_BYTES)

// How many squares ahead to prefetch.
#define AHEAD 2

INLINE void square(INPUT(T) x, size_t cols, OUTPUT(T) z, size_t rows) {
  Vector lines[LANES], before[LANES];
  UNROLL for (uint i = 0; i < LANES; i++) {
    PREFETCH(x + i * cols + AHEAD * LANES, 1);
    lines[i] = LOAD(x + i * cols);
  }
  // Each inverse perfect shuffle rotates the bits of an element's index by one.
  UNROLL for (uint turn = 1; turn < LANES; turn *= 2) {
    UNROLL for (uint i = 0; i < LANES; i++) before[i] = lines[i];
    UNROLL for (uint i = 0; i < LANES / 2; i++) {
      lines[i] = lanes_of(before[2 * i], before[2 * i + 1], 0, 2);
      lines[i + LANES / 2] = lanes_of(before[2 * i], before[2 * i + 1], 1, 2);
    }
  }
  UNROLL for (uint i = 0; i < LANES; i++) {
    PREFETCH(z + (i + AHEAD * LANES) * rows, 1);
    STORE(z + i * rows, lines[i]);
  }
}

__kernel void transpose(ulong rows, ulong cols, INPUT(T) x, OUTPUT(T) z) {
  const size_t down = (rows + LANES - 1) / LANES;
  const Chunk chunk = even_chunk(down * ((cols + STRIP - 1) / STRIP), 1);
  for (size_t piece = chunk.begin; piece < chunk.end; piece++) {
    const ulong top = piece % down * LANES, left = piece / down * STRIP;
    for (ulong col = left; col < min(cols, left + STRIP); col += LANES) {
      if (top + LANES <= rows && col + LANES <= cols) {
        square(x + top * cols + col, cols, z + col * rows + top, rows);
        continue;
      }
      for (ulong j = col; j < min(cols, col + LANES); j++) {
#pragma clang loop vectorize(disable)
        for (ulong i = top; i < min(rows, top + LANES); i++) z[j * rows + i] = x[i * cols + j];
      }
    }
  }
}
