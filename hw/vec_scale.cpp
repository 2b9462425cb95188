// dst[i] = src[i] * value.
extern "C" void VectorMul(const float *src, float value, float *dst, unsigned n) {
#pragma HLS INTERFACE m_axi port = src offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = dst offset = slave bundle = gmem1
#pragma HLS INTERFACE s_axilite port = value
#pragma HLS INTERFACE s_axilite port = n
#pragma HLS INTERFACE s_axilite port = return

scale:
    for (unsigned i = 0; i < n; i++) {
#pragma HLS PIPELINE II = 1
        dst[i] = src[i] * value;
    }
}
