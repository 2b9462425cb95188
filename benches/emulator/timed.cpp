// Kernels that do little work for each loop and each access to a stream, so that counting their
// cycles costs as much as it can.
// xclhost: allow-file(lasting-state)
#include <hls_stream.h>

using Stream = hls::stream<int>;

extern "C" void long_loop(int *out, int n) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++) {
        sum += i ^ (sum >> 3);
    }
    *out = sum;
}

extern "C" void convolution(int *out, int n) {
    static unsigned image[258][258], result[256][256], weights[3][3];
    for (int round = 0; round < n; round++) {
        image[round % 258][1] = weights[round % 3][1] = round;
        for (int y = 0; y < 256; y++) {
            for (int x = 0; x < 256; x++) {
                for (int down = 0; down < 3; down++) {
                    for (int across = 0; across < 3; across++) {
                        result[y][x] += weights[down][across] * image[y + down][x + across];
                    }
                }
            }
        }
    }
    *out = result[n % 256][0];
}

static void produce(Stream &to, int n) {
    for (int i = 0; i < n; i++) {
        to.write(i);
    }
}

template <int Taps> static void filter(Stream &from, Stream &to, int n) {
    unsigned window[Taps] = {};
    for (int i = 0; i < n; i++) {
#pragma HLS pipeline II = 1
        unsigned sum = 0;
        for (int tap = Taps - 1; tap > 0; tap--) {
            window[tap] = window[tap - 1];
            sum += window[tap] * (tap + 2);
        }
        window[0] = from.read();
        to.write(sum + window[0]);
    }
}

static void consume(Stream &from, int *out, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum ^= from.read();
    }
    *out = sum;
}

template <int Taps> static void chain(int *out, int n) {
#pragma HLS dataflow
    Stream first, second, third;
    produce(first, n);
    filter<Taps>(first, second, n);
    filter<Taps>(second, third, n);
    consume(third, out, n);
}

extern "C" void filters(int *out, int n) { chain<16>(out, n); }
extern "C" void relays(int *out, int n) { chain<1>(out, n); }
