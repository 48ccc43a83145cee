// y = Ax in the `packed-ell` layout. A run of 32 work-items takes a slice, so a warp never
// diverges on its kind.
#include "packed.h"
#include "row_gpu.h"

// Stands for the column of a lane that has no entry. No matrix has this many.
#define NO_COLUMN 0xffffffffu

DEVICE u32 column_of(u32 coding, GLOBAL const u32 *words, u32 slot, u32 lane) {
    if (coding == DIAGONALS)
        return words[2 * slot + 1] >> lane & 1 ? words[2 * slot] + lane : NO_COLUMN;
    if (coding != NARROW) return words[slot * HEIGHT + lane];
    words += slot * (1 + HALVES);
    return words[0] + HALF(words + 1, lane);
}

// Callers pass `coding` as a constant, so that no branch separates the loads of a batch.
DEVICE T lane_product(u32 coding, GLOBAL const u32 *words, GLOBAL const T *values,
                      GLOBAL const T *x, u32 width, u32 lane) {
    T sum = 0;
    for (u32 first = 0; first < width; first += BATCH) {
        u32 cols[BATCH];
        T entries[BATCH], factors[BATCH];
        UNROLL for (u32 i = 0; i < BATCH; i++) {
            u32 slot = first + i;
            cols[i] = slot < width ? column_of(coding, words, slot, lane) : NO_COLUMN;
            entries[i] = slot < width ? values[slot * HEIGHT + lane] : 0;
        }
        UNROLL for (u32 i = 0; i < BATCH; i++) factors[i] = cols[i] != NO_COLUMN ? x[cols[i]] : 0;
        UNROLL for (u32 i = 0; i < BATCH; i++) sum += entries[i] * factors[i];
    }
    return sum;
}

KERNEL spmv_packed_ell(u32 slices, GLOBAL const u32 *RESTRICT slice_offsets,
                       GLOBAL const u32 *RESTRICT slice_heads, GLOBAL const u32 *RESTRICT indices,
                       GLOBAL const T *RESTRICT values, GLOBAL const T *RESTRICT x,
                       GLOBAL T *RESTRICT y) {
    SHARED T scratch[GROUP_SCRATCH];
    u64 slice = run_of(HEIGHT);
    u32 lane = lane_of(HEIGHT), row = 0, count = 0, kind = 0;
    T sum = 0;
    if (slice < slices) {
        WideU32 head = load_wide_u32(slice_heads + slice * HEAD_WORDS);
        GLOBAL const u32 *words = indices + head.at[HEAD_START];
        count = head.at[HEAD_COUNT];
        kind = head.at[HEAD_KIND];
        row = head.at[HEAD_ROW] + (kind & SORTED ? HALF(words, lane) : lane);
        if (kind & SORTED) words += HALVES;
        u32 first = slice_offsets[slice], width = (slice_offsets[slice + 1] - first) / HEIGHT;
        if ((kind & CODING) == DIAGONALS)
            sum = lane_product(DIAGONALS, words, values + first, x, width, lane);
        else if ((kind & CODING) == NARROW)
            sum = lane_product(NARROW, words, values + first, x, width, lane);
        else
            sum = lane_product(FULL, words, values + first, x, width, lane);
    }
    T total = lane_sum(sum, HEIGHT, scratch);
    if (lane < count) y[row] = kind & ONE_ROW ? total : sum;
}
