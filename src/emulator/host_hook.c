// Preloaded into every process of an emulation, to do what the card alone cannot.
// `host_hook.rs` adds a WRAP line for each of the installed XRT's functions that make a buffer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// A host with an emconfig.json beside it gets those cards, as under Vitis, unless the user chose.
__attribute__((constructor)) static void prefer_own_emconfig(void) {
    const char *fallback = getenv("XCLHOST_DEFAULT_EMCONFIG"), *chosen = getenv("EMCONFIG_PATH");
    char path[PATH_MAX + sizeof "emconfig.json"] = "";
    if (!fallback || !chosen || strcmp(fallback, chosen) != 0 ||
        readlink("/proc/self/exe", path, PATH_MAX - 1) <= 0 || !strrchr(path, '/')) {
        return;
    }
    char *name = strrchr(path, '/') + 1;
    strcpy(name, "emconfig.json");
    if (access(path, R_OK) == 0) {
        *name = '\0';
        setenv("EMCONFIG_PATH", path, 1);
    }
}

// At each load, XRT's emulation unmaps every buffer that it has ever mapped: those still in use,
// and the places of those long gone, which by then hold something else. So of its calls to munmap
// only those that free one buffer are carried out.
static uintptr_t emulation_start, emulation_end;
static int (*next_munmap)(void *, size_t);

__attribute__((constructor)) static void find_munmap(void) {
    next_munmap = dlsym(RTLD_NEXT, "munmap");
}

static int find_emulation(struct dl_phdr_info *library, size_t size, void *unused) {
    for (int i = 0; strstr(library->dlpi_name, "libxrt_swemu") && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            emulation_start = library->dlpi_addr + segment->p_vaddr;
            emulation_end = emulation_start + segment->p_memsz;
        }
    }
    return 0;
}

int munmap(void *start, size_t size) {
    void *caller = __builtin_return_address(0);
    const uintptr_t address = (uintptr_t)caller;
    if (address >= emulation_start && address < emulation_end) {
        Dl_info found = {0};
        dladdr(caller, &found);
        if (!found.dli_sname || !strcasestr(found.dli_sname, "unmap")) {
            return 0;
        }
    }
    return next_munmap ? next_munmap(start, size) : syscall(SYS_munmap, start, size);
}

// From 2.14 a thread of the emulation reads a log, sleeping 10 s or more between looks, and each
// load waits for it to wake.
int nanosleep(const struct timespec *length, struct timespec *left) {
    static const struct timespec brief = {0, 20000000};
    const uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    if (length && length->tv_sec >= 10) {
        dl_iterate_phdr(find_emulation, NULL);
        length = caller >= emulation_start && caller < emulation_end ? &brief : length;
    }
    const int failure = clock_nanosleep(CLOCK_REALTIME, 0, length, left);
    if (failure) {
        errno = failure;
    }
    return failure ? -1 : 0;
}

// XRT rounds a buffer's size up to a page before it tells the card, which would hide a short
// overrun. So while a buffer is being made, its true size is in a file that the card reads.
static pthread_mutex_t one_at_a_time = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void publish(int file, unsigned long size) {
    if (file >= 0 && pwrite(file, &size, sizeof size, 0) < 0) {
        perror("xclhost: cannot tell the card a buffer's size");
    }
}

static int announce(unsigned long size) {
    const char *run = getenv("XCLHOST_EMULATION");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sizes/%d", run ? run : "", getpid());
    pthread_mutex_lock(&one_at_a_time);
    if (!emulation_end) {
        dl_iterate_phdr(find_emulation, NULL);
    }
    const int file = run ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    publish(file, size);
    return file;
}

static void withdraw(const int *file) {
    publish(*file, 0);
    if (*file >= 0) {
        close(*file);
    }
    pthread_mutex_unlock(&one_at_a_time);
}

// XRT may have been loaded privately, where RTLD_NEXT does not look.
static void *original(const char *symbol) {
    void *xrt = dlopen("libxrt_coreutil.so.2", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(xrt ? xrt : RTLD_NEXT, symbol);
}

// In sw_emu XRT copies between buffers through the host's mappings, and so cannot copy a
// device-only one. It is made as an ordinary buffer, which here is the card's own memory too.
#define DEVICE_ONLY (1ul << 28)

// Every argument of these functions is an integer or a pointer, and there are at most six. The
// flags, if there are any, follow the size.
typedef unsigned long word;
#define WRAP(symbol, size, has_flags)                                                              \
    word symbol(word a0, word a1, word a2, word a3, word a4, word a5) {                            \
        static word (*real)(word, word, word, word, word, word);                                   \
        word a[] = {a0, a1, a2, a3, a4, a5};                                                       \
        __attribute__((cleanup(withdraw))) const int file = announce(a[size]);                     \
        a[size + 1] &= has_flags ? ~DEVICE_ONLY : ~0ul;                                            \
        real = real ? real : original(#symbol);                                                    \
        return real(a[0], a[1], a[2], a[3], a[4], a[5]);                                           \
    }
