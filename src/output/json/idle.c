/* Why each GPU was idle, and its energy. */
#include "output/json/values.h"

static json_t *parts_of(const tape_report *report, const report_idle *idle) {
    json_t *parts = json_object();
    for (idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
        const idle_part *part = &idle->parts[cause];
        JSON_WITH(parts,
                  {idle_cause_name(cause),
                   JSON_OBJECT({"ns", json_amount(part->ns)}, {"count", json_amount(part->count)},
                               {"scope", json_path(report, part->scope)})});
    }
    return parts;
}

static json_t *idle_row(const tape_report *report, const report_idle *idle) {
    return JSON_OBJECT(
        {"device", json_uuid(idle->device)}, {"from_ns", json_amount(idle->from)},
        {"to_ns", json_amount(idle->to)}, {"busy_ns", json_amount(idle->busy_ns)},
        {"idle_ns", json_amount(idle->idle_ns)}, {"exact", json_boolean(idle->exact)},
        {"estimated", json_boolean(idle->estimated)},
        {"unfinished_from_ns", json_amount(idle->unfinished_from)},
        {"parts", parts_of(report, idle)},
        {"steady", JSON_OBJECT({"from_ns", json_amount(idle->steady_from)},
                               {"traced_ns", json_amount(idle->steady_ns)},
                               {"rested_ns", json_amount(idle->rested_ns)},
                               {"busy_ns", json_amount(idle->steady_busy_ns)},
                               {"copying_ns", json_amount(idle->copying_ns)},
                               {"exposed_copying_ns", json_amount(idle->exposed_copying_ns)})});
}

static json_t *energy_row(const report_energy *energy) {
    return JSON_OBJECT({"device", json_uuid(energy->device)},
                       {"joules", json_number(energy->joules)},
                       {"sampled_ns", json_amount(energy->sampled_ns)},
                       {"mean_watts", json_number(energy->mean_watts)},
                       {"joules_per_step", json_number(energy->joules_per_step)});
}

void json_write_idle(json_page *page) {
    if (!page->report->explained) {
        json_write(page, "idle", json_null());
        json_write(page, "energy", json_null());
        return;
    }
    JSON_ROWS(page, "idle", idle, idle_row(page->report, item));
    JSON_ROWS(page, "energy", energy, energy_row(item));
}
