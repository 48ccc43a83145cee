// Black-Scholes, with 16 bytes of each array to a work-item.
#include "../gpu.h"

typedef T Values;
#define FUNCTION DEVICE
#define exponential(x) exp(x)
#define log_ratio(a, b) log((a) / (b))
#include "black_scholes.h"

KERNEL black_scholes(u64 n, T rate, T volatility, GLOBAL const T *RESTRICT spot,
                     GLOBAL const T *RESTRICT strike, GLOBAL const T *RESTRICT years,
                     GLOBAL T *RESTRICT call, GLOBAL T *RESTRICT put) {
    u64 first = global_x() * WIDE;
    if (first + WIDE > n) {
        for (u64 i = first; i < n; i++) {
            Prices prices = price(rate, volatility, spot[i], strike[i], years[i]);
            call[i] = prices.call;
            put[i] = prices.put;
        }
        return;
    }
    Wide spots = load_wide(spot + first), strikes = load_wide(strike + first);
    Wide terms = load_wide(years + first), calls, puts;
    UNROLL for (u32 i = 0; i < WIDE; i++) {
        Prices prices = price(rate, volatility, spots.at[i], strikes.at[i], terms.at[i]);
        calls.at[i] = prices.call;
        puts.at[i] = prices.put;
    }
    store_wide(call + first, calls);
    store_wide(put + first, puts);
}
