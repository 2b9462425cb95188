// The stages that the tuned kernels share. Each moves one beat in each cycle, which is one 512-bit
// transfer on a widened memory port.
#ifndef BEATS_H
#define BEATS_H

#include <hls_stream.h>
#include <hls_vector.h>

static const unsigned LANES = 16;

template <class T> using Beats = hls::stream<hls::vector<T, LANES>>;

static inline unsigned beats_for(unsigned n) { return n / LANES + (n % LANES != 0); }

// Reads all the full beats in one burst, and then any remaining elements one at a time, so that it
// never reads past the end of the buffer.
template <class T> void load(const T *from, Beats<T> &to, unsigned n) {
whole:
    for (unsigned beat = 0; beat < n / LANES; beat++) {
#pragma HLS PIPELINE II = 1
        hls::vector<T, LANES> values;
        for (unsigned lane = 0; lane < LANES; lane++) {
            values[lane] = from[beat * LANES + lane];
        }
        to.write(values);
    }
    if (n % LANES != 0) {
        hls::vector<T, LANES> values = T(0);
    rest:
        for (unsigned lane = 0; lane < n % LANES; lane++) {
            values[lane] = from[n / LANES * LANES + lane];
        }
        to.write(values);
    }
}

template <class T> void store(Beats<T> &from, T *to, unsigned n) {
whole:
    for (unsigned beat = 0; beat < n / LANES; beat++) {
#pragma HLS PIPELINE II = 1
        const hls::vector<T, LANES> values = from.read();
        for (unsigned lane = 0; lane < LANES; lane++) {
            to[beat * LANES + lane] = values[lane];
        }
    }
    if (n % LANES != 0) {
        const hls::vector<T, LANES> values = from.read();
    rest:
        for (unsigned lane = 0; lane < n % LANES; lane++) {
            to[n / LANES * LANES + lane] = values[lane];
        }
    }
}

#endif
