/* Events that are kept whole, in bounded number. They enter the totals only when they are dropped
 * or the summary ends, so a summary that is stored and read again counts each once. */
#include "tape/summary/state.h"

static void count_event(tape_summary *summary, tape_importer *from, tape_event event) {
    summary_site site = site_resolve(summary, from, event.site);
    if (site.row)
        summary_count(summary, from, &site, event);
    site_settle(summary, &site);
}

static void drop(tape_summary *summary, tape_importer *from, tape_event event) {
    const tape_dict *dict = from->source;
    tape_kind kind = tape_kind_of(dict, event.site);
    count_event(summary, from, event);
    if (kind == TAPE_CLOCK || kind == TAPE_HOLDING ||
        (kind == TAPE_LAUNCH && tape_get_launch(dict, event.site)->hang_suspect) ||
        (kind == TAPE_HANG && tape_get_hang(dict, event.site)->state == TAPE_LAUNCH_FINISHED))
        return;
    row_key key = {ROW_OMITTED, .variant = kind};
    if (kind != TAPE_LIFE && kind != TAPE_LABEL && kind != TAPE_RANK)
        key.process = import_ref(from, summary_process_of(dict, event.site));
    if (kind == TAPE_LIFE) {
        const tape_life *life = tape_get_life(dict, event.site);
        key.index = ending_index(life);
        map_put(&summary->forgotten, import_ref(from, life->process), 1);
    }
    if (kind == TAPE_LAUNCH) {
        const tape_launch *launch = tape_get_launch(dict, event.site);
        const tape_stream *stream = tape_get_stream(dict, launch->stream);
        key.device = import_ref(from, stream->device);
        key.index = stream->id;
    }
    tally_add(&rows_get(&summary->content.rows, key)->spans, event.start, event.start);
}

void kept_prune(tape_summary *summary, size_t max_events) {
    tape_dict *old = summary->kept_dict;
    tape_event_list dropped = keep_worthiest(old, &summary->kept, max_events);
    tape_importer from = {old, .target = summary->content.dict};
    LIST_EACH(event, dropped)
        drop(summary, &from, *event);
    summary->kept_dict = tape_dict_new();
    LIST_EACH(event, summary->kept)
        event->site = tape_import(summary->kept_dict, old, event->site);
    summary->kept_after_pruning = summary->kept.count;
    importer_free(&from);
    tape_dict_free(old);
    LIST_FREE(dropped);
}

void kept_add(tape_summary *summary, const tape_dict *dict, tape_event event) {
    event.site = tape_import(summary->kept_dict, dict, event.site);
    *LIST_PUSH(summary->kept) = event;
    tally_add(&summary->period, event.start, event.end);
    if (summary->kept.count > 2 * summary->kept_after_pruning + 4096)
        kept_prune(summary, SIZE_MAX);
}

void kept_finish(tape_summary *summary) {
    kept_prune(summary, SIZE_MAX);
    tape_importer from = {summary->kept_dict, .target = summary->content.dict};
    LIST_EACH(event, summary->kept) {
        count_event(summary, &from, *event);
        event->site = import_ref(&from, event->site);
        *LIST_PUSH(summary->content.kept) = *event;
    }
    summary->kept.count = 0;
    importer_free(&from);
}
