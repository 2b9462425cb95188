// dot.cpp, with an iteration in each cycle.
extern "C" void dot(const float *a, const float *b, float *result, int n) {
#pragma HLS interface m_axi port = b bundle = gmem1
    float sums[16] = {};
products:
    for (int i = 0; i < n; i++) {
#pragma HLS pipeline II = 1
#pragma HLS dependence variable = sums type = inter distance = 16 dependent = true
        sums[i % 16] += a[i] * b[i];
    }
    float sum = 0;
total:
    for (int i = 0; i < 16; i++) {
#pragma HLS pipeline off
        sum += sums[i];
    }
    *result = sum;
}
