// The part of the host hook that stands in front of XRT's functions for buffers. `host_hook.c`
// includes it, and `host_hook.rs` adds a WRAP line for each function that makes a buffer.

typedef unsigned long word;

static const word DEVICE_ONLY = 1ul << 28, HOST_ONLY = 1ul << 29, PEER_TO_PEER = 1ul << 30;

// XRT rounds a buffer's size up to a page before it tells the card, which would hide a short
// overrun, and in hw_emu it does not say that a buffer is imported. So while a buffer is being
// made, this is in a file that the card reads. `host_hook.rs` has the same layout.
struct announcement {
    uint64_t size;
    // One more than the descriptor of the buffer that is being imported, or 0.
    uint64_t imported;
    // The card sets this when XRT asks it for the buffer.
    uint64_t reached_card;
};

// Which arguments of a function are what. Each is an integer or a pointer, and there are at most
// six. A position of 0, which is that of `this` or of the device, means that there is none.
struct signature {
    int size, flags, host_memory, descriptor;
    // The C functions fail by returning null, and the constructors by throwing.
    int returns_handle;
};

// A call that is making a buffer.
struct attempt {
    int file;
    word size;
    // Whether a failure would have no other cause than a lack of room.
    int is_valid;
    int has_succeeded;
};

static pthread_mutex_t one_at_a_time = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
// One constructor may call another, and only the outermost is announced.
static int attempts_in_progress;

