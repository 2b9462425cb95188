// out[id] is the product of every i with 1 <= i < id / divisor, wrapping at 32 bits.
__kernel void factorial(__global uint *out, uint n, uint divisor) {
    if (get_global_id(0) < n) {
        const uint id = (uint)get_global_id(0);
        const uint limit = id / divisor;
        uint product = 1;
        for (uint i = 1; i < limit; i++) {
            product *= i;
        }
        out[id] = product;
    }
}
