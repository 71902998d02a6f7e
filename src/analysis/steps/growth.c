/* Says what grew in the slow steps and in a slowdown, against typical steps. */
#include "analysis/steps/parts.h"

#define LEAST_SHARE_OF_GROWTH 0.1

enum { TYPICAL_STEPS = 32, TYPICAL_BEFORE = 0, TYPICAL_IN_SLOWDOWN, FIRST_SLOW_GROUP };

/* Neighbours are read together. Those of a gradual rise come from its last quarter. */
static job_steps typical_steps(const report_steps *steps, bool slowed) {
    const step_slowdown *slowdown = &steps->slowdown;
    job_steps all = {0};
    for (size_t i = steps->warm_up; i < steps->list.count; i++) {
        const job_step *step = &steps->list.items[i];
        bool is_after = slowdown->found && step->index > slowdown->last.index;
        if (step->traced && !step->slow && !is_after && in_slowdown(steps, step) == slowed)
            *LIST_PUSH(all) = *step;
    }
    if (all.count > TYPICAL_STEPS) {
        size_t first = (all.count - TYPICAL_STEPS) * (slowed && slowdown->gradual ? 7 : 4) / 8;
        memmove(all.items, all.items + first, TYPICAL_STEPS * sizeof *all.items);
        all.count = TYPICAL_STEPS;
    }
    return all;
}

static int64_t ns_a_step(const step_group *group, uint64_t key) {
    uint64_t known = map_get(&group->ns_by_part, key);
    return known ? larger((int64_t)(known - PART_BIAS), 0) / (int64_t)group->steps.count : 0;
}

static double step_time(const step_group *group) {
    return (double)ns_a_step(group, part_key(PART_GPU_BUSY, 0)) +
           (double)ns_a_step(group, part_key(PART_GPU_IDLE, 0));
}

static step_part part_of(const tape_report *report, uint64_t key, const step_group *typical,
                         const step_group *slow) {
    step_part part = {(step_part_kind)(key >> 32), .typical_ns = ns_a_step(typical, key),
                      .ns = ns_a_step(slow, key)};
    uint32_t which = (uint32_t)key;
    if (part.kind == PART_KERNEL)
        part.kernel = kernel_names_get(&report->names, tape_get_text(report->dict, which));
    else if (part.kind == PART_WAIT)
        part.call = report_text_of(report, which);
    else if (part.kind == PART_COPIES)
        part.direction = (tape_direction)which;
    else if (part.kind == PART_SCOPE)
        part.path = which;
    return part;
}

static int by_growth(const void *left, const void *right) {
    const step_part *one = left;
    const step_part *other = right;
    int order = COMPARE(other->ns - other->typical_ns, one->ns - one->typical_ns);
    return order ? order : COMPARE(one->kind, other->kind);
}

static bool does_more_work(const step_growth *growth, double time_ratio) {
    return growth->kernels > growth->typical_kernels + 2 &&
           growth->kernels >= growth->typical_kernels * fmin(1.5, (1 + time_ratio) / 2);
}

static bool had_backlog(const step_group *typical, const step_group *slow) {
    return slow->launched_earlier >= slow->kernels * 3 / 4 &&
           slow->queued_ns * (double)typical->kernels >=
               1.5 * typical->queued_ns * (double)slow->kernels;
}

static bool had_unfinished_work(const tape_report *report, const job_step *step) {
    LIST_EACH(launch, report->launches)
        if (launch->process == report->steps.process && launch->start < step->start &&
            !launch_finished(((const tape_launch *)launch->fields)->state))
            return true;
    return false;
}

static step_growth growth_of(const tape_report *report, const step_group *typical,
                             const step_group *slow) {
    step_growth growth = {.typical_kernels = NAN, .kernels = NAN};
    if (!typical->steps.count || !slow->steps.count)
        return growth;
    bool has_gpu = slow->steps.items->traced && (typical->kernels || slow->kernels);
    double more_time = step_time(slow) - step_time(typical);
    double least = LEAST_SHARE_OF_GROWTH * more_time;
    /* When the GPU has more to do, the host's longer wait for it is only the effect. */
    uint64_t busy = part_key(PART_GPU_BUSY, 0);
    bool gpu_explains = (double)(ns_a_step(slow, busy) - ns_a_step(typical, busy)) > more_time / 2;
    /* Modelled kernels all stretch to fit the job's waits, whichever of them grew. */
    bool knows_kernels = !typical->modelled && !slow->modelled;
    bool knows_idle_time = !had_unfinished_work(report, slow->steps.items);
    LIST(step_part) grown = {0};
    for (size_t i = 0; i < slow->ns_by_part.capacity; i++) {
        const map_slot *slot = &slow->ns_by_part.slots[i];
        if (!slot->value)
            continue;
        step_part part = part_of(report, slot->key, typical, slow);
        bool is_known = part.kind == PART_SCOPE ||
                        (has_gpu && (part.kind != PART_KERNEL || (part.kernel && knows_kernels)));
        if (is_known && (knows_idle_time || part.kind != PART_GPU_IDLE) &&
            !(gpu_explains && part.kind == PART_WAIT) &&
            (double)(part.ns - part.typical_ns) > fmax(least, 0))
            *LIST_PUSH(grown) = part;
    }
    LIST_SORT(grown, by_growth);
    LIST_EACH(part, grown)
        if (growth.part_count < MAX_GROWN_PARTS)
            growth.parts[growth.part_count++] = *part;
    LIST_FREE(grown);
    if (has_gpu) {
        growth.typical_kernels = (double)typical->kernels / (double)typical->steps.count;
        growth.kernels = (double)slow->kernels / (double)slow->steps.count;
        growth.more_work = does_more_work(&growth, step_time(slow) / step_time(typical));
        growth.catching_up = growth.more_work && had_backlog(typical, slow);
    }
    return growth;
}

void explain_steps(scope_names *names) {
    tape_report *report = names->pass->report;
    report_steps *steps = &report->steps;
    if (!steps->examined_count && !steps->slowdown.found)
        return;
    step_group groups[FIRST_SLOW_GROUP + MAX_EXAMINED_STEPS] = {
        [TYPICAL_BEFORE].steps = typical_steps(steps, false),
        [TYPICAL_IN_SLOWDOWN].steps = typical_steps(steps, true)};
    step_group *slow = groups + FIRST_SLOW_GROUP;
    for (size_t i = 0; i < steps->examined_count; i++)
        *LIST_PUSH(slow[i].steps) = steps->examined[i].step;
    profile_groups(names, groups, FIRST_SLOW_GROUP + steps->examined_count);
    steps->slowdown.growth =
        growth_of(report, &groups[TYPICAL_BEFORE], &groups[TYPICAL_IN_SLOWDOWN]);
    for (size_t i = 0; i < steps->examined_count; i++)
        steps->examined[i].growth =
            growth_of(report, &groups[in_slowdown(steps, &steps->examined[i].step)], &slow[i]);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        LIST_FREE(groups[i].steps);
        map_free(&groups[i].ns_by_part);
    }
}
