// y = Ax with the work divided into equal tiles, however the entries fall into rows.
//
// A group stages its tile's products in local memory, and each work-item then walks ITEMS of them.
// The tile in which a row ends writes it. What a tile has summed of a row that goes on is its
// carry, and a second launch adds the carries, so there are no atomics and the order is fixed.
//
// The table defines TILE. ITEMS should be odd, which keeps the walks in different memory banks.
#include "spmv_gpu.h"

#define ITEMS (TILE / GROUP)
#define NO_ROW 0xffffffffu

// A stretch of a tile: the sum since the last row ended, and whether one did.
typedef struct {
    T sum;
    u32 has_end;
} Stretch;

DEVICE Stretch join(Stretch left, Stretch right) {
    Stretch both = {right.has_end ? right.sum : left.sum + right.sum, left.has_end | right.has_end};
    return both;
}

DEFINE_GROUP_SCAN(stretch_before, Stretch, join)

// One work-item's walk. Its first row to end may have begun in other walks, so that one is held.
typedef struct {
    T sum, held_sum;
    u32 held_row;
    // Whether y already holds a part of each row.
    u32 adding;
} Walk;

DEVICE void put_row(const Walk *walk, GLOBAL T *y, u32 row, T sum) {
    if (!walk->adding) {
        y[row] = sum;
    } else if (sum != 0) {
        y[row] += sum;
    }
}

DEVICE void end_row(Walk *walk, GLOBAL T *y, u32 row) {
    if (walk->held_row == NO_ROW) {
        walk->held_row = row;
        walk->held_sum = walk->sum;
    } else {
        put_row(walk, y, row, walk->sum);
    }
    walk->sum = 0;
}

// Writes the held rows, and returns the tile's carry.
DEVICE T finish_walks(const Walk *walk, GLOBAL T *y, LOCAL Stretch *scratch) {
    Stretch mine = {walk->sum, walk->held_row != NO_ROW}, nothing = {0, 0}, tile;
    Stretch before = stretch_before(mine, nothing, &tile, scratch);
    if (mine.has_end) put_row(walk, y, walk->held_row, before.sum + walk->held_sum);
    return tile.sum;
}

// Fills `products` from the first `count` entries, and with zeros after them.
DEVICE void stage_products(GLOBAL const u32 *col_indices, GLOBAL const T *values, GLOBAL const T *x,
                           u32 count, LOCAL T *products) {
    u32 cols[ITEMS];
    T entries[ITEMS], factors[ITEMS];
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 at = i * GROUP + local_x();
        cols[i] = at < count ? col_indices[at] : 0;
        entries[i] = at < count ? values[at] : 0;
    }
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        factors[i] = i * GROUP + local_x() < count ? x[cols[i]] : 0;
    }
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        products[i * GROUP + local_x()] = entries[i] * factors[i];
    }
}

// A tile is TILE entries. Rows that have none are not written, so y must start as zeros.
KERNEL spmv_coo(u32 nnz, GLOBAL const u32 *RESTRICT row_indices,
                GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y, GLOBAL u32 *RESTRICT carry_rows,
                GLOBAL T *RESTRICT carries) {
    SHARED T products[TILE];
    SHARED u32 rows[TILE + 1];
    SHARED Stretch scratch[GROUP_SCRATCH];
    u32 first = group_x() * TILE, left = nnz - first;
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 at = i * GROUP + local_x();
        rows[at] = at < left ? row_indices[first + at] : NO_ROW;
    }
    if (local_x() == 0) rows[TILE] = TILE < left ? row_indices[first + TILE] : NO_ROW;
    stage_products(col_indices + first, values + first, x, left, products);
    local_barrier();

    Walk walk = {0, 0, NO_ROW, 0};
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 at = local_x() * ITEMS + i;
        walk.sum += products[at];
        if (rows[at] != rows[at + 1]) end_row(&walk, y, rows[at]);
    }
    T carry = finish_walks(&walk, y, scratch);
    if (local_x() == 0) {
        carry_rows[group_x()] = rows[TILE];
        carries[group_x()] = carry;
    }
}

