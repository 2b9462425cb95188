// C[i] = A[i] + B[i], with one float4 to a work-item. Neighbouring work-items touch neighbouring
// memory, so a GPU joins their accesses into whole lines, which it cannot do at 16 floats each.
__kernel void vec_add_tuned(__global const float *restrict A, __global const float *restrict B,
                            __global float *restrict C, uint N) {
    const size_t quad = get_global_id(0);
    if (quad < N / 4) {
        ((__global float4 *)C)[quad] =
            ((__global const float4 *)A)[quad] + ((__global const float4 *)B)[quad];
    } else {
        for (size_t i = quad * 4; i < N; i++) {
            C[i] = A[i] + B[i];
        }
    }
}
