// y = Ax on a CPU. A work-item takes whole rows, with about an equal share of the entries.
#include "../cpu.h"

// The rows of a slice, which is also how many rows of ELL are summed at once.
#define HEIGHT 32

// Ending a row costs about as much as this many entries.
#define ROW_COST 4

// How many entries ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
#define AHEAD 512

// ELL has two streams per slot, more than prefetchers can follow. So it is read a few slots at a
// time, in blocks of rows whose part of y stays in cache, and prefetched a short way ahead.
#define ELL_SLOTS 5u
#define ELL_BLOCK (256 * HEIGHT)
#define ELL_AHEAD (4 * HEIGHT)

// Stored entries and the vector that they multiply.
#define PRODUCTS INPUT(uint) columns, INPUT(T) values, INPUT(T) x

INLINE void prefetch_entries(INPUT(uint) columns, INPUT(T) values, size_t entry, uint count) {
  PREFETCH(columns + entry, count);
  PREFETCH(values + entry, count);
}

// x at the column of `entry`. `volatile` keeps the compiler from merging such loads into a gather,
// which is several times slower on AMD and on an Intel patched against gather data sampling.
INLINE T pick(const volatile __global T *x, const volatile __global uint *columns, size_t entry) {
  return x[columns[entry]];
}

INLINE T4 pick4(INPUT(T) x, INPUT(uint) at) {
  return (T4)(pick(x, at, 0), pick(x, at, 1), pick(x, at, 2), pick(x, at, 3));
}

// x at eight columns. Neighbouring rows of a banded matrix read a run of it, which is one load.
INLINE T8 gather8(INPUT(T) x, INPUT(uint) at) {
  const ulong4 strays = as_ulong4(vload8(0, at) ^ (at[0] + (uint8)(0, 1, 2, 3, 4, 5, 6, 7)));
  if (!(strays.s0 | strays.s1 | strays.s2 | strays.s3)) return vload8(0, x + at[0]);
  return (T8)(pick(x, at, 0), pick(x, at, 1), pick(x, at, 2), pick(x, at, 3), pick(x, at, 4),
              pick(x, at, 5), pick(x, at, 6), pick(x, at, 7));
}

// Short rows are bound by their branches, and on Skylake by where those happen to lie in the code.
// So a row's last entries take one jump into straight code, in place of a loop.
INLINE T row_sum(PRODUCTS, size_t entry, size_t end) {
  T sum = 0;
  prefetch_entries(columns, values, entry + AHEAD, 1);
  if (end - entry >= 8) {
    T4 low = 0, high = 0;
    // Rusticl crashes on this pragma before a `do`.
#pragma nounroll
    while (entry + 8 <= end) {
      prefetch_entries(columns, values, entry + 8 + AHEAD, 1);
      low += vload4(0, values + entry) * pick4(x, columns + entry);
      high += vload4(1, values + entry) * pick4(x, columns + entry + 4);
      entry += 8;
    }
    sum = sum4(low + high);
  }
#define FROM_END(left) \
  case left: sum += values[end - left] * pick(x, columns, end - left)
  switch ((end - entry) % 8) {
    FROM_END(7);
    FROM_END(6);
    FROM_END(5);
    FROM_END(4);
    FROM_END(3);
    FROM_END(2);
    FROM_END(1);
  }
  return sum;
}

__kernel void spmv_csr(uint rows, INPUT(uint) offsets, PRODUCTS, OUTPUT(T) y) {
  const Chunk chunk = weighted_chunk(offsets, rows, offsets[rows], ROW_COST);
  for (size_t row = chunk.begin; row < chunk.end; row++)
    y[row] = row_sum(columns, values, x, offsets[row], offsets[row + 1]);
}

// The first row of this work-item (`next` = 0) or of the next one (1).
INLINE size_t coo_boundary(uint rows, uint nnz, INPUT(uint) row_indices, uint next) {
  const size_t entry = share_before(nnz, next);
  if (get_global_id(0) + next == 0) return 0;
  return entry < nnz ? row_indices[entry] : rows;
}

__kernel void spmv_coo(uint rows, uint nnz, INPUT(uint) row_indices, PRODUCTS, OUTPUT(T) y) {
  const size_t begin = coo_boundary(rows, nnz, row_indices, 0);
  const size_t end = coo_boundary(rows, nnz, row_indices, 1);
  size_t entry = first_reaching(row_indices, nnz, 0, begin);
  for (size_t row = begin; row < end; row++) {
    PREFETCH(row_indices + entry + AHEAD, 1);
    prefetch_entries(columns, values, entry + AHEAD, 1);
    T sum = 0;
    for (; entry < nnz && row_indices[entry] == row; entry++)
      sum += values[entry] * x[columns[entry]];
    y[row] = sum;
  }
}

