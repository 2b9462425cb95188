//! The edits that make AMD's open 2019 `ap_int.h` and `ap_fixed.h` behave as its current ones do.
//!
//! The arithmetic stays AMD's. Each edit was checked against the 2025.1 headers of `Xilinx/hls-utilities`.

/// In `file`, replaces every `old` with `new`. In `new`, `$` stands for `old`.
pub(super) struct Edit {
    pub file: &'static str,
    pub old: &'static str,
    pub new: &'static str,
}

const fn edit(file: &'static str, old: &'static str, new: &'static str) -> Edit {
    Edit { file, old, new }
}

/// The header of the classes that hold the bits: one for up to 64, and one for more.
pub(super) const STORAGE: &str = "etc/ap_private.h";
const INT: &str = "ap_int_base.h";
const FIXED: &str = "ap_fixed_base.h";

#[rustfmt::skip]
pub(super) const EDITS: &[Edit] = &[
    // The hardware's size and alignment are a power of two. Hardware has no wires for the bits above the width, so a
    // host may leave anything in them. The accessors, which `through_accessors` has put in place, ignore those bits.
    edit(STORAGE, "ValType stored_value();", "ValType VAL;
  static constexpr ValType within_width(uint64_t bits) {
    return _AP_S ? ValType(int64_t(bits << (64 - _AP_W) % 64) >> (64 - _AP_W) % 64)
                 : ValType(bits << (64 - _AP_W) % 64 >> (64 - _AP_W) % 64);
  }
  ValType &stored_value() { return VAL; }
  volatile ValType &stored_value() volatile { return VAL; }
  ValType stored_value() const { return within_width(VAL); }
  ValType stored_value() const volatile { return within_width(VAL); }
  void clearUnusedBits() { VAL = within_width(VAL); }"),
    edit(STORAGE, "ValType& get_VAL(void) { return stored_value(); }", "ValType get_VAL() { return within_width(VAL); }"),
    edit(STORAGE, "uint64_t stored_word(_AP_N);", "alignas(1 << (29 - __builtin_clz(_AP_W - 1))) uint64_t pVal[_AP_N];
 public:
  static constexpr uint64_t within_width(int word, uint64_t bits) {
    return _AP_W % 64 == 0 || word != _AP_N - 1 ? bits
           : _AP_S ? uint64_t(int64_t(bits << (64 - _AP_W % 64) % 64) >> (64 - _AP_W % 64) % 64)
                   : bits << (64 - _AP_W % 64) % 64 >> (64 - _AP_W % 64) % 64;
  }
  uint64_t &stored_word(int word) { return pVal[word]; }
  volatile uint64_t &stored_word(int word) volatile { return pVal[word]; }
  uint64_t stored_word(int word) const { return within_width(word, pVal[word]); }
  uint64_t stored_word(int word) const volatile { return within_width(word, pVal[word]); }
  void clearUnusedBits() { pVal[_AP_N - 1] = within_width(_AP_N - 1, pVal[_AP_N - 1]); }
 private:"),

    // A slice of a wide number is read and written a word at a time, which is many times faster than shifting it whole.
    edit(STORAGE, "template <int _AP_W, bool _AP_S>\nstruct _private_range_ref {", WIDE_SLICES),
    edit(STORAGE, "get() const {\n    ap_private<_AP_W, false> val(0);", READ_SLICE),
    edit(STORAGE, "get() {\n    ap_private<_AP_W, false> val(0);", READ_SLICE),
    edit(STORAGE, "false>() const {\n    ap_private<_AP_W, false> val(0);", READ_SLICE),
    edit(STORAGE, "ap_private<_AP_W, false> vval = ap_private<_AP_W, false>(val);",
        "$\n    if (xclhost_write_slice(d_bv, l_index, h_index, vval)) return *this;"),
    // Between such a slice and a number of up to 64 bits, no wide temporary is made.
    edit("ap_int_ref.h", "template <int _AP_W, bool _AP_S>\nstruct ap_range_ref {", WORD_SLICES),
    edit("ap_int_ref.h", ")(_AP_ROOT_op_get_range(d_bv.V, l_index, h_index));", ")xclhost_low_word(d_bv.V, l_index, h_index);"),
    edit(INT, "Base::V = (ref.get()).V;", "if (_AP_W <= 64 && _AP_W2 > 64) Base::V = ref.to_uint64(); else $"),
    edit(INT, "Base::V = (ap_int_base<_AP_W2, false>(op2)).V;", "if (_AP_W <= 64 && _AP_W2 > 64) Base::V = op2.to_uint64(); else $"),
    edit("ap_int_ref.h", "ap_range_ref& operator=(_Tp val) {                          \\\n    ",
        "$if (std::is_integral<_Tp>::value && xclhost_write_word(d_bv.V, l_index, h_index, (ap_ulong)val)) return *this; "),
    edit("ap_int_ref.h", "ap_range_ref& operator=(const ap_int_base<_AP_W2, _AP_S2>& val) {",
        "$\n    if (xclhost_write_word(d_bv.V, l_index, h_index, val.V.to_uint64())) return *this;"),

    // With trivial constructors and destructors a number can be in a union, and `= {}` makes it zero.
    edit(STORAGE, "INLINE ~ap_private() { check_canary(); }", ""),
    edit(STORAGE, "ap_private() {\n    set_canary();\n    clearUnusedBits();\n    check_canary();\n  }", "ap_private() = default;"),
    edit("ap_common.h", "ssdm_int_sim() {}", "ssdm_int_sim() = default;"),
    edit(INT, "ap_int_base() {\n    /*", "ap_int_base() = default;\n    /*"),
    edit(INT, "#endif\n    */\n  }", "#endif\n    */"),
    edit(FIXED, "ap_fixed_base() {}", "ap_fixed_base() = default;"),
    edit("ap_int.h", "() : Base() {}", "() = default;"),
    edit("ap_fixed.h", "() : Base() {}", "() = default;"),
    edit("ap_int.h", "int& op) { Base::V = op.V; }", "int&) = default;"),
    edit("ap_fixed.h", "fixed& op) { Base::V = op.V; }", "fixed&) = default;"),
    edit("ap_int_special.h", "complex() : _M_real(_Tp()), _M_imag(_Tp()) {}", "complex() = default;"),
    edit("ap_fixed_special.h", "complex() : _M_real(_Tp()), _M_imag(_Tp()) {}", "complex() = default;"),

    // `half`.
    edit("ap_common.h", "#define _AP_ENABLE_HALF_ 0", "#define _AP_ENABLE_HALF_ 1\n#include <hls_half.h>"),
    edit(INT, "INLINE double to_double() const", "half to_half() const { return (float)Base::V; }\n  $"),
    edit("ap_int_ref.h", "ASSIGN_WITH_CTYPE(half)", ASSIGN_HALF),
    edit("ap_fixed_ref.h", "ASSIGN_CTYPE_TO_AF_RANGE(half)", ASSIGN_HALF),

    // Results that AMD has since corrected.
    edit(STORAGE, "mod(_AP_S ? lhs.srem(rhs)", "mod(_AP_S || _AP_S2 ? lhs.srem(rhs)"),
    edit(STORAGE, "(stored_value()) << (shiftAmt)", "uint64_t(stored_value()) << shiftAmt"),
    edit(INT, "Base::V = -1;", "Base::V = 0;"),
    edit(INT, "_AP_ROOT_op_reduce(nand, Base::V)", "!and_reduce()"),
    edit("ap_int_ref.h", "i != high;", "i != high + 1;"),
    edit(FIXED, "if (radix == 2) sign = false;", ""),
    edit(FIXED, "bool qbit = ", "$F2 - _AP_F <= _AP_W2 && "),
    edit("ap_int_special.h", "const _Tp __r = _M_real * __z.real()", COMPLEX_PRODUCT),
    edit("ap_fixed_special.h", "const _Tp __r = _M_real * __z.real()", COMPLEX_PRODUCT),
    edit("ap_int_special.h", "complex<_Tp> cj (", COMPLEX_QUOTIENT),
    edit("ap_fixed_special.h", "complex<_Tp> cj (", COMPLEX_QUOTIENT),
    edit("ap_int_special.h", "_M_real += __z.real();", COMPLEX_SUM),
    edit("ap_fixed_special.h", "_M_real += __z.real();", COMPLEX_SUM),
    edit("ap_int_special.h", "_M_real -= __z.real();", COMPLEX_DIFFERENCE),
    edit("ap_fixed_special.h", "_M_real -= __z.real();", COMPLEX_DIFFERENCE),

    // Members and operators that AMD has since added.
    edit(INT, "static const int width = _AP_W;", "$\n  static const bool sign_flag = _AP_S;"),
    edit(INT, "int countLeadingZeros() {", "int countLeadingZeros() const {"),
    edit(FIXED, "int countLeadingZeros() {", "int countLeadingZeros() const {"),
    edit(FIXED, "INLINE char to_char() const", "ap_int<_AP_I> to_ap_int() const { return to_ap_int_base(); }\n  $"),
    edit(FIXED, "ap_fixed_base operator+()", "typename _ap_fixed_factory<_AP_W, _AP_I, _AP_S>::type operator+()"),
    edit(FIXED, "ap_fixed_base<_AP_W + 1, _AP_I + 1, true> operator-()", "ap_fixed<_AP_W + 1, _AP_I + 1> operator-()"),
    edit(INT, "op1, ap_range_ref<_AP_W2, _AP_S2>& op2)", "op1, const ap_range_ref<_AP_W2, _AP_S2>& op2)"),
    edit(INT, "op1, ap_bit_ref<_AP_W2, _AP_S2>& op2)", "op1, const ap_bit_ref<_AP_W2, _AP_S2>& op2)"),
    edit(INT, "op1, ap_int_base<_AP_W2, _AP_S2>& op2)", "op1, const ap_int_base<_AP_W2, _AP_S2>& op2)"),
    edit("ap_int_ref.h", "}; // struct ap_range_ref", RANGE_OPERATORS),
    edit("ap_fixed_ref.h", "}; // struct af_range_ref", RANGE_OPERATORS),
    edit("ap_int_ref.h", "}; // struct ap_bit_ref", "
  template <class Other> ap_bit_ref &operator&=(const Other &bit) { return *this = get() && ap_int_base<1, false>(bit); }
  template <class Other> ap_bit_ref &operator|=(const Other &bit) { return *this = get() || ap_int_base<1, false>(bit); }
  template <class Other> ap_bit_ref &operator^=(const Other &bit) { return *this = get() != bool(ap_int_base<1, false>(bit)); }
$"),
    edit(INT, "ALL_OP_WITH_FLOAT(double)", "$
#define XCLHOST_ASSIGN(op) \\
  template <int Bits, bool Signed> float &operator op(float &x, ap_int_base<Bits, Signed> &y) { return x op y.to_float(); } \\
  template <int Bits, bool Signed> double &operator op(double &x, ap_int_base<Bits, Signed> &y) { return x op y.to_double(); }
XCLHOST_ASSIGN(+=) XCLHOST_ASSIGN(-=) XCLHOST_ASSIGN(*=) XCLHOST_ASSIGN(/=)
#undef XCLHOST_ASSIGN"),
];

const ASSIGN_HALF: &str = "auto operator=(half value) -> decltype(*this) { return *this = float(value); }";

const RANGE_OPERATORS: &str = "
  ap_int_base<_AP_W, false> operator+() const { return ap_int_base<_AP_W, false>(*this); }
  ap_int_base<_AP_W, false> operator-() const { return -+*this; }
  ap_int_base<_AP_W, false> operator~() const { return ~+*this; }
  ap_int_base<_AP_W, false> operator!() const { return !+*this; }
$";

// A complex number of another type is converted first. The copy also makes `z *= z` right.
const COMPLEX_PRODUCT: &str =
    "if (!is_same<_Up, _Tp>::value || (const void *)&__z == this) return *this *= complex(__z);\n    $";
const COMPLEX_QUOTIENT: &str = "if (!is_same<_Up, _Tp>::value) return *this /= complex(__z);\n    $";
const COMPLEX_SUM: &str = "if (!is_same<_Up, _Tp>::value) return *this += complex(__z);\n    $";
const COMPLEX_DIFFERENCE: &str = "if (!is_same<_Up, _Tp>::value) return *this -= complex(__z);\n    $";

const READ_SLICE: &str = "$\n    if (xclhost_read_slice(d_bv, l_index, h_index, val)) return val;";
/// Each function returns false, and leaves the slice to AMD's code, if the number has only one word, or if the slice is
/// reversed or out of range.
const WIDE_SLICES: &str = "\
template <int W, bool S> bool xclhost_read_slice(const ap_private<W, S, true> &, int, int, ap_private<W, false> &) { return false; }
template <int W, bool S> bool xclhost_write_slice(ap_private<W, S, true> &, int, int, const ap_private<W, false> &) { return false; }

// `slice` must start as zero.
template <int W, bool S>
inline bool xclhost_read_slice(const ap_private<W, S, false> &number, int low, int high, ap_private<W, false> &slice) {
  if (low < 0 || low > high || high >= W) return false;
  for (int word = 0, first = low; first <= high; word++, first += 64) {
    const int shift = first % 64, count = high - first < 64 ? high - first + 1 : 64;
    uint64_t bits = number.stored_word(first / 64) >> shift;
    if (shift + count > 64) bits |= number.stored_word(first / 64 + 1) << (64 - shift);
    slice.stored_word(word) = bits & ~0ULL >> (64 - count);
  }
  return true;
}

template <int W, bool S>
inline bool xclhost_write_slice(ap_private<W, S, false> &number, int low, int high, const ap_private<W, false> &slice) {
  if (low < 0 || low > high || high >= W) return false;
  for (int word = 0, first = low; first <= high; word++, first += 64) {
    const int shift = first % 64, count = high - first < 64 ? high - first + 1 : 64;
    const uint64_t mask = ~0ULL >> (64 - count), bits = slice.stored_word(word) & mask;
    uint64_t &lower = number.stored_word(first / 64);
    lower = (lower & ~(mask << shift)) | bits << shift;
    if (shift + count > 64) {
      uint64_t &upper = number.stored_word(first / 64 + 1);
      upper = (upper & ~(mask >> (64 - shift))) | bits >> (64 - shift);
    }
  }
  number.clearUnusedBits();
  return true;
}

$";

/// `xclhost_low_word` gives the lowest 64 bits of any slice. `xclhost_write_word` returns false, and leaves the slice to
/// the code above, if it has more than 64 bits.
const WORD_SLICES: &str = "\
template <int W, bool S> inline ap_ulong xclhost_low_word(ap_private<W, S, true> &number, int low, int high) { return number.range(high, low); }
template <int W, bool S> inline bool xclhost_write_word(ap_private<W, S, true> &, int, int, ap_ulong) { return false; }

template <int W, bool S>
__attribute__((noinline)) ap_ulong xclhost_unusual_low_word(ap_private<W, S, false> number, int low, int high) {
  return number.range(high, low);
}

template <int W, bool S>
inline ap_ulong xclhost_low_word(const ap_private<W, S, false> &number, int low, int high) {
  if (low < 0 || low > high || high >= W) return xclhost_unusual_low_word(number, low, high);
  const int shift = low % 64, count = high - low < 64 ? high - low + 1 : 64;
  uint64_t bits = number.stored_word(low / 64) >> shift;
  if (shift + count > 64) bits |= number.stored_word(low / 64 + 1) << (64 - shift);
  return bits & ~0ULL >> (64 - count);
}

template <int W, bool S>
inline bool xclhost_write_word(ap_private<W, S, false> &number, int low, int high, ap_ulong bits) {
  if (low < 0 || low > high || high >= W || high - low >= 64) return false;
  const int shift = low % 64, count = high - low + 1;
  const uint64_t mask = ~0ULL >> (64 - count);
  uint64_t &lower = number.stored_word(low / 64);
  lower = (lower & ~(mask << shift)) | (bits & mask) << shift;
  if (shift + count > 64) {
    uint64_t &upper = number.stored_word(low / 64 + 1);
    upper = (upper & ~(mask >> (64 - shift))) | (bits & mask) >> (64 - shift);
  }
  number.clearUnusedBits();
  return true;
}

$";
