// y = Ax in the `packed-ell` layout on a CPU. A work-item takes consecutive slices.
#include "../cpu.h"
#include "packed.h"

// How far ahead to prefetch.
#define AHEAD_BYTES 2048

#define VECTORS (HEIGHT / 8)
#define EACH_VECTOR _Pragma("unroll") for (uint i = 0; i < VECTORS; i++)

// `select` wants integers as wide as T.
#if T_BYTES == 4
typedef uint8 Bits8;
#else
typedef ulong8 Bits8;
#endif

// `volatile` keeps the compiler from merging the loads into a gather, as in spmv_cpu.cl.
INLINE T8 pick_full(const volatile __global T *x, const volatile __global uint *at) {
  return (T8)(x[at[0]], x[at[1]], x[at[2]], x[at[3]], x[at[4]], x[at[5]], x[at[6]], x[at[7]]);
}

INLINE T8 pick_narrow(const volatile __global T *x, const volatile __global uint *at) {
  const uint words[] = {at[0], at[1], at[2], at[3]};
  return (T8)(x[HALF(words, 0)], x[HALF(words, 1)], x[HALF(words, 2)], x[HALF(words, 3)],
              x[HALF(words, 4)], x[HALF(words, 5)], x[HALF(words, 6)], x[HALF(words, 7)]);
}

// Zero times an infinity that the row does not refer to would be NaN.
INLINE T8 masked(T8 x, uint mask) {
  return select(x, (T8)0, ((Bits8)mask & (Bits8)(1, 2, 4, 8, 16, 32, 64, 128)) == 0);
}

// Runs its last argument on each slot from `entries` to `end`, whose columns take `step` words.
#define EACH_SLOT(step, ...)                                  \
  for (; entries < end; entries += HEIGHT, words += (step)) { \
    PREFETCH(entries + AHEAD_BYTES / T_BYTES, HEIGHT);        \
    PREFETCH(words + AHEAD_BYTES / 4, step);                  \
    __VA_ARGS__;                                              \
  }
#define ADD(factors) EACH_VECTOR sums[i] += vload8(i, entries) * (factors)

__kernel void spmv_packed_ell(uint slices, INPUT(uint) offsets, INPUT(uint) heads,
                              INPUT(uint) indices, INPUT(T) values, INPUT(T) x, OUTPUT(T) y) {
  const Chunk chunk = weighted_chunk(offsets, slices, offsets[slices], 2 * HEIGHT);
  for (size_t slice = chunk.begin; slice < chunk.end; slice++) {
    const __global uint *head = heads + slice * HEAD_WORDS, *rows = indices + head[HEAD_START];
    const uint count = head[HEAD_COUNT], kind = head[HEAD_KIND];
    const __global uint *words = rows + (kind & SORTED ? HALVES : 0);
    const __global T *entries = values + offsets[slice], *end = values + offsets[slice + 1];
    T8 sums[VECTORS];
    EACH_VECTOR sums[i] = 0;
    if ((kind & CODING) == DIAGONALS) {
      EACH_SLOT(2, {
        const __global T *run = x + words[0];
        if (words[1] == UINT_MAX)
          ADD(vload8(i, run));
        else
          ADD(masked(vload8(i, run), words[1] >> 8 * i));
      })
    } else if ((kind & CODING) == NARROW) {
      EACH_SLOT(1 + HALVES, ADD(pick_narrow(x + words[0], words + 1 + 4 * i)))
    } else {
      EACH_SLOT(HEIGHT, ADD(pick_full(x, words + 8 * i)))
    }

    __global T *into = y + head[HEAD_ROW];
    if (kind & ONE_ROW) {
      *into = sum8((sums[0] + sums[1]) + (sums[2] + sums[3]));
    } else if (!(kind & SORTED) && count == HEIGHT) {
      EACH_VECTOR vstore8(sums[i], i, into);
    } else {
      // Plain stores would become a scatter instruction.
      volatile __global T *scattered = into;
      T lanes[HEIGHT];
      EACH_VECTOR vstore8(sums[i], i, lanes);
      for (uint lane = 0; lane < count; lane++)
        scattered[kind & SORTED ? HALF(rows, lane) : lane] = lanes[lane];
    }
  }
}
