// out[id] is the product of every i with 1 <= i < id / divisor, wrapping at 32 bits.
//
// One pipeline visits the ids in order, so it carries the product along instead of starting
// again for each, and counts instead of dividing.
extern "C" void factorial(unsigned *out, unsigned n, unsigned divisor) {
#pragma HLS INTERFACE m_axi port = out offset = slave bundle = gmem0
#pragma HLS INTERFACE s_axilite port = n
#pragma HLS INTERFACE s_axilite port = divisor
#pragma HLS INTERFACE s_axilite port = return

    unsigned product = 1, quotient = 0, remainder = 0;
ids:
    for (unsigned id = 0; id < n; id++) {
// The multiplication takes two cycles, and the next id may need its result.
#pragma HLS PIPELINE II = 2
        out[id] = product;
        if (++remainder == divisor) {
            product *= quotient == 0 ? 1 : quotient;
            quotient++;
            remainder = 0;
        }
    }
}
