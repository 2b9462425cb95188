// Decides which stage runs next, and what to do when none can.
//
// All the stages share one thread. Each runs until it must wait, and they take turns in the order
// in which they became ready, so the same input gives the same run. A deadlock needs no timer: it
// is when no stage is ready, and none waits on a port.
#ifndef XCLHOST_DISPATCHER_HPP
#define XCLHOST_DISPATCHER_HPP

#include "findings.hpp"
#include "wait_graph.hpp"

namespace xclhost {

class dispatcher {
  public:
    stage top;
    stage *running = &top;
    // Every stage that there has been. Those that have ended are used again.
    list<stage *> stages;
    // The sum of all the stages' `lags`.
    unsigned lags = 0;
    // The constructors of the kernel's static objects run before the worker attaches.
    const stage_services unattached = {};
    const stage_services *worker = &unattached;
    findings found;
    // How many times stages have gone round without waiting.
    unsigned steps = 0;

    dispatcher() {
        stages.add(&top);
        if (XCLHOST_IS_TIMED) {
            xclhost_timing::running = &top.clock;
        }
    }

    // The turns that stages get must not depend on earlier launches.
    void begin_launch() { switches = steps = 0; }

    void make_ready(stage &one) {
        one.state = stage::status::ready;
        push(counters::ready, one);
    }

    void wake_all(stage_queue &queue) {
        while (queue.first) {
            make_ready(pop(queue));
        }
    }

    // Runs other stages until this one is ready again.
    __attribute__((always_inline)) void suspend(stage::status state) {
        stage &self = *running;
        self.state = state;
        if (++switches % port_interval == 0) {
            prevent_starvation();
        }
        while (!counters::ready.first) {
            find_work();
        }
        stage &next = choose_next();
        if (&next != &self) {
            self.context.switch_to(next.context);
        }
    }

    // Whether the running stage can stop with no more than a switch to `choose_next()`.
    XCLHOST_INLINE bool take_quick_turn() {
        const bool is_quick = counters::ready.first && (switches + 1) % port_interval != 0;
        switches += is_quick;
        return is_quick;
    }

    XCLHOST_INLINE stage &choose_next() {
        stage &next = pop(counters::ready);
        next.state = stage::status::ready;
        next.awaited = nullptr;
        running = &next;
        counters::running = next.serial;
        if (XCLHOST_IS_TIMED) {
            xclhost_timing::running = &next.clock;
        }
        return next;
    }

    // Lets the stages that are ready have a turn.
    __attribute__((noinline)) void yield() {
        wake_ports();
        push(counters::ready, *running);
        suspend(stage::status::ready);
    }

    // Lets the other stages run until none is ready.
    __attribute__((noinline)) void pause() {
        push(pollers, *running);
        suspend(stage::status::polling);
    }

    // Waits for the running stage's port, or for a launch.
    __attribute__((noinline)) void wait_outside(stage::status state) {
        push(outside, *running);
        suspend(state);
    }

    void note_poll_of_port() { has_polled_port = true; }

    static bool can_grow(const channel &queue, const stage &by) {
        // A stage that never ends would otherwise fill the machine's memory.
        return queue.limit * queue.item_size < (by.is_endless ? 16ull << 20 : 4ull << 30);
    }

    // Doubles a stream that is full through no fault of the design.
    void grow_for_order(channel &queue) {
        queue.grew_for_order = true;
        set_limit(queue, 2 * queue.limit);
    }

  private:
    // How many switches pass between looks at the ports, and between turns for stages that poll,
    // while other stages are always ready.
    static constexpr uint64_t port_interval = 256, poller_interval = 1 << 16;
    // With clocks, a poll that has its turn too soon gives a wrong answer. So it is a last resort.
    static constexpr uint64_t timed_poller_interval = 1 << 24;
    // After this many polls with no transfer, a deadlock among the other stages is looked for.
    static constexpr uint64_t polls_before_search = 64;
    // After this many, a stage stops waiting for one with which it only may share memory.
    static constexpr uint64_t polls_before_overlap = 1 << 18;
    // After this many, the stages that poll are taken to be waiting too.
    static constexpr uint64_t polls_before_deadlock = 1 << 24;
    // How far a stream is deepened if that is unlikely to help.
    static constexpr size_t doubtful_limit = 1 << 16;

