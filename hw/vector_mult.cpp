// out[i] = in1[i] * in2[i], wrapping at 32 bits.
extern "C" void krnl_VectorMult(const unsigned *in1, const unsigned *in2, unsigned *out,
                                unsigned size) {
// The inputs have a port each, so that both can be read in every cycle.
#pragma HLS INTERFACE m_axi port = in1 offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = in2 offset = slave bundle = gmem1
#pragma HLS INTERFACE m_axi port = out offset = slave bundle = gmem0
#pragma HLS INTERFACE s_axilite port = size
#pragma HLS INTERFACE s_axilite port = return

multiply:
    for (unsigned i = 0; i < size; i++) {
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 4096 max = 4096
        out[i] = in1[i] * in2[i];
    }
}
