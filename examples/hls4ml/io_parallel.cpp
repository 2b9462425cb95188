// Makes a kernel of an hls4ml project whose io_type is io_parallel. INPUTS and OUTPUTS are the
// numbers of values in one event. See docs/guides/python-and-hls4ml.md.
#include "myproject.h"

extern "C" void network(const input_t *x, result_t *y, int events) {
#pragma HLS interface m_axi port = x bundle = gmem0
#pragma HLS interface m_axi port = y bundle = gmem1
    for (int event = 0; event < events; event++) {
        input_t inputs[INPUTS];
        result_t outputs[OUTPUTS];
        for (int i = 0; i < INPUTS; i++) {
            inputs[i] = x[event * INPUTS + i];
        }
        myproject(inputs, outputs);
        for (int i = 0; i < OUTPUTS; i++) {
            y[event * OUTPUTS + i] = outputs[i];
        }
    }
}
