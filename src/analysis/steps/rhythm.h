/* Steps without annotations: a symbol that comes once in every step. */
#pragma once
#include "analysis/steps/launches.h"
#include "analysis/steps/names.h"

typedef struct {
    int64_t host_time, gpu_time;
    uint32_t own, previous;
    uint32_t nodes;  /* 1 unless it is a graph */
    uint32_t layers; /* that it was launched in; see layers_of */
} sampled_launch;

typedef LIST(sampled_launch) launch_sample;

/* A symbol that comes back after about the same number of launches each time. */
typedef struct {
    step_anchor anchor;
    double period;              /* in launches */
    double ns;                  /* the mean period in time */
    double coverage;            /* the share of all launches that lies in its regular periods */
    int64_t regular, irregular; /* periods */
    size_t first;               /* its place in the sample */
    bool trains;                /* an optimizer runs once in each period */
} rhythm;

typedef LIST(rhythm) rhythms;

/* rhythm_sample.c: all launches of a short job, or else three stretches of them, by their time. */
launch_sample sample_launches(launch_reader *reader, scope_names *names, const tally *activity);

/* rhythm_search.c: none if the sequence does not repeat. */
rhythms find_rhythms(const launch_reader *reader, const launch_sample *sample);

/* rhythm_levels.c: tells steps from the layers in them and the epochs around them. */
bool choose_rhythm(const launch_reader *reader, rhythms *all, rhythm *chosen);

/* rhythm_evaluation.c: what comes once in each batch between those of training; zeros if none. */
step_anchor find_evaluation(const launch_reader *reader, const launch_sample *sample,
                            const rhythm *steps);
