/* A job for the stand-in GPU. Its argument is a script, of statements that end with ';':
 *     init; push step; repeat 10; kernel gemm 200; done; sync; pop
 * Durations are microseconds, and -1 never ends. `verbs` lists the statements. */
#include "replay.h"

#include "base/memory.h"
#include "gputape/gputape.h"
#include <cudaProfiler.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Loaded only when a statement needs it, so that other scripts are programs that know no gputape.
 */
#define GPUTAPE(function) ((__typeof__(function) *)find(PROBE_LIBRARY, #function))

// clang-format off
#define VERBS(VERB) \
    VERB(repeat)  /* COUNT, up to `done` */ \
    VERB(thread)  /* NAME, up to `done` */ \
    VERB(done) VERB(join) \
    VERB(init) VERB(device) /* ORDINAL */ \
    VERB(stream)  /* NUMBER: 0 is the default stream, -1 the thread's own; others are made */ \
    VERB(destroy) /* NUMBER of a stream */ \
    VERB(kernel)  /* NAME DURATION [QUIRK] */ \
    VERB(reload)  /* the same, from a new module at the old one's address */ \
    VERB(upload) VERB(download) VERB(fill) /* BYTES DURATION [QUIRK]; a download waits */ \
    VERB(memory)  /* CALL:SLOT BYTES */ \
    VERB(capture) VERB(captured) VERB(graph) VERB(update) \
    VERB(event)   /* NUMBER record|wait|sync */ \
    VERB(sync) VERB(sync_device) VERB(profile) /* 1 or 0 */ \
    VERB(fixture) /* FILE */ VERB(replay) /* FIRST LAST */ \
    VERB(push)    /* NAME */ VERB(pop) VERB(record) /* TAPE [OPTION] */ VERB(shutdown) \
    VERB(sleep) VERB(spin) /* DURATION */ \
    VERB(pause)   /* prints its pid and the bytes of buffers that CUPTI holds; reads a line */ \
    VERB(count)   /* FILE, whose first 8 bytes then count the kernels launched */ \
    VERB(load)    /* LIBRARY */ VERB(call) /* LIBRARY FUNCTION */ \
    VERB(await_tracing) /* ON [BUSY]: until gputape has turned it on (1) or off (0) */ \
    VERB(cancel)  /* this thread, at its next cancellation point */ \
    VERB(fork)    /* up to `done`; waits for the child */ \
    VERB(module)  /* FILE */ VERB(unload) /* the newest module */ VERB(reset) /* the context */ \
    VERB(region)  /* NAME */ VERB(region_end) /* of the newest; prints its totals or the error */ \
    VERB(skip_ids) /* COUNT of correlation ids, as hours of calls would */ \
    VERB(bypass) /* 1 or 0: kernels get past any hooks */ VERB(exit_now) /* by _exit */ \
    VERB(leave_window) VERB(enter_window) /* launch `filler` until then */ \
    VERB(tally) /* prints the numbers of detaches, unsafe ones, and markers */ \
    VERB(step_clock) /* DURATION */ VERB(block_flush) /* 1 or 0 */
// clang-format on
#define VERB_CONSTANT(name) DO_##name,
#define VERB_NAME(name) #name,

static const char *const verbs[] = {VERBS(VERB_NAME) NULL};
static const char *const quirks[] = {"",         "invalid", "faults", "in_body",  "dropped", "zero",
                                     "reversed", "future",  "past",   "in_batch", NULL};

typedef struct statement {
    enum { VERBS(VERB_CONSTANT) } verb;
    quirk quirk;
    const char *words[3];
    int64_t numbers[3];
    struct statement *other_end; /* of its block */
} statement;

typedef struct {
    pthread_t id;
    const statement *block;
    CUcontext context;
    CUstream stream;
} worker;

static statement script[1024];
static worker workers[64];
static size_t worker_count;
static CUstream streams[16];
static _Thread_local CUstream stream;
static gpu_graph graph;
static _Atomic int64_t uncounted, *launched = &uncounted;

static void *need(void *found, const char *what) {
    if (!found) {
        fprintf(stderr, "job: no %s\n", what);
        exit(2);
    }
    return found;
}

static void *find(const char *library, const char *function) {
    return need(dlsym(need(dlopen(library, RTLD_LAZY), library), function), function);
}

static int index_of(const char *const *list, const char *word) {
    int index = 0;
    while (strcmp(need((void *)list[index], word), word) != 0)
        index++;
    return index;
}

