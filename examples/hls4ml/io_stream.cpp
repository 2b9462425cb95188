// Makes a kernel of an hls4ml project whose io_type is io_stream. INPUTS and OUTPUTS are the
// numbers of values in one event. See docs/guides/python-and-hls4ml.md.
#include "myproject.h"

using input_value = input_t::value_type;
using result_value = result_t::value_type;

static void load(const input_value *x, hls::stream<input_t> &inputs, int event) {
    for (unsigned first = 0; first < INPUTS; first += input_t::size) {
        input_t word;
        for (unsigned i = 0; i < input_t::size; i++) {
            word[i] = x[event * INPUTS + first + i];
        }
        inputs.write(word);
    }
}

static void store(hls::stream<result_t> &outputs, result_value *y, int event) {
    for (unsigned first = 0; first < OUTPUTS; first += result_t::size) {
        result_t word = outputs.read();
        for (unsigned i = 0; i < result_t::size; i++) {
            y[event * OUTPUTS + first + i] = word[i];
        }
    }
}

extern "C" void network(const input_value *x, result_value *y, int events) {
#pragma HLS interface m_axi port = x bundle = gmem0
#pragma HLS interface m_axi port = y bundle = gmem1
    for (int event = 0; event < events; event++) {
#pragma HLS dataflow
        hls::stream<input_t> inputs;
        hls::stream<result_t> outputs;
        load(x, inputs, event);
        myproject(inputs, outputs);
        store(outputs, y, event);
    }
}
