#include "base/paths.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "output/destination.h"
#include "output/export/export.h"
#include "output/export/omissions.h"
#include "output/layout.h"
#include "output/scratch.h"
#include "output/sql/answer_output.h"
#include "output/sql/views.h"
#include "tape/folder.h"

static struct {
    report_request request;
    const char *sql;
    bool json, csv, list_tables;
} wanted = {.request = WHOLE_PERIOD};

static const option_spec options[] = {
    {"json", 0, NULL, "write a JSON array, with an object for each row", .flag = &wanted.json},
    {"csv", 0, NULL, "write CSV", .flag = &wanted.csv},
    PERIOD_OPTIONS(wanted.request),
    {"tables", 0, NULL, "list the tables and their columns", .flag = &wanted.list_tables},
    {0},
};

static const command_spec command = {
    .usage = "query TAPE... SQL [--json | --csv] [--from T] [--to T]",
    .about = "Runs DuckDB's SQL over the events of tapes. With - for SQL, it reads standard "
             "input.\n\n"
             "  gputape query t 'SELECT name, sum(duration_ns) AS ns FROM kernels\n"
             "                   GROUP BY name ORDER BY ns DESC LIMIT 5'",
    .options = options,
};

static int list_tables(void) {
    for (size_t i = 0; i < sql_tables()->count; i++) {
        const sql_table *table = &sql_tables()->items[i];
        phrase columns = {""};
        for (size_t column = 0; column < table->column_count; column++)
            add_words(&columns, column ? ", %s" : "%s", table->columns[column].name);
        printf("%s%s: %s\n", i ? "\n" : "", table->name, table->about);
        print_line(stdout, 2, "%s", columns.text);
    }
    return EXIT_DONE;
}

/* DuckDB draws an arrow to the place, so its lines are kept. */
static int sql_error(failure *why) {
    bool unknown_name = strstr(why->text, "does not exist") || strstr(why->text, "not found");
    char *rest = why->text;
    say("%s", strsep(&rest, "\n"));
    while (rest) {
        char *line = text_printable(strsep(&rest, "\n"));
        if (*line)
            fprintf(stderr, "%s\n", line);
        free(line);
    }
    if (unknown_name)
        say("gputape query --tables lists the tables and their columns");
    return EXIT_FAILED;
}

static bool write_answer(sql_engine *engine, failure *why) {
    sql_answer *answer = answer_open(engine, wanted.sql);
    destination out;
    destination_open(&out, NULL, why);
    answer_writer *write = wanted.json  ? answer_write_json
                           : wanted.csv ? answer_write_csv
                                        : answer_write_table;
    write(answer, out.file);
    return answer_close(answer, why) && destination_close(&out, why);
}

static int query_report(const tape_report *report) {
    failure why;
    /* A query that fits in memory needs no such folder. */
    const char *spill = scratch_make(temporary_folder(P_tmpdir), false, &why);
    sql_views *views = views_new(report);
    sql_engine engine;
    bool good = engine_open(&engine, spill ? spill : "", &why) &&
                views_install(views, &engine, &why) && write_answer(&engine, &why);
    engine_close(&engine);
    size_t damaged_files = views_damaged_files(views);
    views_free(views);
    if (spill)
        scratch_remove();
    if (!good)
        return sql_error(&why);
    say_omissions(report, damaged_files, "the tables");
    return EXIT_DONE;
}

static int query_tapes(void) {
    failure why;
    if (!duckdb_load(&why))
        return command_error("%s", why.text);
    catch_up(wanted.request.tapes, wanted.request.tape_count);
    tape_report *report = report_build(&wanted.request, &why);
    bool good = report && period_was_recorded(report, &why);
    int status = good ? query_report(report) : command_error("%s", why.text);
    report_free(report);
    return status;
}

static bool are_tapes_then_sql(char **operands, int count) {
    failure no_tape;
    for (int i = 0; i + 1 < count; i++)
        if ((!strcasecmp(operands[i], "select") || !strcasecmp(operands[i], "from")) &&
            !tape_check(operands[i], &no_tape))
            return false;
    return count >= 2 && !tape_check(operands[count - 1], &no_tape);
}

int command_query(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (wanted.json && wanted.csv)
        return usage_error(&command, "choose one of --json and --csv");
    if (wanted.list_tables)
        return list_tables();
    if (!are_tapes_then_sql(argv + optind, argc - optind))
        return usage_error(&command, "name a tape, and then give the SQL in quotes");
    name_tapes(&command, &wanted.request, argv + optind, argc - optind - 1);
    wanted.sql = argv[argc - 1];
    char *input = NULL;
    if (!strcmp(wanted.sql, "-"))
        wanted.sql = getdelim(&input, &(size_t){0}, '\0', stdin) > 0 ? input : "";
    progress_allow();
    int status = query_tapes();
    free(input);
    return status;
}
