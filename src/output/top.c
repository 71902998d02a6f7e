/* The head of the frame: the job, its troubles and its machine. */
#include "output/top.h"

#include "output/wording.h"

enum { NAME_COLUMNS = 40 };

static void add_title(text_frame *frame, tape_report *report, top_status status) {
    int64_t running = 0;
    LIST_EACH(process, report->processes)
        running += process->end == TAPE_RUNNING;
    phrase line = fitted(basename(status.tape), NAME_COLUMNS);
    add_words(&line, ": %s %s", status.running ? "running for" : "ended after",
              duration_text(report->length_ns).text);
    if (status.running && running)
        add_words(&line, ", %s", counted(running, "process", "processes").text);
    frame_begin(frame, false);
    frame_line(frame, "%s; the last %s%s", line.text, duration_text(report->recorded_ns).text,
               frame->shape.styled ? "; q quits" : "");
}

/* Wrapped, since the end of a sentence may be what matters. */
static void add_alarm(text_frame *frame, const char *kind, const char *sentence) {
    phrase all = fitted(words("%s: %s", kind, sentence).text, 4 * PAGE_COLUMNS);
    int indent = 0;
    for (const char *rest = all.text; *rest; indent = 2) {
        int length = bytes_that_fit(rest, (int)larger(frame->shape.columns - indent, 2));
        const char *space = rest[length] ? memrchr(rest + 1, ' ', (size_t)length) : NULL;
        length = space ? (int)(space - rest) : length;
        frame_line(frame, "%*s%.*s", indent, "", length, rest);
        rest += length + (rest[length] == ' ');
    }
}

/* Rests and pauses were asked for, and are no trouble. */
static void add_gap(text_frame *frame, const report_gap *gap) {
    if (gap->reason == TAPE_GAP_BUDGET)
        frame_line(frame, "%s", "budget mode: ~ marks estimates");
    else if (gap->reason == TAPE_GAP_PAUSED)
        frame_line(frame, "paused, as asked, for %s", duration_text(gap->total_ns).text);
    else if (gap->reason == TAPE_GAP_STOPPED)
        frame_line(frame, "stopped by a signal for %s", duration_text(gap->total_ns).text);
    else
        frame_line(frame, "GAP (%s): GPU work or readings are missing for %s",
                   gap_reason_name(gap->reason), duration_text(gap->total_ns).text);
}

static void add_troubles(text_frame *frame, tape_report *report, top_status status) {
    frame_begin(frame, false);
    if (status.warning)
        add_alarm(frame, "STALE", status.warning);
    LIST_EACH(fault, report->faults)
        add_alarm(frame, "FAULT", fault_sentence(report, fault).text);
    LIST_EACH(hang, report->hangs) {
        add_alarm(frame, "HANG", hang_sentence(report, hang).text);
        phrase suspects = suspects_phrase(report, hang);
        if (*suspects.text)
            add_alarm(frame, "HANG", words("it is %s", suspects.text).text);
    }
    LIST_EACH(process, report->processes)
        if (process->died && process->ended_at >= report->from)
            add_alarm(frame, "DIED", ending_sentence(process).text);
    frame_begin(frame, false);
    LIST_EACH(loss, report->losses)
        frame_line(frame, "DROPPED: %s %s: %s", loss->count ? count_text(loss->count).text : "some",
                   fitted(loss->what, NAME_COLUMNS).text, fitted(loss->cause, PAGE_COLUMNS).text);
    LIST_EACH(damage, report->damage)
        frame_line(frame, "DAMAGED: %s: %s", damage->file, damage->cause);
    LIST_EACH(gap, report->gaps)
        add_gap(frame, gap);
    if (report->has_estimates && !report->budget_mode)
        frame_line(frame, "%s", "GPU times between detail windows are estimates; ~ marks them");
}

