#include "recorder/estimates/launch_log.h"

#include <math.h>

#define ADVICE_PERIOD (500 * MILLISECOND)
#define WEAK_SHARE 0.05
#define DRIFT_SHARE 0.05
enum { SEVERAL = 3 };

void advice_count(launch_log *log, const queue_entry *entry) {
    estimate_quality *quality = &log->quality;
    const graph_version *graph = entry->call.graph;
    bool weak = entry->expected.basis != BASIS_TRACED;
    if (entry->call.is_collective) /* no window would tell how long the next one waits */
        return;
    quality->launches += graph ? graph->enabled_count : 1;
    quality->weak_launches += graph ? graph->weak_count : weak;
    quality->fitted_ns += (double)entry->duration;
    if (weak && (!graph || entry->expected.basis == BASIS_NONE))
        quality->weak_ns += (double)entry->duration;
    else
        quality->drift_ns += (double)(entry->duration - entry->expected.duration);
}

static bool is_poor(const estimate_quality *quality, const replayer *replay) {
    double expected_ns = quality->fitted_ns - quality->drift_ns;
    bool weak = (double)quality->weak_launches > WEAK_SHARE * (double)quality->launches ||
                quality->weak_ns > WEAK_SHARE * quality->fitted_ns;
    return (weak && quality->weak_launches >= SEVERAL) || replay->doubts >= SEVERAL ||
           (replay->corrections >= SEVERAL && fabs(quality->drift_ns) > DRIFT_SHARE * expected_ns);
}

void advice_publish(recorder *rec, process_state *job) {
    process_model *model = job->log.model;
    estimate_quality *quality = &job->log.quality;
    channel *shared = job->view.shared;
    if (model->step.position != job->log.advised_position) {
        uint32_t length = step_length_of(&model->step);
        if (length)
            atomic_store(&shared->step_launches, length);
        job->log.advised_position = model->step.position;
    }
    bool is_outdated = quality->revision != model->traced_work;
    bool poor = !is_outdated && (model->is_contradicted || is_poor(quality, &model->replay));
    model->is_contradicted = false;
    if (poor)
        atomic_store(&shared->needs_window, true);
    /* A job with long steps gets the time for several waits. */
    bool undecided =
        fabs(quality->drift_ns) > DRIFT_SHARE * quality->fitted_ns || quality->launches < SEVERAL;
    if (poor || is_outdated || (rec->now - quality->since >= ADVICE_PERIOD && !undecided)) {
        *quality = (estimate_quality){.since = rec->now, .revision = model->traced_work};
        model->replay.corrections = model->replay.doubts = 0;
    }
}
