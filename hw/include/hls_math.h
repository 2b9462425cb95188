// The functions of hls_math.h, from the C library. AMD's own need a closed library.
//
// Their last bit can differ from the hardware's. ap_fixed and ap_int go through double.
#ifndef XCLHOST_HLS_MATH_H
#define XCLHOST_HLS_MATH_H

#include <cmath>
#include <cstdlib>
#include <math.h>
#include <type_traits>

#if __has_include("ap_fixed.h")
#include "ap_fixed.h"
#include "ap_int.h"
#endif

namespace hls {

#define XCLHOST_UNARY(name)                                                                        \
    using std::name;                                                                               \
    using ::name##f;                                                                               \
    template <class T> auto name(const T &x)->decltype(T(x.to_double())) {                         \
        return T(std::name(x.to_double()));                                                        \
    }
#define XCLHOST_BINARY(name)                                                                       \
    using std::name;                                                                               \
    using ::name##f;                                                                               \
    template <class T> auto name(const T &x, const T &y)->decltype(T(x.to_double())) {             \
        return T(std::name(x.to_double(), y.to_double()));                                         \
    }
// clang-format off
XCLHOST_UNARY(acos) XCLHOST_UNARY(acosh) XCLHOST_UNARY(asin) XCLHOST_UNARY(asinh)
XCLHOST_UNARY(atan) XCLHOST_UNARY(atanh) XCLHOST_UNARY(cbrt) XCLHOST_UNARY(ceil)
XCLHOST_UNARY(cos) XCLHOST_UNARY(cosh) XCLHOST_UNARY(erf) XCLHOST_UNARY(erfc)
XCLHOST_UNARY(exp) XCLHOST_UNARY(exp2) XCLHOST_UNARY(expm1) XCLHOST_UNARY(fabs)
XCLHOST_UNARY(floor) XCLHOST_UNARY(lgamma) XCLHOST_UNARY(log) XCLHOST_UNARY(log10)
XCLHOST_UNARY(log1p) XCLHOST_UNARY(log2) XCLHOST_UNARY(logb) XCLHOST_UNARY(nearbyint)
XCLHOST_UNARY(rint) XCLHOST_UNARY(round) XCLHOST_UNARY(sin) XCLHOST_UNARY(sinh)
XCLHOST_UNARY(sqrt) XCLHOST_UNARY(tan) XCLHOST_UNARY(tanh) XCLHOST_UNARY(tgamma)
XCLHOST_UNARY(trunc)
XCLHOST_BINARY(atan2) XCLHOST_BINARY(copysign) XCLHOST_BINARY(fdim) XCLHOST_BINARY(fmax)
XCLHOST_BINARY(fmin) XCLHOST_BINARY(fmod) XCLHOST_BINARY(hypot) XCLHOST_BINARY(pow)
XCLHOST_BINARY(remainder)
using std::abs; using std::fma; using std::frexp; using std::ilogb; using std::isfinite;
using std::isinf; using std::isnan; using std::isnormal; using std::ldexp; using std::llrint;
using std::llround; using std::lrint; using std::lround; using std::modf; using std::nextafter;
using std::scalbn; using std::signbit;
using ::fmaf; using ::frexpf; using ::ldexpf; using ::modff;
// clang-format on
#undef XCLHOST_UNARY
#undef XCLHOST_BINARY

template <class T> auto abs(const T &x) -> decltype(T(x.to_double())) { return x < 0 ? T(-x) : x; }
template <class T> T recip(const T &x) { return T(1 / double(x)); }
template <class T> T rsqrt(const T &x) { return T(1 / std::sqrt(double(x))); }
template <class T> T exp10(const T &x) { return T(std::pow(10.0, double(x))); }
template <class T> T sinpi(const T &x) { return T(std::sin(M_PI * double(x))); }
template <class T> T cospi(const T &x) { return T(std::cos(M_PI * double(x))); }
template <class T> T pown(const T &x, int n) { return T(std::pow(double(x), n)); }
template <class T> T powr(const T &x, const T &y) { return T(std::pow(double(x), double(y))); }
template <class T> T max(const T &x, const T &y) { return x < y ? y : x; }
template <class T> T min(const T &x, const T &y) { return y < x ? y : x; }
template <class T, class U> void sincos(const T &x, U *sine, U *cosine) {
    *sine = U(std::sin(double(x)));
    *cosine = U(std::cos(double(x)));
}
inline float recipf(float x) { return recip(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline void sincosf(float x, float *sine, float *cosine) { sincos(x, sine, cosine); }

} // namespace hls

#endif