    // Which streams may be deepened beyond their depth.
    enum class scope {
        // Those that a card would not be stuck on.
        excused,
        // Also those whose writers nothing else can free.
        certain,
        any
    };

    __attribute__((noinline)) void prevent_starvation() {
        wake_ports();
        if (is_timed() && pollers.first) {
            wake_overtaken_poller();
        }
        if (switches % (is_timed() ? timed_poller_interval : poller_interval) == 0) {
            wake_all(pollers);
        }
    }

    // The stage whose poll has the earliest cycle, or without a clock, the one that came first.
    stage &next_poller() const {
        stage *earliest = pollers.first;
        for (stage *one = earliest; is_timed() && one; one = one->next) {
            earliest = one->polled_at < earliest->polled_at ? one : earliest;
        }
        return *earliest;
    }

    void wake_poller(stage &one) {
        if (&one == pollers.first) {
            pop(pollers);
        } else {
            remove(pollers, one);
        }
        make_ready(one);
    }

    // A poll can be answered once every stage that can go on is past its cycle.
    void wake_overtaken_poller() {
        stage &earliest = next_poller();
        bool is_overtaken =
            running->state != stage::status::ready || running->clock.now > earliest.polled_at;
        for (const stage *one = counters::ready.first; one; one = one->next) {
            is_overtaken &= one->clock.now > earliest.polled_at;
        }
        if (is_overtaken && counters::ready.first && &earliest != running) {
            wake_poller(earliest);
        }
    }

    // Whether a poll is only behind what other stages have done or will do, and so is not idle.
    bool is_catching_up(const stage &poller) {
        for (const stage *one = pollers.first; one && !has_horizon; one = one->next) {
            idle_from = one->polled_at > idle_from ? one->polled_at : idle_from;
        }
        has_horizon = true;
        return poller.polled_at < idle_from;
    }

    bool wake_ports() {
        stage_queue all = outside;
        outside = {};
        bool any = false;
        while (all.first) {
            stage &one = pop(all);
            if (one.state == stage::status::on_port
                    ? card()->is_ready(one.port, one.which == writer)
                    : worker->has_launch()) {
                make_ready(one);
                any = true;
            } else {
                push(outside, one);
            }
        }
        return any;
    }

    // No stage is ready. This makes one ready, or waits a while, or ends the kernel.
    __attribute__((noinline)) void find_work() {
        if (counters::transfers != transfers_seen) {
            transfers_seen = counters::transfers;
            end_idle_polls();
        }
        if (wake_ports()) {
            return;
        }
        if (pollers.first) {
            return resume_poller();
        }
        if (!outside.first) {
            if (!deepen(scope::any, false) && !give_up_a_wait()) {
                report_deadlock();
            }
        } else if (!lift_trial_limits() && !(count_full() > 0 && deepen(scope::certain, false))) {
            wait_for_card(standstill::all_wait);
        }
    }

    void end_idle_polls() {
        if (idle_polls > 0) {
            card()->task_tried(true);
        }
        idle_polls = 0;
        has_polled_port = has_horizon = false;
    }

    // A poll is answered only when every stage that can go on has done so.
    void resume_poller() {
        if (lift_trial_limits() ||
            (lags > 0 && count_full() > 0 && deepen(scope::excused, false))) {
            return;
        }
        if (is_timed() && is_catching_up(next_poller())) {
            return wake_poller(next_poller());
        }
        idle_polls++;
        if (idle_polls == polls_before_search) {
            only_endless_ones_poll = true;
            for (const stage *one = pollers.first; one; one = one->next) {
                only_endless_ones_poll &= one->is_endless || worker->is_free_running;
            }
            if (repeat_last_choice() || (count_full() > 0 && deepen(scope::certain, false))) {
                return;
            }
        }
        const bool is_closed = !outside.first && !has_polled_port && !worker->is_free_running;
        if (idle_polls % polls_before_overlap == 0 && is_closed && release_a_follower()) {
            return;
        }
        if (idle_polls == polls_before_deadlock && is_closed && deepen(scope::any, true)) {
            return;
        }
        if (idle_polls >= polls_before_search) {
            wait_for_card(only_endless_ones_poll ? standstill::only_endless_ones_poll
                                                 : standstill::some_poll);
        }
        wake_poller(next_poller());
    }

