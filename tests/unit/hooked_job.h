/* A job on a simulated GPU, whose hooks, markers and detail windows write real rings for a real
 * recorder. Time is simulated too, and the GPU's true times are kept. Its latencies differ from
 * those that the replay assumes. */
#pragma once
#include "tape_support.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "recorder/bookmark.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/pass.h"
#include "recorder/processes.h"
#include "recorder/session_folder.h"
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#define US MICROSECOND
#define MS MILLISECOND
#define FOR_EVER (1000000 * SECOND)
#define NCCL_KERNEL "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
enum { STREAMS = 4, THREADS = 2, EVENTS = 8, CHUNKS = 4096, NAMES_BYTES = 1 << 20 };
enum { QUEUE_DEPTH = 1024, REGISTERS = 40, GRAPH = 0x7000 };

typedef struct {
    const char *name; /* NULL: a copy to the host of `grid` bytes */
    uint32_t grid;
    int64_t duration;
    uint32_t depth; /* in a graph */
    bool disabled;
} sim_work;

typedef struct {
    sim_work work;
    int stream;
    int64_t launched, start, end;
    uint32_t correlation; /* 0: untraced */
    bool in_graph;
    uint64_t node;
} true_run;

typedef struct {
    int64_t at;    /* when the GPU gets there */
    uint64_t tick; /* a marker's value, or a sampled launch's tick */
    int64_t elapsed;
} gpu_signal;

typedef struct {
    int64_t free_at, marked_at, last_launch, ends[QUEUE_DEPTH];
    LIST(gpu_signal) markers, samples;
    size_t launches, markers_read, samples_read;
    uint64_t reached;
    bool busy, mark_next;
} sim_stream;

typedef struct {
    session made;
    recorder rec;
    channel *shared;
    int rings_file;
    char *names;
    map name_ids, launch_counts;
    chunk *filling[1 + THREADS];

    uint64_t seed;
    int64_t now, next_look, next_pass, events[EVENTS];
    bool has_no_queue_gaps;
    int64_t marker_period, call_time, restart_period, next_restart;
    bool tracing, samples_all, forgets, loses_timings;
    int thread;
    uint32_t correlation;
    sim_stream streams[STREAMS];
    LIST(true_run) truth;
    size_t reported;
} hooked_job;

static hooked_job sim;

static inline int64_t up_to(int64_t most) {
    return (int64_t)(next_random(&sim.seed) % (uint64_t)(most + 1));
}

static inline name_id name_of(const char *text) {
    uint64_t key = hash_text(text);
    if (!map_get(&sim.name_ids, key)) {
        map_put(&sim.name_ids, key, sim.shared->names_bytes);
        sim.shared->names_bytes =
            (uint32_t)(stpcpy(sim.names + sim.shared->names_bytes, text) + 1 - sim.names);
    }
    return (name_id)map_get(&sim.name_ids, key);
}

static inline chunk *claim_chunk(uint32_t ring) {
    chunk *claimed = sim.shared->chunks;
    while (claimed->serial)
        claimed++;
    assert_true(claimed < sim.shared->chunks + CHUNKS - 1);
    claimed->ring = ring;
    claimed->used = claimed->closed = 0;
    claimed->serial = ++sim.shared->claims;
    return claimed;
}

static inline void write_record(uint32_t ring, record_type type, name_id name, void *whole,
                                size_t size) {
    *(record *)whole = (record){type, false, (uint16_t)size, name, (uint64_t)sim.now};
    chunk **target = &sim.filling[ring];
    if (*target && (*target)->used + size > CHUNK_CAPACITY)
        (*target)->closed = true;
    if (!*target || (*target)->closed)
        *target = claim_chunk(ring);
    memcpy((*target)->records + (*target)->used, whole, size);
    (*target)->used += size;
}

