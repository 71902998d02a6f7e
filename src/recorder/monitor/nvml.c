/* NVIDIA's GPUs, through NVML. */
#include "recorder/monitor/gpu_vendor.h"

#ifdef GPUTAPE_HAVE_CUDA
#include <dlfcn.h>
#include <nvml.h>
#include <pthread.h>
#include <string.h>

/* The successors of the temperature and throttle calls are missing from early CUDA 12 drivers. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// clang-format off
#define NVML_FUNCTIONS(F) \
    F(Init_v2) F(ErrorString) F(DeviceGetCount_v2) F(DeviceGetHandleByIndex_v2) \
    F(DeviceGetUUID) F(DeviceGetName) F(DeviceGetMigMode) F(DeviceGetMaxMigDeviceCount) \
    F(DeviceGetMigDeviceHandleByIndex) F(DeviceGetUtilizationRates) F(DeviceGetTemperature) \
    F(DeviceGetFieldValues) F(DeviceGetPowerUsage) F(DeviceGetClockInfo) \
    F(DeviceGetCurrentClocksThrottleReasons) F(DeviceGetMemoryInfo_v2) \
    F(DeviceGetComputeRunningProcesses_v3) F(SystemGetDriverVersion)
// clang-format on

#define NVML_MEMBER(name) __typeof__(nvml##name) *name;
static struct {
    NVML_FUNCTIONS(NVML_MEMBER)
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *DeviceGetComputeRunningProcesses_v2;
    failure load_failure;
} nvml;

#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

enum { MAX_PROCESSES = 1024 };

/* Reasons for lower clocks that the headers name from CUDA 13.5 on. */
enum { BOARD_LIMIT = 0x200, RELIABILITY = 0x400 };

static void load(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        fail(&nvml.load_failure,
             "no NVIDIA driver was found (%s); in a container, start it with --gpus all",
             dlerror());
        return;
    }
#define NVML_LOOKUP(name) nvml.name = (__typeof__(nvml.name))dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(NVML_LOOKUP)
    NVML_LOOKUP(DeviceGetComputeRunningProcesses_v2)
}

static const char *describe(nvmlReturn_t result) {
    return nvml.ErrorString ? nvml.ErrorString(result) : "the library is not NVML";
}

static const char *cure(nvmlReturn_t result) {
    switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "load the driver with modprobe nvidia";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "reboot to finish the driver's update";
    case NVML_ERROR_NO_PERMISSION:
        return "get access to /dev/nvidia*";
    default:
        return "see what nvidia-smi says";
    }
}

static nvmlReturn_t add_device(gpu_devices *devices, nvmlDevice_t handle, bool is_partition) {
    gpu_device device = {.handle = handle, .is_partition = is_partition};
    nvmlReturn_t result = CALL(DeviceGetUUID, handle, device.uuid, sizeof device.uuid);
    if (result != NVML_SUCCESS)
        return result;
    if (CALL(DeviceGetName, handle, device.model, sizeof device.model) != NVML_SUCCESS)
        *device.model = '\0';
    *LIST_PUSH(*devices) = device;
    return result;
}

static void add_partitions(gpu_devices *devices, nvmlDevice_t parent) {
    unsigned mode = 0, pending_mode = 0, slots = 0;
    if (CALL(DeviceGetMigMode, parent, &mode, &pending_mode) != NVML_SUCCESS ||
        mode != NVML_DEVICE_MIG_ENABLE ||
        CALL(DeviceGetMaxMigDeviceCount, parent, &slots) != NVML_SUCCESS)
        return;
    for (unsigned slot = 0; slot < slots; slot++) {
        nvmlDevice_t handle = NULL;
        if (CALL(DeviceGetMigDeviceHandleByIndex, parent, slot, &handle) == NVML_SUCCESS)
            add_device(devices, handle, true);
    }
}

static nvmlReturn_t add_gpu(gpu_devices *devices, unsigned index) {
    nvmlDevice_t handle = NULL;
    nvmlReturn_t result = CALL(DeviceGetHandleByIndex_v2, index, &handle);
    if (result != NVML_SUCCESS)
        return result;
    result = add_device(devices, handle, false);
    add_partitions(devices, handle);
    return result;
}

