// OpenCL C's built-in functions, which clang declares but does not define.
//
// Compiling all their overloads would take seconds. So each line in the last part of this file
// defines one function, named in the comment that starts the line, and a build takes only the lines
// that its source uses.
// clang-format off
#pragma clang system_header
#define X_FN static inline __attribute__((overloadable, always_inline, unused))
#define X_WIDTHS(M, ...) M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
// These call M for each type, with: the type, an integer type of its size (unsigned, for integers), and a wide type for products.
#define X_REALS(M, ...) M(float, int, double, __VA_ARGS__) M(double, long, double, __VA_ARGS__)
#define X_INTEGERS(M, ...) \
    M(char, uchar, long, __VA_ARGS__) M(uchar, uchar, long, __VA_ARGS__) M(short, ushort, long, __VA_ARGS__) \
    M(ushort, ushort, long, __VA_ARGS__) M(int, uint, long, __VA_ARGS__) M(uint, uint, __int128, __VA_ARGS__) \
    M(long, ulong, __int128, __VA_ARGS__) M(ulong, ulong, __int128, __VA_ARGS__)
#define X_NUMBERS(M, ...) X_INTEGERS(M, __VA_ARGS__) X_REALS(M, __VA_ARGS__)
#define X_SPACES(M, ...) M(__global, __VA_ARGS__) M(__local, __VA_ARGS__) M(__private, __VA_ARGS__)
#define X_EACH(R, N, value) { R r; for (int i = 0; i < N; i++) r[i] = value; return r; }
#define X_TYPES(T, U, W) typedef T t; typedef U u; typedef W w;
#define X_BITS(T) (8 * (int)sizeof(T))
#define X_MOST(T) ((T)-1 < 0 ? (T)((1UL << (X_BITS(T) - 1)) - 1) : (T)-1)
#define X_LEAST(T) ((T)-1 < 0 ? (T)(-X_MOST(T) - 1) : (T)0)
#define X_FIT(T, value) ((value) > X_MOST(T) ? X_MOST(T) : (value) < X_LEAST(T) ? X_LEAST(T) : (T)(value))
#define X_LIBM(name, ...) (sizeof(t) == 4 ? __builtin_##name##f(__VA_ARGS__) : __builtin_##name(__VA_ARGS__))

// Functions of x, y and z that work on each component of a vector. Some arguments may be scalars instead.
#define X_V1(N, T, R, name) X_FN R##N name(T##N x) X_EACH(R##N, N, name(x[i]))
#define X_V2(N, T, R, name) X_FN R##N name(T##N x, T##N y) X_EACH(R##N, N, name(x[i], y[i])) \
    X_FN R##N name(T##N x, T y) X_EACH(R##N, N, name(x[i], y)) X_FN R##N name(T x, T##N y) X_EACH(R##N, N, name(x, y[i]))
#define X_V3(N, T, R, name) X_FN R##N name(T##N x, T##N y, T##N z) X_EACH(R##N, N, name(x[i], y[i], z[i])) \
    X_FN R##N name(T##N x, T y, T z) X_EACH(R##N, N, name(x[i], y, z)) \
    X_FN R##N name(T##N x, T##N y, T z) X_EACH(R##N, N, name(x[i], y[i], z)) \
    X_FN R##N name(T x, T y, T##N z) X_EACH(R##N, N, name(x, y, z[i]))
#define X_1(T, U, W, name, value) X_FN T name(T x) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_V1, T, T, name)
#define X_2(T, U, W, name, value) X_FN T name(T x, T y) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_V2, T, T, name)
#define X_3(T, U, W, name, value) X_FN T name(T x, T y, T z) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_V3, T, T, name)
#define X_TWIN1(T, U, W, name, value) X_FN U name(T x) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_V1, T, U, name)
#define X_TWIN2(T, U, W, name, value) X_FN U name(T x, T y) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_V2, T, U, name)
#define X_MATH1(name) X_REALS(X_1, name, X_LIBM(name, x))
#define X_MATH2(name) X_REALS(X_2, name, X_LIBM(name, x, y))
#define X_VCOUNT(N, T, name) X_FN T##N name(T##N x, int##N n) X_EACH(T##N, N, name(x[i], n[i])) \
    X_FN T##N name(T##N x, int n) X_EACH(T##N, N, name(x[i], n))
