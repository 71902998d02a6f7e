/* Commits against death, a full disk and readers. A child writes numbered scopes; its bookmark and
 * its live state say how many. The tape must then hold each of them exactly once. */
#include "tape_support.h"

#include "base/clock.h"
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The writer's changes to files pass through the functions below. */
static int changes_until_death = -1;
static bool watch_cap, disk_full;
static int64_t largest_tape;

static bool dies_now(void) {
    return changes_until_death >= 0 && changes_until_death-- == 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    if (dies_now()) {
        /* A signal stops a write between pages. */
        size_t in_first_page = (size_t)(4096 - offset % 4096);
        syscall(SYS_pwrite64, file, bytes, size > in_first_page ? in_first_page : 0, offset);
        raise(SIGKILL);
    }
    struct stat status;
    if (disk_full && fstat(file, &status) == 0 && offset + (off_t)size > status.st_size) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t written = syscall(SYS_pwrite64, file, bytes, size, offset);
    if (watch_cap)
        largest_tape = larger(largest_tape, tape_bytes(tape));
    return written;
}

int unlinkat(int folder, const char *name, int flags) {
    if (dies_now())
        raise(SIGKILL);
    return (int)syscall(SYS_unlinkat, folder, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static bool commit_up_to(tape_writer *writer, int64_t count, size_t live_count) {
    tape_ref site = tape_put_life(tape_writer_dict(writer), (tape_life){.end = TAPE_RUNNING});
    event_list live = {0};
    for (size_t i = 0; i < live_count; i++)
        *LIST_PUSH(live) = numbered_scope(site, count + (int64_t)i);
    bool committed = tape_writer_commit(
        writer, (tape_live_state){live.items, live.count, &count, sizeof count}, &why);
    LIST_FREE(live);
    return committed;
}

static int64_t bookmark_of(const tape_writer *writer) {
    int64_t count = 0;
    tape_live_state inherited = tape_writer_inherited(writer);
    if (inherited.bookmark_size)
        memcpy(&count, inherited.bookmark, sizeof count);
    return count;
}

/* Most commits are small. Some span segments, and some are larger than the cap. */
static int64_t commit_size(uint64_t *seed) {
    static const uint64_t limits[] = {10, 10, 3000, 3000, 3000, 20000, 20000, 150000};
    uint64_t limit = limits[next_random(seed) % COUNT_OF(limits)];
    return (int64_t)(next_random(seed) % limit);
}

static pid_t start_writer(uint64_t seed, int changes) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return child;
    changes_until_death = changes;
    alarm(60);
    for (tape_writer *writer; (writer = tape_writer_open(tape, "host", TAPE_MIN_CAP, &why));) {
        for (int64_t count = bookmark_of(writer); next_random(&seed) % 8;) {
            int64_t size = commit_size(&seed);
            add_scopes(writer, count, size);
            if (!commit_up_to(writer, count += size, next_random(&seed) % 8 ? 3 : 9000))
                _exit(1);
        }
        tape_writer_close(writer);
    }
    _exit(1);
}

static void expect_killed(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* Returns the number of scopes. */
static int64_t check_content(tape_content content) {
    assert_string_equal(content.damage, "");
    int64_t count = content.live.count ? content.live.items[0].start / 1000 : 0;
    int64_t folded = summarized_scopes(&content);
    assert_int_equal(folded + (int64_t)content.segments.count, count);
    assert_scopes(content.segments.items, folded, count - folded);
    assert_scopes(content.live.items, count, (int64_t)content.live.count);
    content_free(&content);
    return count;
}

TEST(a_writer_killed_at_any_change_to_its_files_leaves_a_commit) {
    uint64_t seed = 1;
    int64_t before = 0;
    for (int round = 0; round < 200; round++) {
        /* The first rounds hit the making of the track. */
        int changes = round < 5 ? round : (int)(next_random(&seed) % 30);
        expect_killed(start_writer(next_random(&seed), changes));
        assert_in_range(tape_bytes(tape), 0, TAPE_MIN_CAP);
        int64_t count = check_content(read_tape(tape));
        assert_true(count >= before);
        before = count;
    }
    assert_true(before > 1000000);
}

TEST(readers_see_whole_commits_while_the_writer_runs_and_is_killed) {
    uint64_t seed = 2;
    int64_t before = 0;
    for (int round = 0; round < 100 || before < 1000000; round++) {
        pid_t child = start_writer(next_random(&seed), -1);
        for (int64_t end = now_ns() + (int64_t)(next_random(&seed) % (20 * MILLISECOND));
             now_ns() < end;) {
            int64_t count = check_content(read_tape(tape));
            assert_true(count >= before);
            before = count;
        }
        kill(child, SIGKILL);
        expect_killed(child);
        assert_in_range(tape_bytes(tape), 0, TAPE_MIN_CAP);
    }
}

TEST(a_slow_reader_keeps_its_commit_while_the_cap_removes_it) {
    tape_writer *writer = open_writer(TAPE_MIN_CAP);
    add_scopes(writer, 0, 50000);
    assert_true(commit_up_to(writer, 50000, 1));
    tape_reader *reader = tape_reader_open(tape, &why);
    tape_reading first;
    assert_true(tape_reader_next(reader, &first));
    int64_t given = (int64_t)first.batch.count;
    add_scopes(writer, 50000, 300000);
    assert_true(commit_up_to(writer, 350000, 1));
    tape_content content = read_rest(reader);
    assert_string_equal(content.damage, "");
    assert_int_equal(content.segments.count, 50000 - given);
    assert_scopes(content.segments.items, given, 50000 - given);
    assert_scopes(content.live.items, 50000, 1);
    content_free(&content);
    tape_writer_close(writer);
}

TEST(the_cap_holds_after_every_write_and_keeps_the_newest) {
    uint64_t seed = 3;
    watch_cap = true;
    tape_writer *writer = open_writer(TAPE_MIN_CAP);
    int64_t count = 0;
    for (int round = 0; round < 100; round++) {
        /* The steps of the first rounds cross the size at which a commit alone fills the cap. */
        int64_t size = round < 40 ? (round % 2 ? 100 : 70000 + 800 * round) : commit_size(&seed);
        add_scopes(writer, count, size);
        assert_true(commit_up_to(writer, count += size, round > 40 && round % 9 < 2 ? 25000 : 1));
        tape_content content = read_tape(tape);
        assert_true(content.segments.count > 10000);
        assert_int_equal(content.first, 0);
        assert_int_equal(check_content(content), count);
    }
    watch_cap = false;
    assert_in_range(largest_tape, TAPE_MIN_CAP / 2, TAPE_MIN_CAP);
    tape_writer_close(writer);
}

static tape_event last_loss(const tape_content *content, const char *cause) {
    assert_string_equal(content->damage, "");
    tape_event loss = content->live.items[content->live.count - 1];
    assert_int_equal(tape_kind_of(content->dict, loss.site), TAPE_LOSS);
    assert_contains(tape_get_text(content->dict, tape_get_loss(content->dict, loss.site)->cause),
                    cause);
    return loss;
}

TEST(a_live_state_too_large_for_the_cap_keeps_both_ends_and_counts_the_rest) {
    tape_writer *writer = open_writer(TAPE_MIN_CAP);
    assert_true(commit_up_to(writer, 0, 100000));
    assert_true(commit_up_to(writer, 0, 100000));
    assert_in_range(tape_bytes(tape), 0, TAPE_MIN_CAP);
    tape_content content = read_tape(tape);
    size_t kept = content.live.count - 1;
    assert_int_equal(last_loss(&content, "no room").value, 100000 - kept);
    assert_scopes(content.live.items, 0, 1000);
    assert_scopes(content.live.items + kept - 1000, 99000, 1000);
    content_free(&content);
    tape_writer_close(writer);
}

TEST(a_full_disk_loses_counted_events_and_the_bookmark_moves_on) {
    tape_writer *writer = open_writer(0);
    add_scopes(writer, 0, 100);
    assert_true(commit_up_to(writer, 100, 1));
    disk_full = true;
    for (int64_t count = 100; count < 400; count += 100) {
        add_scopes(writer, count, 100);
        assert_false(commit_up_to(writer, count + 100, count == 300 ? 50000 : 1));
        assert_contains(why.text, strerror(ENOSPC));
        tape_writer_close(writer);
        writer = open_writer(0);
        assert_int_equal(bookmark_of(writer), count + 100);
    }
    tape_content content = read_tape(tape);
    assert_int_equal(content.segments.count, 100);
    assert_scopes(content.live.items, 400, 100);
    assert_int_equal(content.live.items[content.live.count - 2].value, 300);
    content_free(&content);

    disk_full = false;
    add_scopes(writer, 400, 100);
    assert_true(commit_up_to(writer, 500, 1));
    content = read_tape(tape);
    assert_int_equal(content.segments.count, 200);
    assert_scopes(content.segments.items + 100, 400, 100);
    assert_true(same_numbers(last_loss(&content, strerror(ENOSPC)),
                             (tape_event){.start = 100000, .end = 399100, .value = 300}));
    content_free(&content);
    tape_writer_close(writer);
}

static void add_ending(tape_writer *writer, int64_t pid, tape_end how, int64_t code) {
    tape_dict *dict = tape_writer_dict(writer);
    uint64_t seed = (uint64_t)pid;
    tape_ref process =
        tape_put_process(dict, (tape_process){.pid = pid, .started = (int64_t)next_random(&seed)});
    tape_ref life = tape_put_life(dict, (tape_life){process, how, .code = code});
    tape_writer_add(writer, (tape_event){pid, 2 * pid, .site = life});
}

static void add_loss(tape_writer *writer, int64_t count) {
    tape_dict *dict = tape_writer_dict(writer);
    tape_ref site = tape_put_loss(dict, (tape_loss){.what = tape_put_text(dict, "scopes")});
    tape_writer_add(writer, (tape_event){1, 2, count, site});
}

typedef struct {
    int64_t exits, aborts, faults, hangs, lost_scopes, lost_events;
} vital_counts;

static void count_vital(const tape_dict *dict, const event_list *events, vital_counts *counts) {
    LIST_EACH(event, *events) {
        tape_kind kind = tape_kind_of(dict, event->site);
        counts->faults += kind == TAPE_FAULT;
        counts->hangs += kind == TAPE_HANG;
        if (kind == TAPE_LIFE) {
            counts->exits += tape_get_life(dict, event->site)->end == TAPE_EXITED;
            counts->aborts += tape_get_life(dict, event->site)->code == SIGABRT;
        } else if (kind == TAPE_LOSS) {
            const char *what = tape_get_text(dict, tape_get_loss(dict, event->site)->what);
            *(strcmp(what, "scopes") ? &counts->lost_events : &counts->lost_scopes) += event->value;
        }
    }
}

static vital_counts vital_in_tape(void) {
    vital_counts counts = {0};
    tape_content content = read_tape(tape);
    assert_string_equal(content.damage, "");
    count_vital(content.dict, &content.segments, &counts);
    count_vital(content.dict, &content.live, &counts);
    content_free(&content);
    return counts;
}

TEST(endings_faults_hangs_and_losses_outlast_a_full_disk_exactly_once) {
    tape_writer *writer = open_writer(0);
    disk_full = true;
    for (int64_t round = 1; round <= 12; round++) {
        tape_dict *dict = tape_writer_dict(writer);
        tape_ref process = tape_put_process(dict, (tape_process){.pid = round});
        tape_ref thread = tape_put_thread(dict, (tape_thread){.process = process});
        tape_writer_add(writer,
                        (tape_event){.site = tape_put_hang(dict, (tape_hang){.process = process})});
        tape_writer_add(writer,
                        (tape_event){.site = tape_put_fault(dict, (tape_fault){.thread = thread})});
        add_ending(writer, round, TAPE_SIGNALLED, SIGABRT);
        add_loss(writer, 1000);
        add_scopes(writer, 100 * round, 100);
        disk_full = round <= 10;
        assert_int_equal(commit_up_to(writer, round, round % 4 ? 2 : 0), !disk_full);
        if (round % 3 == 1) {
            tape_writer_close(writer);
            writer = open_writer(0);
            assert_int_equal(bookmark_of(writer), round);
            assert_int_equal(tape_writer_inherited(writer).bookmark_size, sizeof round);
            assert_int_equal(tape_writer_inherited(writer).count, round % 4 ? 2 : 0);
        }
        vital_counts found = vital_in_tape();
        vital_counts wanted = {0, round, round, round, 1000 * round, 100 * smaller(round, 10)};
        assert_memory_equal(&found, &wanted, sizeof found);
    }
    tape_writer_close(writer);
}

TEST(of_too_many_endings_on_a_full_disk_the_bad_ones_stay_and_the_rest_are_counted) {
    tape_writer *writer = open_writer(TAPE_MIN_CAP);
    disk_full = true;
    for (int64_t pid = 1; pid <= 20000; pid++) {
        bool bad = pid % 200 == 1;
        add_ending(writer, pid, bad ? TAPE_SIGNALLED : TAPE_EXITED, bad ? SIGABRT : 0);
        if (pid % 5000 == 0) {
            add_loss(writer, 7);
            assert_false(commit_up_to(writer, pid, 1));
        }
    }
    disk_full = false;
    tape_writer_close(writer);
    vital_counts found = vital_in_tape();
    assert_int_equal(found.aborts, 100);
    assert_int_equal(found.lost_scopes, 28);
    assert_true(found.exits > 500 && found.lost_events > 0);
    assert_int_equal(found.exits + found.lost_events, 19900);
}

TEST(a_limit_on_file_size_tears_a_block_but_not_the_tape) {
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    tape_writer *writer = open_writer(0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, usual.rlim_max});
    int64_t failed = 0;
    for (int64_t count = 0; count < 20000; count += 1000) {
        add_scopes(writer, count, 1000);
        failed += commit_up_to(writer, count + 1000, 1) ? 0 : 1000;
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    tape_content content = read_tape(tape);
    assert_in_range(failed, 1000, 5000);
    assert_int_equal(last_loss(&content, strerror(EFBIG)).value, failed);
    assert_int_equal(content.segments.count, 20000 - failed);
    content_free(&content);
    tape_writer_close(writer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(a_writer_killed_at_any_change_to_its_files_leaves_a_commit),
        TAPE_TEST(readers_see_whole_commits_while_the_writer_runs_and_is_killed),
        TAPE_TEST(a_slow_reader_keeps_its_commit_while_the_cap_removes_it),
        TAPE_TEST(the_cap_holds_after_every_write_and_keeps_the_newest),
        TAPE_TEST(a_live_state_too_large_for_the_cap_keeps_both_ends_and_counts_the_rest),
        TAPE_TEST(a_full_disk_loses_counted_events_and_the_bookmark_moves_on),
        TAPE_TEST(endings_faults_hangs_and_losses_outlast_a_full_disk_exactly_once),
        TAPE_TEST(of_too_many_endings_on_a_full_disk_the_bad_ones_stay_and_the_rest_are_counted),
        TAPE_TEST(a_limit_on_file_size_tears_a_block_but_not_the_tape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
