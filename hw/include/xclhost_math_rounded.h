// The functions of hls_math.h whose results are rounded.
//
// Each takes a long double result from the C library or from CORDIC, and rounds and saturates it as
// AMD's function does. The caller then rounds down to the result's last place, and wraps. Many of
// AMD's own come from tables, so their last bits can differ: docs/reference/maths.md says by how
// much.
#ifndef XCLHOST_MATH_ROUNDED_H
#define XCLHOST_MATH_ROUNDED_H

#include <array>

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

// Rounds x down to this many bits after the binary point.
inline real floor_to(int fraction, real x) {
    return std::ldexp(std::floor(std::ldexp(x, fraction)), -fraction);
}

// CORDIC turns a point about the origin in steps of atan(1), atan(1/2), atan(1/4) and so on, with
// only shifts and sums. The bits that the shifts drop make an error of many last places, so the
// functions that use it here keep as many bits as AMD's do, and make the same error.
namespace cordic {

// The steps lengthen the point's distance from the origin by the inverse of this.
constexpr real scale = 0.607252935008881256169446752504928263L;
constexpr int most_steps = 100;

struct state {
    real x, y, angle;
};

enum class until { angle_is_zero, y_is_zero };

// The angle of each step, with `most_steps` bits after the binary point.
inline std::array<__int128, most_steps> step_angles() {
    std::array<__int128, most_steps> angles{};
    for (int step = 0; step < most_steps; step++) {
        angles[step] = __int128(std::ldexp(std::atan(std::ldexp(1.0L, -step)), most_steps));
    }
    return angles;
}

// Each step is taken from `angle`, with anticlockwise as positive. There are as many steps as the
// numbers have bits, and three of those are above the binary point.
inline state turn(int bits, state start, until goal) {
    static const auto angles = step_angles();
    const int steps = bits < most_steps ? bits : most_steps, fraction = steps - 3;
    const auto to_count = [=](real x) { return __int128(std::floor(std::ldexp(x, fraction))); };
    const auto to_real = [=](__int128 count) { return std::ldexp(real(count), -fraction); };

    __int128 x = to_count(start.x), y = to_count(start.y), angle = to_count(start.angle);
    for (int step = 0; step < steps; step++) {
        const bool anticlockwise = goal == until::y_is_zero ? y < 0 : angle >= 0;
        const int direction = anticlockwise ? 1 : -1;
        const __int128 shifted_x = x >> step;
        x -= direction * (y >> step);
        y += direction * shifted_x;
        angle -= direction * (angles[step] >> (most_steps - fraction));
    }
    return {to_real(x), to_real(y), to_real(angle)};
}

// The angle of a point whose coordinates are from 0 to 1.
inline real angle_of(int bits, real x, real y) {
    return turn(bits, {x, y, 0}, until::y_is_zero).angle;
}

// The cosine and the sine of an angle that is not negative, as x and y.
inline state on_unit_circle(format f, real angle) {
    const int width = std::max(f.signed_width(), f.fraction() + 1);
    const real quarters = std::floor(angle * floor_to(width + 1 + f.signed_integer(), 2 / pi));
    const real rest = floor_to(width, angle - quarters * floor_to(width + 1, pi / 2));
    const int quadrant = int(std::fmod(quarters, 4));
    const real from_x_axis = quadrant % 2 ? floor_to(width, pi / 2) - rest : rest;
    const state end = turn(width + 2, {scale, 0, from_x_axis}, until::angle_is_zero);
    return {quadrant == 1 || quadrant == 2 ? -end.x : end.x, quadrant >= 2 ? -end.y : end.y, 0};
}

inline real sin(format f, real x) {
    const real y = floor_to(f.fraction(), on_unit_circle(f, std::fabs(x)).y);
    return x > 0 ? y : -y;
}
inline real cos(format f, real x) { return on_unit_circle(f, std::fabs(x)).x; }

inline real atan(format f, real x) {
    const int width = f.signed_width();
    const real size = std::fabs(x);
    const real acute = angle_of(width + 2, 1, size > 1 ? 1 / double(size) : size);
    const real angle = floor_to(width - 2, size > 1 ? floor_to(width - 2, pi / 2) - acute : acute);
    return x > 0 ? angle : -angle;
}

// The point is not scaled up first, so the error grows as it nears the origin.
inline real atan2(format f, real y, real x) {
    const int added_bits = f.is_integer() && f.is_signed, width = f.signed_width() + added_bits;
    const real half_turn = floor_to(width - 2, pi), quarter_turn = floor_to(width - 1, pi / 2);
    if (x == 0 || y == 0 || x == y) {
        return floor_to(width - 3, x == 0 && y < 0 ? -quarter_turn : std::atan2(y, x));
    }
    const real unit = std::ldexp(1.0L, f.signed_integer() + added_bits - 1);
    const real across = std::fabs(x) / unit, up = std::fabs(y) / unit;
    const real acute = up > across ? quarter_turn - angle_of(width + 7, up, across)
                                   : angle_of(width + 7, across, up);
    const real angle = x < 0 ? half_turn - acute : acute;
    return floor_to(width - 3, y < 0 ? -angle : angle);
}

} // namespace cordic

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
inline real sin(format f, real x) { return sine_result(f, cordic::sin(f, x)); }
inline real cos(format f, real x) { return sine_result(f, cordic::cos(f, x)); }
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

