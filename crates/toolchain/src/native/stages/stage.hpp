// A stage: one of the things in a kernel that run side by side in hardware. The kernel's own
// function is a stage, and so is each statement of a dataflow region, and each hls::task.
#ifndef XCLHOST_STAGE_HPP
#define XCLHOST_STAGE_HPP

#include <stdlib.h>

#include "../timing/clock.hpp"
#include "coroutine.hpp"
#include "xclhost_region.h"

#define XCLHOST_COLD __attribute__((cold, noinline))

// The toolchain defines these if a config changes Vitis's defaults.
#ifndef XCLHOST_DEFAULT_DEPTH
#define XCLHOST_DEFAULT_DEPTH 2
#endif
#ifndef XCLHOST_OVERRIDING_DEPTH
#define XCLHOST_OVERRIDING_DEPTH 0
#endif
// It defines this as true if the kernels count estimated cycles, and then links `timing/parts.cpp`.
#ifndef XCLHOST_IS_TIMED
#define XCLHOST_IS_TIMED false
#endif

namespace xclhost {

XCLHOST_INLINE bool is_timed() { return XCLHOST_IS_TIMED && xclhost_timing::is_on; }

// A growing array of plain values. This file is compiled in a user's first build, which std::vector
// would make slower. Its memory is kept for reuse, and never freed.
template <class T> struct list {
    T *items = nullptr;
    size_t count = 0, room = 0;

    T *begin() const { return items; }
    T *end() const { return items + count; }

    void add(const T &item) {
        if (count == room) {
            room = 2 * room + 8;
            // cppcheck-suppress memleakOnRealloc ; a failure ends the process
            items = static_cast<T *>(realloc(static_cast<void *>(items), room * sizeof(T)));
            if (!items) {
                fail("has used up the machine's memory");
            }
        }
        items[count++] = item;
    }
};

struct stage {
    enum class status : unsigned char {
        ready,
        // It waits for `awaited` or for `port` to be ready for `which`.
        on_channel,
        on_port,
        // It has found nothing to do without waiting, and lets the others run.
        polling,
        // It waits for `predecessor` to end.
        following,
        // It waits for the stages of `joined` to end.
        joining,
        // The kernel's own function has returned.
        between_launches,
        // It has ended, and its stack can be used again.
        unused
    };

    coroutine context;
    // The next in the queue that it is in.
    stage *next = nullptr;
    uint64_t serial = 1;
    status state = status::ready;
    side which = reader;
    patience waits = patience::forever;
    channel *awaited = nullptr;
    void *port = nullptr;
    // The return address of the call in which it waits.
    const void *code = nullptr;

    const char *name = "";
    work body = {nullptr, nullptr};
    list<use> touches;
    // The region that it belongs to, and its neighbours there. A task belongs to none.
    region *owner = nullptr;
    stage *older = nullptr, *newer = nullptr;
    bool is_task = false;
    // Whether it is a task, or a stage within one.
    bool is_endless = false;
    bool has_had_regions = false;

    region *joined = nullptr;
    stage *predecessor = nullptr;
    stage_queue followers;
    // What it shares with its predecessor, and how surely.
    const char *shared = "";
    use::confidence conflict = use::possible;
    // Whether it has been let go without waiting for conflicts that are only possible.
    bool ignores_possible_conflicts = false;

    // How many reasons there are to think that a card would be further on than this stage is.
    unsigned lags = 0;
    // The outermost region round it whose runs overlap on a card, as a loop's do, or null. Here
    // each run ends before the next begins.
    const void *overlapping_region = nullptr;

    xclhost_timing::clock clock;
    // The cycle that its last poll was for, and its clock then.
    xclhost_timing::cycles polled_at = 0, clock_at_poll = 0;
    // How many times it has polled since its clock last moved.
    unsigned repeated_polls = 0;

    // For searches of the wait graph.
    list<stage *> waits_for;
    uint64_t visited = 0;

    stage *parent() const { return owner ? owner->parent : nullptr; }

    bool is_within(const stage &other) const {
        const stage *outer = parent();
        return outer && (outer == &other || outer->is_within(other));
    }
};

XCLHOST_INLINE void push(stage_queue &queue, stage &one) {
    one.next = nullptr;
    (queue.first ? *queue.last : queue.first) = &one;
    queue.last = &one.next;
}

XCLHOST_INLINE stage &pop(stage_queue &queue) {
    stage &one = *queue.first;
    queue.first = one.next;
    return one;
}

inline void remove(stage_queue &queue, const stage &one) {
    stage_queue all = queue;
    queue = {};
    while (all.first) {
        stage &other = pop(all);
        if (&other != &one) {
            push(queue, other);
        }
    }
}

XCLHOST_INLINE size_t depth_of(const channel &queue) {
    if (XCLHOST_OVERRIDING_DEPTH > 0 && queue.kind == channel::family::stream) {
        return XCLHOST_OVERRIDING_DEPTH;
    }
    return queue.declared_depth ? queue.declared_depth : XCLHOST_DEFAULT_DEPTH;
}

// The stage that last used one side of a channel, if it has not ended.
inline stage *live_user(const channel::end &end) {
    const bool is_live =
        end.user && end.user->serial == end.serial && end.user->state != stage::status::unused;
    return is_live ? end.user : nullptr;
}

inline bool overlap(const volatile void *one, size_t size, const use &other) {
    const auto start = reinterpret_cast<uintptr_t>(one);
    const auto other_start = reinterpret_cast<uintptr_t>(other.start);
    return start < other_start + other.size && other_start < start + size;
}

// Whether a stage must wait for an earlier one, because of one use by each.
inline bool conflict(const use &earlier, const use &later) {
    if (earlier.does == use::anything || later.does == use::anything) {
        const use::action other = earlier.does == use::anything ? later.does : earlier.does;
        return other == use::reads || other == use::writes || other == use::anything;
    }
    const auto is_memory = [](const use &one) { return one.does <= use::writes; };
    const bool clashes = is_memory(earlier) && is_memory(later)
                             ? earlier.does == use::writes || later.does == use::writes
                             : earlier.does == later.does && later.does != use::has_channels;
    return clashes && overlap(earlier.start, earlier.size, later);
}

inline use::confidence confidence_of(const use &earlier, const use &later) {
    const use::confidence least = earlier.level < later.level ? earlier.level : later.level;
    const bool is_channel = earlier.does == use::writes && later.does == use::reads;
    return least == use::blocking && !is_channel ? use::real : least;
}

} // namespace xclhost

#endif
