#include "import/chrome/parser.h"

#include "import/chrome/feed.h"
#include "import/chrome/keys.h"

enum { KNOWN_DEPTH = 8 };

typedef LIST(char) text_list;

typedef struct {
    chrome_object object;
    text_list texts;
} object_builder;

typedef struct {
    chrome_handlers handlers;
    failure *why;
    key_table keys;
    json_place places[KNOWN_DEPTH];
    int depth, ignored_depth; /* the second counts containers of which nothing is kept */
    const json_key *key;      /* of the next value; NULL if it is not wanted */
    object_builder header, item;
    text_list series;
    size_t series_kept; /* a key after this still waits for its value */
    bool has_events, is_array;
    json_feed feed;
} parser;

static json_place place_of(const parser *self) {
    return self->places[self->depth];
}

static object_builder *builder_of(parser *self) {
    json_place place = self->key->place;
    return place == IN_TOP || place == IN_DISTRIBUTED ? &self->header : &self->item;
}

/* A tape's texts cannot hold NUL, and only a string can. */
static bool append(parser *self, text_list *list, const char *text, size_t length, bool is_string) {
    if (list->count + length > CHROME_MAX_VALUE)
        return feed_too_long(self->why);
    LIST_RESERVE(*list, list->count + length + 1);
    char *out = memcpy(list->items + list->count, text, length);
    for (char *nul = out; is_string && (nul = memchr(nul, '\0', length - (size_t)(nul - out)));)
        *nul = '?';
    out[length] = '\0';
    list->count += length + 1;
    return true;
}

static bool take_value(parser *self, const char *text, size_t length, bool is_string) {
    self->feed.made_progress = true;
    if (self->ignored_depth)
        return true;
    if (self->series.count > self->series_kept) {
        if (!append(self, &self->series, text, length, is_string))
            return false;
        self->series_kept = self->series.count;
    }
    if (!self->key || self->key->leads_to != IN_MEMBER)
        return true;
    object_builder *builder = builder_of(self);
    uint64_t bit = UINT64_C(1) << self->key->member;
    if (place_of(self) == IN_MEMBER && builder->object.present & bit)
        builder->texts.items[builder->texts.count - 1] = ',';
    else
        builder->object.offsets[self->key->member] = (uint32_t)builder->texts.count;
    builder->object.present |= bit;
    return append(self, &builder->texts, text, length, is_string);
}

static int on_number(void *context, const char *text, size_t length) {
    return take_value(context, text, length, false);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return take_value(context, (const char *)text, length, true);
}

static int on_null(void *context) {
    return ((parser *)context)->feed.made_progress = true;
}

static int on_boolean(void *context, int value) {
    (void)value;
    return on_null(context);
}

static bool may_be_counter(const object_builder *event) {
    return !(event->object.present & 1U << CHROME_PHASE) ||
           event->texts.items[event->object.offsets[CHROME_PHASE]] == 'C';
}

static int on_key(void *context, const unsigned char *bytes, size_t length) {
    parser *self = context;
    const char *text = (const char *)bytes;
    if (self->ignored_depth)
        return true;
    self->key = key_find(&self->keys, place_of(self), text, length);
    self->series.count = self->series_kept;
    return place_of(self) != IN_ARGS || !may_be_counter(&self->item) ||
           append(self, &self->series, text, length, true);
}

static json_place inner_place(const parser *self, bool is_array) {
    json_place outer = place_of(self);
    if (!self->depth)
        return is_array ? IN_EVENTS : IN_TOP;
    if (outer == IN_EVENTS || outer == IN_DEVICES)
        return is_array ? IN_NOTHING : outer == IN_EVENTS ? IN_EVENT : IN_DEVICE;
    if (outer == IN_MEMBER || !self->key)
        return IN_NOTHING;
    json_place inner = self->key->leads_to;
    bool wants_array = inner == IN_EVENTS || inner == IN_DEVICES || inner == IN_MEMBER;
    return is_array == wants_array ? inner : IN_NOTHING;
}

static bool enter(parser *self, bool is_array) {
    self->feed.made_progress = true;
    self->series.count = self->series_kept;
    if (self->depth + self->ignored_depth >= CHROME_MAX_DEPTH)
        return fail(self->why, "it nests deeper than the limit of %d", CHROME_MAX_DEPTH);
    json_place inner = self->ignored_depth ? IN_NOTHING : inner_place(self, is_array);
    if (!inner) {
        self->ignored_depth++;
        return true;
    }
    self->is_array |= is_array && !self->depth;
    self->has_events |= inner == IN_EVENTS;
    self->places[++self->depth] = inner;
    if (inner == IN_MEMBER)
        builder_of(self)->object.present &= ~(UINT64_C(1) << self->key->member);
    else
        self->key = NULL;
    if (inner == IN_EVENT || inner == IN_DEVICE)
        self->item.object.present = self->item.texts.count = self->series.count =
            self->series_kept = 0;
    return true;
}

static int on_object(void *context) {
    return enter(context, false);
}

static int on_array(void *context) {
    return enter(context, true);
}

static const chrome_object *finished(parser *self, object_builder *builder) {
    builder->object.texts = builder->texts.items;
    builder->object.series = self->series.items;
    builder->object.series_size = self->series_kept;
    return &builder->object;
}

static int on_end(void *context) {
    parser *self = context;
    if (self->ignored_depth) {
        self->ignored_depth--;
        return true;
    }
    json_place left = self->places[self->depth--];
    self->key = NULL;
    self->series.count = self->series_kept;
    if (left == IN_DEVICE)
        self->handlers.device(self->handlers.context, finished(self, &self->item));
    if (left == IN_EVENT && !feed_note_event(&self->feed, self->is_array))
        return false;
    return left != IN_EVENT ||
           self->handlers.event(self->handlers.context, finished(self, &self->item), self->why);
}

static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                         .yajl_boolean = on_boolean,
                                         .yajl_number = on_number,
                                         .yajl_string = on_string,
                                         .yajl_start_map = on_object,
                                         .yajl_map_key = on_key,
                                         .yajl_end_map = on_end,
                                         .yajl_start_array = on_array,
                                         .yajl_end_array = on_end};

static void restart(void *context) {
    parser *self = context;
    self->depth = self->ignored_depth = 0;
    self->series.count = self->series_kept = 0;
    self->key = NULL;
}

bool chrome_parse(trace_source *source, chrome_handlers handlers, chrome_flaws *flaws,
                  failure *why) {
    parser self = {
        .handlers = handlers, .why = why, .feed = {&callbacks, &self, .restart = restart}};
    key_table_fill(&self.keys);
    bool parsed = feed_all(&self.feed, source, why);
    /* The array form may lack its last bracket. */
    flaws->cut_off = source->cut_off || self.depth + self.ignored_depth > (self.is_array ? 1 : 0);
    flaws->mended = self.feed.mended;
    if (parsed && !self.has_events)
        parsed = fail(why,
                      flaws->cut_off ? "%s is cut off before its first event"
                                     : "%s is JSON, but no trace: it has no \"traceEvents\" array",
                      source->path);
    if (parsed)
        handlers.header(handlers.context, finished(&self, &self.header));
    LIST_FREE(self.header.texts);
    LIST_FREE(self.item.texts);
    LIST_FREE(self.series);
    return parsed;
}
