#include "probe/cuda/sampling_wish.h"

#include "probe/cuda/calls.h"
#include "probe/cuda/guest.h"
#include "probe/gaps.h"
#include "probe/samples.h"

#define BUDGET_SHARE 0.5
#define GPU_SLOWDOWN 0.007 /* of a sampled kernel on an H100, at any period */
/* Opening a sampler costs about 100 ms, so a turn goes on until it was worth that. */
enum { SAMPLES_A_TURN = 200000 };

static _Atomic int64_t began, spent, turn_lacks;

static bool budget_allows(double budget, int64_t now) {
    return !budget || turn_lacks > 0 ||
           (double)spent <= budget * BUDGET_SHARE * (double)(now - began);
}

sampling_wish wish_now(void) {
    const control *joined = atomic_load(&probe.session);
    const settings *chosen = &joined->chosen;
    if (guest_is_tracing() || !chosen->pc.on)
        return SAMPLERS_CLOSED;
    bool traces = atomic_load(&traces_launches);
    if (samples_in_region() && traces && !tracing_is_paused())
        return SAMPLERS_STARTED;
    if (!traces)
        return SAMPLERS_CLOSED;
    if (chosen->pc.when == PC_IN_REGIONS)
        return SAMPLERS_STOPPED;
    int64_t now = now_ns();
    bool wanted = now < atomic_load(&joined->deep_until) ||
                  (chosen->pc.when == PC_ALWAYS && budget_allows(chosen->budget, now));
    return wanted ? SAMPLERS_STARTED : SAMPLERS_STOPPED;
}

void wish_begin_recording(void) {
    began = now_ns();
    spent = turn_lacks = 0;
}

void wish_set_turn(bool is_on) {
    turn_lacks = is_on ? SAMPLES_A_TURN : 0;
}

void wish_charge(int64_t job_ns, int64_t sampled_ns, uint64_t samples) {
    spent += job_ns + (int64_t)(GPU_SLOWDOWN * (double)sampled_ns);
    turn_lacks -= (int64_t)samples;
}
