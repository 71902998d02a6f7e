/* Reads the placed tapes into the summary. */
#include "analysis/builder.h"
#include "analysis/read_ahead.h"
#include "base/text.h"

static void note_damage(tape_report *report, const tape_reader *reader) {
    const tape_damage *damage = NULL;
    for (size_t i = 0, count = reader ? tape_reader_damage(reader, &damage) : 0; i < count; i++)
        *LIST_PUSH(report->damage) =
            (report_damage){text_valid(damage[i].file), text_valid(damage[i].cause)};
}

static bool read_all(tape_report *report, rank_census *census, failure *why) {
    const placement *placed = &report->placed;
    bool first_try = census != NULL;
    read_ahead *ahead = ahead_open(placed, first_try ? AHEAD_WITH_TOTALS : AHEAD_AS_STORED);
    for (const placed_track *track; (track = ahead_next_track(ahead));) {
        tape_summary_frame(report->summary, placed_shift(track), placed->from, placed->to);
        for (tape_reading reading; ahead_next(ahead, &reading);) {
            tape_summary_add(report->summary, &reading);
            if (first_try)
                census_take(census, &reading);
        }
        if (first_try) {
            census_end_track(census, report, track);
            note_damage(report, ahead_ended_reader(ahead));
        }
    }
    bool good = ahead_close(ahead, why);
    report->totals_left_out = tape_summary_finish(report->summary)->totals_left_out;
    return good;
}

bool read_tapes(tape_report *report, rank_census *census, failure *why) {
    const placement *placed = &report->placed;
    report->length_ns = placed->length_ns;
    report->recorded_ns = placed->recorded_ns;
    report->start_uptime_ns = placed->tracks.count ? placed->tracks.items->first : 0;
    if (report->start_uptime_ns >= TAPE_FOREIGN_TIMES)
        report->start_uptime_ns = UNKNOWN;
    report->from = placed->from;
    report->to = larger(smaller(placed->to, placed->length_ns), placed->from);
    report->summary = tape_summary_new_hasty();
    bool good = read_all(report, census, why);
    for (tape_summary *again; good && (again = tape_summary_retry(report->summary));) {
        tape_summary_free(report->summary);
        report->summary = again;
        good = read_all(report, NULL, why);
    }
    return good;
}
