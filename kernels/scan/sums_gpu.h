// The steps of a prefix sum over one tile, whole or by segments. A work-item loads its `Share` of the
// tile and sums it by rows. Once it knows the parts before those rows, it stores their sums.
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

DEVICE void store_clipped(GLOBAL T *z, u64 n, u64 at, Wide values) {
    if (at + WIDE <= n) {
        store_wide(z + at, values);
        return;
    }
    UNROLL for (u32 i = 0; i < WIDE; i++) {
        if (at + i < n) z[at + i] = values.at[i];
    }
}

typedef struct {
    Wide values[ROWS];
    Rows parts;
#ifndef WORKLOAD_SCAN_SUM
    // Bit i is set where element i of a row begins a segment.
    u32 flags[ROWS];
#endif
} Share;

#ifdef WORKLOAD_SCAN_SUM

DEVICE void load_share(Share *mine, u64 n, u64 tile, GLOBAL const T *x) {
    load_tile(x, n, tile, 0, mine->values);
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        UNROLL for (u32 i = 1; i < WIDE; i++) mine->values[row].at[i] += mine->values[row].at[i - 1];
        mine->parts.of[row] = mine->values[row].at[WIDE - 1];
    }
}

DEVICE void store_sums(const Share *mine, Rows before, u64 n, u64 tile, GLOBAL T *z) {
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        Wide sums;
        UNROLL for (u32 i = 0; i < WIDE; i++) sums.at[i] = mine->values[row].at[i] + before.of[row];
        store_clipped(z, n, place_in(tile, row), sums);
    }
}

#else

// Sets a bit for the first element of each segment. No two set the same one, so adding will do.
KERNEL mark_heads(u64 segments, GLOBAL const u32 *RESTRICT offsets, GLOBAL u32 *heads) {
    if (global_x() >= segments) return;
    u32 first = offsets[global_x()];
    if (first < offsets[global_x() + 1]) global_atomic_add(heads + first / 32, 1u << first % 32);
}

DEVICE void load_share(Share *mine, u64 n, u64 tile, GLOBAL const u32 *heads, GLOBAL const T *x) {
    load_tile(x, n, tile, 0, mine->values);
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        u64 at = place_in(tile, row);
        mine->flags[row] = at < n ? heads[at / 32] >> at % 32 : 0;
        Part part = {0, 0};
        UNROLL for (u32 i = 0; i < WIDE; i++) {
            Part element = {mine->values[row].at[i], mine->flags[row] >> i & 1};
            part = join(part, element);
        }
        mine->parts.of[row] = part;
    }
}

DEVICE void store_sums(const Share *mine, Rows before, u64 n, u64 tile, GLOBAL T *z) {
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        Wide sums;
        T sum = before.of[row].sum;
        UNROLL for (u32 i = 0; i < WIDE; i++) {
            sums.at[i] = mine->flags[row] >> i & 1 ? 0 : sum;
            sum = sums.at[i] + mine->values[row].at[i];
        }
        store_clipped(z, n, place_in(tile, row), sums);
    }
}

#endif
