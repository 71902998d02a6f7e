/* Why each GPU was idle, and how its copies overlap. */
#include "output/text/sections.h"

enum { DEVICES_SHOWN = 4 };

/* The text leaves out the time in which the GPU may have been busy, or the job was stopped. */
static int64_t known_idle_ns(const report_idle *idle) {
    return idle->idle_ns - idle->parts[IDLE_NOT_TRACED].ns - idle->parts[IDLE_STOPPED].ns;
}

static int64_t traced_ns(const report_idle *idle) {
    return idle->busy_ns + known_idle_ns(idle);
}

static int by_idle_time(const void *left, const void *right) {
    const report_idle *one = left;
    const report_idle *other = right;
    int order = COMPARE(known_idle_ns(other), known_idle_ns(one));
    return order ? order : COMPARE(one->device, other->device);
}

static void add_part(text_table *table, const tape_report *report, const report_idle *idle,
                     idle_cause cause) {
    const idle_part *part = &idle->parts[cause];
    table_row *row = table_add(table, 0, spaced(idle_cause_name(cause)).text);
    bool is_exact = idle->exact && !idle->estimated && cause != IDLE_OVERHEAD;
    SET_CELLS(row, is_exact ? duration_text(part->ns) : estimate_text(duration_text(part->ns)),
              share_text(ratio(part->ns, known_idle_ns(idle))),
              share_text(ratio(part->ns, traced_ns(idle))),
              count_text(part->count ? part->count : UNKNOWN));
    if (part->scope && ratio(part->ns, traced_ns(idle)) >= 0.01)
        table_remark(row, words("mostly%s", deep_scope_phrase(report, part->scope).text).text);
}

static phrase heading_of(const tape_report *report, const report_idle *idle) {
    phrase heading = words("Why %s was idle for %s of ",
                           report->idle.count > 1 ? device_phrase(idle->device).text : "the GPU",
                           duration_text(known_idle_ns(idle)).text);
    if (idle->parts[IDLE_NOT_TRACED].ns)
        add_words(&heading, "the %s that were traced (%s more were not)",
                  duration_text(traced_ns(idle)).text,
                  duration_text(idle->parts[IDLE_NOT_TRACED].ns).text);
    else
        add_words(&heading, "%s", duration_text(traced_ns(idle)).text);
    if (report->summarized)
        add_words(&heading, ", from %s on", duration_text(idle->from).text);
    return heading;
}

static void print_time_outside(const text_page *page, const report_idle *idle) {
    const tape_report *report = page->report;
    int64_t before = idle->from - report->from, after = report->to - idle->to;
    int64_t notable = (report->to - report->from) / 10;
    if (report->summarized || report->gaps.count || (before <= notable && after <= notable))
        return;
    phrase line = words("The job also ran for");
    if (before > notable)
        add_words(&line, " %s before this GPU's first work%s", duration_text(before).text,
                  after > notable ? ", and" : "");
    if (after > notable)
        add_words(&line, " %s after %s last", duration_text(after).text,
                  before > notable ? "its" : "this GPU's");
    print_line(page->out, 2, "%s%s.", line.text, before > notable ? "" : " work");
}

static void print_notes(const text_page *page, const report_idle *idle) {
    print_time_outside(page, idle);
    if (has_unfinished_work(idle))
        print_line(page->out, 2,
                   "Work launched at %s was not seen to finish, so no later gap counts as idle.",
                   duration_text(idle->unfinished_from).text);
    if (idle->parts[IDLE_STOPPED].ns)
        print_line(page->out, 2, "That leaves out %s in which the job was stopped.",
                   duration_text(idle->parts[IDLE_STOPPED].ns).text);
    if (idle->steady_from > idle->from && !has_unfinished_work(idle))
        print_line(page->out, 2,
                   "Start-up lasted until %s; after it the GPU was busy %s of the time.",
                   duration_text(idle->steady_from).text,
                   share_text(ratio(idle->steady_busy_ns, idle->steady_ns)).text);
    if (ratio(idle->parts[IDLE_OVERHEAD].ns, idle->steady_ns) >= 0.01)
        print_line(page->out, 2, "Without gputape's overhead it would have been busy about %s%s.",
                   share_text(ratio(idle->steady_busy_ns, steady_own_ns(idle))).text,
                   idle->steady_from > idle->from ? "" : " of the time");
    if (idle->copying_ns)
        print_line(page->out, 2,
                   "Copies from and to the host took %s%s; kernels ran during %s of that.",
                   duration_text(idle->copying_ns).text,
                   idle->steady_from > idle->from ? " after start-up" : "",
                   share_text(1 - ratio(idle->exposed_copying_ns, idle->copying_ns)).text);
    if (!idle->exact)
        print_line(page->out, 2, "Some work came too far out of order: the parts are estimates.");
}

static void print_device(const text_page *page, const report_idle *idle) {
    text_table table = {.headers = {"cause", "idle", "of idle", "of all", "times"}};
    bool shown[IDLE_CAUSE_COUNT] = {[IDLE_NOT_TRACED] = true, [IDLE_STOPPED] = true};
    for (int row = 2; row < IDLE_CAUSE_COUNT; row++) {
        int largest = -1;
        for (int cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
            if (!shown[cause] && (largest < 0 || idle->parts[cause].ns > idle->parts[largest].ns))
                largest = cause;
        shown[largest] = true;
        if (idle->parts[largest].ns)
            add_part(&table, page->report, idle, (idle_cause)largest);
    }
    table_print(page->out, heading_of(page->report, idle).text, &table, 0);
    print_notes(page, idle);
}

void print_idle(const text_page *page) {
    LIST(report_idle) idlest = {0};
    LIST_EACH(idle, page->report->idle)
        if (known_idle_ns(idle) || has_unfinished_work(idle))
            *LIST_PUSH(idlest) = *idle;
    LIST_SORT(idlest, by_idle_time);
    size_t shown = rows_shown(page, (size_t)smaller((int64_t)idlest.count, DEVICES_SHOWN));
    for (size_t i = 0; i < shown; i++)
        print_device(page, &idlest.items[i]);
    if (shown < idlest.count)
        print_line(page->out, 2, "and %s less idle (--json has them)",
                   counted((int64_t)(idlest.count - shown), "GPU that was", "GPUs that were").text);
    LIST_FREE(idlest);
}
