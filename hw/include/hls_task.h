// hls::task for simulation: a thread that calls a function for ever.
#ifndef XCLHOST_HLS_TASK_H
#define XCLHOST_HLS_TASK_H

#include <functional>
#include <thread>
#include <type_traits>
#include <utility>

#include "hls_stream.h"

// A compute unit uses the same thread for every launch, so its tasks are started only once.
#define hls_thread_local thread_local

namespace hls {

class task {
  public:
    task() = default;

    template <class Function, class... Arguments>
    task(Function function, Arguments &&...arguments) {
        (*this)(function, std::forward<Arguments>(arguments)...);
    }

    // Starts the task, unless it has started.
    template <class Function, class... Arguments>
    void operator()(Function function, Arguments &&...arguments) {
        if (!started) {
            started = true;
            xclhost::has_tasks() = true;
            std::thread(repeat, std::bind(function, held<Arguments>(arguments)...)).detach();
        }
    }

  private:
    // An argument that cannot be copied, such as a stream, is passed by reference. Others are
    // passed by value.
    template <class T, class Plain = typename std::decay<T>::type>
    using held = typename std::conditional<std::is_copy_constructible<Plain>::value, Plain,
                                           std::reference_wrapper<Plain>>::type;

    static void repeat(const std::function<void()> &body) {
        xclhost::is_task() = true;
        if (xclhost::card()) {
            xclhost::card()->task_begins();
        }
        for (;;) {
            body();
            xclhost::tried(false);
        }
    }

    bool started = false;
};

} // namespace hls

#endif
