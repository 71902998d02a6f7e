#include "recorder/estimates/durations.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "tape/kinds.h"

enum {
    TABLE_ENTRIES = 1 << 15,
    MOST_AVERAGED = 256,
    TEACHING_RUNS = 8, /* of a context in a window, that also go to the coarser keys */
    ONE_WAVE = 128,    /* blocks: up to about so many, a kernel takes no longer for more of them */
    CONVINCING_SAMPLES = 3,
    LEAST_DURATION = 1000,
    BUS_BYTES_A_NANOSECOND = 20,
    MEMORY_BYTES_A_NANOSECOND = 800,
};
#define LONGEST_ESTIMATE (3600 * SECOND)
#define STALE_TRACE (30 * SECOND)

/* One kernel and grid can serve several shapes of a matrix product, so context comes first. */
enum { BY_CONTEXT, BY_SHAPE, BY_SIZE_CLASS, BY_NAME, LEVEL_COUNT };

typedef struct learned_duration {
    double mean, spread, overlap, size;
    int64_t traced_at; /* 0: only sampled */
    uint32_t window;
    uint16_t averaged; /* 0: the next timing replaces it */
    uint16_t runs;
    int16_t contradictions; /* by the last samples; negative if they were shorter */
    work_traits traits;
} learned_duration;

static learned_duration *add(durations *known, uint64_t key, learned_duration entry) {
    if (known->current.learned.count == TABLE_ENTRIES) {
        map_free(&known->older.by_key);
        LIST_FREE(known->older.learned);
        known->older = known->current;
        known->current = (struct duration_table){0};
    }
    learned_duration *added = LIST_PUSH(known->current.learned);
    map_put(&known->current.by_key, key, known->current.learned.count);
    *added = entry;
    return added;
}

/* Valid until the next search. */
static learned_duration *find(durations *known, uint64_t key) {
    size_t place = map_get(&known->current.by_key, key);
    if (place)
        return &known->current.learned.items[place - 1];
    place = map_get(&known->older.by_key, key);
    return place ? add(known, key, known->older.learned.items[place - 1]) : NULL;
}

static learned_duration *find_or_add(durations *known, uint64_t key) {
    learned_duration *found = find(known, key);
    return found ? found : add(known, key, (learned_duration){0});
}

void durations_free(durations *known) {
    map_free(&known->current.by_key);
    map_free(&known->older.by_key);
    LIST_FREE(known->current.learned);
    LIST_FREE(known->older.learned);
}

static int64_t block_key(const launch_shape *shape) {
    const uint16_t *block = shape->kernel.block;
    return (int64_t)block[0] << 32 | (int64_t)block[1] << 16 | block[2];
}

uint64_t spec_key(const launch_spec *spec) {
    const launch_shape *shape = &spec->shape;
    if (spec->op == OP_KERNEL)
        return HASH_OF(spec->name, shape->kernel.grid[0], shape->kernel.grid[1],
                       shape->kernel.grid[2], block_key(shape), shape->kernel.dynamic_shared);
    return HASH_OF(spec->op, (int64_t)shape->transfer.bytes, /* or the handle */
                   spec->op == OP_COPY ? shape->transfer.direction : 0,
                   spec->op == OP_COPY && shape->transfer.pageable);
}

launch_spec spec_of_work(const work_record *work) {
    launch_spec spec = {.op = work->place.op == OP_COPY || work->place.op == OP_MEMSET
                                  ? work->place.op
                                  : OP_KERNEL};
    if (spec.op != OP_KERNEL) {
        spec.shape.transfer.bytes = work->transfer.bytes;
        spec.shape.transfer.direction = work->transfer.direction;
        spec.shape.transfer.pageable = work->transfer.pageable;
        return spec;
    }
    spec.name = work->header.name;
    for (int i = 0; i < 3; i++) {
        spec.shape.kernel.grid[i] = (uint32_t)work->kernel.grid[i];
        spec.shape.kernel.block[i] = (uint16_t)work->kernel.block[i];
    }
    spec.shape.kernel.dynamic_shared = (uint32_t)work->kernel.dynamic_shared;
    return spec;
}

/* What its time grows with. */
static double size_of(const launch_spec *spec) {
    const uint32_t *grid = spec->shape.kernel.grid;
    return spec->op == OP_KERNEL ? fmax((double)grid[0] * grid[1] * grid[2], ONE_WAVE)
                                 : fmax((double)spec->shape.transfer.bytes, 1);
}

static uint64_t key_at(int level, const launch_spec *spec, uint64_t context) {
    if (level <= BY_SHAPE)
        return level == BY_CONTEXT ? context : spec_key(spec);
    const launch_shape *shape = &spec->shape;
    int64_t kind = spec->op == OP_KERNEL ? spec->name
                   : spec->op == OP_COPY
                       ? (int64_t)shape->transfer.direction * 2 + !!shape->transfer.pageable
                       : 0;
    if (level == BY_NAME)
        return HASH_OF(spec->op, kind);
    return HASH_OF(spec->op, kind, spec->op == OP_KERNEL ? block_key(shape) : 0,
                   ilogb(size_of(spec)), level);
}

static bool can_be_told_apart(const launch_spec *spec) {
    return spec->op != OP_KERNEL || (spec->name != NAME_NONE && spec->name != NAME_LOST);
}

static int64_t bounded(double nanoseconds) {
    return (int64_t)fmin(nanoseconds, LONGEST_ESTIMATE);
}

static estimate estimate_from(const learned_duration *from) {
    return (estimate){.duration = bounded(from->mean),
                      .spread = bounded(from->spread),
                      .overlap = (int32_t)fmin(from->overlap, SECOND),
                      .runs = from->runs,
                      .basis = from->traced_at ? BASIS_TRACED : BASIS_SAMPLED,
                      .traits = from->traits};
}

