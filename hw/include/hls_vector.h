// hls::vector for simulation: N elements that are operated on together.
#ifndef XCLHOST_HLS_VECTOR_H
#define XCLHOST_HLS_VECTOR_H

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "xclhost_runtime.h"

namespace hls {

// It is aligned to the largest power of two that divides its size.
template <class T, std::size_t N> class alignas((sizeof(T) * N) & (0 - sizeof(T) * N)) vector {
  public:
    using value_type = T;
    using size_type = std::size_t;
    using reference = T &;
    using const_reference = const T &;
    using iterator = T *;
    using const_iterator = const T *;

    vector() = default;
    vector(const T &each) { items.fill(each); }
    vector(const std::array<T, N> &all) : items(all) {}
    vector(std::initializer_list<T> all) {
        if (all.size() != N) {
            xclhost::fail("made an hls::vector from a list of another length");
        }
        for (std::size_t i = 0; i < N; i++) {
            items[i] = all.begin()[i];
        }
    }

    T &operator[](std::size_t i) { return items[i]; }
    const T &operator[](std::size_t i) const { return items[i]; }
    T *begin() { return items.data(); }
    T *end() { return items.data() + N; }
    const T *begin() const { return items.data(); }
    const T *end() const { return items.data() + N; }
    const T *cbegin() const { return begin(); }
    const T *cend() const { return end(); }
    static constexpr std::size_t size() { return N; }

#define XCLHOST_ELEMENTWISE(op, assign)                                                            \
    vector &operator assign(const vector &other) {                                                 \
        for (std::size_t i = 0; i < N; i++) {                                                      \
            items[i] assign other.items[i];                                                        \
        }                                                                                          \
        return *this;                                                                              \
    }                                                                                              \
    friend vector operator op(const vector &left, const vector &right) {                           \
        vector result = left;                                                                      \
        return result assign right;                                                                \
    }
    XCLHOST_ELEMENTWISE(+, +=)
    XCLHOST_ELEMENTWISE(-, -=)
    XCLHOST_ELEMENTWISE(*, *=)
    XCLHOST_ELEMENTWISE(/, /=)
    XCLHOST_ELEMENTWISE(%, %=)
    XCLHOST_ELEMENTWISE(&, &=)
    XCLHOST_ELEMENTWISE(|, |=)
    XCLHOST_ELEMENTWISE(^, ^=)
    XCLHOST_ELEMENTWISE(<<, <<=)
    XCLHOST_ELEMENTWISE(>>, >>=)
#undef XCLHOST_ELEMENTWISE

#define XCLHOST_STEP(op)                                                                           \
    vector &operator op() {                                                                        \
        for (T & item : items) {                                                                   \
            op item;                                                                               \
        }                                                                                          \
        return *this;                                                                              \
    }                                                                                              \
    vector operator op(int) {                                                                      \
        vector before = *this;                                                                     \
        op *this;                                                                                  \
        return before;                                                                             \
    }
    XCLHOST_STEP(++)
    XCLHOST_STEP(--)
#undef XCLHOST_STEP

#define XCLHOST_REDUCE(name, assign)                                                               \
    T name() const {                                                                               \
        T result = items[0];                                                                       \
        for (std::size_t i = 1; i < N; i++) {                                                      \
            result assign items[i];                                                                \
        }                                                                                          \
        return result;                                                                             \
    }
    XCLHOST_REDUCE(reduce_add, +=)
    XCLHOST_REDUCE(reduce_mult, *=)
    XCLHOST_REDUCE(reduce_and, &=)
    XCLHOST_REDUCE(reduce_or, |=)
    XCLHOST_REDUCE(reduce_xor, ^=)
#undef XCLHOST_REDUCE

    // Comparisons are lexicographic.
    friend bool operator==(const vector &a, const vector &b) { return a.items == b.items; }
    friend bool operator!=(const vector &a, const vector &b) { return a.items != b.items; }
    friend bool operator<(const vector &a, const vector &b) { return a.items < b.items; }
    friend bool operator<=(const vector &a, const vector &b) { return a.items <= b.items; }
    friend bool operator>(const vector &a, const vector &b) { return a.items > b.items; }
    friend bool operator>=(const vector &a, const vector &b) { return a.items >= b.items; }

  private:
    std::array<T, N> items;
};

} // namespace hls

#endif
