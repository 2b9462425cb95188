// An HLS kernel, as Vitis takes it: y = a * x + y.
extern "C" void saxpy(float a, const float *x, float *y, unsigned n) {
#pragma HLS INTERFACE m_axi port = x offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = y offset = slave bundle = gmem1

    for (unsigned i = 0; i < n; i++) {
#pragma HLS PIPELINE II = 1
        y[i] += a * x[i];
    }
}
