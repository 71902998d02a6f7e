#include "output/text/sections.h"

static quantity with_unit(double number, const char *unit) {
    quantity result = number_text(number);
    if (isfinite(number))
        snprintf(result.text, sizeof result.text, "%.24s %s", number_text(number).text, unit);
    return result;
}

static void add_energy(text_table *table, const char *name, const report_energy *energy) {
    table_row *row = table_add(table, 0, name);
    SET_CELLS(row, with_unit(energy->joules, "J"), duration_text(energy->sampled_ns),
              with_unit(energy->mean_watts, "W"), with_unit(energy->joules_per_step, "J"));
}

void print_energy(const text_page *page) {
    const tape_report *report = page->report;
    text_table table = {.headers = {"device", "energy", "over", "mean", "a step"}};
    report_energy all = {.sampled_ns = UNKNOWN};
    for (size_t i = 0; i < report->energy.count; i++) {
        const report_energy *energy = &report->energy.items[i];
        all.joules += energy->joules;
        all.mean_watts += energy->mean_watts;
        all.joules_per_step += isnan(energy->joules_per_step) ? 0 : energy->joules_per_step;
        if (i < page->top)
            add_energy(&table, device_phrase(energy->device).text, energy);
    }
    all.joules_per_step = all.joules_per_step > 0 ? all.joules_per_step : NAN;
    if (report->energy.count > 1)
        add_energy(&table, words("all %zu", report->energy.count).text, &all);
    table_print(page->out, "Energy (of the whole GPU, from its power readings)", &table,
                report->energy.count + (report->energy.count > 1));
}
