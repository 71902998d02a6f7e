/* make_view_tape TAPE WHICH: tapes whose every time test_view*.py knows. */
#include "base/clock.h"
#include "tape/folder.h"
#include "tape/metrics.h"
#include "tape/summary/tally.h"
#include "tape/writer.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define BOOT (1000 * SECOND)
#define MS MILLISECOND

static tape_writer *writer;
static tape_dict *dict;
static tape_ref process, thread, device, stream;
static failure why;

static tape_ref text(const char *content) {
    return tape_put_text(dict, content);
}

static void add(tape_ref site, int64_t start, int64_t end, int64_t value) {
    tape_writer_add(writer, (tape_event){BOOT + start, BOOT + end, value, site});
}

static tape_ref path(tape_ref parent, const char *name, const char *domain) {
    return tape_put_path(dict, (tape_path){parent, text(name), text(domain)});
}

static tape_ref scope(tape_scope fields) {
    fields.thread = thread;
    return tape_put_scope(dict, fields);
}

static tape_ref kernel(tape_ref in, const char *name) {
    return tape_put_kernel(dict, (tape_kernel){thread, stream, in, 0, text(name), 4, 1, 1, 128, 1,
                                               1, .registers = 32});
}

static void begin(const char *name) {
    process = tape_put_process(dict, (tape_process){text(name), 7, -1, 1, text(name)});
    thread = tape_put_thread(dict, (tape_thread){process, 8, text(name)});
    device = tape_put_device(dict, (tape_device){text("GPU-1"), .model = text(name)});
    stream = tape_put_stream(dict, (tape_stream){process, device, 9});
}

static void end(int64_t at, tape_end how, int64_t code) {
    add(tape_put_life(dict, (tape_life){process, how, code, 0}), 0, at, 0);
}

static void commit(void) {
    if (!tape_writer_commit(writer, (tape_live_state){0}, &why)) {
        fprintf(stderr, "%s\n", why.text);
        exit(1);
    }
}

static void annotate(tape_ref step) {
    tape_ref green = tape_put_style(dict, (tape_style){0x0012ab34, 0, 0, TAPE_PAYLOAD_UINT});
    add(scope((tape_scope){.path = path(step, "forward", NULL), .style = green}), 150 * MS,
        300 * MS, -1);
    add(scope((tape_scope){.path = step}), 100 * MS, 400 * MS, 0);
    tape_ref request = scope((tape_scope){.path = path(0, "request", NULL), .overlapping = 1});
    add(request, 100 * MS, 300 * MS, 0);
    add(request, 200 * MS, 450 * MS, 0);
    add(scope((tape_scope){.path = path(0, "0:Executing", "decode"), .overlapping = 1}), 50 * MS,
        250 * MS, 0);
    add(tape_put_mark(dict, (tape_mark){thread, path(0, "saved", NULL), 0}), 420 * MS, 420 * MS, 0);
    add(tape_put_label(dict, (tape_label){process, TAPE_LABEL_STREAM, 9, .name = text("compute")}),
        0, 0, 0);
    tape_ref loss = tape_put_counter(dict, (tape_counter){process, text("loss")});
    tape_ref power = tape_put_metric(dict, (tape_metric){0, device, 0, METRIC_GPU_POWER, 0});
    for (int64_t i = 0; i < 10; i++) {
        add(loss, i * 100 * MS, i * 100 * MS, double_to_bits(2.5 - (double)i / 4));
        add(power, i * 100 * MS, i * 100 * MS, (100 + i) * 1000);
    }
}

/* A second of a job that hangs and is killed. */
static void story(void) {
    begin("main");
    tape_ref step = path(0, "step", NULL), forward = path(step, "forward", NULL);
    annotate(step);
    add(kernel(forward, "_Z4gemmPf"), 200 * MS, 260 * MS, BOOT + 160 * MS);
    add(kernel(forward, "relu"), 260 * MS, 270 * MS, BOOT + 170 * MS);
    add(kernel(step, "relu"), 320 * MS, 350 * MS, BOOT + 310 * MS);
    add(tape_put_copy(dict, (tape_copy){thread, stream, 0, 0, TAPE_HOST_TO_DEVICE, 1, 1 << 20, 0}),
        20 * MS, 70 * MS, BOOT + 10 * MS);
    add(tape_put_sync(dict, (tape_sync){thread, stream, step, text("cuStreamSynchronize"), 0}),
        315 * MS, 351 * MS, 0);
    add(tape_put_gap(dict, (tape_gap){process, TAPE_GAP_PROFILER}), 460 * MS, 520 * MS, -1);
    add(tape_put_loss(dict, (tape_loss){process, text("scopes"), text("a full ring")}), 540 * MS,
        560 * MS, 12);
    add(scope((tape_scope){.path = step, .unfinished = 1}), 600 * MS, SECOND, 0);
    add(tape_put_launch(dict, (tape_launch){thread, stream, step, text("spin"), 1,
                                            TAPE_LAUNCH_UNFINISHED, .last = 1}),
        700 * MS, 700 * MS, 0);
    tape_hang hang = {process, stream, step, text("spin"), .state = TAPE_LAUNCH_UNFINISHED};
    add(tape_put_hang(dict, hang), 700 * MS, 800 * MS, 0);
    add(tape_put_hang(dict, hang), 700 * MS, 900 * MS, 0);
    end(SECOND, TAPE_SIGNALLED, SIGKILL);
}