// XRT may have been loaded privately, where RTLD_NEXT does not look.
static void *original(const char *symbol) {
    void *xrt = dlopen("libxrt_coreutil.so.2", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(xrt ? xrt : RTLD_NEXT, symbol);
}

static void publish(int file, struct announcement announcement) {
    if (file >= 0 && pwrite(file, &announcement, sizeof announcement, 0) < 0) {
        perror("xclhost: cannot tell the card a buffer's size");
    }
}

// XRT's own error has neither the size nor the cause. Its OpenCL layer asks twice for one buffer,
// and a host may go on asking, so the same failure is reported once.
static void explain_failure(word size, const char *cause) {
    static word last_size;
    static const char *last_cause;
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    if (size == last_size && cause == last_cause) {
        return;
    }
    last_size = size;
    last_cause = cause;
    int unit = 0;
    for (; unit < 4 && size % 1024 == 0; unit++) {
        size /= 1024;
    }
    fprintf(stderr, "xclhost: warning: cannot make a buffer of %lu %s: %s\n", size, units[unit],
            cause);
}

// XRT does not check its mmap, and would hand the host a pointer that crashes it.
static int fits_address_space(word size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return 1;
    }
    void *trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

// Why a buffer must not be made, or null.
static const char *refusal(word size, int has_host_memory) {
    // Only Vitis's simulator can take up what XRT has kept for it. With a Vitis, the image may yet
    // turn out to be one of its own.
    const char *vitis = getenv("XCLHOST_VITIS");
    if (is_hw_emu && vitis && !*vitis && !card_has("started")) {
        return "the card has no memory until it holds an image; load the xclbin first";
    }
    if (!has_host_memory && !fits_address_space(size)) {
        return "the host would pass the limit that `ulimit -v` sets; raise the limit, or use "
               "smaller buffers";
    }
    return NULL;
}

// XRT copies between buffers through the host's mappings, and so cannot copy a device-only one.
// It is made as a buffer that the host maps: an ordinary one in sw_emu, and a peer-to-peer one in
// hw_emu. So is a host-only buffer in hw_emu, of which XRT would tell the card nothing.
static word served_flags(word flags) {
    if (!is_hw_emu) {
        return flags & ~DEVICE_ONLY;
    }
    if (flags & (DEVICE_ONLY | HOST_ONLY) && card_has("started")) {
        return (flags & ~(DEVICE_ONLY | HOST_ONLY)) | PEER_TO_PEER;
    }
    return flags;
}

static struct attempt begin_attempt(struct signature signature, word *arguments) {
    struct attempt attempt = {.file = -1};
    pthread_mutex_lock(&one_at_a_time);
    if (!emulation_end) {
        dl_iterate_phdr(find_emulation, NULL);
    }
    if (signature.flags) {
        arguments[signature.flags] = served_flags(arguments[signature.flags]);
    }
    if (attempts_in_progress++ > 0 || !emulation_end) {
        return attempt;
    }
    struct announcement announcement = {0};
    if (signature.descriptor && is_hw_emu) {
        announcement.imported = (uint64_t)(unsigned)arguments[signature.descriptor] + 1;
    }
    if (signature.size && arguments[signature.size] > 0) {
        const word host_memory = signature.host_memory ? arguments[signature.host_memory] : 0;
        const char *cause = refusal(arguments[signature.size], host_memory != 0);
        if (cause) {
            explain_failure(arguments[signature.size], cause);
            // XRT refuses an empty buffer, in the way that the caller expects of a failure.
            arguments[signature.size] = 0;
            return attempt;
        }
        announcement.size = attempt.size = arguments[signature.size];
        attempt.is_valid = host_memory % getpagesize() == 0;
    }
    attempt.file = open_host_file("", O_RDWR | O_CREAT);
    publish(attempt.file, announcement);
    return attempt;
}

static void end_attempt(const struct attempt *attempt) {
    struct announcement announcement;
    const int is_known = attempt->file >= 0 && pread(attempt->file, &announcement,
                                                     sizeof announcement, 0) == sizeof announcement;
    if (is_known && attempt->is_valid && !announcement.reached_card) {
        if (!attempt->has_succeeded) {
            explain_failure(attempt->size, "its bank is too small, is full, or is not in the "
                                           "image; free some buffers, or use smaller ones");
        } else if (is_hw_emu) {
            // XRT has no device process for this card yet. The next one warns of the buffer.
            close(open_host_file(".early", O_WRONLY | O_CREAT));
        }
    }
    if (attempt->file >= 0) {
        publish(attempt->file, (struct announcement){0});
        close(attempt->file);
    }
    attempts_in_progress--;
    pthread_mutex_unlock(&one_at_a_time);
}

#define WRAP(symbol, ...)                                                                          \
    word symbol(word a0, word a1, word a2, word a3, word a4, word a5) {                            \
        static word (*real)(word, word, word, word, word, word);                                   \
        const struct signature signature = {__VA_ARGS__};                                          \
        word a[] = {a0, a1, a2, a3, a4, a5};                                                       \
        __attribute__((cleanup(end_attempt))) struct attempt attempt =                             \
            begin_attempt(signature, a);                                                           \
        real = real ? real : original(#symbol);                                                    \
        const word result = real(a[0], a[1], a[2], a[3], a[4], a[5]);                              \
        attempt.has_succeeded = result || !signature.returns_handle;                               \
        return result;                                                                             \
    }

// This is xrt::bo::sync. sw_emu counts the bytes that it has sent in 32 bits, so a transfer of
// 4 GiB or more would never end. It is given to XRT in pieces.
void _ZN3xrt2bo4syncE18xclBOSyncDirectionmm(void *buffer, int direction, word size, word offset) {
    static void (*_Atomic real)(void *, int, word, word);
    const word piece = 1ul << 31;
    real = real ? real : original(__func__);
    for (; size > piece; size -= piece, offset += piece) {
        real(buffer, direction, piece, offset);
    }
    real(buffer, direction, size, offset);
}

static int holds(const void *buffer, word size, word offset) {
    static word (*_Atomic size_of)(const void *);
    size_of = size_of ? size_of : original("_ZNK3xrt2bo4sizeEv");
    return size > 0 && offset <= size_of(buffer) && size <= size_of(buffer) - offset;
}

// This is xrt::bo::copy. When hw_emu copies to or from another card's buffer, it applies the offset
// to its own temporary array too, and overruns that. So a copy with an offset is made here, through
// the host's mappings, as XRT makes one within a card.
void _ZN3xrt2bo4copyERKS0_mmm(void *to, void *from, word size, word from_offset, word to_offset) {
    enum { TO_DEVICE, FROM_DEVICE };
    static void (*_Atomic real)(void *, void *, word, word, word);
    static char *(*_Atomic map)(void *);
    real = real ? real : original(__func__);
    map = map ? map : original("_ZN3xrt2bo3mapEv");
    const int is_ours = is_hw_emu && (from_offset || to_offset) && card_has("started");
    if (!is_ours || !holds(from, size, from_offset) || !holds(to, size, to_offset)) {
        real(to, from, size, from_offset, to_offset);
        return;
    }
    _ZN3xrt2bo4syncE18xclBOSyncDirectionmm(from, FROM_DEVICE, size, from_offset);
    memmove(map(to) + to_offset, map(from) + from_offset, size);
    _ZN3xrt2bo4syncE18xclBOSyncDirectionmm(to, TO_DEVICE, size, to_offset);
}
