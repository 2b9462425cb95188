// The host hook. It is preloaded into every process of an emulation, and works round faults of
// XRT's emulation libraries that the card cannot reach from its side of the socket. Most of it
// replaces C library functions, and acts only when the caller is one of those libraries.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// If the user chose no cards, a host with an emconfig.json beside it gets the cards in that file,
// as it would under Vitis.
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

// An emconfig.json from Vitis says that the card has an embedded scheduler. The emulated card has
// none, so XRT is told to start the compute units itself. It is done here, because a shell may drop
// a variable with such a name.
__attribute__((constructor)) static void avoid_embedded_scheduler(void) {
    const char *mode = getenv("XCL_EMULATION_MODE");
    if (mode && strcmp(mode, "hw_emu") == 0) {
        // A shell has a setenv of its own, which is not ready yet.
        int (*set)(const char *, const char *, int) = dlsym(RTLD_NEXT, "setenv");
        set("Runtime.ert", "false", 1);
    }
}

// Changes a variable that is already set. It writes to `environ` directly, because a shell replaces
// setenv with one of its own.
static void replace_variable(const char *name, const char *value) {
    const size_t length = strlen(name);
    for (char **entry = environ; *entry; entry++) {
        char *replacement = NULL;
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=' &&
            asprintf(&replacement, "%s=%s", name, value) > 0) {
            *entry = replacement;
        }
    }
}

// With a real Vitis, XILINX_VITIS must name our tree in sw_emu, and the real directory in hw_emu.
// This switches it in a process that starts in another mode than its parent did.
__attribute__((constructor)) static void choose_vitis_for_mode(void) {
    const char *tree = getenv("XCLHOST_VITIS_TREE"), *real = getenv("XCLHOST_VITIS");
    const char *mode = getenv("XCL_EMULATION_MODE"), *chosen_for = getenv("XCLHOST_VITIS_MODE");
    const char *chosen = getenv("XILINX_VITIS");
    if (!tree || !real || !mode || !chosen_for || !chosen || strcmp(mode, chosen_for) == 0) {
        return;
    }
    const int is_hardware = strcmp(mode, "hw_emu") == 0;
    if (strcmp(chosen, is_hardware ? tree : real) == 0) {
        replace_variable("XILINX_VITIS", is_hardware ? real : tree);
    }
    replace_variable("XCLHOST_VITIS_MODE", mode);
}

// The addresses of the code of XRT's emulation library, once find_emulation has found it.
static uintptr_t emulation_start, emulation_end;
static int is_hw_emu;
static int (*next_munmap)(void *, size_t);
static int (*next_select)(int, fd_set *, fd_set *, fd_set *, struct timeval *);
static ssize_t (*next_write)(int, const void *, size_t);
static ssize_t (*next_send)(int, const void *, size_t, int);

// These may be called where dlsym may not, such as in an allocator or a signal handler.
__attribute__((constructor)) static void find_functions(void) {
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_write = dlsym(RTLD_NEXT, "write");
    next_send = dlsym(RTLD_NEXT, "send");
}

static int find_emulation(struct dl_phdr_info *library, size_t size, void *unused) {
    const int is_hw = strstr(library->dlpi_name, "libxrt_hwemu") != NULL;
    const int is_sw = strstr(library->dlpi_name, "libxrt_swemu") != NULL;
    for (int i = 0; (is_hw || is_sw) && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            is_hw_emu = is_hw;
            emulation_start = library->dlpi_addr + segment->p_vaddr;
            emulation_end = emulation_start + segment->p_memsz;
        }
    }
    return 0;
}

static int is_emulation(const void *caller) {
    return (uintptr_t)caller >= emulation_start && (uintptr_t)caller < emulation_end;
}