#define WRITE(ring, TYPE, name, type, ...) \
    write_record(ring, RECORD_##TYPE, name, &(type){__VA_ARGS__}, sizeof(type))
#define CALLER (1 + (uint32_t)sim.thread)

static inline void open_recorder(void) {
    recorder *rec = &sim.rec;
    rec->writer = open_writer(0);
    rec->dict = tape_writer_dict(rec->writer);
    rec->host = tape_put_text(rec->dict, "host");
    graph_scopes_change_dict(&rec->graph_scopes);
    bookmark_restore(rec);
}

static inline void close_recorder(bool forgets) {
    while (sim.rec.processes.count)
        process_free(&sim.rec, sim.rec.processes.items[0]);
    tape_writer_close(sim.rec.writer);
    if (forgets)
        models_free(&sim.rec);
}

static inline void make_pass(void) {
    sim.rec.clock.current = (clock_pair){(uint64_t)sim.now, sim.now};
    recorder_pass(&sim.rec, true);
    if (sim.restart_period && sim.now >= sim.next_restart) {
        close_recorder(sim.forgets);
        open_recorder();
        sim.next_restart = sim.now + sim.restart_period;
    }
}

static inline gpu_place place_on(int stream, gpu_op op) {
    return (gpu_place){.stream = stream, .op = op};
}

static inline launch_shape shape_of(const sim_work *work) {
    return work->name ? (launch_shape){.kernel = {{work->grid, 1, 1}, {128, 1, 1}, 64}}
                      : (launch_shape){.transfer.bytes = work->grid};
}

static inline void report_timing(const true_run *run) {
    work_record work = {
        .start = run->start,
        .end = run->end,
        .in_graph = run->in_graph,
        .node = run->node,
        .place = {run->correlation, run->stream, 0, run->work.name ? OP_KERNEL : OP_COPY}};
    if (run->work.name) {
        work.registers = REGISTERS;
        work.kernel =
            (__typeof__(work.kernel)){{(int32_t)run->work.grid, 1, 1}, {128, 1, 1}, 32, 64, 16, 51};
    } else {
        work.transfer = (__typeof__(work.transfer)){run->work.grid, COPY_DEVICE_TO_HOST, true};
    }
    write_record(DEVICE_RING, RECORD_WORK, run->work.name ? name_of(run->work.name) : NAME_NONE,
                 &work, sizeof work);
}

static inline void look_at_stream(int id) {
    sim_stream *stream = &sim.streams[id];
    uint64_t reached = stream->reached;
    for (; stream->markers_read < stream->markers.count &&
           stream->markers.items[stream->markers_read].at <= sim.now;
         stream->markers_read++)
        reached = (uint64_t)larger((int64_t)reached,
                                   (int64_t)stream->markers.items[stream->markers_read].tick);
    bool quiet = sim.now - stream->last_launch > 40 * MS;
    if (quiet && stream->free_at <= sim.now && stream->last_launch >= (int64_t)reached)
        reached = stream->launches ? (uint64_t)sim.now : 0;
    bool held_up = stream->markers_read < stream->markers.count &&
                   sim.now - (int64_t)stream->markers.items[stream->markers_read].tick > 40 * MS;
    bool busy = reached == stream->reached && stream->free_at > sim.now && (quiet || held_up);
    if (reached != stream->reached || busy != stream->busy)
        WRITE(DEVICE_RING, PROGRESS, 0, progress_record, .place = place_on(id, 0), busy, reached);
    stream->reached = reached;
    stream->busy = busy;
    for (const gpu_signal *next;
         stream->samples_read < stream->samples.count &&
         (next = &stream->samples.items[stream->samples_read])->at <= sim.now;
         stream->samples_read++)
        WRITE(DEVICE_RING, ELAPSED, 0, elapsed_record, .place = place_on(id, 0),
              .launched = next->tick, next->elapsed);
}

static inline void look(void) {
    for (; sim.reported < sim.truth.count; sim.reported++) {
        const true_run *run = &sim.truth.items[sim.reported];
        if (run->correlation && (run->end > sim.now || sim.loses_timings))
            break;
        if (run->correlation)
            report_timing(run);
    }
    for (int id = 0; id < STREAMS; id++)
        look_at_stream(id);
    bool holding = sim.reported < sim.truth.count;
    WRITE(DEVICE_RING, LOOK, 0, look_record, .at = sim.now, holding,
          holding ? sim.truth.items[sim.reported].correlation : 0);
}

static inline void run_until(int64_t time) {
    time = larger(time, sim.now);
    while (smaller(sim.next_look, sim.next_pass) <= time) {
        sim.now = smaller(sim.next_look, sim.next_pass);
        if (sim.now == sim.next_look) {
            look();
            sim.next_look += 40 * MS;
        } else {
            make_pass();
            sim.next_pass += 100 * MS;
        }
    }
    sim.now = time;
}

static inline void think(int64_t duration) {
    run_until(sim.now + duration);
}

static inline void log_call(int stream, gpu_op op, const char *name, const char *function,
                            uint32_t flags, launch_shape shape) {
    WRITE(CALLER, LOGGED, name ? name_of(name) : NAME_NONE, logged_record,
          .call = {.place = place_on(stream, op), name_of(function)}, .flags = flags, shape);
}

static inline void log_return(int32_t error, const char *fault) {
    WRITE(CALLER, RETURN, fault ? name_of(fault) : NAME_NONE, return_record, .error = error);
    think(200);
}

/* `special` launches have a marker on each side. */
static inline uint32_t choose_flags(sim_stream *stream, const char *name, bool special) {
    uint64_t count = map_get(&sim.launch_counts, hash_text(name));
    map_put(&sim.launch_counts, hash_text(name), count + 1);
    if (sim.tracing)
        return 0;
    uint32_t flags =
        sim.samples_all || count == 1 || count == 2 || !up_to(999) ? LOGGED_SAMPLED : 0;
    special |= count < 2;
    if (special || stream->mark_next || sim.now - stream->marked_at >= sim.marker_period) {
        *LIST_PUSH(stream->markers) =
            (gpu_signal){larger(stream->free_at, sim.now + US), (uint64_t)sim.now - 1, 0};
        stream->marked_at = sim.now;
        flags |= LOGGED_MARKED;
    }
    stream->mark_next = special;
    return flags;
}

static inline void launch_all(int id, gpu_op op, const sim_work *work, size_t count,
                              uint64_t graph) {
    sim_stream *stream = &sim.streams[id];
    const char *name = op == OP_KERNEL ? work->name : NULL;
    uint32_t flags = op == OP_COPY ? LOGGED_WAITS
                                   : choose_flags(stream, name ? name : "graph",
                                                  !name || !strcmp(name, NCCL_KERNEL));
    int64_t launched = sim.now;
    log_call(id, op, name,
             name    ? "cuLaunchKernel"
             : graph ? "cuGraphLaunch"
                     : "cuMemcpyDtoH",
             flags, graph ? (launch_shape){.handle = graph} : shape_of(work));
    if (sim.tracing)
        WRITE(CALLER, TRACED, 0, traced_record, .correlation = ++sim.correlation);
    int64_t *slot = &stream->ends[stream->launches++ % QUEUE_DEPTH];
    stream->last_launch = launched;
    run_until(larger(*slot, launched + sim.call_time + up_to(US)));
    int64_t idle_from = larger(launched, stream->free_at);
    int64_t gap = sim.has_no_queue_gaps ? 0 : 1000 + up_to(1200);
    int64_t start = larger(sim.now + 1500, stream->free_at + gap), end = start;
    for (size_t i = 0; i < count; i++) {
        if (i && work[i].depth != work[i - 1].depth)
            start = end + (sim.tracing ? 500 : 80);
        if (work[i].disabled)
            continue;
        true_run run = {work[i],
                        id,
                        launched,
                        start,
                        start + work[i].duration,
                        sim.tracing ? sim.correlation : 0,
                        op == OP_GRAPH,
                        graph ? graph << 16 | i : 0};
        *LIST_PUSH(sim.truth) = run;
        end = larger(end, run.end);
    }
    *slot = stream->free_at = end;
    if (flags & LOGGED_SAMPLED)
        *LIST_PUSH(stream->samples) = (gpu_signal){end, (uint64_t)launched, end - idle_from + 900};
    if (op == OP_COPY)
        run_until(end + 5 * US);
    log_return(0, NULL);
}

static inline void launch(int stream, const char *name, uint32_t grid, int64_t duration) {
    launch_all(stream, OP_KERNEL, &(sim_work){name, grid, .duration = duration}, 1, 0);
}

static inline void read_back(int stream, uint32_t bytes) {
    launch_all(stream, OP_COPY, &(sim_work){NULL, bytes, .duration = 1500}, 1, 0);
}

static inline void change_graph(uint64_t graph, graph_action action, const sim_work *nodes,
                                size_t index) {
    const sim_work *node = &nodes[index];
    WRITE(CALLER, GRAPH, node->name ? name_of(node->name) : NAME_NONE, graph_record, .graph = graph,
          0x100 + index, action, node->name ? OP_KERNEL : OP_COPY, .depth = node->depth,
          shape_of(node));
}

static inline void instantiate(uint64_t graph, const sim_work *nodes, size_t count) {
    change_graph(graph, GRAPH_BEGIN, nodes, 0);
    for (size_t i = 0; i < count; i++)
        change_graph(graph, GRAPH_NODE, nodes, i);
}

static inline void begin_wait(int stream, gpu_op op, uint64_t event) {
    log_call(stream, op, NULL, "cuSynchronize", 0, (launch_shape){.handle = event});
}

static inline void end_wait(int64_t finished) {
    run_until(larger(sim.now + 2 * US, finished + 3 * US + up_to(3 * US)));
    log_return(0, NULL);
}

static inline void sync_stream(int stream) {
    begin_wait(stream, OP_SYNC_STREAM, 0);
    end_wait(sim.streams[stream].free_at);
}

static inline int64_t device_free_at(void) {
    int64_t latest = 0;
    for (int id = 0; id < STREAMS; id++)
        latest = larger(latest, sim.streams[id].free_at);
    return latest;
}

static inline void sync_device(void) {
    begin_wait(NO_STREAM, OP_SYNC_DEVICE, 0);
    end_wait(device_free_at());
}

static inline void sync_event(int event) {
    begin_wait(NO_STREAM, OP_SYNC_EVENT, 1 + (uint64_t)event);
    end_wait(sim.events[event]);
}

static inline void record_event(int stream, int event) {
    log_call(stream, OP_EVENT_RECORD, NULL, "cuEventRecord", 0,
             (launch_shape){.handle = 1 + (uint64_t)event});
    sim.events[event] = larger(sim.now, sim.streams[stream].free_at);
    think(US);
}

static inline void await_event(int stream, int event) {
    log_call(stream, OP_EVENT_WAIT, NULL, "cuStreamWaitEvent", 0,
             (launch_shape){.handle = 1 + (uint64_t)event});
    sim.streams[stream].free_at = larger(sim.streams[stream].free_at, sim.events[event]);
    think(US);
}

/* Windows open and close with the GPU drained. */
static inline void set_tracing(bool on) {
    if (on == sim.tracing)
        return;
    run_until(device_free_at());
    look();
    sim.tracing = on;
    think(10 * US);
}

static inline void *map_new_file(const char *name, size_t size, int *file) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", sim.made.path, name);
    *file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    assert_int_equal(ftruncate(*file, (off_t)size), 0);
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
}

