#include "base/clock.h"
#include "output/steps.h"
#include <inttypes.h>

enum { NAME_COLUMNS = 70 };

const char *step_source_name(step_source source) {
    static const char *const names[] = {NULL, "marks", "scope", "kernels", "graph"};
    return names[source];
}

const char *step_part_name(step_part_kind kind) {
    static const char *const names[] = {"gpu_busy", "gpu_idle", "kernel",
                                        "copies",   "wait",     "scope"};
    return names[kind];
}

phrase step_source_phrase(const tape_report *report) {
    const report_steps *steps = &report->steps;
    if (steps->source == STEPS_FROM_MARKS)
        return words("from the job's step marks");
    if (steps->source == STEPS_FROM_SCOPE)
        return words("from scope %s", path_phrase(report, steps->scope, NAME_COLUMNS).text);
    return words("from the repetition of %s",
                 steps->source == STEPS_FROM_GRAPH ? "a graph launch" : "the kernels");
}

/* Rounded outwards, by at most a hundredth of the step. */
phrase window_phrase(const job_step *step) {
    int decimals = 0;
    int64_t unit = SECOND;
    for (; unit > 1 && unit > step_ns(step) / 100; unit /= 10)
        decimals++;
    return words("--from %.*fs --to %.*fs", decimals,
                 (double)(step->start - step->start % unit) / SECOND, decimals,
                 ((double)(step->end - step->end % unit) + (double)unit) / SECOND);
}

phrase transfers_phrase(tape_direction direction) {
    return words("%s copies%s", spaced(direction_name(direction)).text,
                 direction == TAPE_DEVICE_TO_DEVICE ? " and memsets" : "");
}

static phrase part_phrase(const tape_report *report, const step_part *part) {
    switch (part->kind) {
    case PART_GPU_BUSY:
        return words("GPU work");
    case PART_GPU_IDLE:
        return words("GPU idle time");
    case PART_KERNEL:
        return words("kernel %s", fitted(part->kernel->short_name, NAME_COLUMNS).text);
    case PART_COPIES:
        return transfers_phrase(part->direction);
    case PART_WAIT:
        return words("waiting in %s", fitted(part->call, NAME_COLUMNS).text);
    default:
        return words("host time in scope %s", path_phrase(report, part->path, NAME_COLUMNS).text);
    }
}

phrase growth_phrase(const tape_report *report, const step_growth *growth) {
    if (growth->catching_up)
        return words(
            "the host had run ahead, and waited for the GPU to do the work of earlier steps");
    phrase result = {""};
    for (const step_part *part = growth->parts; part < growth->parts + growth->part_count; part++)
        add_words(&result, "%s%s +%s", *result.text ? ", " : "", part_phrase(report, part).text,
                  duration_text(part->ns - part->typical_ns).text);
    if (growth->more_work)
        add_words(&result, "%s%s kernels ran instead of %s", *result.text ? "; " : "",
                  count_text(capped_round(growth->kernels)).text,
                  count_text(capped_round(growth->typical_kernels)).text);
    return result;
}

phrase slowdown_sentence(const report_steps *steps) {
    const step_slowdown *slowdown = &steps->slowdown;
    phrase result =
        words("Slowdown: %s step %" PRId64 " (at %s)", slowdown->gradual ? "since about" : "from",
              slowdown->first.number, duration_text(slowdown->first.start).text);
    if (slowdown->recovered)
        add_words(&result, " to step %" PRId64 " (at %s)", slowdown->last.number,
                  duration_text(slowdown->last.end).text);
    add_words(&result,
              slowdown->gradual ? " steps have grown steadily, to %s from %s (+%s)."
                                : " a step took %s instead of %s (+%s).",
              duration_text(slowdown->after_ns).text, duration_text(slowdown->before_ns).text,
              share_text((double)slowdown->after_ns / (double)slowdown->before_ns - 1).text);
    return result;
}

static void add_growth(phrase *sentence, const tape_report *report, const step_growth *growth) {
    phrase grown = growth_phrase(report, growth);
    if (*grown.text)
        add_words(sentence, " What grew: %s.", grown.text);
}

finding_words word_slow_steps(const tape_report *report, const report_finding *finding) {
    const slow_step *worst = finding->subject;
    int64_t count = evidence_of(finding, "slow_steps").amount;
    finding_words said = {words("Slow steps: %s of %s", count_text(count).text,
                                count_text(report->steps.steady_count).text),
                          words("Look at it with %s.", window_phrase(&worst->step).text)};
    if (report->steps.slow_period && count == report->steps.slow_count)
        add_words(&said.text, ", one in every %s", count_text(report->steps.slow_period).text);
    add_words(&said.text, ". Step %" PRId64 " took %s instead of %s.", worst->step.number,
              duration_text(step_ns(&worst->step)).text, duration_text(worst->typical_ns).text);
    add_growth(&said.text, report, &worst->growth);
    return said;
}

finding_words word_slowdown(const tape_report *report, const report_finding *finding) {
    const step_slowdown *slowdown = finding->subject;
    finding_words said = {
        slowdown_sentence(&report->steps),
        slowdown->gradual
            ? words("Look for something that grows with every step, as in the last one: %s.",
                    window_phrase(&slowdown->last).text)
            : words("Find what changed then. The first slow step is at %s.",
                    window_phrase(&slowdown->first).text)};
    add_growth(&said.text, report, &slowdown->growth);
    return said;
}

finding_words word_kernel_slowdown(const tape_report *report, const report_finding *finding) {
    int64_t before = amount_of(finding, "before_ns"), after = amount_of(finding, "after_ns");
    int64_t to = amount_of(finding, "to_ns"), others = amount_of(finding, "kernels") - 1;
    phrase text =
        words("Slower kernel: from about %s", duration_text(amount_of(finding, "from_ns")).text);
    if (to != UNKNOWN)
        add_words(&text, " to %s", duration_text(to).text);
    add_words(&text, ", %s took %s instead of %s (+%s) with the same grid and block, in %s",
              fitted(evidence_of(finding, "short_name").text, NAME_COLUMNS).text,
              duration_text(after).text, duration_text(before).text,
              share_text(ratio(after - before, before)).text,
              counted(amount_of(finding, "count"), "launch", "launches").text);
    if (report->devices.count > 1)
        add_words(&text, " on %s", device_phrase(finding->device).text);
    add_words(&text, ". That added %s to the kernels' time then.",
              share_text(evidence_of(finding, "share").number).text);
    if (others)
        add_words(&text, " %s turned slower too.",
                  counted(others, "more kernel", "more kernels").text);
    return (finding_words){
        text,
        words(others ? "Look at the GPU's clock, and for other work on it, at that time."
                     : "Find what changed then in its input, or what began to run beside it.")};
}
