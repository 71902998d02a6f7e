#include "output/export/omissions.h"

#include "base/text.h"
#include "output/ranks/words.h"

static void say_losses(const tape_report *report, size_t damaged_files, const char *what) {
    if (report->dropped_events)
        say("not in %s: %s dropped while recording", what,
            counted(report->dropped_events, "event", "events").text);
    else if (report->losses.count)
        say("not in %s: an unknown number of events dropped while recording", what);
    if (damaged_files > report->damage.count)
        say("not in %s: the rest of %s, damaged or just removed by the size cap", what,
            counted((int64_t)damaged_files, "file", "files").text);
    else if (report->damage.count)
        say("not in %s: the rest of %s, such as %s (%s)", what,
            counted((int64_t)report->damage.count, "damaged file", "damaged files").text,
            report->damage.items->file, report->damage.items->cause);
    if (report->untimed > 0)
        say("not in %s: the GPU timing of %s", what,
            counted(report->untimed, "kernel", "kernels").text);
}

void say_omissions(const tape_report *report, size_t damaged_files, const char *what) {
    static const char *const gaps[] = {
        "GPU work while budget mode rested", "GPU work while tracing was paused",
        "GPU work while another profiler traced", "metrics while the recorder was dead or stalled"};
    say_job_cautions(report);
    say_losses(report, damaged_files, what);
    bool estimated = false;
    LIST_EACH(device, report->devices)
        estimated |= device->estimated;
    if (estimated)
        say("not in %s: exact GPU times between detail windows; that work is marked \"estimated\"",
            what);
    if (lacks_early_detail(report))
        say("not in %s: the events before %s, of which the size cap left only totals", what,
            duration_text(report->detail_from).text);
    LIST_EACH(gap, report->gaps)
        say("not in %s: %s (%s in %s)", what, gaps[gap->reason], duration_text(gap->total_ns).text,
            counted(gap->count, "gap", "gaps").text);
}
