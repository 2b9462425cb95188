// A fixed-point FIR filter, as Vitis HLS takes it.
#include <cstdint>

const int TAPS = 15;

struct Filter {
    int16_t taps[TAPS];
    int16_t fraction_bits;
};

extern "C" void fir(const int16_t *samples, int16_t *filtered, Filter filter, unsigned n) {
#pragma HLS INTERFACE m_axi port = samples bundle = gmem0
#pragma HLS INTERFACE m_axi port = filtered bundle = gmem1

    int16_t window[TAPS] = {};
#pragma HLS ARRAY_PARTITION variable = window complete

    for (unsigned i = 0; i < n; i++) {
#pragma HLS PIPELINE II = 1
        for (int tap = TAPS - 1; tap > 0; tap--) {
            window[tap] = window[tap - 1];
        }
        window[0] = samples[i];

        int64_t sum = 0;
        for (int tap = 0; tap < TAPS; tap++) {
            sum += window[tap] * filter.taps[tap];
        }
        // Round to the nearest, and saturate.
        sum = (sum + (int64_t(1) << filter.fraction_bits >> 1)) >> filter.fraction_bits;
        filtered[i] = sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum;
    }
}
