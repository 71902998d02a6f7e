/* Shared by the tests of the tape's storage. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "tape/folder.h"
#include "tape/importer.h"
#include "tape/summary/rows.h"
#include "tape/writer.h"
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static char scratch[256], tape[300];
static failure why;

static inline int remove_path(const char *path, const struct stat *status, int type,
                              struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int remove_tree(const char *path) {
    return nftw(path, remove_path, 8, FTW_DEPTH | FTW_PHYS);
}

static inline int make_tape(void **state) {
    (void)state;
    const char *temporary = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/gputape-test-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(scratch))
        return 1;
    snprintf(tape, sizeof tape, "%s/t.tape", scratch);
    return !tape_create(tape, &why);
}

static inline int remove_tape(void **state) {
    (void)state;
    return remove_tree(scratch);
}

#define TAPE_TEST(test) cmocka_unit_test_setup_teardown(test, make_tape, remove_tape)
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Valid until the next call but one. */
static inline const char *inside(const char *folder, const char *name) {
    static char paths[2][600];
    static int turn;
    turn = !turn;
    snprintf(paths[turn], sizeof paths[turn], "%s/%s", folder, name);
    return paths[turn];
}

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

static inline uint64_t next_random(uint64_t *seed) {
    uint64_t mixed = *seed += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

static inline tape_writer *open_writer(int64_t max_bytes) {
    tape_writer *writer = tape_writer_open(tape, "host", max_bytes, &why);
    if (!writer)
        assert_string_equal(why.text, "");
    return writer;
}

static inline void commit(tape_writer *writer) {
    if (!tape_writer_commit(writer, (tape_live_state){0}, &why))
        assert_string_equal(why.text, "");
}

static inline tape_ref scope_site(tape_dict *dict, const char *name) {
    tape_ref process = tape_put_process(dict, (tape_process){.pid = 7, .rank = -1});
    tape_ref thread = tape_put_thread(dict, (tape_thread){.process = process, .tid = 7});
    tape_ref path = tape_put_path(dict, (tape_path){.name = tape_put_text(dict, name)});
    return tape_put_scope(dict, (tape_scope){.thread = thread, .path = path});
}

/* A series of scopes that can be told from their number, and that take about 9 bytes each. */
static inline tape_event numbered_scope(tape_ref site, int64_t number) {
    uint64_t seed = (uint64_t)number;
    return (tape_event){1000 * number, 1000 * number + 100, (int64_t)next_random(&seed), site};
}

static inline void add_scopes(tape_writer *writer, int64_t first, int64_t count) {
    tape_ref site = scope_site(tape_writer_dict(writer), "step");
    for (int64_t number = first; number < first + count; number++)
        tape_writer_add(writer, numbered_scope(site, number));
}

typedef LIST(tape_event) event_list;

typedef struct {
    tape_dict *dict;
    event_list summary, segments, live;
    int64_t first, last;
    size_t damage_count;
    char damage[512]; /* of the first file: "name: cause" */
} tape_content;

/* Reads to the end and closes the reader. */
static inline tape_content read_rest(tape_reader *reader) {
    assert_non_null(reader);
    tape_content content = {.dict = tape_dict_new()};
    event_list *lists[] = {&content.summary, &content.segments, &content.live};
    for (size_t i = 0; i < COUNT_OF(lists); i++) /* so that no test can index a null list */
        LIST_RESERVE(*lists[i], 1);
    tape_importer importer = {.target = content.dict};
    for (tape_reading reading; tape_reader_next(reader, &reading);) {
        importer_follow(&importer, &reading);
        for (size_t i = 0; i < reading.batch.count; i++)
            *LIST_PUSH(*lists[reading.origin]) = import_event(&importer, reading.batch.events[i]);
    }
    tape_outline span = tape_reader_outline(reader);
    content.first = span.first;
    content.last = span.last;
    const tape_damage *damage;
    if ((content.damage_count = tape_reader_damage(reader, &damage)))
        snprintf(content.damage, sizeof content.damage, "%s: %s", damage->file, damage->cause);
    importer_free(&importer);
    tape_reader_close(reader);
    return content;
}

static inline tape_content read_tape(const char *path) {
    return read_rest(tape_reader_open(path, &why));
}

static inline void content_free(tape_content *content) {
    tape_dict_free(content->dict);
    LIST_FREE(content->summary);
    LIST_FREE(content->segments);
    LIST_FREE(content->live);
}

/* How many scopes the totals of the size cap stand for. */
static inline int64_t summarized_scopes(const tape_content *content) {
    int64_t count = 0;
    for (size_t i = 0; i < content->summary.count; i++) {
        tape_ref site = content->summary.items[i].site;
        const tape_total *total = tape_get_total(content->dict, site);
        if (tape_kind_of(content->dict, site) == TAPE_TOTAL && total->table == ROW_SCOPE)
            count += total->count;
    }
    return count;
}

static inline bool same_numbers(tape_event a, tape_event b) {
    return a.start == b.start && a.end == b.end && a.value == b.value;
}

static inline void assert_scopes(const tape_event *events, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!same_numbers(events[i], numbered_scope(0, first + i)))
            assert_int_equal(events[i].start, -1);
}
