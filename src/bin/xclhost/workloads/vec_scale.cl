// dst[i] = src[i] * value.
__kernel void VectorMul(__global const float *src, float value, __global float *dst, uint n) {
    const size_t i = get_global_id(0);
    if (i < n) {
        dst[i] = src[i] * value;
    }
}
