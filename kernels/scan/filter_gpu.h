// Compaction in order. Group g has the elements from g * chunk on. One launch counts what each
// chunk keeps. The next packs the chunks by tiles.
#include "keep_gpu.h"

DEFINE_GROUP_REDUCE(group_count, u32, PLUS)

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
        Rows mine = load_and_count(x, n, tile, threshold, below, values);
        // The scan's barriers also keep the last tile's reads of `packed` before these writes.
        u32 kept = 0;
        pack(values, threshold, below, parts_before(mine, 0, &kept, scratch), packed);
        write_packed(packed, kept, z, written);
        written += kept;
    }
    if (group_x() == groups_x() - 1 && local_x() == 0) *count = written;
}
