#include "analysis/detail.h"

#include "analysis/kernel_detail.h"
#include "analysis/ranks/consumers.h"
#include "analysis/steps/parts.h"

/* They finish in this order, so a later one may use what an earlier one added to the report. */
static const detail_consumer *const consumers[] = {
    &steps_consumer,    &kernel_slowdown_consumer,
    &idle_consumer,     &power_consumer,
    &traffic_consumer,  &overlap_consumer,
    &bounds_consumer,   &occupancy_consumer,
    &overhead_consumer, NULL,
};

typedef struct {
    detail_pass pass;                   /* first: a pointer to it is one to the whole */
    map process_by_ref, device_by_uuid; /* places, plus one */
    bool failed;
    failure *why;
} explanation;

typedef struct {
    const detail_consumer *const *consumers;
    void *states[COUNT_OF(consumers)];
} audience;

static void index_subjects(explanation *self) {
    const tape_report *report = self->pass.report;
    for (size_t i = 0; i < report->processes.count; i++)
        map_put(&self->process_by_ref, report->processes.items[i].ref, i + 1);
    for (size_t i = 0; i < report->devices.count; i++)
        map_put(&self->device_by_uuid,
                (uint64_t)tape_get_device(report->dict, report->devices.items[i].ref)->uuid, i + 1);
}

/* An entry inherits from those it refers to, which come before it. */
static site_facts facts_of(const explanation *self, tape_ref ref) {
    const tape_dict *dict = self->pass.report->dict;
    tape_kind kind = tape_kind_of(dict, ref);
    site_facts facts = {kind, tape_is_work(kind), (tape_timing)tape_timing_of(dict, ref),
                        .process = NO_INDEX, .device = NO_INDEX};
    if (kind == TAPE_PROCESS)
        facts.process = (uint32_t)map_get(&self->process_by_ref, ref) - 1;
    if (kind == TAPE_DEVICE)
        facts.device =
            (uint32_t)map_get(&self->device_by_uuid, (uint64_t)tape_get_device(dict, ref)->uuid) -
            1;
    const int64_t *fields = tape_fields(dict, ref);
    for (int i = tape_kinds[kind].field_count; i--;) {
        tape_kind target = tape_kinds[kind].fields[i].refers_to;
        if (!target || !fields[i])
            continue;
        const site_facts *part = &self->pass.sites.items[fields[i]];
        facts.process = part->process != NO_INDEX ? part->process : facts.process;
        facts.device = part->device != NO_INDEX ? part->device : facts.device;
        facts.thread = target == TAPE_THREAD ? (tape_ref)fields[i] : facts.thread;
        facts.stream = target == TAPE_STREAM ? (tape_ref)fields[i] : facts.stream;
        facts.path = target == TAPE_PATH ? (tape_ref)fields[i] : facts.path;
    }
    return facts;
}

static void learn_sites(explanation *self) {
    while (self->pass.sites.count < tape_dict_count(self->pass.report->dict)) {
        site_facts facts = facts_of(self, (tape_ref)self->pass.sites.count);
        *LIST_PUSH(self->pass.sites) = facts;
    }
}

void detail_revisit(const detail_pass *pass, int64_t from, int64_t to, detail_visitor *visit,
                    void *state) {
    explanation *self = (explanation *)pass;
    placement part = pass->report->placed;
    part.from = larger(part.from, from);
    part.to = smaller(part.to, to);
    tape_scan *scan = scan_open(&part, pass->dict);
    bool wants_more = true;
    for (tape_batch batch; wants_more && scan_next(scan, &batch);) {
        learn_sites(self);
        wants_more = visit(state, &batch);
    }
    self->failed |= !scan_close(scan, self->why);
}

static bool feed_consumers(void *state, const tape_batch *batch) {
    audience *self = state;
    for (size_t i = 0; self->consumers[i]; i++)
        if (self->states[i])
            self->consumers[i]->take(self->states[i], batch);
    return true;
}

bool detail_lend(tape_report *report, detail_user *use, void *state, failure *why) {
    explanation self = {.pass = {report, .dict = tape_summary_finish(report->summary)->dict},
                        .why = why};
    index_subjects(&self);
    use(&self.pass, state);
    LIST_FREE(self.pass.sites);
    map_free(&self.process_by_ref);
    map_free(&self.device_by_uuid);
    return !self.failed;
}

static void run_consumers(const detail_pass *pass, void *state) {
    audience *all = state;
    bool wanted = false;
    for (size_t i = 0; all->consumers[i]; i++)
        wanted |= (all->states[i] = all->consumers[i]->begin(pass)) != NULL;
    if (wanted)
        detail_revisit(pass, 0, INT64_MAX, feed_consumers, all);
    for (size_t i = 0; all->consumers[i]; i++)
        if (all->states[i])
            all->consumers[i]->finish(all->states[i]);
}

bool detail_run(tape_report *report, const detail_consumer *const *chosen, failure *why) {
    return detail_lend(report, run_consumers, &(audience){.consumers = chosen}, why);
}

bool report_explain(tape_report *report, failure *why) {
    report->explained = detail_run(report, consumers, why);
    add_hot_lines(report);
    find_in_totals(report);
    rank_findings(report);
    place_step_findings(report);
    return report->explained;
}
