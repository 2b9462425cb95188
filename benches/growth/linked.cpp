// A free-running counter, and a kernel that adds up `n` items from it.
#include <hls_stream.h>

extern "C" void count(hls::stream<unsigned> &out) {
#pragma HLS INTERFACE ap_ctrl_none port = return
    static unsigned next;
    out.write(next++);
}

extern "C" void total(hls::stream<unsigned> &in, unsigned *sum, unsigned n) {
    unsigned so_far = 0;
    for (unsigned i = 0; i < n; i++) {
        so_far += in.read();
    }
    *sum = so_far;
}
