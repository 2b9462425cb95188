// Follows each of the user's sources, and calls a kernel as Vitis's emulator would:
// values[i + 1] points to argument i. The compiler works out the types.
//
// It includes nothing and prefixes its names, since the source's macros are still in force.
namespace xclhost_ {

template <unsigned... xclhost_I> struct indices_ {};

template <unsigned xclhost_N, unsigned... xclhost_I>
struct count_ : count_<xclhost_N - 1, xclhost_N - 1, xclhost_I...> {};

template <unsigned... xclhost_I> struct count_<0, xclhost_I...> : indices_<xclhost_I...> {};

// A reference compiles too, so that the user gets our message about it and not a template error.
template <class xclhost_T> struct pointer_ { using type_ = xclhost_T *; };

template <class xclhost_T> struct pointer_<xclhost_T &> : pointer_<xclhost_T> {};

template <class xclhost_R, class... xclhost_A, unsigned... xclhost_I>
void unpack_(xclhost_R (*kernel_)(xclhost_A...), void **values_, indices_<xclhost_I...>) {
    // Calling through a volatile keeps the kernel a function of its own, with its debug entry.
    xclhost_R (*volatile opaque_)(xclhost_A...) = kernel_;
    opaque_(*static_cast<typename pointer_<xclhost_A>::type_>(values_[xclhost_I + 1])...);
}

template <class xclhost_R, class... xclhost_A>
void call_(xclhost_R (*kernel_)(xclhost_A...), void **values_) {
    unpack_(kernel_, values_, count_<sizeof...(xclhost_A)>{});
}

} // namespace xclhost_
