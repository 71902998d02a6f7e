/* Writes a tape for the benchmarks: make_tape SHAPE|TAPE EVENTS OUT. shapes.c lists the shapes.
 * A tape is repeated, commit by commit; it needs 50,000 events, or zstd finds the repeats. */
#include "base/text.h"
#include "shapes.h"
#include "tape/folder.h"
#include "tape/importer.h"
#include "tape/writer.h"

enum { FULL_BATCH = 8192 };

typedef struct {
    const char *source;
    int64_t events;
    const char *tape;
} plan;

static bool write_shape(tape_writer *writer, const shape *chosen, int64_t events, failure *why) {
    generator source;
    generator_begin(&source, tape_writer_dict(writer), events);
    bool good = true;
    for (int64_t i = 1; good && i <= events; i++) {
        tape_writer_add(writer, chosen->next(&source, i));
        if (i % chosen->commit_events == 0)
            good = tape_writer_commit(writer, (tape_live_state){0}, why);
    }
    return good;
}

/* Adds the reader's events `shift` later, and counts `left` down by GPU work, scopes and waits. */
static bool write_copy(tape_writer *writer, tape_reader *reader, int64_t shift, int64_t *left,
                       failure *why) {
    tape_dict *dict = tape_writer_dict(writer);
    tape_importer importer = {.target = dict};
    bool good = true;
    for (tape_reading reading; good && *left && tape_reader_next(reader, &reading);) {
        importer_follow(&importer, &reading);
        for (size_t i = 0; reading.origin == TAPE_FROM_SEGMENT && *left && i < reading.batch.count;
             i++) {
            tape_event event = import_event(&importer, reading.batch.events[i]);
            tape_kind kind = tape_kind_of(dict, event.site);
            bool is_work = kind >= TAPE_KERNEL && kind <= TAPE_MEMSET,
                 launched = is_work && event.value;
            tape_writer_add(writer, (tape_event){event.start + shift, event.end + shift,
                                                 event.value + launched * shift, event.site});
            *left -= is_work || kind == TAPE_SCOPE || kind == TAPE_SYNC;
        }
        if (reading.batch.count < FULL_BATCH)
            good = tape_writer_commit(writer, (tape_live_state){0}, why);
    }
    importer_free(&importer);
    return good;
}

static bool write_copies(tape_writer *writer, const plan *run, failure *why) {
    for (int64_t left = run->events, copy = 0; left; copy++) {
        tape_reader *reader = tape_reader_open(run->source, why);
        if (!reader)
            return false;
        int64_t before = left;
        tape_outline span = tape_reader_outline(reader);
        bool good = write_copy(writer, reader, copy * (span.last - span.first), &left, why);
        tape_reader_close(reader);
        if (!good || left == before)
            return good && fail(why, "%s has no GPU work or scopes", run->source);
    }
    return true;
}

static bool write_tape(const plan *run, failure *why) {
    tape_writer *writer =
        tape_create(run->tape, why) ? tape_writer_open(run->tape, "bench", 0, why) : NULL;
    if (!writer)
        return false;
    const shape *chosen = shape_named(run->source);
    bool good =
        chosen ? write_shape(writer, chosen, run->events, why) : write_copies(writer, run, why);
    good = good && tape_writer_commit(writer, (tape_live_state){0}, why);
    tape_writer_close(writer);
    return good;
}

int main(int argc, char **argv) {
    int64_t events = argc == 4 ? (int64_t)strtod(argv[2], NULL) : 0;
    failure why = {"usage: make_tape SHAPE|TAPE EVENTS OUT"};
    if (events > 0 && write_tape(&(plan){argv[1], events, argv[3]}, &why))
        return 0;
    say("%s", why.text);
    return events > 0 ? 1 : 2;
}
