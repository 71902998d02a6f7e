/* The body of the frame: kernels, scopes and stages of the last moments, and what is open now. */
#include "output/top.h"

#include "base/clock.h"
#include "output/wording.h"

static quantity rate_text(const tape_report *report, int64_t count) {
    double rate = (double)count * SECOND / (double)report->recorded_ns;
    quantity result = number_text(rate);
    if (isfinite(rate) && rate >= 1e6)
        snprintf(result.text, sizeof result.text, "%.1fM", rate / 1e6);
    return result;
}

static quantity share_of_window(const tape_report *report, int64_t ns) {
    return share_text(ratio(ns, report->recorded_ns));
}

static quantity kernel_rate(const tape_report *report, const report_work *work) {
    return report->budget_mode ? estimate_text(rate_text(report, work->estimated_count))
                               : rate_text(report, work->count);
}

static void add_kernels(text_frame *frame, tape_report *report) {
    frame_begin(frame, true);
    FRAME_ROW(frame, "Kernels", {"share"}, {"a second"}, {"mean"});
    LIST_EACH(kernel, report->kernels) {
        const report_work *work = &kernel->work;
        if (!work->count)
            continue;
        if (!frame_has_room(frame))
            frame_leave_out(frame, 1);
        else
            FRAME_ROW(
                frame, kernel->name->short_name,
                marked_if(report->kernel_ns_estimated,
                          share_text(ratio(work->total_ns, report->kernel_ns))),
                kernel_rate(report, work),
                marked_if(is_partly_estimated(work), duration_text(work->total_ns / work->count)));
    }
}

static phrase scope_name(const tape_report *report, tape_ref path) {
    const char *domain = domain_of(report, path);
    phrase name = path_phrase(report, path, 4 * PAGE_COLUMNS);
    if (domain && *domain)
        add_words(&name, " [%s]", fitted(domain, PAGE_COLUMNS).text);
    return name;
}

static void add_scope(text_frame *frame, const tape_report *report, const report_scope *scope) {
    FRAME_ROW(frame, scope_name(report, scope->path).text, share_of_window(report, scope->total_ns),
              scope->estimated_gpu_ns >= 0
                  ? estimate_text(share_of_window(report, scope->estimated_gpu_ns))
                  : share_of_window(report, scope->gpu_ns),
              rate_text(report, scope->count - scope->unfinished), duration_text(scope->p50_ns));
}

static void add_scopes(text_frame *frame, tape_report *report) {
    frame_begin(frame, true);
    FRAME_ROW(frame, "Scopes", {"CPU"}, {"GPU"}, {"a second"}, {"p50"});
    size_t count = (size_t)smaller((int64_t)report->scopes.count, frame->shape.rows);
    const report_scope **by_rank = allocate(count, sizeof(const report_scope *));
    LIST_EACH(scope, report->scopes)
        if (scope->rank < count)
            by_rank[scope->rank] = scope;
    for (size_t rank = 0; rank < count; rank++)
        add_scope(frame, report, by_rank[rank]);
    frame_leave_out(frame, report->scopes.count - count);
    free((void *)by_rank);
}

static void add_stages(text_frame *frame, tape_report *report) {
    frame_begin(frame, true);
    FRAME_ROW(frame, "Stages", {"working"}, {"starved"}, {"mem wait"}, {"a second"});
    LIST_EACH(pipeline, report->pipelines) {
        LIST_EACH(stage, pipeline->stages) {
            phrase name = fitted(stage->name, PAGE_COLUMNS);
            if (report->pipelines.count > 1 && pipeline->process)
                add_words(&name, " in %s", process_phrase(pipeline->process).text);
            if (pipeline->verdict == PIPELINE_BOTTLENECK && stage == pipeline->stages.items)
                add_words(&name, " (bottleneck)");
            FRAME_ROW(frame, name.text, share_text(stage->working), share_text(stage->starved),
                      share_text(stage->memory), rate_text(report, stage->items));
        }
    }
}

static quantity id_text(int64_t id) {
    quantity result = {"-"};
    if (id != UNKNOWN)
        snprintf(result.text, sizeof result.text, "%lld", (long long)id);
    return result;
}

static void add_open(text_frame *frame, const char *name, const report_item *item) {
    FRAME_ROW(frame, name, duration_text(item->end - item->start),
              id_text(item->process ? item->process->pid : UNKNOWN), id_text(item->tid));
}

static void add_open_scopes(text_frame *frame, tape_report *report) {
    frame_begin(frame, true);
    FRAME_ROW(frame, "Open now", {"for"}, {"pid"}, {"thread"});
    LIST_EACH(wait, report->waits)
        if (wait->process && wait->process->end == TAPE_RUNNING)
            add_open(frame, words("waiting in %s", fitted(wait->call, PAGE_COLUMNS).text).text,
                     wait);
    LIST_EACH(scope, report->open_scopes)
        if (scope->process && scope->process->end == TAPE_RUNNING && is_innermost(report, scope))
            add_open(frame, scope_name(report, scope->path).text, scope);
}

void top_add_work(text_frame *frame, tape_report *report) {
    add_kernels(frame, report);
    add_scopes(frame, report);
    add_stages(frame, report);
    add_open_scopes(frame, report);
}
