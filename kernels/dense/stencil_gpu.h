// A work-item computes HEIGHT rows of one wide load. It loads them all before it uses any, and gets
// its left and right neighbours from the cache.
#include "row_gpu.h"

KERNEL stencil(u64 rows, u64 cols, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT z) {
    u64 across = (cols + WIDE - 1) / WIDE, band = global_x() / across;
    u64 top = band * HEIGHT, col = (global_x() - band * across) * WIDE, left = cols - col;
    if (top >= rows) return;
    Wide own[HEIGHT + 2];
    T before[HEIGHT], after[HEIGHT];
    UNROLL for (u32 i = 0; i < HEIGHT + 2; i++) {
        u64 at = at_most(left_from(1, top + i), rows - 1) * cols + col;
        own[i] = load_some(x, at, left);
        if (i >= 1 && i <= HEIGHT) {
            before[i - 1] = x[at - (col > 0)];
            after[i - 1] = x[at + at_most(WIDE, left - 1)];
        }
    }
    UNROLL for (u32 i = 0; i < HEIGHT; i++) {
        Wide out;
        UNROLL for (u32 j = 0; j < WIDE; j++) {
            T west = j > 0 ? own[i + 1].at[(j + WIDE - 1) % WIDE] : before[i];
            T east = j + 1 < at_most(WIDE, left) ? own[i + 1].at[(j + 1) % WIDE] : after[i];
            T around = (own[i].at[j] + own[i + 2].at[j]) + (west + east);
            out.at[j] = around * (T)0.25f - own[i + 1].at[j];
        }
        if (top + i < rows) store_some(z, (top + i) * cols + col, left, out);
    }
}
