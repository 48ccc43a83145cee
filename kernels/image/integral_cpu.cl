// The integral image. A row of z is the prefix sum of the columns' running sums.
//
// There is one band of rows more than there are work-items. In pass 0 the first finishes the top
// band while the others only sum the columns of theirs. In pass 1 each finishes the next band down.
#define LANES 16
#include "../dense/vector_cpu.h"

// How many elements ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD (2048 / T_BYTES)

INLINE void add_row(__global T *sums, const __global T *row, size_t cols) {
  size_t col = 0;
  for (; col + LANES <= cols; col += LANES) {
    PREFETCH(row + col + AHEAD, LANES);
    STORE(sums + col, LOAD(sums + col) + LOAD(row + col));
  }
  for (; col < cols; col++) sums[col] += row[col];
}

// `v` moved up by `n` lanes, with the top of `before` below it.
#define AFTER(before, v, n) lanes_of(before, v, LANES - n, 1)

// Adds `row` to `sums` and scans them into `z`. A prefix sum is the one 16 places before it plus a
// window of 16 terms, and windows double in length from 1.
INLINE void scan_row(__global T *sums, const __global T *row, size_t cols, __global T *z) {
  Vector last_ones = 0, last_twos = 0, last_fours = 0, last_eights = 0, totals = 0;
  size_t col = 0;
  for (; col + LANES <= cols; col += LANES) {
    PREFETCH(row + col + AHEAD, LANES);
    PREFETCH(z + col + AHEAD, LANES);
    const Vector ones = LOAD(sums + col) + LOAD(row + col);
    const Vector twos = ones + AFTER(last_ones, ones, 1);
    const Vector fours = twos + AFTER(last_twos, twos, 2);
    const Vector eights = fours + AFTER(last_fours, fours, 4);
    totals += eights + AFTER(last_eights, eights, 8);
    STORE(sums + col, ones);
    STORE(z + col, totals);
    last_ones = ones, last_twos = twos, last_fours = fours, last_eights = eights;
  }
  for (T total = totals.sf; col < cols; col++) z[col] = total += sums[col] += row[col];
}

// The top band is half as tall, since summing a row takes half as long as finishing it.
INLINE size_t first_row(ulong rows, size_t band) {
  return band == 0 ? 0 : rows * (2 * band - 1) / (2 * get_global_size(0) + 1);
}

// `sums` has a row for each work-item in each pass.
__kernel void integral_bands(ulong rows, ulong cols, ulong pitch, uint pass, INPUT(T) x,
                             OUTPUT(T) z, OUTPUT(T) sums) {
  const size_t part = get_global_id(0), band = part + pass;
  __global T *own = sums + (pass * get_global_size(0) + part) * pitch;
  for (size_t col = 0; col < cols; col++) own[col] = 0;
  for (size_t earlier = 0; earlier < pass * band; earlier++)
    add_row(own, sums + earlier * pitch, cols);
  const size_t end = first_row(rows, band + 1) * cols;
  for (size_t at = first_row(rows, band) * cols; at < end; at += cols) {
    if (pass == 0 && band > 0)
      add_row(own, x + at, cols);
    else
      scan_row(own, x + at, cols, z + at);
  }
}