inline real angle(format f, real y) {
    return f.is_integer() ? std::trunc(y) : signed_or_zero(f, y);
}
inline real asin(format f, real x) { return towards_zero(f, std::asin(within_one(x))); }
inline real acos(format, real x) { return std::acos(within_one(x)); }
inline real atan(format f, real x) {
    return angle(f, f.is_integer() ? std::atan(x) : cordic::atan(f, x));
}
inline real atan2(format f, real y, real x) { return angle(f, cordic::atan2(f, y, x)); }

inline real half_turns(format f, real radians) {
    return f.is_integer() ? std::round(radians / pi) : towards_zero(f, radians / pi);
}
inline real asinpi(format f, real x) { return half_turns(f, std::asin(within_one(x))); }
inline real acospi(format f, real x) { return half_turns(f, std::acos(within_one(x))); }

// Divides by a pi that has only `pi_fraction` bits after the binary point.
inline real over_short_pi(format f, real radians, int pi_fraction) {
    const real short_pi = floor_to(std::max(pi_fraction, 0), pi);
    return towards_zero(f, floor_to(f.fraction(), radians) / short_pi);
}
inline real atanpi(format f, real x) {
    return f.is_integer() ? 0 : over_short_pi(f, cordic::atan(f, x), f.fraction() - 1);
}
inline real atan2pi(format f, real y, real x) {
    if (f.is_integer()) {
        return half_turns(f, std::atan2(y, x));
    }
    return over_short_pi(f, cordic::atan2(f, y, x), f.fraction());
}

inline real sinh(format f, real x) {
    return std::copysign(towards_zero(f, saturated(f, std::sinh(std::fabs(x)))), x);
}
inline real cosh(format f, real x) { return saturated(f, std::cosh(x)); }
// AMD's tanh drops the sign, and its result stays below 1.
inline real tanh(format f, real x) { return std::min(std::tanh(std::fabs(x)), 1 - last_place(f)); }
inline real asinh(format, real x) { return std::asinh(x); }
inline real acosh(format, real x) { return std::acosh(x); }
inline real atanh(format, real x) { return std::atanh(x); }

// For types of a middle size, AMD's exp works with 11 integer bits. It misses the overflow of
// exp(7.625), which is just over 2048.
inline real exp(format f, real x) {
    const int size = std::max(f.signed_integer() - 1, f.fraction());
    const bool wraps = x == 7.625L && size >= 6 && size <= 11;
    return saturated(f, std::exp(x) - (wraps ? 2048 : 0));
}
inline real exp2(format f, real x) { return saturated(f, std::exp2(x)); }
inline real exp10(format f, real x) { return saturated(f, std::pow(10.0L, x)); }
inline real expm1(format f, real x) { return f.signed_integer() < 1 ? 0 : exp(f, x) - 1; }

// A result that is negative or zero is one last place below the nearest.
inline real log(format f, real x) {
    if (x <= 0) {
        return lowest(f);
    }
    const bool is_low = (x < 1 || (x == 1 && f.fraction() > 0)) && !is_tiny(f);
    return nearest(f, std::log(x)) - (is_low ? last_place(f) : 0);
}
inline real log1p(format f, real x) { return x <= -1 ? 0 : log(f, 1 + x); }

// An exact result, such as log2(8), is one last place too low.
inline real other_log(format f, real x, real y) {
    if (x <= 0) {
        return lowest(f);
    }
    return f.fraction() == 0 || is_tiny(f) ? nearest(f, y)
                                           : -floor_to(f.fraction(), -y) - last_place(f);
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
        // The dividend is 1 wrapped into the type.
        const real one = f.signed_integer() > 1 ? 1 : f.signed_integer() == 1 ? -1 : 0;
        return towards_zero(f, one / x);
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
