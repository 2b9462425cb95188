// This is linked into every library of kernels. It reports their uncaught exceptions, failed
// assertions and bad array indices to the emulator.
#include <cxxabi.h>
#include <exception>
#include <typeinfo>

#include "xclhost_runtime.h"

namespace {

// The report is written in static memory, because the failure may have corrupted the heap.
char report[400];

[[noreturn]] void report_exception() {
    const std::type_info *type = abi::__cxa_current_exception_type();
    if (!type) {
        xclhost::fail("called std::terminate");
    }
    const char *readable = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
    const char *name = readable ? readable : type->name();
    try {
        throw; // cppcheck-suppress rethrowNoCurrentException
    } catch (const std::exception &exception) {
        snprintf(report, sizeof report, "threw an exception (%s: %s)", name, exception.what());
    } catch (...) {
        snprintf(report, sizeof report, "threw an exception (%s)", name);
    }
    xclhost::fail(report);
}

// What the compiler passes to the handler of -fsanitize=bounds.
struct described_type {
    unsigned short kind, info;
    char name[1];
};
struct bad_index {
    const char *file;
    unsigned line, column;
    const described_type *array, *index;
};

} // namespace

extern "C" {

void xclhost_attach(const xclhost::services *card) {
    xclhost::card() = card;
    std::set_terminate(report_exception);
}

[[noreturn]] void __wrap___assert_fail(const char *condition, const char *, unsigned,
                                       const char *) {
    snprintf(report, sizeof report, "failed the assertion `%s`", condition);
    xclhost::fail(report);
}

[[noreturn]] void __ubsan_handle_out_of_bounds_abort(const bad_index *bad, unsigned long raw) {
    // `info` describes the index's type. Its lowest bit is set if the type is signed, and the other
    // bits hold the base-2 logarithm of its width.
    const unsigned bits = 1u << (bad->index->info >> 1), spare = bits < 64 ? 64 - bits : 0;
    const long index = bad->index->info & 1 ? long(raw << spare) >> spare : long(raw);
    snprintf(report, sizeof report, "used index %ld of an array of type %s", index,
             bad->array->name);
    xclhost::fail(report);
}

} // extern "C"
