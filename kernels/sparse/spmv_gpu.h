// y = Ax with the work divided by rows, which suits rows of similar lengths.
//
// `lanes` is an argument and not a macro so that one compiled program serves every matrix.
#include "row_gpu.h"

KERNEL spmv_csr(u32 rows, u32 lanes, GLOBAL const u32 *RESTRICT row_offsets,
                GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y) {
    SHARED T scratch[GROUP_SCRATCH];
    u64 row = run_of(lanes);
    u32 begin = row < rows ? row_offsets[row] : 0, end = row < rows ? row_offsets[row + 1] : 0;
    T sum = row_product(col_indices, values, x, begin, end, lanes, scratch);
    if (row < rows && lane_of(lanes) == 0) y[row] = sum;
}

// Rows are padded to a multiple of 4 entries, so each lane can take 4 with aligned wide loads.
// This also suits rows padded to 8: a lane that took all 8 would split every 32-byte memory sector
// between two loads.
KERNEL spmv_csr_padded(u32 rows, u32 lanes, GLOBAL const u32 *RESTRICT row_offsets,
                       GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                       GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y) {
    SHARED T scratch[GROUP_SCRATCH];
    u64 row = run_of(lanes);
    u32 begin = row < rows ? row_offsets[row] : 0, end = row < rows ? row_offsets[row + 1] : 0;
    T sum = 0;
    for (u64 k = (u64)begin + 4 * lane_of(lanes); k < end; k += 4 * lanes) {
        WideU32 cols = load_wide_u32(col_indices + k);
        UNROLL for (u32 part = 0; part < 4; part += WIDE) {
            Wide entries = load_wide(values + k + part);
            UNROLL for (u32 i = 0; i < WIDE; i++) sum += entries.at[i] * x[cols.at[part + i]];
        }
    }
    sum = lane_sum(sum, lanes, scratch);
    if (row < rows && lane_of(lanes) == 0) y[row] = sum;
}

KERNEL spmv_ell(u32 rows, u32 width, GLOBAL const u32 *RESTRICT col_indices,
                GLOBAL const T *RESTRICT values, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y) {
    u64 row = global_x();
    if (row < rows) y[row] = strided_product(col_indices, values, x, row, (u64)width * rows, rows);
}

#define SLICE_ROWS 32

KERNEL spmv_sliced_ell(u32 rows, GLOBAL const u32 *RESTRICT slice_offsets,
                       GLOBAL const u32 *RESTRICT slice_widths,
                       GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                       GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y) {
    u64 row = global_x();
    if (row >= rows) return;
    u64 begin = slice_offsets[row / SLICE_ROWS];
    u64 end = begin + (u64)slice_widths[row / SLICE_ROWS] * SLICE_ROWS;
    y[row] = strided_product(col_indices, values, x, begin + row % SLICE_ROWS, end, SLICE_ROWS);
}