/* It begins in a window. */
static inline int start_job(void **state) {
    if (make_tape(state))
        return 1;
    sim = (hooked_job){.seed = 1,
                       .now = SECOND,
                       .next_look = SECOND + 17 * MS,
                       .next_pass = SECOND + 100 * MS,
                       .marker_period = 1500 * US,
                       .call_time = 3 * US,
                       .tracing = true};
    settings chosen = {.budget = 0.01, .hang_timeout = SECOND, .rings_in_tape = true};
    process_identity job = {7, {.rank = -1}, 1, 1, SECOND, "job"};
    assert_true(session_create(&sim.made, tape, &chosen, &job, &why));
    int names_file = 0;
    sim.names = map_new_file("0000000000000001" NAMES_SUFFIX, NAMES_BYTES, &names_file);
    close(names_file);
    sim.shared =
        map_new_file("0000000000000001" CHANNEL_SUFFIX, channel_bytes(CHUNKS), &sim.rings_file);
    assert_int_equal(flock(sim.rings_file, LOCK_EX), 0);
    sim.shared->process = job;
    sim.shared->chunk_count = CHUNKS;
    sim.shared->names_bytes = FIRST_NAME;
    sim.shared->devices[0] = (device_identity){true, "GPU-0", .model = "model"};
    /* A recorder from another boot takes its time from the caller. */
    sim.rec = (recorder){.joined = sim.made,
                         .chosen = chosen,
                         .root = job,
                         .config = {tape, .share = ""},
                         .clock.began = {SECOND, SECOND},
                         .last_pass = SECOND};
    open_recorder();
    for (sim.thread = THREADS - 1;; sim.thread--) {
        WRITE(CALLER, THREAD_BEGIN, 0, thread_record, .tid = 7 + sim.thread, .name = "job");
        if (!sim.thread)
            return 0;
    }
}