/* Name i is a scope and a kernel in the i-th tenth of a second. */
static void odd(void) {
    static char huge[10001];
    memset(huge, 'x', sizeof huge - 1);
    const char *names[] = {"</script><script>document.title='run'</script>",
                           "<!--<script><img src=x onerror=\"document.title='run'\">",
                           "bad \xff\xfe bytes",
                           "\"quote\" \\ \x1b[31m new\nline",
                           "__proto__",
                           "=1+1",
                           huge};
    begin(names[0]);
    for (int64_t i = 0; i < (int64_t)(sizeof names / sizeof *names); i++) {
        tape_ref at = path(0, names[i], NULL);
        add(scope((tape_scope){.path = at}), i * 100 * MS, (i * 100 + 90) * MS, 0);
        add(kernel(at, names[i]), i * 100 * MS, (i * 100 + 90) * MS, 0);
        add(tape_put_counter(dict, (tape_counter){process, text(names[i])}), 0, 0, 0);
        add(tape_put_note(dict, (tape_note){process, text(names[i])}), 0, 0, 0);
    }
    end(SECOND, TAPE_EXITED, 3);
}

/* Kernel i runs from i * 10 us for 3 us and i % 1000 ns. Number 1,234,567 is the needle. */
static void dense(void) {
    enum { KERNELS = 2500000, PERIOD = 10000 };
    begin("main");
    tape_ref hay = kernel(0, "hay"), needle = kernel(0, "needle");
    unsigned short seed[3] = {0};
    for (int64_t i = 0; i < KERNELS; i++) {
        add(i == 1234567 ? needle : hay, i * PERIOD, i * PERIOD + 3000 + i % 1000,
            BOOT + i * PERIOD - (i ? 1000 + nrand48(seed) % 4000 : 0));
        if (i % 20000 == 0)
            commit();
    }
    end((int64_t)KERNELS * PERIOD, TAPE_EXITED, 0);
}

/* A step every 100 ms, of which the first two are traced. Then it hangs in one of two kernels. */
static void windows(void) {
    begin("main");
    tape_ref step = path(0, "step", NULL);
    tape_kernel gemm = *tape_get_kernel(dict, kernel(step, "gemm"));
    for (int64_t i = 0; i < 8; i++) {
        gemm.estimated = i >= 2;
        add(tape_put_kernel(dict, gemm), (100 * i + 20) * MS, (100 * i + 80) * MS,
            BOOT + (100 * i + 10) * MS);
        add(scope((tape_scope){.path = step}), 100 * i * MS, (100 * i + 90) * MS, 0);
    }
    add(tape_put_detail_window(dict, (tape_detail_window){.process = process}), 0, 190 * MS, MS);
    add(tape_put_detail_window(dict, (tape_detail_window){process, .switching = 1}), 190 * MS,
        200 * MS, 10 * MS);
    for (int64_t i = 0; i < 2; i++)
        add(tape_put_launch(dict, (tape_launch){thread, stream, step, text(i ? "spin" : "scan"), 1,
                                                .hang_suspect = 1}),
            (810 + 10 * i) * MS, (810 + 10 * i) * MS, 0);
    add(tape_put_hang(dict,
                      (tape_hang){process, stream, .state = TAPE_LAUNCH_UNFINISHED, .suspects = 2}),
        810 * MS, SECOND, 0);
    end(SECOND, TAPE_SIGNALLED, SIGKILL);
}

static void day(void) {
    int64_t late = 86400 * SECOND + 123456789;
    begin("main");
    add(kernel(0, "late"), late, late + 7, BOOT + late - 3);
    add(kernel(0, "later"), late + 8, late + 19, BOOT + late - 2);
    end(late + SECOND, TAPE_EXITED, 0);
}

int main(int argc, char **argv) {
    const char *which = argc == 3 ? argv[2] : "";
    bool capped = !strcmp(which, "capped");
    if (argc != 3 || !tape_create(argv[1], &why) ||
        !(writer = tape_writer_open(argv[1], "test", capped ? TAPE_MIN_CAP : 0, &why))) {
        fprintf(stderr, "make_view_tape TAPE story|odd|dense|capped|day|windows: %s\n", why.text);
        return 1;
    }
    dict = tape_writer_dict(writer);
    if (!strcmp(which, "story"))
        story();
    else if (!strcmp(which, "odd"))
        odd();
    else if (!strcmp(which, "windows"))
        windows();
    else if (!strcmp(which, "day"))
        day();
    else
        dense();
    commit();
    tape_writer_close(writer);
    return 0;
}
