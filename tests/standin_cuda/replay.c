#include "replay.h"

#include "base/memory.h"
#include <stdio.h>
#include <sys/param.h>

#define HEAD_START (50 * MILLISECOND)

static gpu_work recorded[4096];
static size_t count;

void fixture_load(const char *path) {
    static char names[1 << 20];
    FILE *file = fopen(path, "rb");
    int64_t earliest = INT64_MAX;
    uint32_t sizes[2];
    for (char *name = names; file && fread(sizes, sizeof sizes, 1, file); name += sizes[1]) {
        gpu_work *work = &recorded[count];
        if (++count > COUNT_OF(recorded) || sizes[0] > sizeof work->record ||
            sizes[1] > names + sizeof names - name || !fread(&work->record, sizes[0], 1, file) ||
            fread(name, 1, sizes[1], file) != sizes[1])
            abort();
        if (work->record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            work->symbol = work->record.kernel.name = name;
        work->start = (int64_t)work->record.kernel.start; /* all three kinds have them here */
        work->duration = (int64_t)work->record.kernel.end - work->start;
        earliest = MIN(earliest, work->start);
    }
    if (!file || fclose(file) != 0)
        abort();
    int64_t shift = now_ns() + HEAD_START - earliest;
    for (size_t i = 0; i < count; i++)
        recorded[i].start += shift;
}

#define FIELD(work, field)                                                             \
    ((work)->symbol                                      ? (work)->record.kernel.field \
     : (work)->record.kind == CUPTI_ACTIVITY_KIND_MEMCPY ? (work)->record.copy.field   \
                                                         : (work)->record.fill.field)

void fixture_replay(uint32_t first, uint32_t last, CUstream stream) {
    static gpu_graph graph;
    for (uint32_t correlation = first; correlation <= last; correlation++) {
        graph.count = graph.is_instantiated = 0;
        for (const gpu_work *work = recorded; work < recorded + count; work++) {
            if (FIELD(work, correlationId) != correlation)
                continue;
            if (FIELD(work, graphId))
                graph.nodes[graph.count++] = *work;
            else
                standin_launch(*work, stream);
        }
        if (graph.count)
            standin_launch_graph(&graph, stream);
    }
}
