/* The report of a capped tape against that of the same random job without a cap. */
#include "report_fixture.h"

#include "base/hash.h"
#include <signal.h>

enum { COMMIT_EVENTS = 3000, DEEPEST = 6 };

typedef struct {
    int processes; /* that run side by side */
    int names;     /* of each sort, and of the scopes in each scope */
    int rounds;
    int brief;      /* processes that come and go, in each round */
    int tracks;     /* 0 is 1 */
    bool estimates; /* detail windows; or else the old budget mode, with gaps */
    bool gaps;
} job_shape;

typedef struct {
    job_shape shape;
    uint64_t seed;
    int64_t now, pid;
} generator;

static int64_t below(generator *self, int64_t limit) {
    return (int64_t)(next_random(&self->seed) % (uint64_t)limit);
}

/* A few names are frequent, and the rare ones come back after a while. */
static quantity any_name(generator *self, char sort) {
    quantity name;
    int64_t choices = below(self, 2) ? self->shape.names : smaller(self->shape.names, 3);
    snprintf(name.text, sizeof name.text, "%c%d", sort, (int)below(self, choices));
    return name;
}

static void add_for(generator *self, tape_ref site, int64_t longest_ns, int64_t value) {
    int64_t start = self->now;
    self->now += 1 + below(self, longest_ns);
    add(site, start, self->now, value);
}