#define X_COUNT(T, U, W, name, value) X_FN T name(T x, int n) { X_TYPES(T, U, W) return value; } X_WIDTHS(X_VCOUNT, T, name)

// Functions that store a second result in `*p`, whose type is T or int.
#define X_VOUT(N, T, P, S, name) X_FN T##N name(T##N x, S P##N *p) { \
    T##N r; for (int i = 0; i < N; i++) { P part; r[i] = name(x[i], &part); (*p)[i] = part; } return r; }
#define X_OUT_IN(S, T, P, name, ...) X_FN T name(T x, S P *p) { typedef T t; __VA_ARGS__ }
#define X_VOUT_IN(S, T, P, name) X_WIDTHS(X_VOUT, T, P, S, name)
#define X_OUT_AS(T, P, name, ...) X_SPACES(X_OUT_IN, T, P, name, __VA_ARGS__) X_SPACES(X_VOUT_IN, T, P, name)
#define X_OUT(name, ...) X_OUT_AS(float, float, name, __VA_ARGS__) X_OUT_AS(double, double, name, __VA_ARGS__)

// Comparisons and other tests. True is 1 for a scalar, and has all bits set in a vector's component.
#define X_VTEST1(N, T, U, name) X_FN U##N name(T##N x) X_EACH(U##N, N, -name(x[i]))
#define X_VTEST2(N, T, U, name) X_FN U##N name(T##N x, T##N y) X_EACH(U##N, N, -name(x[i], y[i]))
#define X_TEST1(T, U, W, name, value) X_FN int name(T x) { return !!(value); } X_WIDTHS(X_VTEST1, T, U, name)
#define X_TEST2(T, U, W, name, value) X_FN int name(T x, T y) { return value; } X_WIDTHS(X_VTEST2, T, U, name)
#define X_VFOLD(N, T, name, op) X_FN int name(T##N x) { int r = x[0] < 0; for (int i = 1; i < N; i++) r op x[i] < 0; return r; }
#define X_FOLD(T, U, W, name, op) X_FN int name(T x) { return x < 0; } X_WIDTHS(X_VFOLD, T, name, op)
#define X_VSELECT(N, T, C) X_FN T##N select(T##N x, T##N y, C##N z) X_EACH(T##N, N, z[i] >> (X_BITS(C) - 1) ? y[i] : x[i])
#define X_SELECT_BY(C, U, W, T) X_FN T select(T x, T y, C z) { return z ? y : x; } X_WIDTHS(X_VSELECT, T, C)
#define X_SELECT(T, S, U) X_SELECT_BY(S, , , T) X_SELECT_BY(U, , , T)

// Geometric functions, which are built on the dot product `x_dot(x, y)`.
#define X_VDOT(N, T) X_FN T x_dot(T##N x, T##N y) { T r = 0; for (int i = 0; i < N; i++) r += x[i] * y[i]; return r; }
#define X_DOT(T, U, W, none) X_FN T x_dot(T x, T y) { return x * y; } X_WIDTHS(X_VDOT, T)
X_REALS(X_DOT, )
#define X_VSHAPE(N, T, M, name) M(T, T##N, name)
#define X_SHAPES(T, U, W, M, name) M(T, T, name) X_WIDTHS(X_VSHAPE, T, M, name)
#define X_PRODUCT(T, V, name) X_FN T name(V x, V y) { return x_dot(x, y); }
#define X_LENGTH(T, V, name) X_FN T name(V x) { return __builtin_sqrt(x_dot(x, x)); }
#define X_DISTANCE(T, V, name) X_FN T name(V x, V y) { return __builtin_sqrt(x_dot(x - y, x - y)); }
#define X_NORMAL(T, V, name) X_FN V name(V x) { T size = __builtin_sqrt(x_dot(x, x)); return size == 0 ? x : x / size; }
#define X_CROSS(T, U, W, name) X_FN T##3 name(T##3 x, T##3 y) { return x.yzx * y.zxy - x.zxy * y.yzx; } \
    X_FN T##4 name(T##4 x, T##4 y) { return (T##4)(name(x.xyz, y.xyz), 0); }

