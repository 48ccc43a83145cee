// Solves Lx = b on a CPU, where L is I plus the strict lower triangle of A's transpose.
#include "../cpu.h"

// One work-item: a row of A is a column of L, so each finished x is taken from the later ones.
__kernel void sptrsv_csr(uint rows, INPUT(uint) offsets, INPUT(uint) columns, INPUT(T) values,
                         INPUT(T) b, OUTPUT(T) x) {
  for (size_t row = 0; row < rows; row++) x[row] = b[row];
  for (size_t row = 0; row < rows; row++) {
    const T solved = x[row];
    const size_t first = offsets[row];
    // Columns are sorted, so from the back the entries above the diagonal come first.
    for (size_t end = offsets[row + 1]; end > first && columns[end - 1] > row; end--)
      x[columns[end - 1]] -= values[end - 1] * solved;
  }
}

// Solves the positions from `first` to `end`: one level, or any run of levels by one work-item.
__kernel void sptrsv_levels(uint first, uint end, INPUT(uint) level_rows, INPUT(uint) offsets,
                            INPUT(uint) columns, INPUT(T) values, INPUT(T) b, OUTPUT(T) x) {
  const Chunk chunk = even_chunk(end - first, 1);
  for (size_t position = first + chunk.begin; position < first + chunk.end; position++) {
    const size_t row = level_rows[position];
    T rest = b[row];
    for (size_t entry = offsets[position]; entry < offsets[position + 1]; entry++)
      rest -= values[entry] * x[columns[entry]];
    x[row] = rest;
  }
}
