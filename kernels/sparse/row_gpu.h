// The product of part of a sparse row with a dense vector.
#ifndef BENCHRUN_ROW_GPU_H
#define BENCHRUN_ROW_GPU_H

#include "../gpu.h"

// Each x waits for its column, so one entry at a time leaves too few loads in flight to fill the
// memory bus. The tables give a row enough lanes that one batch covers a row of mean length.
#define BATCH 4

// Sums the entries at first, first + stride, ... below end.
DEVICE T strided_product(GLOBAL const u32 *col_indices, GLOBAL const T *values, GLOBAL const T *x,
                         u64 first, u64 end, u64 stride) {
    T sum = 0;
    for (u64 k = first; k < end; k += BATCH * stride) {
        u32 cols[BATCH];
        T entries[BATCH], factors[BATCH];
        UNROLL for (u32 i = 0; i < BATCH; i++) {
            u64 at = k + i * stride;
            cols[i] = at < end ? col_indices[at] : 0;
            entries[i] = at < end ? values[at] : 0;
        }
        UNROLL for (u32 i = 0; i < BATCH; i++) factors[i] = k + i * stride < end ? x[cols[i]] : 0;
        UNROLL for (u32 i = 0; i < BATCH; i++) sum += entries[i] * factors[i];
    }
    return sum;
}

// Sums a row's entries over a run of lanes, the first of which gets the result. The whole group
// calls it; lanes with no row pass an empty range.
DEVICE T row_product(GLOBAL const u32 *col_indices, GLOBAL const T *values, GLOBAL const T *x,
                     u32 begin, u32 end, u32 lanes, LOCAL T *scratch) {
    T part = strided_product(col_indices, values, x, (u64)begin + lane_of(lanes), end, lanes);
    return lane_sum(part, lanes, scratch);
}

#endif
