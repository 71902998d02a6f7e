/* Each pipeline's stages, and which of them holds it back. */
#include "output/text/sections.h"

enum { STAGE_COLUMNS = 40 };

static phrase stage_name(const report_stage *stage) {
    return words("\"%s\"", fitted(stage->name, STAGE_COLUMNS).text);
}

phrase bottleneck_sentence(const report_pipeline *pipeline) {
    const report_stage *first = pipeline->stages.items;
    return words("%s is the bottleneck: its %s worked %s of the time, and the next busiest stage, "
                 "%s, only %s",
                 stage_name(first).text, counted(first->threads, "thread", "threads").text,
                 share_text(first->working).text, stage_name(first + 1).text,
                 share_text(first[1].working).text);
}

static phrase memory_sentence(const report_pipeline *pipeline) {
    const report_stage *worst = pipeline->stages.items;
    LIST_EACH(stage, pipeline->stages)
        worst = stage->memory > worst->memory ? stage : worst;
    return words("No stage is the bottleneck, but %s waited for memory %s of the time. Give it a "
                 "larger pool, or release its memory sooner",
                 stage_name(worst).text, share_text(worst->memory).text);
}

static phrase pipeline_sentence(const report_pipeline *pipeline) {
    const report_stage *first = pipeline->stages.items;
    switch (pipeline->verdict) {
    case PIPELINE_BOTTLENECK:
        return words("%s. %s", bottleneck_sentence(pipeline).text, BOTTLENECK_CURE);
    case PIPELINE_BALANCED:
        return words("No single stage is the bottleneck: %s and %s are about equally busy",
                     stage_name(first).text, stage_name(first + 1).text);
    case PIPELINE_SHORT_OF_MEMORY:
        return memory_sentence(pipeline);
    case PIPELINE_STARVED:
        return words("No stage is the bottleneck: all of them mostly wait for input");
    case PIPELINE_SINGLE_STAGE:
        return words("There is no other stage to compare this one with");
    default:
        return words("No stage stands out as the bottleneck");
    }
}

/* Gaps between states are no news. */
static quantity noticeable_share(double share) {
    return share_text(share < 0.0005 ? 0 : share);
}

static void add_stage(text_table *table, const report_stage *stage) {
    table_row *row = table_add(table, 0, stage->name);
    SET_CELLS(row, count_text(stage->threads), count_text(stage->items), share_text(stage->working),
              share_text(stage->starved), share_text(stage->memory), noticeable_share(stage->other),
              number_text(stage->mean_queue));
    if (stage_is_uneven(stage))
        table_remark(row, words("one of its threads worked %s of the time; if several tasks share "
                                "this name, name them apart",
                                share_text(stage->busiest_thread).text)
                              .text);
}

static void print_pipeline(const text_page *page, const report_pipeline *pipeline) {
    text_table table = {.headers = {"stage", "threads", "items", "working", "starved",
                                    "memory wait", "other", "mean queue"}};
    for (size_t i = 0; i < rows_shown(page, pipeline->stages.count); i++)
        add_stage(&table, &pipeline->stages.items[i]);
    phrase heading =
        words("Pipeline of %s, over %s (starved: waits for input; other: mostly not running)",
              pipeline->process ? process_phrase(pipeline->process).text : "several processes",
              duration_text(pipeline->span_ns).text);
    table_print(page->out, heading.text, &table, pipeline->stages.count);
    print_line(page->out, 2, "%s.", pipeline_sentence(pipeline).text);
}

void print_pipelines(const text_page *page) {
    for (size_t i = 0; i < rows_shown(page, page->report->pipelines.count); i++)
        print_pipeline(page, &page->report->pipelines.items[i]);
    print_more(page, 2, page->report->pipelines.count);
}
