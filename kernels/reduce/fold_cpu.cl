// Reductions on a CPU. The n elements form segments of `length`, of which the last may be short,
// and each segment is cut into `pieces`.
#include "../cpu.h"
#include "fold.h"

// The elements that are folded apart from the rest, so that no accumulator takes many terms.
#define LEAF 32768
#define STRIDED_LEAF 2048

// How many elements ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD (2048 / T_BYTES)

INLINE void prefetch_terms(INPUT(T) x, INPUT(T) y, size_t at, uint count) {
  PREFETCH(x + at, count);
#ifdef READS_Y
  PREFETCH(y + at, count);
#endif
}

// Unlike `vload16`, which some platforms split up, this is one unaligned load.
typedef T16 Unaligned __attribute__((aligned(T_BYTES)));
#define SIXTEEN(pointer) (*(const __global Unaligned *)(pointer))

// Oclgrind takes a vector's `.hi` for uninitialised.
typedef union {
  T16 sixteen;
  T8 eights[2];
  T4 fours[2];
} Lanes;

INLINE T fold_lanes(T16 sixteen) {
  Lanes lanes = {sixteen};
  lanes.eights[0] = COMBINE(lanes.eights[0], lanes.eights[1]);
  const T4 four = COMBINE(lanes.fours[0], lanes.fours[1]);
  return COMBINE(COMBINE(four.s0, four.s2), COMBINE(four.s1, four.s3));
}

// The two halves are read side by side, since two streams keep more loads in flight than one.
INLINE T fold_adjacent(INPUT(T) x, INPUT(T) y, size_t count) {
  const size_t middle = count / 32 * 16;
  T total = IDENTITY;
  if (middle > 0) {
    T16 low = IDENTITY, high = IDENTITY;
    for (size_t i = 0; i < middle; i += 16) {
      prefetch_terms(x, y, i + AHEAD, 16);
      prefetch_terms(x, y, middle + i + AHEAD, 16);
      low = COMBINE(low, TERM(SIXTEEN(x + i), SIXTEEN(y + i)));
      high = COMBINE(high, TERM(SIXTEEN(x + middle + i), SIXTEEN(y + middle + i)));
    }
    total = fold_lanes(COMBINE(low, high));
  }
#pragma nounroll
  for (size_t i = 2 * middle; i < count; i++) total = COMBINE(total, TERM(x[i], y[i]));
  return total;
}

INLINE T fold_strided(INPUT(T) x, INPUT(T) y, size_t count, size_t stride) {
  T a = IDENTITY, b = IDENTITY, c = IDENTITY, d = IDENTITY;
  size_t at = 0;
  for (; count >= 4; count -= 4, at += 4 * stride) {
    prefetch_terms(x, y, at + AHEAD / 2 * stride, 1);
    a = COMBINE(a, TERM(x[at], y[at]));
    b = COMBINE(b, TERM(x[at + stride], y[at + stride]));
    c = COMBINE(c, TERM(x[at + 2 * stride], y[at + 2 * stride]));
    d = COMBINE(d, TERM(x[at + 3 * stride], y[at + 3 * stride]));
  }
#pragma nounroll
  for (; count > 0; count--, at += stride) a = COMBINE(a, TERM(x[at], y[at]));
  return COMBINE(COMBINE(a, b), COMBINE(c, d));
}

// Writes a value for each piece, which is the result if its segment has no other.
__kernel void fold_pieces(ulong n, ulong segments, ulong length, ulong pieces, ulong offset,
                          ulong stride, INPUT(T) x, INPUT(T) y, OUTPUT(T) folded) {
  const Chunk chunk = even_chunk(segments * pieces, 1);
  const ulong piece_length = (length + 32 * pieces - 1) / (32 * pieces) * 32;
  const ulong leaf = stride == 1 ? LEAF : STRIDED_LEAF;
  ulong segment = chunk.begin / pieces, piece = chunk.begin - segment * pieces;
  for (size_t task = chunk.begin; task < chunk.end; task++) {
    const ulong begin = segment * length + piece * piece_length;
    const ulong end = min(begin + piece_length, min(n, (segment + 1) * length));
    T total = IDENTITY;
    for (ulong i = begin; i < end; i += leaf) {
      const size_t at = offset + i * stride, count = min(leaf, end - i);
      const T part = stride == 1 ? fold_adjacent(x + at, y + at, count)
                                 : fold_strided(x + at, y + at, count, stride);
      total = COMBINE(total, part);
    }
    folded[task] = pieces == 1 ? FINISH(total) : total;
    if (++piece == pieces) piece = 0, segment++;
  }
}

// There are only a few pieces for each core, so one work-item is the quickest.
__kernel void fold_partials(ulong segments, ulong pieces, INPUT(T) partials, OUTPUT(T) z) {
  for (size_t segment = 0; segment < segments; segment++) {
    T total = IDENTITY;
    for (size_t piece = 0; piece < pieces; piece++)
      total = COMBINE(total, partials[segment * pieces + piece]);
    z[segment] = FINISH(total);
  }
}
