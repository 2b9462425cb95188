// The dot product of two vectors. It asks for an iteration in each cycle, and does not get one.
extern "C" void dot(const float *a, const float *b, float *result, int n) {
    float sum = 0;
products:
    for (int i = 0; i < n; i++) {
#pragma HLS pipeline II = 1
        sum += a[i] * b[i];
    }
    *result = sum;
}
