// AMD's maths functions, with their result types, rounding and saturation. See
// docs/reference/maths.md.
//
// This file has the overloads for C's integers, ap_int and ap_fixed. The headers that it includes
// have the arithmetic, the overloads for half, float and double, and the warnings.
#ifndef XCLHOST_HLS_MATH_H
#define XCLHOST_HLS_MATH_H

#include "xclhost_math_exact.h"
#include "xclhost_math_float.h"
#include "xclhost_math_half.h"
#include "xclhost_math_number.h"
#include "xclhost_math_rounded.h"
#include "xclhost_math_warnings.h"

#ifdef XCLHOST_HAS_AP_TYPES
#include "utils/x_hls_utils.h"
#endif

namespace xclhost {
namespace math {

// The result types, for an argument of type `Type`.
template <class Type> constexpr int width() { return number<Type>::form().width; }
template <class Type> constexpr int fraction() { return number<Type>::form().fraction(); }
template <class Type, int Width, int Integer, int IntegerWidth = 0>
using resized = typename number<Type>::template resized<Width, Integer, IntegerWidth>;

template <class Type> using same = Type;
template <class Type> using as_bool = bool;
template <class Type> using as_long = long;
template <class Type> using as_long_long = long long;
template <class Type> using sin_type = resized<Type, fraction<Type>() + 2, 2>;
template <class Type> using sinpi_type = resized<Type, width<Type>(), 2>;
template <class Type> using asin_type = resized<Type, fraction<Type>() + 3, 3>;
template <class Type> using atan_type = resized<Type, width<Type>(), 2, 2>;
template <class Type> using atan2_type = resized<Type, width<Type>(), 3, 3>;
template <class Type>
using atanpi_type = resized<Type, width<Type>(), width<Type>() - fraction<Type>(), 2>;

// Converts an argument to the form that the arithmetic takes. A power or a count is unchanged.
struct count {
    long value;
};
template <class Type> typename number<Type>::raw to_raw(const Type &x) {
    return number<Type>::to_raw(x);
}
template <class Type> real to_real(const Type &x) { return number<Type>::to_real(x); }
inline long to_raw(count n) { return n.value; }
inline long to_real(count n) { return n.value; }

// Calls a function of xclhost_math_exact.h that gives a number of its argument's type.
template <class Function, class Result, class Type, class... More>
Result call_exact(const Type &x, const More &...more) {
    constexpr bool is_zero = always_gives_zero(Function::name(), number<Type>::form());
    warn_if_unmatched<Function, Type>();
    if (is_zero) {
        return 0;
    }
    return number<Type>::from_raw(
        Function::apply(number<Type>::form(), to_raw(x), to_raw(more)...));
}

// Calls one that gives a bool or a C integer.
template <class Function, class Result, class Type, class... More>
Result call_plain(const Type &x, const More &...more) {
    warn_if_unmatched<Function, Type>();
    return Function::apply(number<Type>::form(), to_raw(x), to_raw(more)...);
}

// Calls a function of xclhost_math_rounded.h.
template <class Function, class Result, class Type, class... More>
Result call_rounded(const Type &x, const More &...more) {
    constexpr bool is_zero = always_gives_zero(Function::name(), number<Type>::form());
    warn_if_unmatched<Function, Type>();
    if (is_zero) {
        return 0;
    }
    const real result = Function::apply(number<Type>::form(), to_real(x), to_real(more)...);
    return number<Result>::from_real(result);
}

namespace plain = exact;

// In a mixed call, such as fmax(x, 0), C++ chooses the overload for the C integer and converts the
// fixed-point argument to it. These find the two types, so that such a call can get a warning.
#ifdef XCLHOST_HAS_AP_TYPES
template <int Bits, int WholeBits, bool Signed, ap_q_mode Rounding, ap_o_mode Overflow,
          int SaturatedBits>
fixed<Bits, WholeBits, Signed, Rounding, Overflow, SaturatedBits>
as_fixed(const ap_fixed_base<Bits, WholeBits, Signed, Rounding, Overflow, SaturatedBits> *);
#endif
void as_fixed(const void *);

// The ap_fixed or ap_ufixed that `Type` is, or void.
template <class Type> using fixed_type = decltype(as_fixed(std::declval<const Type *>()));

// The C integer whose overload `Type` chooses, or void.
template <class Type, class = void> struct integer_overload {
    using type = typename std::conditional<std::is_integral<Type>::value && sizeof(Type) <= 4, Type,
                                           void>::type;
};
template <class Type>
struct integer_overload<Type, typename std::enable_if<std::is_enum<Type>::value ||
                                                      std::is_same<Type, bool>::value>::type>
    : integer_overload<decltype(+Type())> {};

template <class Type, class Otherwise>
using unless_void = typename std::conditional<std::is_void<Type>::value, Otherwise, Type>::type;

template <class... Arguments> struct argument_types {
    using first_fixed = void;
    using first_integer = void;
    static constexpr bool has_others = false, is_mixed = false;
};
template <class Type, class... More> struct argument_types<Type, More...> {
    using rest = argument_types<More...>;
    using integer = typename integer_overload<Type>::type;
    using first_fixed = unless_void<fixed_type<Type>, typename rest::first_fixed>;
    using first_integer = unless_void<integer, typename rest::first_integer>;
    static constexpr bool has_others =
        rest::has_others || std::is_void<unless_void<fixed_type<Type>, integer>>::value;
    static constexpr bool is_mixed =
        !has_others && !std::is_void<first_fixed>::value && !std::is_void<first_integer>::value;
};

} // namespace math
} // namespace xclhost

