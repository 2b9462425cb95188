// How the running stage lets the others have a turn, when it polls or has run for long.
#ifndef XCLHOST_TURNS_HPP
#define XCLHOST_TURNS_HPP

#include "dispatcher.hpp"

#define XCLHOST_CALLER __builtin_return_address(0)

namespace xclhost {
namespace {

// How many times a stage may go round without waiting, before the others get a turn.
constexpr unsigned longest_turn = 64;
// How long a poll waits for an answer while other stages are making progress.
constexpr unsigned rounds_per_poll = 16;
// The most polls that one stage is taken to make in a cycle.
constexpr unsigned polls_per_cycle = 1024;
// The most cycles that a loop which only polls is taken to need for an iteration.
constexpr unsigned longest_idle_iteration = 8;

// The kernel's own static objects may hold streams and tasks, so this is made before them. It is
// never destroyed.
dispatcher all __attribute__((init_priority(101)));

// Counts one step of a stage that has not had to wait.
void take_turns() {
    if (++all.steps % longest_turn == 0) {
        all.yield();
    }
}

// Code that has no schedule does not move its stage's clock. A stage that polls in such code would
// otherwise stay in one cycle for ever.
void note_poll(stage &self) {
    self.repeated_polls = self.clock.now == self.clock_at_poll ? self.repeated_polls + 1 : 0;
    self.clock.now += self.repeated_polls > polls_per_cycle;
    self.clock_at_poll = self.clock.now;
}

// The time between two polls that fail counts as waiting, unless there was work in it.
void note_failed_poll(xclhost_timing::clock &own, side which) {
    if (own.idle_since && own.now - own.idle_since <= longest_idle_iteration) {
        own.stalls[which] += own.now - own.idle_since;
    }
    own.idle_since = own.now;
}

// `cycle` is when the stage looks again. By default that is after all that has happened so far.
void pause_at(const void *code, channel *queue, side which, xclhost_timing::cycles cycle = 0) {
    stage &self = *all.running;
    if (is_timed()) {
        const xclhost_timing::cycles horizon = xclhost_timing::horizon + 1;
        self.polled_at = cycle ? cycle : self.polled_at >= horizon ? self.polled_at + 1 : horizon;
    }
    self.code = code;
    self.awaited = queue;
    self.which = which;
    all.pause();
}

// Lets the other stages run until `is_done`, or until they stop making progress.
template <class Test> bool poll(const void *code, channel *queue, side which, Test is_done) {
    for (unsigned round = 0; round < rounds_per_poll; round++) {
        const uint64_t before = counters::transfers;
        pause_at(code, queue, which);
        if (is_done()) {
            return true;
        }
        if (counters::transfers == before) {
            break;
        }
    }
    return false;
}

void let_others_finish(const void *code) {
    poll(code, nullptr, reader, [] { return false; });
}

// Calls a task or a free-running kernel once, and then lets the others run if it did nothing.
void run_round(work body) {
    const uint64_t before = counters::transfers;
    body.run(body.closure);
    if (counters::transfers == before) {
        const bool has_clock = is_timed() && all.running->clock.task_row;
        pause_at(all.running->code, nullptr, reader, has_clock ? all.running->clock.now + 1 : 0);
    } else {
        take_turns();
    }
}

} // namespace
} // namespace xclhost

#endif
