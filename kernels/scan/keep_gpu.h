// The steps of a compaction over one tile. The tile is packed in local memory, so that its writes
// are coalesced.
#include "../gpu.h"

typedef u32 Part;
#define join PLUS

#include "tile_gpu.h"

#define KEEPS(value) (below ? (value) < threshold : (value) > threshold)

DEVICE u32 count_kept(Wide values, T threshold, u32 below) {
    u32 kept = 0;
    UNROLL for (u32 i = 0; i < WIDE; i++) kept += KEEPS(values.at[i]);
    return kept;
}

// Loads this work-item's elements of a tile, and returns how many it keeps of each row.
DEVICE Rows load_and_count(GLOBAL const T *x, u64 n, u64 tile, T threshold, u32 below,
                           Wide *values) {
    Rows kept;
    // The comparison is strict, so the threshold itself is never kept.
    load_tile(x, n, tile, threshold, values);
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        kept.of[row] = count_kept(values[row], threshold, below);
    }
    return kept;
}

// Puts what this work-item keeps of each row in `packed`, from that row's place on.
DEVICE void pack(const Wide *values, T threshold, u32 below, Rows to, LOCAL T *packed) {
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        UNROLL for (u32 i = 0; i < WIDE; i++) {
            if (KEEPS(values[row].at[i])) packed[to.of[row]++] = values[row].at[i];
        }
    }
    local_barrier();
}

// Writes `count` packed elements from z[first] on. Each warp starts at a multiple of 32 elements, so
// that no two share a sector.
DEVICE void write_packed(LOCAL const T *packed, u32 count, GLOBAL T *z, u32 first) {
    u32 skew = first % 32;
    for (u32 at = local_x(); at < skew + count; at += GROUP) {
        if (at >= skew) z[(u64)first + (at - skew)] = packed[at - skew];
    }
}
