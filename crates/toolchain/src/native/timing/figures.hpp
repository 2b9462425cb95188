// What a timed kernel tells the emulator's worker.
//
// These layouts are part of the image format, and must match `worker/timing.rs`. They are version
// 1, which the name `xclhost_timing_1` says. A change needs a new name beside that one.
#ifndef XCLHOST_FIGURES_HPP
#define XCLHOST_FIGURES_HPP

#include <stddef.h>
#include <stdint.h>

namespace xclhost_timing {

// The figures of stages and streams are over all launches so far.
struct stage_figures {
    const char *name;
    uint64_t busy, waiting_to_read, waiting_to_write;
};

struct stall_figures {
    const char *name, *declared_at;
    uint64_t depth, stalled, depth_without_stalls;
};

// One run of a stage, or with a `stage` of -1, one launch.
struct span {
    int64_t stage;
    uint64_t start, end;
};

struct launch_figures {
    uint64_t cycles, cycles_without_stalls;
    double megahertz;
    const stage_figures *stages;
    size_t stage_count;
    const stall_figures *streams;
    size_t stream_count;
    // Those of this launch.
    const span *spans;
    size_t span_count;
    // Why the figures of this launch and all later ones are worthless, or null.
    const char *unknown_because;
};

struct timing_controls {
    // Call this once. It returns why the kernel has no estimate, or null.
    const char *(*prepare)(const char *kernel, uint32_t memory_latency);
    void (*begin_launch)();
    const launch_figures *(*end_launch)();
};

} // namespace xclhost_timing

#endif
