// Black-Scholes, with DEPTH options to a work-item, which loads them all before it prices any.
#include "../gpu.h"

typedef T Values;
#define FUNCTION DEVICE
#define exponential(x) exp(x)
#define log_ratio(a, b) log((a) / (b))
#include "black_scholes.h"

KERNEL black_scholes(u64 n, T rate, T volatility, GLOBAL const T *RESTRICT spot,
                     GLOBAL const T *RESTRICT strike, GLOBAL const T *RESTRICT years,
                     GLOBAL T *RESTRICT call, GLOBAL T *RESTRICT put) {
    u64 first = (u64)group_x() * (DEPTH * GROUP) + local_x();
    T spots[DEPTH], strikes[DEPTH], terms[DEPTH];
    UNROLL for (u32 d = 0; d < DEPTH; d++) {
        u64 i = min(first + d * GROUP, n - 1);
        spots[d] = spot[i];
        strikes[d] = strike[i];
        terms[d] = years[i];
    }
    UNROLL for (u32 d = 0; d < DEPTH; d++) {
        u64 i = first + d * GROUP;
        if (i >= n) return;
        Prices prices = price(rate, volatility, spots[d], strikes[d], terms[d]);
        call[i] = prices.call;
        put[i] = prices.put;
    }
}
