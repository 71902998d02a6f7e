/* A tape with every kind and every file of format 1, written by gputape 0.1.0. The digest is what
 * that release read from it. */
#include "tape_support.h"

#include "base/hash.h"
#include "tape/binaries.h"
#include <libgen.h>

#define KINDS_OF_THE_RELEASE ((UINT64_C(1) << (TAPE_MEASURE + 1)) - 2)

static const char *released_tape(void) {
    char source[] = __FILE__;
    return inside(dirname(source), "../fixtures/format1/every_kind.tape");
}

static uint64_t mixed(uint64_t digest, uint64_t number) {
    return digest * 1000003 + number;
}

/* Fields of 0 are left out, since those that were appended later read as 0. */
// NOLINTNEXTLINE(*recursion)
static uint64_t digest_of(const tape_dict *dict, int64_t ref, uint64_t *kinds_seen) {
    tape_kind kind = tape_kind_of(dict, ref);
    *kinds_seen |= UINT64_C(1) << kind;
    if (kind == TAPE_TEXT)
        return hash_text(tape_get_text(dict, ref));
    uint64_t digest = kind;
    const int64_t *fields = tape_fields(dict, ref);
    for (int i = 0; i < tape_kinds[kind].field_count; i++) {
        if (!fields[i])
            continue;
        bool is_ref = tape_kinds[kind].fields[i].refers_to != TAPE_NONE;
        digest = mixed(digest, hash_text(tape_kinds[kind].fields[i].name));
        digest =
            mixed(digest, is_ref ? digest_of(dict, fields[i], kinds_seen) : (uint64_t)fields[i]);
    }
    return digest;
}

TEST(every_field_of_every_kind_comes_back) {
    tape_content content = read_tape(released_tape());
    assert_string_equal(content.damage, "");
    uint64_t digest = 0, kinds_seen = 0;
    const event_list lists[] = {content.summary, content.segments, content.live};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_true(lists[i].count > 0);
        LIST_EACH(event, lists[i]) {
            digest = mixed(mixed(mixed(digest, event->start), event->end), event->value);
            digest = mixed(digest, digest_of(content.dict, event->site, &kinds_seen));
        }
    }
    assert_int_equal(kinds_seen, KINDS_OF_THE_RELEASE);
    assert_int_equal(digest, 0x481c91d2da57e800);
    content_free(&content);
}

TEST(its_binary_comes_back) {
    static const char expected[] = "the bytes of a GPU binary";
    int folder = tape_open_folder(released_tape(), &why);
    name_list names = binaries_list(folder);
    byte_list content = {0};
    assert_int_equal(names.count, 1);
    assert_true(binary_read(folder, &names.items[0], &content, &why));
    assert_int_equal(content.count, strlen(expected));
    assert_memory_equal(content.items, expected, content.count);
    LIST_FREE(content);
    LIST_FREE(names);
    close(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_every_kind_comes_back),
        cmocka_unit_test(its_binary_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
