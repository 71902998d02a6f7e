/* How long a process's kernels and copies take, learned from detail windows and sampled timings.
 * Nothing here refers to a dictionary. */
#pragma once
#include "base/map.h"
#include "base/memory.h"
#include "rings/records.h"

/* What the hooks know of a launch. */
typedef struct {
    launch_shape shape;
    name_id name;
    uint8_t op;
} launch_spec;

/* What only tracing tells. */
typedef union {
    struct {
        uint32_t registers, static_shared, local_per_thread, carveout;
    } kernel;
    struct {
        uint64_t bytes;
        uint32_t direction, pageable;
    } transfer;
} work_traits;

/* From worst to best. */
typedef enum {
    BASIS_NONE,
    BASIS_SCALED,  /* from another size, or from a usual bandwidth */
    BASIS_SAMPLED, /* from a pair of events */
    BASIS_TRACED,
} estimate_basis;

typedef struct {
    int64_t duration;
    int64_t spread;  /* how far single runs are from it */
    int32_t overlap; /* with the work before it, as in a programmatic dependent launch */
    uint16_t runs;
    uint8_t basis;
    work_traits traits;
} estimate;

/* All zeros is an empty one. */
typedef struct {
    struct duration_table {
        map by_key; /* to 1 + the index */
        LIST(struct learned_duration) learned;
    } current, older;  /* what is used moves to `current`; when that is full, `older` is dropped */
    uint32_t window;   /* the caller counts them: a new window's timings replace earlier ones */
    uint64_t revision; /* changes with any estimate */
} durations;

uint64_t spec_key(const launch_spec *spec);
launch_spec spec_of_work(const work_record *work);

/* A context is a key for the launch in its place in the program. It includes the spec's key. */
estimate durations_estimate(durations *known, const launch_spec *spec, uint64_t context);
void durations_learn_traced(durations *known, const launch_spec *spec, uint64_t context,
                            const work_record *work, int64_t overlap);
void durations_learn_sampled(durations *known, const launch_spec *spec, uint64_t context,
                             int64_t duration, int64_t time);
/* Notes on which side of a traced duration a sample lay: 1, -1, or 0 if it agreed. True once
 * several in a row have lain on the same side. */
bool durations_contradict(durations *known, uint64_t context, int side);
void durations_free(durations *known);
