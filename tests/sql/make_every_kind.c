/* make_every_kind TAPE SCOPES NAME...: for each NAME a process with one event of each kind, in
 * which every text is that name. The first process has no rank, and has SCOPES more scopes, each
 * with a name of its own. The others are ranks 1, 2 and so on. */
#include "base/clock.h"
#include "tape/folder.h"
#include "tape/metrics.h"
#include "tape/writer.h"
#include <stdio.h>
#include <stdlib.h>

static tape_writer *writer;
static tape_dict *dict;

static void add(tape_ref site, int64_t start, int64_t duration, int64_t value) {
    tape_writer_add(writer, (tape_event){SECOND + start, SECOND + start + duration, value, site});
}

static int64_t bits_of(double number) {
    union {
        double real;
        int64_t bits;
    } both = {number};
    return both.bits;
}

static void add_gpu_events(tape_ref thread, tape_ref stream, tape_ref path, tape_ref name) {
    tape_ref process = (tape_ref)tape_get_thread(dict, thread)->process;
    add(tape_put_kernel(dict,
                        (tape_kernel){thread, stream, path, 1, .name = name, 1, 2, 3, 4, 5, 6, 32}),
        100, 10, SECOND + 90);
    add(tape_put_copy(dict, (tape_copy){thread, stream, path, 0, TAPE_HOST_TO_DEVICE, 1, 4096, 0}),
        200, 20, 0);
    add(tape_put_memset(dict, (tape_memset){thread, stream, path, 0, 512, 0}), 300, 30, 0);
    add(tape_put_sync(dict, (tape_sync){thread, stream, path, .call = name}), 400, 40, 0);
    add(tape_put_launch(dict, (tape_launch){thread, stream, path, name, 1, .last = 1}), 500, 0, 0);
    add(tape_put_launch(dict,
                        (tape_launch){thread, stream, path, name, 1, TAPE_LAUNCH_TIMED, .last = 1}),
        90, 0, 0);
    add(tape_put_hang(dict, (tape_hang){process, stream, path, .name = name}), 500, 50, 0);
    add(tape_put_order(dict, (tape_order){thread, stream, path, TAPE_EVENT_WAIT}), 550, 0, 77);
    add(tape_put_fault(dict, (tape_fault){thread, path, 700, name, name}), 600, 0, 0);
    tape_ref group = tape_put_communicator(dict, (tape_communicator){process, process, name, 0, 1});
    add(tape_put_collective(dict, (tape_collective){thread, stream, path, group, TAPE_ALL_REDUCE,
                                                    1024, name, -1, 1}),
        100, 10, 3);
}

static tape_ref add_process(int number, tape_ref name) {
    tape_ref process =
        tape_put_process(dict, (tape_process){name, 100 + number, number ? number : -1, 0, name});
    tape_ref thread = tape_put_thread(dict, (tape_thread){process, 200 + number, name});
    tape_ref device = tape_put_device(dict, (tape_device){name, .model = name});
    tape_ref path = tape_put_path(dict, (tape_path){.name = name});
    add_gpu_events(thread, tape_put_stream(dict, (tape_stream){process, device, 7}), path, name);
    add(tape_put_allocation(dict, (tape_allocation){thread, device, .path = path}), 650, 9, 2048);
    add(tape_put_scope(dict, (tape_scope){thread, .path = path}), 0, 1000, 0);
    add(tape_put_mark(dict, (tape_mark){thread, .path = path}), 700, 0, 0);
    add(tape_put_counter(dict, (tape_counter){process, name}), 710, 0, bits_of(0.25));
    add(tape_put_step(dict, (tape_step){thread}), 720, 0, 9);
    add(tape_put_metric(dict, (tape_metric){name, device, .metric = METRIC_GPU_POWER}), 730, 0,
        350500);
    add(tape_put_measure(dict, (tape_measure){process, device, name, 1, 48, name}), 100, 0, 3);
    add(tape_put_samples(dict, (tape_samples){process, device, path, name, 1, 48, name}), 100, 10,
        7);
    add(tape_put_loss(dict, (tape_loss){process, name, name}), 740, 5, 12);
    add(tape_put_gap(dict, (tape_gap){process, TAPE_GAP_PAUSED}), 750, 5, -1);
    add(tape_put_detail_window(dict, (tape_detail_window){.process = process}), 0, 1000, 8);
    add(tape_put_note(dict, (tape_note){process, name}), 760, 0, 0);
    add(tape_put_trigger(dict, (tape_trigger){thread, path, name, name}), 0, 1000, 900);
    add(tape_put_life(dict, (tape_life){process, TAPE_SIGNALLED, .code = 9}), 0, 1000, 0);
    return thread;
}

static void add_distinct_scopes(tape_ref thread, long count) {
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", i);
        tape_ref path = tape_put_path(dict, (tape_path){.name = tape_put_text(dict, name)});
        add(tape_put_scope(dict, (tape_scope){thread, .path = path}), 1000 + i, 1, 0);
    }
}

int main(int argc, char **argv) {
    failure why = {"usage: make_every_kind TAPE SCOPES NAME..."};
    writer =
        argc > 3 && tape_create(argv[1], &why) ? tape_writer_open(argv[1], "t", 0, &why) : NULL;
    if (writer) {
        dict = tape_writer_dict(writer);
        add_distinct_scopes(add_process(0, tape_put_text(dict, argv[3])),
                            strtol(argv[2], NULL, 10));
        for (int i = 4; i < argc; i++)
            add_process(i - 3, tape_put_text(dict, argv[i]));
    }
    bool good = writer && tape_writer_commit(writer, (tape_live_state){0}, &why);
    tape_writer_close(writer);
    if (!good)
        fprintf(stderr, "%s\n", why.text);
    return !good;
}
