// C[i] = A[i] + B[i], with 16 elements to a work-item: by scalar access, and by vector access.

static void add_singly(__global const float *A, __global const float *B, __global float *C,
                       size_t first, uint N) {
    for (size_t i = first; i < first + 16 && i < N; i++) {
        C[i] = A[i] + B[i];
    }
}

__kernel void vec_add_normal_io(__global const float *A, __global const float *B, __global float *C,
                                uint N) {
    add_singly(A, B, C, get_global_id(0) * 16, N);
}

__kernel void vec_add_vector_io(__global const float *A, __global const float *B, __global float *C,
                                uint N) {
    const size_t block = get_global_id(0);
    if (block < N / 16) {
        vstore16(vload16(block, A) + vload16(block, B), block, C);
    } else {
        add_singly(A, B, C, block * 16, N);
    }
}