// Defines hls::name for each integer and fixed-point type. In `result`, `parameters` and the body,
// `Type` is that type. The overloads for C's integers are templates so that only those in use are
// compiled.
#define XCLHOST_FOR_C_INTEGER(type, as, result, name, parameters, ...)                             \
    template <class Type = as> result name parameters(type) { __VA_ARGS__; }
#ifdef XCLHOST_HAS_AP_TYPES
#define XCLHOST_FOR_AP_TYPES(result, name, parameters, ...)                                        \
    template <int Bits, bool Signed, class Type = xclhost::math::whole<Bits, Signed>>              \
    result name parameters(const ap_int_base<Bits, Signed> &) {                                    \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    template <int Bits, int WholeBits, bool Signed, ap_q_mode Rounding, ap_o_mode Overflow,        \
              int SaturatedBits,                                                                   \
              class Type = xclhost::math::fixed<Bits, WholeBits, Signed, Rounding, Overflow,       \
                                                SaturatedBits>>                                    \
    result name parameters(                                                                        \
        const ap_fixed_base<Bits, WholeBits, Signed, Rounding, Overflow, SaturatedBits> &) {       \
        __VA_ARGS__;                                                                               \
    }
#else
#define XCLHOST_FOR_AP_TYPES(...)
#endif
#define XCLHOST_OVERLOADS(...)                                                                     \
    namespace hls {                                                                                \
    XCLHOST_FOR_C_INTEGER(char, std::int32_t, __VA_ARGS__)                                         \
    XCLHOST_FOR_C_INTEGER(std::int8_t, std::int8_t, __VA_ARGS__)                                   \
    XCLHOST_FOR_C_INTEGER(std::uint8_t, std::uint8_t, __VA_ARGS__)                                 \
    XCLHOST_FOR_C_INTEGER(std::int16_t, std::int16_t, __VA_ARGS__)                                 \
    XCLHOST_FOR_C_INTEGER(std::uint16_t, std::uint16_t, __VA_ARGS__)                               \
    XCLHOST_FOR_C_INTEGER(std::int32_t, std::int32_t, __VA_ARGS__)                                 \
    XCLHOST_FOR_C_INTEGER(std::uint32_t, std::uint32_t, __VA_ARGS__)                               \
    XCLHOST_FOR_AP_TYPES(__VA_ARGS__)                                                              \
    }

// The signatures that a function can have. Each gives its parameter list, and the same names as a
// list of arguments.
#define XCLHOST_X(...) (__VA_ARGS__ x)
#define XCLHOST_X_PASSED Type(x)
#define XCLHOST_XY(...) (__VA_ARGS__ x, __VA_ARGS__ y)
#define XCLHOST_XY_PASSED Type(x), Type(y)
#define XCLHOST_XYZ(...) (__VA_ARGS__ x, __VA_ARGS__ y, __VA_ARGS__ z)
#define XCLHOST_XYZ_PASSED Type(x), Type(y), Type(z)
#define XCLHOST_XN(...) (__VA_ARGS__ x, int n)
#define XCLHOST_XN_PASSED                                                                          \
    Type(x), xclhost::math::count { n }
#define XCLHOST_XL(...) (__VA_ARGS__ x, long n)
#define XCLHOST_XL_PASSED XCLHOST_XN_PASSED

// Defines hls::`function` by `arithmetic` in the namespace `kind`.
#define XCLHOST_FUNCTION(function, shape, result, kind, arithmetic)                                \
    namespace xclhost {                                                                            \
    namespace math {                                                                               \
    struct function##_function {                                                                   \
        static constexpr const char *name() { return #function; }                                  \
        template <class... Arguments>                                                              \
        static auto apply(const Arguments &...a) -> decltype(kind::arithmetic(a...)) {             \
            return kind::arithmetic(a...);                                                         \
        }                                                                                          \
    };                                                                                             \
    }                                                                                              \
    }                                                                                              \
    XCLHOST_OVERLOADS(                                                                             \
        xclhost::math::result<Type>, function, XCLHOST_##shape,                                    \
        return xclhost::math::call_##kind<xclhost::math::function##_function,                      \
                                          xclhost::math::result<Type>>(XCLHOST_##shape##_PASSED))

// The same for a function of two or three numbers, with an overload that takes mixed calls.
#define XCLHOST_MIXABLE(function, shape, result, kind, arithmetic)                                 \
    XCLHOST_FUNCTION(function, shape, result, kind, arithmetic)                                    \
    namespace hls {                                                                                \
    template <class... Arguments, class Types = xclhost::math::argument_types<Arguments...>,       \
              typename std::enable_if<Types::is_mixed, int>::type = 0>                             \
    auto function(const Arguments &...a)                                                           \
        -> decltype(hls::function(typename Types::first_integer(a)...)) {                          \
        xclhost::math::warn_of_mixed_call<xclhost::math::function##_function,                      \
                                          typename Types::first_fixed>();                          \
        return hls::function(typename Types::first_integer(a)...);                                 \
    }                                                                                              \
    }

XCLHOST_FUNCTION(sin, X, sin_type, rounded, sin)
XCLHOST_FUNCTION(cos, X, sin_type, rounded, cos)
XCLHOST_FUNCTION(sinpi, X, sinpi_type, rounded, sinpi)
XCLHOST_FUNCTION(cospi, X, sinpi_type, rounded, cospi)
XCLHOST_FUNCTION(tan, X, same, rounded, tan)
XCLHOST_FUNCTION(tanpi, X, same, rounded, tanpi)
XCLHOST_FUNCTION(asin, X, asin_type, rounded, asin)
XCLHOST_FUNCTION(acos, X, asin_type, rounded, acos)
XCLHOST_FUNCTION(atan, X, atan_type, rounded, atan)
XCLHOST_MIXABLE(atan2, XY, atan2_type, rounded, atan2)
XCLHOST_FUNCTION(asinpi, X, same, rounded, asinpi)
XCLHOST_FUNCTION(acospi, X, same, rounded, acospi)
XCLHOST_FUNCTION(atanpi, X, atanpi_type, rounded, atanpi)
XCLHOST_MIXABLE(atan2pi, XY, same, rounded, atan2pi)
XCLHOST_FUNCTION(sinh, X, same, rounded, sinh)
XCLHOST_FUNCTION(cosh, X, same, rounded, cosh)
XCLHOST_FUNCTION(tanh, X, same, rounded, tanh)
XCLHOST_FUNCTION(asinh, X, same, rounded, asinh)
XCLHOST_FUNCTION(acosh, X, same, rounded, acosh)
XCLHOST_FUNCTION(atanh, X, same, rounded, atanh)

XCLHOST_FUNCTION(exp, X, same, rounded, exp)
XCLHOST_FUNCTION(exp2, X, same, rounded, exp2)
XCLHOST_FUNCTION(exp10, X, same, rounded, exp10)
XCLHOST_FUNCTION(expm1, X, same, rounded, expm1)
XCLHOST_FUNCTION(log, X, same, rounded, log)
XCLHOST_FUNCTION(log1p, X, same, rounded, log1p)
XCLHOST_FUNCTION(log2, X, same, rounded, log2)
XCLHOST_FUNCTION(logb, X, same, rounded, log2)
XCLHOST_FUNCTION(log10, X, same, rounded, log10)
XCLHOST_FUNCTION(sqrt, X, same, rounded, sqrt)
XCLHOST_FUNCTION(rsqrt, X, same, rounded, rsqrt)
XCLHOST_FUNCTION(cbrt, X, same, rounded, cbrt)
XCLHOST_MIXABLE(hypot, XY, same, rounded, hypot)
XCLHOST_MIXABLE(pow, XY, same, rounded, pow)
XCLHOST_MIXABLE(powr, XY, same, rounded, pow)
XCLHOST_FUNCTION(pown, XN, same, rounded, pown)
XCLHOST_FUNCTION(rootn, XN, same, rounded, rootn)
XCLHOST_FUNCTION(erf, X, same, rounded, erf)
XCLHOST_FUNCTION(erfc, X, same, rounded, erfc)
XCLHOST_FUNCTION(lgamma, X, same, rounded, lgamma)
XCLHOST_FUNCTION(tgamma, X, same, rounded, tgamma)

XCLHOST_FUNCTION(abs, X, same, exact, fabs)
XCLHOST_FUNCTION(fabs, X, same, exact, fabs)
XCLHOST_FUNCTION(ceil, X, same, exact, ceil)
XCLHOST_FUNCTION(floor, X, same, exact, floor)
XCLHOST_FUNCTION(trunc, X, same, exact, trunc)
XCLHOST_FUNCTION(round, X, same, exact, round)
XCLHOST_FUNCTION(rint, X, same, exact, rint)
XCLHOST_FUNCTION(nearbyint, X, same, exact, rint)
XCLHOST_FUNCTION(fract, X, same, exact, fract)
XCLHOST_FUNCTION(recip, X, same, exact, recip)
XCLHOST_FUNCTION(ilogb, X, same, exact, ilogb)
XCLHOST_MIXABLE(copysign, XY, same, exact, copysign)
XCLHOST_MIXABLE(fdim, XY, same, exact, fdim)
XCLHOST_MIXABLE(fmax, XY, same, exact, fmax)
XCLHOST_MIXABLE(fmin, XY, same, exact, fmin)
XCLHOST_MIXABLE(maxmag, XY, same, exact, maxmag)
XCLHOST_MIXABLE(minmag, XY, same, exact, minmag)
XCLHOST_MIXABLE(nextafter, XY, same, exact, nextafter)
XCLHOST_MIXABLE(nexttoward, XY, same, exact, nextafter)
XCLHOST_MIXABLE(divide, XY, same, exact, divide)
XCLHOST_MIXABLE(fmod, XY, same, exact, fmod)
XCLHOST_MIXABLE(remainder, XY, same, exact, remainder)
XCLHOST_MIXABLE(mad, XYZ, same, exact, mad)
XCLHOST_MIXABLE(fma, XYZ, same, exact, mad)
XCLHOST_MIXABLE(bitselect, XYZ, same, exact, bitselect)
XCLHOST_FUNCTION(ldexp, XN, same, exact, ldexp)
XCLHOST_FUNCTION(scalbn, XN, same, exact, ldexp)
XCLHOST_FUNCTION(scalbln, XL, same, exact, ldexp)

XCLHOST_FUNCTION(lround, X, as_long, plain, llround)
XCLHOST_FUNCTION(lrint, X, as_long, plain, llrint)
XCLHOST_FUNCTION(llround, X, as_long_long, plain, llround)
XCLHOST_FUNCTION(llrint, X, as_long_long, plain, llrint)
XCLHOST_FUNCTION(signbit, X, as_bool, plain, signbit)
XCLHOST_FUNCTION(any, X, as_bool, plain, any)
XCLHOST_FUNCTION(all, X, as_bool, plain, all)
XCLHOST_MIXABLE(isequal, XY, as_bool, plain, isequal)
XCLHOST_MIXABLE(isnotequal, XY, as_bool, plain, isnotequal)
XCLHOST_MIXABLE(islessgreater, XY, as_bool, plain, isnotequal)
XCLHOST_MIXABLE(isless, XY, as_bool, plain, isless)
XCLHOST_MIXABLE(islessequal, XY, as_bool, plain, islessequal)
XCLHOST_MIXABLE(isgreater, XY, as_bool, plain, isgreater)
XCLHOST_MIXABLE(isgreaterequal, XY, as_bool, plain, isgreaterequal)

// The functions that give a second result through a pointer.
namespace xclhost {
namespace math {

struct frexp_function {
    static constexpr const char *name() { return "frexp"; }
};

template <class Type, class Out> Type frexp(const Type &x, Out *exponent) {
    constexpr format f = number<Type>::form();
    warn_if_unmatched<frexp_function, Type>();
    const auto raw = to_raw(x);
    *exponent = number<Type>::from_real(exact::frexp_exponent(f, raw));
    return number<Type>::from_raw(exact::frexp_mantissa(f, raw));
}

template <class Type, class Out> Type modf(const Type &x, Out *whole_part) {
    const auto raw = to_raw(x), whole_raw = exact::trunc(number<Type>::form(), raw);
    *whole_part = number<Type>::from_raw(whole_raw);
    return number<Type>::from_raw(raw - whole_raw);
}

template <class Type> Type remquo(const Type &x, const Type &y, int *quotient) {
    *quotient = int(exact::nearest_quotient(to_raw(x), to_raw(y)));
    return hls::remainder(x, y);
}

} // namespace math
} // namespace xclhost

#define XCLHOST_X_OUT(...) (__VA_ARGS__ x, typename std::decay<__VA_ARGS__>::type * out)
#define XCLHOST_X_SIGN(...) (__VA_ARGS__ x, int *sign)
#define XCLHOST_XY_QUOTIENT(...) (__VA_ARGS__ x, __VA_ARGS__ y, int *quotient)
XCLHOST_OVERLOADS(Type, frexp, XCLHOST_X_OUT, return xclhost::math::frexp(Type(x), out))
XCLHOST_OVERLOADS(Type, modf, XCLHOST_X_OUT, return xclhost::math::modf(Type(x), out))
XCLHOST_OVERLOADS(Type, remquo, XCLHOST_XY_QUOTIENT,
                  return xclhost::math::remquo(Type(x), Type(y), quotient))
XCLHOST_OVERLOADS(Type, lgamma_r, XCLHOST_X_SIGN, *sign = 1; return hls::lgamma(Type(x)))

namespace hls {

template <class Type, class Other,
          typename std::enable_if<!std::is_floating_point<Type>::value, int>::type = 0>
void sincos(const Type &x, Other *sine, Other *cosine) {
    *sine = Other(hls::sin(x));
    *cosine = Other(hls::cos(x));
}

} // namespace hls

#undef XCLHOST_FOR_C_INTEGER
#undef XCLHOST_FOR_AP_TYPES
#undef XCLHOST_OVERLOADS
#undef XCLHOST_FUNCTION
#undef XCLHOST_MIXABLE
#undef XCLHOST_X
#undef XCLHOST_X_PASSED
#undef XCLHOST_XY
#undef XCLHOST_XY_PASSED
#undef XCLHOST_XYZ
#undef XCLHOST_XYZ_PASSED
#undef XCLHOST_XN
#undef XCLHOST_XN_PASSED
#undef XCLHOST_XL
#undef XCLHOST_XL_PASSED
#undef XCLHOST_X_OUT
#undef XCLHOST_X_SIGN
#undef XCLHOST_XY_QUOTIENT

#endif
