// The least that a launch can do, and the most arithmetic.
#include "../gpu.h"

#ifdef WORKLOAD_EMPTY_LAUNCH

KERNEL empty_launch(GLOBAL T *result) {
    if (local_x() == 0) *result = 1;
}

#else

// The loop's own instructions take issue slots from the arithmetic, so a pass has many steps.
#define PASS 64

// A work-item takes CHAINS elements, whose steps hide each other's latency.
KERNEL fma_peak(u64 n, u64 steps, T a, T b, GLOBAL const T *RESTRICT x, GLOBAL T *RESTRICT z) {
    u64 first = global_x() * CHAINS;
    if (first >= n) return;
    T v[CHAINS];
    UNROLL for (u32 i = 0; i < CHAINS; i++) v[i] = first + i < n ? x[first + i] : 0;
    for (u64 pass = steps / PASS; pass > 0; pass--) {
        UNROLL for (u32 i = 0; i < PASS * CHAINS; i++) v[i % CHAINS] = a * v[i % CHAINS] + b;
    }
    for (u32 step = steps % PASS; step > 0; step--) {
        UNROLL for (u32 i = 0; i < CHAINS; i++) v[i] = a * v[i] + b;
    }
    UNROLL for (u32 i = 0; i < CHAINS; i++) {
        if (first + i < n) z[first + i] = v[i];
    }
}

#endif
