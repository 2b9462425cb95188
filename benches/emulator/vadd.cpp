// A vector add as Vitis's template has it: load, compute and store, joined by streams.
#include <hls_stream.h>

static void load(const int *from, hls::stream<int> &to, int n) {
    for (int i = 0; i < n; i++) {
        to << from[i];
    }
}

extern "C" void vadd(const int *a, const int *b, int *sum, int n) {
#pragma HLS DATAFLOW
    hls::stream<int> left, right;
    load(a, left, n);
    load(b, right, n);
    for (int i = 0; i < n; i++) {
        sum[i] = left.read() + right.read();
    }
}
