// A scan over a tile, for a source that has defined the type `Part` and `join(left, right)`.
//
// The table defines TILE. A tile is ROWS rows, and a work-item has WIDE consecutive elements of
// each, so every access is wide and coalesced. All the rows go through one scan of the group.

#define ROW (GROUP * WIDE)
#define ROWS (TILE / ROW)

typedef struct {
    Part of[ROWS];
} Rows;

DEVICE Rows join_rows(Rows left, Rows right) {
    UNROLL for (u32 row = 0; row < ROWS; row++) right.of[row] = join(left.of[row], right.of[row]);
    return right;
}

DEFINE_GROUP_SCAN(scan_rows, Rows, join_rows)

// For each of this work-item's parts, `carry` joined with all before it in the tile. Then `carry`
// takes in the whole tile.
DEVICE Rows parts_before(Rows mine, Part nothing, Part *carry, LOCAL Rows *scratch) {
    Rows none, totals;
    UNROLL for (u32 row = 0; row < ROWS; row++) none.of[row] = nothing;
    Rows before = scan_rows(mine, none, &totals, scratch);
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        before.of[row] = join(*carry, before.of[row]);
        *carry = join(*carry, totals.of[row]);
    }
    return before;
}

// Where this work-item's elements of a row start.
DEVICE u64 place_in(u64 tile, u32 row) { return tile + row * ROW + local_x() * WIDE; }

// Where this group's chunk ends.
DEVICE u64 chunk_end(u64 n, u64 chunk) {
    u64 end = (group_x() + 1) * chunk;
    return end < n ? end : n;
}

// This work-item's elements of a tile, with `padding` from n on.
DEVICE void load_tile(GLOBAL const T *x, u64 n, u64 tile, T padding, Wide *values) {
    if (tile + TILE <= n) {
        UNROLL for (u32 row = 0; row < ROWS; row++) {
            values[row] = load_wide(x + place_in(tile, row));
        }
        return;
    }
    UNROLL for (u32 row = 0; row < ROWS; row++) {
        UNROLL for (u32 i = 0; i < WIDE; i++) {
            u64 at = place_in(tile, row) + i;
            values[row].at[i] = at < n ? x[at] : padding;
        }
    }
}
