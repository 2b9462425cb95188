// Device number `index` adds in * (index + 1) to its own `num_items` of out.
__kernel void migration_test(__global const float *in, __global float *out, uint num_items,
                             uint index) {
    if (get_global_id(0) < num_items) {
        const size_t i = (size_t)index * num_items + get_global_id(0);
        out[i] += in[i] * (float)(index + 1);
    }
}
