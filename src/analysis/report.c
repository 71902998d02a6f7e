#include "analysis/builder.h"

static void name_kernels(report_builder *builder) {
    const tape_dict *dict = builder->report->dict;
    kernel_names *names = &builder->report->names;
    EACH_ROW(row, builder->tables[ROW_KERNEL])
    kernel_names_add(names, tape_get_text(dict, row->key.name));
    EACH_ROW(row, builder->tables[ROW_UNTIMED])
    kernel_names_add(names, tape_get_text(dict, row->key.name));
    LIST_EACH(event, builder->content->kept) {
        tape_kind kind = tape_kind_of(dict, event->site);
        if (kind == TAPE_LAUNCH)
            kernel_names_add(names, tape_get_text(dict, tape_get_launch(dict, event->site)->name));
        if (kind == TAPE_HANG)
            kernel_names_add(names, tape_get_text(dict, tape_get_hang(dict, event->site)->name));
    }
    name_sampled_kernels(builder);
    kernel_names_finish(names);
}

tape_report *report_build(const report_request *request, failure *why) {
    tape_report *report = allocate(1, sizeof *report);
    rank_census census = {0};
    if (!place_tapes(&report->placed, request, why) || !read_tapes(report, &census, why)) {
        census_free(&census);
        report_free(report);
        return NULL;
    }
    report_builder builder = {report, request, .content = tape_summary_finish(report->summary)};
    report->dict = builder.content->dict;
    tape_dict_trim(builder.content->dict);
    if (builder.content->summarized_until >= 0)
        builder.merges = history_of(report->dict, &builder.content->rows);
    report->names_merged = builder.merges.by_place.count > 0;
    sort_into_tables(&builder);
    name_kernels(&builder);
    find_subjects(&builder);
    find_scales(&builder);
    add_windows(&builder);
    add_endings(&builder);
    add_gpu_work(&builder);
    add_samples(&builder);
    add_measures(&builder);
    add_pipelines(&builder);
    add_scopes(&builder);
    add_annotations(&builder);
    add_memory(&builder);
    add_system(&builder);
    add_trust(&builder);
    census_finish(&census, report);
    census_free(&census);
    add_verdicts(&builder);
    history_free(&builder.merges);
    map_free(&builder.process_by_ref);
    map_free(&builder.device_by_uuid);
    map_free(&builder.label_by_target);
    return report;
}

void report_free(tape_report *report) {
    if (!report)
        return;
    LIST_EACH(damage, report->damage) {
        free(damage->file);
        free(damage->cause);
    }
    LIST_EACH(pipeline, report->pipelines)
        LIST_FREE(pipeline->stages);
    LIST_FREE(report->pipelines);
    LIST_EACH(style, report->styles)
        free(*style);
    LIST_FREE(report->styles);
    LIST_FREE(report->findings);
    LIST_FREE(report->hang_suspects);
    memory_free(&report->memory);
    ranks_free(&report->ranks);
    LIST_FREE(report->idle);
    LIST_FREE(report->energy);
    LIST_EACH(kernel, report->measured)
        LIST_FREE(kernel->instructions);
    LIST_FREE(report->measured);
    LIST_FREE(report->bounds.kernels);
    LIST_FREE(report->bounds.scopes);
    LIST_FREE(report->steps.list);
    LIST_FREE(report->steps.by_process);
    void *lists[] = {report->processes.items, report->open_scopes.items, report->waits.items,
                     report->launches.items,  report->faults.items,      report->hangs.items,
                     report->triggers.items,  report->labels.items,      report->omissions.items,
                     report->devices.items,   report->kernels.items,     report->transfers.items,
                     report->syncs.items,     report->scopes.items,      report->marks.items,
                     report->counters.items,  report->metrics.items,     report->throttles.items,
                     report->losses.items,    report->damage.items,      report->misuse.items,
                     report->notes.items,     report->gaps.items};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    samples_free(&report->samples);
    kernel_names_free(&report->names);
    tape_summary_free(report->summary);
    placement_free(&report->placed);
    free(report);
}
