// vec_scale.cpp at 512 bits a cycle: loading, scaling and storing run side by side.
#include "beats.h"

static void scale(Beats<float> &from, float value, Beats<float> &to, unsigned n) {
    const hls::vector<float, LANES> factors = value;
    for (unsigned beat = 0; beat < beats_for(n); beat++) {
#pragma HLS PIPELINE II = 1
        to.write(from.read() * factors);
    }
}

extern "C" void vec_scale_tuned(const float *src, float value, float *dst, unsigned n) {
#pragma HLS INTERFACE m_axi port = src offset = slave bundle = gmem0 max_widen_bitwidth =          \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS INTERFACE m_axi port = dst offset = slave bundle = gmem1 max_widen_bitwidth =          \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS DATAFLOW
    Beats<float> loaded("loaded"), scaled("scaled");
    load(src, loaded, n);
    scale(loaded, value, scaled, n);
    store(scaled, dst, n);
}
