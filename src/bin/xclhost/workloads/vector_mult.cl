// out[i] = in1[i] * in2[i], wrapping at 32 bits.
__kernel void krnl_VectorMult(__global const uint *in1, __global const uint *in2,
                              __global uint *out, uint size) {
    const size_t i = get_global_id(0);
    if (i < size) {
        out[i] = in1[i] * in2[i];
    }
}
