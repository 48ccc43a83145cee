// C = AB. A group of 16 by 16 work-items sums a tile of HEIGHT by WIDTH in registers. It multiplies
// one slab of A and B from local memory while it loads the next, so a slab costs one barrier.
#include "row_gpu.h"

// The groups that a compute unit should hold at once. Two would spill registers in f64, and on
// NVIDIA's GPUs before Ampere.
#if T_BYTES == 8 || defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define RESIDENT 1
#else
#define RESIDENT 2
#endif

// A slab is this many wide loads of each row of A. With four, the largest tile would spill.
#define SLAB_LOADS (RESIDENT == 2 && HEIGHT == 128 && WIDTH == 128 ? 2 : 4)
#define DEPTH (SLAB_LOADS * WIDE)

// A work-item's rows and columns come in runs of WIDE, which are 16 runs apart.
#define ROW_RUNS (HEIGHT / 16 / WIDE)
#define COL_RUNS (WIDTH / 16 / WIDE)

// The wide loads that a work-item makes for a slab, and where in the slab load i belongs.
#define A_LOADS (HEIGHT * SLAB_LOADS / GROUP)
#define B_LOADS (WIDTH * SLAB_LOADS / GROUP)
#define A_ROW(i) ((local_x() + (i) * GROUP) / SLAB_LOADS)
#define A_TERM (local_x() % SLAB_LOADS * WIDE)
#define B_TERM(i) ((local_x() + (i) * GROUP) / (WIDTH / WIDE))
#define B_RUN (local_x() % (WIDTH / WIDE))

// A is stored transposed. Permuting each term's runs spreads those stores over all banks, which
// padding would do only by passing the 32 KiB of local memory that OpenCL promises.
#define A_RUN(run, term) ((run) ^ ((term) / WIDE * (8 / SLAB_LOADS)))

KERNEL_RESIDENT(RESIDENT) matmul(u64 m, u64 k, u64 n, GLOBAL const T *RESTRICT a,
                                 GLOBAL const T *RESTRICT b, GLOBAL T *RESTRICT c) {
    SHARED Wide a_slabs[2][DEPTH][HEIGHT / WIDE];
    SHARED Wide b_slabs[2][DEPTH][WIDTH / WIDE];
    u32 across = (n + WIDTH - 1) / WIDTH;
    u64 top = (u64)(group_x() / across) * HEIGHT, left = (u64)(group_x() % across) * WIDTH;
    // A warp covers 4 by 8 work-items, so each of its local loads is one broadcast of 128 bytes.
    u32 my_row = local_x() / 64 * 4 + local_x() % 32 / 8;
    u32 my_col = local_x() / 32 % 2 * 8 + local_x() % 8;
    bool is_inside = top + my_row * WIDE < m && left + my_col * WIDE < n;

    // Loads past the last row or column are moved back inside, and feed sums that are not stored.
    u64 b_col = at_most(left + B_RUN * WIDE, (n - 1) / WIDE * WIDE);
    u64 a_at[A_LOADS], b_at = B_TERM(0) * n + b_col;
    UNROLL for (u32 i = 0; i < A_LOADS; i++) a_at[i] = at_most(top + A_ROW(i), m - 1) * k + A_TERM;
    u32 b_left = at_most(n - b_col, WIDE);
    u64 b_step = GROUP / (WIDTH / WIDE) * n;
    bool aligned = k % WIDE == 0 && n % WIDE == 0;

    T sums[ROW_RUNS * WIDE][COL_RUNS * WIDE];
    UNROLL for (u32 i = 0; i < ROW_RUNS * WIDE; i++) {
        UNROLL for (u32 j = 0; j < COL_RUNS * WIDE; j++) sums[i][j] = 0;
    }

    // A round loads the slab from term `first`, and multiplies the one before it.
    for (u64 first = 0; first < k + DEPTH; first += DEPTH) {
        u32 filling = first / DEPTH % 2, terms = at_most(left_from(first, k), DEPTH);
        Wide a_next[A_LOADS], b_next[B_LOADS];
        if (aligned && terms == DEPTH) {
            UNROLL for (u32 i = 0; i < A_LOADS; i++) a_next[i] = load_wide(a + a_at[i]);
            UNROLL for (u32 i = 0; i < B_LOADS; i++) b_next[i] = load_wide(b + b_at + i * b_step);
        } else {
            UNROLL for (u32 i = 0; i < A_LOADS; i++) {
                a_next[i] = load_singly(a, a_at[i], A_TERM < terms ? terms - A_TERM : 0);
            }
            UNROLL for (u32 i = 0; i < B_LOADS; i++) {
                b_next[i] = load_singly(b, b_at + i * b_step, B_TERM(i) < terms ? b_left : 0);
            }
        }
        UNROLL for (u32 i = 0; i < A_LOADS; i++) a_at[i] += DEPTH;
        b_at += DEPTH * n;

        if (first > 0 && is_inside) {
            UNROLL for (u32 term = 0; term < DEPTH; term++) {
                Wide a_runs[ROW_RUNS], b_runs[COL_RUNS];
                UNROLL for (u32 i = 0; i < ROW_RUNS; i++) {
                    a_runs[i] = a_slabs[filling ^ 1][term][A_RUN(my_row, term) + 16 * i];
                }
                UNROLL for (u32 j = 0; j < COL_RUNS; j++) {
                    b_runs[j] = b_slabs[filling ^ 1][term][my_col + 16 * j];
                }
                UNROLL for (u32 i = 0; i < ROW_RUNS * WIDE; i++) {
                    UNROLL for (u32 j = 0; j < COL_RUNS * WIDE; j++) {
                        sums[i][j] += a_runs[i / WIDE].at[i % WIDE] * b_runs[j / WIDE].at[j % WIDE];
                    }
                }
            }
        }

        UNROLL for (u32 i = 0; i < A_LOADS; i++) {
            u32 run = A_RUN(A_ROW(i) / WIDE, A_TERM);
            UNROLL for (u32 j = 0; j < WIDE; j++) {
                a_slabs[filling][A_TERM + j][run].at[A_ROW(i) % WIDE] = a_next[i].at[j];
            }
        }
        UNROLL for (u32 i = 0; i < B_LOADS; i++) b_slabs[filling][B_TERM(i)][B_RUN] = b_next[i];
        local_barrier();
    }

    UNROLL for (u32 i = 0; i < ROW_RUNS * WIDE; i++) {
        u64 row = top + (my_row + 16 * (i / WIDE)) * WIDE + i % WIDE;
        UNROLL for (u32 run = 0; run < COL_RUNS; run++) {
            u64 col = left + (my_col + 16 * run) * WIDE;
            Wide out;
            UNROLL for (u32 j = 0; j < WIDE; j++) out.at[j] = sums[i][run * WIDE + j];
            if (row < m) store_some(c, row * n + col, left_from(col, n), out);
        }
    }
}