static bool open_nvml(gpu_devices *devices, failure *why) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*nvml.load_failure.text)
        return fail(why, "%s", nvml.load_failure.text);
    unsigned count = 0;
    nvmlReturn_t result = nvml.Init_v2 ? nvml.Init_v2() : NVML_ERROR_FUNCTION_NOT_FOUND;
    if (result == NVML_SUCCESS)
        result = CALL(DeviceGetCount_v2, &count);
    if (result != NVML_SUCCESS)
        return fail(why, "NVML did not start (%s): %s", describe(result), cure(result));
    if (!count)
        return fail(why, "the NVIDIA driver sees no GPU");

    /* The count includes GPUs that a job scheduler keeps from us. */
    size_t before = devices->count;
    for (unsigned index = 0; index < count; index++)
        result = add_gpu(devices, index);
    return devices->count > before ||
           fail(why, "NVML opened no GPU (%s): %s", describe(result), cure(result));
}

static gpu_answer answer_of(nvmlReturn_t result, failure *why) {
    switch (result) {
    case NVML_SUCCESS:
        return GPU_ANSWERED;
    case NVML_ERROR_NOT_SUPPORTED:
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_FUNCTION_NOT_FOUND:
    case NVML_ERROR_DEPRECATED:
        return GPU_UNSUPPORTED;
    default:
        fail(why, "%s", describe(result));
        return GPU_FAILED;
    }
}

#define SENSOR(device, name, ...) \
    ((device)->is_partition ? NVML_ERROR_NOT_SUPPORTED : CALL(name, (device)->handle, __VA_ARGS__))

static gpu_answer deliver(nvmlReturn_t result, tape_metric_id metric, int64_t value,
                          gpu_output *output, failure *why) {
    if (result == NVML_SUCCESS)
        output->put(output, metric, 0, value);
    return answer_of(result, why);
}

static gpu_answer ask_use(const gpu_device *device, gpu_output *output, failure *why) {
    nvmlUtilization_t percent = {0};
    nvmlReturn_t result = SENSOR(device, DeviceGetUtilizationRates, &percent);
    deliver(result, METRIC_GPU_USE, 10 * (int64_t)percent.gpu, output, why);
    return deliver(result, METRIC_GPU_MEMORY_USE, 10 * (int64_t)percent.memory, output, why);
}

static gpu_answer ask_temperature(const gpu_device *device, gpu_output *output, failure *why) {
    unsigned celsius = 0;
    nvmlReturn_t result = SENSOR(device, DeviceGetTemperature, NVML_TEMPERATURE_GPU, &celsius);
    return deliver(result, METRIC_GPU_TEMPERATURE, celsius, output, why);
}

/* On recent GPUs the plain call averages over a second, which hides the steps of a job. */
static gpu_answer ask_power(const gpu_device *device, gpu_output *output, failure *why) {
    nvmlFieldValue_t instant = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    nvmlReturn_t result = SENSOR(device, DeviceGetFieldValues, 1, &instant);
    unsigned milliwatts = instant.value.uiVal;
    if (result != NVML_SUCCESS || instant.nvmlReturn != NVML_SUCCESS ||
        instant.valueType != NVML_VALUE_TYPE_UNSIGNED_INT)
        result = SENSOR(device, DeviceGetPowerUsage, &milliwatts);
    return deliver(result, METRIC_GPU_POWER, milliwatts, output, why);
}

static gpu_answer ask_sm_clock(const gpu_device *device, gpu_output *output, failure *why) {
    unsigned megahertz = 0;
    nvmlReturn_t result = SENSOR(device, DeviceGetClockInfo, NVML_CLOCK_SM, &megahertz);
    return deliver(result, METRIC_GPU_SM_CLOCK, megahertz, output, why);
}

static gpu_answer ask_memory_clock(const gpu_device *device, gpu_output *output, failure *why) {
    unsigned megahertz = 0;
    nvmlReturn_t result = SENSOR(device, DeviceGetClockInfo, NVML_CLOCK_MEM, &megahertz);
    return deliver(result, METRIC_GPU_MEMORY_CLOCK, megahertz, output, why);
}

