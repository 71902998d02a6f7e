/* Collectives, from the arguments that PyTorch gives to NCCL's kernels. */
#include "base/hash.h"
#include "base/numbers.h"
#include "import/chrome/joiner.h"
#include "import/decimal.h"
#include "tape/operations.h"
#include <string.h>

/* PyTorch has many names for each, such as "_allgather_base". The first that matches counts. */
static tape_operation operation_of(const char *name) {
    static const struct {
        const char *part;
        tape_operation operation;
    } parts[] = {{"allreduce", TAPE_ALL_REDUCE},
                 {"all_reduce", TAPE_ALL_REDUCE},
                 {"allgather", TAPE_ALL_GATHER},
                 {"all_gather", TAPE_ALL_GATHER},
                 {"reduce_scatter", TAPE_REDUCE_SCATTER},
                 {"broadcast", TAPE_BROADCAST},
                 {"alltoall", TAPE_ALL_TO_ALL},
                 {"all_to_all", TAPE_ALL_TO_ALL},
                 {"reduce", TAPE_REDUCE},
                 {"gather", TAPE_GATHER},
                 {"scatter", TAPE_SCATTER},
                 {"send", TAPE_SEND},
                 {"recv", TAPE_RECEIVE},
                 {"barrier", TAPE_BARRIER}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i].part))
            return parts[i].operation;
    return TAPE_OTHER_OPERATION;
}

static void read_size(chrome_trace *trace, const chrome_object *event, tape_collective *site) {
    static const struct {
        const char *torch, *name;
        int bytes;
    } types[] = {{"Float", "float32", 4},
                 {"BFloat16", "bfloat16", 2},
                 {"Half", "float16", 2},
                 {"Double", "float64", 8},
                 {"Long", "int64", 8},
                 {"Int", "int32", 4},
                 {"Short", "int16", 2},
                 {"Char", "int8", 1},
                 {"Byte", "uint8", 1},
                 {"Bool", "bool", 1},
                 {"Float8_e4m3fn", "float8_e4m3", 1},
                 {"Float8_e5m2", "float8_e5m2", 1},
                 {"ComplexFloat", "complex64", 8},
                 {"ComplexDouble", "complex128", 16}};
    const char *type = member(event, CHROME_DATATYPE);
    int64_t count = larger(integer_or(member(event, CHROME_INPUT_COUNT), -1),
                           integer_or(member(event, CHROME_OUTPUT_COUNT), -1));
    site->bytes = -1;
    for (size_t i = 0; type && i < COUNT_OF(types); i++) {
        if (strcmp(type, types[i].torch) != 0)
            continue;
        type = types[i].name;
        if (count >= 0 && count < DECIMAL_MAX / types[i].bytes)
            site->bytes = count * types[i].bytes;
    }
    site->datatype = tape_put_text(trace->dict, type);
}

void trace_note_collective(chrome_trace *trace, const chrome_object *event,
                           const trace_item *kernel) {
    tape_dict *dict = trace->dict;
    trace_collective added = {
        .kernel = *kernel,
        .site = {.operation = operation_of(member(event, CHROME_COLLECTIVE)),
                 .peer = integer_or(member(event, CHROME_PEER), -1)},
        .number = larger(integer_or(member(event, CHROME_SEQUENCE), -1), -1),
        .group_size = larger(integer_or(member(event, CHROME_GROUP_SIZE), 0), 0),
        .group = tape_put_text(dict, member(event, CHROME_GROUP)),
        .group_purpose = tape_put_text(dict, member(event, CHROME_GROUP_PURPOSE)),
        .group_ranks = tape_put_text(dict, member(event, CHROME_GROUP_RANKS))};
    read_size(trace, event, &added.site);
    *LIST_PUSH(trace->collectives) = added;
}

/* The list is "[0, 2, 4]". A long one is cut to "[0, 2, ..., 254]", which tells enough only if its
 * ranks are evenly spaced. */
static int64_t place_in_list(const char *list, int64_t size, int64_t rank) {
    int64_t first = 0, stride = 0, last = 0, count = 0;
    for (char *end; *(list += strcspn(list, "0123456789.")) && *list != '.'; list = end, count++) {
        if ((last = strtoll(list, &end, 10)) == rank)
            return count;
        first = count ? first : last;
        stride = count == 1 ? last - first : stride;
    }
    last = strtoll(list + strcspn(list, "0123456789"), NULL, 10);
    if (*list != '.' || stride <= 0 || rank < first || rank > last)
        return -1;
    if (rank == last)
        return size - 1;
    bool even = (last - first) % stride == 0 && (last - first) / stride == size - 1;
    return even && (rank - first) % stride == 0 ? (rank - first) / stride : -1;
}