// Memory functions. Work-items run one at a time, so atomics need no lock. The first work-item does a group's whole copy.
#define X_LOAD_IN(S, T, name, N) X_FN T##N name(size_t at, const S T *p) X_EACH(T##N, N, p[at * N + i])
#define X_LOAD(T, U, W, name, N) X_SPACES(X_LOAD_IN, T, name, N) X_LOAD_IN(__constant, T, name, N)
#define X_STORE_IN(S, T, name, N) X_FN void name(T##N x, size_t at, S T *p) { for (int i = 0; i < N; i++) p[at * N + i] = x[i]; }
#define X_STORE(T, U, W, name, N) X_SPACES(X_STORE_IN, T, name, N)
#define X_ATOMIC_IN(S, T, name, value, ...) X_FN T name(volatile S T *p __VA_ARGS__) { T x = *p; *p = value; return x; }
#define X_ATOMIC_OF(T, name, value, M) X_ATOMIC_IN(__global, T, name, value, M(T)) X_ATOMIC_IN(__local, T, name, value, M(T))
#define X_ATOMIC(name, value, M) X_ATOMIC_OF(int, name, value, M) X_ATOMIC_OF(uint, name, value, M) \
    X_ATOMIC_OF(long, name, value, M) X_ATOMIC_OF(ulong, name, value, M)
#define X_NONE(T)
#define X_Y(T) , T y
#define X_YZ(T) , T y, T z
#define X_IS_FIRST !(xclhost_local_id(0) | xclhost_local_id(1) | xclhost_local_id(2))
#define X_COPY_WAY(V, name, TO, FROM, to_step, from_step, ...) \
    X_FN event_t name(TO V *to, const FROM V *from, size_t n, __VA_ARGS__ event_t event) { \
        if (X_IS_FIRST) for (size_t i = 0; i < n; i++) to[i * to_step] = from[i * from_step]; \
        return event; }
#define X_COPY(T, V, name) X_COPY_WAY(V, name, __local, __global, 1, 1, ) X_COPY_WAY(V, name, __global, __local, 1, 1, )
#define X_STRIDE(T, V, name) X_COPY_WAY(V, name, __local, __global, 1, step, size_t step, ) \
    X_COPY_WAY(V, name, __global, __local, step, 1, size_t step, )
#define X_ID(name, ours) X_FN size_t name(uint side) { return ours(side); }

// `convert_<R><N>[_sat][_rounding]`. `conversion` in compile/opencl_c.rs writes each definition from the function's name.
#define X_ROUND(T, how, x) ((T)0.5 != 0 ? __builtin_##how((double)(x)) : 0)
#define X_TO_REAL(T, R, how, x) ((R)(x))
#define X_WRAPPED(T, R, how, x) ((T)0.5 != 0 ? (R)X_ROUND(T, how, x) : (R)(x))
#define X_SATURATED(T, R, how, x) ((T)0.5 == 0 ? X_FIT(R, (__int128)(x)) : (x) != (x) ? (R)0 : \
    X_ROUND(T, how, x) >= (double)X_MOST(R) ? X_MOST(R) : X_FIT(R, X_ROUND(T, how, x)))
#define X_CONVERT(T, U, W, name, R, M, how) X_FN R name(T x) { return M(T, R, how, x); }
#define X_VCONVERT(T, U, W, name, R, M, how, N) X_FN R##N name(T##N x) X_EACH(R##N, N, M(T, R, how, x[i]))

void xclhost_barrier(void);
uint xclhost_work_dim(void);
size_t xclhost_global_offset(uint), xclhost_global_size(uint), xclhost_local_size(uint), xclhost_num_groups(uint),
    xclhost_group_id(uint), xclhost_local_id(uint), xclhost_global_id(uint);

