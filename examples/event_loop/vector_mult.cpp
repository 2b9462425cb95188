// The kernel for a card, in HLS C++.
extern "C" void krnl_VectorMult(const unsigned *in1, const unsigned *in2, unsigned *out,
                                unsigned size) {
#pragma HLS interface m_axi port = in2 bundle = gmem1
    for (unsigned i = 0; i < size; i++) {
        out[i] = in1[i] * in2[i];
    }
}
