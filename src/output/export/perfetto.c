/* A Perfetto trace of track events, in one sequence with interned names. */
#include "base/hash.h"
#include "output/export/protobuf.h"
#include "output/export/sink.h"
#include "output/export/site_cache.h"
#include "output/export/timeline.h"

/* Field numbers and values of Perfetto's protos. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
};
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum {
    EVENT_CATEGORY = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME = 10,
    EVENT_TRACK = 11,
    EVENT_REAL_VALUE = 44,
    EVENT_FLOW = 47,
    EVENT_FLOW_END = 48,
};
typedef enum { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER } event_type;
enum { TRACK_ID = 1, TRACK_NAME, OF_PROCESS, OF_THREAD, TRACK_PARENT, OF_COUNTER = 8 };
enum { ITS_PID = 1, ITS_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6, COUNTER_UNIT = 6 };
enum { NOTE_NAME = 1, NOTE_BOOL, NOTE_UINT, NOTE_INT, NOTE_REAL, NOTE_TEXT = 17 };
typedef enum { CATEGORIES = 1, NAMES, NOTE_NAMES, NOTE_TEXTS = 29 } interned_table;
enum { INTERNED_ID = 1, INTERNED_TEXT };

typedef struct {
    export_job *job;
    export_sink sink;
    site_cache sites;
    map interned;
    byte_list launches[2]; /* the name and category of a launch, and of that of a graph */
    /* Messages in the making. Texts are interned meanwhile, so that has its own. */
    byte_list packet, message, part, title, entry, table;
} perfetto_writer;

static void put_packet(perfetto_writer *self, uint32_t field, byte_list *message) {
    put_varint_field(&self->packet, PACKET_SEQUENCE, 1);
    put_message(&self->packet, field, message);
    put_message(&self->sink.bytes, TRACE_PACKET, &self->packet);
}

static uint64_t intern(perfetto_writer *self, interned_table table, const char *text) {
    uint64_t key = hash_text(text) + table;
    if (map_get(&self->interned, key))
        return map_get(&self->interned, key);
    uint64_t id = self->interned.count + 1;
    map_put(&self->interned, key, id);
    put_varint_field(&self->entry, INTERNED_ID, id);
    put_text_field(&self->entry, INTERNED_TEXT, text);
    put_message(&self->table, table, &self->entry);
    put_varint_field(&self->packet, PACKET_FLAGS, id == 1 ? STATE_CLEARED : NEEDS_STATE);
    put_packet(self, PACKET_INTERNED, &self->table);
    return id;
}

static void add_group(void *writer, const track_group *group) {
    perfetto_writer *self = writer;
    put_varint_field(&self->message, TRACK_ID, group->id);
    put_varint_field(&self->part, ITS_PID, (uint64_t)group->pid);
    put_text_field(&self->part, PROCESS_NAME, group->name);
    put_message(&self->message, OF_PROCESS, &self->part);
    put_packet(self, PACKET_TRACK, &self->message);
}

/* The viewer draws rows of one name and parent as one track. */
static void add_row(void *writer, const track_row *row) {
    perfetto_writer *self = writer;
    const timeline_track *track = row->track;
    put_varint_field(&self->message, TRACK_ID, row->id);
    if (track->type == TRACK_THREAD && row->first) {
        put_varint_field(&self->part, ITS_PID, (uint64_t)track->group->pid);
        put_varint_field(&self->part, ITS_TID, (uint64_t)row->tid);
        put_text_field(&self->part, THREAD_NAME, track->name);
        put_message(&self->message, OF_THREAD, &self->part);
    } else {
        put_varint_field(&self->message, TRACK_PARENT,
                         track->type == TRACK_THREAD ? track->rows.items->id : track->group->id);
        put_text_field(&self->message, TRACK_NAME, track->name);
    }
    if (track->unit)
        put_text_field(&self->part, COUNTER_UNIT, track->unit);
    if (track->type == TRACK_COUNTER)
        put_message(&self->message, OF_COUNTER, &self->part);
    put_packet(self, PACKET_TRACK, &self->message);
}

