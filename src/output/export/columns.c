#include "output/export/columns.h"

#include "analysis/scan.h"
#include "output/memory.h"
#include "tape/operations.h"
#include <inttypes.h>

#define COLUMN_ROW(ID, name, TYPE, kinds) {#name, CELL_##TYPE, kinds},
const export_column export_columns[COLUMN_COUNT] = {
    EVENT_COLUMNS(COLUMN_ROW) SITE_COLUMNS(COLUMN_ROW) LONG_COLUMNS(COLUMN_ROW)};

typedef struct {
    export_names *names;
    const tape_dict *dict;
    site_row *row;
} describer;

static void set_text(describer *self, column_id column, const char *text) {
    if (text)
        self->row->cells[column] = (export_cell){CELL_TEXT, .text = names_valid(self->names, text)};
}

static void set_ref(describer *self, column_id column, int64_t text) {
    set_text(self, column, text ? tape_get_text(self->dict, text) : NULL);
}

static void set_amount(describer *self, column_id column, int64_t amount) {
    if (amount >= 0)
        self->row->cells[column] = (export_cell){CELL_INT, .number = amount};
}

static void set_flag(describer *self, column_id column, int64_t flag) {
    self->row->cells[column] = (export_cell){CELL_BOOL, .number = flag != 0};
}

/* The first field of the site that refers to an entry of this kind. */
static tape_ref field_of(const tape_dict *dict, tape_ref site, tape_kind wanted) {
    const tape_kind_info *info = &tape_kinds[tape_kind_of(dict, site)];
    const int64_t *fields = tape_fields(dict, site);
    for (int i = 0; i < info->field_count; i++)
        if (info->fields[i].refers_to == wanted)
            return (tape_ref)fields[i];
    return 0;
}

site_place place_of(const tape_dict *dict, tape_ref site) {
    tape_ref stream = field_of(dict, site, TAPE_STREAM);
    return (site_place){summary_process_of(dict, site), field_of(dict, site, TAPE_THREAD),
                        field_of(dict, stream ? stream : site, TAPE_DEVICE), stream,
                        field_of(dict, site, TAPE_PATH)};
}

static void describe_process(describer *self) {
    const tape_process *process = tape_get_process(self->dict, self->row->process);
    set_ref(self, COLUMN_HOST, process->host);
    set_amount(self, COLUMN_PID, process->pid);
    set_amount(self, COLUMN_RANK, process->rank);
}

static void describe_place(describer *self, tape_ref site) {
    const tape_dict *dict = self->dict;
    site_row *row = self->row;
    site_place place = place_of(dict, site);
    row->process = place.process;
    row->thread = place.thread;
    row->stream = place.stream;
    row->device = place.device;
    row->path = place.path;
    if (row->process)
        describe_process(self);
    if (row->thread) {
        set_amount(self, COLUMN_THREAD, tape_get_thread(dict, row->thread)->tid);
        set_text(self, COLUMN_THREAD_NAME, names_of_thread(self->names, row->thread));
    }
    if (row->stream) {
        set_amount(self, COLUMN_STREAM, tape_get_stream(dict, row->stream)->id);
        set_text(self, COLUMN_STREAM_NAME, names_of_stream(self->names, row->stream));
    }
    set_ref(self, COLUMN_DEVICE, tape_get_device(dict, row->device)->uuid);
    if (row->path && row->kind != TAPE_MARK)
        set_text(self, COLUMN_SCOPE, names_of_path(self->names, row->path));
}

static void describe_kernel_name(describer *self, int64_t mangled) {
    if (!mangled)
        return;
    kernel_name name = names_of_kernel(self->names, (tape_ref)mangled);
    set_text(self, COLUMN_NAME, name.short_name);
    set_text(self, COLUMN_FULL_NAME, name.full);
}

