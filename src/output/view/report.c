/* The report, cut to what a page can hold. */
#include "output/findings.h"
#include "output/report_output.h"
#include "output/view/view.h"

static int64_t time_in(const json_t *facts, const char *key) {
    const json_t *time = json_object_get(facts, key);
    return json_is_integer(time) ? json_integer_value(time) : UNKNOWN;
}

bool finding_period(tape_report *report, const report_finding *finding, int64_t *from,
                    int64_t *to) {
    json_t *json = json_finding(report, finding);
    const json_t *facts = json_object_get(json, "evidence");
    *from = larger(time_in(facts, "start_ns"), time_in(facts, "from_ns"));
    *to = larger(time_in(facts, "end_ns"), time_in(facts, "to_ns"));
    static const char *const worst[][2] = {{"longest_at_ns", "longest_ns"},
                                           {"slowest_at_ns", "slowest_ns"}};
    for (size_t i = 0; i < COUNT_OF(worst); i++)
        if (time_in(facts, worst[i][0]) != UNKNOWN) {
            *from = time_in(facts, worst[i][0]);
            *to = capped_sum(*from, time_in(facts, worst[i][1]));
        }
    if (finding->kind == FINDING_DEATH) {
        *from = *to;
    } else if (finding->kind == FINDING_LATE_RANK) { /* the others waited until it came */
        *from = larger(*to - time_in(facts, "longest_wait_ns"), 0);
    } else if (finding->kind == FINDING_COLLECTIVE_HANG) {
        *from = time_in(json_object_get(facts, "collective"), "at_ns");
        *to = capped_sum(*from, time_in(facts, "waited_ns"));
    }
    *to = larger(*to, capped_sum(*from, larger(time_in(facts, "age_ns"), 0)));
    json_decref(json);
    return *from != UNKNOWN;
}

static void write_periods(tape_report *report, FILE *out) {
    json_t *periods = json_array();
    int64_t from, to;
    LIST_EACH(finding, report->findings)
        json_array_append_new(periods, finding_period(report, finding, &from, &to)
                                           ? json_pack("[II]", (json_int_t)from, (json_int_t)to)
                                           : json_null());
    json_dumpf(periods, out, JSON_COMPACT);
    json_decref(periods);
}

static json_t *cut(size_t *count) {
    size_t left_out = *count > VIEW_TABLE_ROWS ? *count - VIEW_TABLE_ROWS : 0;
    *count -= left_out;
    return json_integer((json_int_t)left_out);
}

void view_write_report(tape_report *report, FILE *out) {
    tape_report part = *report;
    memset(&part.scopes, 0, sizeof part.scopes);
    LIST_EACH(scope, report->scopes)
        if (scope->rank < VIEW_TABLE_ROWS)
            *LIST_PUSH(part.scopes) = *scope;
    json_t *left_out = JSON_OBJECT(
        {"scopes", json_integer((json_int_t)(report->scopes.count - part.scopes.count))},
        {"kernels", cut(&part.kernels.count)}, {"marks", cut(&part.marks.count)},
        {"counters", cut(&part.counters.count)}, {"metrics", cut(&part.metrics.count)},
        {"open_scopes", cut(&part.open_scopes.count)}, {"labels", cut(&part.labels.count)},
        {"in_flight", cut(&part.launches.count)});
    fputs("{\"left_out\":", out);
    json_dumpf(left_out, out, JSON_COMPACT);
    json_decref(left_out);
    fputs(",\"periods\":", out);
    write_periods(report, out);
    fputs(",\"code\":", out);
    view_write_code(report, out);
    fputs(",\"report\":", out);
    report_write_json(&part, out);
    fputc('}', out);
    LIST_FREE(part.scopes);
}