// At each load, sw_emu unmaps every buffer that it has ever mapped. That includes buffers that are
// still in use, and the addresses of freed ones, which by then hold something else. So its calls
// are ignored, except those from the function that unmaps one buffer.
int munmap(void *start, size_t size) {
    void *caller = __builtin_return_address(0);
    if (is_emulation(caller) && !is_hw_emu) {
        Dl_info found = {0};
        dladdr(caller, &found);
        if (!found.dli_sname || !strcasestr(found.dli_sname, "unmap")) {
            return 0;
        }
    }
    return next_munmap ? next_munmap(start, size) : syscall(SYS_munmap, start, size);
}

// XRT's emulation handles a crash by signalling the whole process group and calling exit. That
// hides the cause, and hangs if the crash was under one of XRT's locks. So its handlers for crashes
// are not installed.
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    static int (*next)(int, const struct sigaction *, struct sigaction *);
    const int is_crash = number == SIGSEGV || number == SIGABRT || number == SIGFPE;
    if (is_crash && action && action->sa_handler != SIG_DFL) {
        dl_iterate_phdr(find_emulation, NULL);
        action = is_emulation(__builtin_return_address(0)) ? NULL : action;
    }
    next = next ? next : dlsym(RTLD_NEXT, "sigaction");
    return next(number, action, old);
}

// Opens one of the files through which this host and its cards tell each other things.
static int open_host_file(const char *suffix, int flags) {
    const char *run = getenv("XCLHOST_EMULATION");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hook/%d%s", run ? run : "", getpid(), suffix);
    return run ? open(path, flags | O_CLOEXEC, 0600) : -1;
}

// Whether this hw_emu host's card is xclhost's, and has reached the stage "started" or "loaded".
static int card_reached(const char *stage) {
    const char *run = getenv("XCLHOST_EMULATION");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hook/%d.%s", run ? run : "", getpid(), stage);
    return access(path, F_OK) == 0;
}

// Waits until our card has reached the stage that the caller is really waiting for. With Vitis's
// simulator that never happens, and this waits for the full time.
static void wait_for_card(const void *caller, long seconds) {
    static const struct timespec step = {0, 10000000};
    if (seconds == 0 || card_reached("loaded")) {
        return;
    }
    Dl_info found = {0};
    dladdr(caller, &found);
    // XRT's messages thread writes to a log that is opened during the load, so it must wait until
    // the load is over.
    const int logs = found.dli_sname && strstr(found.dli_sname, "messagesThread");
    for (long steps = 100 * seconds; steps > 0 && !card_reached(logs ? "loaded" : "started");
         steps--) {
        clock_nanosleep(CLOCK_MONOTONIC, 0, &step, NULL);
    }
}

// Shortens XRT's long sleeps. From 2.14, each load in sw_emu waits for a thread that sleeps 10 s
// between reads of a log. hw_emu has that thread too. It also sleeps 10 s for the simulator to
// start, and 1 s for each launch.
static int shortened_sleep(const void *caller, struct timespec length, struct timespec *left) {
    if (length.tv_sec > 0) {
        dl_iterate_phdr(find_emulation, NULL);
    }
    if (is_emulation(caller) && length.tv_sec >= (is_hw_emu ? 1 : 10)) {
        wait_for_card(caller, is_hw_emu ? length.tv_sec : 0);
        length = (struct timespec){0, length.tv_sec > 1 ? 20000000 : 200000};
    }
    const int failure = clock_nanosleep(CLOCK_REALTIME, 0, &length, left);
    if (failure) {
        errno = failure;
    }
    return failure ? -1 : 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    const struct timespec invalid = {0, -1};
    return shortened_sleep(__builtin_return_address(0), length ? *length : invalid, left);
}

unsigned sleep(unsigned seconds) {
    struct timespec left = {0, 0};
    const struct timespec length = {seconds, 0};
    return shortened_sleep(__builtin_return_address(0), length, &left) ? left.tv_sec : 0;
}

// Roughly the microseconds for which this thread has slept since it last sent anything.
static __thread unsigned idle_time __attribute__((tls_model("initial-exec")));