/* A real launch has a grid and registers, so zeros come from a source that lacked them. */
static void describe_kernel(describer *self, const tape_kernel *kernel) {
    describe_kernel_name(self, kernel->name);
    int64_t shape[] = {kernel->grid_x,  kernel->grid_y,  kernel->grid_z,   kernel->block_x,
                       kernel->block_y, kernel->block_z, kernel->registers};
    for (size_t i = 0; i < COUNT_OF(shape); i++)
        set_amount(self, COLUMN_GRID_X + i, shape[i] ? shape[i] : UNKNOWN);
    if (tape_kernel_has_resources(kernel))
        set_amount(self, COLUMN_SHARED_BYTES,
                   capped_sum(kernel->static_shared, kernel->dynamic_shared));
}

static void describe_copy(describer *self, const tape_copy *copy) {
    bool known = (uint64_t)copy->direction <= TAPE_PEER_TO_PEER;
    set_text(self, COLUMN_NAME,
             direction_name(known ? (tape_direction)copy->direction : TAPE_DIRECTION_UNKNOWN));
    set_amount(self, COLUMN_BYTES, copy->bytes);
    if (host_memory_of(copy->pageable) != TAPE_MAYBE_PAGEABLE)
        set_flag(self, COLUMN_PAGEABLE, copy->pageable);
}

static void describe_annotation(describer *self, int64_t style_ref) {
    static const value_reading by_payload[] = {VALUE_NONE, VALUE_INT, VALUE_UINT, VALUE_DOUBLE};
    const tape_path *path = tape_get_path(self->dict, self->row->path);
    const tape_style *style = tape_get_style(self->dict, style_ref);
    set_ref(self, COLUMN_NAME, path->name);
    set_ref(self, COLUMN_DOMAIN, path->domain);
    if (style->color)
        set_text(self, COLUMN_COLOR, color_text(style->color).text);
    if ((uint64_t)style->payload < COUNT_OF(by_payload))
        self->row->reading = by_payload[style->payload];
}

static void describe_metric(describer *self, const tape_metric *metric) {
    static const struct {
        const char *name;
        value_reading reading;
    } units[] = {[TAPE_UNIT_PERMILLE] = {"percent", VALUE_TENTHS},
                 [TAPE_UNIT_BYTES] = {"bytes", VALUE_INT},
                 [TAPE_UNIT_CELSIUS] = {"celsius", VALUE_INT},
                 [TAPE_UNIT_MILLIWATTS] = {"watts", VALUE_THOUSANDTHS},
                 [TAPE_UNIT_MEGAHERTZ] = {"megahertz", VALUE_INT},
                 [TAPE_UNIT_THROTTLE_BITS] = {"bits", VALUE_INT}};
    set_ref(self, COLUMN_HOST, metric->host);
    self->row->reading = VALUE_INT;
    if ((uint64_t)metric->metric >= METRIC_COUNT)
        return;
    const tape_metric_info *info = &tape_metrics[metric->metric];
    set_text(self, COLUMN_NAME, info->name);
    set_text(self, COLUMN_UNIT, units[info->unit].name);
    set_amount(self, COLUMN_CORE, metric->metric == METRIC_CORE_USE ? metric->index : UNKNOWN);
    self->row->reading = units[info->unit].reading;
}

static void describe_collective(describer *self, const tape_collective *collective) {
    const tape_communicator *group = tape_get_communicator(self->dict, collective->communicator);
    set_text(self, COLUMN_NAME, tape_operation_name(collective->operation));
    if (collective->communicator)
        set_text(self, COLUMN_COMMUNICATOR, words("%016" PRIx64, group->id).text);
    set_amount(self, COLUMN_GROUP_SIZE, group->size ? group->size : UNKNOWN);
    set_amount(self, COLUMN_BYTES, collective->bytes);
    set_amount(self, COLUMN_PEER, collective->peer);
    set_ref(self, COLUMN_DATATYPE, collective->datatype);
    set_flag(self, COLUMN_TIMED, collective->timed);
    self->row->reading = VALUE_AMOUNT;
}

static void describe_samples(describer *self, const tape_samples *samples) {
    describe_kernel_name(self, samples->name);
    set_ref(self, COLUMN_CAUSE, samples->reason);
    set_amount(self, COLUMN_PC, samples->name ? samples->offset : UNKNOWN);
    self->row->reading = VALUE_COUNT;
}

