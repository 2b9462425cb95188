// A channel is a queue inside a kernel. hls::stream, hls::stream_of_blocks and the split and merge
// channels are all made of them. A scheduler decides what happens when one is empty or full.
#ifndef XCLHOST_CHANNEL_H
#define XCLHOST_CHANNEL_H

#include <initializer_list>
#include <new>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// A report finds the line of a wait from the address of the call into the scheduler. So everything
// between the user's code and that call is inlined. But gcov would then count the user's line
// twice.
#ifdef XCLHOST_COUNTS_LINES
#define XCLHOST_INLINE inline
#else
#define XCLHOST_INLINE inline __attribute__((always_inline))
#endif
#define XCLHOST_USUALLY(condition) __builtin_expect(!!(condition), 1)

namespace xclhost {

enum side { reader, writer };

// What an access does if the channel is empty or full.
enum class patience {
    none,
    forever,
    // It waits until no stage can go on. This is for ALLOW_EMPTY_HLS_STREAM_READS.
    until_deadlock
};

struct scheduler;
struct stage;
struct stamps;

// Stages that wait for the same thing, in the order in which they came.
struct stage_queue {
    stage *first = nullptr;
    // The link in the last stage, if there is one.
    stage **last = nullptr;

    XCLHOST_INLINE void take_all(stage_queue &other) {
        if (other.first) {
            (first ? *last : first) = other.first;
            last = other.last;
            other.first = nullptr;
        }
    }
};

// What the scheduler of stages shares with every access. A test bench does not use it.
template <class = void> struct __attribute__((visibility("hidden"))) shared_counters {
    // The serial number of the stage that is running. They start at 1.
    static uint64_t running;
    // How many items have been read or written, on all channels and ports.
    static uint64_t transfers;
    // The stages that can go on.
    static stage_queue ready;
};
template <class Type> stage_queue shared_counters<Type>::ready;
template <class Type> uint64_t shared_counters<Type>::running = 1;
template <class Type> uint64_t shared_counters<Type>::transfers = 0;
using counters = shared_counters<>;

// The part of a channel that does not depend on the type of its items.
struct channel {
    // How a depth is given in the source. The emulator knows these numbers.
    enum class family : uint32_t { stream, blocks, split_or_merge };

    // The stage that last used one side.
    struct end {
        uint64_t serial = 0;
        stage *user = nullptr;
        // See `stage::overlapping_region`.
        const void *overlapping_region = nullptr;
        stage_queue waiting;
        // For a round-robin split or merge, the channel that takes this side's next item.
        channel *successor = nullptr;
    };

    // Both counts only rise. An item's slot is its count modulo `slots`, which is a power of two.
    size_t read = 0, written = 0, slots = 0;
    // A write need not ask the scheduler while the channel holds fewer items than this.
    size_t room = 0;
    // Whether the scheduler must be told when an access ends.
    bool is_watched = true;
    end ends[2];
    scheduler *runner = nullptr;
    // The estimated cycles of its items, in a kernel that counts cycles.
    stamps *times = nullptr;

    // The depth that the source gives, or 0.
    size_t declared_depth = 0;
    // The most items that it may hold at present, and the most that it has held.
    size_t limit = 0, peak = 0;
    size_t item_size = 0;
    family kind = family::stream;
    // Whether several stages may use one side, as in a load-balancing split or merge.
    bool is_shared = false;
    // Whether it had to grow beyond its depth to end a deadlock that a card would have too.
    bool is_too_shallow = false;
    // Whether it grew only because stages that overlap on a card ran in order here.
    bool grew_for_order = false;
    // If it grew while nothing had read it: the writer's overlapping region, and the newest stage.
    const void *grew_in_region = nullptr;
    uint64_t grew_at_serial = 0;

    // The object through which the kernel's code reaches it.
    const void *object = nullptr;
    size_t object_size = 0;
    // Its name with any indices, what a pragma would call it, and `file:line` of its declaration.
    char name[96] = "", variable[96] = "";
    const char *declared_at = "";
    channel *older = nullptr, *newer = nullptr;

    virtual ~channel() {}
    virtual void double_slots() = 0;

    XCLHOST_INLINE size_t held() const { return written - read; }

