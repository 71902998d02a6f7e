#include "output/prometheus.h"

#include "base/text.h"
#include "output/wording.h"
#include <inttypes.h>

/* A metric without a row here is not served. */
// clang-format off
static const struct {
    const char *name, *help;
} families[METRIC_COUNT] = {
    [METRIC_GPU_USE] = {"gpu_use_ratio", "Share of the time in which any kernel ran."},
    [METRIC_GPU_MEMORY_USE] = {"gpu_memory_bandwidth_use_ratio",
                               "Share of the time in which GPU memory was read or written."},
    [METRIC_GPU_MEMORY] = {"gpu_memory_used_bytes", "GPU memory in use."},
    [METRIC_GPU_MEMORY_TOTAL] = {"gpu_memory_size_bytes", "All memory of the GPU."},
    [METRIC_GPU_TEMPERATURE] = {"gpu_temperature_celsius", "Temperature of the GPU."},
    [METRIC_GPU_POWER] = {"gpu_power_watts", "Power that the GPU draws."},
    [METRIC_GPU_SM_CLOCK] = {"gpu_sm_clock_hertz", "Clock of the GPU's multiprocessors."},
    [METRIC_GPU_MEMORY_CLOCK] = {"gpu_memory_clock_hertz", "Clock of the GPU's memory."},
    [METRIC_GPU_THROTTLE] = {"gpu_throttled", "1 while this reason holds the GPU's clocks down."},
    [METRIC_CPU_USE] = {"cpu_use_ratio", "Use of all cores together."},
    [METRIC_CORE_USE] = {"core_use_ratio", "Use of one core."},
    [METRIC_MEMORY_TOTAL] = {"memory_size_bytes", "All memory of the host."},
    [METRIC_MEMORY_AVAILABLE] = {"memory_available_bytes", "Memory to be had without swapping."},
    [METRIC_MEMORY_FREE] = {"memory_free_bytes", "Memory that holds nothing, not even a cache."},
    [METRIC_CONTAINER_MEMORY] = {"container_memory_used_bytes",
                                 "Memory of the container, without its inactive file cache."},
    [METRIC_CONTAINER_MEMORY_LIMIT] = {"container_memory_limit_bytes",
                                       "Most memory that the container may use."},
    [METRIC_PROCESS_GPU_MEMORY] = {"process_gpu_memory_bytes", "GPU memory that a process holds."},
};
// clang-format on

static double in_base_unit(const latest_reading *reading) {
    tape_unit unit = tape_metrics[reading->metric].unit;
    if (unit == TAPE_UNIT_PERMILLE || unit == TAPE_UNIT_MILLIWATTS)
        return (double)reading->value / 1000;
    return (double)reading->value * (unit == TAPE_UNIT_MEGAHERTZ ? 1e6 : 1);
}

typedef struct {
    FILE *out;
    bool has_labels;
} sample;

static void write_label(sample *line, const char *name, const char *value) {
    if (!*value)
        return;
    fprintf(line->out, "%c%s=\"", line->has_labels ? ',' : '{', name);
    char *valid = text_valid(value);
    for (const char *at = valid; *at; at++) {
        if (strchr("\\\"\n", *at))
            fputc('\\', line->out);
        fputc(*at == '\n' ? 'n' : *at, line->out);
    }
    free(valid);
    fputc('"', line->out);
    line->has_labels = true;
}

static void write_sample(const latest_reading *reading, const char *reason, double value,
                         FILE *out) {
    sample line = {out, false};
    fprintf(out, "gputape_%s", families[reading->metric].name);
    write_label(&line, "uuid", reading->device);
    write_label(&line, "model", reading->model);
    if (reading->pid)
        write_label(&line, "pid", words("%" PRId64, reading->pid).text);
    write_label(&line, "command", reading->command);
    if (reading->metric == METRIC_CORE_USE)
        write_label(&line, "core", words("%" PRId64, reading->index).text);
    write_label(&line, "reason", reason);
    fprintf(out, "%s %.15g\n", line.has_labels ? "}" : "", value);
}

static void write_reading(const latest_reading *reading, FILE *out) {
    if (reading->metric != METRIC_GPU_THROTTLE) {
        write_sample(reading, "", in_base_unit(reading), out);
        return;
    }
    for (int reason = 1; reason <= LAST_THROTTLE; reason <<= 1)
        write_sample(reading, throttle_name(reason), (reading->value & reason) != 0, out);
}

void prometheus_write(const latest_list *fresh, FILE *out) {
    for (tape_metric_id metric = 0; metric < METRIC_COUNT; metric++) {
        const char *name = families[metric].name;
        bool described = false;
        LIST_EACH(reading, *fresh) {
            if (reading->metric != metric || !name)
                continue;
            if (!described)
                fprintf(out, "# HELP gputape_%s %s\n# TYPE gputape_%s gauge\n", name,
                        families[metric].help, name);
            described = true;
            write_reading(reading, out);
        }
    }
}
