// Canny's edges in one launch. A group makes a tile of SIDE by SIDE, and keeps every stage in local
// memory with the halo that the later ones need.
#include "../dense/row_gpu.h"
#include "canny.h"

// The sides of the magnitudes and of the smoothed image, and the columns of x that those need.
#define MEASURED (SIDE + 2)
#define SMOOTHED (MEASURED + 2 * RADIUS)
#define READ (SMOOTHED + 2 * RADIUS)

// A work-item smooths this many pixels in a line, from one window of registers.
#define RUN 8
#define WINDOW(p) window[i + RADIUS + (p)]

// Odd pitches put a column in different banks.
#define HALF_PITCH (READ + 1)
#define SMOOTH_PITCH (SMOOTHED + 1)

#define ALONG_ROW(p) smooth[centre + (p)]
#define ALONG_COLUMN(p) smooth[centre + (p) * SMOOTH_PITCH]

// The nearest place to `i` among the magnitudes that lies in the image, which has `count` from the
// tile's start on.
DEVICE int clamped(int i, u64 start, u64 count) {
    int first = start == 0, last = count - start < MEASURED ? (int)(count - start) : MEASURED;
    return i < first ? first : i > last ? last : i;
}

KERNEL canny(u64 rows, u64 cols, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT z) {
    // First the image smoothed along columns only, and later the squared magnitudes.
    SHARED T stage[SMOOTHED * HALF_PITCH];
    SHARED T smooth[SMOOTHED * SMOOTH_PITCH];
    SHARED u8 steps[MEASURED * MEASURED];
    u32 across = (cols + SIDE - 1) / SIDE;
    u64 top = (u64)(group_x() / across) * SIDE, left = (u64)(group_x() % across) * SIDE;
    u32 height = at_most(rows - top, SIDE), width = at_most(cols - left, SIDE);
    // The part of the smoothed image that is needed, in whole runs.
    u32 lines = height + SMOOTHED - SIDE, span = (width + SMOOTHED - SIDE + RUN - 1) / RUN * RUN;
    T window[RUN + 2 * RADIUS];

    // Indices before the image wrap round, so one comparison tests both of its ends.
    for (u32 task = local_x(); task < SMOOTHED / RUN * READ; task += GROUP) {
        u32 first = task / READ * RUN, j = task % READ;
        if (first >= lines || j >= span + 2 * RADIUS) continue;
        u64 row = top + first - (2 * RADIUS + 1), col = left + j - (2 * RADIUS + 1);
        UNROLL for (u32 i = 0; i < RUN + 2 * RADIUS; i++) {
            window[i] = row + i < rows && col < cols ? x[(row + i) * cols + col] : 0;
        }
        UNROLL for (int i = 0; i < RUN; i++) stage[(first + i) * HALF_PITCH + j] = GAUSSIAN(WINDOW);
    }
    local_barrier();

    for (u32 task = local_x(); task < SMOOTHED / RUN * SMOOTHED; task += GROUP) {
        u32 first = task / SMOOTHED * RUN, line = task % SMOOTHED;
        if (line >= lines || first >= span) continue;
        u64 row = top + line - (RADIUS + 1), col = left + first - (RADIUS + 1);
        UNROLL for (u32 i = 0; i < RUN + 2 * RADIUS; i++) {
            window[i] = stage[line * HALF_PITCH + first + i];
        }
        UNROLL for (int i = 0; i < RUN; i++) {
            T value = GAUSSIAN(WINDOW);
            smooth[line * SMOOTH_PITCH + first + i] = row < rows && col + i < cols ? value : 0;
        }
    }
    local_barrier();

    for (u32 at = local_x(); at < (height + 2) * MEASURED; at += GROUP) {
        if (at % MEASURED >= width + 2) continue;
        int centre = (clamped(at / MEASURED, top, rows) + RADIUS) * SMOOTH_PITCH +
                     clamped(at % MEASURED, left, cols) + RADIUS;
        T gx = DERIVATIVE(ALONG_ROW), gy = DERIVATIVE(ALONG_COLUMN);
        T square = gx * gx + gy * gy, least = AXIS_SHARE * square;
        stage[at] = square;
        steps[at] = gy * gy < least ? 1 : MEASURED + (gx * gx < least ? 0 : gx * gy > 0 ? 1 : -1);
    }
    local_barrier();

    for (u32 pixel = local_x(); pixel < height * SIDE; pixel += GROUP) {
        u32 i = pixel / SIDE, j = pixel % SIDE, at = (i + 1) * MEASURED + j + 1;
        if (j >= width) continue;
        T square = stage[at], before = stage[at - steps[at]], after = stage[at + steps[at]];
        bool is_edge = square >= THRESHOLD_SQUARED && before <= square && after <= square;
        z[(top + i) * cols + left + j] = is_edge ? 1 : 0;
    }
}
