// Prefix sums, whole and by segments. Work-item i has the elements from i * chunk on, wherever
// the segments end. One launch sums what each chunk hands on, and the next scans the chunks.
#include "../cpu.h"

#define AHEAD (2048 / T_BYTES)

// The inclusive sums of the lanes. The inner loop compiles to one shuffle, which if written as such
// would make Oclgrind report uninitialised values.
INLINE T16 scan_lanes(T16 sums, T16 zeros) {
#pragma unroll
  for (uint step = 0; step < 4; step++) {
    T16 shifted = 0;
#pragma unroll
    for (uint lane = 0; lane < 16; lane++)
      shifted[lane] = lane >= 1 << step ? sums[lane - (1 << step)] : zeros[lane + 16 - (1 << step)];
    sums += shifted;
  }
  return sums;
}

INLINE T sum_range(INPUT(T) x, size_t at, size_t end) {
  T16 even = 0, odd = 0;
  for (; at + 32 <= end; at += 32) {
    PREFETCH(x + at + AHEAD, 32);
    even += *(const __global Unaligned16 *)(x + at);
    odd += *(const __global Unaligned16 *)(x + at + 16);
  }
  T sum = scan_lanes(even + odd, 0).sf;
  for (; at < end; at++) sum += x[at];
  return sum;
}

// The inclusive sums of `count` elements, each on top of `carry`.
INLINE void scan_range(INPUT(T) x, OUTPUT(T) z, size_t count, T carry) {
  size_t at = 0;
  // Given zeros that it can see, PoCL shifts with an expand instruction, which is slow on AMD.
  const volatile T unseen = 0;
  const T16 zeros = unseen;
  T16 carries = carry;
  for (; at + 16 <= count; at += 16) {
    PREFETCH(x + at + AHEAD, 16);
    PREFETCH(z + at + AHEAD, 16);
    const T16 sums = scan_lanes(*(const __global Unaligned16 *)(x + at), zeros);
    *(__global Unaligned16 *)(z + at) = carries + sums;
    carries += sums.sf;
  }
  for (carry = carries.s0; at < count; at++) z[at] = carry += x[at];
}

#ifdef WORKLOAD_SCAN_SUM

__kernel void sum_chunks(ulong chunk, INPUT(T) x, OUTPUT(T) totals) {
  const size_t me = get_global_id(0);
  totals[me] = sum_range(x, me * chunk, (me + 1) * chunk);
}

__kernel void scan_chunks(ulong n, ulong chunk, INPUT(T) totals, INPUT(T) x, OUTPUT(T) z) {
  const size_t me = get_global_id(0), begin = me * chunk;
  scan_range(x + begin, z + begin, min(chunk, n - begin), sum_range(totals, 0, me));
}

#else

INLINE size_t segment_holding(INPUT(uint) offsets, size_t segments, size_t element) {
  return first_reaching(offsets, segments, 0, element + 1) - 1;
}

// Sums only the segment that goes on into the next chunk.
__kernel void sum_open_segments(ulong chunk, ulong segments, INPUT(uint) offsets, INPUT(T) x,
                                OUTPUT(T) totals) {
  const size_t me = get_global_id(0), begin = me * chunk, end = begin + chunk;
  const size_t start = offsets[segment_holding(offsets, segments, end)];
  totals[me] = sum_range(x, max(begin, start), end);
}

__kernel void scan_segments(ulong n, ulong chunk, ulong segments, INPUT(uint) offsets,
                            INPUT(T) totals, INPUT(T) x, OUTPUT(T) z) {
  const size_t me = get_global_id(0), end = min(n, (me + 1) * chunk);
  size_t at = me * chunk, segment = segment_holding(offsets, segments, at);
  T carry = sum_range(totals, offsets[segment] / chunk, me);
  while (at < end) {
    const size_t stop = min(end, (size_t)offsets[++segment]);
    if (stop == at) continue;
    z[at] = carry;
    scan_range(x + at, z + at + 1, stop - at - 1, carry);
    at = stop;
    carry = 0;
  }
}

#endif
