// vector_mult.cpp at 512 bits a cycle: loading, multiplying and storing run side by side.
#include "beats.h"

static void multiply(Beats<unsigned> &left, Beats<unsigned> &right, Beats<unsigned> &result,
                     unsigned n) {
    for (unsigned beat = 0; beat < beats_for(n); beat++) {
#pragma HLS PIPELINE II = 1
        result.write(left.read() * right.read());
    }
}

extern "C" void vector_mult_tuned(const unsigned *in1, const unsigned *in2, unsigned *out,
                                  unsigned size) {
#pragma HLS INTERFACE m_axi port = in1 offset = slave bundle = gmem0 max_widen_bitwidth =          \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS INTERFACE m_axi port = in2 offset = slave bundle = gmem1 max_widen_bitwidth =          \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS INTERFACE m_axi port = out offset = slave bundle = gmem2 max_widen_bitwidth =          \
    512 max_read_burst_length = 64 max_write_burst_length = 64
#pragma HLS DATAFLOW
    Beats<unsigned> left("left"), right("right"), result("result");
    load(in1, left, size);
    load(in2, right, size);
    multiply(left, right, result, size);
    store(result, out, size);
}
