// hls::stream for simulation.
//
// Inside a kernel a stream has no bound, so that the stages of a dataflow region can run one after
// another. A kernel's stream argument is a port of the emulated card, and has its link's depth.
#ifndef XCLHOST_HLS_STREAM_H
#define XCLHOST_HLS_STREAM_H
// These are the include guards of AMD's header. A project's own copy of it is then skipped.
#define X_HLS_STREAM_SIM_H
#define X_HLS_STREAM_H

// Kernels written for Vitis count on its header to include these.
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <iostream>
#include <limits>
#include <mutex>
#include <queue>
#include <sstream>
#include <string>
#include <vector>

#include "xclhost_beat.h"
#include "xclhost_runtime.h"

namespace xclhost {

inline bool &is_task() {
    static thread_local bool task = false;
    return task;
}

inline std::atomic<bool> &has_tasks() {
    static std::atomic<bool> any(false);
    return any;
}

inline bool tried(bool achieved) {
    if (has_tasks().load(std::memory_order_relaxed) && is_task() && card()) {
        card()->task_tried(achieved);
    }
    return achieved;
}

// The part of a stream inside a kernel that does not depend on its type.
struct channel {
    std::string name;
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<void *> waits;

    std::string called() const {
        return name.empty() ? "an unnamed stream" : "the stream `" + name + "`";
    }

    void wait(std::unique_lock<std::mutex> &lock, bool to_write) {
        const std::string stream = called();
        waits.push_back(card() ? card()->wait_begins(stream.c_str(), to_write) : nullptr);
        changed.wait(lock);
    }

    void wake() {
        if (waits.empty()) {
            return;
        }
        for (void *one : waits) {
            if (one) {
                card()->wait_ends(one);
            }
        }
        waits.clear();
        changed.notify_all();
    }
};

} // namespace xclhost

namespace hls {

template <class T, int Depth = 0> class stream;

template <class T> class stream<T, 0> {
  public:
    using value_type = T;

    stream() : inner(new fifo) {}
    stream(const char *name) : stream() { set_name(name); }
    stream(const std::string &name) : stream(name.c_str()) {}
    stream(const stream &) = delete;
    stream &operator=(const stream &) = delete;

    ~stream() {
        if (const std::size_t left = xclhost_port ? 0 : size()) {
            const char *noun = left == 1 ? " item in " : " items in ";
            xclhost::warn(("left " + std::to_string(left) + noun + inner->called()).c_str());
        }
        // Tasks are never stopped, so one may still be waiting on this stream.
        if (!xclhost::has_tasks()) {
            delete inner;
        }
    }

    void set_name(const char *name) {
        if (inner && name) {
            inner->name = name;
        }
    }

    T read() {
        T value = T();
        read(value);
        return value;
    }

    void read(T &value) {
#ifdef ALLOW_EMPTY_HLS_STREAM_READS
        if (!xclhost_port && !xclhost::has_tasks() && empty()) {
            xclhost::warn(("read " + inner->called() + " while it was empty").c_str());
            value = T();
            return;
        }
#endif
        pop(value, true);
    }

    bool read_nb(T &value) { return pop(value, false); }
    void write(const T &value) { push(value, true); }
    bool write_nb(const T &value) { return push(value, false); }
    void operator>>(T &value) { read(value); }
    void operator<<(const T &value) { write(value); }

    // In hardware these fix the order of two accesses. Here, accesses happen in program order
    // anyway.
    bool read_dep(T &value, volatile bool flag) {
        read(value);
        return flag;
    }
    bool write_dep(const T &value, volatile bool flag) {
        write(value);
        return flag;
    }

    bool empty() const {
        if (xclhost_port) {
            return !xclhost::card()->is_ready(xclhost_port, false);
        }
        return size() == 0 && !xclhost::tried(false);
    }

    bool full() const {
        if (xclhost_port) {
            return !xclhost::card()->is_ready(xclhost_port, true);
        }
        return is_ahead(size()) && !xclhost::tried(false);
    }

    std::size_t size() const {
        if (xclhost_port) {
            return xclhost::card()->held(xclhost_port);
        }
        std::lock_guard<std::mutex> lock(inner->mutex);
        return inner->items.size();
    }

    std::size_t capacity() const {
        return xclhost_port ? xclhost::card()->depth(xclhost_port)
                            : std::numeric_limits<int>::max();
    }

  private:
    struct fifo : xclhost::channel {
        std::deque<T> items;
    };

    // A task that only produces would otherwise fill the machine's memory.
    static bool is_ahead(std::size_t held) {
        return held >= (64u << 20) / sizeof(T) && xclhost::is_task();
    }

    bool pop(T &value, bool wait) {
        if (xclhost_port) {
            typename xclhost::carried<T>::type beat;
            if (!xclhost::card()->read(xclhost_port, &beat, sizeof beat, wait)) {
                return false;
            }
            xclhost::carried<T>::unpack(beat, value);
            return true;
        }
        std::unique_lock<std::mutex> lock(inner->mutex);
        while (inner->items.empty()) {
            if (!wait) {
                lock.unlock();
                return xclhost::tried(false);
            }
            inner->wait(lock, false);
        }
        value = inner->items.front();
        inner->items.pop_front();
        inner->wake();
        return xclhost::tried(true);
    }

    bool push(const T &value, bool wait) {
        if (xclhost_port) {
            typename xclhost::carried<T>::type beat = {};
            xclhost::carried<T>::pack(value, beat);
            return xclhost::card()->write(xclhost_port, &beat, sizeof beat, wait);
        }
        std::unique_lock<std::mutex> lock(inner->mutex);
        while (is_ahead(inner->items.size())) {
            if (!wait) {
                lock.unlock();
                return xclhost::tried(false);
            }
            inner->wait(lock, true);
        }
        inner->items.push_back(value);
        inner->wake();
        return xclhost::tried(true);
    }

    // The card constructs a kernel's stream arguments itself, as a port followed by a null pointer.
    // So these two members are part of the image format. It also means that a class which only
    // wraps a stream can be an argument.
    void *xclhost_port = nullptr;
    fifo *inner;
};

// The depth matters only to synthesis.
template <class T, int Depth> class stream : public stream<T, 0> {
  public:
    using stream<T, 0>::stream;
};

} // namespace hls

#endif
