// Prefix sums, whole and by segments, in one pass. Group g has tile g.
#include "sums_gpu.h"

typedef T Carry;

#ifdef WORKLOAD_SCAN_SUM
#define SOURCES GLOBAL const T *RESTRICT x
#define SOURCE_NAMES x
#define CARRY_OF(part) (part)
#define RESTARTS(part) false
#define RESIDENT (T_BYTES == 8 ? 3 : 4)
DEVICE Part part_of(T sum) { return sum; }
#else
#define SOURCES GLOBAL const u32 *RESTRICT heads, GLOBAL const T *RESTRICT x
#define SOURCE_NAMES heads, x
#define CARRY_OF(part) ((part).sum)
#define RESTARTS(part) ((part).has_head != 0)
#define RESIDENT (T_BYTES == 8 ? 2 : 3)
DEVICE Part part_of(T sum) {
    Part part = {sum, 0};
    return part;
}
#endif

#define TILE_INPUTS u64 n, SOURCES, LOCAL Rows *scratch
#define TILE_ARGUMENTS n, SOURCE_NAMES, scratch

DEVICE Part sum_tile(TILE_INPUTS, u32 tile) {
    Share share;
    Part total = part_of(0);
    load_share(&share, n, (u64)tile * TILE, SOURCE_NAMES);
    parts_before(share.parts, part_of(0), &total, scratch);
    return total;
}

#include "look_back_gpu.h"

// RESIDENT is the most groups that leave the kernel registers enough not to spill.
KERNEL_RESIDENT(RESIDENT) scan(u64 n, GLOBAL u32 *states, SOURCES, GLOBAL T *RESTRICT z) {
    SHARED Rows scratch[GROUP_SCRATCH];
    SHARED LookBack shared;
    u64 tile = (u64)group_x() * TILE;
    Share mine;
    Part total = part_of(0);
    load_share(&mine, n, tile, SOURCE_NAMES);
    Rows before = parts_before(mine.parts, part_of(0), &total, scratch);
    Part carry = part_of(look_back(TILE_ARGUMENTS, states, total, &shared));
    UNROLL for (u32 row = 0; row < ROWS; row++) before.of[row] = join(carry, before.of[row]);
    store_sums(&mine, before, n, tile, z);
}