// Sums `HEIGHT` rows side by side into `y`, or onto it. Their slots start at `entry`.
INLINE void strip(PRODUCTS, size_t entry, size_t stride, uint width, uint ahead, OUTPUT(T) y,
                  bool onto) {
  T8 sums[HEIGHT / 8];
#pragma unroll
  for (uint i = 0; i < HEIGHT / 8; i++) sums[i] = onto ? vload8(i, y) : (T8)0;
  for (uint slot = 0; slot < width; slot++, entry += stride) {
    prefetch_entries(columns, values, entry + ahead, HEIGHT);
#pragma unroll
    for (uint i = 0; i < HEIGHT / 8; i++)
      sums[i] += vload8(i, values + entry) * gather8(x, columns + entry + 8 * i);
  }
#pragma unroll
  for (uint i = 0; i < HEIGHT / 8; i++) vstore8(sums[i], i, y);
}

// As `strip`, for the `count` rows at the end of the matrix that do not fill one.
INLINE void short_strip(PRODUCTS, size_t entry, size_t stride, uint width, OUTPUT(T) y,
                        size_t count) {
  for (size_t row = 0; row < count; row++) {
    T sum = 0;
    for (size_t slot = 0, at = entry + row; slot < width; slot++, at += stride)
      sum += values[at] * pick(x, columns, at);
    y[row] = sum;
  }
}

// Sets y from `first` to `end`, which are at most `ELL_BLOCK` apart.
INLINE void ell_block(uint rows, uint width, PRODUCTS, OUTPUT(T) y, size_t first, size_t end) {
  const size_t whole = end - (end - first) % HEIGHT;
  for (uint slot = 0; slot < max(width, 1u); slot += ELL_SLOTS)
    for (size_t row = first; row < whole; row += HEIGHT)
      strip(columns, values, x, (size_t)slot * rows + row, rows, min(ELL_SLOTS, width - slot),
            ELL_AHEAD, y + row, slot > 0);
  short_strip(columns, values, x, whole, rows, width, y + whole, end - whole);
}

__kernel void spmv_ell(uint rows, uint width, PRODUCTS, OUTPUT(T) y) {
  const Chunk chunk = even_chunk(rows, HEIGHT);
  for (size_t first = chunk.begin; first < chunk.end; first += ELL_BLOCK)
    ell_block(rows, width, columns, values, x, y, first, min(chunk.end, first + ELL_BLOCK));
}

__kernel void spmv_hyb(uint rows, uint width, INPUT(uint) ell_columns, INPUT(T) ell_values,
                       INPUT(uint) offsets, PRODUCTS, OUTPUT(T) y) {
  const Chunk chunk = weighted_chunk(offsets, rows, offsets[rows], width + 1);
  const size_t begin = chunk.begin / HEIGHT * HEIGHT;
  const size_t end = get_global_id(0) + 1 < get_global_size(0) ? chunk.end / HEIGHT * HEIGHT : rows;
  for (size_t first = begin; first < end; first += ELL_BLOCK) {
    const size_t last = min(end, first + ELL_BLOCK);
    ell_block(rows, width, ell_columns, ell_values, x, y, first, last);
    if (offsets[first] == offsets[last]) continue;
    for (size_t row = first; row < last; row++)
      if (offsets[row] < offsets[row + 1])
        y[row] += row_sum(columns, values, x, offsets[row], offsets[row + 1]);
  }
}

__kernel void spmv_sliced_ell(uint rows, uint slices, uint stored, INPUT(uint) offsets,
                              INPUT(uint) widths, PRODUCTS, OUTPUT(T) y) {
  const Chunk chunk = weighted_chunk(offsets, slices, stored, HEIGHT);
  for (size_t slice = chunk.begin; slice < chunk.end; slice++) {
    const size_t row = slice * HEIGHT;
    if (row + HEIGHT <= rows)
      strip(columns, values, x, offsets[slice], HEIGHT, widths[slice], AHEAD, y + row, false);
    else
      short_strip(columns, values, x, offsets[slice], HEIGHT, widths[slice], y + row, rows - row);
  }
}