ssize_t write(int file, const void *data, size_t size) {
    idle_time = 0;
    return next_write ? next_write(file, data, size) : syscall(SYS_write, file, data, size);
}

ssize_t send(int file, const void *data, size_t size, int flags) {
    idle_time = 0;
    return next_send ? next_send(file, data, size, flags)
                     : syscall(SYS_sendto, file, data, size, flags, NULL, 0);
}

// xrt_core::shim<xrt_core::device_pcie>::exec_wait in sw_emu. It returns at once, so XRT spins for
// as long as it waits for a launch.
static int (*xrt_exec_wait)(void *device, int milliseconds);

static int yield_and_exec_wait(void *device, int milliseconds) {
    sched_yield();
    return xrt_exec_wait(device, milliseconds);
}

// The method is virtual, so its address is in the tables that the loader has made read-only.
static int replace_exec_wait(struct dl_phdr_info *library, size_t size, void *unused) {
    const int is_sw = strstr(library->dlpi_name, "libxrt_swemu") != NULL;
    for (int i = 0; is_sw && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const uintptr_t start = library->dlpi_addr + segment->p_vaddr, page = getpagesize();
        const uintptr_t first_page = start & -page, end = (start + segment->p_memsz) & -page;
        if (segment->p_type != PT_GNU_RELRO ||
            mprotect((void *)first_page, end - first_page, PROT_READ | PROT_WRITE) != 0) {
            continue;
        }
        for (void **entry = (void **)start; (uintptr_t)entry < end; entry++) {
            if (*entry == (void *)xrt_exec_wait) {
                __atomic_store_n(entry, (void *)yield_and_exec_wait, __ATOMIC_RELEASE);
            }
        }
        mprotect((void *)first_page, end - first_page, PROT_READ);
    }
    return 0;
}

// With only one core, that spinning takes half of the time from the kernel that it waits for.
static void yield_while_waiting_on_one_core(void) {
    cpu_set_t cores;
    Dl_info found;
    if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0 || CPU_COUNT(&cores) > 1 ||
        !dladdr((void *)emulation_start, &found)) {
        return;
    }
    void *library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    xrt_exec_wait =
        library ? dlsym(library, "_ZNK8xrt_core4shimINS_11device_pcieEE9exec_waitEi") : NULL;
    if (xrt_exec_wait) {
        dl_iterate_phdr(replace_exec_wait, NULL);
    }
}

// Each load in sw_emu starts a scheduler thread that looks for work every 10 microseconds, and the
// earlier loads' threads never stop. After some tens of loads they take all of the CPU. So one that
// has had nothing to ask the card for a while sleeps for a small share of that time instead.
int usleep(useconds_t length) {
    enum { SCHEDULER_SLEEP = 10, TIMER_SLACK = 50, SHARE = 32, MOST = 20000 };
    if (length == SCHEDULER_SLEEP && !emulation_end) {
        dl_iterate_phdr(find_emulation, NULL);
    }
    if (length == SCHEDULER_SLEEP && !is_hw_emu && is_emulation(__builtin_return_address(0))) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, yield_while_waiting_on_one_core);
        length = idle_time / SHARE > length ? idle_time / SHARE : length;
        idle_time += length < MOST ? length + TIMER_SLACK : 0;
    }
    const struct timespec exact = {length / 1000000, length % 1000000 * 1000L};
    return shortened_sleep(NULL, exact, NULL);
}

// From 2.14 hw_emu waits 10 ms for its socket to be readable before each write to it.
int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *limit) {
    if (is_hw_emu && is_emulation(__builtin_return_address(0)) && limit && limit->tv_sec == 0 &&
        card_reached("started")) {
        limit->tv_usec = 100;
    }
    next_select = next_select ? next_select : dlsym(RTLD_NEXT, "select");
    return next_select(count, reads, writes, errors, limit);
}

#include "host_buffers.h"
#include "host_metadata.h"
