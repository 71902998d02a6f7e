/* Which row the events of each kind of site belong to. */
#include "tape/metrics.h"
#include "tape/stage_states.h"
#include "tape/summary/state.h"

tape_ref summary_process_of(const tape_dict *dict, tape_ref site) {
    const tape_kind_info *kind = &tape_kinds[tape_kind_of(dict, site)];
    const int64_t *fields = tape_fields(dict, site);
    int64_t process = 0;
    for (int i = 0; i < kind->field_count && !process; i++) {
        if (kind->fields[i].refers_to == TAPE_PROCESS)
            process = fields[i];
        else if (kind->fields[i].refers_to == TAPE_THREAD)
            process = tape_get_thread(dict, fields[i])->process;
        else if (kind->fields[i].refers_to == TAPE_STREAM)
            process = tape_get_stream(dict, fields[i])->process;
    }
    return (tape_ref)process;
}

typedef struct {
    tape_summary *summary;
    tape_importer *from;
    tape_ref process;
    summary_site site;
} resolver;

static void use_row(resolver *self, row_key key) {
    key.process = self->process;
    self->site.row = rows_get(&self->summary->content.rows, key);
}

static tape_ref own(resolver *self, int64_t ref) {
    return import_ref(self->from, ref);
}

static void read_values_as(resolver *self, int64_t payload) {
    if (payload < TAPE_PAYLOAD_INT || payload > TAPE_PAYLOAD_DOUBLE)
        return;
    self->site.payload = (uint8_t)payload;
    row_extras_of(self->site.row);
}

static void use_style(resolver *self, int64_t style) {
    tape_style look = *tape_get_style(self->from->source, style);
    read_values_as(self, look.payload);
    /* One style a row, so that colours chosen at random do not fill the dictionary. */
    if (!self->site.row->style && (look.color || look.type || look.category))
        self->site.row->style = own(self, style);
}

/* The fields of all GPU work begin like those of a memset. */
static void use_device(resolver *self, const void *fields, int64_t amount_each) {
    tape_summary *summary = self->summary;
    tape_memset work;
    memcpy(&work, fields, sizeof work);
    tape_ref device = own(self, tape_get_stream(self->from->source, work.stream)->device);
    row_key key = {ROW_WORK, self->process, device, .path = own(self, work.path)};
    map *lanes = &summary->lane_by_queue;
    uint64_t queue = (uint64_t)work.thread << 32 | (uint64_t)work.stream;
    if (!map_get(lanes, queue))
        map_put(lanes, queue, lanes->count + 1);
    self->site.work_row = rows_get(&summary->content.rows, key);
    self->site.busy = &summary_device_of(summary, device)->busy;
    self->site.lane = &self->site.busy->lanes[(map_get(lanes, queue) - 1) % BUSY_LANES];
    self->site.amount_each = larger(amount_each, 0);
}

static void resolve_kernel(resolver *self, const tape_kernel *kernel) {
    use_row(self, (row_key){ROW_KERNEL, .name = own(self, kernel->name)});
    use_device(self, kernel, kernel->in_graph != 0);
    *LIST_PUSH(self->summary->shapes) = *kernel;
    self->site.shape = (uint32_t)self->summary->shapes.count;
}

static void resolve_copy(resolver *self, const tape_copy *copy) {
    bool known = copy->direction >= 0 && copy->direction <= TAPE_PEER_TO_PEER;
    use_row(self, (row_key){ROW_COPY, .variant = known ? copy->direction : TAPE_DIRECTION_UNKNOWN,
                            .index = host_memory_of(copy->pageable) +
                                     (copy->bytes < 0 ? ROW_UNSIZED : 0)});
    use_device(self, copy, copy->bytes);
}

static void resolve_memset(resolver *self, const tape_memset *fill) {
    use_row(self, (row_key){ROW_MEMSET, .index = fill->bytes < 0 ? ROW_UNSIZED : 0});
    use_device(self, fill, fill->bytes);
}

/* A pipeline's states have a row for each worker, so that its threads can be counted. */
static int64_t overlap_index(const tape_dict *dict, const tape_scope *scope) {
    if (!scope->overlapping || !stage_state_of(dict, scope->path))
        return scope->overlapping != 0;
    return 1 + (int64_t)((uint64_t)tape_get_thread(dict, scope->thread)->tid % ROW_WORKERS);
}

/* A scope ends after those inside it, so it is known for a parent before its own first event. */
static histogram *histogram_for(tape_summary *summary, summary_row *row) {
    if (summary->histograms_left == SIZE_MAX)
        return &row->durations;
    row_key key = row->key;
    int64_t parent = tape_get_path(summary->content.dict, key.path)->parent;
    *LIST_AT(summary->has_histogram, parent) = true;
    bool *wanted = LIST_AT(summary->has_histogram, key.path);
    if (!*wanted && !summary->histograms_left)
        return NULL;
    summary->histograms_left -= !*wanted;
    *wanted = true;
    return &row->durations;
}

static void resolve_scope(resolver *self, const tape_scope *scope) {
    use_row(self,
            (row_key){ROW_SCOPE, .path = own(self, scope->path), .variant = scope->unfinished != 0,
                      .index = overlap_index(self->from->source, scope)});
    use_style(self, scope->style);
    if (!scope->unfinished)
        self->site.durations = histogram_for(self->summary, self->site.row);
}

static void resolve_mark(resolver *self, const tape_mark *mark) {
    use_row(self, (row_key){ROW_MARK, .path = own(self, mark->path)});
    use_style(self, mark->style);
}

