#include "tape/summary/state.h"

#include "base/clock.h"

/* Work reaches the tape every 100 ms, so it is seldom later than this. Busy times that remember no
 * more stay in the processor's cache. */
#define HASTY_EXACT_NS (500 * MILLISECOND)

tape_summary *tape_summary_new(void) {
    tape_summary *summary = allocate(1, sizeof *summary);
    summary->content.dict = summary->input.target = tape_dict_new();
    summary->content.summarized_until = -1;
    summary->kept_dict = tape_dict_new();
    summary->period = EMPTY_TALLY;
    summary->to = INT64_MAX;
    summary->histograms_left = SIZE_MAX;
    return summary;
}

tape_summary *tape_summary_new_hasty(void) {
    tape_summary *summary = tape_summary_new();
    summary->hasty = true;
    return summary;
}

static void forget_input(tape_summary *summary) {
    summary->sites.count = summary->shapes.count = 0;
    importer_free(&summary->input);
    map_free(&summary->lane_by_queue);
}

void tape_summary_free(tape_summary *summary) {
    if (!summary)
        return;
    forget_input(summary);
    LIST_EACH(device, summary->content.devices) {
        busy_free(&(*device)->busy);
        free(*device);
    }
    LIST_FREE(summary->content.devices);
    LIST_FREE(summary->content.kept);
    rows_free(&summary->content.rows);
    tape_dict_free(summary->content.dict);
    map_free(&summary->device_by_uuid);
    LIST_FREE(summary->sites);
    LIST_FREE(summary->shapes);
    tape_dict_free(summary->kept_dict);
    LIST_FREE(summary->kept);
    LIST_FREE(summary->has_histogram);
    map_free(&summary->forgotten);
    tape_dict_free(summary->exported_dict);
    LIST_FREE(summary->exported);
    free(summary);
}

void tape_summary_limit_histograms(tape_summary *summary, size_t scopes) {
    summary->histograms_left = scopes;
}

void tape_summary_frame(tape_summary *summary, int64_t shift, int64_t from, int64_t to) {
    summary->shift = larger(shift, -INT64_MAX);
    summary->from = from;
    summary->to = to;
}

summary_device *summary_device_of(tape_summary *summary, tape_ref device) {
    const tape_device *fields = tape_get_device(summary->content.dict, device);
    uint64_t number = map_get(&summary->device_by_uuid, (uint64_t)fields->uuid);
    if (!number) {
        summary_device *added = allocate(1, sizeof *added);
        *added = (summary_device){device, EMPTY_BUSY_TIME};
        added->busy.exact_ns = summary->hasty ? HASTY_EXACT_NS : 0;
        *LIST_PUSH(summary->content.devices) = added;
        number = summary->content.devices.count;
        map_put(&summary->device_by_uuid, (uint64_t)fields->uuid, number);
    }
    summary_device *found = summary->content.devices.items[number - 1];
    if (fields->model)
        found->device = device;
    return found;
}

static void settle_sites(tape_summary *summary) {
    LIST_EACH(site, summary->sites)
        site_settle(summary, site);
}

void summary_settle(tape_summary *summary) {
    settle_sites(summary);
    LIST_EACH(device, summary->content.devices)
        busy_settle(&(*device)->busy);
}

static void follow_dict(tape_summary *summary, const tape_reading *reading) {
    if (reading->new_dict || reading->batch.dict != summary->input.source) {
        settle_sites(summary);
        forget_input(summary);
        summary->input.source = reading->batch.dict;
    }
    size_t known = summary->sites.count;
    size_t count = tape_dict_count(reading->batch.dict);
    LIST_RESERVE(summary->sites, count);
    if (count > known)
        memset(summary->sites.items + known, 0, (count - known) * sizeof(summary_site));
    summary->sites.count = count;
}

static void add_unusual(tape_summary *summary, tape_event event) {
    summary_site *site = &summary->sites.items[event.site];
    event.start = summary_shifted(summary, event.start);
    event.end = larger(summary_shifted(summary, event.end), event.start);
    if (!site->resolved) {
        if (summary_import(summary, event))
            return;
        if (is_kept_whole(summary->input.source, event.site)) {
            kept_add(summary, summary->input.source, event);
            return;
        }
        *site = site_resolve(summary, &summary->input, event.site);
    }
    if (site->row)
        summary_count(summary, &summary->input, site, event);
}

/* Counts events up to the first that needs more: most lie inside the frame, at a known site. */
__attribute__((noinline)) static const tape_event *
add_usual(const tape_summary *summary, const tape_event *event, const tape_event *stop) {
    summary_site *sites = summary->sites.items;
    int64_t shift = summary->shift;
    int64_t from = capped_sum(summary->from, -shift);
    int64_t to = capped_sum(summary->to, -shift);
    for (; event < stop; event++) {
        fetch_ahead(event);
        summary_site *site = &sites[event->site];
        int64_t start = event->start;
        if (RARELY(start < from) || RARELY(!site->plain))
            break;
        int64_t end = event->end;
        if (RARELY(end >= to) || RARELY(end < start))
            break;
        site_count(site, start + shift, end + shift, event->value);
    }
    return event;
}

void tape_summary_add(tape_summary *summary, const tape_reading *reading) {
    if (!reading->batch.dict)
        return;
    if (reading->origin == TAPE_FROM_COVERED_SUMMARY) {
        summary_note_covered(summary, &reading->batch);
        return;
    }
    summary->origin = reading->origin;
    summary->took_totals |= reading->origin == TAPE_FROM_TOTALS;
    follow_dict(summary, reading);
    if (!reading->batch.count)
        return;
    const tape_event *event = reading->batch.events, *stop = event + reading->batch.count;
    while ((event = add_usual(summary, event, stop)) < stop)
        add_unusual(summary, *event++);
}

size_t tape_summary_row_count(const tape_summary *summary) {
    return summary->content.rows.all.count;
}

summary_content *tape_summary_finish(tape_summary *summary) {
    if (summary->finished)
        return &summary->content;
    summary->finished = true;
    kept_finish(summary);
    summary_settle(summary);
    forget_input(summary);
    LIST_FREE(summary->sites);
    return &summary->content;
}

static bool is_inexact(const tape_summary *summary) {
    LIST_EACH(device, summary->content.devices)
        if ((*device)->busy.inexact)
            return true;
    return false;
}

tape_summary *tape_summary_retry(tape_summary *summary) {
    if (summary->took_totals)
        return is_inexact(summary) ? tape_summary_new_hasty() : NULL;
    if (summary->is_last_try)
        return NULL;
    tape_summary *again = tape_summary_new();
    again->is_last_try = !summary->hasty;
    bool helps = false;
    LIST_EACH(earlier, summary->content.devices) {
        const busy_time *busy = &(*earlier)->busy;
        tape_ref device =
            tape_import(again->content.dict, summary->content.dict, (*earlier)->device);
        helps |= summary->hasty ? busy->missed.count > 0
                                : busy_learn(&summary_device_of(again, device)->busy, busy);
    }
    if (helps)
        return again;
    tape_summary_free(again);
    return NULL;
}
