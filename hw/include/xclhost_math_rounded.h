// The functions of hls_math.h whose results are rounded.
//
// Each takes the C library's long double result, and rounds and saturates it as AMD's function
// does. The caller then rounds down to the result's last place, and wraps. AMD's own come from
// tables and CORDIC, so their last bits can differ: docs/maths.md says by how much.
#ifndef XCLHOST_MATH_ROUNDED_H
#define XCLHOST_MATH_ROUNDED_H

#include "xclhost_math_number.h"
#include "xclhost_runtime.h"

namespace xclhost {
namespace math {

constexpr real pi = 3.141592653589793238462643383279502884L;

// These are exact at the multiples of a half, which sin(pi * x) is not.
inline real sin_of_half_turns(real x) {
    const real turn = std::remainder(x, 2);
    return std::sin(pi * (std::fabs(turn) > 0.5L ? std::copysign(1.0L, turn) - turn : turn));
}
inline real cos_of_half_turns(real x) {
    return std::sin(pi * (0.5L - std::fabs(std::remainder(x, 2))));
}

// The nth root, which for an odd n has the sign of x.
inline real root(real x, int n) {
    return n % 2 ? std::copysign(std::pow(std::fabs(x), 1.0L / n), x) : std::pow(x, 1.0L / n);
}

namespace rounded {

inline real last_place(format f) { return std::ldexp(1.0L, -f.fraction()); }
inline real lowest(format f) { return -std::ldexp(1.0L, f.signed_integer() - 1); }
inline real highest(format f) { return -lowest(f) - last_place(f); }

inline real saturated(format f, real x) { return std::min(std::max(x, lowest(f)), highest(f)); }
inline real nearest(format f, real x) { return std::round(x / last_place(f)) * last_place(f); }
inline real towards_zero(format f, real x) { return std::trunc(x / last_place(f)) * last_place(f); }

// The trigonometric functions give an unsigned type 0 for a negative result.
inline real signed_or_zero(format f, real x) { return f.is_signed ? x : std::max(x, 0.0L); }

// What is left of x without its sign bit.
inline real without_sign_bit(format f, real x) { return x < 0 ? x - lowest(f) : x; }

// AMD's functions look such small types up in tables, whose rules can differ.
inline bool is_tiny(format f) { return f.fraction() <= 4 && f.signed_integer() <= 5; }

inline real sine_result(format f, real y) { return f.is_integer() ? 0 : signed_or_zero(f, y); }
inline real sin(format f, real x) { return sine_result(f, towards_zero(f, std::sin(x))); }
inline real cos(format f, real x) { return sine_result(f, towards_zero(f, std::cos(x))); }
inline real sinpi(format f, real x) { return sine_result(f, sin_of_half_turns(x)); }
inline real cospi(format f, real x) { return sine_result(f, cos_of_half_turns(x)); }
inline real tan(format f, real x) { return signed_or_zero(f, towards_zero(f, std::tan(x))); }
inline real tanpi(format f, real x) {
    return sine_result(f, towards_zero(f, sin_of_half_turns(x) / cos_of_half_turns(x)));
}

inline real within_one(real x) {
    if (std::fabs(x) > 1) {
        fail("called hls::asin, acos, asinpi or acospi with a number outside -1 to 1");
    }
    return x;
}

inline real angle(format f, real y) { return f.is_integer() ? std::trunc(y) : y; }
inline real asin(format f, real x) { return towards_zero(f, std::asin(within_one(x))); }
inline real acos(format, real x) { return std::acos(within_one(x)); }
inline real atan(format f, real x) { return angle(f, std::atan(x)); }
inline real atan2(format f, real y, real x) { return angle(f, std::atan2(y, x)); }

inline real half_turns(format f, real radians) {
    return f.is_integer() ? std::round(radians / pi) : towards_zero(f, radians / pi);
}
inline real asinpi(format f, real x) { return half_turns(f, std::asin(within_one(x))); }
inline real acospi(format f, real x) { return half_turns(f, std::acos(within_one(x))); }
inline real atanpi(format f, real x) { return half_turns(f, std::atan(x)); }
inline real atan2pi(format f, real y, real x) { return half_turns(f, std::atan2(y, x)); }

inline real sinh(format f, real x) {
    return std::copysign(towards_zero(f, saturated(f, std::sinh(std::fabs(x)))), x);
}
inline real cosh(format f, real x) { return saturated(f, std::cosh(x)); }
// AMD's tanh drops the sign, and its result stays below 1.
inline real tanh(format f, real x) { return std::min(std::tanh(std::fabs(x)), 1 - last_place(f)); }
inline real asinh(format, real x) { return std::asinh(x); }
inline real acosh(format, real x) { return std::acosh(x); }
inline real atanh(format, real x) { return std::atanh(x); }

inline real exp(format f, real x) { return saturated(f, std::exp(x)); }
inline real exp2(format f, real x) { return saturated(f, std::exp2(x)); }
inline real exp10(format f, real x) { return saturated(f, std::pow(10.0L, x)); }
inline real expm1(format f, real x) { return f.signed_integer() < 1 ? 0 : exp(f, x) - 1; }

// A negative result is one last place below the nearest.
inline real log(format f, real x) {
    if (x <= 0) {
        return lowest(f);
    }
    return nearest(f, std::log(x)) - (x < 1 && !is_tiny(f) ? last_place(f) : 0);
}
inline real log1p(format f, real x) { return x <= -1 ? 0 : log(f, 1 + x); }

inline real other_log(format f, real x, real y) {
    if (x <= 0) {
        return lowest(f);
    }
    return f.fraction() == 0 || is_tiny(f) ? nearest(f, y) : y;
}
inline real log2(format f, real x) { return other_log(f, x, std::log2(x)); }
inline real log10(format f, real x) { return other_log(f, x, std::log10(x)); }

inline real sqrt(format f, real x) {
    if (is_tiny(f) || (f.fraction() == 0 && f.signed_integer() <= 13)) {
        x = without_sign_bit(f, x);
    }
    return x < 0 || (f.signed_integer() <= 0 && x >= 0.25L) ? 0 : nearest(f, std::sqrt(x));
}

// Each of the two steps is rounded to the type's last place.
inline real rsqrt(format f, real x) {
    x = without_sign_bit(f, x);
    if (x == 0) {
        return 0;
    }
    const real y =
        x >= 1 ? 1 / nearest(f, std::sqrt(x)) : nearest(f, std::sqrt(towards_zero(f, 1 / x)));
    return std::fmod(y, -lowest(f));
}

inline real cbrt(format f, real x) { return towards_zero(f, std::cbrt(x)); }

// The result is rounded down. But if it is within half a last place below a whole number, AMD's
// function adds 1.
inline real hypot(format f, real x, real y) {
    const real length = std::hypot(x, y);
    if (x == 0 || y == 0) {
        return length > highest(f) ? 0 : length;
    }
    const bool carries = std::floor(length + last_place(f) / 2) > length;
    return saturated(f, length + carries);
}

inline real pow(format f, real x, real y) {
    if (x == 0) {
        return y > 0 ? 0 : saturated(f, std::pow(x, y));
    }
    return x < 0 && y != std::floor(y) ? 0 : saturated(f, nearest(f, std::pow(x, y)));
}

// With fewer than six integer bits, a result that is too large becomes the lowest number.
inline real pown(format f, real x, long n) {
    const real y = x == 0 && n != 0 ? 0 : nearest(f, std::pow(x, real(n)));
    return f.signed_integer() < 6 && std::fabs(y) > highest(f) ? lowest(f) : saturated(f, y);
}

inline real rootn(format f, real x, long n) {
    if (x == 0 || n == 0 || (x < 0 && n % 2 == 0)) {
        return 0;
    }
    if (n == -1) {
        return towards_zero(f, 1 / x);
    }
    return saturated(f, nearest(f, root(x, int(n))));
}

inline real erf(format, real x) { return std::erf(double(x)); }
inline real erfc(format, real x) { return std::erfc(double(x)); }

// The gamma functions lose their sign, and keep as many bits after the leading one as the type has
// after its point.
inline real gamma_result(format f, double y) {
    int exponent = 0;
    const real mantissa = 2 * std::frexp(std::fabs(y), &exponent);
    return std::ldexp(towards_zero(f, mantissa), exponent - 1);
}
inline real lgamma(format f, real x) { return gamma_result(f, std::lgamma(double(x))); }
inline real tgamma(format f, real x) { return gamma_result(f, std::tgamma(double(x))); }

} // namespace rounded
} // namespace math
} // namespace xclhost

#endif
