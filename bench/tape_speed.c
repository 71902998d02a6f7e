/* How fast and how small the tape is: tape_speed WORKLOAD|TAPE [EVENTS [MAX_SIZE]].
 * A workload is generated; a tape is written again. Commits are 100 ms of the events' time apart.
 * Rates count the CPU time of the calling thread, in the writer or the reader alone. */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "tape/folder.h"
#include "tape/importer.h"
#include "tape/writer.h"
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 2048, SITES = 100, STEP_KERNELS = 1000, LAYER_KERNELS = 80, MANY_SITES = 31000 };
static const int64_t COMMIT_PERIOD = 100 * MILLISECOND;

typedef struct {
    tape_dict *dict;
    tape_ref kernels[SITES], scopes[SITES], metrics[SITES];
    int64_t index, host, device;
    unsigned short seed[3];
} generator;

static int64_t noisy(generator *self, int64_t mean, double spread) {
    double normal = sqrt(-2 * log(1 - erand48(self->seed))) * cos(2 * M_PI * erand48(self->seed));
    return MAX(mean + (int64_t)(normal * spread), 0);
}

static tape_event next_kernel(generator *self, int64_t launch_gap, int64_t duration_scale) {
    int64_t place = self->index++ % STEP_KERNELS;
    int64_t site = place < SITES ? place : place % LAYER_KERNELS * 7 % 50;
    self->host += launch_gap;
    int64_t ready = self->host + noisy(self, 5000, 300);
    int64_t queued = self->device + noisy(self, 1000, 50);
    int64_t start = MAX(ready, queued) / 32 * 32, duration = duration_scale * (10 + site % 30);
    self->device = start + noisy(self, duration, 30 + (double)duration / 200) / 32 * 32;
    return (tape_event){start, self->device, self->host, self->kernels[site]};
}

static tape_event next_eager(generator *self) {
    return next_kernel(self, noisy(self, 5000 + self->index % LAYER_KERNELS * 187, 1000), 100);
}

static tape_event next_gpu_bound(generator *self) {
    if (self->index % STEP_KERNELS == 0)
        self->host = self->device;
    return next_kernel(self, noisy(self, 10000, 1000), 4000);
}

static tape_event next_graph(generator *self) {
    return next_kernel(self, self->index % STEP_KERNELS ? 0 : self->device - self->host + 9000,
                       100);
}

/* Ten million a second: three children, then their parent. */
static tape_event next_scope(generator *self) {
    int64_t place = self->index++ % 4, start = place == 3 ? self->device : self->host + 40;
    if (place == 0)
        self->device = self->host + 20;
    self->host += 92 + nrand48(self->seed) % 16;
    return (tape_event){start, self->host, 0, self->scopes[place]};
}

static tape_event next_metric(generator *self) {
    int64_t place = self->index++ % 10;
    if (place == 0)
        self->host += COMMIT_PERIOD;
    return (tape_event){self->host, self->host, place % 2 ? 900 : noisy(self, 500, 30),
                        self->metrics[place]};
}

/* A million a second, in real time, so that the size cap's thread gets the time that it would. */
static tape_event next_of_many_sites(generator *self) {
    if (!self->index)
        self->host = now_ns();
    if (self->index % BATCH == 0)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        (struct timespec[]){to_timespec(self->host)}, NULL);
    char text[32];
    snprintf(text, sizeof text, "request %d", (int)(self->index++ % MANY_SITES));
    tape_ref path = tape_put_path(self->dict, (tape_path){.name = tape_put_text(self->dict, text)});
    self->host += MICROSECOND;
    return (tape_event){self->host - 900, self->host - nrand48(self->seed) % 500, 0,
                        tape_put_scope(self->dict, (tape_scope){.path = path})};
}

static const struct {
    const char *name;
    tape_event (*next)(generator *);
} workloads[] = {{"eager", next_eager},    {"gpu-bound", next_gpu_bound},
                 {"graph", next_graph},    {"scopes", next_scope},
                 {"metrics", next_metric}, {"sites", next_of_many_sites}};

static generator new_generator(tape_dict *dict) {
    generator self = {dict, .host = SECOND, .device = SECOND, .seed = {1, 2, 3}};
    for (int i = 0; i < SITES; i++) {
        char text[64];
        snprintf(text, sizeof text, "_ZN2at6native18elementwise_kernelILi%dELi2EEEviT1_", i);
        tape_ref name = tape_put_text(dict, text);
        tape_ref path = tape_put_path(dict, (tape_path){.name = name});
        self.kernels[i] = tape_put_kernel(dict, (tape_kernel){.name = name, .grid_x = i + 1});
        self.scopes[i] = tape_put_scope(dict, (tape_scope){.path = path});
        self.metrics[i] = tape_put_metric(dict, (tape_metric){.metric = i % 10});
    }
    return self;
}

typedef struct {
    tape_writer *writer;
    int64_t events, cpu_ns, next_commit, longest_commit;
} timed_writer;