    void wait_for_card(decltype(standstill::kind) kind) {
        port_waits.count = 0;
        for (const stage *one = outside.first; one; one = one->next) {
            if (one->state == stage::status::on_port) {
                port_waits.add({one->port, one->which == writer});
            }
        }
        const standstill state = {kind, lags > 0, smallest_full, port_waits.items,
                                  port_waits.count};
        if (worker->wait(&state)) {
            deepen(scope::any, false);
        }
    }

    // Counts the stages that wait to write a stream that could grow, and notes the smallest.
    size_t count_full() {
        size_t count = 0;
        smallest_full = 0;
        for (const stage *one : stages) {
            if (waits_to_write(*one) && can_grow(*one->awaited, *one)) {
                const size_t limit = one->awaited->limit;
                smallest_full = count++ == 0 || limit < smallest_full ? limit : smallest_full;
            }
        }
        return count;
    }

    static bool waits_to_write(const stage &one) {
        return one.state == stage::status::on_channel && one.which == writer;
    }

    void set_limit(channel &queue, size_t limit) {
        queue.limit = limit;
        wake_all(queue.ends[writer].waiting);
    }

    // To measure the depth that a stream needs, it starts with a trial limit below its depth, which
    // rises only at a deadlock. This gives the full ones their whole depth.
    bool lift_trial_limits() {
        if (!worker->measures_streams) {
            return false;
        }
        for (const stage *one : stages) {
            if (waits_to_write(*one) && one->awaited->limit < depth_of(*one->awaited)) {
                set_limit(*one->awaited, depth_of(*one->awaited));
            }
        }
        return counters::ready.first;
    }

    // Makes room in one full stream. Returns false if there is none within `allowed`.
    XCLHOST_COLD bool deepen(scope allowed, bool polls_are_waits) {
        if (allowed != scope::excused && repeat_last_choice()) {
            return true;
        }
        // A stage that waits on a port brings the kernel here for each item, in the same few
        // states.
        const uint64_t state = fingerprint();
        uint64_t &fruitless = fruitless_searches[state % remembered];
        if (allowed != scope::any && fruitless == state + static_cast<int>(allowed)) {
            return false;
        }
        const wait_graph graph(stages, polls_are_waits);
        blocked_writer on_trial, at_depth;
        for (stage *one : stages) {
            if (!graph.waits_to_write(*one) || !can_grow(*one->awaited, *one)) {
                continue;
            }
            const blocked_writer blocked = graph.examine(*one);
            const channel &queue = blocked.queue();
            if (blocked.is_excused) {
                grow_for_order(blocked.queue());
                return true;
            }
            const bool is_doubtful = blocked.rank == blocked_writer::is_held_up;
            if (allowed == scope::excused || (is_doubtful && queue.limit >= doubtful_limit) ||
                (allowed == scope::certain && (blocked.may_be_freed || is_doubtful))) {
                continue;
            }
            blocked_writer &best = queue.limit < depth_of(queue) ? on_trial : at_depth;
            best = blocked.is_better_than(best) ? blocked : best;
        }
        const bool tries_first =
            on_trial.writer && (!at_depth.writer || on_trial.rank <= at_depth.rank);
        if (!tries_first && lift_trial_limits()) {
            return true;
        }
        const blocked_writer &chosen = tries_first ? on_trial : at_depth;
        if (!chosen.writer) {
            fruitless = state + static_cast<int>(allowed);
            return false;
        }
        if (!tries_first) {
            blame(chosen.queue(), *chosen.writer);
        }
        if (chosen.rank != blocked_writer::is_held_up || outside.first || pollers.first) {
            choices[state % remembered] = {state, chosen.writer};
        }
        // One item at a time, so that it ends at just the depth that is needed.
        set_limit(chosen.queue(), chosen.queue().limit + 1);
        return true;
    }

