// The integral image by tiles of SIDE by SIDE, which reads x twice and writes z once. The first
// pass keeps only the last row and column of each tile's own integral. Scans of those give what the
// second pass adds to it.
#include "../dense/row_gpu.h"

// The odd pitch puts a column in different banks.
#define PITCH (SIDE + 1)

// The rows that a work-item has in flight.
#define BATCH 16

typedef struct {
    u32 down, across, row, col, height, width;
} Tile;

DEVICE Tile my_tile(u64 rows, u64 cols) {
    Tile tile;
    tile.down = (rows + SIDE - 1) / SIDE;
    tile.across = (cols + SIDE - 1) / SIDE;
    tile.row = group_x() / tile.across;
    tile.col = group_x() % tile.across;
    tile.height = at_most(rows - (u64)tile.row * SIDE, SIDE);
    tile.width = at_most(cols - (u64)tile.col * SIDE, SIDE);
    return tile;
}

// Where this work-item's column of the tile is in `last_rows`, and its row in `last_cols`.
DEVICE u64 column_slot(void) { return (u64)group_x() * SIDE + local_x(); }
DEVICE u64 row_slot(Tile tile) { return ((u64)tile.col * tile.down + tile.row) * SIDE + local_x(); }

// Leaves the tile's own integral in `sums`. Each work-item sums a column, and then a row.
DEVICE void integrate(u64 cols, GLOBAL const T *x, Tile tile, LOCAL T *sums) {
    u32 me = local_x();
    u64 top = (u64)tile.row * SIDE, col = (u64)tile.col * SIDE + me;
    T sum = 0;
    for (u32 first = 0; me < tile.width && first < tile.height; first += BATCH) {
        T held[BATCH];
        UNROLL for (u32 i = 0; i < BATCH; i++) {
            held[i] = first + i < tile.height ? x[(top + first + i) * cols + col] : 0;
        }
        UNROLL for (u32 i = 0; i < BATCH; i++) sums[(first + i) * PITCH + me] = sum += held[i];
    }
    local_barrier();
    sum = 0;
    if (me < tile.height) {
        for (u32 j = 0; j < tile.width; j++) sums[me * PITCH + j] = sum += sums[me * PITCH + j];
    }
    local_barrier();
}

KERNEL_FOR(SIDE) sum_tiles(u64 rows, u64 cols, GLOBAL const T *RESTRICT x,
                           GLOBAL T *RESTRICT last_rows, GLOBAL T *RESTRICT last_cols) {
    SHARED T sums[SIDE * PITCH];
    Tile tile = my_tile(rows, cols);
    integrate(cols, x, tile, sums);
    u32 me = local_x();
    last_rows[column_slot()] = me < tile.width ? sums[(tile.height - 1) * PITCH + me] : 0;
    last_cols[row_slot(tile)] = me < tile.height ? sums[me * PITCH + tile.width - 1] : 0;
}

// Exclusive scans of `lines` lines, each shared by `lanes` work-items. Term i of a line is
// from[offset + line * line_stride + i * stride], and its result is to[i * lines + line].
KERNEL scan_lines(u64 lines, u64 length, u32 lanes, u64 offset, u64 line_stride, u64 stride,
                  GLOBAL const T *RESTRICT from, GLOBAL T *RESTRICT to) {
    SHARED T totals[GROUP];
    // Neighbouring work-items take neighbouring lines, so that their accesses coalesce.
    u32 in_group = GROUP / lanes, own = local_x() % in_group, lane = local_x() / in_group;
    u64 line = (u64)group_x() * in_group + own, start = offset + line * line_stride;
    u64 begin = length * lane / lanes, end = line < lines ? length * (lane + 1) / lanes : 0;
    T sum = 0;
    for (u64 i = begin; i < end; i++) sum += from[start + i * stride];
    totals[local_x()] = sum;
    local_barrier();
    sum = 0;
    for (u32 earlier = own; earlier < local_x(); earlier += in_group) sum += totals[earlier];
    for (u64 i = begin; i < end; i++) {
        to[i * lines + line] = sum;
        sum += from[start + i * stride];
    }
}

KERNEL_FOR(SIDE) finish_tiles(u64 rows, u64 cols, GLOBAL const T *RESTRICT x,
                              GLOBAL const T *RESTRICT above, GLOBAL const T *RESTRICT beside,
                              GLOBAL const T *RESTRICT corners, GLOBAL T *RESTRICT z) {
    SHARED T sums[SIDE * PITCH];
    SHARED T row_bases[SIDE];
    Tile tile = my_tile(rows, cols);
    T column_base = above[column_slot()] + corners[group_x()];
    row_bases[local_x()] = beside[row_slot(tile)];
    integrate(cols, x, tile, sums);
    u64 top = (u64)tile.row * SIDE, col = (u64)tile.col * SIDE + local_x();
    if (col >= cols) return;
    for (u32 i = 0; i < tile.height; i++) {
        z[(top + i) * cols + col] = sums[i * PITCH + local_x()] + row_bases[i] + column_base;
    }
}