static void parse(char *text) {
    statement *next = script, *open[16], **innermost = open;
    for (char *line, *rest, *verb; (line = strsep(&text, ";"));) {
        if (!(verb = strtok_r(line, " \n", &rest)))
            continue;
        next->verb = index_of(verbs, verb);
        for (size_t i = 0; i < COUNT_OF(next->words); i++) {
            const char *word = strtok_r(NULL, " \n", &rest);
            next->words[i] = word ? word : "";
            next->numbers[i] = strtoll(next->words[i], NULL, 10);
        }
        next->quirk = index_of(quirks, next->words[2]);
        if (next->verb == DO_repeat || next->verb == DO_thread || next->verb == DO_fork)
            *innermost++ = next;
        else if (next->verb == DO_done && innermost > open)
            (*--innermost)->other_end = next;
        next++;
    }
    next->verb = DO_done;
}

static CUresult launch(const statement *step, activity record, const char *symbol) {
    int64_t duration = step->numbers[1] < 0 ? NEVER : step->numbers[1] * MICROSECOND;
    return standin_launch((gpu_work){record, symbol, .duration = duration, .quirk = step->quirk},
                          stream);
}

static CUresult launch_kernel(const statement *step, const char *symbol) {
    CUpti_ActivityKernel10 kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = step->words[0]};
    CUresult result = launch(step, (activity){.kernel = kernel}, symbol);
    *launched += result == CUDA_SUCCESS;
    return result;
}

static CUresult launch_copy(const statement *step, uint8_t direction, uint8_t from, uint8_t to) {
    return launch(step,
                  (activity){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, direction, from, to,
                                      .bytes = step->numbers[0]}},
                  NULL);
}

