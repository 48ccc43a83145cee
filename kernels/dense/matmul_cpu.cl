// C = AB. Each work-item takes a rectangle of C and shares nothing. It packs DEPTH rows of B by
// PANELS panels for the second-level cache, copies ROWS rows of A for the first, and sums a tile
// of C in registers.

// PoCL can report the vectors of AVX-512 while it compiles for AVX2, and the tile would then spill.
#if defined(__x86_64__) && !defined(__AVX512F__) && LANES * T_BYTES > 32
#undef LANES
#define LANES (32 / T_BYTES)
#endif

#include "vector_cpu.h"

// A tile is two vectors wide, and fills three quarters of the registers.
#define WIDTH (2 * LANES)
#define ROWS (LANES * T_BYTES == 64 ? 12 : 6)

// How many rows ahead to prefetch B: from memory while packing, and from its block afterwards.
#define AHEAD 8

// The terms between a tile's prefetches of A and C. Fewer leave too short a loop.
#define RUN 16

// The terms in one turn of that loop. With six rows a term is so short that the loop's own work shows.
#define STEP (ROWS == 6 ? 4 : 1)

// The padding keeps a strip's rows out of each other's cache sets.
#define PITCH (DEPTH + 16)

// Copies `depth` rows of `cols` elements into panels, and pads the last panel with zeros.
INLINE void pack(INPUT(T) b, size_t n, uint depth, uint cols, OUTPUT(T) block) {
  for (uint row = 0; row < depth; row++, b += n) {
    __global T *to = block + row * WIDTH;
    uint col = 0;
    for (; col + WIDTH <= cols; col += WIDTH, to += depth * WIDTH) {
      PREFETCH(b + AHEAD / 2 * n + col, WIDTH);
      STORE(to, LOAD(b + col));
      STORE(to + LANES, LOAD(b + col + LANES));
    }
    if (col == cols) continue;
    STORE(to, (Vector)0);
    STORE(to + LANES, (Vector)0);
#pragma clang loop vectorize(disable) unroll(disable)
    for (; col < cols; col++) *to++ = b[col];
  }
}

// Rows past `rows` repeat the last, and feed sums that are not stored.
INLINE void copy_strip(INPUT(T) a, size_t k, uint rows, uint depth, T *strip) {
#pragma nounroll
  for (uint row = 0; row < ROWS; row++, strip += PITCH) {
    const __global T *from = a + min(row, rows - 1) * k;
    uint term = 0;
    for (; term + LANES <= depth; term += LANES) *(Vector *)(strip + term) = LOAD(from + term);
    for (; term < depth; term++) strip[term] = from[term];
  }
}

INLINE void add_term(Vector sums[ROWS][2], const T *strip, const __global T *panel) {
  PREFETCH(panel + AHEAD * WIDTH, WIDTH);
  const Vector low = LOAD(panel), high = LOAD(panel + LANES);
  UNROLL for (uint row = 0; row < ROWS; row++) {
    const Vector a = strip[row * PITCH];
    sums[row][0] += a * low;
    sums[row][1] += a * high;
  }
}

// Adds the product of a strip and a panel to `rows` by `cols` of C, or overwrites them if `fresh`.
// Meanwhile it prefetches them and the row `next` of A, a little at a time so that the panel's
// loads never wait for a free slot.
INLINE void tile(const T *strip, const __global T *panel, uint depth, const __global T *next,
                 __global T *c, size_t n, uint rows, uint cols, bool fresh) {
  Vector sums[ROWS][2];
  UNROLL for (uint row = 0; row < ROWS; row++) sums[row][0] = sums[row][1] = 0;
  for (size_t start = 0; start < depth; start += RUN) {
    PREFETCH(next + start, RUN);
    if (start / RUN < ROWS) PREFETCH(c + start / RUN * n, WIDTH);
    const size_t end = min((size_t)depth, start + RUN);
    size_t term = start;
#pragma nounroll
    for (; STEP > 1 && term + STEP <= end; term += STEP, panel += STEP * WIDTH) {
      UNROLL for (uint i = 0; i < STEP; i++) add_term(sums, strip + term + i, panel + i * WIDTH);
    }
#pragma nounroll
    for (; term < end; term++, panel += WIDTH) add_term(sums, strip + term, panel);
  }
  if (rows == ROWS && cols == WIDTH) {
    UNROLL for (uint row = 0; row < ROWS; row++, c += n) {
      STORE(c, fresh ? sums[row][0] : sums[row][0] + LOAD(c));
      STORE(c + LANES, fresh ? sums[row][1] : sums[row][1] + LOAD(c + LANES));
    }
    return;
  }
  T edge[ROWS][WIDTH];
  UNROLL for (uint row = 0; row < ROWS; row++) {
    *(Vector *)edge[row] = sums[row][0];
    *(Vector *)(edge[row] + LANES) = sums[row][1];
  }
  for (uint row = 0; row < rows; row++, c += n) {
    for (uint col = 0; col < cols; col++) c[col] = fresh ? edge[row][col] : edge[row][col] + c[col];
  }
}

// Into how many pieces to cut C's columns. The squarest rectangles leave the least to pack.
INLINE uint pieces_across(ulong m, ulong n, uint parts) {
  uint best = 1;
  for (uint across = 2; across <= parts && (across - 1) * WIDTH < n; across++) {
    if (parts % across == 0 && m * across / parts + n / across <= m * best / parts + n / best)
      best = across;
  }
  return best;
}

__kernel void matmul(ulong m, ulong k, ulong n, ulong block_size, INPUT(T) a, INPUT(T) b,
                     OUTPUT(T) c, OUTPUT(T) packed) {
  const uint part = get_global_id(0), across = pieces_across(m, n, get_global_size(0));
  const uint down = get_global_size(0) / across;
  const ulong top = m * (part / across) / down, bottom = m * (part / across + 1) / down;
  const ulong panels = (n + WIDTH - 1) / WIDTH;
  const ulong start = panels * (part % across) / across * WIDTH;
  const ulong right = min(n, panels * (part % across + 1) / across * WIDTH);
  __global T *block = packed + part * block_size;
  T strip[ROWS * PITCH] __attribute__((aligned(CACHE_LINE)));
  for (ulong left = start; left < right; left += PANELS * WIDTH) {
    const uint cols = min(right - left, (ulong)PANELS * WIDTH);
    // With no terms at all, one pass still writes the zeros.
    for (ulong first = 0; first < max(k, 1ul); first += DEPTH) {
      const uint depth = min(k - first, (ulong)DEPTH);
      pack(b + first * n + left, n, depth, cols, block);
      for (ulong row = top; row < bottom; row += ROWS) {
        const uint rows = min(bottom - row, (ulong)ROWS);
        copy_strip(a + row * k + first, k, rows, depth, strip);
        for (uint col = 0; col < cols; col += WIDTH) {
          const __global T *next = a + (row + ROWS + min(col / WIDTH, ROWS - 1u)) * k + first;
          tile(strip, block + col * depth, depth, next, c + row * n + left + col, n, rows,
               min(cols - col, (uint)WIDTH), first == 0);
        }
      }
    }
  }
}