static void put_note(perfetto_writer *self, byte_list *out, const char *name, export_cell cell) {
    static const uint32_t fields[] = {
        [CELL_INT] = NOTE_INT, [CELL_UINT] = NOTE_UINT, [CELL_BOOL] = NOTE_BOOL};
    put_varint_field(&self->part, NOTE_NAME, intern(self, NOTE_NAMES, name));
    if (cell.type == CELL_TEXT)
        put_varint_field(&self->part, NOTE_TEXT, intern(self, NOTE_TEXTS, cell.text));
    else if (cell.type == CELL_REAL)
        put_fixed_field(&self->part, NOTE_REAL, &cell.real);
    else
        put_varint_field(&self->part, fields[cell.type], (uint64_t)cell.number);
    put_message(out, EVENT_ANNOTATION, &self->part);
}

static void put_name(perfetto_writer *self, byte_list *out, const char *category,
                     const char *name) {
    put_varint_field(out, EVENT_CATEGORY, intern(self, CATEGORIES, category));
    put_varint_field(out, EVENT_NAME, intern(self, NAMES, name));
}

static void put_site(void *writer, const site_row *row, byte_list *out) {
    perfetto_writer *self = writer;
    if (row->kind == TAPE_COUNTER || row->kind == TAPE_METRIC)
        return;
    self->title.count = 0;
    put_title(&self->title, row);
    put_name(self, out, tape_kinds[row->kind].name, (const char *)self->title.items);
    for (column_id column = FIRST_SITE_COLUMN; column < COLUMN_COUNT; column++)
        if (is_detail(row, column))
            put_note(self, out, export_columns[column].name, row->cells[column]);
}

/* With the fields that `message` has by now. */
static void put_event(perfetto_writer *self, event_type type, const track_row *row, int64_t time) {
    put_varint_field(&self->message, EVENT_TYPE, type);
    put_varint_field(&self->message, EVENT_TRACK, row->id);
    put_varint_field(&self->packet, PACKET_TIME, (uint64_t)time);
    put_varint_field(&self->packet, PACKET_FLAGS, NEEDS_STATE);
    put_packet(self, PACKET_EVENT, &self->message);
}

static void put_launch(perfetto_writer *self, const timeline_item *item) {
    /* The clocks of CPU and GPU can disagree, and no arrow can point back in time. */
    bool has_arrow = item->event.value <= item->event.start;
    const byte_list *name = &self->launches[item->in_graph];
    bytes_append(&self->message, name->items, name->count);
    if (has_arrow)
        put_fixed_field(&self->message, EVENT_FLOW, &item->launch_number);
    put_event(self, INSTANT, item->launch_row, item->event.value);
    if (has_arrow)
        put_fixed_field(&self->message, EVENT_FLOW_END, &item->launch_number);
}

static void put_item(perfetto_writer *self, const timeline_item *item) {
    const tape_event *event = &item->event;
    cached_site site = site_cache_get(&self->sites, self->job->names, event->site, put_site, self);
    export_cell value = event_cell(event, site.reading, COLUMN_VALUE);
    if (item->row->track->type == TRACK_COUNTER) {
        if (!value.type)
            return;
        put_fixed_field(&self->message, EVENT_REAL_VALUE, &(double){cell_as_real(value)});
        put_event(self, COUNTER, item->row, event->start);
        return;
    }
    if (item->launch_row)
        put_launch(self, item);
    put_cached(&self->message, &self->sites, site);
    if (value.type)
        put_note(self, &self->message, "value", value);
    put_event(self, item->instant ? INSTANT : SLICE_BEGIN, item->row, event->start);
    /* Perfetto sorts by time, and keeps the order of the file where times are equal. */
    if (!item->instant)
        put_event(self, SLICE_END, item->row, event->end);
}

static bool write_events(perfetto_writer *self, failure *why) {
    put_name(self, &self->launches[false], "call", "launch");
    put_name(self, &self->launches[true], "call", "graph launch");
    timeline line;
    bool good =
        timeline_open(&line, self->job, (track_style){false, add_group, add_row}, self, NULL, why);
    for (timeline_item item; good && sink_drain(&self->sink) && timeline_next(&line, 0, &item);)
        put_item(self, &item);
    good = good && timeline_is_sound(&line, why);
    timeline_close(&line);
    return good;
}

bool export_perfetto(export_job *job, failure *why) {
    perfetto_writer self = {.job = job};
    if (!sink_open(&self.sink, job->output, SINK_BINARY, why))
        return false;
    bool good = sink_close(&self.sink, write_events(&self, why), why);
    site_cache_free(&self.sites);
    map_free(&self.interned);
    byte_list *lists[] = {&self.packet, &self.message, &self.part,        &self.title,
                          &self.entry,  &self.table,   &self.launches[0], &self.launches[1]};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_FREE(*lists[i]);
    return good;
}