static estimate scaled_from(const learned_duration *from, const launch_spec *spec, bool near) {
    estimate scaled = estimate_from(from);
    double fixed = fmin(from->mean, LEAST_DURATION);
    scaled.duration = bounded(fixed + (from->mean - fixed) * size_of(spec) / from->size);
    scaled.spread = near ? scaled.duration / 4 : scaled.duration;
    scaled.overlap = 0;
    scaled.basis = near ? scaled.basis : BASIS_SCALED;
    return scaled;
}

static estimate usual_transfer(const launch_spec *spec) {
    bool on_device =
        spec->op == OP_MEMSET || spec->shape.transfer.direction == COPY_DEVICE_TO_DEVICE;
    int64_t duration =
        bounded(LEAST_DURATION +
                size_of(spec) / (on_device ? MEMORY_BYTES_A_NANOSECOND : BUS_BYTES_A_NANOSECOND));
    bool may_be_pageable = !on_device && spec->shape.transfer.direction != COPY_PEER_TO_PEER;
    tape_host_memory memory = spec->shape.transfer.pageable ? TAPE_PAGEABLE
                              : may_be_pageable             ? TAPE_MAYBE_PAGEABLE
                                                            : TAPE_NOT_PAGEABLE;
    return (estimate){duration, duration, .basis = BASIS_SCALED,
                      .traits.transfer.pageable = memory};
}

estimate durations_estimate(durations *known, const launch_spec *spec, uint64_t context) {
    bool is_transfer = spec->op != OP_KERNEL;
    /* A copy of unknown size is like no other, and a small one tells nothing of bandwidth. */
    int levels = !is_transfer ? LEVEL_COUNT : spec->shape.transfer.bytes ? BY_NAME : BY_SHAPE;
    for (int level = 0; level < levels && can_be_told_apart(spec); level++) {
        const learned_duration *found = find(known, key_at(level, spec, context));
        if (found)
            return level <= BY_SHAPE ? estimate_from(found)
                                     : scaled_from(found, spec, level == BY_SIZE_CLASS);
    }
    return is_transfer && spec->shape.transfer.bytes ? usual_transfer(spec) : (estimate){0};
}

static void average_in(learned_duration *into, const launch_spec *spec, int64_t duration,
                       int64_t overlap) {
    into->averaged += into->averaged < MOST_AVERAGED;
    into->runs += into->runs < UINT16_MAX;
    double weight = 1.0 / into->averaged;
    if (into->averaged > 1)
        into->spread += (fabs((double)duration - into->mean) - into->spread) / (into->averaged - 1);
    into->mean += ((double)duration - into->mean) * weight;
    into->overlap += ((double)overlap - into->overlap) * weight;
    into->size += (size_of(spec) - into->size) * weight;
    into->size = fmax(into->size, 1);
}

static work_traits traits_of(const work_record *work, gpu_op op) {
    if (op != OP_KERNEL)
        return (work_traits){
            .transfer = {work->transfer.bytes, work->transfer.direction, work->transfer.pageable}};
    return (work_traits){.kernel = {work->registers, (uint32_t)work->kernel.static_shared,
                                    work->kernel.local_per_thread, work->kernel.carveout}};
}

void durations_learn_traced(durations *known, const launch_spec *spec, uint64_t context,
                            const work_record *work, int64_t overlap) {
    if (!can_be_told_apart(spec))
        return;
    known->revision++;
    /* A kernel's very first run has cold caches: it serves only until there is another. */
    bool cold = spec->op == OP_KERNEL && !find(known, context) &&
                !find(known, key_at(BY_NAME, spec, context));
    for (int level = cold ? BY_SHAPE : BY_CONTEXT; level < LEVEL_COUNT; level++) {
        learned_duration *into = find_or_add(known, key_at(level, spec, context));
        if (into->window != known->window || !into->traced_at)
            into->averaged = 0;
        average_in(into, spec, work->end - work->start, overlap);
        into->averaged -= cold;
        into->window = known->window;
        into->traced_at = work->end;
        into->contradictions = 0;
        into->traits = traits_of(work, spec->op);
        if (level == BY_CONTEXT && into->averaged > TEACHING_RUNS)
            return;
    }
}

bool durations_contradict(durations *known, uint64_t context, int side) {
    learned_duration *traced = find(known, context);
    if (!traced)
        return false;
    int row = traced->contradictions * side > 0 ? traced->contradictions + side : side;
    bool convinces = abs(row) >= CONVINCING_SAMPLES;
    traced->contradictions = (int16_t)(convinces ? 0 : row);
    return convinces;
}

void durations_learn_sampled(durations *known, const launch_spec *spec, uint64_t context,
                             int64_t duration, int64_t time) {
    if (!can_be_told_apart(spec))
        return;
    work_traits traits = durations_estimate(known, spec, context).traits;
    const learned_duration *shape = find(known, spec_key(spec));
    bool shape_is_fresh = shape && shape->traced_at && time - shape->traced_at < STALE_TRACE;
    for (int level = BY_CONTEXT; level < LEVEL_COUNT && !shape_is_fresh; level++) {
        learned_duration *into = find_or_add(known, key_at(level, spec, context));
        if (into->traced_at && time - into->traced_at < STALE_TRACE)
            return;
        into->averaged = (uint16_t)smaller(into->averaged, TEACHING_RUNS); /* samples are rare */
        average_in(into, spec, duration, 0);
        into->traits = into->traced_at ? into->traits : traits;
        known->revision++;
    }
}
