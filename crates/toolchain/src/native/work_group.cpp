// Runs one work-group of an OpenCL C kernel. XRT starts the compute unit once for each group.
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

#include "xclhost_runtime.h"

namespace {

// The registers that XRT fills in, in the order that `WORK_ITEM_REGISTERS` gives them.
struct range {
    unsigned long dimensions, offset[3], global[3], local[3], groups[3], group[3];
};

// In a kernel with barriers, each work-item needs a stack of its own. Only the pages that it
// touches take up memory.
struct fiber {
    ucontext_t context;
    void *stack;
    bool ended;
};
constexpr size_t stack_size = 8 << 20, guard_size = 64 << 10;

range launch;
unsigned long item[3];
void (*body)(void **);
void **arguments;
std::vector<fiber> fibers;
fiber *running;
ucontext_t scheduler;

// Sets the local id to that of the work-item with this number.
void set_local_id(size_t number) {
    item[0] = number % launch.local[0];
    item[1] = number / launch.local[0] % launch.local[1];
    item[2] = number / launch.local[0] / launch.local[1];
}

void run_item() {
    body(arguments);
    running->ended = true;
}

void prepare(fiber &one) {
    if (!one.stack) {
        one.stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (one.stack == MAP_FAILED || mprotect(one.stack, guard_size, PROT_NONE) != 0) {
            xclhost::fail("has a work-group too large for the machine's memory");
        }
    }
    getcontext(&one.context);
    one.context.uc_stack.ss_sp = one.stack;
    one.context.uc_stack.ss_size = stack_size;
    one.context.uc_link = &scheduler;
    one.ended = false;
    makecontext(&one.context, run_item, 0);
}

// Runs the work-items in rounds. In each round, every one runs until its next barrier or its end.
void run_with_barriers(size_t items) {
    if (fibers.size() < items) {
        fibers.resize(items);
    }
    for (size_t number = 0; number < items; number++) {
        prepare(fibers[number]);
    }
    for (size_t ended = 0; ended == 0;) {
        for (size_t number = 0; number < items; number++) {
            set_local_id(number);
            running = &fibers[number];
            swapcontext(&scheduler, &running->context);
            ended += running->ended;
        }
        if (ended != 0 && ended != items) {
            xclhost::fail("has a barrier that only some work-items of a group reach");
        }
    }
    running = nullptr;
}

} // namespace

extern "C" {

void xclhost_run_group(void (*kernel)(void **), void **values, int has_barriers) {
    launch = *static_cast<const range *>(values[0]);
    // XRT's native API leaves these registers at zero, which stands for one work-item.
    launch.dimensions += launch.dimensions == 0;
    for (int dimension = 0; dimension < 3; dimension++) {
        for (unsigned long *size : {launch.global, launch.local, launch.groups}) {
            size[dimension] += size[dimension] == 0;
        }
    }
    body = kernel;
    arguments = values;
    const size_t items = launch.local[0] * launch.local[1] * launch.local[2];
    if (has_barriers && items > 1) {
        return run_with_barriers(items);
    }
    for (size_t number = 0; number < items; number++) {
        set_local_id(number);
        kernel(values);
    }
}

void xclhost_barrier() {
    if (running) {
        swapcontext(&running->context, &scheduler);
    }
}

unsigned xclhost_work_dim() { return launch.dimensions; }
size_t xclhost_global_offset(unsigned dimension) {
    return dimension < 3 ? launch.offset[dimension] : 0;
}
size_t xclhost_global_size(unsigned dimension) {
    return dimension < 3 ? launch.global[dimension] : 1;
}
size_t xclhost_local_size(unsigned dimension) {
    return dimension < 3 ? launch.local[dimension] : 1;
}
size_t xclhost_num_groups(unsigned dimension) {
    return dimension < 3 ? launch.groups[dimension] : 1;
}
size_t xclhost_group_id(unsigned dimension) { return dimension < 3 ? launch.group[dimension] : 0; }
size_t xclhost_local_id(unsigned dimension) { return dimension < 3 ? item[dimension] : 0; }
size_t xclhost_global_id(unsigned dimension) {
    return dimension < 3 ? launch.offset[dimension] +
                               launch.group[dimension] * launch.local[dimension] + item[dimension]
                         : 0;
}

} // extern "C"
