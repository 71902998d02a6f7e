/* Which stage, if any, holds a pipeline back. */
#include "analysis/pipelines.h"

#define BUSY 0.6        /* a working share from which a stage can be the limit */
#define CLEAR_LEAD 0.15 /* over the next stage; with less, a cure would gain little */
#define MOSTLY 0.5

bool stage_is_uneven(const report_stage *stage) {
    return stage->busiest_thread >= BUSY && stage->working < stage->busiest_thread - 2 * CLEAR_LEAD;
}

/* What the stage's threads may be hiding: several tasks can share its name. */
static double highest_load(const report_stage *stage) {
    return stage_is_uneven(stage) ? stage->busiest_thread : stage->working;
}

pipeline_verdict pipeline_judge(const report_pipeline *pipeline) {
    if (pipeline->stages.count < 2)
        return PIPELINE_SINGLE_STAGE;
    const report_stage *first = pipeline->stages.items;
    bool rivalled = false, uneven = false, short_of_memory = false, all_starved = true;
    LIST_EACH(stage, pipeline->stages) {
        rivalled |= stage != first && highest_load(stage) > first->working - CLEAR_LEAD;
        uneven |= stage_is_uneven(stage);
        short_of_memory |= stage->memory >= MOSTLY;
        all_starved &= stage->starved >= MOSTLY;
    }
    if (first->working >= BUSY && !rivalled)
        return PIPELINE_BOTTLENECK;
    if (first->working >= BUSY && first[1].working > first->working - CLEAR_LEAD)
        return PIPELINE_BALANCED;
    if (uneven)
        return PIPELINE_UNCLEAR;
    if (short_of_memory)
        return PIPELINE_SHORT_OF_MEMORY;
    return all_starved ? PIPELINE_STARVED : PIPELINE_UNCLEAR;
}
