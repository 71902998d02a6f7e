/* How each process ended; faults, hangs and rules that fired. */
#include "output/text/sections.h"

enum { FEW_PROCESSES = 4, FINISHED_SHOWN = 2, OLDEST_SHOWN = 4, NEWEST_SHOWN = 3 };

static int64_t omitted(const text_page *page, tape_kind kind, const report_process *process,
                       const report_item *stream) {
    int64_t count = 0;
    LIST_EACH(omission, page->report->omissions)
        if (omission->kind == kind && (!process || omission->process == process) &&
            (!stream || (omission->device == stream->device && omission->stream == stream->stream)))
            count = capped_sum(count, omission->count);
    return count;
}

static void print_others(const text_page *page, int indent, int64_t count) {
    if (count)
        print_line(page->out, indent, "and %s more", count_text(count).text);
}

static void print_open_scopes(const text_page *page, const report_process *process) {
    size_t count = 0;
    LIST_EACH(scope, page->report->open_scopes)
        if (scope->process == process && is_innermost(page->report, scope) && count++ < page->top)
            print_line(page->out, 4, "%s was%s for %s", thread_phrase(scope).text,
                       scope_phrase(page->report, scope->path).text,
                       duration_text(scope->end - scope->start).text);
    print_more(page, 4, count);
    int64_t more = omitted(page, TAPE_SCOPE, process, NULL);
    if (more)
        print_line(page->out, 4, "and %s",
                   counted(more, "more open scope", "more open scopes").text);
}

static void print_waits(const text_page *page, const report_process *process) {
    size_t count = 0;
    LIST_EACH(wait, page->report->waits) {
        if (wait->process != process || count++ >= page->top)
            continue;
        print_line(page->out, 4, "%s had waited %s for %s in %s%s", thread_phrase(wait).text,
                   duration_text(wait->end - wait->start).text,
                   wait->stream == UNKNOWN ? "the GPU" : stream_phrase(page->report, wait).text,
                   fitted(wait->call, 60).text, scope_phrase(page->report, wait->path).text);
    }
    print_more(page, 4, count);
}

static int64_t state_of(const report_item *launch) {
    return ((const tape_launch *)launch->fields)->state;
}

static void print_launch(const text_page *page, const report_item *launch) {
    print_line(page->out, 6, "%-10s  %s, launched at %s", launch_state_name(state_of(launch)),
               work_phrase(page->report, launch).text, duration_text(launch->start).text);
}

/* Shows where the finished launches end, which is where a stream is stuck, and the newest ones. */
static void print_stream(const text_page *page, const report_item *launches, size_t count) {
    size_t stuck = 0;
    while (stuck < count && launch_finished(state_of(&launches[stuck])))
        stuck++;
    int64_t more = omitted(page, TAPE_LAUNCH, launches->process, launches);
    print_line(page->out, 4, "last launches on %s:", stream_phrase(page->report, launches).text);
    bool skipping = false;
    for (size_t i = 0; i < count; i++) {
        bool shown =
            (i + FINISHED_SHOWN >= stuck && i < stuck + OLDEST_SHOWN) || i + NEWEST_SHOWN >= count;
        if (shown)
            print_launch(page, &launches[i]);
        else if (!skipping && i > stuck)
            print_line(page->out, 6, "...");
        skipping = !shown;
        more = capped_sum(more, !shown);
    }
    if (more)
        print_line(page->out, 6, "(%s not shown)",
                   counted(more, "more launch", "more launches").text);
}

static void print_streams(const text_page *page, const report_process *process) {
    const report_items *all = &page->report->launches;
    size_t streams = 0;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        const report_item *launch = &all->items[first];
        while (end < all->count && share_a_stream(&all->items[end], launch))
            end++;
        if (launch->process == process && streams++ < page->top)
            print_stream(page, launch, end - first);
    }
    print_more(page, 4, streams);
}

static void print_process(const text_page *page, const report_process *process, bool in_full) {
    phrase line = ending_sentence(process);
    if (process->command)
        add_words(&line, ": %s", fitted(process->command, in_full ? 90 : 48).text);
    print_line(page->out, 2, "%s", line.text);
    if (!in_full)
        return;
    if (process->end == TAPE_LOST_SIGHT)
        print_line(page->out, 4, "%s",
                   "its end is unknown: this is a copy, or its recorder and rings are gone (in a "
                   "container, use --rings-in-tape); if it died then, up to its last 100 ms may be "
                   "missing");
    print_open_scopes(page, process);
    print_waits(page, process);
    print_streams(page, process);
}

typedef enum { DIED, UNFINISHED, QUIET } standing;

