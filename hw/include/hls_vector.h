// hls::vector for simulation: elements that are operated on together.
#ifndef XCLHOST_HLS_VECTOR_H
#define XCLHOST_HLS_VECTOR_H
// This is the include guard of AMD's header. A project's own copy of it is then skipped.
#define __HLS_VECTOR_H__

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "xclhost_runtime.h"

namespace hls {

// It is aligned to the largest power of two that divides its size.
template <class Type, std::size_t Length>
class alignas((sizeof(Type) * Length) & (0 - sizeof(Type) * Length)) vector {
    static_assert(Length > 0, "a vector must have an element");

  public:
    using value_type = Type;
    using size_type = std::size_t;
    using reference = Type &;
    using const_reference = const Type &;
    using difference_type = std::ptrdiff_t;
    using pointer = Type *;
    using const_pointer = const Type *;
    using iterator = Type *;
    using const_iterator = const Type *;
    using reverse_iterator = std::reverse_iterator<iterator>;
    using const_reverse_iterator = std::reverse_iterator<const_iterator>;

    vector() = default;
    vector(const Type &each) { items.fill(each); }
    vector(const std::array<Type, Length> &all) : items(all) {}
    vector(std::initializer_list<Type> all) {
        if (all.size() != Length) {
            xclhost::fail("made an hls::vector from a list of another length");
        }
        for (std::size_t i = 0; i < Length; i++) {
            items[i] = all.begin()[i];
        }
    }

    Type &operator[](std::size_t i) { return items[i]; }
    const Type &operator[](std::size_t i) const { return items[i]; }
    Type *begin() { return items.data(); }
    Type *end() { return items.data() + Length; }
    const Type *begin() const { return items.data(); }
    const Type *end() const { return items.data() + Length; }
    const Type *cbegin() const { return begin(); }
    const Type *cend() const { return end(); }
    reverse_iterator rbegin() { return reverse_iterator(end()); }
    reverse_iterator rend() { return reverse_iterator(begin()); }
    const_reverse_iterator rbegin() const { return crbegin(); }
    const_reverse_iterator rend() const { return crend(); }
    const_reverse_iterator crbegin() const { return const_reverse_iterator(end()); }
    const_reverse_iterator crend() const { return const_reverse_iterator(begin()); }
    static constexpr std::size_t size() { return Length; }
    static constexpr std::size_t max_size() { return Length; }
    static constexpr bool empty() { return false; }

// Once the loop is unrolled, the compiler can keep a vector of up to 16 elements in registers.
#define XCLHOST_ELEMENTWISE(op, assign)                                                            \
    vector &operator assign(const vector &other) {                                                 \
        _Pragma("GCC unroll 16") for (std::size_t i = 0; i < Length; i++) {                        \
            items[i] assign other.items[i];                                                        \
        }                                                                                          \
        return *this;                                                                              \
    }                                                                                              \
    friend vector operator op(const vector &left, const vector &right) {                           \
        vector result = left;                                                                      \
        result assign right;                                                                       \
        return result;                                                                             \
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
        for (Type & item : items) {                                                                \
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
    Type name() const {                                                                            \
        Type result = items[0];                                                                    \
        for (std::size_t i = 1; i < Length; i++) {                                                 \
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
    std::array<Type, Length> items;
};

} // namespace hls

#endif