/* An idle GPU lowers its clocks too, but that holds nothing back. */
static int64_t throttle_bits(unsigned long long reasons) {
    static const struct {
        unsigned long long reasons;
        int bit;
    } causes[] = {
        {nvmlClocksEventReasonSwPowerCap, THROTTLE_POWER},
        {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, THROTTLE_POWER},
        {nvmlClocksEventReasonSwThermalSlowdown, THROTTLE_THERMAL},
        {nvmlClocksThrottleReasonHwThermalSlowdown, THROTTLE_THERMAL},
        {nvmlClocksThrottleReasonHwSlowdown, THROTTLE_HARDWARE},
        {nvmlClocksEventReasonApplicationsClocksSetting, THROTTLE_CLOCK_SETTING},
        {nvmlClocksEventReasonDisplayClockSetting, THROTTLE_CLOCK_SETTING},
        {nvmlClocksEventReasonSyncBoost, THROTTLE_SYNC_BOOST},
        {BOARD_LIMIT, THROTTLE_BOARD_LIMIT},
        {RELIABILITY, THROTTLE_RELIABILITY},
    };
    int64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (reasons & causes[i].reasons)
            bits |= causes[i].bit;
    return bits;
}

static gpu_answer ask_throttle(const gpu_device *device, gpu_output *output, failure *why) {
    unsigned long long reasons = 0;
    nvmlReturn_t result = SENSOR(device, DeviceGetCurrentClocksThrottleReasons, &reasons);
    return deliver(result, METRIC_GPU_THROTTLE, throttle_bits(reasons), output, why);
}

static gpu_answer ask_memory(const gpu_device *device, gpu_output *output, failure *why) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t result = CALL(DeviceGetMemoryInfo_v2, device->handle, &memory);
    deliver(result, METRIC_GPU_MEMORY, (int64_t)memory.used, output, why);
    return deliver(result, METRIC_GPU_MEMORY_TOTAL, (int64_t)memory.total, output, why);
}

/* Drivers 535.43 to 535.86 write longer records for the third version of the call, and some later
 * ones of that branch lack it. The second has the usual records everywhere. */
static bool needs_second_version(void) {
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    return !nvml.DeviceGetComputeRunningProcesses_v3 ||
           CALL(SystemGetDriverVersion, version, sizeof version) != NVML_SUCCESS ||
           !strncmp(version, "535.", 4);
}

static gpu_answer ask_processes(const gpu_device *device, gpu_output *output, failure *why) {
    const unsigned no_instance = 0xFFFFFFFF;
    nvmlProcessInfo_t processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    nvmlReturn_t result =
        needs_second_version()
            ? CALL(DeviceGetComputeRunningProcesses_v2, device->handle, &count, processes)
            : CALL(DeviceGetComputeRunningProcesses_v3, device->handle, &count, processes);
    for (unsigned i = 0; result == NVML_SUCCESS && i < count; i++) {
        /* A parent lists its partitions' processes again. Every context takes memory, so 0 means
         * "not available", as -1 does. */
        bool listed_twice = !device->is_partition && processes[i].gpuInstanceId != no_instance;
        int64_t bytes = (int64_t)processes[i].usedGpuMemory;
        if (!listed_twice && processes[i].pid && bytes > 0)
            output->put(output, METRIC_PROCESS_GPU_MEMORY, (int)processes[i].pid, bytes);
    }
    return answer_of(result, why);
}

static const gpu_query queries[] = {
    {"use", MONITOR_GPU, false, ask_use},
    {"temperature", MONITOR_GPU, false, ask_temperature},
    {"power", MONITOR_GPU, false, ask_power},
    {"SM clock", MONITOR_GPU, false, ask_sm_clock},
    {"memory clock", MONITOR_GPU, false, ask_memory_clock},
    {"throttling", MONITOR_GPU, false, ask_throttle},
    {"memory", MONITOR_GPU_MEMORY, false, ask_memory},
    {"process memory", MONITOR_GPU_MEMORY, true, ask_processes},
};

const gpu_vendor nvml_vendor = {open_nvml, queries, COUNT_OF(queries), NULL};

#else

static bool open_nvml(gpu_devices *devices, failure *why) {
    (void)devices;
    return fail(why, "this gputape was built without CUDA support");
}

const gpu_vendor nvml_vendor = {.open = open_nvml};

#endif
