// y = Ax, with one work-item for each row of CSR.
__kernel void multiply(uint rows, __global const uint *row_offsets,
                       __global const uint *col_indices, __global const T *values,
                       __global const T *x, __global T *y) {
  const size_t row = get_global_id(0);
  if (row >= rows) return;
  T sum = 0;
  for (uint at = row_offsets[row]; at < row_offsets[row + 1]; at++)
    sum += values[at] * x[col_indices[at]];
  y[row] = sum;
}
