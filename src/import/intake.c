#include "import/intake.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { COMMIT_EVENTS = 1 << 18, MOST_REMARKS = 40 };

bool intake_reopen_track(import_intake *intake, int track, failure *why) {
    char name[32];
    snprintf(name, sizeof name, "import-%06d", intake->track = track);
    intake->writer = tape_writer_open(staging_part(intake->staged, track).text, name, 0, why);
    intake->dict = intake->writer ? tape_writer_dict(intake->writer) : NULL;
    return intake->writer;
}

bool intake_begin_trace(import_intake *intake, const char *path, failure *why) {
    intake->path = path;
    intake->main_process = 0;
    intake->has_events = false;
    intake->earlier_last_time = intake->last_time;
    intake->last_time = 0;
    return staging_add_part(intake->staged, why) &&
           intake_reopen_track(intake, intake->staged->part_count, why);
}

void intake_abandon_trace(import_intake *intake) {
    if (!intake->writer)
        return;
    tape_writer_close(intake->writer);
    intake->writer = NULL;
    intake->last_time = intake->earlier_last_time;
    staging_drop_part(intake->staged);
}

static void commit(import_intake *intake) {
    intake->failed =
        intake->failed || !tape_writer_commit(intake->writer, (tape_live_state){0}, &intake->why);
}

bool intake_close_track(import_intake *intake, failure *why) {
    commit(intake);
    tape_writer_close(intake->writer);
    intake->writer = NULL;
    return !intake->failed || fail(why, "%s", intake->why.text);
}

static void count_event(import_result *result, tape_kind kind) {
    result->kernels += kind == TAPE_KERNEL;
    result->transfers += kind == TAPE_COPY || kind == TAPE_MEMSET;
    result->collectives += kind == TAPE_COLLECTIVE;
    result->waits += kind == TAPE_SYNC;
    result->scopes += kind == TAPE_SCOPE;
    result->steps += kind == TAPE_STEP;
    result->marks += kind == TAPE_MARK;
    result->readings += kind == TAPE_COUNTER || kind == TAPE_METRIC;
}

void intake_add(import_intake *intake, tape_event event) {
    if (intake->failed)
        return;
    count_event(intake->result, tape_kind_of(intake->dict, event.site));
    intake->last_time = MAX(intake->last_time, event.end);
    tape_writer_add(intake->writer, event);
    if (tape_writer_uncommitted(intake->writer) >= COMMIT_EVENTS)
        commit(intake);
}

static bool add_to_known(remark_count *known, size_t length, const char *text, int64_t count) {
    for (size_t i = 0; i < length; i++)
        if (!strcmp(known[i].text, text)) {
            known[i].count += count;
            return true;
        }
    return false;
}

void intake_skip(import_intake *intake, int64_t count, const char *what) {
    if (count && !add_to_known(intake->skipped.items, intake->skipped.count, what, count))
        *LIST_PUSH(intake->skipped) = (remark_count){copy_text(what), count};
}

static void add_remark(import_intake *intake, const char *text, int64_t count) {
    if (!add_to_known(intake->remarks.items, intake->remarks.count, text, count))
        *LIST_PUSH(intake->remarks) = (remark_count){copy_text(text), count};
}

void intake_count(import_intake *intake, int64_t count, const char *what) {
    if (count)
        add_remark(intake, what, count);
}

void intake_remark(import_intake *intake, const char *format, ...) {
    char text[sizeof(failure)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (intake->remarks.count < MOST_REMARKS)
        add_remark(intake, text, 0);
    else
        add_remark(intake, "more remarks like these", 1);
}

void intake_cut_off(import_intake *intake, tape_ref process, int64_t last) {
    char cause[sizeof(failure)];
    snprintf(cause, sizeof cause, "%s is cut off; what came before the cut is kept", intake->path);
    tape_loss loss = {process, tape_put_text(intake->dict, "events"),
                      tape_put_text(intake->dict, cause)};
    intake_add(intake, (tape_event){last, last, 0, tape_put_loss(intake->dict, loss)});
    *LIST_PUSH(intake->result->remarks) = copy_text(cause);
}

static void add_note(import_intake *intake, const char *prefix, const remark_count *remark) {
    char text[sizeof(failure) + 64];
    snprintf(text, sizeof text, remark->count ? "%s%s: %" PRId64 : "%s%s", prefix, remark->text,
             remark->count);
    tape_ref site = tape_put_note(intake->dict, (tape_note){0, tape_put_text(intake->dict, text)});
    intake_add(intake, (tape_event){intake->last_time, intake->last_time, 0, site});
    *LIST_PUSH(intake->result->remarks) = copy_text(text);
}

bool intake_finish(import_intake *intake, failure *why) {
    int64_t last_time = intake->last_time;
    if (!intake_write_lives(intake, why) ||
        !intake_reopen_track(intake, intake->staged->part_count, why))
        return false;
    intake->last_time = last_time;
    LIST_EACH(remark, intake->remarks)
        add_note(intake, "", remark);
    LIST_EACH(skipped, intake->skipped)
        add_note(intake, "skipped ", skipped);
    return intake_close_track(intake, why);
}

void intake_free(import_intake *intake) {
    tape_writer_close(intake->writer);
    LIST_EACH(process, intake->processes)
        LIST_FREE(process->windows);
    LIST_EACH(skipped, intake->skipped)
        free(skipped->text);
    LIST_EACH(remark, intake->remarks)
        free(remark->text);
    LIST_FREE(intake->processes);
    LIST_FREE(intake->skipped);
    LIST_FREE(intake->remarks);
    tape_dict_free(intake->names);
    map_free(&intake->process_by_name);
    map_free(&intake->process_by_rank);
    map_free(&intake->uses_by_title);
    map_free(&intake->owner_by_device);
}
