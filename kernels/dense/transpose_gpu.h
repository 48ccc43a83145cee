// A group turns a square of SIDE by SIDE in local memory, so that it reads and writes whole rows.
#include "../gpu.h"

// The rows that the group moves at once, and how often it does so.
#define ROWS (GROUP / SIDE)
#define STEPS (SIDE / ROWS)

KERNEL transpose(u64 rows, u64 cols, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT z) {
    // The odd pitch puts a column in different banks.
    SHARED T tile[SIDE][SIDE + 1];
    // Neighbouring groups write neighbouring tiles, and so fill each other's partial lines.
    u32 down = (rows + SIDE - 1) / SIDE;
    u64 top = (u64)(group_x() % down) * SIDE, left = (u64)(group_x() / down) * SIDE;
    u32 lane = local_x() % SIDE, first = local_x() / SIDE;
    T held[STEPS];
    UNROLL for (u32 i = 0; i < STEPS; i++) {
        u64 row = top + first + i * ROWS;
        held[i] = row < rows && left + lane < cols ? x[row * cols + left + lane] : 0;
    }
    UNROLL for (u32 i = 0; i < STEPS; i++) tile[first + i * ROWS][lane] = held[i];
    local_barrier();
    UNROLL for (u32 i = 0; i < STEPS; i++) {
        u64 row = top + lane, col = left + first + i * ROWS;
        if (row < rows && col < cols) z[col * rows + row] = tile[lane][first + i * ROWS];
    }
}