static standing standing_of(const report_process *process) {
    if (process->died)
        return DIED;
    bool may_run = process->end == TAPE_RUNNING || process->end == TAPE_LOST_SIGHT;
    return process->unfinished || may_run ? UNFINISHED : QUIET;
}

static void print_quiet_ones_briefly(const text_page *page) {
    static const char *const endings[] = {[TAPE_END_UNKNOWN] = "ended in an unknown way",
                                          [TAPE_EXITED] = "exited with status 0",
                                          [TAPE_SIGNALLED] =
                                              "ended by SIGTERM or SIGPIPE, with no work undone",
                                          [TAPE_EXECED] = "replaced by exec",
                                          [TAPE_STOPPED] = "stopped recording"};
    int64_t counts[COUNT_OF(endings)] = {0};
    LIST_EACH(process, page->report->processes)
        if (standing_of(process) == QUIET)
            counts[process->end]++;
    for (size_t end = 0; end < COUNT_OF(endings); end++)
        if (counts[end])
            print_line(page->out, 2, "%s %s", counted(counts[end], "process", "processes").text,
                       endings[end]);
}

static void print_processes(const text_page *page) {
    if (!page->report->processes.count)
        return;
    print_heading(page->out, "Processes");
    for (standing wanted = DIED; wanted <= QUIET; wanted++) {
        size_t count = 0;
        if (wanted == QUIET && page->report->processes.count > FEW_PROCESSES) {
            print_quiet_ones_briefly(page);
            break;
        }
        LIST_EACH(process, page->report->processes)
            if (standing_of(process) == wanted && count++ < page->top)
                print_process(page, process, wanted != QUIET);
        print_more(page, 2, count);
    }
    LIST_EACH(omission, page->report->omissions)
        if (omission->kind == TAPE_LIFE)
            print_line(page->out, 2, "%s of which the size cap kept only this: each %s",
                       counted(omission->count, "more process", "more processes").text,
                       end_phrase(omission->ending).text);
}

static void print_fault(const text_page *page, const report_item *fault) {
    print_line(page->out, 2, "%s", fault_sentence(page->report, fault).text);
    size_t count = 0;
    LIST_EACH(launch, page->report->launches) {
        if (!is_suspect_of(launch, fault) || count++ >= page->top)
            continue;
        print_line(page->out, 4, "suspect: %s on %s, launched at %s",
                   work_phrase(page->report, launch).text, stream_phrase(page->report, launch).text,
                   duration_text(launch->start).text);
    }
    print_more(page, 4, count);
    if (count && omitted(page, TAPE_LAUNCH, fault->process, NULL))
        print_line(page->out, 4, "launches that are not shown may be suspects too");
}

static void print_hang(const text_page *page, const report_item *hang) {
    print_line(page->out, 2, "%s", hang_sentence(page->report, hang).text);
    size_t count = 0;
    LIST_EACH(launch, page->report->hang_suspects) {
        if (!is_hang_suspect_of(page->report, launch, hang))
            continue;
        if (!count++)
            print_line(page->out, 4, "it is %s:", suspects_heading(hang).text);
        print_line(page->out, 6, "%s, launched at %s", work_phrase(page->report, launch).text,
                   duration_text(launch->start).text);
    }
}

static void print_trigger(const text_page *page, const report_item *item) {
    const tape_trigger *trigger = item->fields;
    phrase line = words("%s: %s of %s spent %s%s at %s, past the limit of %s",
                        fitted(report_text_of(page->report, trigger->rule), 60).text,
                        thread_phrase(item).text, process_phrase(item->process).text,
                        duration_text(item->end - item->start).text,
                        scope_phrase(page->report, item->path).text,
                        duration_text(item->start).text, duration_text(item->value).text);
    if (trigger->snapshot)
        add_words(&line, "; snapshot %s",
                  fitted(report_text_of(page->report, trigger->snapshot), 200).text);
    print_line(page->out, 2, "%s", line.text);
}

static void print_items(const text_page *page, const char *heading, tape_kind kind,
                        const report_items *items,
                        void (*print)(const text_page *page, const report_item *item)) {
    if (!items->count)
        return;
    print_heading(page->out, heading);
    for (size_t i = 0; i < rows_shown(page, items->count); i++)
        print(page, &items->items[i]);
    print_more(page, 2, items->count);
    print_others(page, 2, omitted(page, kind, NULL, NULL));
}

void print_endings(const text_page *page) {
    print_processes(page);
    print_items(page, "GPU faults", TAPE_FAULT, &page->report->faults, print_fault);
    print_items(page, "Hangs", TAPE_HANG, &page->report->hangs, print_hang);
    print_items(page, "Rules that fired", TAPE_TRIGGER, &page->report->triggers, print_trigger);
}