static void describe_measure(describer *self, const tape_measure *measure) {
    describe_kernel_name(self, measure->name);
    set_ref(self, COLUMN_CAUSE, measure->what);
    set_amount(self, COLUMN_PC, measure->binary || measure->offset ? measure->offset : UNKNOWN);
    self->row->reading = VALUE_AMOUNT;
}

static void describe_allocation(describer *self, const tape_allocation *allocation) {
    static const char *const states[TAPE_ALLOCATION_STATES] = {"freed", "held", "failed"};
    set_text(self, COLUMN_NAME, memory_name(allocation->memory));
    if ((uint64_t)allocation->state < COUNT_OF(states))
        set_text(self, COLUMN_STATE, states[allocation->state]);
    self->row->reading = VALUE_AMOUNT;
}

static void describe_launch(describer *self, const tape_launch *launch) {
    describe_kernel_name(self, launch->name);
    bool is_untraced = launch->untraced && !launch->last && launch->state != TAPE_LAUNCH_UNFINISHED;
    if (launch->hang_suspect)
        set_text(self, COLUMN_STATE, "suspect");
    else
        set_text(self, COLUMN_STATE, is_untraced ? "untraced" : launch_state_name(launch->state));
}

static void describe_window(describer *self, const tape_detail_window *window) {
    if ((uint64_t)window->reason < WINDOW_REASONS)
        set_text(self, COLUMN_NAME, window_reason_name(window->reason));
    set_text(self, COLUMN_STATE, window_piece_name(window_piece_of(window)));
    self->row->reading = VALUE_AMOUNT;
}

static void describe_order(describer *self, const tape_order *order) {
    static const char *const names[] = {"event_record", "event_wait", "host_function"};
    if ((uint64_t)order->order < COUNT_OF(names))
        set_text(self, COLUMN_NAME, names[order->order]);
    self->row->reading = VALUE_COUNT;
}

static void set_ended(describer *self, int64_t unfinished) {
    set_text(self, COLUMN_STATE, unfinished ? "unfinished" : "finished");
}

static void describe_gpu_event(describer *self, tape_ref site) {
    const tape_dict *dict = self->dict;
    tape_kind kind = self->row->kind;
    if (kind_in(WORK_KINDS, kind)) {
        self->row->reading = VALUE_LAUNCH;
        set_flag(self, COLUMN_IN_GRAPH, tape_get_memset(dict, site)->in_graph);
        set_flag(self, COLUMN_ESTIMATED, tape_timing_of(dict, site));
    }
    if (kind == TAPE_KERNEL) {
        describe_kernel(self, tape_get_kernel(dict, site));
    } else if (kind == TAPE_COPY) {
        describe_copy(self, tape_get_copy(dict, site));
    } else if (kind == TAPE_MEMSET) {
        set_text(self, COLUMN_NAME, "memset");
        set_amount(self, COLUMN_BYTES, tape_get_memset(dict, site)->bytes);
    } else if (kind == TAPE_SYNC) {
        set_ref(self, COLUMN_NAME, tape_get_sync(dict, site)->call);
        set_ended(self, tape_get_sync(dict, site)->unfinished);
    } else if (kind == TAPE_LAUNCH) {
        describe_launch(self, tape_get_launch(dict, site));
    } else if (kind == TAPE_HANG) {
        describe_kernel_name(self, tape_get_hang(dict, site)->name);
        set_text(self, COLUMN_STATE, launch_state_name(tape_get_hang(dict, site)->state));
    }
}

