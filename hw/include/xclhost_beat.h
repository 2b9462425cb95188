// One transfer on a stream between kernels, whose two ends may give it different C++ types.
#ifndef XCLHOST_BEAT_H
#define XCLHOST_BEAT_H

#include <cstddef>
#include <cstring>
#include <utility>

namespace xclhost {

// The bytes of a value on the wires.
template <class T, class = void> struct wires {
    static constexpr std::size_t bytes = sizeof(T);
    static void tidy(T &) {}
};

// ap_int and ap_fixed have fewer bits than their storage, and rely on what the spare ones hold.
template <class T> struct wires<T, decltype(void(std::declval<T &>().range(T::width - 1, 0)))> {
    static constexpr std::size_t bytes = (T::width + 7) / 8;
    static void tidy(T &value) {
        if (T::width != 8 * sizeof(T)) {
            T raw = value;
            value.range(T::width - 1, 0) = raw.range(T::width - 1, 0);
        }
    }
};

template <class T, std::size_t N> void put(unsigned char (&field)[N], const T &value) {
    constexpr std::size_t bytes = wires<T>::bytes < N ? wires<T>::bytes : N;
    std::memcpy(field, static_cast<const void *>(&value), bytes);
}

template <class T, std::size_t N> void take(const unsigned char (&field)[N], T &value) {
    constexpr std::size_t bytes = wires<T>::bytes < N ? wires<T>::bytes : N;
    std::memset(static_cast<void *>(&value), 0, sizeof value);
    std::memcpy(static_cast<void *>(&value), field, bytes);
    wires<T>::tidy(value);
}

// The signals of AXI4-Stream, each little-endian. The layout is part of the format of an image.
template <std::size_t Bytes> struct beat {
    unsigned char data[Bytes], keep[(Bytes + 7) / 8], strb[(Bytes + 7) / 8];
    unsigned char last[1], user[8], id[4], dest[4];
};

// A plain value is all data. ap_axi_sdata.h adds the types that have the other signals.
template <class T> struct carried {
    using type = beat<wires<T>::bytes>;
    static void pack(const T &value, type &to) {
        put(to.data, value);
        std::memset(to.keep, 0xff, sizeof to.keep);
        std::memset(to.strb, 0xff, sizeof to.strb);
    }
    static void unpack(const type &from, T &value) { take(from.data, value); }
};

} // namespace xclhost

#endif
