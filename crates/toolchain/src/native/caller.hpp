// Follows each of the user's sources, and calls a kernel as Vitis's emulator would:
// values[i + 1] points to argument i. The compiler works out the types.
//
// It is added after preprocessing, so it can include nothing.
namespace xclhost_ {

template <unsigned... I> struct indices {};
template <unsigned N, unsigned... I> struct count : count<N - 1, N - 1, I...> {};
template <unsigned... I> struct count<0, I...> : indices<I...> {};

template <class T> T &any();

// A host may set the spare bits of an ap_int, which its code does not expect.
template <class T> auto tidy(T &value, int) -> decltype(void(value.range(T::width - 1, 0)), T()) {
    T tidied;
    tidied.range(T::width - 1, 0) = value.range(T::width - 1, 0);
    return tidied;
}
template <class T> T &tidy(T &value, long) { return value; }

template <class T, class = void> struct argument {
    static T from(void *value) { return tidy(*static_cast<T *>(value), 0); }
};

// hls::burst_maxi.
template <class T> struct argument<T, decltype(void(any<typename T::xclhost_pointer>()))> {
    static T from(void *value) { return T(*static_cast<typename T::xclhost_pointer *>(value)); }
};

template <class T> struct argument<T &> {
    static T &from(void *value) { return **static_cast<T **>(value); }
};

template <class R, class... A, unsigned... I>
void unpack(R (*kernel)(A...), void **values, indices<I...>) {
    // Calling through a volatile keeps the kernel a function of its own, with its debug entry.
    R (*volatile opaque)(A...) = kernel;
    opaque(argument<A>::from(values[I + 1])...);
}

template <class R, class... A> void call(R (*kernel)(A...), void **values) {
    unpack(kernel, values, count<sizeof...(A)>{});
}

} // namespace xclhost_
