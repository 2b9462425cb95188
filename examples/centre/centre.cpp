// Subtracts the mean of some samples from each of them. It passes C simulation, and would hang a
// card: see docs/guides/deadlocks-and-slow-loops.md.
#include <hls_stream.h>

using Stream = hls::stream<int>;

static void copy(const int *in, Stream &direct, Stream &bypass, int n) {
    for (int i = 0; i < n; i++) {
        direct.write(in[i]);
        bypass.write(in[i]);
    }
}

static void average(Stream &direct, Stream &mean, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += direct.read();
    }
    mean.write(sum / n);
}

static void subtract(Stream &mean, Stream &bypass, int *out, int n) {
    const int offset = mean.read();
    for (int i = 0; i < n; i++) {
        out[i] = bypass.read() - offset;
    }
}

extern "C" void centre(const int *in, int *out, int n) {
#pragma HLS dataflow
    Stream direct, mean, bypass;
    copy(in, direct, bypass, n);
    average(direct, mean, n);
    subtract(mean, bypass, out, n);
}
