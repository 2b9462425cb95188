// Runs a kernel's stages side by side, with each stream at its depth. This is linked into a library
// whose dataflow regions the toolchain has split into stages. This file has what the worker calls.
#include "accesses.hpp"

namespace xclhost {
namespace {

void note_open_channels() {
    for (channel *queue = newest_channel; queue; queue = queue->older) {
        if ((all.worker->measures_streams && queue->written > 0) || queue->is_too_shallow) {
            all.found.note_stream(*queue, 0);
            queue->is_too_shallow = false;
        }
    }
}

bool is_first_launch = true;

// The kernel's static streams were made before it was known whether it has an estimate.
void stamp_lasting_channels() {
    for (channel *queue = newest_channel; queue; queue = queue->older) {
        queue->times = new stamps;
        queue->is_watched = true;
        // A static object's constructor may have used it already.
        for (const side which : {writer, reader}) {
            while (queue->times->ends[which].count !=
                   (which == reader ? queue->read : queue->written)) {
                queue->times->record(*queue, which);
            }
        }
    }
}

void launch(void (*kernel)(void **), void **values) {
    struct call {
        void (*kernel)(void **);
        void **values;
    } once = {kernel, values};
    const auto run = [](void *closure) {
        const call &made = *static_cast<call *>(closure);
        made.kernel(made.values);
    };
    if (all.worker->is_free_running) {
        run_round({run, &once});
    } else {
        all.begin_launch();
        if (is_timed() && is_first_launch) {
            stamp_lasting_channels();
        }
        is_first_launch = false;
        run(&once);
        if (has_tasks) {
            let_others_finish(nullptr);
        }
        for (channel *queue = newest_channel; is_timed() && queue; queue = queue->older) {
            queue->times->report(*queue);
        }
    }
    if (all.worker->measures_streams || all.found.has_noted_deadlock() ||
        the_stage_scheduler.has_shallow_streams) {
        note_open_channels();
        all.found.report(*all.worker);
        the_stage_scheduler.has_shallow_streams = false;
    }
}

void await_launch() {
    if (has_tasks) {
        all.wait_outside(stage::status::between_launches);
    }
}

void describe_stages() {
    for (const stage *one : all.stages) {
        stage_state state;
        if (describe(*one, state)) {
            all.worker->describe_stage(&state);
        }
    }
}

bool is_stack_guard(uintptr_t address) { return all.running->context.guards(address); }

} // namespace
} // namespace xclhost

extern "C" {

xclhost::scheduler *xclhost_stage_scheduler() { return &xclhost::the_stage_scheduler; }

const xclhost::stage_controls *xclhost_attach_stages_1(const xclhost::stage_services *worker) {
    using namespace xclhost;
    static const stage_controls controls = {launch, await_launch, describe_stages, is_stack_guard};
    all.worker = worker;
    return &controls;
}

} // extern "C"
