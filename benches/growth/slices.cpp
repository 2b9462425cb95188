// hw/vec_add_tuned.cpp as most projects write it: 512-bit numbers, taken apart by `range`. N must
// be a multiple of 16.
#include <ap_int.h>
#include <hls_stream.h>

using Beat = ap_uint<512>;

union Lane {
    unsigned bits;
    float value;
};

static void load(const Beat *from, hls::stream<Beat> &to, unsigned beats) {
    for (unsigned beat = 0; beat < beats; beat++) {
        to.write(from[beat]);
    }
}

static void add(hls::stream<Beat> &left, hls::stream<Beat> &right, hls::stream<Beat> &result,
                unsigned beats) {
    for (unsigned beat = 0; beat < beats; beat++) {
#pragma HLS PIPELINE II = 1
        const Beat a = left.read(), b = right.read();
        Beat sum = 0;
        for (int lane = 0; lane < 16; lane++) {
            Lane x, y;
            x.bits = a.range(32 * lane + 31, 32 * lane);
            y.bits = b.range(32 * lane + 31, 32 * lane);
            x.value += y.value;
            sum.range(32 * lane + 31, 32 * lane) = x.bits;
        }
        result.write(sum);
    }
}

static void store(hls::stream<Beat> &from, Beat *to, unsigned beats) {
    for (unsigned beat = 0; beat < beats; beat++) {
        to[beat] = from.read();
    }
}

extern "C" void vec_add_slices(const Beat *A, const Beat *B, Beat *C, unsigned N) {
#pragma HLS INTERFACE m_axi port = B bundle = gmem1
#pragma HLS DATAFLOW
    hls::stream<Beat> left, right, result;
    load(A, left, N / 16);
    load(B, right, N / 16);
    add(left, right, result, N / 16);
    store(result, C, N / 16);
}
