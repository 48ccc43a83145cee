// Canny's edges in one pass. A work-item walks down a strip of columns, and keeps the last few rows
// of each stage in a ring that fits the first-level cache.
#include "../dense/vector_cpu.h"
#include "canny.h"

#define STRIP 512

// A line holds a strip from column MARGIN on. Two filters and a step reach 7 columns past each end,
// and whole vectors further.
#define MARGIN 16
#define LINE (STRIP + 3 * MARGIN)
#define AT(line, col) (*(Vector *)((line) + (col)))

typedef struct {
  T half_smooth[LINE], smooth[8][LINE], gx[2][LINE], gy[2][LINE], squares[4][LINE];
} __attribute__((aligned(CACHE_LINE))) Lines;

// A strip's first column and width, and where the image begins and ends in its lines.
typedef struct {
  size_t left;
  int width, begin, end;
} Strip;

// The image is 0 outside, at every stage.
INLINE void clear_outside(T *line, Strip strip) {
  if (strip.left == 0) AT(line, MARGIN - LANES) = 0;
  AT(line, strip.end) = 0;
}

// Rows before the image wrap round, so one comparison tests both of its ends.
#define INSIDE(p) (row + (p) < rows)

INLINE void smooth_row(INPUT(T) x, ulong rows, ulong cols, ulong row, Strip strip, Lines *lines) {
  T *half_smooth = lines->half_smooth, *smooth = lines->smooth[row % 8];
  if (!INSIDE(0)) {
    for (int col = 0; col < strip.end + MARGIN; col += LANES) AT(smooth, col) = 0;
    return;
  }
  const size_t start = row * cols + strip.left - MARGIN;
#define VECTOR(p) (INSIDE(p) ? LOAD(x + (start + (p) * cols + col)) : (Vector)0)
#define NUMBER(p) (INSIDE(p) ? x[start + (p) * cols + col] : 0)
#define ALONG_HALF(p) AT(half_smooth, col + (p))
  int col = strip.begin;
  for (; col + LANES <= strip.end; col += LANES) {
    PREFETCH(x + (start + (RADIUS + 1) * cols + col), 1);
    AT(half_smooth, col) = GAUSSIAN(VECTOR);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; col < strip.end; col++) half_smooth[col] = GAUSSIAN(NUMBER);
  clear_outside(half_smooth, strip);
  for (col = MARGIN / 2; col < strip.end; col += LANES) AT(smooth, col) = GAUSSIAN(ALONG_HALF);
  clear_outside(smooth, strip);
}

INLINE void measure_row(ulong row, Strip strip, Lines *lines) {
  T *squares = lines->squares[row % 4];
#define ALONG_ROW(p) AT(lines->smooth[row % 8], col + (p))
#define ALONG_COLUMN(p) AT(lines->smooth[(row + (p)) % 8], col)
  for (int col = MARGIN / 2; col <= MARGIN + strip.width; col += LANES) {
    const Vector gx = DERIVATIVE(ALONG_ROW), gy = DERIVATIVE(ALONG_COLUMN);
    AT(lines->gx[row % 2], col) = gx;
    AT(lines->gy[row % 2], col) = gy;
    AT(squares, col) = gx * gx + gy * gy;
  }
  if (strip.left == 0) squares[MARGIN - 1] = squares[MARGIN];
  if (strip.end == MARGIN + strip.width) squares[strip.end] = squares[strip.end - 1];
}

// Keeps the strong pixels of `row` that are maxima along the gradient.
INLINE void mark_row(ulong up, ulong row, ulong down, Strip strip, Lines *lines, OUTPUT(T) z,
                     size_t cols) {
  T *above = lines->squares[up % 4], *level = lines->squares[row % 4];
  T *below = lines->squares[down % 4];
  for (int j = 0; j < strip.width; j += LANES) {
    const int col = MARGIN + j;
    const Vector gx = AT(lines->gx[row % 2], col), gy = AT(lines->gy[row % 2], col);
    const Vector square = AT(level, col), least = AXIS_SHARE * square;
#define NEIGHBOUR(step, ahead)                 \
  (gy * gy < least   ? AT(level, col + (step)) \
   : gx * gx < least ? AT(ahead, col)          \
   : gx * gy > 0     ? AT(ahead, col + (step)) \
                     : AT(ahead, col - (step)))
    const Vector before = NEIGHBOUR(-1, above), after = NEIGHBOUR(1, below);
    Vector found =
        square >= THRESHOLD_SQUARED && before <= square && after <= square ? (Vector)1 : (Vector)0;
    PREFETCH(z + cols + j, 1);
    if (j + LANES <= strip.width) {
      STORE(z + j, found);
    } else {
      for (int lane = 0; j + lane < strip.width; lane++) z[j + lane] = found[lane];
    }
  }
}

__kernel void canny(ulong rows, ulong cols, INPUT(T) x, OUTPUT(T) z) {
  Lines lines;
  for (uint at = 0; at < sizeof lines / sizeof(T); at += LANES) AT((T *)&lines, at) = 0;
  // Work-items share out the rows of all the strips, so the shape does not matter.
  const Chunk chunk = even_chunk(rows * ((cols + STRIP - 1) / STRIP), 1);
  for (size_t next = chunk.begin; next < chunk.end;) {
    const ulong top = next % rows, bottom = min(rows, top + (chunk.end - next));
    Strip strip;
    strip.left = next / rows * STRIP;
    strip.width = min(cols - strip.left, (ulong)STRIP);
    strip.begin = strip.left == 0 ? MARGIN : MARGIN / 2;
    strip.end = MARGIN + min(cols - strip.left, (ulong)STRIP + MARGIN / 2);
    ulong measured = top - (top > 0), smoothed = measured - RADIUS;
    for (ulong row = top; row < bottom; row++) {
      const ulong down = min(row + 1, rows - 1);
      for (; measured <= down; measured++) {
        for (; smoothed != measured + RADIUS + 1; smoothed++)
          smooth_row(x, rows, cols, smoothed, strip, &lines);
        measure_row(measured, strip, &lines);
      }
      mark_row(row - (row > 0), row, down, strip, &lines, z + row * cols + strip.left, cols);
    }
    next += bottom - top;
  }
}