static int64_t rank_in_group(const chrome_trace *trace, const trace_collective *collective,
                             int64_t rank) {
    if (rank < 0 || (collective->group_size && collective->group_size == trace->world_size))
        return larger(rank, -1);
    return place_in_list(tape_get_text(trace->dict, collective->group_ranks),
                         collective->group_size, rank);
}

static uint64_t hash_of(const tape_dict *dict, tape_ref text) {
    return hash_text(tape_get_text(dict, text));
}

/* Counted numbers agree only between traces that begin with the same step, so it is in the id. */
static tape_ref communicator_of(const joiner *self, const trace_collective *collective,
                                tape_ref process) {
    const chrome_trace *trace = self->trace;
    uint64_t parts[] = {hash_of(self->dict, collective->group),
                        hash_of(self->dict, collective->group_ranks),
                        (uint64_t)collective->group_size,
                        collective->number < 0 ? (uint64_t)self->first_step + 1 : 0};
    bool has_purpose =
        collective->group_purpose &&
        strcmp(tape_get_text(self->dict, collective->group_purpose), "undefined") != 0;
    return tape_put_communicator(
        self->dict,
        (tape_communicator){
            .process = process,
            .id = (int64_t)(hash_bytes(parts, sizeof parts) >> 1),
            .name = has_purpose ? collective->group_purpose : collective->group,
            .rank = rank_in_group(trace, collective, tape_get_process(self->dict, process)->rank),
            .size = collective->group_size});
}

static int by_launch(const void *left, const void *right) {
    return COMPARE(((const trace_collective *)left)->kernel.value,
                   ((const trace_collective *)right)->kernel.value);
}

static int64_t next_number(map *counts, const tape_collective *site) {
    bool by_peer = is_point_to_point(site->operation);
    uint64_t key =
        HASH_OF(site->communicator, by_peer ? site->operation : 0, by_peer ? site->peer : 0);
    uint64_t count = map_get(counts, key);
    map_put(counts, key, count + 1);
    return (int64_t)count;
}

/* PyTorch's own numbers count sends and receives together, which the tape does not. */
static int64_t number_of(const joiner *self, const trace_collective *collective,
                         const work_origin *origin, map *counts) {
    const tape_collective *site = &collective->site;
    if (collective->number >= 0)
        return is_point_to_point(site->operation) ? -1 : collective->number;
    bool in_steps =
        origin->call && self->first_step_start && origin->item->start >= self->first_step_start;
    return in_steps ? next_number(counts, site) : -1;
}

static uint64_t key_of(const trace_item *kernel) {
    return HASH_OF(kernel->start, kernel->lane, kernel->site);
}

/* The kernels have been placed, sorted, linked and doubted since they were noted. */
static void find_kernels(chrome_trace *trace) {
    map by_kernel = {0};
    LIST_EACH(collective, trace->collectives) {
        if (trace_place(trace, &collective->kernel))
            map_put(&by_kernel, key_of(&collective->kernel),
                    (uint64_t)(collective - trace->collectives.items) + 1);
        collective->kernel.role = ROLE_DROPPED;
    }
    for (size_t i = 0; by_kernel.count && i < trace->items.count; i++) {
        const trace_item *item = &trace->items.items[i];
        uint64_t place = is_work(item) ? map_get(&by_kernel, key_of(item)) : 0;
        if (place)
            trace->collectives.items[place - 1].kernel = *item;
    }
    map_free(&by_kernel);
}

void joiner_add_collectives(joiner *self) {
    chrome_trace *trace = self->trace;
    map counts = {0};
    find_kernels(trace);
    LIST_SORT(trace->collectives, by_launch);
    LIST_EACH(collective, trace->collectives) {
        trace_item item = collective->kernel;
        if (item.role == ROLE_DROPPED)
            continue;
        work_origin origin = joiner_origin(self, &item);
        tape_collective *site = &collective->site;
        site->timed = item.role == ROLE_WORK;
        if (!site->timed)
            item.start = item.end = origin.call ? origin.item->start : trace->first;
        site->thread = origin.thread;
        site->stream = origin.stream;
        site->path = origin.path;
        site->communicator = communicator_of(self, collective, origin.process);
        site->peer = rank_in_group(trace, collective, site->peer);
        finish_item(&item, tape_put_collective(self->dict, *site),
                    number_of(self, collective, &origin, &counts));
        *LIST_PUSH(self->added) = item;
    }
    if (counts.count)
        intake_remark(
            trace->intake,
            "The trace does not number its collectives, so they are counted from its first step.");
    map_free(&counts);
}
