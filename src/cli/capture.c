#include "recorder/capture.h"
#include "analysis/scan.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/tapes.h"
#include "recorder/running.h"
#include "tape/folder.h"
#include "tape/shares.h"
#include <inttypes.h>

#define TIME_TO_OPEN (100 * MILLISECOND)
#define TIME_TO_COLLECT (100 * MILLISECOND)
#define LONGEST_CAPTURE (3600 * SECOND)

static int64_t duration = SECOND;

static const option_spec options[] = {
    {"duration", 'd', "TIME", "how long to trace (default: 1s)", .duration = &duration},
    {0},
};

static const command_spec command = {
    .usage = "capture TAPE [--duration 1s]",
    .about = "Traces all GPU work of a running recording for a moment, and says where that lies.",
    .options = options,
};

/* The work that was launched in the period. Times are on the report's time line. */
typedef struct {
    int64_t traced, untraced, first, last;
    map processes;
    const char *gap; /* why tracing was off, if the tape says */
} captured_work;

static int64_t timing_of(const tape_dict *dict, tape_ref site, tape_kind kind) {
    return kind == TAPE_KERNEL ? tape_get_kernel(dict, site)->estimated
           : kind == TAPE_COPY ? tape_get_copy(dict, site)->estimated
                               : tape_get_memset(dict, site)->estimated;
}

static void count_event(const tape_dict *dict, const tape_event *event, int64_t from,
                        captured_work *work) {
    tape_kind kind = tape_kind_of(dict, event->site);
    int64_t reason = kind == TAPE_GAP ? tape_get_gap(dict, event->site)->reason : -1;
    if (reason == TAPE_GAP_PAUSED)
        work->gap = "tracing is paused by --warmup, --duration or --capture-range";
    if (reason == TAPE_GAP_PROFILER)
        work->gap = "another profiler is tracing the job";
    if (kind == TAPE_LAUNCH && event->start >= from)
        work->untraced += tape_get_launch(dict, event->site)->state != TAPE_LAUNCH_TIMED;
    if (!tape_is_work(kind) || event->start < from)
        return;
    if (timing_of(dict, event->site, kind) != TAPE_TRACED) {
        work->untraced++;
        return;
    }
    const tape_memset *common = tape_fields(dict, event->site); /* all work begins alike */
    map_put(&work->processes, (uint64_t)tape_get_stream(dict, common->stream)->process, 1);
    work->first = work->traced++ ? smaller(work->first, event->start) : event->start;
    work->last = larger(work->last, event->end);
}

/* The period is on the clock of the share's host. */
static bool find_work(const char *tape, const char *share, int64_t from, int64_t to,
                      captured_work *work, failure *why) {
    placement placed;
    bool good = place_tapes(&placed, &(report_request){&tape, 1, .to = INT64_MAX}, why);
    LIST_EACH(track, placed.tracks) {
        if (!strcmp(share_of_track(track->name.text), share)) {
            placed.from = from + placed_shift(track);
            placed.to = to + placed_shift(track);
        }
    }
    tape_dict *dict = tape_dict_new();
    tape_scan *scan = good ? scan_open(&placed, dict) : NULL;
    for (tape_batch batch; scan && scan_next(scan, &batch);)
        for (size_t i = 0; i < batch.count; i++)
            count_event(dict, &batch.events[i], placed.from, work);
    good = good && scan_close(scan, why);
    tape_dict_free(dict);
    placement_free(&placed);
    return good;
}

static int explain_nothing(const captured_work *work) {
    if (work->gap)
        return command_error("nothing was traced: %s", work->gap);
    if (work->untraced)
        return command_error("none of %" PRId64 " launches was traced: a window needs CUPTI, and "
                             "a moment in which the GPU is idle; try a longer --duration",
                             work->untraced);
    return command_error("nothing was traced: the job launched no GPU work in these %s",
                         format_duration(duration).text);
}

int command_capture(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (optind + 1 != argc)
        return usage_error(&command, "name one tape");
    if (duration <= 0 || duration > LONGEST_CAPTURE)
        return usage_error(&command, "--duration must be longer than zero, and at most 1h");
    const char *tape = argv[optind];
    failure why;
    if (!tape_check(tape, &why))
        return command_error("%s", why.text);

    catch_up(&tape, 1); /* which removes the rings of a job that is dead */
    int64_t from = now_ns(), to = from + TIME_TO_OPEN + duration;
    window_request made = ask_tape_for_window(tape, to);
    if (!made.asked)
        return command_error("%s is not being recorded on this host", tape);
    if (made.elsewhere)
        say("%zu of its %zu ranks have ended or run on other hosts: run this there too",
            made.elsewhere, made.elsewhere + made.asked);
    while (now_ns() < to + TIME_TO_COLLECT && tape_has_session(tape))
        sleep_ns(10 * MILLISECOND);
    catch_up(&tape, 1);

    captured_work work = {0};
    bool good = find_work(tape, made.share, from, to, &work, &why);
    size_t processes = work.processes.count;
    map_free(&work.processes);
    if (!good)
        return command_error("%s", why.text);
    if (!work.traced)
        return explain_nothing(&work);
    say("traced %" PRId64 " kernels and copies of %zu process%s in %s; to see them, give report, "
        "view or export:",
        work.traced, processes, processes == 1 ? "" : "es",
        format_duration(work.last - work.first).text);
    printf("--from %" PRId64 "us --to %" PRId64 "us\n", (int64_t)(work.first / MICROSECOND),
           (int64_t)(work.last / MICROSECOND + 1));
    return EXIT_DONE;
}
