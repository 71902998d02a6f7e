/* Recordings from an H100, fed to the recorder as the hooks would have logged them. Only a short
 * window keeps its timings, and the rest of them is the truth. */
#include "hooked_job.h"

#include <libgen.h>

typedef struct {
    int64_t at;
    tape_event event;
    bool is_return;
} moment;

typedef LIST(moment) moments;

static int by_time(const void *left, const void *right) {
    const moment *one = left, *other = right;
    return one->at != other->at ? COMPARE(one->at, other->at)
                                : COMPARE(one->event.start, other->event.start);
}

static moments moments_of(const tape_content *real) {
    moments all = {0};
    int64_t shift = 2 * SECOND - real->first;
    LIST_EACH(each, real->segments) {
        tape_kind kind = tape_kind_of(real->dict, each->site);
        tape_event event = {each->start + shift, each->end + shift, each->value + shift,
                            each->site};
        if (tape_is_work(kind) && each->value) {
            *LIST_PUSH(all) = (moment){event.value, event, false};
        } else if (kind == TAPE_SYNC) {
            *LIST_PUSH(all) = (moment){event.start, event, false};
            *LIST_PUSH(all) = (moment){event.end, event, true};
        }
    }
    LIST_SORT(all, by_time);
    return all;
}

static int stream_number(const tape_dict *dict, int64_t stream) {
    return (int)(tape_get_stream(dict, stream)->id % STREAMS);
}

static void replay_wait(const tape_dict *dict, const moment *next) {
    const tape_sync *wait = tape_get_sync(dict, next->event.site);
    const char *call = tape_get_text(dict, wait->call);
    if (next->is_return)
        WRITE(2, RETURN, 0, return_record, .error = 0);
    else
        WRITE(2, LOGGED, 0, logged_record,
              .call.place =
                  strstr(call, "Stream")
                      ? place_on(stream_number(dict, wait->stream), OP_SYNC_STREAM)
                      : place_on(NO_STREAM, strstr(call, "Ctx") ? OP_SYNC_DEVICE : OP_OTHER));
}

/* A copy or a memset passes for a kernel whose grid is its size. */
static true_run run_of(const tape_dict *dict, tape_event event) {
    tape_kind kind = tape_kind_of(dict, event.site);
    const tape_kernel *kernel = tape_fields(dict, event.site);
    int64_t size = kind == TAPE_KERNEL ? kernel->grid_x * kernel->grid_y * kernel->grid_z
                   : kind == TAPE_COPY ? tape_get_copy(dict, event.site)->bytes
                                       : tape_get_memset(dict, event.site)->bytes;
    return (true_run){
        {kind == TAPE_KERNEL ? tape_get_text(dict, kernel->name) : tape_kinds[kind].name,
         (uint32_t)size, .duration = event.end - event.start},
        stream_number(dict, kernel->stream),
        event.value,
        event.start,
        event.end,
        sim.tracing ? sim.correlation : 0,
        kernel->in_graph,
        0};
}

static void replay_launch(const tape_dict *dict, const moment *nodes, size_t count,
                          int64_t next_at) {
    true_run first = run_of(dict, nodes->event);
    sim_stream *stream = &sim.streams[first.stream];
    uint32_t flags = choose_flags(stream, first.work.name, first.in_graph);
    log_call(first.stream, first.in_graph ? OP_GRAPH : OP_KERNEL, first.work.name, "launch", flags,
             first.in_graph ? (launch_shape){.handle = count} : shape_of(&first.work));
    if (sim.tracing)
        WRITE(CALLER, TRACED, 0, traced_record, .correlation = ++sim.correlation);
    int64_t idle_from = larger(first.launched, stream->free_at);
    for (size_t i = 0; i < count; i++) {
        *LIST_PUSH(sim.truth) = run_of(dict, nodes[i].event);
        stream->free_at = larger(stream->free_at, nodes[i].event.end);
    }
    stream->last_launch = first.launched;
    stream->launches++;
    if (flags & LOGGED_SAMPLED)
        *LIST_PUSH(stream->samples) = (gpu_signal){stream->free_at, (uint64_t)first.launched,
                                                   stream->free_at - idle_from + US};
    /* The recording does not say when the call returned. */
    int64_t returned = idle_from > first.launched ? sim.now + 3 * US : first.start - 2 * US;
    run_until(smaller(returned, next_at - 1));
    WRITE(CALLER, RETURN, 0, return_record, .error = 0);
}

