// The part of the host hook that speeds up the load of an image with many kernels. `host_hook.c`
// includes it.
//
// XRT parses an image's whole XML three times for each kernel, so a load takes quadratic time: 1.6
// s for 128 kernels. Its two functions that describe one kernel read only that kernel's element. So
// they are given a document that has only that element, and their answers are the same. XRT still
// parses the whole XML to list the kernels.
//
// XRT's library binds its own calls when it is linked, so those two cannot be replaced by name.
// Instead the calls to them are redirected in this process's copy of its code. That is done only in
// sw_emu and hw_emu, once an image with many kernels is loaded. If it cannot be done, the load is
// only slower.
#ifdef __x86_64__

// With fewer kernels, XRT's own way takes under 30 ms.
enum { MANY_KERNELS = 16 };

// How libstdc++'s std::string begins.
struct cpp_string {
    const char *text;
    size_t length;
};

// xrt_core::xclbin::get_kernel_arguments and get_kernel_properties. Each returns an object, whose
// address is its first argument.
typedef void *describe_kernel(void *result, const char *xml, size_t size,
                              const struct cpp_string *name);
static describe_kernel *xrt_kernel_arguments, *xrt_kernel_properties;

static const char *find_text(const char *from, const char *end, const char *text) {
    return from ? memmem(from, end - from, text, strlen(text)) : NULL;
}

// Searching for tags is exact only in the XML that xclhost writes, which has no comments.
static const char *find_own_xml(const char *from, const char *end) {
    return find_text(from, end, "<project name=\"xclhost\" xclhostFormat=");
}

// A new document with only this kernel's element, or null.
static char *document_of_kernel(const char *xml, size_t size, const struct cpp_string *name) {
    const char *end = xml + size;
    char tag[256], *document = NULL;
    snprintf(tag, sizeof tag, "<kernel name=\"%.*s\"", (int)name->length, name->text);
    const char *first = find_text(find_own_xml(xml, end), end, tag);
    const char *last = find_text(first, end, "</kernel>");
    if (!last || strlen(tag) == sizeof tag - 1 ||
        asprintf(&document,
                 "<project><platform><device><core>%.*s</kernel></core></device></platform>"
                 "</project>",
                 (int)(last - first), first) < 0) {
        return NULL;
    }
    return document;
}

static void free_text(char **text) { free(*text); }

static void *describe_alone(describe_kernel *describe, void *result, const char *xml, size_t size,
                            const struct cpp_string *name) {
    __attribute__((cleanup(free_text))) char *alone = document_of_kernel(xml, size, name);
    return alone ? describe(result, alone, strlen(alone), name) : describe(result, xml, size, name);
}

static void *kernel_arguments(void *result, const char *xml, size_t size,
                              const struct cpp_string *name) {
    return describe_alone(xrt_kernel_arguments, result, xml, size, name);
}

static void *kernel_properties(void *result, const char *xml, size_t size,
                               const struct cpp_string *name) {
    return describe_alone(xrt_kernel_properties, result, xml, size, name);
}

// Makes each direct call of `old` in the function named `caller` a call of `new`.
static void redirect_calls(const char *caller, describe_kernel *old, describe_kernel *new) {
    enum { CALL_OPCODE = 0xe8, CALL_LENGTH = 5 };
    unsigned char *code = original(caller);
    const ElfW(Sym) *symbol = NULL;
    Dl_info found;
    if (!code || !old || !dladdr1(code, &found, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) {
        return;
    }
    const uintptr_t page = (uintptr_t)code & -(uintptr_t)getpagesize();
    const size_t span = (uintptr_t)code + symbol->st_size - page;
    if (mprotect((void *)page, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        return;
    }
    for (size_t at = 0; at + CALL_LENGTH <= symbol->st_size; at++) {
        const intptr_t next = (intptr_t)code + at + CALL_LENGTH, wanted = (intptr_t) new - next;
        int32_t distance;
        memcpy(&distance, code + at + 1, sizeof distance);
        if (code[at] == CALL_OPCODE && next + distance == (intptr_t)old &&
            wanted == (int32_t)wanted) {
            distance = (int32_t)wanted;
            memcpy(code + at + 1, &distance, sizeof distance);
        }
    }
    mprotect((void *)page, span, PROT_READ | PROT_EXEC);
}

#define PARSER_FUNCTION(name)                                                                      \
    "_ZN8xrt_core6xclbin" name "EPKcmRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

static void redirect_parser(void) {
    // xrt_core::xclbin::get_kernels and xrt::xclbin_impl::xclbin_info::init_kernels.
    static const char *const callers[] = {
        "_ZN8xrt_core6xclbin11get_kernelsEPKcm",
        "_ZN3xrt11xclbin_impl11xclbin_info12init_kernelsEPKS0_RKSt6vectorINS_6xclbin2ipESaIS6_EE"};
    xrt_kernel_arguments = original(PARSER_FUNCTION("20get_kernel_arguments"));
    xrt_kernel_properties = original(PARSER_FUNCTION("21get_kernel_properties"));
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++) {
        redirect_calls(callers[i], xrt_kernel_arguments, kernel_arguments);
        redirect_calls(callers[i], xrt_kernel_properties, kernel_properties);
    }
}

static int has_many_kernels(const char *image) {
    enum { LENGTH_IN_HEADER = 304 };
    uint64_t length;
    memcpy(&length, image + LENGTH_IN_HEADER, sizeof length);
    const char *end = image + length, *at = find_own_xml(image, end);
    for (int count = 0; at && count < MANY_KERNELS; count++) {
        at = find_text(at + 1, end, "<kernel ");
    }
    return at != NULL;
}

// This is xrt::xclbin::xclbin(const axlf *), which XRT's emulation libraries call during a load.
void _ZN3xrt6xclbinC1EPK4axlf(void *self, const char *image) {
    static void (*_Atomic real)(void *, const char *);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    real = real ? real : original(__func__);
    real(self, image);
    if (is_emulation(__builtin_return_address(0)) && has_many_kernels(image)) {
        pthread_once(&once, redirect_parser);
    }
}

#endif
