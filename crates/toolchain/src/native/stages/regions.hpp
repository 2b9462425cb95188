// The life of a stage: a region adds it, it waits for the earlier stages that it conflicts with, it
// runs, and its stack is used again.
#ifndef XCLHOST_REGIONS_HPP
#define XCLHOST_REGIONS_HPP

#include "turns.hpp"

namespace xclhost {
namespace {

// The most stages at one time. Each takes two of the 65,530 mappings that Linux gives a process.
constexpr size_t max_stages = 30000;

stage_queue unused_stages;
uint64_t newest_serial = 1;

void add_lag(stage &one, int count) {
    one.lags += count;
    all.lags += count;
}

XCLHOST_COLD void warn_of_overlap(const stage &earlier, const use &one, const use &other) {
    char what[400];
    if (one.does == use::anything || other.does == use::anything) {
        snprintf(what, sizeof what,
                 "needs the stages `%s` and `%s` to run side by side. xclhost cannot tell which "
                 "memory `%s` uses; if they share any, the results may depend on timing",
                 earlier.name, all.running->name,
                 one.does == use::anything ? earlier.name : all.running->name);
        warn(what);
    } else if (strcmp(one.name, other.name) == 0) {
        // Pointers with other names, to which the host has given one buffer, overlap on a card too.
        snprintf(
            what, sizeof what,
            "needs the stages `%s` and `%s` to run side by side, although both may use `%s`, so "
            "its results may depend on timing",
            earlier.name, all.running->name, one.name);
        warn(what);
    }
}

// Makes the running stage wait for each of a region's stages, up to `end`, that conflicts with it.
void follow_conflicts(const region &within, const stage *end, const use *first, const use *last) {
    stage &self = *all.running;
    for (;;) {
        self.predecessor = nullptr;
        for (stage *earlier = within.first; earlier != end; earlier = earlier->newer) {
            for (const use &theirs : earlier->touches) {
                for (const use *ours = first; ours != last; ours++) {
                    if (!conflict(theirs, *ours)) {
                        continue;
                    }
                    const use::confidence level = confidence_of(theirs, *ours);
                    if (level == use::possible && self.ignores_possible_conflicts) {
                        warn_of_overlap(*earlier, theirs, *ours);
                    } else if (!self.predecessor || level >= self.conflict) {
                        self.predecessor = earlier;
                        self.conflict = level;
                        self.shared = ours->does == use::anything ? theirs.name : ours->name;
                    }
                }
            }
        }
        if (!self.predecessor) {
            self.ignores_possible_conflicts = false;
            return;
        }
        const int lag = self.conflict != use::blocking;
        add_lag(self, lag);
        push(self.predecessor->followers, self);
        all.suspend(stage::status::following);
        add_lag(self, -lag);
    }
}

void end_stage(stage &self) {
    region &within = *self.owner;
    (self.older ? self.older->newer : within.first) = self.newer;
    (self.newer ? self.newer->older : within.last) = self.older;
    all.wake_all(self.followers);
    stage &parent = *within.parent;
    if (!within.first && parent.state == stage::status::joining && parent.joined == &within) {
        all.make_ready(parent);
    }
    push(unused_stages, self);
    all.suspend(stage::status::unused);
}

// The outermost function on each stack. It runs one stage after another.
[[noreturn]] void run_stages() {
    stage &self = *all.running;
    self.context.arrive();
    for (;;) {
        while (self.is_task) {
            run_round(self.body);
        }
        follow_conflicts(*self.owner, &self, self.touches.begin(), self.touches.end());
        self.body.run(self.body.closure);
        end_stage(self);
    }
}

stage &new_stage(const char *name, uses touched, work body, const void *code) {
    if (!unused_stages.first) {
        if (all.stages.count == max_stages) {
            fail("has more than 30,000 dataflow stages at once, which is the most that can be run");
        }
        stage *made = new stage;
        made->context.create(run_stages, all.stages.count);
        all.stages.add(made);
        push(unused_stages, *made);
    }
    stage &one = pop(unused_stages);
    one.serial = ++newest_serial;
    one.name = name;
    one.body = body;
    one.code = code;
    one.owner = nullptr;
    one.has_had_regions = false;
    one.clock = all.running->clock;
    one.clock.task_row = 0;
    one.touches.count = 0;
    for (const use &each : touched) {
        one.touches.add(each);
    }
    all.make_ready(one);
    return one;
}

} // namespace

region::region(const void *loop) : parent(all.running) {
    const bool repeats = parent->is_endless || all.worker->is_free_running;
    overlapping_region = parent->overlapping_region ? parent->overlapping_region
                         : repeats                  ? static_cast<const void *>(parent)
                                                    : loop;
    parent->has_had_regions = true;
    // Until the region is joined, some of its stages may not have been added.
    add_lag(*parent, 1);
}

void region::add_stage(const char *name, uses touched, work body) {
    stage &one = new_stage(name, touched, body, XCLHOST_CALLER);
    one.owner = this;
    one.is_endless = parent->is_endless;
    one.overlapping_region = overlapping_region;
    one.older = last;
    one.newer = nullptr;
    (last ? last->newer : first) = &one;
    last = &one;
}

void region::wait_for(uses touched) {
    parent->code = XCLHOST_CALLER;
    follow_conflicts(*this, nullptr, touched.begin(), touched.end());
}

void region::wait_for_all() {
    if (first) {
        parent->joined = this;
        all.suspend(stage::status::joining);
    }
}

void region::join() {
    if (is_open) {
        is_open = false;
        add_lag(*parent, -1);
    }
    wait_for_all();
}

in_order::in_order() { add_lag(*all.running, 1); }
in_order::~in_order() { add_lag(*all.running, -1); }

} // namespace xclhost

#endif
