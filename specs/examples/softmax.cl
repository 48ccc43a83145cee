// The softmax of each row of x, with one work-item for each row.

// The definition, word for word.
__kernel void naive(uint cols, __global const T *x, __global T *z) {
  const size_t first = get_global_id(0) * cols;
  T total = 0;
  for (uint j = 0; j < cols; j++) total += exp(x[first + j]);
  for (uint j = 0; j < cols; j++) z[first + j] = exp(x[first + j]) / total;
}

// Keeps each exponential, and divides once a row.
__kernel void one_exp(uint cols, __global const T *x, __global T *z) {
  const size_t first = get_global_id(0) * cols;
  T total = 0;
  for (uint j = 0; j < cols; j++) total += z[first + j] = exp(x[first + j]);
  const T scale = 1 / total;
  for (uint j = 0; j < cols; j++) z[first + j] *= scale;
}
