/* Pipelines and their stages. */
#include "output/json/values.h"

static json_t *stage_row(const report_stage *stage) {
    return JSON_OBJECT({"name", json_text(stage->name)}, {"threads", json_amount(stage->threads)},
                       {"items", json_amount(stage->items)},
                       {"working_ns", json_amount(stage->working_ns)},
                       {"starved_ns", json_amount(stage->starved_ns)},
                       {"memory_wait_ns", json_amount(stage->memory_ns)},
                       {"working_share", json_number(stage->working)},
                       {"starved_share", json_number(stage->starved)},
                       {"memory_wait_share", json_number(stage->memory)},
                       {"other_share", json_number(stage->other)},
                       {"busiest_thread_share", json_number(stage->busiest_thread)},
                       {"mean_queue", json_number(stage->mean_queue)},
                       {"max_queue", json_number(stage->max_queue)},
                       {"memory_releases", json_amount(stage->memory_releases)});
}

json_t *json_bottleneck(tape_report *report, const void *subject) {
    (void)report;
    const report_pipeline *pipeline = subject;
    return JSON_OBJECT({"pid", json_pid(pipeline->process)},
                       {"span_ns", json_amount(pipeline->span_ns)},
                       {"stage", stage_row(pipeline->stages.items)},
                       {"next_busiest", stage_row(pipeline->stages.items + 1)});
}

static json_t *pipeline_row(const report_pipeline *pipeline) {
    static const char *const verdicts[] = {"bottleneck", "balanced", "short_of_memory",
                                           "starved",    "unclear",  "single_stage"};
    json_t *stages = json_array();
    LIST_EACH(stage, pipeline->stages)
        json_array_append_new(stages, stage_row(stage));
    const report_stage *bottleneck =
        pipeline->verdict == PIPELINE_BOTTLENECK ? pipeline->stages.items : NULL;
    return JSON_OBJECT(
        {"pid", json_pid(pipeline->process)},
        {"host", json_text(pipeline->process ? pipeline->process->host : NULL)},
        {"start_ns", json_amount(pipeline->start)}, {"span_ns", json_amount(pipeline->span_ns)},
        {"verdict", json_text(verdicts[pipeline->verdict])},
        {"bottleneck", json_text(bottleneck ? bottleneck->name : NULL)}, {"stages", stages});
}

void json_write_pipelines(json_page *page) {
    JSON_ROWS(page, "pipelines", pipelines, pipeline_row(item));
}
