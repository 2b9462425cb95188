// The markers that the toolchain puts on a kernel's functions and loops, to count estimated cycles.
//
// This is put before a source that has been preprocessed, so it can have no directive. A marker in
// `if (marker) {} else statement` is false, and lives as long as the statement runs.
namespace xclhost_timing {

using cycles = unsigned long long;

struct part;
__attribute__((visibility("hidden"))) void enter(part &, unsigned site);
__attribute__((visibility("hidden"))) void leave(const part &);
__attribute__((visibility("hidden"))) void add_loop(unsigned site, cycles iterations);

// One call of a function, or one run of a loop.
struct part {
    // Its row in the table, or 0 if it has none here, as when it is inlined or unrolled.
    unsigned row = 0;
    // The source's iterations in one of the hardware's, and how many of those are still to come.
    unsigned copies = 1, left = 1;
    // The clock of the stage that runs it, and what an iteration adds to that.
    cycles *now = nullptr, step = 0;

    __attribute__((always_inline)) explicit part(unsigned site) { enter(*this, site); }
    __attribute__((always_inline)) ~part() { leave(*this); }
    __attribute__((always_inline)) explicit operator bool() const { return false; }
};

struct iteration {
    part &loop;

    __attribute__((always_inline)) ~iteration() {
        if (--loop.left == 0) {
            loop.left = loop.copies;
            *loop.now += loop.step;
        }
    }
    __attribute__((always_inline)) explicit operator bool() const { return false; }
};

// A loop in which nothing needs to know the time.
struct counted_loop {
    unsigned site;
    cycles count = 0;

    __attribute__((always_inline)) explicit counted_loop(unsigned at) : site(at) {}
    __attribute__((always_inline)) ~counted_loop() { add_loop(site, count); }
    __attribute__((always_inline)) explicit operator bool() const { return false; }
};

// The size of a memcpy is assigned to this, since `=` binds more loosely than what is in a size.
struct copy {
    unsigned site;
    cycles bytes_per_iteration;

    __attribute__((always_inline)) unsigned long operator=(unsigned long bytes) const {
        add_loop(site, bytes / bytes_per_iteration);
        return bytes;
    }
};

} // namespace xclhost_timing