static void add_leaf(generator *self, job in, tape_ref at) {
    int64_t timing = self->shape.estimates ? below(self, 3) : TAPE_TRACED, now = self->now;
    tape_ref name = text(any_name(self, 'k').text);
    switch (below(self, 16)) {
    case 0:
        add_for(self,
                tape_put_copy(dict, (tape_copy){in.thread, in.stream, at, 0, 1 + below(self, 3),
                                                below(self, 2), 512 << below(self, 4), timing}),
                9000, BOOT + now);
        break;
    case 1:
        add_for(self, tape_put_memset(dict, (tape_memset){in.thread, in.stream, at, 0, 64, timing}),
                900, BOOT + now);
        break;
    case 2:
        add_for(self, tape_put_sync(dict, (tape_sync){in.thread, in.stream, at, .call = name}),
                9000, 0);
        break;
    case 3:
        add(tape_put_mark(dict, (tape_mark){in.thread, .path = path(0, any_name(self, 'm').text)}),
            now, now, 0);
        break;
    case 4:
        add(tape_put_counter(dict, (tape_counter){in.process, name}), now, now,
            double_to_bits((double)below(self, 100)));
        break;
    case 5:
        add(tape_put_launch(dict, (tape_launch){in.thread, in.stream, at, name, 1,
                                                .untraced = timing != TAPE_TRACED}),
            now, now, 0);
        break;
    case 6:
        add(tape_put_order(dict, (tape_order){in.thread, in.stream, at, below(self, 3)}), now, now,
            below(self, 1 << 30));
        break;
    default:
        add_for(self,
                tape_put_kernel(dict, (tape_kernel){in.thread, in.stream, at, below(self, 2), name,
                                                    .grid_x = 1, .estimated = timing}),
                50000, BOOT + now);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_scope(generator *self, job in, tape_ref parent, int depth) {
    tape_ref at = path(parent, depth ? any_name(self, 's').text : "step");
    int64_t start = self->now;
    for (int64_t parts = depth ? 1 + below(self, 3) : 8; parts--;) {
        self->now += below(self, 5000);
        if (below(self, DEEPEST) > depth)
            add_scope(self, in, at, depth + 1);
        else
            add_leaf(self, in, at);
    }
    add(scope(in, at), start, self->now, 0);
    if (tape_writer_uncommitted(writer) >= COMMIT_EVENTS)
        commit(writer);
}

static void add_rare(generator *self, job in) {
    int64_t now = self->now;
    tape_detail_window window = {in.process, .reason = below(self, 4)};
    for (int piece = 0; self->shape.estimates && piece < 3; piece++) {
        window.continued = piece == 1;
        window.switching = piece == 2;
        add_for(self, tape_put_detail_window(dict, window), 90000, below(self, 100));
    }
    if (self->shape.gaps)
        add_for(self, tape_put_gap(dict, (tape_gap){in.process, TAPE_GAP_BUDGET}), 90000, 500);
    tape_ref cause = text(any_name(self, 'c').text);
    add(tape_put_loss(dict, (tape_loss){in.process, text("scopes"), cause}), now, now,
        1 + below(self, 9));
}

static void add_brief_process(generator *self) {
    job in = new_job(self->pid++);
    int64_t start = self->now, how = below(self, 40);
    add_leaf(self, in, 0);
    add(scope(in, path(0, any_name(self, 'b').text)), start, self->now, 0);
    tape_life life = {in.process, how ? TAPE_EXITED : TAPE_SIGNALLED, how ? how == 1 : SIGKILL,
                      .out_of_memory = !how && below(self, 2)};
    add(tape_put_life(dict, life), start, self->now, 0);
}

/* Each process has one scope open from its start to its end. */
static void write_track(generator *self) {
    int64_t first_pid = self->pid, start = self->now;
    self->pid += self->shape.processes;
    for (int round = 0; round < self->shape.rounds; round++) {
        job in = new_job(first_pid + round % self->shape.processes);
        add_scope(self, in, path(0, "train"), 0);
        add(tape_put_step(dict, (tape_step){in.thread}), self->now, self->now, round);
        if (below(self, 10) == 0)
            add_rare(self, in);
        for (int i = 0; i < self->shape.brief; i++)
            add_brief_process(self);
    }
    for (int i = 0; i < self->shape.processes; i++) {
        job in = new_job(first_pid + i);
        add(scope(in, path(0, "train")), start, self->now, 0);
        end_job(in, self->now, TAPE_EXITED, 0);
    }
}

static tape_report *report_of(job_shape shape, uint64_t seed, int64_t max_bytes) {
    remove_tree(tape);
    assert_true(tape_create(tape, &why));
    generator self = {shape, seed, .pid = 1};
    for (int track = 0; track < larger(shape.tracks, 1); track++) {
        writer = tape_writer_open(tape, words("t%d", track).text, max_bytes, &why);
        assert_non_null(writer);
        dict = tape_writer_dict(writer);
        add(tape_put_clock(dict, (tape_clock){.host = text("box")}), 0, 0, 1700000000 * SECOND);
        write_track(&self);
        close_writer();
    }
    tape_report *made =
        report_build(&(report_request){(const char *[]){tape}, 1, 0, INT64_MAX}, &why);
    assert_non_null(made);
    assert_int_equal(made->damage.count, 0);
    assert_int_equal(made->summarized, max_bytes != 0);
    return made;
}

/* One row of a report, by figures that add up. */
typedef struct {
    uint64_t name; /* 0: "(others)" */
    bool lower_bound;
    int64_t sums[6];  /* over all rows these are the same with a cap */
    int64_t below[3]; /* with all that is inside it; or unknown */
} figures;

typedef LIST(figures) table;

static uint64_t hash_of_name(const char *name) {
    return strcmp(name, ROW_OTHERS) ? hash_bytes(name, strlen(name)) : 0;
}

static uint64_t hash_of_path(const tape_report *from, int64_t ref) { // NOLINT(misc-no-recursion)
    const tape_path *own = tape_get_path(from->dict, ref);
    uint64_t name = hash_of_name(tape_get_text(from->dict, own->name));
    return name && own->parent ? HASH_OF((int64_t)hash_of_path(from, own->parent), (int64_t)name)
                               : name;
}

static table scopes_of(const tape_report *from) {
    table rows = {0};
    LIST_EACH(row, from->scopes)
        *LIST_PUSH(rows) = (figures){
            hash_of_path(from, row->path),
            row->lower_bound,
            {row->count, row->total_ns, larger(row->gpu_self_ns, 0),
             row->depth ? 0 : larger(row->gpu_ns, 0), row->depth ? 0 : larger(row->gpu_count, 0),
             row->depth ? 0 : larger(row->traced_gpu_ns, 0)},
            {row->self_ns, larger(row->gpu_ns, 0), larger(row->traced_gpu_ns, 0)}};
    return rows;
}

static table kernels_of(const tape_report *from) {
    table rows = {0};
    LIST_EACH(row, from->kernels)
        *LIST_PUSH(rows) = (figures){
            hash_of_name(row->name->mangled), row->lower_bound,
            .sums = {row->work.count, larger(row->work.total_ns, 0), row->work.traced_count,
                     larger(row->work.traced_ns, 0), row->in_graph, row->untimed},
            .below = {row->max_ns}};
    return rows;
}

static table marks_of(const tape_report *from) {
    table rows = {0};
    LIST_EACH(row, from->marks)
        *LIST_PUSH(rows) =
            (figures){hash_of_path(from, row->path), row->lower_bound, .sums = {row->count}};
    return rows;
}

static table counters_of(const tape_report *from) {
    table rows = {0};
    LIST_EACH(row, from->counters)
        *LIST_PUSH(rows) = (figures){
            hash_of_name(row->name), row->lower_bound,
            .sums = {row->values.count, llround(row->values.mean * (double)row->values.count)}};
    return rows;
}

static table waits_of(const tape_report *from) {
    table rows = {0};
    LIST_EACH(row, from->syncs)
        *LIST_PUSH(rows) = (figures){hash_of_name(row->call), row->lower_bound,
                                     .sums = {row->count, row->total_ns}};
    return rows;
}

static void assert_figures(const int64_t *capped, const int64_t *truth, size_t count, bool bound) {
    for (size_t i = 0; i < count; i++) {
        if (bound)
            assert_true(capped[i] <= truth[i]);
        else
            assert_int_equal(capped[i], truth[i]);
    }
}

typedef struct {
    size_t whole, bounds, others;
} row_counts;

static void compare_table(table capped, table truth, row_counts *counts) {
    map place_by_name = {0};
    figures all[2] = {0};
    LIST_EACH(row, truth) {
        map_put(&place_by_name, row->name, (uint64_t)(row - truth.items) + 1);
        for (size_t i = 0; i < COUNT_OF(row->sums); i++)
            all[0].sums[i] += row->sums[i];
    }
    LIST_EACH(row, capped) {
        for (size_t i = 0; i < COUNT_OF(row->sums); i++)
            all[1].sums[i] += row->sums[i];
        ++*(!row->name ? &counts->others : row->lower_bound ? &counts->bounds : &counts->whole);
        if (!row->name)
            continue;
        uint64_t place = map_get(&place_by_name, row->name);
        assert_true(place);
        const figures *real = &truth.items[place - 1];
        assert_figures(row->sums, real->sums, COUNT_OF(row->sums), row->lower_bound);
        assert_figures(row->below, real->below, COUNT_OF(row->below), row->lower_bound);
    }
    assert_figures(all[1].sums, all[0].sums, COUNT_OF(all->sums), false);
    map_free(&place_by_name);
    LIST_FREE(capped);
    LIST_FREE(truth);
}

static int64_t ended(const tape_report *from, tape_life how) {
    int64_t count = 0;
    LIST_EACH(process, from->processes)
        count += process->end == how.end && larger(process->code, 0) == how.code &&
                 process->out_of_memory == how.out_of_memory;
    LIST_EACH(omission, from->omissions)
        if (omission->kind == TAPE_LIFE && !memcmp(&omission->ending, &how, sizeof how))
            count += omission->count;
    return count;
}

static void compare_endings(const tape_report *capped, const tape_report *truth) {
    static const tape_life endings[] = {{.end = TAPE_END_UNKNOWN},
                                        {.end = TAPE_EXITED},
                                        {.end = TAPE_EXITED, .code = 1},
                                        {.end = TAPE_SIGNALLED, .code = SIGKILL},
                                        {0, TAPE_SIGNALLED, SIGKILL, .out_of_memory = true}};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        assert_int_equal(ended(capped, endings[i]), ended(truth, endings[i]));
}

static void compare_work(const report_work *capped, const report_work *truth) {
    assert_int_equal(capped->count, truth->count);
    assert_int_equal(capped->total_ns, truth->total_ns);
    assert_int_equal(capped->bytes, truth->bytes);
    assert_int_equal(capped->traced_count, truth->traced_count);
    assert_int_equal(capped->traced_ns, truth->traced_ns);
}

static int64_t scaled_kernel_ns(const tape_report *from) {
    int64_t ns = 0;
    LIST_EACH(row, from->kernels)
        ns += larger(row->work.estimated_total_ns, 0);
    return ns;
}

static void compare_overall(const tape_report *capped, const tape_report *truth) {
    assert_int_equal(capped->kernel_ns, truth->kernel_ns);
    assert_int_equal(capped->untimed, truth->untimed);
    assert_int_equal(capped->untraced, truth->untraced);
    assert_int_equal(capped->dropped_events, truth->dropped_events);
    assert_int_equal(capped->steps.count, truth->steps.count);
    assert_int_equal(capped->steps.mean_ns, truth->steps.mean_ns);
    assert_int_equal(capped->devices.items->busy_ns, truth->devices.items->busy_ns);
    assert_memory_equal(&capped->windows, &truth->windows, sizeof truth->windows);
    if (truth->budget_mode || truth->has_estimates)
        assert_float_equal(capped->traced_time_share / truth->traced_time_share, 1, 0.05);
    compare_work(&capped->memsets, &truth->memsets);
    compare_work(&capped->outside_scopes, &truth->outside_scopes);
    assert_int_equal(capped->transfers.count, truth->transfers.count);
    LIST_EACH(one, capped->transfers)
        LIST_EACH(other, truth->transfers)
            if (one->direction == other->direction && one->pageable == other->pageable)
                compare_work(&one->work, &other->work);
    int64_t scaled = scaled_kernel_ns(truth); /* shared rows have one scale for all */
    if (truth->budget_mode)
        assert_in_range(scaled_kernel_ns(capped), scaled - scaled / 100, scaled + scaled / 100);
}

/* The outer scopes hold nearly all of the time, so no cap may cut into them. */
static void compare_outer_scopes(const tape_report *capped, const tape_report *truth) {
    for (size_t i = 0; i < 2; i++) {
        const report_scope *one = &capped->scopes.items[i], *other = &truth->scopes.items[i];
        assert_int_equal(hash_of_path(capped, one->path), hash_of_path(truth, other->path));
        assert_false(one->lower_bound);
        assert_int_equal(one->p50_ns, other->p50_ns);
        assert_int_equal(one->p99_ns, other->p99_ns);
    }
}

static row_counts compare(job_shape shape, uint64_t seed) {
    static table (*const tables[])(const tape_report *) = {scopes_of, kernels_of, marks_of,
                                                           counters_of, waits_of};
    tape_report *truth = report_of(shape, seed, 0), *capped = report_of(shape, seed, TAPE_MIN_CAP);
    row_counts counts = {0};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        compare_table(tables[i](capped), tables[i](truth), &counts);
    compare_endings(capped, truth);
    compare_overall(capped, truth);
    compare_outer_scopes(capped, truth);
    report_free(truth);
    report_free(capped);
    return counts;
}

TEST(many_processes_share_rows_and_no_name_is_given_up) {
    row_counts counts = compare((job_shape){60, 2, 4000, .estimates = true}, 1);
    assert_int_equal(counts.others + counts.bounds, 0);
}

TEST(of_many_names_each_row_is_whole_or_marked) {
    row_counts counts = compare((job_shape){2, 100000, 2000, .estimates = true}, 2);
    assert_true(counts.others && counts.bounds && counts.whole > 100);
    report();
    assert_contains(page, "merged the smallest names into (others)");
    assert_contains(page, " >=");
    expect("scopes.1", "{'path': 'train/step', 'count': 2000, 'lower_bound': false}");
}

TEST(endings_of_too_many_processes_are_counted_by_their_kind) {
    compare((job_shape){2, 20, 1500, .brief = 16}, 3);
    report();
    expect("omitted.0", "{'kind': 'life', 'end': {'kind': 'exit', 'code': 0}}");
    assert_contains(page, "kept only this: each exited with status 0");
}

TEST(steps_that_are_not_marked_say_from_when_on_they_count) {
    begin(TAPE_MIN_CAP);
    generator self = {.shape.names = 2, .seed = 4};
    for (int round = 0; round < 4000; round++)
        add_scope(&self, new_job(1), 0, 0);
    report();
    expect("steps", "{'source': 'scope', 'lower_bound': true}");
    expect("scopes.0", "{'count': 4000, 'lower_bound': false}");
    assert_contains(page, " steps, from ");
}

/* GPUTAPE_CAP_SEEDS tries more of them. */
TEST(random_jobs_keep_their_totals) {
    const char *wanted = getenv("GPUTAPE_CAP_SEEDS");
    for (uint64_t seed = 0; seed < (wanted ? strtoul(wanted, NULL, 10) : 4); seed++) {
        generator dice = {.seed = seed};
        job_shape shape = {.processes = 1 << below(&dice, 8), .rounds = 3000};
        shape.names = 1 << below(&dice, 17);
        shape.brief = (int)(below(&dice, 3) * below(&dice, 3));
        shape.tracks = 1 + (seed % 3 == 2);
        shape.estimates = seed % 4 < 2;
        shape.gaps = seed % 4 == 2;
        print_message("seed %d: %d processes, %d names, %d brief\n", (int)seed, shape.processes,
                      shape.names, shape.brief);
        compare(shape, dice.seed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(many_processes_share_rows_and_no_name_is_given_up),
        REPORT_TEST(of_many_names_each_row_is_whole_or_marked),
        REPORT_TEST(endings_of_too_many_processes_are_counted_by_their_kind),
        REPORT_TEST(steps_that_are_not_marked_say_from_when_on_they_count),
        REPORT_TEST(random_jobs_keep_their_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
