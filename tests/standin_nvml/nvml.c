/* A stand-in for libnvidia-ml.so.1, for tests. nvmlInit_v2 reads its settings:
 *   STANDIN_NVML_GPUS=2                          how many GPUs there are (default 1)
 *   STANDIN_NVML_DENIED=1                        how many of them, from the first, refuse to open
 *   STANDIN_NVML_MIG=2                           MIG instances of GPU 0, in every other slot
 *   STANDIN_NVML_PIDS=71,72                      the processes on each device
 *   STANDIN_NVML_ERRORS=nvmlInit_v2=9,...        calls that return this nvmlReturn_t
 *   STANDIN_NVML_DELAYS=nvmlDeviceGetName=50,... calls that take this many milliseconds
 *   STANDIN_NVML_THROTTLE=0x44                   the clock event reasons (default: idle)
 *   STANDIN_NVML_DRIVER=535.54.03                its version
 * Readings are constants plus the device's number: its index, or 100 plus its MIG slot. */
#include "base/clock.h"
#include <nvml.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PARTITION = 100, MIG_SLOTS = 7 };
#define MIB (1ULL << 20)

static _Atomic unsigned gpus, denied, partitions, throttle;
static const char *_Atomic pids = "", *_Atomic errors = "", *_Atomic delays = "",
                           *_Atomic driver = "";

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static long listed_value(const char *list, const char *call) {
    char key[128];
    int length = snprintf(key, sizeof key, "%s=", call);
    const char *found = strstr(list, key);
    return found ? strtol(found + length, NULL, 0) : 0;
}

static nvmlReturn_t enter(const char *call) {
    long delay = listed_value(delays, call);
    if (delay)
        sleep_ns(delay * MILLISECOND);
    return (nvmlReturn_t)listed_value(errors, call);
}

static nvmlDevice_t handle_of(unsigned number) {
    return (nvmlDevice_t)(uintptr_t)(number + 1);
}

static unsigned number_of(nvmlDevice_t device) {
    return (unsigned)(uintptr_t)device - 1;
}

static bool is_partition(nvmlDevice_t device) {
    return number_of(device) >= FIRST_PARTITION;
}

static bool is_partitioned(nvmlDevice_t device) {
    return partitions && number_of(device) == 0;
}

static nvmlReturn_t sensor(const char *call, nvmlDevice_t device, unsigned *value, unsigned base) {
    *value = base + number_of(device);
    return is_partition(device) ? NVML_ERROR_INVALID_ARGUMENT : enter(call);
}

nvmlReturn_t nvmlInit_v2(void) {
    gpus = strtoul(setting("STANDIN_NVML_GPUS", "1"), NULL, 0);
    denied = strtoul(setting("STANDIN_NVML_DENIED", "0"), NULL, 0);
    partitions = strtoul(setting("STANDIN_NVML_MIG", "0"), NULL, 0);
    throttle = strtoul(setting("STANDIN_NVML_THROTTLE", "1"), NULL, 0);
    driver = setting("STANDIN_NVML_DRIVER", "580.65.06");
    pids = setting("STANDIN_NVML_PIDS", "");
    errors = setting("STANDIN_NVML_ERRORS", "");
    delays = setting("STANDIN_NVML_DELAYS", "");
    return enter(__func__);
}

const char *nvmlErrorString(nvmlReturn_t result) {
    static _Thread_local char text[32];
    snprintf(text, sizeof text, "stand-in error %d", result);
    return text;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount) {
    *deviceCount = gpus;
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    if (index >= gpus)
        return NVML_ERROR_INVALID_ARGUMENT;
    *device = handle_of(index);
    return index < denied ? NVML_ERROR_NO_PERMISSION : enter(__func__);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    snprintf(uuid, length, "%s-%08x-0000-4000-8000-000000000000",
             is_partition(device) ? "MIG" : "GPU", number_of(device));
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    snprintf(name, length, "Stand-in GPU%s", is_partition(device) ? " MIG 1g.10gb" : "");
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode,
                                  unsigned *pendingMode) {
    *currentMode = *pendingMode =
        is_partitioned(device) ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
    *count = is_partitioned(device) ? MIG_SLOTS : 0;
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *migDevice) {
    if (!is_partitioned(device) || index % 2 || index / 2 >= partitions)
        return NVML_ERROR_NOT_FOUND;
    *migDevice = handle_of(FIRST_PARTITION + index);
    return enter(__func__);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    if (is_partitioned(device))
        return NVML_ERROR_NOT_SUPPORTED;
    utilization->memory = 30 + number_of(device);
    return sensor(__func__, device, &utilization->gpu, 80);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp) {
    return sensorType == NVML_TEMPERATURE_GPU ? sensor(__func__, device, temp, 60)
                                              : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    return sensor(__func__, device, power, 250000);
}

/* As in NVML, each field has an error of its own and the call succeeds. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values) {
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->nvmlReturn = field->fieldId == NVML_FI_DEV_POWER_INSTANT
                                ? sensor(__func__, device, &field->value.uiVal, 300000)
                                : NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    if (type != NVML_CLOCK_SM && type != NVML_CLOCK_MEM)
        return NVML_ERROR_NOT_SUPPORTED;
    return sensor(__func__, device, clock, type == NVML_CLOCK_SM ? 1700 : 2600);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons) {
    *clocksThrottleReasons = throttle;
    return is_partition(device) ? NVML_ERROR_INVALID_ARGUMENT : enter(__func__);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = (is_partition(device) ? 10240 : 81920) * MIB;
    memory->reserved = 512 * MIB;
    memory->used = (4096 + number_of(device)) * MIB;
    memory->free = memory->total - memory->reserved - memory->used;
    return enter(__func__);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "%s", driver);
    return enter(__func__);
}

static nvmlReturn_t list_processes(const char *call, nvmlDevice_t device, unsigned *infoCount,
                                   void *records, size_t record_size) {
    unsigned capacity = *infoCount, count = 0;
    unsigned instance = is_partition(device) || is_partitioned(device) ? 1 : 0xFFFFFFFF;
    char *end = NULL;
    for (const char *at = pids; *at; at = end + (*end != '\0'), count++) {
        unsigned pid = strtoul(at, &end, 10);
        if (count < capacity)
            *(nvmlProcessInfo_t *)((char *)records + count * record_size) =
                (nvmlProcessInfo_t){pid, (1024 + number_of(device)) * MIB, instance, instance};
    }
    *infoCount = count;
    return count > capacity ? NVML_ERROR_INSUFFICIENT_SIZE : enter(call);
}

__typeof__(nvmlDeviceGetComputeRunningProcesses_v3) nvmlDeviceGetComputeRunningProcesses_v2;

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    return list_processes(__func__, device, infoCount, infos, sizeof *infos);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    bool is_longer = strverscmp(driver, "535.43") >= 0 && strverscmp(driver, "535.98") < 0;
    return list_processes(__func__, device, infoCount, infos, sizeof *infos + (is_longer ? 8 : 0));
}
