// The library that the emulator loads for an RTL kernel: Verilator's model, behind C functions.
// The types of those functions are part of the image format, and the emulator declares the same.
#include "Vkernel.h"
#include "verilated_fst_c.h"

#include <cstdio>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

struct data_file {
    const char *name, *text;
};

// Defines `files`, which ends with a null name, and `find_pins`.
#include "xclhost_kernel.h"

struct model {
    VerilatedContext context;
    std::unique_ptr<Vkernel> top;
    std::unique_ptr<VerilatedFstC> waveform;
    uint64_t records = 0;
};

// The FST writer keeps changes in a linked list for each signal until it writes a block, which by
// itself it does after 128 MB. Following those lists is many times faster while they are in cache.
constexpr uint64_t records_in_block = 1024;

// Stops the simulation. `what` completes the sentence "the kernel ...".
[[noreturn]] void stop(const std::string &what, const char *file, int line) {
    std::string place = file ? file : "";
    place.erase(0, place.find_last_of('/') + 1);
    throw std::runtime_error(line > 0 ? what + " (" + place + ":" + std::to_string(line) + ")"
                                      : what);
}

// Runs `step`. Returns null, or the reason why the model stopped.
template <class Step> const char *guarded(model &of, Step step) {
    static std::string failure;
    try {
        Verilated::threadContextp(&of.context);
        step();
        return nullptr;
    } catch (const std::exception &cause) {
        failure = cause.what();
        return failure.c_str();
    }
}

} // namespace

// These replace Verilator's own handlers, which would end the process.
void vl_finish(const char *file, int line, const char *) { stop("called $finish", file, line); }
void vl_stop(const char *file, int line, const char *) {
    stop("failed an assertion, or called $error, $fatal or $stop", file, line);
}
void vl_fatal(const char *file, int line, const char *, const char *message) {
    stop(std::string("cannot be simulated: ") + message, file, line);
}
void vl_warn(const char *file, int line, const char *, const char *message) {
    if (std::string(message).find("file not found") != std::string::npos) {
        stop(std::string("loads a memory from `") + file +
                 "`, which is not in the image; name it with no directory, and add it to the build",
             file, 0);
    }
    std::fprintf(stderr, "%%Warning: %s:%d: %s\n", file ? file : "", line, message);
}

#define EXPORTED extern "C" __attribute__((visibility("default")))

// Writes the contents of the kernel's memories into a directory, and says whether it has any.
EXPORTED bool xclhost_model_unpack(const char *directory) {
    for (const data_file *file = files; file->name; file++) {
        std::ofstream(std::string(directory) + "/" + file->name) << file->text;
    }
    return files[0].name != nullptr;
}

// Makes a model, which is never freed, and stores the address of each of its pins in `pins`.
// `waveform` is the path of a file to write, or null.
EXPORTED void *xclhost_model_open(const char *name, const char *waveform, void **pins) {
    model *made = new model;
    made->context.threads(1);
    made->context.traceEverOn(waveform != nullptr);
    made->top.reset(new Vkernel(&made->context, name));
    if (waveform) {
        made->waveform.reset(new VerilatedFstC);
        made->top->trace(made->waveform.get(), 99);
        made->waveform->open(waveform);
    }
    find_pins(*made->top, pins);
    return made;
}

// Evaluates the model with its present inputs, at a time in picoseconds. Returns null, or the
// reason why the model stopped.
EXPORTED const char *xclhost_model_settle(void *opened, uint64_t time) {
    model &of = *static_cast<model *>(opened);
    of.context.time(time);
    return guarded(of, [&] { of.top->eval(); });
}

EXPORTED void xclhost_model_record(void *opened, uint64_t time) {
    model &of = *static_cast<model *>(opened);
    guarded(of, [&] {
        of.waveform->dump(time);
        if (++of.records % records_in_block == 0) {
            of.waveform->flush();
        }
    });
}

#ifdef XCLHOST_COUNTS_LINES
EXPORTED void xclhost_model_write_coverage(void *opened, const char *path) {
    model &of = *static_cast<model *>(opened);
    guarded(of, [&] { of.context.coveragep()->write(path); });
}
#endif

EXPORTED void xclhost_model_close(void *opened) {
    model &of = *static_cast<model *>(opened);
    if (of.waveform) {
        guarded(of, [&] { of.waveform->close(); });
    }
    guarded(of, [&] { of.top->final(); });
    std::fflush(nullptr);
}