static void replay_recording(const tape_content *real, size_t first_untraced) {
    moments all = moments_of(real);
    for (size_t i = 0, count, launches = 0; i < all.count; i += count) {
        const moment *next = &all.items[i];
        for (count = 1; i + count < all.count && next[count].at == next->at &&
                        next[count].event.value == next->at;)
            count++;
        run_until(next->at);
        if (tape_kind_of(real->dict, next->event.site) == TAPE_SYNC) {
            replay_wait(real->dict, next);
            continue;
        }
        sim.tracing = launches++ < first_untraced;
        replay_launch(real->dict, next, count, i + count < all.count ? next[count].at : INT64_MAX);
    }
    run_until(device_free_at() + MS);
    look();
    LIST_FREE(all);
}

static void compare(const char *path, size_t first_untraced) {
    tape_content real = read_tape(path);
    replay_recording(&real, first_untraced);
    tape_content made = end_job(true);
    map true_ns = {0}, estimated_ns = {0};
    double true_total = 0, estimated_total = 0, worst = 0;
    size_t untraced = 0, estimated = 0;
    LIST_EACH(run, sim.truth) {
        uint64_t name = hash_text(run->work.name);
        if (run->correlation)
            continue;
        map_put(&true_ns, name, map_get(&true_ns, name) + (uint64_t)run->work.duration);
        true_total += (double)run->work.duration;
        untraced++;
    }
    EACH_OF_KIND(event, made, KERNEL) {
        const tape_kernel *kernel = tape_get_kernel(made.dict, event->site);
        uint64_t name = hash_text(tape_get_text(made.dict, kernel->name));
        if (!kernel->estimated || event->end == event->start)
            continue;
        map_put(&estimated_ns, name,
                map_get(&estimated_ns, name) + (uint64_t)(event->end - event->start));
        estimated_total += (double)(event->end - event->start);
        estimated++;
    }
    for (size_t i = 0; i < true_ns.capacity; i++)
        if (true_ns.slots[i].value)
            worst = fmax(worst, fabs((double)true_ns.slots[i].value / true_total -
                                     (double)map_get(&estimated_ns, true_ns.slots[i].key) /
                                         estimated_total));
    print_message(
        "%zu of %zu estimated: total %+.2f%%, worst share %.2f points; a step is %u launches\n",
        estimated, untraced, 100 * (estimated_total / true_total - 1), 100 * worst,
        sim.shared->step_launches);
    /* A recording may end within a graph's launch, which then passes for an unknown graph. */
    assert_true(estimated > untraced * 98 / 100 && untraced > sim.truth.count / 2);
    assert_true(fabs(estimated_total / true_total - 1) < 0.03 && worst < 0.015);
    map_free(&true_ns);
    map_free(&estimated_ns);
    content_free(&made);
    content_free(&real);
}

static const char *beside_this_file(const char *name) {
    char source[] = __FILE__;
    return inside(dirname(source), name);
}

TEST(eager_training) {
    compare(beside_this_file("../fixtures/tapes/eager.tape"), 1500);
}

TEST(gpu_bound_training) {
    compare(beside_this_file("../fixtures/tapes/gpu_bound.tape"), 1500);
}

TEST(training_whose_waits_are_slow) {
    compare(beside_this_file("../fixtures/h100/slow_waits.tape"), 800);
    assert_false(sim.shared->needs_window);
}

TEST(graph_decoding) {
    compare(beside_this_file("../fixtures/tapes/graph.tape"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(eager_training),
        JOB_TEST(gpu_bound_training),
        JOB_TEST(training_whose_waits_are_slow),
        JOB_TEST(graph_decoding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
