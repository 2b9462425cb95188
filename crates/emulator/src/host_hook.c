// Preloaded into every process of an emulation, to do what the card alone cannot.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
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

// Changes a variable that is set. It goes to `environ`, since a shell has a setenv of its own.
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

// With a real Vitis, XILINX_VITIS is the tree that leads to our device process in sw_emu, and the
// real directory in hw_emu. When a command has changed the mode, the variable follows.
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

// At each load, XRT's emulation unmaps every buffer that it has ever mapped: those still in use,
// and the places of those long gone, which by then hold something else. So of its calls to munmap
// only those that free one buffer are carried out.
static uintptr_t emulation_start, emulation_end;
static int is_hw_emu;
static int (*next_munmap)(void *, size_t);
static int (*next_select)(int, fd_set *, fd_set *, fd_set *, struct timeval *);

__attribute__((constructor)) static void find_munmap(void) {
    next_munmap = dlsym(RTLD_NEXT, "munmap");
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

// XRT's emulation answers a crash by signalling the whole process group and calling exit, which
// hides the cause, and hangs if the crash was under one of XRT's locks. So a crash stays a crash.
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
    snprintf(path, sizeof path, "%s/sizes/%d%s", run ? run : "", getpid(), suffix);
    return run ? open(path, flags | O_CLOEXEC, 0600) : -1;
}

// Whether the card in this hw_emu host is xclhost's, and has reached a stage.
static int card_has(const char *stage) {
    const char *run = getenv("XCLHOST_EMULATION");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sizes/%d.%s", run ? run : "", getpid(), stage);
    return access(path, F_OK) == 0;
}

// Waits until the card is known to be ours, which Vitis's simulator never is, or the time is up.
static void await_card(const void *caller, long seconds) {
    static const struct timespec step = {0, 10000000};
    Dl_info found = {0};
    dladdr(caller, &found);
    // This thread writes to a log that the load is still opening.
    const int logs = found.dli_sname && strstr(found.dli_sname, "messagesThread");
    for (long steps = 100 * seconds; steps > 0 && !card_has(logs ? "loaded" : "started"); steps--) {
        clock_nanosleep(CLOCK_MONOTONIC, 0, &step, NULL);
    }
}

// In sw_emu, from 2.14, each load waits for a thread that sleeps 10 s between looks at a log.
// hw_emu has that too, and sleeps 10 s for the simulator to start and 1 s for each launch.
static int rest(const void *caller, struct timespec length, struct timespec *left) {
    if (length.tv_sec > 0) {
        dl_iterate_phdr(find_emulation, NULL);
    }
    if (is_emulation(caller) && length.tv_sec >= (is_hw_emu ? 1 : 10)) {
        await_card(caller, is_hw_emu ? length.tv_sec : 0);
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
    return rest(__builtin_return_address(0), length ? *length : invalid, left);
}

unsigned sleep(unsigned seconds) {
    struct timespec left = {0, 0};
    const struct timespec length = {seconds, 0};
    return rest(__builtin_return_address(0), length, &left) ? left.tv_sec : 0;
}

// From 2.14 hw_emu waits 10 ms for its socket to be readable before each write to it.
int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *limit) {
    if (is_hw_emu && is_emulation(__builtin_return_address(0)) && limit && limit->tv_sec == 0 &&
        card_has("started")) {
        limit->tv_usec = 100;
    }
    next_select = next_select ? next_select : dlsym(RTLD_NEXT, "select");
    return next_select(count, reads, writes, errors, limit);
}

#ifdef XRT_LEAKS_LAUNCHES
// sw_emu's scheduler erases each finished launch from a std::list of pointers, and never deletes
// it.
struct node {
    struct node *next, *previous;
    void *launch;
};

static int is_scheduler(const void *caller) {
    static const void *_Atomic known;
    Dl_info found = {0};
    if (!known && dladdr(caller, &found) && found.dli_sname &&
        strstr(found.dli_sname, "SWScheduler22scheduler_iterate_cmds")) {
        known = caller;
    }
    return caller == known;
}

// The function of libstdc++ that takes a node out of any list.
void _ZNSt8__detail15_List_node_base9_M_unhookEv(struct node *node) {
    static void (*_Atomic release)(void *);
    const void *caller = __builtin_return_address(0);
    node->previous->next = node->next;
    node->next->previous = node->previous;
    if (is_emulation(caller) && is_scheduler(caller)) {
        if (!release) {
            // A host may have an operator delete of its own, or none in sight.
            void (*operator_delete)(void *) = dlsym(RTLD_DEFAULT, "_ZdlPv");
            release = operator_delete ? operator_delete : free;
        }
        release(node->launch);
    }
}
#endif

#include "host_buffers.h"