    // Its name for a sentence.
    struct phrase {
        char text[sizeof name + 16];
    };
    phrase called() const {
        phrase result;
        snprintf(result.text, sizeof result.text, *name ? "the stream `%s`" : "an unnamed stream%s",
                 name);
        return result;
    }
};

// Something that a stage may touch. A stage waits for each earlier one that it conflicts with.
struct use {
    enum action : unsigned char {
        reads,
        writes,
        // One side of a stream.
        takes,
        gives,
        // Any side of any of the channels in an object. This conflicts with nothing.
        has_channels,
        // Any memory at all.
        anything
    };
    // How sure it is that a conflict is real.
    enum confidence : unsigned char {
        // The two stages may touch different memory.
        possible,
        // They touch the same memory, but a card may let them overlap.
        real,
        // On a card too, the reader starts only when the writer has ended.
        blocking
    };

    const volatile void *start;
    size_t size;
    action does;
    confidence level;
    const char *name;
};
using uses = std::initializer_list<use>;

// The code of a stage or a task.
struct work {
    void (*run)(void *closure);
    void *closure;
};

struct scheduler {
    virtual void open(channel &) = 0;
    // Takes ownership of a channel whose object is being destroyed.
    virtual void close(channel &) = 0;
    // Returns whether an item may now be read or written. If so, `end` follows the access, or for
    // an access that does not watch the channel, may be left out. With `patience::forever`, false
    // means that the caller has waited and must try again.
    virtual bool begin(channel &, side, patience) = 0;
    virtual void end(channel &, side) = 0;
    virtual bool is_ready(channel &, side) = 0;
    virtual size_t held(channel &) = 0;
    virtual size_t capacity(const channel &) = 0;
    // The same for a port, which is one end of a stream between kernels.
    virtual bool transfer(void *port, side, void *beat, size_t size, bool wait) = 0;
    virtual bool is_ready(void *port, side) = 0;
    virtual size_t held(void *port) = 0;
    // Runs `body` again and again, for ever.
    virtual void start_task(work body, uses) = 0;

  protected:
    ~scheduler() = default;
};

template <class Type> struct fifo final : channel {
    Type *items = nullptr;

    fifo() { item_size = sizeof(Type); }
    fifo(const fifo &) = delete;
    fifo &operator=(const fifo &) = delete;

    ~fifo() override {
        for (; read != written; read++) {
            oldest().~Type();
        }
        free(items);
    }

    Type &oldest() { return items[read & (slots - 1)]; }

    void double_slots() override {
        const size_t more = slots ? 2 * slots : 2;
        // Before C++17, `new` does not align a wide ap_int.
        Type *moved = static_cast<Type *>(aligned_alloc(alignof(Type), more * sizeof(Type)));
        if (!moved) {
            throw std::bad_alloc();
        }
        for (size_t count = read; count != written; count++) {
            Type &item = items[count & (slots - 1)];
            new (static_cast<void *>(moved + (count & (more - 1)))) Type(item);
            item.~Type();
        }
        free(items);
        items = moved;
        slots = more;
    }

    // `place` is the pointer by which the caller came here. A round-robin channel advances it.
    XCLHOST_INLINE bool pop(Type &value, patience wait, fifo *&place) {
        if (is_too_soon(reader, wait)) {
            return false;
        }
        while (!XCLHOST_USUALLY(ends[reader].serial == counters::running && read != written) &&
               !runner->begin(*this, reader, wait)) {
            if (wait != patience::forever) {
                return false;
            }
        }
        value = oldest();
        oldest().~Type();
        read++;
        finish(reader, place);
        return true;
    }

    XCLHOST_INLINE bool push(const Type &value, patience wait, fifo *&place) {
        if (is_too_soon(writer, wait)) {
            return false;
        }
        while (!XCLHOST_USUALLY(ends[writer].serial == counters::running && held() < room) &&
               !runner->begin(*this, writer, wait)) {
            if (wait != patience::forever) {
                return false;
            }
        }
        new (static_cast<void *>(items + (written & (slots - 1)))) Type(value);
        written++;
        finish(writer, place);
        return true;
    }

  private:
    // A non-blocking access may come in a cycle in which an item, or room for one, is not there
    // yet.
    XCLHOST_INLINE bool is_too_soon(side which, patience wait) {
        return wait == patience::none && times && !runner->is_ready(*this, which);
    }

    XCLHOST_INLINE void finish(side done, fifo *&place) {
        if (XCLHOST_USUALLY(!is_watched)) {
            counters::transfers++;
            counters::ready.take_all(ends[done == reader ? writer : reader].waiting);
            return;
        }
        if (channel *following = ends[done].successor) {
            place = static_cast<fifo *>(following);
        }
        runner->end(*this, done);
    }
};

} // namespace xclhost

#endif
