/* What METRIC events measure. Stored by position: add only at the end.
 * A reading that a machine cannot give is left out, never written as zero. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TAPE_UNIT_PERMILLE,
    TAPE_UNIT_BYTES,
    TAPE_UNIT_CELSIUS,
    TAPE_UNIT_MILLIWATTS,
    TAPE_UNIT_MEGAHERTZ,
    TAPE_UNIT_THROTTLE_BITS,
} tape_unit;

// clang-format off
#define TAPE_METRICS(METRIC) \
    METRIC(GPU_USE, gpu_use, PERMILLE) \
    METRIC(GPU_MEMORY_USE, gpu_memory_bandwidth_use, PERMILLE) \
    METRIC(GPU_MEMORY, gpu_memory, BYTES) \
    METRIC(GPU_MEMORY_TOTAL, gpu_memory_total, BYTES) \
    METRIC(GPU_TEMPERATURE, gpu_temperature, CELSIUS) \
    METRIC(GPU_POWER, gpu_power, MILLIWATTS) \
    METRIC(GPU_SM_CLOCK, gpu_sm_clock, MEGAHERTZ) \
    METRIC(GPU_MEMORY_CLOCK, gpu_memory_clock, MEGAHERTZ) \
    METRIC(GPU_THROTTLE, gpu_throttle, THROTTLE_BITS) \
    METRIC(CPU_USE, cpu_use, PERMILLE) /* of all cores together */ \
    METRIC(CORE_USE, core_use, PERMILLE) \
    METRIC(MEMORY_TOTAL, memory_total, BYTES) \
    METRIC(MEMORY_AVAILABLE, memory_available, BYTES) \
    METRIC(MEMORY_FREE, memory_free, BYTES) \
    METRIC(CONTAINER_MEMORY, container_memory, BYTES) \
    METRIC(CONTAINER_MEMORY_LIMIT, container_memory_limit, BYTES) \
    METRIC(PROCESS_CPU_USE, process_cpu_use, PERMILLE) /* of one core */ \
    METRIC(PROCESS_RESIDENT, process_resident, BYTES) \
    METRIC(PROCESS_SHARED, process_shared, BYTES) \
    METRIC(PROCESS_GPU_MEMORY, process_gpu_memory, BYTES) \
    METRIC(SM_ACTIVE, sm_active, PERMILLE) \
    METRIC(SM_ISSUE, sm_issue, PERMILLE) \
    METRIC(TENSOR_ACTIVE, tensor_active, PERMILLE) \
    METRIC(DRAM_USE, dram_bandwidth_use, PERMILLE)
// clang-format on

#define TAPE_METRIC_CONSTANT(ID, name, UNIT) METRIC_##ID,
typedef enum { TAPE_METRICS(TAPE_METRIC_CONSTANT) METRIC_COUNT } tape_metric_id;

/* Hardware counters: each is a share of its unit's peak, as the mean from start to end. */
#define FIRST_HARDWARE_METRIC METRIC_SM_ACTIVE
enum { HARDWARE_METRICS = METRIC_DRAM_USE - FIRST_HARDWARE_METRIC + 1 };

static inline bool is_hardware_metric(int64_t metric) {
    return metric >= FIRST_HARDWARE_METRIC && metric <= METRIC_DRAM_USE;
}

typedef struct {
    const char *name;
    tape_unit unit;
} tape_metric_info;

extern const tape_metric_info tape_metrics[METRIC_COUNT];

/* The bits of METRIC_GPU_THROTTLE: why the clocks were held down. */
enum {
    THROTTLE_POWER = 1,
    THROTTLE_THERMAL = 2,
    THROTTLE_HARDWARE = 4,
    THROTTLE_CLOCK_SETTING = 8,
    THROTTLE_SYNC_BOOST = 16,
    THROTTLE_BOARD_LIMIT = 32,
    THROTTLE_RELIABILITY = 64,
    LAST_THROTTLE = THROTTLE_RELIABILITY,
};
