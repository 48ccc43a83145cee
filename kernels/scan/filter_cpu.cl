// Compaction in order. Work-item i has the elements from i * chunk on. One launch counts what each
// chunk keeps, and the next packs it after what the earlier chunks keep.
#include "../cpu.h"

#define AHEAD (2048 / T_BYTES)
#define KEEPS(value) (below ? (value) < threshold : (value) > threshold)

// `chunk` is a multiple of 16.
__kernel void count_chunks(ulong chunk, T threshold, uint below, INPUT(T) x, OUTPUT(uint) counts) {
  x += get_global_id(0) * chunk;
  int16 lanes = 0;
  for (size_t at = 0; at < chunk; at += 16) {
    PREFETCH(x + at + AHEAD, 16);
    const T16 values = *(const __global T16 *)(x + at);
    lanes -= __builtin_convertvector(KEEPS(values), int16);
  }
  uint kept = 0;
  for (uint lane = 0; lane < 16; lane++) kept += lanes[lane];
  counts[get_global_id(0)] = kept;
}

#define LANES (64 / T_BYTES)

// AVX-512 compresses a line in one instruction, but Intel's runtime gives no way to ask for it. There,
// and with AVX2, each half is permuted.
#if defined(ON_X86) && VECTOR_BYTES >= 32 && !defined(__AVX512F__)
#define CAN_PERMUTE

// Half of a cache line. It moves as eight words, whatever its elements are.
typedef T Half __attribute__((ext_vector_type(LANES / 2)));
typedef Half UnalignedHalf __attribute__((aligned(T_BYTES)));
int top_bits(float8) __asm("llvm.x86.avx.movmsk.ps.256");

// For each mask of eight bits, the numbers of its set bits in order, in four bits each.
#define SOURCE(mask, bit) (((mask) >> bit & 1u) * bit << 4 * __builtin_popcount((mask) % (1 << bit)))
#define SOURCES(m) \
  SOURCE(m, 1) | SOURCE(m, 2) | SOURCE(m, 3) | SOURCE(m, 4) | SOURCE(m, 5) | SOURCE(m, 6) | SOURCE(m, 7)
#define SOURCES_4(m) SOURCES(m), SOURCES(m + 1), SOURCES(m + 2), SOURCES(m + 3)
#define SOURCES_16(m) SOURCES_4(m), SOURCES_4(m + 4), SOURCES_4(m + 8), SOURCES_4(m + 12)
#define SOURCES_64(m) SOURCES_16(m), SOURCES_16(m + 16), SOURCES_16(m + 32), SOURCES_16(m + 48)
__constant uint sources[256] = {SOURCES_64(0), SOURCES_64(64), SOURCES_64(128), SOURCES_64(192)};

// `shuffle` takes several instructions, so it serves only where AVX2 is in doubt.
#if defined(__AVX2__) || VECTOR_BYTES == 64
uint8 permute(uint8 words, uint8 from) __asm("llvm.x86.avx2.permd");
#else
#define permute shuffle
#endif

INLINE uint pack_half(INPUT(T) x, OUTPUT(T) z, T threshold, uint below) {
  const Half values = *(const __global UnalignedHalf *)x;
  const uint mask = top_bits(as_float8(KEEPS(values)));
  const uint8 from = (uint8)sources[mask] >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
  *(__global UnalignedHalf *)z = __builtin_astype(permute(as_uint8(values), from), Half);
  return __builtin_popcount(mask) / (T_BYTES / 4);
}
#endif

// Packs what is kept of LANES elements and returns how many, but may write all LANES places.
INLINE uint pack(INPUT(T) x, OUTPUT(T) z, T threshold, uint below) {
#ifdef __AVX512F__
  typedef T Line __attribute__((ext_vector_type(LANES), aligned(T_BYTES)));
#if T_BYTES == 4
#define COMPARE __builtin_ia32_cmpps512_mask
#define COMPRESS __builtin_ia32_compresssf512_mask
#else
#define COMPARE __builtin_ia32_cmppd512_mask
#define COMPRESS __builtin_ia32_compressdf512_mask
#endif
  enum { LESS_THAN = 1, CURRENT_ROUNDING = 4 };
  const Line values = *(const __global Line *)x, limits = (Line)threshold;
  const uint mask = below ? COMPARE(values, limits, LESS_THAN, -1, CURRENT_ROUNDING)
                          : COMPARE(limits, values, LESS_THAN, -1, CURRENT_ROUNDING);
  *(__global Line *)z = COMPRESS(values, values, mask);
  return __builtin_popcount(mask);
#elif defined(CAN_PERMUTE)
  const uint kept = pack_half(x, z, threshold, below);
  return kept + pack_half(x + LANES / 2, z + kept, threshold, below);
#else
  uint kept = 0;
  for (uint lane = 0; lane < LANES; lane++) {
    z[kept] = x[lane];
    kept += KEEPS(x[lane]);
  }
  return kept;
#endif
}

__kernel void filter_chunks(ulong n, ulong chunk, T threshold, uint below, INPUT(uint) counts,
                            INPUT(T) x, OUTPUT(uint) count, OUTPUT(T) z) {
  const size_t me = get_global_id(0), end = min(n, (me + 1) * chunk);
  const bool is_last = me + 1 == get_global_size(0);
  size_t at = me * chunk, to = 0;
  for (size_t earlier = 0; earlier < me; earlier++) to += counts[earlier];
  // From here on z is another work-item's.
  const size_t limit = is_last ? n : to + counts[me];
  for (; at + LANES <= end && to + LANES <= limit; at += LANES) {
    PREFETCH(x + at + AHEAD, LANES);
    PREFETCH(z + to + AHEAD, LANES);
    to += pack(x + at, z + to, threshold, below);
  }
  for (; at < end && to < limit; at++)
    if (KEEPS(x[at])) z[to++] = x[at];
  if (is_last) *count = to;
}