    void blame(channel &queue, const stage &by) {
        found.note_deadlock(stages);
        queue.is_too_shallow = true;
        if (!queue.ends[reader].user) {
            queue.grew_in_region = by.overlapping_region;
            queue.grew_at_serial = 0;
            for (const stage *one : stages) {
                queue.grew_at_serial =
                    one->serial > queue.grew_at_serial ? one->serial : queue.grew_at_serial;
            }
        }
    }

    // A stream that is a million items short deadlocks a million times, in the same few states.
    bool repeat_last_choice() {
        const uint64_t state = fingerprint();
        const choice &last = choices[state % remembered];
        if (last.state != state || !last.writer || !last.writer->awaited) {
            return false;
        }
        channel &queue = *last.writer->awaited;
        if (!(queue.is_too_shallow || queue.limit < depth_of(queue)) ||
            queue.held() < queue.limit || !can_grow(queue, *last.writer)) {
            return false;
        }
        set_limit(queue, queue.limit + 1);
        return true;
    }

    // A hash of what every stage waits for.
    uint64_t fingerprint() const {
        uint64_t hash = lags;
        for (const stage *one : stages) {
            const bool is_on_channel = one->state == stage::status::on_channel;
            const auto awaited =
                reinterpret_cast<uintptr_t>(is_on_channel ? one->awaited : nullptr);
            hash = (hash ^ one->serial << 4 ^ static_cast<int>(one->state)) * 0x9e3779b97f4a7c15;
            hash =
                (hash ^ hash >> 32 ^ awaited ^ (is_on_channel && one->which)) * 0x9e3779b97f4a7c15;
            hash ^= hash >> 32;
        }
        return hash;
    }

    // Starts a stage that waits for an earlier one only because they may share memory.
    XCLHOST_COLD bool release_a_follower() {
        for (stage *one : stages) {
            if (one->state == stage::status::following && one->conflict == use::possible) {
                one->ignores_possible_conflicts = true;
                remove(one->predecessor->followers, *one);
                make_ready(*one);
                return true;
            }
        }
        return false;
    }

    // Ends a wait that need not last for ever, if there is one.
    XCLHOST_COLD bool give_up_a_wait() {
        if (release_a_follower()) {
            return true;
        }
        for (stage *one : stages) {
            if (one->state == stage::status::on_channel && !one->is_endless &&
                one->waits == patience::until_deadlock) {
                one->waits = patience::none;
                remove(one->awaited->ends[reader].waiting, *one);
                make_ready(*one);
                return true;
            }
        }
        return false;
    }

    [[noreturn]] XCLHOST_COLD void report_deadlock() {
        size_t waiting = 0;
        stage_state state;
        for (const stage *one : stages) {
            waiting += describe(*one, state);
        }
        if (waiting == 1 && running == &top && top.which == reader) {
            char what[200];
            snprintf(what, sizeof what,
                     "read %s while it was empty, which in hardware waits for ever",
                     top.awaited->called().text);
            fail(what);
        }
        for (const stage *one : stages) {
            if (describe(*one, state)) {
                worker->describe_stage(&state);
            }
        }
        worker->report_deadlock();
        abort();
    }

    struct choice {
        uint64_t state;
        stage *writer;
    };
    static constexpr size_t remembered = 251;

    stage_queue pollers, outside;
    uint64_t switches = 0, transfers_seen = 0, idle_polls = 0;
    bool has_polled_port = false, only_endless_ones_poll = false;
    // The latest cycle that was polled in when the last item moved, if `has_horizon`.
    xclhost_timing::cycles idle_from = 0;
    bool has_horizon = false;
    size_t smallest_full = 0;
    list<port_wait> port_waits;
    choice choices[remembered] = {};
    uint64_t fruitless_searches[remembered] = {};
};

} // namespace xclhost

#endif
