// The functions of hls_math.h that need only integer arithmetic, at any width.
//
// Each number is held as a multiple of its type's least significant bit (its "last place"), in a
// signed type Raw that is wide enough for a product. The caller wraps the result into its type.
// docs/reference/maths.md lists where AMD's rules differ from C's.
#ifndef XCLHOST_MATH_EXACT_H
#define XCLHOST_MATH_EXACT_H

#include "xclhost_math_number.h"
#include "xclhost_runtime.h"

namespace xclhost {
namespace math {
namespace exact {

// Multiplies by a power of two, and rounds down.
template <class Raw> Raw scaled(Raw x, long power) {
    return power >= 0 ? Raw(x << int(power)) : Raw(x >> int(-power));
}

template <class Raw> Raw magnitude(Raw x) { return x < 0 ? Raw(-x) : x; }
template <class Raw> Raw with_sign_of(Raw sign, Raw x) { return sign < 0 ? Raw(-x) : x; }
template <class Raw> Raw low_part(Raw x, int bits) { return x - scaled(scaled(x, -bits), bits); }
template <class Raw> Raw one(format f) { return scaled(Raw(1), f.fraction()); }
template <class Raw> Raw lowest(format f) { return -scaled(Raw(1), f.signed_width() - 1); }
template <class Raw> Raw highest(format f) { return -lowest<Raw>(f) - 1; }

// Wraps x into a signed integer of this many bits.
template <class Raw> Raw wrapped(Raw x, int bits) {
    const Raw half = scaled(Raw(1), bits - 1);
    return low_part(Raw(x + half), bits) - half;
}

template <class Raw> Raw saturated(format f, Raw x) {
    return std::min(std::max(x, lowest<Raw>(f)), highest<Raw>(f));
}

template <class Raw> int bit_length(Raw x) {
    int length = 0;
    while (scaled(x, -length) != 0) {
        length++;
    }
    return length;
}

template <class Raw> Raw fabs(format f, Raw x) {
    return x == lowest<Raw>(f) ? Raw(0) : magnitude(x);
}

// Only the sign bit is replaced, which in two's complement changes the magnitude too.
template <class Raw> Raw copysign(format f, Raw x, Raw y) {
    return low_part(x, f.signed_width() - 1) + (y < 0 ? lowest<Raw>(f) : Raw(0));
}

template <class Raw> Raw floor(format f, Raw x) {
    return f.fraction() > 0 ? Raw(x - low_part(x, f.fraction())) : x;
}
template <class Raw> Raw ceil(format f, Raw x) { return -floor(f, Raw(-x)); }
template <class Raw> Raw trunc(format f, Raw x) { return with_sign_of(x, floor(f, magnitude(x))); }

// The nearest whole number. A tie goes away from zero, or to the even one.
template <class Raw> Raw nearest(format f, Raw x, bool ties_to_even) {
    if (f.fraction() <= 0) {
        return x;
    }
    const Raw above = magnitude(x) + scaled(Raw(1), f.fraction() - 1);
    const bool is_tie = floor(f, above) == above;
    const int dropped = f.fraction() + (is_tie && ties_to_even);
    return with_sign_of(x, Raw(above - low_part(above, dropped)));
}

template <class Raw> Raw round(format f, Raw x) {
    return x == lowest<Raw>(f) && f.fraction() > 0 ? Raw(0) : nearest(f, x, false);
}
template <class Raw> Raw rint(format f, Raw x) { return nearest(f, x, true); }

template <class Raw> long long to_long(format f, Raw x) {
    return static_cast<long long>(scaled(x, -f.fraction()));
}
template <class Raw> long long llround(format f, Raw x) { return to_long(f, nearest(f, x, false)); }
template <class Raw> long long llrint(format f, Raw x) { return to_long(f, nearest(f, x, true)); }

// As in AMD's function, the lowest integer bit of x becomes the sign bit of the result. It is
// inverted if x is negative.
template <class Raw> Raw fract(format f, Raw x) {
    return f.fraction() > 0 ? wrapped(x < 0 ? Raw(x + one<Raw>(f)) : x, f.fraction() + 1) : Raw(0);
}

template <class Raw> Raw fmax(format, Raw x, Raw y) { return std::max(x, y); }
template <class Raw> Raw fmin(format, Raw x, Raw y) { return std::min(x, y); }
template <class Raw> Raw fdim(format f, Raw x, Raw y) {
    return x > y ? saturated(f, Raw(x - y)) : Raw(0);
}

template <class Raw> Raw maxmag(format f, Raw x, Raw y) {
    const Raw chosen = magnitude(x) >= magnitude(y) ? x : y;
    return chosen == lowest<Raw>(f) ? highest<Raw>(f) : chosen;
}
template <class Raw> Raw minmag(format f, Raw x, Raw y) {
    const Raw chosen = magnitude(x) <= magnitude(y) ? x : y;
    return chosen == lowest<Raw>(f) ? highest<Raw>(f) : chosen;
}

template <class Raw> Raw nextafter(format, Raw x, Raw y) { return x + (int(y > x) - int(y < x)); }

template <class Raw> Raw divide(format f, Raw x, Raw y) {
    if (y == 0) {
        fail("called hls::divide with a divisor of zero");
    }
    return scaled(x, f.fraction()) / y;
}

// The dividend is 1 wrapped into the type, so it is really 1 only if the type has at least two
// integer bits.
template <class Raw> Raw recip(format f, Raw x) {
    return x == 0 ? x : divide(f, wrapped(one<Raw>(f), f.signed_width()), x);
}

template <class Raw> Raw fmod(format, Raw x, Raw y) { return y == 0 ? y : Raw(x % y); }

// The whole number nearest to x / y, with a tie going towards zero.
template <class Raw> Raw nearest_quotient(Raw x, Raw y) {
    if (y == 0) {
        return y;
    }
    const Raw size = (2 * magnitude(x) + magnitude(y) - 1) / (2 * magnitude(y));
    return with_sign_of(x, with_sign_of(y, size));
}
template <class Raw> Raw remainder(format, Raw x, Raw y) {
    return y == 0 ? y : Raw(x - nearest_quotient(x, y) * y);
}

// The product moves a quarter of a last place away from zero, and is then rounded down. The sum
// saturates only while one more bit would hold it.
template <class Raw> Raw mad(format f, Raw x, Raw y, Raw z) {
    const Raw product = x * y, quarter = with_sign_of(product, one<Raw>(f));
    const Raw rounded = scaled(Raw(4 * product + quarter), -f.fraction() - 2);
    return saturated(f, wrapped(Raw(rounded + z), f.signed_width() + 1));
}

template <class Raw> Raw ldexp(format f, Raw x, long power) {
    return power >= f.signed_width() || power <= -f.signed_width() ? Raw(0) : scaled(x, power);
}

// The exponent of the highest set bit. For zero it is one less than the exponent of the last place.
template <class Raw> Raw ilogb(format f, Raw x) {
    return scaled(Raw(bit_length(magnitude(x)) - 1 - f.fraction()), f.fraction());
}

template <class Raw> int frexp_exponent(format f, Raw x) {
    return std::max(bit_length(magnitude(x)), 1) - f.fraction();
}
template <class Raw> Raw frexp_mantissa(format f, Raw x) {
    return with_sign_of(x, scaled(magnitude(x), -frexp_exponent(f, x)));
}

template <class Raw> Raw bitselect(format, Raw x, Raw y, Raw mask) { return x ^ ((x ^ y) & mask); }

template <class Raw> bool signbit(format, Raw x) { return x < 0; }
template <class Raw> bool any(format, Raw x) { return x != 0; }
template <class Raw> bool all(format f, Raw x) { return wrapped(x, f.width) == -1; }
template <class Raw> bool isequal(format, Raw x, Raw y) { return x == y; }
template <class Raw> bool isnotequal(format, Raw x, Raw y) { return x != y; }
template <class Raw> bool isless(format, Raw x, Raw y) { return x < y; }
template <class Raw> bool islessequal(format, Raw x, Raw y) { return x <= y; }
template <class Raw> bool isgreater(format, Raw x, Raw y) { return x > y; }
template <class Raw> bool isgreaterequal(format, Raw x, Raw y) { return x >= y; }

} // namespace exact
} // namespace math
} // namespace xclhost

#endif
