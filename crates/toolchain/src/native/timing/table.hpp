// The schedules of a library's kernels, as a tree of calls and loops. `timing/table.rs` in the hls
// crate writes the data.
#ifndef XCLHOST_TABLE_HPP
#define XCLHOST_TABLE_HPP

#pragma GCC visibility push(hidden)
namespace xclhost_timing {

enum flag : unsigned {
    // Its children are the stages of a dataflow region.
    is_dataflow = 1,
    // It runs beside the row before it.
    is_parallel = 2,
    is_task = 4,
    is_sequential_loop = 8
};

// Neighbours in one of the arrays below.
struct slice {
    unsigned first, count;
};

struct row {
    // The number in its marker. Several rows share one if a function is called from several places.
    unsigned site;
    const char *name;
    unsigned flags;
    // The cycle of its parent's own code in which it starts.
    unsigned long long offset;
    // It takes `lead`, then `step` for each iteration, and then `fixed`, beside its children's
    // cycles.
    unsigned long long lead, step, fixed;
    unsigned copies;
    // How often it waits for memory in `lead` and in its own code, and the latency that those
    // cycles allow for.
    unsigned lead_waits, memory_waits, expected_latency;
    slice children, streams;
    // The stages that must end before it starts, as positions among its siblings.
    slice earlier_stages;
};

// The cycle of a row's own code in which it first uses one side of a stream.
struct stream_use {
    const char *variable;
    bool is_write;
    unsigned long long offset;
};

struct kernel {
    const char *name;
    // Why it has no row, or null.
    const char *unknown_because;
};

extern const double megahertz;
extern const unsigned row_count;
// The children of the first row are the kernels.
extern const row rows[];
extern const stream_use stream_uses[];
extern const unsigned predecessors[];
// The last one has no name.
extern const kernel kernels[];

} // namespace xclhost_timing
#pragma GCC visibility pop

#endif