// Merge-path CSR (Merrill and Garland, "Merge-based parallel sparse matrix-vector multiplication",
// SC 2016). The path lists each row's entries and then its end, so the end of row r is item
// ends[r] + r, and a tile is TILE items. This sets `row` to how many rows end before `item`.
#define FIND_ROW(row, ends, rows, item)                      \
    for (u32 limit = (rows); row < limit;) {                 \
        u32 middle = row + (limit - row) / 2;                \
        if ((u64)(ends)[middle] + middle < (item)) {         \
            row = middle + 1;                                \
        } else {                                             \
            limit = middle;                                  \
        }                                                    \
    }

// The row in which each tile starts, and `rows` after the last.
KERNEL find_tile_rows(u32 rows, u32 tiles, GLOBAL const u32 *RESTRICT row_offsets,
                      GLOBAL u32 *RESTRICT tile_rows) {
    u64 tile = global_x();
    if (tile > tiles) return;
    u32 row = 0;
    FIND_ROW(row, row_offsets + 1, rows, tile * TILE)
    tile_rows[tile] = row;
}

KERNEL spmv_merge_path(u64 path_items, u32 adding, GLOBAL const u32 *RESTRICT tile_rows,
                       GLOBAL const u32 *RESTRICT row_offsets,
                       GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                       GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT y,
                       GLOBAL u32 *RESTRICT carry_rows, GLOBAL T *RESTRICT carries) {
    SHARED T products[TILE];
    // One more than can end here, so that a walk always has a next end to compare with.
    SHARED u32 ends[TILE + 1];
    SHARED Stretch scratch[GROUP_SCRATCH];
    u64 first_item = (u64)group_x() * TILE;
    u32 items = path_items - first_item < TILE ? (u32)(path_items - first_item) : TILE;
    u32 first_row = tile_rows[group_x()], rows = tile_rows[group_x() + 1] - first_row;
    u32 first = (u32)(first_item - first_row);
    stage_products(col_indices + first, values + first, x, items - rows, products);
    for (u32 row = local_x(); row <= rows; row += GROUP) {
        ends[row] = row < rows ? row_offsets[first_row + row + 1] - first : TILE;
    }
    local_barrier();

    u32 start = local_x() * ITEMS, row = 0;
    FIND_ROW(row, ends, rows, start)
    Walk walk = {0, 0, NO_ROW, adding};
    // Past the path's end this adds the zeros that follow the products.
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 entry = start + i - row;
        if (entry < ends[row]) {
            walk.sum += products[entry];
        } else {
            end_row(&walk, y, first_row + row++);
        }
    }
    T carry = finish_walks(&walk, y, scratch);
    if (local_x() == 0) {
        carry_rows[group_x()] = first_row + rows;
        carries[group_x()] = carry;
    }
}

// A long row has a carry from each tile that it crosses. The lanes of the first add them all.
// The last tile carries nothing, and `count` leaves it out.
KERNEL add_carries(u32 count, u32 lanes, GLOBAL const u32 *RESTRICT carry_rows,
                   GLOBAL const T *RESTRICT carries, GLOBAL T *RESTRICT y) {
    SHARED T scratch[GROUP_SCRATCH];
    u64 tile = run_of(lanes);
    u32 row = tile < count ? carry_rows[tile] : NO_ROW;
    bool is_first = tile < count && (tile == 0 || carry_rows[tile - 1] != row);
    T sum = 0;
    if (is_first) {
        for (u64 k = tile + lane_of(lanes); k < count && carry_rows[k] == row; k += lanes) {
            sum += carries[k];
        }
    }
    sum = lane_sum(sum, lanes, scratch);
    if (is_first && lane_of(lanes) == 0) y[row] += sum;
}
