// Preloaded into a host, in front of the emulated driver's library. At exit it prints the ioctls
// that went to a card, the seconds of CPU time, and those of them that went in the emulated
// driver's copying. A card's DMA engine does that work.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(&name) next;                                                             \
        next ? next : (next = dlsym(RTLD_NEXT, #name));                                            \
    })

static _Atomic long ioctls, copying;

static long nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

int ioctl(int file, unsigned long command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    ioctls += _IOC_TYPE(command) == 'd';
    return NEXT(ioctl)(file, command, argument);
}

ssize_t pread(int file, void *data, size_t size, off_t offset) {
    const long start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    const ssize_t moved = NEXT(pread)(file, data, size, offset);
    copying += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    return moved;
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    const long start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    const ssize_t moved = NEXT(pwrite)(file, data, size, offset);
    copying += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    return moved;
}

__attribute__((destructor)) static void report(void) {
    printf("%ld %.6f %.6f\n", ioctls, nanoseconds(CLOCK_PROCESS_CPUTIME_ID) / 1e9, copying / 1e9);
}
