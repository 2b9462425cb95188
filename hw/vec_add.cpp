// C[i] = A[i] + B[i], in blocks of 16 elements: one element at a time, and a block at a time.
#include <cstring>

static const unsigned BLOCK = 16;

// Adds the elements from `first` on, one in each cycle.
static void add_singly(const float *A, const float *B, float *C, unsigned first, unsigned N) {
#pragma HLS INLINE
elements:
    for (unsigned i = first; i < N; i++) {
#pragma HLS PIPELINE II = 1
        C[i] = A[i] + B[i];
    }
}

extern "C" void vec_add_normal_io(const float *A, const float *B, float *C, unsigned N) {
#pragma HLS INTERFACE m_axi port = A offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = B offset = slave bundle = gmem1
#pragma HLS INTERFACE m_axi port = C offset = slave bundle = gmem0
#pragma HLS INTERFACE s_axilite port = N
#pragma HLS INTERFACE s_axilite port = return

blocks:
    for (unsigned block = 0; block < N / BLOCK; block++) {
    lanes:
        for (unsigned lane = 0; lane < BLOCK; lane++) {
#pragma HLS PIPELINE II = 1
            const unsigned i = block * BLOCK + lane;
            C[i] = A[i] + B[i];
        }
    }
    add_singly(A, B, C, N / BLOCK * BLOCK, N);
}

extern "C" void vec_add_vector_io(const float *A, const float *B, float *C, unsigned N) {
// A block is 512 bits, which is one beat of a widened port.
#pragma HLS INTERFACE m_axi port = A offset = slave bundle = gmem0 max_widen_bitwidth = 512
#pragma HLS INTERFACE m_axi port = B offset = slave bundle = gmem1 max_widen_bitwidth = 512
#pragma HLS INTERFACE m_axi port = C offset = slave bundle = gmem0 max_widen_bitwidth = 512
#pragma HLS INTERFACE s_axilite port = N
#pragma HLS INTERFACE s_axilite port = return

blocks:
    for (unsigned block = 0; block < N / BLOCK; block++) {
#pragma HLS PIPELINE II = 1
        float a[BLOCK], b[BLOCK], c[BLOCK];
#pragma HLS ARRAY_PARTITION variable = a complete
#pragma HLS ARRAY_PARTITION variable = b complete
#pragma HLS ARRAY_PARTITION variable = c complete
        std::memcpy(a, A + block * BLOCK, sizeof a);
        std::memcpy(b, B + block * BLOCK, sizeof b);
    lanes:
        for (unsigned lane = 0; lane < BLOCK; lane++) {
#pragma HLS UNROLL
            c[lane] = a[lane] + b[lane];
        }
        std::memcpy(C + block * BLOCK, c, sizeof c);
    }
    add_singly(A, B, C, N / BLOCK * BLOCK, N);
}
