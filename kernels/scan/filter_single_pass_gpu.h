// Compaction in order, in one pass. Group g has tile g.
#include "keep_gpu.h"

typedef u32 Carry;
#define CARRY_OF(part) (part)
#define RESTARTS(part) false
#define TILE_INPUTS u64 n, T threshold, u32 below, GLOBAL const T *x, LOCAL Rows *scratch
#define TILE_ARGUMENTS n, threshold, below, x, scratch

DEVICE u32 sum_tile(TILE_INPUTS, u32 tile) {
    Wide values[ROWS];
    u32 kept = 0;
    parts_before(load_and_count(x, n, (u64)tile * TILE, threshold, below, values), 0, &kept, scratch);
    return kept;
}

#include "look_back_gpu.h"

KERNEL filter(u64 n, T threshold, u32 below, GLOBAL u32 *states, GLOBAL const T *RESTRICT x,
              GLOBAL u32 *RESTRICT count, GLOBAL T *RESTRICT z) {
    SHARED Rows scratch[GROUP_SCRATCH];
    SHARED LookBack shared;
    SHARED T packed[TILE];
    Wide values[ROWS];
    Rows mine = load_and_count(x, n, (u64)group_x() * TILE, threshold, below, values);
    u32 kept = 0;
    pack(values, threshold, below, parts_before(mine, 0, &kept, scratch), packed);
    u32 first = look_back(TILE_ARGUMENTS, states, kept, &shared);
    write_packed(packed, kept, z, first);
    if (group_x() == groups_x() - 1 && local_x() == 0) *count = first + kept;
}
