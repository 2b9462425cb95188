// vec_add.cpp at 512 bits a cycle: loading, adding and storing run side by side.
#include "beats.h"

static void add(Beats<float> &left, Beats<float> &right, Beats<float> &result, unsigned n) {
    for (unsigned beat = 0; beat < beats_for(n); beat++) {
#pragma HLS PIPELINE II = 1
        result.write(left.read() + right.read());
    }
}

extern "C" void vec_add_tuned(const float *A, const float *B, float *C, unsigned N) {
#pragma HLS INTERFACE m_axi port = A offset = slave bundle = gmem0 max_widen_bitwidth =            \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS INTERFACE m_axi port = B offset = slave bundle = gmem1 max_widen_bitwidth =            \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS INTERFACE m_axi port = C offset = slave bundle = gmem2 max_widen_bitwidth =            \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS DATAFLOW
    Beats<float> left("left"), right("right"), result("result");
    load(A, left, N);
    load(B, right, N);
    add(left, right, result, N);
    store(result, C, N);
}
