// Prefix sums, whole and by segments. Group g has the elements from g * chunk on, wherever the
// segments end. One launch sums what each chunk hands on, and the next scans the chunks by tiles.
#include "sums_gpu.h"

// Sums this group's chunk, leaving out any elements before `first`.
DEVICE void sum_chunk_from(u64 first, u64 chunk, GLOBAL const T *x, GLOBAL T *totals,
                           LOCAL T *scratch) {
    u64 begin = group_x() * chunk, end = begin + chunk;
    T sum = 0;
    for (u64 tile = first > begin ? first - first % TILE : begin; tile < end; tile += TILE) {
        u32 skipped = first > tile ? first - tile : 0;
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            Wide values = load_wide(x + place_in(tile, row));
            T part = 0;
            UNROLL for (u32 i = 0; i < WIDE; i++) {
                if ((u32)place_in(0, row) + i >= skipped) part += values.at[i];
            }
            sum += part;
        }
    }
    sum = group_sum(sum, scratch);
    if (local_x() == 0) totals[group_x()] = sum;
}

// The sum of what the chunks from `first` up to this group's hand on.
DEVICE T handed_on(u32 first, GLOBAL const T *totals, LOCAL T *scratch) {
    T sum = 0;
    for (u32 at = first + local_x(); at < group_x(); at += GROUP) sum += totals[at];
    return group_sum(sum, scratch);
}

#ifdef WORKLOAD_SCAN_SUM

KERNEL sum_chunks(u64 chunk, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT totals) {
    SHARED T scratch[GROUP_SCRATCH];
    sum_chunk_from(0, chunk, x, totals, scratch);
}

KERNEL scan_chunks(u64 n, u64 chunk, GLOBAL const T *RESTRICT totals, GLOBAL const T *RESTRICT x,
                   GLOBAL T *RESTRICT z) {
    SHARED T sum_scratch[GROUP_SCRATCH];
    SHARED Rows scratch[GROUP_SCRATCH];
    T carry = handed_on(0, totals, sum_scratch);
    for (u64 tile = group_x() * chunk; tile < chunk_end(n, chunk); tile += TILE) {
        Share mine;
        load_share(&mine, n, tile, x);
        store_sums(&mine, parts_before(mine.parts, 0, &carry, scratch), n, tile, z);
    }
}

#else

// Where the segment that holds `element` starts.
DEVICE u32 head_of(u64 element, u64 segments, GLOBAL const u32 *offsets) {
    u64 low = 0, high = segments;
    while (high - low > 1) {
        u64 middle = (low + high) / 2;
        if (offsets[middle] <= element) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return offsets[low];
}

// Sums only the segment that goes on into the next chunk.
KERNEL sum_open_segments(u64 chunk, u64 segments, GLOBAL const u32 *RESTRICT offsets,
                         GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT totals) {
    SHARED T scratch[GROUP_SCRATCH];
    sum_chunk_from(head_of((group_x() + 1) * chunk, segments, offsets), chunk, x, totals, scratch);
}

KERNEL scan_segments(u64 n, u64 chunk, u64 segments, GLOBAL const u32 *RESTRICT offsets,
                     GLOBAL const u32 *RESTRICT heads, GLOBAL const T *RESTRICT totals,
                     GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT z) {
    SHARED T sum_scratch[GROUP_SCRATCH];
    SHARED Rows scratch[GROUP_SCRATCH];
    u64 begin = group_x() * chunk;
    Part nothing = {0, 0}, carry = nothing;
    carry.sum = handed_on(head_of(begin, segments, offsets) / chunk, totals, sum_scratch);
    for (u64 tile = begin; tile < chunk_end(n, chunk); tile += TILE) {
        Share mine;
        load_share(&mine, n, tile, heads, x);
        store_sums(&mine, parts_before(mine.parts, nothing, &carry, scratch), n, tile, z);
    }
}

#endif
