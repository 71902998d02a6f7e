#include "recorder/idle_options.h"

#include "base/units.h"
#include "recorder/request.h"
#include <stdio.h>
#include <string.h>

#define BIT(number) (UINT64_C(1) << (number))
/* All that a backend writes, but for what it says of itself. */
#define GPU_ACTIVITY                               \
    ((BIT(RECORD_TYPE_COUNT) - BIT(RECORD_CALL)) & \
     ~(BIT(RECORD_LOOK) | BIT(RECORD_GAP) | BIT(RECORD_WINDOW)))

typedef struct {
    const char *options[5]; /* the starts of their names */
    bool is_on;
    uint64_t needed; /* any of these events; with the next, only if GPU work is not enough */
    const char *lack;
} gpu_feature;

static void list_given(const settings *chosen, const gpu_feature *feature, char *list,
                       size_t size) {
    for (int i = 0; option_name(i); i++)
        for (const char *const *start = feature->options; *start; start++)
            if (chosen->given & BIT(i) && !strncmp(option_name(i), *start, strlen(*start)))
                snprintf(list + strlen(list), size - strlen(list), "%s--%s", *list ? ", " : "",
                         option_name(i));
}

static void note_idle_gpu_options(recorder *rec, uint64_t seen) {
    const settings *chosen = &rec->chosen;
    const gpu_feature features[] = {
        {{"mode", "budget", "deep-window", "measure"}, .is_on = true},
        {{"hang-timeout", "kill-on-hang"}, .is_on = chosen->hang_timeout},
        {{"backend"}, .is_on = chosen->backend == BACKEND_CUDA || chosen->backend == BACKEND_ROCM},
        {{"counters"}, .is_on = true},
        {{"stacks"}, .is_on = chosen->stacks},
        {{"pc-"},
         true,
         chosen->pc.when == PC_ALWAYS ? 0 : BIT(RECORD_SAMPLES),
         "no samples were taken at the times that --pc-when names"},
        {{"allocations"}, true, BIT(RECORD_MEMORY), "no allocation of GPU memory was seen"},
        {{"graph-scopes"},
         chosen->graph_scopes,
         BIT(RECORD_NODE),
         "no CUDA graph was captured in a scope"},
    };
    char idle[1024] = "";
    for (const gpu_feature *feature = features; feature < features + COUNT_OF(features);
         feature++) {
        char own[256] = "";
        if (feature->is_on && !(seen & GPU_ACTIVITY))
            list_given(chosen, feature, idle, sizeof idle);
        else if (feature->is_on && feature->needed && !(seen & feature->needed))
            list_given(chosen, feature, own, sizeof own);
        if (*own)
            emit_note(rec, NULL, "%s had no effect: %s", own, feature->lack);
    }
    if (*idle)
        emit_note(rec, NULL, "%s had no effect: %s", idle,
                  chosen->backend == BACKEND_NONE ? "--backend none traces no GPU work"
                                                  : "no GPU work was seen");
}

void note_idle_options(recorder *rec) {
    const settings *chosen = &rec->chosen;
    uint64_t seen = atomic_fetch_or(&rec->joined.shared->events_seen, BIT(EVENT_OPTIONS_JUDGED));
    if (seen & BIT(EVENT_OPTIONS_JUDGED) || !chosen->given)
        return;
    if (rec->now - rec->clock.began.ns < chosen->warmup) {
        emit_note(rec, NULL, "the job ended within its --warmup of %s, so only readings were kept",
                  format_duration(chosen->warmup).text);
        return;
    }
    if (chosen->capture_range && !(seen & BIT(EVENT_CAPTURE))) {
        emit_note(rec, NULL,
                  "--capture-range kept only readings: the job never called "
                  "cudaProfilerStart or gputape_capture_start");
        return;
    }
    note_idle_gpu_options(rec, seen);
    if (chosen->collectives && option_was_given(chosen, "collectives") &&
        !(seen & BIT(RECORD_COLLECTIVE)))
        emit_note(rec, NULL, "--collectives had no effect: NCCL told of none");
    if (chosen->sample_in_scopes && !(seen & BIT(EVENT_SAMPLING)))
        emit_note(rec, NULL, "--sample-when scopes took no readings: no scope or range was opened");
}
