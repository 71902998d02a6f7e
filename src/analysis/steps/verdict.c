/* Which slow steps and slowdowns are worth a finding. The report's section has the others too. */
#include "analysis/steps/parts.h"
#include "base/clock.h"

#define LEAST_COST (20 * MILLISECOND)
#define LEAST_SLOWDOWN_SHARE 0.02
#define LEAST_SLOW_STEPS_SHARE 0.05

static double steady_ns(const report_steps *steps) {
    return (double)steps->steady_mean_ns * (double)steps->steady_count;
}

static bool matters(const report_steps *steps, int64_t cost_ns, double least_share) {
    return steps->typical_ns >= SHORTEST_JUDGED_STEP && cost_ns >= LEAST_COST &&
           (double)cost_ns >= least_share * steady_ns(steps);
}

/* More work for a while is another phase of the job. So is less work at its start, such as a trial
 * evaluation, or steps that return at once while the GPU's queue fills. */
static bool is_another_phase(const report_steps *steps) {
    const step_slowdown *slowdown = &steps->slowdown;
    double before_ns = (double)(slowdown->first.start - steps->steady_from);
    return slowdown->growth.more_work && !slowdown->gradual &&
           (slowdown->recovered || slowdown->growth.catching_up ||
            before_ns < 0.1 * steady_ns(steps));
}

/* A slow step is taken to be like the examined one that is nearest in length. */
static const slow_step *nearest_examined(const report_steps *steps, const job_step *step) {
    const slow_step *nearest = steps->examined;
    for (const slow_step *each = nearest; each < steps->examined + steps->examined_count; each++)
        if (llabs(step_ns(&each->step) - step_ns(step)) <
            llabs(step_ns(&nearest->step) - step_ns(step)))
            nearest = each;
    return nearest;
}

static bool leaves_gpu_idle(const step_growth *growth) {
    for (size_t i = 0; i < growth->part_count; i++)
        if (growth->parts[i].kind == PART_GPU_IDLE)
            return true;
    return false;
}

/* Where one kernel is all that repeats, a pause may be where the true step ends. What a damaged
 * tape lacks looks like a pause too. */
static bool is_doubtful(const tape_report *report, const slow_step *slow) {
    if (report->damage.count && step_ns(&slow->step) >= SHORTEST_DAMAGE)
        return true;
    return report->steps.source == STEPS_FROM_KERNELS && slow->growth.typical_kernels <= 1 &&
           leaves_gpu_idle(&slow->growth);
}

static void add_slow_steps(tape_report *report) {
    const report_steps *steps = &report->steps;
    const slow_step *worst = NULL;
    int64_t count = 0, cost_ns = 0;
    LIST_EACH(step, steps->list) {
        const slow_step *alike = step->slow ? nearest_examined(steps, step) : NULL;
        if (!alike || alike->growth.more_work || is_doubtful(report, alike))
            continue;
        worst = worst && worst < alike ? worst : alike;
        count += step->weight;
        int64_t excess_ns = larger(step_own_ns(step) - alike->typical_ns, 0);
        cost_ns = capped_sum(cost_ns, capped_product(excess_ns, step->weight));
    }
    if (worst && matters(steps, cost_ns, LEAST_SLOW_STEPS_SHARE))
        add_finding(report,
                    (report_finding){FINDING_SLOW_STEPS, cost_ns, steps->process, .subject = worst,
                                     .evidence = {AMOUNT("slow_steps", count),
                                                  AMOUNT("steps", steps->steady_count)}});
}

void add_step_findings(tape_report *report) {
    const report_steps *steps = &report->steps;
    const step_slowdown *slowdown = &steps->slowdown;
    if (slowdown->found && !is_another_phase(steps) &&
        matters(steps, slowdown->cost_ns, LEAST_SLOWDOWN_SHARE))
        add_finding(report, (report_finding){FINDING_SLOWDOWN, slowdown->cost_ns, steps->process,
                                             .subject = slowdown});
    add_slow_steps(report);
}

static bool explains_pauses(finding_kind kind) {
    return kind == FINDING_WAITING_FOR_DATA || kind == FINDING_SYNCHRONISATION ||
           kind == FINDING_HOST_WORK || kind == FINDING_HELD_BACK;
}

static void demote_slow_steps(tape_report *report) {
    report_finding *slow = NULL;
    LIST_EACH(finding, report->findings) {
        if (finding->kind == FINDING_SLOW_STEPS &&
            leaves_gpu_idle(&((const slow_step *)finding->subject)->growth))
            slow = finding;
        if (!explains_pauses(finding->kind))
            continue;
        if (slow && finding->cost_ns >= slow->cost_ns / 2)
            move_finding(slow, finding);
        return;
    }
}

void place_step_findings(tape_report *report) {
    demote_slow_steps(report);
    if (leaves_gpu_idle(&report->steps.slowdown.growth))
        promote_cause(report, FINDING_SLOWDOWN);
}
