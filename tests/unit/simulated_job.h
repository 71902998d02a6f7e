/* A host thread and a GPU stream with fixed delays, so that a planted cause has a known cost. */
#pragma once
#include "report_fixture.h"

#define US MICROSECOND
#define MS MILLISECOND
#define START_DELAY (5 * US) /* from a launch to its work, on an idle GPU */
#define QUEUED_GAP US        /* between work that was queued */
#define WAKE_DELAY (2 * US)  /* from the end of the work to the end of a wait for it */

typedef struct {
    job in;
    tape_ref path;
    int depth;
    int64_t host, gpu;
    int64_t scope_starts[8];
} simulation;

static LIST(tape_event) planned;

static inline void plan(tape_ref site, int64_t start, int64_t end, int64_t value) {
    *LIST_PUSH(planned) = (tape_event){start, end, value, site};
}

static inline void write_plan(void) {
    LIST_EACH(event, planned)
        add(event->site, event->start, event->end, event->value);
    LIST_FREE(planned);
}

static inline void report_plan(void) {
    write_plan();
    report();
}

static inline simulation simulate(void) {
    begin(0);
    return (simulation){.in = new_job(1)};
}

static inline void enter(simulation *sim, const char *name) {
    sim->path = path(sim->path, name);
    sim->scope_starts[sim->depth++] = sim->host;
}

static inline void leave(simulation *sim) {
    plan(scope(sim->in, sim->path), sim->scope_starts[--sim->depth], sim->host, 0);
    sim->path = (tape_ref)tape_get_path(dict, sim->path)->parent;
}

static inline void spend(simulation *sim, const char *scope_name, int64_t ns) {
    if (scope_name)
        enter(sim, scope_name);
    sim->host += ns;
    if (scope_name)
        leave(sim);
}

static inline void enqueue(simulation *sim, tape_ref site, int64_t ns) {
    int64_t start = larger(sim->host + START_DELAY, sim->gpu + QUEUED_GAP);
    sim->gpu = start + ns;
    plan(site, start, sim->gpu, BOOT + sim->host);
}

/* Each launch takes the host `pace`. */
static inline void run_kernels(simulation *sim, const char *name, int count, int64_t ns,
                               int64_t pace) {
    tape_ref site = kernel(sim->in, sim->path, name);
    for (int i = 0; i < count; i++) {
        enqueue(sim, site, ns);
        sim->host += pace;
    }
}

static inline void synchronise(simulation *sim, const char *call) {
    int64_t start = sim->host;
    sim->host = larger(sim->host, sim->gpu) + WAKE_DELAY;
    plan(tape_put_sync(dict, (tape_sync){sim->in.thread, sim->in.stream, sim->path, text(call), 0}),
         start, sim->host, 0);
}

typedef enum { PINNED, PAGEABLE } host_memory;

/* One from or to pageable memory holds the host. */
static inline void copy(simulation *sim, tape_direction direction, host_memory memory,
                        int64_t bytes, int64_t ns) {
    enqueue(sim,
            tape_put_copy(dict, (tape_copy){sim->in.thread, sim->in.stream, sim->path, 0, direction,
                                            memory == PAGEABLE, bytes, 0}),
            ns);
    sim->host = memory == PAGEABLE ? sim->gpu : sim->host + US;
}

/* As PyTorch does .item(). */
static inline void read_back(simulation *sim, host_memory memory) {
    copy(sim, TAPE_DEVICE_TO_HOST, memory, 4, 2 * US);
    synchronise(sim, "cuStreamSynchronize");
}

static inline int64_t part_ns(const char *cause) {
    return number_at(words("idle.0.parts.%s.ns", cause).text);
}

static inline void assert_parts_add_up(void) {
    for (size_t i = 0; i < json_array_size(at("idle")); i++) {
        int64_t sum = 0;
        const char *cause;
        json_t *part;
        json_object_foreach(at(words("idle.%zu.parts", i).text), cause, part) {
            sum += number_at(words("idle.%zu.parts.%s.ns", i, cause).text);
        }
        assert_int_equal(sum, number_at(words("idle.%zu.idle_ns", i).text));
        assert_int_equal(sum + number_at(words("idle.%zu.busy_ns", i).text),
                         number_at(words("idle.%zu.to_ns", i).text) -
                             number_at(words("idle.%zu.from_ns", i).text));
    }
}

/* The kinds of the findings in their order, such as "host_work launch_bound". */
static inline void expect_findings(const char *kinds) {
    phrase found = {""};
    for (size_t i = 0; i < json_array_size(at("findings")); i++)
        add_words(&found, "%s%s", i ? " " : "",
                  json_string_value(at(words("findings.%zu.kind", i).text)));
    assert_string_equal(found.text, kinds);
    assert_parts_add_up();
}

/* Whatever the line breaks. */
static inline void expect_words(const char *wanted) {
    char *flat = strdup(page), *out = flat;
    for (const char *in = page; *in; in++)
        if ((*in != ' ' && *in != '\n') || (out > flat && out[-1] != ' '))
            *out++ = (char)(*in == '\n' ? ' ' : *in);
    *out = '\0';
    assert_contains(flat, wanted);
    free(flat);
}
