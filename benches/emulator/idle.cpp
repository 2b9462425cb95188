// A loop of free-running kernels, one of each kind: blocking, polling, and made of a task.
#include <hls_task.h>

void blocks(hls::stream<int> &in, hls::stream<int> &out) {
#pragma HLS INTERFACE ap_ctrl_none port = return
    out << in.read();
}

void polls(hls::stream<int> &in, hls::stream<int> &out) {
#pragma HLS INTERFACE ap_ctrl_none port = return
    if (!in.empty()) {
        out << in.read();
    }
}

void has_task(hls::stream<int> &in, hls::stream<int> &out) {
#pragma HLS INTERFACE ap_ctrl_none port = return
    hls_thread_local hls::task stage(blocks, in, out);
}

// Touches `pages` pages spread over the buffer, with a value that has been round the loop.
void touch(hls::stream<int> &out, hls::stream<int> &in, char *buffer, long size, long pages) {
    out << 1;
    const int value = in.read();
    for (long page = 0; page < pages; page++) {
        buffer[size / pages * page] = char(value);
    }
}
