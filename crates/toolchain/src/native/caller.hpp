// This is appended to each of the user's sources. It calls a kernel as Vitis's emulator does, where
// values[i + 1] points to argument i. The compiler deduces the arguments' types.
//
// It is appended after preprocessing, so it cannot include any header.
namespace xclhost_ {

template <unsigned... I> struct indices {};
template <unsigned N, unsigned... I> struct count : count<N - 1, N - 1, I...> {};
template <unsigned... I> struct count<0, I...> : indices<I...> {};

template <class T> T &any();

// Copies only the declared bits of an ap_int. A host may set the unused ones, and the code of
// ap_int does not expect that. The second overload leaves every other type as it is.
template <class T> auto tidy(T &value, int) -> decltype(void(value.range(T::width - 1, 0)), T()) {
    T tidied;
    tidied.range(T::width - 1, 0) = value.range(T::width - 1, 0);
    return tidied;
}
template <class T> T &tidy(T &value, long) { return value; }

template <class T, class = void> struct argument {
    static T from(void *value) { return tidy(*static_cast<T *>(value), 0); }
};

// An hls::burst_maxi is constructed from the buffer's address.
template <class T> struct argument<T, decltype(void(any<typename T::xclhost_pointer>()))> {
    static T from(void *value) { return T(*static_cast<typename T::xclhost_pointer *>(value)); }
};

template <class T> struct argument<T &> {
    static T &from(void *value) { return **static_cast<T **>(value); }
};

template <class R, class... A, unsigned... I>
void unpack(R (*kernel)(A...), void **values, indices<I...>) {
    // A call through a volatile pointer is not inlined, so the kernel keeps its debug information.
    R (*volatile opaque)(A...) = kernel;
    opaque(argument<A>::from(values[I + 1])...);
}

template <class R, class... A> void call(R (*kernel)(A...), void **values) {
    unpack(kernel, values, count<sizeof...(A)>{});
}

} // namespace xclhost_
