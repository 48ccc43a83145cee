// A radix sort that crosses memory twice. The keys go into buckets by their highest bits, and each
// bucket is then sorted within the cache, from the low end, a byte a pass.
#include "../cpu.h"

typedef uint u32;
typedef ulong u64;

#include "key.h"

#define MAX_BUCKETS 2048
#define LINE (CACHE_LINE / T_BYTES)
#define AHEAD (2048 / T_BYTES)

// The bits that three passes sort by.
#define WINDOW 24

// Up to here, clearing and summing the counters takes longer than insertion.
#define FEW 32

// The bits below those that choose the bucket.
INLINE uint low_bits(uint buckets) { return KEY_BITS - (31 - clz(buckets)); }

// With one bucket, OpenCL shifts by 0 and not by the whole width. The mask covers that.
INLINE uint bucket_of(T key, uint shift, uint buckets) {
  return (BITS_OF(key) >> shift) & (buckets - 1);
}

__kernel void count_buckets(ulong n, uint buckets, INPUT(T) x, OUTPUT(uint) counts) {
  const Chunk chunk = even_chunk(n, LINE);
  const uint shift = low_bits(buckets);
  uint mine[MAX_BUCKETS];
  for (uint bucket = 0; bucket < buckets; bucket++) mine[bucket] = 0;
  size_t at = chunk.begin;
  for (; at + LINE <= chunk.end; at += LINE) {
    PREFETCH(x + at + AHEAD, LINE);
#pragma unroll
    for (uint i = 0; i < LINE; i++) mine[bucket_of(x[at + i], shift, buckets)]++;
  }
  for (; at < chunk.end; at++) mine[bucket_of(x[at], shift, buckets)]++;
  counts += get_global_id(0) * buckets;
  for (uint bucket = 0; bucket < buckets; bucket++) counts[bucket] = mine[bucket];
}

__kernel void fill_buckets(ulong n, uint buckets, INPUT(uint) counts, INPUT(T) x,
                           OUTPUT(uint) offsets, OUTPUT(T) z) {
  const size_t me = get_global_id(0);
  const Chunk chunk = even_chunk(n, LINE);
  const uint shift = low_bits(buckets);
  uint next[MAX_BUCKETS], total = 0;
  for (uint bucket = 0; bucket < buckets; bucket++) {
    if (me == 0) offsets[bucket] = total;
    for (size_t other = 0; other < get_global_size(0); other++) {
      if (other == me) next[bucket] = total;
      total += counts[other * buckets + bucket];
    }
  }
  if (me == 0) offsets[buckets] = total;
#pragma unroll 4
  for (size_t at = chunk.begin; at < chunk.end; at++) {
    const T key = x[at];
    const size_t to = next[bucket_of(key, shift, buckets)]++;
    // No hardware prefetcher follows this many streams.
    PREFETCH(z + to + LINE, 1);
    z[to] = key;
  }
}

INLINE void scatter(const __global T *from, __global T *to, size_t count, uint shift, uint *next) {
  for (uint digit = 0, total = 0; digit < DIGITS; digit++) {
    const uint keys = next[digit];
    next[digit] = total;
    total += keys;
  }
#pragma unroll 4
  for (size_t at = 0; at < count; at++) {
    const T key = from[at];
    to[next[DIGIT(BITS_OF(key), shift)]++] = key;
  }
}

// A stable sort by the WINDOW bits from `shift` up.
INLINE void sort_by_window(__global T *keys, __global T *spare, size_t count, uint shift) {
  uint counts[3][DIGITS];
  for (uint digit = 0; digit < DIGITS; digit++)
    counts[0][digit] = counts[1][digit] = counts[2][digit] = 0;
#pragma unroll 2
  for (size_t at = 0; at < count; at++) {
    PREFETCH(keys + at + AHEAD, 1);
    const T key = spare[at] = keys[at];
    const uint window = BITS_OF(key) >> shift;
    counts[0][DIGIT(window, 0)]++;
    counts[1][DIGIT(window, 8)]++;
    counts[2][DIGIT(window, 16)]++;
  }
  scatter(spare, keys, count, shift, counts[0]);
  scatter(keys, spare, count, shift + 8, counts[1]);
  scatter(spare, keys, count, shift + 16, counts[2]);
}

// Sorts keys that are few or nearly in order, and gives up on any others.
INLINE bool sort_by_insertion(__global T *keys, size_t count) {
  size_t moves = 0;
  for (size_t at = 1; at < count; at++) {
    const T key = keys[at];
    if (keys[at - 1] <= key) continue;
    size_t to = at;
    for (; to > 0 && keys[to - 1] > key; to--) keys[to] = keys[to - 1];
    keys[to] = key;
    moves += at - to;
    if (moves > FEW / 2 * count) return false;
  }
  return true;
}

// The keys differ only in their low `bits`. The highest window nearly always tells them apart, so
// the lower ones are sorted by only if it does not.
INLINE void sort_bucket(__global T *keys, __global T *spare, size_t count, uint bits) {
  const uint highest = max(bits, (uint)WINDOW) - WINDOW;
  if (count > FEW) {
    sort_by_window(keys, spare, count, highest);
    if (highest == 0) return;
  }
  if (sort_by_insertion(keys, count)) return;
  for (uint shift = 0; shift < bits; shift += WINDOW)
    sort_by_window(keys, spare, count, min(shift, highest));
}

__kernel void sort_buckets(ulong n, uint buckets, INPUT(uint) offsets, __global T *spare,
                           __global T *z) {
  const Chunk mine = weighted_chunk(offsets, buckets, n, 1);
  // Every bucket uses the same spare room, which so stays in the cache.
  spare += offsets[mine.begin];
  for (size_t bucket = mine.begin; bucket < mine.end; bucket++) {
    const uint first = offsets[bucket];
    sort_bucket(z + first, spare, offsets[bucket + 1] - first, low_bits(buckets));
  }
}