// On demand.
/* get_work_dim */ X_FN uint get_work_dim(void) { return xclhost_work_dim(); }
/* barrier */ X_FN void barrier(uint flags) { xclhost_barrier(); }
/* work_group_barrier */ X_FN void work_group_barrier(uint flags) { xclhost_barrier(); }
/* wait_group_events */ X_FN void wait_group_events(int count, event_t *events) { xclhost_barrier(); }
/* mem_fence */ X_FN void mem_fence(uint flags) {}
/* read_mem_fence */ X_FN void read_mem_fence(uint flags) {}
/* write_mem_fence */ X_FN void write_mem_fence(uint flags) {}
/* prefetch */ X_FN void prefetch(const __global void *p, size_t n) {}
/* async_work_group_copy */ X_NUMBERS(X_SHAPES, X_COPY, async_work_group_copy)
/* async_work_group_strided_copy */ X_NUMBERS(X_SHAPES, X_STRIDE, async_work_group_strided_copy)
/* select */ X_SELECT(char, char, uchar) X_SELECT(uchar, char, uchar) X_SELECT(short, short, ushort) X_SELECT(ushort, short, ushort) X_SELECT(int, int, uint) X_SELECT(uint, int, uint) X_SELECT(long, long, ulong) X_SELECT(ulong, long, ulong) X_SELECT(float, int, uint) X_SELECT(double, long, ulong)
/* get_global_offset */ X_ID(get_global_offset, xclhost_global_offset)
/* get_global_size */ X_ID(get_global_size, xclhost_global_size)
/* get_local_size */ X_ID(get_local_size, xclhost_local_size)
/* get_num_groups */ X_ID(get_num_groups, xclhost_num_groups)
/* get_group_id */ X_ID(get_group_id, xclhost_group_id)
/* get_local_id */ X_ID(get_local_id, xclhost_local_id)
/* get_global_id */ X_ID(get_global_id, xclhost_global_id)
/* acos */ X_MATH1(acos)
/* acosh */ X_MATH1(acosh)
/* asin */ X_MATH1(asin)
/* asinh */ X_MATH1(asinh)
/* atan */ X_MATH1(atan)
/* atanh */ X_MATH1(atanh)
/* cbrt */ X_MATH1(cbrt)
/* ceil */ X_MATH1(ceil)
/* cos */ X_MATH1(cos)
/* cosh */ X_MATH1(cosh)
/* erf */ X_MATH1(erf)
/* erfc */ X_MATH1(erfc)
/* exp */ X_MATH1(exp)
/* exp2 */ X_MATH1(exp2)
/* expm1 */ X_MATH1(expm1)
/* fabs */ X_MATH1(fabs)
/* floor */ X_MATH1(floor)
/* lgamma */ X_MATH1(lgamma)
/* log */ X_MATH1(log)
/* log10 */ X_MATH1(log10)
/* log1p */ X_MATH1(log1p)
/* log2 */ X_MATH1(log2)
/* logb */ X_MATH1(logb)
/* rint */ X_MATH1(rint)
/* round */ X_MATH1(round)
/* sin */ X_MATH1(sin)
/* sinh */ X_MATH1(sinh)
/* sqrt */ X_MATH1(sqrt)
/* tan */ X_MATH1(tan)
/* tanh */ X_MATH1(tanh)
/* tgamma */ X_MATH1(tgamma)
/* trunc */ X_MATH1(trunc)
/* atan2 */ X_MATH2(atan2)
/* copysign */ X_MATH2(copysign)
/* fdim */ X_MATH2(fdim)
/* fmax */ X_MATH2(fmax)
/* fmin */ X_MATH2(fmin)
/* fmod */ X_MATH2(fmod)
/* hypot */ X_MATH2(hypot)
/* nextafter */ X_MATH2(nextafter)
/* pow */ X_MATH2(pow)
/* remainder */ X_MATH2(remainder)
/* rsqrt */ X_REALS(X_1, rsqrt, 1 / X_LIBM(sqrt, x))
/* recip */ X_REALS(X_1, recip, 1 / x)
/* exp10 */ X_REALS(X_1, exp10, X_LIBM(pow, 10, x))
/* sinpi */ X_REALS(X_1, sinpi, __builtin_sin(M_PI * x))
/* cospi */ X_REALS(X_1, cospi, __builtin_cos(M_PI * x))
/* tanpi */ X_REALS(X_1, tanpi, __builtin_tan(M_PI * x))
/* asinpi */ X_REALS(X_1, asinpi, __builtin_asin(x) / M_PI)
/* acospi */ X_REALS(X_1, acospi, __builtin_acos(x) / M_PI)
/* atanpi */ X_REALS(X_1, atanpi, __builtin_atan(x) / M_PI)
/* degrees */ X_REALS(X_1, degrees, x * (180 / M_PI))
/* radians */ X_REALS(X_1, radians, x * (M_PI / 180))
/* sign */ X_REALS(X_1, sign, x > 0 ? 1 : x < 0 ? -1 : x == x ? x : 0)
/* powr */ X_REALS(X_2, powr, X_LIBM(pow, x, y))
/* divide */ X_REALS(X_2, divide, x / y)
/* step */ X_REALS(X_2, step, y < x ? 0 : 1)
/* atan2pi */ X_REALS(X_2, atan2pi, __builtin_atan2(x, y) / M_PI)
/* fma */ X_REALS(X_3, fma, X_LIBM(fma, x, y, z))
/* mad */ X_REALS(X_3, mad, x * y + z)
/* mix */ X_REALS(X_3, mix, x + (y - x) * z)
/* smoothstep */ X_REALS(X_3, smoothstep, ({ t s = X_LIBM(fmin, X_LIBM(fmax, (z - x) / (y - x), 0), 1); s * s * (3 - 2 * s); }))
/* ldexp */ X_REALS(X_COUNT, ldexp, X_LIBM(ldexp, x, n))
/* pown */ X_REALS(X_COUNT, pown, __builtin_pow(x, n))
/* rootn */ X_REALS(X_COUNT, rootn, x < 0 && n % 2 ? -__builtin_pow(-x, 1.0 / n) : __builtin_pow(x, 1.0 / n))
/* sincos */ X_OUT(sincos, *p = X_LIBM(cos, x); return X_LIBM(sin, x);)
/* modf */ X_OUT(modf, *p = X_LIBM(trunc, x); return X_LIBM(copysign, __builtin_isinf(x) ? 0 : x - *p, x);)
/* fract */ X_OUT(fract, *p = X_LIBM(floor, x); return X_LIBM(fmin, x - *p, X_LIBM(nextafter, 1, 0));)
/* frexp */ X_OUT_AS(float, int, frexp, int e; x = __builtin_frexpf(x, &e); *p = e; return x;) X_OUT_AS(double, int, frexp, int e; x = __builtin_frexp(x, &e); *p = e; return x;)
/* min */ X_NUMBERS(X_2, min, y < x ? y : x)
/* max */ X_NUMBERS(X_2, max, x < y ? y : x)
/* clamp */ X_NUMBERS(X_3, clamp, x < y ? y : x > z ? z : x)
/* abs */ X_INTEGERS(X_TWIN1, abs, x < 0 ? -(u)x : x)
/* abs_diff */ X_INTEGERS(X_TWIN2, abs_diff, x < y ? (u)y - x : (u)x - y)
/* clz */ X_INTEGERS(X_1, clz, x ? __builtin_clzl((u)x) - (64 - X_BITS(t)) : X_BITS(t))
/* popcount */ X_INTEGERS(X_1, popcount, __builtin_popcountl((u)x))
/* add_sat */ X_INTEGERS(X_2, add_sat, X_FIT(t, (w)x + y))
/* sub_sat */ X_INTEGERS(X_2, sub_sat, X_FIT(t, (w)x - y))
/* hadd */ X_INTEGERS(X_2, hadd, ((w)x + y) >> 1)
/* rhadd */ X_INTEGERS(X_2, rhadd, ((w)x + y + 1) >> 1)
/* mul24 */ X_INTEGERS(X_2, mul24, x * y)
/* mul_hi */ X_INTEGERS(X_2, mul_hi, (w)x * y >> X_BITS(t))
/* rotate */ X_INTEGERS(X_2, rotate, (u)x << (y & (X_BITS(t) - 1)) | (u)x >> (-y & (X_BITS(t) - 1)))
/* mad24 */ X_INTEGERS(X_3, mad24, x * y + z)
/* mad_hi */ X_INTEGERS(X_3, mad_hi, ((w)x * y >> X_BITS(t)) + z)
/* bitselect */ X_INTEGERS(X_3, bitselect, (x & ~z) | (y & z))
/* isnan */ X_REALS(X_TEST1, isnan, __builtin_isnan(x))
/* isinf */ X_REALS(X_TEST1, isinf, __builtin_isinf(x))
/* isfinite */ X_REALS(X_TEST1, isfinite, __builtin_isfinite(x))
/* isnormal */ X_REALS(X_TEST1, isnormal, __builtin_isnormal(x))
/* signbit */ X_REALS(X_TEST1, signbit, __builtin_signbit(x))
/* isequal */ X_REALS(X_TEST2, isequal, x == y)
/* isnotequal */ X_REALS(X_TEST2, isnotequal, x != y)
/* isgreater */ X_REALS(X_TEST2, isgreater, x > y)
/* isgreaterequal */ X_REALS(X_TEST2, isgreaterequal, x >= y)
/* isless */ X_REALS(X_TEST2, isless, x < y)
/* islessequal */ X_REALS(X_TEST2, islessequal, x <= y)
/* any */ X_INTEGERS(X_FOLD, any, |=)
/* all */ X_INTEGERS(X_FOLD, all, &=)
/* dot */ X_REALS(X_SHAPES, X_PRODUCT, dot)
/* length */ X_REALS(X_SHAPES, X_LENGTH, length)
/* distance */ X_REALS(X_SHAPES, X_DISTANCE, distance)
/* normalize */ X_REALS(X_SHAPES, X_NORMAL, normalize)
/* cross */ X_REALS(X_CROSS, cross)
/* vload2 */ X_NUMBERS(X_LOAD, vload2, 2)
/* vstore2 */ X_NUMBERS(X_STORE, vstore2, 2)
/* vload3 */ X_NUMBERS(X_LOAD, vload3, 3)
/* vstore3 */ X_NUMBERS(X_STORE, vstore3, 3)
/* vload4 */ X_NUMBERS(X_LOAD, vload4, 4)
/* vstore4 */ X_NUMBERS(X_STORE, vstore4, 4)
/* vload8 */ X_NUMBERS(X_LOAD, vload8, 8)
/* vstore8 */ X_NUMBERS(X_STORE, vstore8, 8)
/* vload16 */ X_NUMBERS(X_LOAD, vload16, 16)
/* vstore16 */ X_NUMBERS(X_STORE, vstore16, 16)
/* atomic_add */ X_ATOMIC(atomic_add, x + y, X_Y)
/* atomic_sub */ X_ATOMIC(atomic_sub, x - y, X_Y)
/* atomic_xchg */ X_ATOMIC(atomic_xchg, y, X_Y)
/* atomic_inc */ X_ATOMIC(atomic_inc, x + 1, X_NONE)
/* atomic_dec */ X_ATOMIC(atomic_dec, x - 1, X_NONE)
/* atomic_cmpxchg */ X_ATOMIC(atomic_cmpxchg, x == y ? z : x, X_YZ)
/* atomic_min */ X_ATOMIC(atomic_min, y < x ? y : x, X_Y)
/* atomic_max */ X_ATOMIC(atomic_max, x < y ? y : x, X_Y)
/* atomic_and */ X_ATOMIC(atomic_and, x & y, X_Y)
/* atomic_or */ X_ATOMIC(atomic_or, x | y, X_Y)
/* atomic_xor */ X_ATOMIC(atomic_xor, x ^ y, X_Y)
