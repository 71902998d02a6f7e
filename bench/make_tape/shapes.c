#include "shapes.h"

#include "base/clock.h"
#include "base/memory.h"
#include "tape/metrics.h"
#include "tape/summary/tally.h"

enum { KERNEL_NAMES = 80, TICK = 32, GPUS = 8, CORES = 64, DEPTH = 200, SAMPLE_ROUNDS = 10 };

static tape_ref numbered(tape_dict *dict, const char *before, int64_t number, const char *after) {
    char text[512];
    snprintf(text, sizeof text, "%s%lld%s", before, (long long)number, after);
    return tape_put_text(dict, text);
}

static tape_ref gpu(tape_dict *dict, int64_t number) {
    return tape_put_device(dict, (tape_device){.uuid = numbered(dict, "GPU-", number, "")});
}

void generator_begin(generator *self, tape_dict *dict, int64_t events) {
    tape_ref process = tape_put_process(dict, (tape_process){.pid = 1, .rank = -1});
    tape_ref device = gpu(dict, 0);
    *self = (generator){dict, events, process, device, .host = SECOND, .seed = {1, 2, 3}};
    tape_ref paths[SCOPE_NAMES];
    self->thread = tape_put_thread(dict, (tape_thread){.process = process, .tid = 1});
    for (int i = 0; i < SCOPE_NAMES; i++) {
        paths[i] = tape_put_path(dict, (tape_path){.name = numbered(dict, "layer ", i, "")});
        self->scopes[i] = tape_put_scope(dict, (tape_scope){self->thread, .path = paths[i]});
    }
    tape_copy copy = {self->thread, tape_put_stream(dict, (tape_stream){process, device, 0}),
                      .direction = TAPE_HOST_TO_DEVICE, .bytes = 1 << 16};
    self->upload = tape_put_copy(dict, copy);
    copy.direction = TAPE_DEVICE_TO_HOST;
    copy.bytes = 4;
    self->readback = tape_put_copy(dict, copy);
    self->wait = tape_put_sync(dict, (tape_sync){self->thread, .stream = copy.stream});
    for (int i = 0; i < STREAMS * SITES; i++) {
        tape_ref stream = tape_put_stream(dict, (tape_stream){process, device, i / SITES});
        tape_ref name =
            numbered(dict, "_ZN2at6native18elementwise_kernelILi", i % KERNEL_NAMES, "EEEvv");
        self->kernels[i / SITES][i % SITES] =
            tape_put_kernel(dict, (tape_kernel){self->thread, stream, paths[i % SCOPE_NAMES],
                                                .name = name, .grid_x = 1 + i % SITES});
    }
}

static int64_t noise(generator *self, int64_t range) {
    return nrand48(self->seed) % range;
}

static tape_event kernel_on(generator *self, int stream, int64_t index, int64_t launch_gap) {
    self->host += launch_gap + noise(self, launch_gap / 4);
    int64_t tick = larger(self->host + 5000, self->streams[stream] + 1000) / TICK + noise(self, 8);
    self->streams[stream] = (tick + 64 + index % SITES / 2 + noise(self, 8)) * TICK;
    return (tape_event){tick * TICK, self->streams[stream], self->host,
                        self->kernels[stream][index % SITES]};
}

static tape_event next_scope(generator *self, int64_t index) {
    int64_t start = self->host;
    self->host += 100 + noise(self, 400);
    return (tape_event){start, self->host, 0, self->scopes[index % SCOPE_NAMES]};
}

/* A scope for every seven kernels, on one stream. */
static tape_event next_training(generator *self, int64_t index) {
    return index % 8 == 7 ? next_scope(self, index / 8) : kernel_on(self, 0, index, 6000);
}

/* Kernels overlap on four streams. */
static tape_event next_streams(generator *self, int64_t index) {
    return kernel_on(self, (int)(index % STREAMS), index / STREAMS, 2400);
}

/* The same, but GPU-bound, and the streams' queues differ in length by 10 ms each. */
static tape_event next_queued(generator *self, int64_t index) {
    int stream = (int)(index % STREAMS);
    if (index <= STREAMS)
        self->streams[stream] = self->host + stream * (10 * MILLISECOND);
    return kernel_on(self, stream, index / STREAMS, 1400);
}

/* Steps of eight events: a pause in a scope, an upload, kernels, and a .item(). */
static tape_event next_wait(generator *self, int64_t index) {
    int64_t start = self->host, part = index % 8;
    if (part == 0 || part == 7) {
        self->host = part ? self->streams[0] + 2000 : start + MILLISECOND + noise(self, 9000);
        return (tape_event){start, self->host, 0, part ? self->wait : self->scopes[0]};
    }
    tape_event work = kernel_on(self, 0, part, 6000);
    work.site = part == 1 ? self->upload : part == 6 ? self->readback : work.site;
    return work;
}

/* Each scope has a name of its own. */
static tape_event next_name(generator *self, int64_t index) {
    tape_ref path =
        tape_put_path(self->dict, (tape_path){.name = numbered(self->dict, "request ", index, "")});
    tape_event event = next_scope(self, 0);
    event.site = tape_put_scope(self->dict, (tape_scope){self->thread, .path = path});
    return event;
}

