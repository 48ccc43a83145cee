// Compaction in order. Group g has the elements from g * chunk on. One launch counts what each
// chunk keeps. The next packs each tile in local memory, so that its writes are coalesced.
#include "../gpu.h"

typedef u32 Part;
#define join PLUS

#include "tile_gpu.h"

DEFINE_GROUP_REDUCE(group_count, u32, PLUS)

#define KEEPS(value) (below ? (value) < threshold : (value) > threshold)

DEVICE u32 count_kept(Wide values, T threshold, u32 below) {
    u32 kept = 0;
    UNROLL for (u32 i = 0; i < WIDE; i++) kept += KEEPS(values.at[i]);
    return kept;
}

KERNEL count_chunks(u64 chunk, T threshold, u32 below, GLOBAL const T *RESTRICT x,
                    GLOBAL u32 *RESTRICT counts) {
    SHARED u32 scratch[GROUP_SCRATCH];
    u32 kept = 0;
    for (u64 tile = group_x() * chunk; tile < (group_x() + 1) * chunk; tile += TILE) {
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            kept += count_kept(load_wide(x + place_in(tile, row)), threshold, below);
        }
    }
    kept = group_count(kept, scratch);
    if (local_x() == 0) counts[group_x()] = kept;
}

KERNEL filter_chunks(u64 n, u64 chunk, T threshold, u32 below, GLOBAL const u32 *RESTRICT counts,
                     GLOBAL const T *RESTRICT x, GLOBAL u32 *RESTRICT count,
                     GLOBAL T *RESTRICT z) {
    SHARED u32 count_scratch[GROUP_SCRATCH];
    SHARED Rows scratch[GROUP_SCRATCH];
    SHARED T packed[TILE];
    u32 written = 0;
    for (u32 at = local_x(); at < group_x(); at += GROUP) written += counts[at];
    written = group_count(written, count_scratch);
    for (u64 tile = group_x() * chunk; tile < chunk_end(n, chunk); tile += TILE) {
        Wide values[ROWS];
        Rows mine;
        // The comparison is strict, so the threshold itself is never kept.
        load_tile(x, n, tile, threshold, values);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            mine.of[row] = count_kept(values[row], threshold, below);
        }
        // The scan's barriers also keep the last tile's reads of `packed` before these writes.
        u32 kept = 0;
        Rows to = parts_before(mine, 0, &kept, scratch);
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            UNROLL for (u32 i = 0; i < WIDE; i++) {
                if (KEEPS(values[row].at[i])) packed[to.of[row]++] = values[row].at[i];
            }
        }
        local_barrier();
        for (u32 at = local_x(); at < kept; at += GROUP) z[(u64)written + at] = packed[at];
        written += kept;
    }
    if (group_x() == groups_x() - 1 && local_x() == 0) *count = written;
}
