// The prices of European options. The file that includes this defines `Values`, which is T or a
// vector of it; FUNCTION, which marks a function; and `exponential` and `log_ratio` on `Values`.

typedef struct {
    Values call, put;
} Prices;

// The normal distribution function by Abramowitz and Stegun 26.2.17, given their t as `q`.
FUNCTION Values normal_below(Values d, Values q) {
    Values series = (T)1.330274429 * q + (T)-1.821255978;
    series = series * q + (T)1.781477937;
    series = series * q + (T)-0.356563782;
    series = series * q + (T)0.31938153;
    Values tail = exponential((T)-0.5 * d * d) * ((T)0.3989422804014327 * q * series);
    return d > (T)0 ? (T)1 - tail : tail;
}

FUNCTION Prices price(T rate, T volatility, Values spot, Values strike, Values years) {
    Values spread = volatility * sqrt(years);
    T drift = rate + (T)0.5 * volatility * volatility;
    Values d1 = (log_ratio(spot, strike) + drift * years) / spread;
    Values d2 = d1 - spread;
    // One division gives both reciprocals.
    Values p1 = (T)0.2316419 * fabs(d1) + (T)1, p2 = (T)0.2316419 * fabs(d2) + (T)1;
    Values both = (T)1 / (p1 * p2);
    Values discounted = strike * exponential(-rate * years);
    Prices prices;
    prices.call = spot * normal_below(d1, both * p2) - discounted * normal_below(d2, both * p1);
    prices.put = prices.call + (discounted - spot);
    return prices;
}
