// What the emulated card does for a kernel's code. Elsewhere, as in a test bench, there is no
// card, and the headers here work without it.
#ifndef XCLHOST_RUNTIME_H
#define XCLHOST_RUNTIME_H

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

namespace xclhost {

// The layout is part of the format of an image, and matches `Services` in the worker.
struct services {
    // A port is one end of a stream between kernels. These two give false only if `wait` is.
    bool (*read)(void *port, void *beat, size_t size, bool wait);
    bool (*write)(void *port, const void *beat, size_t size, bool wait);
    bool (*is_ready)(void *port, bool to_write);
    size_t (*held)(void *port);
    size_t (*depth)(void *port);
    // Bracket a wait on a stream inside the kernel. The thread that ends the wait says so.
    void *(*wait_begins)(const char *stream, bool to_write);
    void (*wait_ends)(void *wait);
    // For a thread that runs for ever, so that it rests when it achieves nothing.
    void (*task_begins)();
    void (*task_tried)(bool achieved);
    // Each text completes the sentence "the kernel ...". `fail` does not return.
    void (*fail)(const char *what);
    void (*warn)(const char *what);
};

inline const services *&card() {
    static const services *attached = nullptr;
    return attached;
}

inline void warn(const char *what) {
    if (card()) {
        card()->warn(what);
    } else {
        fprintf(stderr, "warning: the kernel %s\n", what);
    }
}

[[noreturn]] inline void fail(const char *what) {
    if (card()) {
        card()->fail(what);
    }
    fprintf(stderr, "error: the kernel %s\n", what);
    abort();
}

} // namespace xclhost

#endif
