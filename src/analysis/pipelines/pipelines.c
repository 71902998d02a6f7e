/* Takes the states of workers out of the ranges and marks, and groups them into pipelines. */
#include "analysis/pipelines/stage.h"

typedef struct {
    report_builder *builder;
    map stages;      /* by process and name */
    map stage_count; /* by process */
    LIST(state_row) rows;
} pipeline_finder;

static state_row describe(const pipeline_finder *finder, const summary_row *row) {
    const tape_dict *dict = finder->builder->report->dict;
    stage_state state = row->spans.count ? stage_state_of(dict, row->key.path) : STATE_NONE;
    bool well_formed = state == STATE_MEMORY_RELEASED
                           ? row->key.table == ROW_MARK
                           : row->key.table == ROW_SCOPE && row->key.index;
    return (state_row){row, well_formed ? state : STATE_NONE,
                       (tape_ref)tape_get_path(dict, row->key.path)->domain, row->key.process};
}

static uint64_t stage_key(const state_row *described) {
    return (uint64_t)described->row->key.process << 32 | described->stage;
}

/* A library with a range called "Shutdown" is no stage for that alone. */
static void find_stages(pipeline_finder *finder) {
    EACH_ROW(row, finder->builder->tables[ROW_SCOPE]) {
        state_row described = describe(finder, row);
        if ((described.state != STATE_EXECUTING && described.state != STATE_WAITING) ||
            map_get(&finder->stages, stage_key(&described)))
            continue;
        map_put(&finder->stages, stage_key(&described), true);
        map_put(&finder->stage_count, row->key.process,
                map_get(&finder->stage_count, row->key.process) + 1);
    }
}

/* The rows that stay keep their order; those taken move behind the table's new end. */
static void take_states(pipeline_finder *finder, row_range *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        summary_row *row = table->rows[i];
        state_row described = describe(finder, row);
        if (described.state && map_get(&finder->stages, stage_key(&described))) {
            if (map_get(&finder->stage_count, row->key.process) == 1 && finder->stages.count > 1)
                described.pipeline = 0;
            *LIST_PUSH(finder->rows) = described;
        } else {
            table->rows[i] = table->rows[kept];
            table->rows[kept++] = row;
        }
    }
    table->count = kept;
}

static int by_pipeline_stage_and_thread(const void *left, const void *right) {
    const state_row *one = left, *other = right;
    int order = COMPARE(one->pipeline, other->pipeline);
    order = order ? order : COMPARE(one->stage, other->stage);
    order = order ? order : COMPARE(one->row->key.process, other->row->key.process);
    return order ? order : COMPARE(one->row->key.index, other->row->key.index);
}

static int by_working_share(const void *left, const void *right) {
    const report_stage *one = left, *other = right;
    int order = COMPARE(other->working, one->working);
    return order ? order : strcmp(one->name, other->name);
}

static void add_pipeline(report_builder *builder, const state_row *rows, size_t count) {
    tally period = EMPTY_TALLY;
    for (size_t i = 0; i < count; i++)
        tally_merge(&period, &rows[i].row->spans);
    report_pipeline pipeline = {process_of(builder, rows->pipeline), period.first,
                                .span_ns = larger(period.last - period.first, 0)};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].stage == rows[first].stage)
            end++;
        const char *name = tape_get_text(builder->report->dict, rows[first].stage);
        *LIST_PUSH(pipeline.stages) = stage_of(name, rows + first, end - first, pipeline.span_ns);
    }
    LIST_SORT(pipeline.stages, by_working_share);
    pipeline.verdict = pipeline_judge(&pipeline);
    *LIST_PUSH(builder->report->pipelines) = pipeline;
}

static int by_process(const void *left, const void *right) {
    return COMPARE((uintptr_t)((const report_pipeline *)left)->process,
                   (uintptr_t)((const report_pipeline *)right)->process);
}

void add_pipelines(report_builder *builder) {
    pipeline_finder finder = {.builder = builder};
    find_stages(&finder);
    if (!finder.stages.count)
        return;
    take_states(&finder, &builder->tables[ROW_SCOPE]);
    take_states(&finder, &builder->tables[ROW_MARK]);
    LIST_SORT(finder.rows, by_pipeline_stage_and_thread);
    const state_row *rows = finder.rows.items;
    for (size_t first = 0, end = 0; first < finder.rows.count; first = end) {
        while (end < finder.rows.count && rows[end].pipeline == rows[first].pipeline)
            end++;
        add_pipeline(builder, rows + first, end - first);
    }
    LIST_SORT(builder->report->pipelines, by_process);
    map_free(&finder.stages);
    map_free(&finder.stage_count);
    LIST_FREE(finder.rows);
}
