// Device number `index` adds in * (index + 1) to its own `num_items` of out.
extern "C" void migration_test(const float *in, float *out, unsigned num_items, unsigned index) {
#pragma HLS INTERFACE m_axi port = in offset = slave bundle = gmem0
#pragma HLS INTERFACE m_axi port = out offset = slave bundle = gmem1
#pragma HLS INTERFACE s_axilite port = num_items
#pragma HLS INTERFACE s_axilite port = index
#pragma HLS INTERFACE s_axilite port = return

    const unsigned first = index * num_items;
    const float factor = static_cast<float>(index + 1);
accumulate:
    for (unsigned i = 0; i < num_items; i++) {
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = out inter false
#pragma HLS LOOP_TRIPCOUNT min = 1024 max = 1024
        out[first + i] += in[first + i] * factor;
    }
}
