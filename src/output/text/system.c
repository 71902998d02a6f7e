/* System metrics: a group of rows for each device, host and process. */
#include "output/text/sections.h"

enum { CORES_LISTED = 16, BUSY_PERCENT = 50 };

static quantity reading_text(tape_unit unit, double value) {
    static const char *const symbols[] = {[TAPE_UNIT_PERMILLE] = "%",
                                          [TAPE_UNIT_CELSIUS] = " C",
                                          [TAPE_UNIT_MILLIWATTS] = " W",
                                          [TAPE_UNIT_MEGAHERTZ] = " MHz",
                                          [TAPE_UNIT_THROTTLE_BITS] = ""};
    if (unit == TAPE_UNIT_BYTES)
        return size_text(value >= 0 ? capped_round(value) : UNKNOWN);
    quantity result;
    snprintf(result.text, sizeof result.text, "%.0f%s", value, symbols[unit]);
    return result;
}

static void add_metric(text_table *table, const report_metric *metric) {
    const report_numbers *values = &metric->values;
    tape_unit unit = tape_metrics[metric->id].unit;
    phrase name = spaced(tape_metrics[metric->id].name);
    if (metric->process && metric->device)
        add_words(&name, " on %s", device_phrase(metric->device).text);
    table_row *row = table_add(table, 2, name.text);
    SET_CELLS(row, reading_text(unit, values->min), reading_text(unit, values->mean),
              reading_text(unit, values->max), reading_text(unit, values->last),
              count_text(values->count));
}

static void add_throttles(text_table *table, tape_report *report, const report_device *device) {
    LIST_EACH(throttle, report->throttles)
        if (throttle->device == device)
            table_add(table, 2,
                      words("throttled (%s) in %s of the samples",
                            spaced(throttle_name(throttle->reason)).text,
                            share_text(throttle->share).text)
                          .text);
}

static void add_cores(text_table *table, const report_metric *metrics, size_t count) {
    phrase each = words("mean use of each core, %%:");
    int64_t cores = 0;
    int64_t busy = 0;
    double least = INFINITY;
    double most = 0;
    for (const report_metric *metric = metrics; metric < metrics + count; metric++) {
        if (metric->id != METRIC_CORE_USE)
            continue;
        add_words(&each, " %.0f", metric->values.mean);
        cores++;
        busy += metric->values.mean >= BUSY_PERCENT;
        least = fmin(least, metric->values.mean);
        most = fmax(most, metric->values.mean);
    }
    if (cores > CORES_LISTED)
        each = words("%s cores with a mean use of %.0f%% to %.0f%%; %s at %d%% or more",
                     count_text(cores).text, least, most, count_text(busy).text, BUSY_PERCENT);
    if (cores)
        table_add(table, 2, each.text);
}

static bool same_subject(const report_metric *one, const report_metric *other) {
    if (one->process || other->process)
        return one->process == other->process;
    return one->device == other->device && (one->device || one->host == other->host);
}

static void add_subject(text_table *table, tape_report *report, const report_metric *metrics,
                        size_t count) {
    if (metrics->process)
        table_add(table, 0, process_phrase(metrics->process).text);
    else if (metrics->device)
        table_add(table, 0, device_phrase(metrics->device).text);
    else
        table_add(table, 0, words("host %s", fitted(metrics->host, 64).text).text);
    for (size_t i = 0; i < count; i++)
        if (metrics[i].id != METRIC_CORE_USE)
            add_metric(table, &metrics[i]);
    add_cores(table, metrics, count);
    if (metrics->device && !metrics->process)
        add_throttles(table, report, metrics->device);
}

void print_system(const text_page *page) {
    tape_report *report = page->report;
    const report_metric *metrics = report->metrics.items;
    text_table table = {.headers = {"", "min", "mean", "max", "last", "samples"}};
    size_t processes = 0;
    for (size_t first = 0, end = 0; first < report->metrics.count; first = end) {
        while (end < report->metrics.count && same_subject(&metrics[first], &metrics[end]))
            end++;
        if (!metrics[first].process || processes++ < page->top)
            add_subject(&table, report, metrics + first, end - first);
    }
    table_print(page->out, "System", &table, 0);
    print_more(page, 2, processes);
}