static tape_event with_kernel(generator *self, tape_event work, tape_kernel kernel) {
    const tape_kernel *usual = tape_get_kernel(self->dict, work.site);
    kernel.thread = kernel.thread ? kernel.thread : usual->thread;
    kernel.stream = kernel.stream ? kernel.stream : usual->stream;
    kernel.path = kernel.path ? kernel.path : usual->path;
    kernel.name = kernel.name ? kernel.name : usual->name;
    work.site = tape_put_kernel(self->dict, kernel);
    return work;
}

/* A compiled model with dynamic shapes: a templated name for each 2,000 events, in 16 grids. */
static tape_event next_kernel(generator *self, int64_t index) {
    int64_t names = 1 + self->events / 2000;
    tape_ref name =
        numbered(self->dict, "_ZN2at6native29vectorized_elementwise_kernelILi", index % names,
                 "ENS0_13BinaryFunctorIfffNS0_15binary_internal10MulFunctorIfEEEENS_"
                 "6detail5ArrayIPcLi3EEEEEviT0_T1_");
    return with_kernel(self, kernel_on(self, 0, index % names, 6000),
                       (tape_kernel){.name = name, .grid_x = 1 + index / names % 16});
}

/* A server: a thread for each 20,000 events, each with a stream on one of the GPUs. They take turns
 * at requests of seven kernels. */
static tape_event next_thread(generator *self, int64_t index) {
    int64_t number = index / 8 % (1 + self->events / 20000);
    tape_ref thread = tape_put_thread(self->dict, (tape_thread){self->process, .tid = 2 + number});
    tape_ref path = (tape_ref)tape_get_scope(self->dict, self->scopes[0])->path;
    if (index % 8 == 7)
        return (tape_event){self->host - 42000, self->host + 100, 0,
                            tape_put_scope(self->dict, (tape_scope){thread, .path = path})};
    tape_stream stream = {self->process, gpu(self->dict, number % GPUS), 7 + number};
    return with_kernel(self, kernel_on(self, 0, index % 8, 6000),
                       (tape_kernel){thread, tape_put_stream(self->dict, stream), .path = path});
}

/* A kernel under DEPTH nested scopes, in one of 50 branches. */
static tape_event next_deep(generator *self, int64_t index) {
    static tape_ref paths[DEPTH];
    static int64_t began;
    int64_t outward = (index - 1) % (DEPTH + 1);
    if (outward) {
        self->host += 100 + noise(self, 100);
        tape_scope scope = {self->thread, .path = paths[DEPTH - outward]};
        return (tape_event){began + DEPTH - outward, self->host, 0,
                            tape_put_scope(self->dict, scope)};
    }
    for (int i = 0; i < DEPTH; i++) {
        tape_ref name = numbered(self->dict, "module ", i == 1 ? index / (DEPTH + 1) % 50 : i, "");
        paths[i] = tape_put_path(self->dict, (tape_path){i ? paths[i - 1] : 0, .name = name});
    }
    began = self->host;
    return with_kernel(self, kernel_on(self, 0, 0, 6000), (tape_kernel){.path = paths[DEPTH - 1]});
}

enum { GPU_METRICS = METRIC_GPU_THROTTLE + 1, A_READING = GPUS * GPU_METRICS + CORES + 1 };

/* Every 100 ms, the readings of all GPUs and cores, and one kernel. */
static tape_event next_reading(generator *self, int64_t index) {
    int64_t part = index % A_READING;
    if (!part) {
        self->host += 100 * MILLISECOND;
        return kernel_on(self, 0, index, 6000);
    }
    tape_metric metric = {.metric = METRIC_CORE_USE, .index = part - 1};
    if (part > CORES)
        metric = (tape_metric){.device = gpu(self->dict, (part - 1 - CORES) / GPU_METRICS),
                               .metric = (part - 1 - CORES) % GPU_METRICS};
    int64_t value = metric.metric == METRIC_GPU_THROTTLE ? 0 : 500 + noise(self, 100);
    return (tape_event){self->host, self->host, value, tape_put_metric(self->dict, metric)};
}

/* PC samples of so many places that each comes up SAMPLE_ROUNDS times, a thousand to a kernel. */
static tape_event next_sample(generator *self, int64_t index) {
    static const char *const reasons[] = {"wait", "selected", "long_scoreboard", "not_selected"};
    int64_t places = 1 + self->events / SAMPLE_ROUNDS, place = index % places;
    int64_t start = SECOND * (1 + index / places);
    tape_samples site = {
        self->process, self->device, .name = numbered(self->dict, "kernel_", place / 1000, ""),
        .offset = place % 1000 / 4 * 16, .reason = tape_put_text(self->dict, reasons[place % 4])};
    return (tape_event){start, start + SECOND, 1 + noise(self, 80),
                        tape_put_samples(self->dict, site)};
}

const shape *shape_named(const char *name) {
    enum { BUSY = 50000 };
    static const shape shapes[] = {
        {"training", next_training, BUSY}, {"streams", next_streams, BUSY},
        {"queued", next_queued, BUSY},     {"waits", next_wait, BUSY},
        {"scopes", next_scope, BUSY},      {"names", next_name, BUSY},
        {"kernels", next_kernel, BUSY},    {"threads", next_thread, BUSY},
        {"deep", next_deep, BUSY},         {"readings", next_reading, A_READING},
        {"samples", next_sample, BUSY}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (strcmp(shapes[i].name, name) == 0)
            return &shapes[i];
    return NULL;
}