static CUresult use_gpu(const statement *step) {
    static char module[256];
    int64_t number = step->numbers[0];
    CUcontext context = NULL;
    switch (step->verb) {
    case DO_init:
    case DO_device:
        cuInit(0);
        cuDevicePrimaryCtxRetain(&context, (CUdevice)number);
        return cuCtxSetCurrent(context);
    case DO_stream:
        if (number > 0 && !streams[number])
            cuStreamCreate(&streams[number], 0);
        stream = number < 0 ? CU_STREAM_PER_THREAD : streams[number];
        return CUDA_SUCCESS;
    case DO_destroy:
        cuStreamDestroy(streams[number]);
        streams[number] = NULL;
        return CUDA_SUCCESS;
    case DO_kernel:
        return launch_kernel(step, step->words[0]);
    case DO_reload:
        cuModuleUnload(NULL);
        snprintf(module, sizeof module, "%s", step->words[0]);
        return launch_kernel(step, module);
    case DO_upload:
        return launch_copy(step, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                           CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
    case DO_download:
        return launch_copy(step, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                           CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    case DO_fill:
        return launch(step, (activity){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, .bytes = number}},
                      NULL);
    case DO_memory:
        return standin_memory(step->words[0], (size_t)step->numbers[1], stream);
    case DO_capture:
        standin_begin_capture(&graph, stream);
        return CUDA_SUCCESS;
    case DO_captured:
        standin_end_capture(stream);
        return CUDA_SUCCESS;
    case DO_update:
        return standin_update_graph(&graph);
    case DO_graph:
        return standin_launch_graph(&graph, stream);
    case DO_event:
        return standin_order(step->words[1], (int)number, stream);
    case DO_sync:
        return cuStreamSynchronize(stream);
    case DO_sync_device:
        return cuCtxSynchronize();
    default:
        return number ? cuProfilerStart() : cuProfilerStop();
    }
}

static void count_in(const char *path) {
    int file = open(path, O_RDWR);
    launched = mmap(NULL, sizeof *launched, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

static void use_region(const char *name) {
    static gputape_pc_region regions[80], *next = regions;
    if (name ? GPUTAPE(gputape_pc_region_begin)(next++, name)
             : GPUTAPE(gputape_pc_region_end)(--next)) {
        puts(GPUTAPE(gputape_last_error)());
    } else if (!name) {
        printf("%lu samples, %lu dropped", next->samples, next->dropped);
        for (int i = 0; i < next->stall_count; i++)
            printf(", %s %lu", next->stalls[i].reason, next->stalls[i].samples);
        puts("");
    }
}

static void use_host(const statement *step) {
    const char *word = step->words[0];
    int64_t duration = step->numbers[0] * MICROSECOND;
    const char *more[] = {*step->words[1] ? step->words[1] : NULL, NULL};
    char line[16];
    switch (step->verb) {
    case DO_fixture:
        return fixture_load(word);
    case DO_replay:
        return fixture_replay(step->numbers[0], step->numbers[1], stream);
    case DO_push:
        return GPUTAPE(gputape_push)(word);
    case DO_pop:
        return GPUTAPE(gputape_pop)();
    case DO_record:
        if (GPUTAPE(gputape_init)(
                &(gputape_options){sizeof(gputape_options), .output = word, .more = more}))
            puts(GPUTAPE(gputape_last_error)());
        return;
    case DO_shutdown:
        return (void)GPUTAPE(gputape_shutdown)();
    case DO_sleep:
        return sleep_ns(duration);
    case DO_spin:
        for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration;
             clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
            continue;
        return;
    case DO_pause:
        printf("%d %lld\n", getpid(), (long long)standin_driver.buffer_bytes);
        return (void)need(fgets(line, sizeof line, stdin), "input");
    case DO_count:
        return count_in(word);
    case DO_load:
        return (void)need(dlopen(word, RTLD_LAZY), word);
    case DO_call:
        return ((void (*)(void))find(word, step->words[1]))();
    case DO_await_tracing: /* the guest traces no copies */
        while (standin_driver.traces_copies != step->numbers[0])
            if (!step->numbers[1])
                sleep_ns(MILLISECOND);
        return sleep_ns(100 * MILLISECOND);
    case DO_cancel:
        return (void)pthread_cancel(pthread_self());
    case DO_module:
        return standin_load_module(word);
    case DO_unload:
        return standin_unload_module();
    case DO_reset:
        return standin_destroy_context();
    case DO_region:
    case DO_region_end:
        return use_region(step->verb == DO_region ? word : NULL);
    case DO_skip_ids:
        standin_driver.last_correlation += (uint32_t)step->numbers[0];
        return;
    case DO_bypass:
        standin_driver.bypasses_hooks = step->numbers[0];
        return;
    case DO_exit_now:
        _exit(0);
    case DO_leave_window:
    case DO_enter_window:
        while (standin_driver.traces_copies == (step->verb == DO_leave_window)) {
            launch_kernel(&(statement){.words = {"filler"}, .numbers = {0, 1}}, "filler");
            if (*launched % 100 == 0)
                cuStreamSynchronize(stream);
        }
        return;
    case DO_tally:
        printf("%d %d %d\n", standin_driver.detaches, standin_driver.unsafe_detaches,
               standin_driver.markers);
        return;
    case DO_step_clock:
        standin_driver.clock_step += duration;
        return;
    default:
        standin_driver.flush_blocks = step->numbers[0];
    }
}

static void *run_thread(void *argument);

static void run(const statement *step) { // NOLINT(misc-no-recursion): blocks nest
    for (; step->verb != DO_done; step = (step->other_end ? step->other_end : step) + 1) {
        CUresult result = CUDA_SUCCESS;
        if (step->verb == DO_repeat) {
            for (int64_t i = 0; i < step->numbers[0]; i++)
                run(step + 1);
        } else if (step->verb == DO_thread) {
            worker *started = &workers[worker_count++];
            *started = (worker){.block = step, .stream = stream};
            cuCtxGetCurrent(&started->context);
            pthread_create(&started->id, NULL, run_thread, started);
        } else if (step->verb == DO_fork) {
            if (!fork()) {
                alarm(10);
                run(step + 1);
                _exit(0);
            }
            wait(NULL);
        } else if (step->verb == DO_join) {
            while (worker_count)
                pthread_join(workers[--worker_count].id, NULL);
        } else if (step->verb >= DO_fixture) {
            use_host(step);
        } else if ((result = use_gpu(step))) {
            printf("%s: error %d\n", verbs[step->verb], result);
        }
    }
}

static void *run_thread(void *argument) {
    const worker *self = argument;
    prctl(PR_SET_NAME, self->block->words[0]);
    cuCtxSetCurrent(self->context);
    stream = self->stream;
    run(self->block + 1);
    return NULL;
}

int main(int argc, char **argv) {
    alarm(60); /* so that no test waits for ever */
    setlinebuf(stdout);
    parse(need(argc == 2 ? argv[1] : NULL, "script"));
    run(script);
    return 0;
}