static void describe_kind(describer *self, tape_ref site) {
    const tape_dict *dict = self->dict;
    switch (self->row->kind) {
    case TAPE_SCOPE:
        describe_annotation(self, tape_get_scope(dict, site)->style);
        set_flag(self, COLUMN_OVERLAPPING, tape_get_scope(dict, site)->overlapping);
        set_ended(self, tape_get_scope(dict, site)->unfinished);
        break;
    case TAPE_MARK:
        describe_annotation(self, tape_get_mark(dict, site)->style);
        break;
    case TAPE_COUNTER:
        set_ref(self, COLUMN_NAME, tape_get_counter(dict, site)->name);
        self->row->reading = VALUE_DOUBLE;
        break;
    case TAPE_STEP:
        self->row->reading = VALUE_INT;
        break;
    case TAPE_METRIC:
        describe_metric(self, tape_get_metric(dict, site));
        break;
    case TAPE_LOSS:
        set_ref(self, COLUMN_NAME, tape_get_loss(dict, site)->what);
        set_ref(self, COLUMN_CAUSE, tape_get_loss(dict, site)->cause);
        self->row->reading = VALUE_COUNT;
        break;
    case TAPE_GAP:
        if ((uint64_t)tape_get_gap(dict, site)->reason < TAPE_GAP_REASON_COUNT)
            set_text(self, COLUMN_NAME, gap_reason_name(tape_get_gap(dict, site)->reason));
        self->row->reading = VALUE_AMOUNT;
        break;
    case TAPE_COLLECTIVE:
        describe_collective(self, tape_get_collective(dict, site));
        break;
    case TAPE_SAMPLES:
        describe_samples(self, tape_get_samples(dict, site));
        break;
    case TAPE_MEASURE:
        describe_measure(self, tape_get_measure(dict, site));
        break;
    case TAPE_ALLOCATION:
        describe_allocation(self, tape_get_allocation(dict, site));
        break;
    case TAPE_WINDOW:
        describe_window(self, tape_get_detail_window(dict, site));
        break;
    case TAPE_ORDER:
        describe_order(self, tape_get_order(dict, site));
        break;
    case TAPE_NOTE:
        set_ref(self, COLUMN_NAME, tape_get_note(dict, site)->text);
        break;
    case TAPE_FAULT:
        set_ref(self, COLUMN_NAME, tape_get_fault(dict, site)->error);
        break;
    case TAPE_TRIGGER:
        set_ref(self, COLUMN_NAME, tape_get_trigger(dict, site)->rule);
        break;
    default:
        describe_gpu_event(self, site);
    }
}

void describe_site(export_names *names, tape_ref site, site_row *row) {
    describer self = {names, names_dict(names), row};
    names_forget_texts(names);
    *row = (site_row){.kind = tape_kind_of(self.dict, site), .site = site};
    set_text(&self, COLUMN_KIND, tape_kinds[row->kind].name);
    describe_place(&self, site);
    describe_kind(&self, site);
}

static export_cell value_cell(int64_t value, value_reading reading) {
    export_cell cell = {CELL_INT, .number = value};
    switch (reading) {
    case VALUE_INT:
        return cell;
    case VALUE_UINT:
        return (export_cell){CELL_UINT, .number = value};
    case VALUE_AMOUNT:
    case VALUE_COUNT:
        return value >= (reading == VALUE_COUNT) ? cell : (export_cell){0};
    case VALUE_DOUBLE:
        cell.type = isfinite(cell.real) ? CELL_REAL : CELL_NULL;
        return cell;
    case VALUE_TENTHS:
        return (export_cell){CELL_REAL, .real = (double)value / 10};
    case VALUE_THOUSANDTHS:
        return (export_cell){CELL_REAL, .real = (double)value / 1000};
    default:
        return (export_cell){0};
    }
}

export_cell event_cell(const tape_event *event, value_reading reading, column_id column) {
    switch (column) {
    case COLUMN_START:
        return (export_cell){CELL_INT, .number = event->start};
    case COLUMN_DURATION:
        return (export_cell){CELL_INT, .number = event->end - event->start};
    case COLUMN_LAUNCH:
        if (reading != VALUE_LAUNCH || event->value == NOT_LAUNCHED)
            return (export_cell){0};
        return (export_cell){CELL_INT, .number = event->value};
    default:
        return value_cell(event->value, reading);
    }
}