static int64_t cpu_ns(void) {
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static _Noreturn void stop(const failure *why) {
    say("%s", why->text);
    exit(1);
}

static void commit(timed_writer *self) {
    failure why;
    int64_t began = now_ns();
    if (!tape_writer_commit(self->writer, (tape_live_state){0}, &why))
        stop(&why);
    int64_t took = now_ns() - began;
    self->longest_commit = MAX(self->longest_commit, took);
}

static void write_batch(timed_writer *self, const tape_event *events, size_t count) {
    int64_t began = cpu_ns();
    for (size_t i = 0; i < count; i++) {
        if (events[i].end >= self->next_commit) {
            commit(self);
            self->next_commit = events[i].end + COMMIT_PERIOD;
        }
        tape_writer_add(self->writer, events[i]);
    }
    self->cpu_ns += cpu_ns() - began;
    self->events += (int64_t)count;
}

static void write_workload(timed_writer *self, tape_event (*next)(generator *), int64_t count) {
    generator source = new_generator(tape_writer_dict(self->writer));
    static tape_event events[BATCH];
    while (self->events < count) {
        for (size_t i = 0; i < BATCH; i++)
            events[i] = next(&source);
        write_batch(self, events, BATCH);
    }
}

static void write_again(timed_writer *self, const char *source, int64_t count) {
    failure why;
    tape_reader *reader = tape_reader_open(source, &why);
    if (!reader)
        stop(&why);
    tape_importer importer = {.target = tape_writer_dict(self->writer)};
    LIST(tape_event) events = {0};
    for (tape_reading reading; self->events < count && tape_reader_next(reader, &reading);) {
        importer_follow(&importer, &reading);
        events.count = 0;
        for (size_t i = 0; i < reading.batch.count; i++)
            *LIST_PUSH(events) = import_event(&importer, reading.batch.events[i]);
        write_batch(self, events.items, events.count);
    }
    const tape_damage *damage;
    if (tape_reader_damage(reader, &damage))
        say("%s is damaged: %s", damage->file, damage->cause);
    LIST_FREE(events);
    importer_free(&importer);
    tape_reader_close(reader);
}

static void print_rate(const char *what, int64_t events, int64_t ns) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%s: %.1f million events a second, %s resident at most\n", what,
           1e3 * (double)events / (double)ns, format_size(usage.ru_maxrss * 1024).text);
}

typedef struct {
    const char *source, *tape;
    int64_t events, max_bytes;
} plan;

static void measure_writing(const plan *run) {
    failure why;
    timed_writer self = {.writer = tape_writer_open(run->tape, "bench", run->max_bytes, &why)};
    if (!self.writer)
        stop(&why);
    size_t chosen = 0;
    while (chosen < COUNT_OF(workloads) && strcmp(workloads[chosen].name, run->source) != 0)
        chosen++;
    if (chosen < COUNT_OF(workloads))
        write_workload(&self, workloads[chosen].next, run->events);
    else
        write_again(&self, run->source, run->events);
    commit(&self);
    tape_writer_close(self.writer);
    int64_t bytes = tape_bytes(run->tape);
    printf("size: %s for %lld events, %.2f bytes an event\n", format_size(bytes).text,
           (long long)self.events, (double)bytes / (double)self.events);
    print_rate("write", self.events, self.cpu_ns);
    printf("longest commit: %s\n", format_duration(self.longest_commit).text);
}

static void measure_reading(const plan *run) {
    int64_t began = cpu_ns(), events = 0;
    do {
        failure why;
        tape_reader *reader = tape_reader_open(run->tape, &why);
        if (!reader)
            stop(&why);
        for (tape_reading reading; tape_reader_next(reader, &reading);)
            events += (int64_t)reading.batch.count;
        tape_reader_close(reader);
    } while (cpu_ns() - began < SECOND / 4);
    print_rate("read", events, cpu_ns() - began);
}

/* A process for each measurement gives each its own peak of memory. */
static bool in_child(void (*measure)(const plan *), const plan *run) {
    pid_t child = fork();
    if (child == 0) {
        measure(run);
        exit(0);
    }
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 4) {
        say("usage: tape_speed eager|gpu-bound|graph|scopes|metrics|sites|TAPE [EVENTS "
            "[MAX_SIZE]]");
        return 2;
    }
    char tape[] = "tape-speed-XXXXXX";
    plan run = {argv[1], tape, argc > 2 ? (int64_t)strtod(argv[2], NULL) : 10000000, 0};
    failure why = {"cannot make a folder here"};
    if ((argc > 3 && !parse_size(argv[3], &run.max_bytes, &why)) || !mkdtemp(tape) ||
        !tape_create(tape, &why))
        stop(&why);
    bool measured = in_child(measure_writing, &run) && in_child(measure_reading, &run);
    nftw(tape, remove_path, 4, FTW_DEPTH | FTW_PHYS);
    return !measured;
}