/* Ends the process, well or by a kill, and gives its tape. */
static inline tape_content end_job(bool well) {
    sim.shared->state = well ? CHANNEL_EXITING : CHANNEL_OPEN;
    flock(sim.rings_file, LOCK_UN);
    sim.restart_period = 0;
    make_pass();
    assert_int_equal(sim.rec.processes.count, 0);
    return read_tape(tape);
}

static inline int remove_job(void **state) {
    close_recorder(true);
    graph_scopes_free(&sim.rec.graph_scopes);
    LIST_FREE(sim.rec.processes);
    LIST_FREE(sim.rec.unread.chunks);
    LIST_FREE(sim.rec.unread.rings);
    for (int id = 0; id < STREAMS; id++) {
        LIST_FREE(sim.streams[id].markers);
        LIST_FREE(sim.streams[id].samples);
    }
    LIST_FREE(sim.truth);
    map_free(&sim.name_ids);
    map_free(&sim.launch_counts);
    munmap(sim.names, NAMES_BYTES);
    munmap(sim.shared, channel_bytes(CHUNKS));
    close(sim.rings_file);
    session_close(&sim.made);
    return remove_tape(state);
}

#define JOB_TEST(test) cmocka_unit_test_setup_teardown(test, start_job, remove_job)

#define EACH_OF_KIND(event, content, KIND) \
    LIST_EACH(event, (content).segments)   \
        if (tape_kind_of((content).dict, event->site) == TAPE_##KIND)
