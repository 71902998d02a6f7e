/* Steps: how long they take, the slow ones, and a slowdown. */
#include "output/steps.h"
#include "output/text/sections.h"
#include <inttypes.h>
#include <sys/param.h>

enum { FEW_OF_MANY = 8 }; /* of processes that are too many to list: the slowest matter */

static phrase times_phrase(int64_t mean_ns, int64_t p50_ns, int64_t p99_ns) {
    if (mean_ns == UNKNOWN)
        return (phrase){""};
    return words(": mean %s, p50 %s, p99 %s", duration_text(mean_ns).text,
                 duration_text(p50_ns).text, duration_text(p99_ns).text);
}

static void print_totals(const text_page *page) {
    const tape_report *report = page->report;
    const report_steps *steps = &report->steps;
    phrase line = counted(steps->count, "step", "steps");
    if (steps->processes > 1)
        add_words(&line, " in %s processes together", count_text(steps->processes).text);
    if (timed_on_gpu(steps->source) && steps->process->missed_gpu)
        add_words(&line, " seen while tracing");
    if (steps_are_lower_bound(report))
        add_words(&line, "%s", detail_period_phrase(report).text);
    add_words(&line, "%s%s", steps->warm_up_count ? "; after the warm-up" : "",
              times_phrase(steps->mean_ns, steps->p50_ns, steps->p99_ns).text);
    print_line(page->out, 2, "%s", line.text);
    const evaluation_steps *evaluation = &steps->evaluation;
    if (evaluation->count)
        print_line(page->out, 2, "Besides them, %s without training (validation)%s",
                   counted(evaluation->count, "step", "steps").text,
                   times_phrase(evaluation->mean_ns, evaluation->p50_ns, evaluation->p99_ns).text);
    if (steps->host_ran_ahead)
        print_line(page->out, 2,
                   "The host ran ahead, so a step ends when the GPU has done its work.");
    if (steps->kernel)
        print_line(page->out, 2, "A step begins with %s.",
                   fitted(steps->kernel->short_name, PAGE_COLUMNS).text);
    if (steps->process && report->processes.count > 1)
        print_line(page->out, 2, "They were followed in %s.%s", process_phrase(steps->process).text,
                   steps->choice.given ? "" : " --steps-of chooses another process.");
}

static int by_mean(const void *left, const void *right) {
    const process_steps *one = left, *other = right;
    int order = COMPARE(other->mean_ns, one->mean_ns);
    return order ? order : COMPARE(one->process, other->process);
}

static void print_processes(const text_page *page) {
    steps_of_processes sorted = {0};
    LIST_EACH(each, page->report->steps.by_process)
        *LIST_PUSH(sorted) = *each;
    LIST_SORT(sorted, by_mean);
    text_table table = {.headers = {"process", "steps", "mean", "p50", "p99"}};
    size_t shown = sorted.count > page->top ? MIN(page->top, FEW_OF_MANY) : sorted.count;
    for (size_t i = 0; sorted.count > 1 && i < shown; i++) {
        const process_steps *each = &sorted.items[i];
        table_row *row = table_add(&table, 0, process_phrase(each->process).text);
        SET_CELLS(row, count_text(each->count), duration_text(each->mean_ns),
                  duration_text(each->p50_ns), duration_text(each->p99_ns));
    }
    table_print(page->out,
                words("Steps of each process%s (the slowest first)",
                      detail_period_phrase(page->report).text)
                    .text,
                &table, sorted.count);
    LIST_FREE(sorted);
}

static void print_if_none_chosen(const text_page *page) {
    step_choice choice = page->report->steps.choice;
    if (choice.given && !page->report->steps.process)
        print_line(page->out, 2, "None were found in %s %" PRId64 ".",
                   choice.by_pid ? "pid" : "rank", choice.number);
}

static void print_growth(const text_page *page, int indent, const step_growth *growth) {
    phrase grown = growth_phrase(page->report, growth);
    if (*grown.text)
        print_line(page->out, indent, "%s", grown.text);
}

static bool grew_alike(const step_growth *one, const step_growth *other) {
    size_t shared = 0;
    for (size_t i = 0; i < one->part_count; i++)
        for (size_t j = 0; j < other->part_count; j++)
            shared += one->parts[i].kind == other->parts[j].kind &&
                      one->parts[i].kernel == other->parts[j].kernel &&
                      one->parts[i].path == other->parts[j].path;
    return shared >= one->part_count && one->more_work == other->more_work;
}

/* The slowest two, and then those with another cause. */
static bool is_worth_showing(const report_steps *steps, const slow_step *slow) {
    for (const slow_step *slower = steps->examined; slow >= steps->examined + 2 && slower < slow;
         slower++)
        if (grew_alike(&slow->growth, &slower->growth))
            return false;
    return true;
}

static void print_slow_steps(const text_page *page) {
    const report_steps *steps = &page->report->steps;
    phrase line = counted(steps->slow_count, "slow step", "slow steps");
    if (steps->slow_period)
        add_words(&line, ", one in every %s,", count_text(steps->slow_period).text);
    size_t shown = rows_shown(page, steps->examined_count);
    print_line(page->out, 2, "%s took %s more than typical ones%s", line.text,
               duration_text(steps->slow_excess_ns).text,
               steps->slow_count > 2 ? ". Among them:" : ":");
    for (const slow_step *slow = steps->examined; slow < steps->examined + shown; slow++) {
        if (!is_worth_showing(steps, slow))
            continue;
        print_line(page->out, 4, "step %" PRId64 ": %s instead of %s (%s)", slow->step.number,
                   duration_text(step_ns(&slow->step)).text, duration_text(slow->typical_ns).text,
                   window_phrase(&slow->step).text);
        print_growth(page, 6, &slow->growth);
    }
}

void print_steps(const text_page *page) {
    const report_steps *steps = &page->report->steps;
    if (steps->count) {
        print_heading(page->out, words("Steps (%s)", step_source_phrase(page->report).text).text);
        print_totals(page);
    } else if (steps->choice.given) {
        print_heading(page->out, "Steps");
    }
    print_if_none_chosen(page);
    if (steps->warm_up_count)
        print_line(page->out, 2, "Warm-up took %s (%s). After it a typical step takes %s.",
                   duration_text(steps->warm_up_ns).text,
                   counted(steps->warm_up_count, "step", "steps").text,
                   duration_text(steps->typical_ns).text);
    if (steps->slowdown.found) {
        print_line(page->out, 2, "%s", slowdown_sentence(steps).text);
        print_growth(page, 4, &steps->slowdown.growth);
    }
    if (steps->slow_count)
        print_slow_steps(page);
    print_processes(page);
}