static quantity with_unit(double value, const char *unit) {
    quantity result = {"-"};
    if (isfinite(value))
        snprintf(result.text, sizeof result.text, "%.0f%s", value, unit);
    return result;
}

static quantity bytes_text(double bytes) {
    return size_text(bytes >= 0 ? capped_round(bytes) : UNKNOWN);
}

static void add_throttles(text_frame *frame, tape_report *report, const report_device *device) {
    phrase reasons = {""};
    LIST_EACH(throttle, report->throttles)
        if (throttle->device == device)
            add_words(&reasons, "%s %s %s", *reasons.text ? "," : "",
                      spaced(throttle_name(throttle->reason)).text,
                      share_text(throttle->share).text);
    if (*reasons.text)
        frame_line(frame, "  throttled:%s of the time", reasons.text);
}

/* The start of a UUID tells GPUs apart, as the start of a commit does. */
static phrase short_device_name(const report_device *device) {
    const char *name = device->label ? device->label : device->model;
    return words("%.12s %s", device->uuid ? device->uuid : "GPU", name ? name : "");
}

/* A period without timed work was idle only if none is missing. */
static int64_t busy_time_of(const tape_report *report, const report_device *device) {
    if (!device->busy_ns && (report->untimed || report->hangs.count || report->gaps.count))
        return UNKNOWN;
    return report->budget_mode ? device->estimated_busy_ns : device->busy_ns;
}

static void add_device(text_frame *frame, tape_report *report, const report_device *device) {
    int64_t busy_ns = busy_time_of(report, device);
    quantity busy = share_text(ratio(busy_ns, report->recorded_ns));
    FRAME_ROW(frame, short_device_name(device).text,
              with_unit(recent_reading(report, device, METRIC_GPU_USE), "%"),
              marked_if(report->budget_mode || device->estimated, busy),
              bytes_text(recent_reading(report, device, METRIC_GPU_MEMORY)),
              bytes_text(recent_reading(report, device, METRIC_GPU_MEMORY_TOTAL)),
              with_unit(recent_reading(report, device, METRIC_GPU_POWER), " W"),
              with_unit(recent_reading(report, device, METRIC_GPU_TEMPERATURE), " C"));
    add_throttles(frame, report, device);
}

static void add_machine(text_frame *frame, tape_report *report) {
    double cpu = recent_reading(report, NULL, METRIC_CPU_USE);
    double available = recent_reading(report, NULL, METRIC_MEMORY_AVAILABLE);
    frame_begin(frame, false);
    if (isfinite(cpu) || isfinite(available))
        frame_line(frame, "CPU %s, memory available %s", with_unit(cpu, "%").text,
                   bytes_text(available).text);
    frame_begin(frame, true);
    FRAME_ROW(frame, "GPU", {"use"}, {"job busy"}, {"memory"}, {"of"}, {"power"}, {"temp"});
    LIST_EACH(device, report->devices)
        add_device(frame, report, device);
}

static void add_gpu_processes(text_frame *frame, tape_report *report) {
    frame_begin(frame, true);
    FRAME_ROW(frame, "Processes on a GPU", {"memory"});
    LIST_EACH(metric, report->metrics) {
        const report_process *process = metric->process;
        if (metric->id == METRIC_PROCESS_GPU_MEMORY && process && metric->device &&
            (process->end == TAPE_RUNNING || process->end == TAPE_STOPPED))
            FRAME_ROW(frame,
                      words("%s %s on %s", process_phrase(process).text,
                            fitted(process->command, NAME_COLUMNS).text,
                            short_device_name(metric->device).text)
                          .text,
                      bytes_text(metric->values.last));
    }
}

void top_write(tape_report *report, top_status status, frame_shape shape, FILE *out) {
    text_frame frame = {.shape = shape};
    add_title(&frame, report, status);
    add_troubles(&frame, report, status);
    add_machine(&frame, report);
    top_add_work(&frame, report);
    add_gpu_processes(&frame, report);
    frame_print(&frame, out);
}