static void resolve_launch(resolver *self, const tape_launch *launch) {
    if (launch->is_kernel && launch->state != TAPE_LAUNCH_TIMED)
        use_row(self, (row_key){ROW_UNTIMED, .name = own(self, launch->name),
                                .variant = launch->last != 0, .index = launch->untraced != 0});
}

static void resolve_window(resolver *self, const tape_detail_window *window) {
    use_row(self,
            (row_key){ROW_WINDOW, .variant = window->reason, .index = window_piece_of(window)});
}

static void resolve_metric(resolver *self, const tape_metric *metric) {
    if (metric->metric == METRIC_GPU_THROTTLE) {
        use_row(self, (row_key){ROW_THROTTLE, .device = own(self, metric->device)});
    } else if (metric->metric >= 0 && metric->metric < METRIC_COUNT) {
        use_row(self, (row_key){ROW_METRIC, .device = own(self, metric->device),
                                .name = own(self, metric->host), .variant = metric->metric,
                                .index = metric->index});
        read_values_as(self, TAPE_PAYLOAD_INT);
    }
}

/* Ranks run the same code, and it has many instructions, so processes share these rows. */
static void resolve_samples(resolver *self, const tape_samples *samples) {
    self->process = 0;
    use_row(self, (row_key){ROW_SAMPLES, .path = own(self, samples->region),
                            .name = own(self, samples->name), .cause = own(self, samples->reason),
                            .variant = samples->binary, .index = samples->offset});
}

static void resolve_allocation(resolver *self, const tape_allocation *site) {
    if ((uint64_t)site->memory < TAPE_MEMORY_COUNT &&
        (uint64_t)site->state < TAPE_ALLOCATION_STATES)
        use_row(self, (row_key){ROW_ALLOCATION, .device = own(self, site->device),
                                .variant = site->memory, .index = site->state});
}

static void resolve_measure(resolver *self, const tape_measure *measure) {
    self->process = 0;
    use_row(self, (row_key){ROW_MEASURE, .name = own(self, measure->name),
                            .cause = own(self, measure->what), .variant = measure->binary,
                            .index = measure->offset});
}

static void use_named_row(resolver *self, row_table table, int64_t name, int64_t cause) {
    use_row(self, (row_key){table, .name = own(self, name), .cause = own(self, cause)});
}

static void resolve(resolver *self, const tape_dict *dict, tape_ref ref) {
    const void *fields = tape_fields(dict, ref);
    // clang-format off
    switch (tape_kind_of(dict, ref)) {
    case TAPE_KERNEL: resolve_kernel(self, fields); break;
    case TAPE_COPY: resolve_copy(self, fields); break;
    case TAPE_MEMSET: resolve_memset(self, fields); break;
    case TAPE_SCOPE: resolve_scope(self, fields); break;
    case TAPE_MARK: resolve_mark(self, fields); break;
    case TAPE_LAUNCH: resolve_launch(self, fields); break;
    case TAPE_METRIC: resolve_metric(self, fields); break;
    case TAPE_SAMPLES: resolve_samples(self, fields); break;
    case TAPE_ALLOCATION: resolve_allocation(self, fields); break;
    case TAPE_MEASURE: resolve_measure(self, fields); break;
    case TAPE_WINDOW: resolve_window(self, fields); break;
    case TAPE_STEP: use_named_row(self, ROW_STEP, 0, 0); break;
    case TAPE_SYNC: use_named_row(self, ROW_SYNC, tape_get_sync(dict, ref)->call, 0); break;
    case TAPE_MISUSE: use_named_row(self, ROW_MISUSE, tape_get_misuse(dict, ref)->what, 0); break;
    case TAPE_NOTE: use_named_row(self, ROW_NOTE, tape_get_note(dict, ref)->text, 0); break;
    // clang-format on
    case TAPE_COUNTER:
        use_named_row(self, ROW_COUNTER, tape_get_counter(dict, ref)->name, 0);
        read_values_as(self, TAPE_PAYLOAD_DOUBLE);
        break;
    case TAPE_LOSS:
        use_named_row(self, ROW_LOSS, tape_get_loss(dict, ref)->what,
                      tape_get_loss(dict, ref)->cause);
        break;
    case TAPE_GAP:
        use_row(self, (row_key){ROW_GAP, .variant = tape_get_gap(dict, ref)->reason});
        break;
    case TAPE_COST:
        use_row(self, (row_key){ROW_COST, .variant = tape_get_cost(dict, ref)->part});
        break;
    default:
        break;
    }
}

summary_site site_resolve(tape_summary *summary, tape_importer *from, tape_ref ref) {
    resolver self = {summary, from, import_ref(from, summary_process_of(from->source, ref)),
                     .site = {.spans = EMPTY_TALLY, .resolved = true}};
    resolve(&self, from->source, ref);
    self.site.estimated = tape_timing_of(from->source, ref) != TAPE_TRACED;
    if (self.site.row) {
        row_table table = self.site.row->key.table;
        self.site.plain = table < ROW_THROTTLE && table != ROW_STEP;
    }
    return self.site;
}

void site_settle(tape_summary *summary, summary_site *site) {
    if (!site->spans.count)
        return;
    summary_row *row = site->row;
    row_add_spans(row, site->spans, site->estimated);
    row->amount = capped_sum(row->amount, capped_product(site->spans.count, site->amount_each));
    if (site->work_row)
        row_add_spans(site->work_row, site->spans, site->estimated);
    if (site->shape)
        row_vote(row, &summary->shapes.items[site->shape - 1], site->spans.count);
    site->spans = EMPTY_TALLY;
}
