// Solves Lx = b. Groups cannot wait for each other, so rows that depend on each other are either
// in one group or in different launches.
//
// x is never RESTRICT: that would let the compiler keep it in registers or in the read-only cache
// across a barrier.
#include "../sparse/row_gpu.h"

// One group. Row j of A is column j of L, so once x[j] is final its entries update later rows.
// Each work-item owns every GROUP-th entry and loads its next long before that row's turn, which
// leaves only x on the path from one barrier to the next.
KERNEL sptrsv_csr(u32 rows, GLOBAL const u32 *RESTRICT row_offsets,
                  GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                  GLOBAL T *x) {
    u32 stored = row_offsets[rows];
    u64 k = local_x();
    u32 col = k < stored ? col_indices[k] : 0;
    T value = k < stored ? values[k] : 0;
    for (u32 row = 0; row < rows; row++) {
        for (u32 end = row_offsets[row + 1]; k < end;) {
            if (col > row) x[col] -= value * x[row];
            k += GROUP;
            col = k < stored ? col_indices[k] : 0;
            value = k < stored ? values[k] : 0;
        }
        global_barrier();
    }
}

// A row of L - I, and where its entries are.
typedef struct {
    u32 row, begin, end;
} Equation;

// One with no entries if `position` is not below `limit`.
DEVICE Equation equation_at(GLOBAL const u32 *level_rows, GLOBAL const u32 *row_offsets,
                            u64 position, u32 limit) {
    Equation equation = {0, 0, 0};
    if (position < limit) {
        equation.row = level_rows[position];
        equation.begin = row_offsets[position];
        equation.end = row_offsets[position + 1];
    }
    return equation;
}

// The whole group calls this, and the runs of lanes that are `active` each solve an equation.
DEVICE void solve(Equation equation, bool active, u32 lanes, GLOBAL const u32 *col_indices,
                  GLOBAL const T *values, GLOBAL const T *b, GLOBAL T *x, LOCAL T *scratch) {
    T wanted = active ? b[equation.row] : 0;
    u32 end = active ? equation.end : 0;
    T known = row_product(col_indices, values, x, equation.begin, end, lanes, scratch);
    if (active && lane_of(lanes) == 0) x[equation.row] = wanted - known;
}

// One level, over as many groups as it fills.
KERNEL sptrsv_level(u32 level, u32 lanes, GLOBAL const u32 *RESTRICT level_offsets,
                    GLOBAL const u32 *RESTRICT level_rows, GLOBAL const u32 *RESTRICT row_offsets,
                    GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                    GLOBAL const T *RESTRICT b, GLOBAL T *x) {
    SHARED T scratch[GROUP_SCRATCH];
    u64 position = level_offsets[level] + run_of(lanes);
    u32 limit = level_offsets[level + 1];
    Equation equation = equation_at(level_rows, row_offsets, position, limit);
    solve(equation, position < limit, lanes, col_indices, values, b, x, scratch);
}

// A run of narrow levels in one group, since a barrier costs far less than a launch. Each pass
// solves as much of a level as fits, while the next pass's equations load.
KERNEL sptrsv_levels(u32 level, u32 end_level, u32 lanes, GLOBAL const u32 *RESTRICT level_offsets,
                     GLOBAL const u32 *RESTRICT level_rows, GLOBAL const u32 *RESTRICT row_offsets,
                     GLOBAL const u32 *RESTRICT col_indices, GLOBAL const T *RESTRICT values,
                     GLOBAL const T *RESTRICT b, GLOBAL T *x) {
    SHARED T scratch[GROUP_SCRATCH];
    u32 first = level_offsets[level], limit = level_offsets[end_level], room = GROUP / lanes;
    u64 slot = run_of(lanes);
    Equation next = equation_at(level_rows, row_offsets, first + slot, limit);
    while (first < limit) {
        u32 left = level_offsets[level + 1] - first, count = left < room ? left : room;
        Equation equation = next;
        first += count;
        level += count == left;
        next = equation_at(level_rows, row_offsets, first + slot, limit);
        solve(equation, slot < count, lanes, col_indices, values, b, x, scratch);
        global_barrier();
    }
}
