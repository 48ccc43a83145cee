// Prefix sums, whole and by segments. Group g has the elements from g * chunk on, wherever the
// segments end. One launch sums what each chunk hands on, and the next scans the chunks by tiles.
#include "../gpu.h"

#ifdef WORKLOAD_SCAN_SUM

typedef T Part;
#define join PLUS

#else

// The sum since the last segment began, and whether one did. A narrower flag would leave padding,
// which Oclgrind reports as uninitialised when it is copied.
typedef struct {
    T sum;
#if T_BYTES == 8
    u64 has_head;
#else
    u32 has_head;
#endif
} Part;

DEVICE Part join(Part left, Part right) {
    if (!right.has_head) right.sum += left.sum;
    right.has_head |= left.has_head;
    return right;
}

#endif

#include "tile_gpu.h"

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

DEVICE void store_clipped(GLOBAL T *z, u64 n, u64 at, Wide values) {
    if (at + WIDE <= n) {
        store_wide(z + at, values);
        return;
    }
    UNROLL for (u32 i = 0; i < WIDE; i++) {
        if (at + i < n) z[at + i] = values.at[i];
    }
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
        Wide values[ROWS];
        Rows mine;
        load_tile(x, n, tile, 0, values);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            UNROLL for (u32 i = 1; i < WIDE; i++) values[row].at[i] += values[row].at[i - 1];
            mine.of[row] = values[row].at[WIDE - 1];
        }
        Rows before = parts_before(mine, 0, &carry, scratch);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            UNROLL for (u32 i = 0; i < WIDE; i++) values[row].at[i] += before.of[row];
            store_clipped(z, n, place_in(tile, row), values[row]);
        }
    }
}

#else

// Sets a bit for the first element of each segment. No two set the same one, so adding will do.
KERNEL mark_heads(u64 segments, GLOBAL const u32 *RESTRICT offsets, GLOBAL u32 *heads) {
    if (global_x() >= segments) return;
    u32 first = offsets[global_x()];
    if (first < offsets[global_x() + 1]) global_atomic_add(heads + first / 32, 1u << first % 32);
}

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
        Wide values[ROWS];
        u32 flags[ROWS];
        Rows mine;
        load_tile(x, n, tile, 0, values);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            u64 at = place_in(tile, row);
            flags[row] = at < n ? heads[at / 32] >> at % 32 : 0;
            mine.of[row] = nothing;
            UNROLL for (u32 i = 0; i < WIDE; i++) {
                Part element = {values[row].at[i], flags[row] >> i & 1};
                mine.of[row] = join(mine.of[row], element);
            }
        }
        Rows before = parts_before(mine, nothing, &carry, scratch);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            Wide sums;
            T sum = before.of[row].sum;
            UNROLL for (u32 i = 0; i < WIDE; i++) {
                sums.at[i] = flags[row] >> i & 1 ? 0 : sum;
                sum = sums.at[i] + values[row].at[i];
            }
            store_clipped(z, n, place_in(tile, row), sums);
        }
    }
}

#endif
