// The same kernel for a GPU or the CPU, in OpenCL C.
kernel void krnl_VectorMult(global const uint *in1, global const uint *in2, global uint *out,
                            uint size) {
    const size_t i = get_global_id(0);
    if (i < size) {
        out[i] = in1[i] * in2[i];
    }
}
