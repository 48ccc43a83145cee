// y = Ax, with one thread for each row of CSR.
__global__ void multiply(unsigned rows, const unsigned *row_offsets, const unsigned *col_indices,
                         const T *values, const T *x, T *y) {
  const size_t row = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  T sum = 0;
  for (unsigned at = row_offsets[row]; at < row_offsets[row + 1]; at++)
    sum += values[at] * x[col_indices[at]];
  y[row] = sum;
}
