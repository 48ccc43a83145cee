// Each group writes the sum of its share of x to `sums`. WG, the group size, can be any number.
__kernel void sum(ulong n, __global const T *x, __global T *sums) {
  __local T lanes[WG];
  const uint lane = get_local_id(0);

  T total = 0;
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) total += x[i];
  lanes[lane] = total;

  // Rounding the halves up keeps the middle lane of an odd count.
  for (uint count = WG; count > 1; count = (count + 1) / 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < count / 2) lanes[lane] += lanes[lane + (count + 1) / 2];
  }
  if (lane == 0) sums[get_group_id(0)] = lanes[0];
}
