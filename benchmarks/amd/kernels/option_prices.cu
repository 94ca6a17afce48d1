// Black and Scholes's formula, with Abramowitz and Stegun's 26.2.17 for the normal distribution.
__device__ float normal_below(float d) {
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series =
        t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0 ? 1.0f - tail : tail;
}

KERNEL option_prices(float2 *prices, const float *spot, const float *strike, const float *years, float rate,
                     float volatility, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = spot[i], x = strike[i], t = years[i], spread = volatility * sqrtf(t);
    float d = (logf(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float first = normal_below(d), second = normal_below(d - spread), discounted = x * expf(-rate * t);
    prices[i] = make_float2(s * first - discounted * second, discounted * (1 - second) - s * (1 - first));
}
