/* AMD's GPUs, through AMD SMI. */
#include "recorder/monitor/gpu_vendor.h"

#include "base/rocm.h"

#ifdef GPUTAPE_HAVE_AMDSMI
#include "base/kernel_file.h"
#include <amd_smi/amdsmi.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

// clang-format off
#define SMI_FUNCTIONS(F) \
    F(init) F(status_code_to_string) F(get_socket_handles) F(get_processor_handles) \
    F(get_gpu_asic_info) F(get_gpu_kfd_info) F(get_gpu_bdf_id) F(get_gpu_activity) \
    F(get_temp_metric) F(get_power_info) F(get_clock_info) F(get_gpu_metrics_info) \
    F(get_gpu_memory_usage) F(get_gpu_memory_total) F(get_gpu_process_list)
// clang-format on

#define SMI_MEMBER(name) __typeof__(amdsmi_##name) *name;
static struct {
    SMI_FUNCTIONS(SMI_MEMBER)
    failure load_failure;
} smi;

#define CALL(name, ...) (smi.name ? smi.name(__VA_ARGS__) : AMDSMI_STATUS_NOT_SUPPORTED)

enum { MAX_HANDLES = 128, MAX_PROCESSES = 256, PARTITION_SHIFT = 28 };

/* A call may succeed and yet fill a field that the GPU lacks with ones, 16 or more of them. */
enum { NO_READING = UINT16_MAX };
#define UNKNOWN_ID UINT32_MAX

/* Its structs grow within one major version, and it fills all of its own. This points to a zeroed
 * one with room behind it. */
#define WITH_ROOM(type)                         \
    (&(union {                                  \
          char room[sizeof(type) + (64 << 10)]; \
          type value;                           \
      }){{0}}                                   \
          .value)

static void load(void) {
    void *library = rocm_open(AMDSMI_LIBRARY);
    if (!library) {
        fail(&smi.load_failure,
             "AMD SMI cannot be loaded (%s): install amd-smi-lib and name its ROCm in ROCM_PATH; "
             "another major version of it needs gputape built against that",
             dlerror());
        return;
    }
#define SMI_LOOKUP(name) smi.name = (__typeof__(smi.name))dlsym(library, "amdsmi_" #name);
    SMI_FUNCTIONS(SMI_LOOKUP)
}

static const char *describe(amdsmi_status_t status) {
    const char *text = NULL;
    return CALL(status_code_to_string, status, (void *)&text) || !text ? "an unknown error" : text;
}

/* The probe has its id from the driver's topology. The serial number is nearly always the same. */
static uint64_t unique_id_of(uint32_t node, const char *serial) {
    char folder[64], properties[4096] = "";
    snprintf(folder, sizeof folder, "/sys/class/kfd/kfd/topology/nodes/%u", node);
    kernel_file_read(folder, "properties", properties, sizeof properties);
    const char *line = strstr(properties, "\nunique_id ");
    if (*properties)
        return line ? strtoull(line + strlen("\nunique_id "), NULL, 10) : 0;
    uint64_t id = strtoull(serial, NULL, 16);
    return id == UINT64_MAX ? 0 : id;
}

static void add_device(gpu_devices *devices, amdsmi_processor_handle handle) {
    amdsmi_asic_info_t *asic = WITH_ROOM(amdsmi_asic_info_t);
    amdsmi_kfd_info_t *kfd = WITH_ROOM(amdsmi_kfd_info_t);
    uint64_t address = 0;
    if (CALL(get_gpu_bdf_id, handle, &address) != AMDSMI_STATUS_SUCCESS)
        return;
    if (CALL(get_gpu_asic_info, handle, asic) != AMDSMI_STATUS_SUCCESS)
        *asic = (amdsmi_asic_info_t){0};
    if (CALL(get_gpu_kfd_info, handle, kfd) != AMDSMI_STATUS_SUCCESS)
        *kfd = (amdsmi_kfd_info_t){.node_id = UNKNOWN_ID, .current_partition_id = UNKNOWN_ID};
    /* Some drivers put a partition's number where the PCI function is, and only this tells. */
    uint32_t partition = kfd->current_partition_id != UNKNOWN_ID ? kfd->current_partition_id
                                                                 : address >> PARTITION_SHIFT & 0xF;
    gpu_device device = {.handle = handle, .is_partition = partition != 0};
    rocm_spell_uuid(device.uuid, sizeof device.uuid, unique_id_of(kfd->node_id, asic->asic_serial),
                    (uint32_t)(address >> 32), (address & 0xFFFF) | partition);
    snprintf(device.model, sizeof device.model, "%.95s", asic->market_name);
    *LIST_PUSH(*devices) = device;
}

static void add_socket(gpu_devices *devices, amdsmi_socket_handle socket) {
    amdsmi_processor_handle handles[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;
    if (CALL(get_processor_handles, socket, &count, handles) == AMDSMI_STATUS_SUCCESS)
        for (uint32_t i = 0; i < count && i < MAX_HANDLES; i++)
            add_device(devices, handles[i]);
}

static bool open_smi(gpu_devices *devices, failure *why) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*smi.load_failure.text)
        return fail(why, "%s", smi.load_failure.text);
    amdsmi_socket_handle sockets[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;
    amdsmi_status_t status = CALL(init, AMDSMI_INIT_AMD_GPUS);
    status = status ? status : CALL(get_socket_handles, &count, sockets);
    if (status)
        return fail(why, "AMD SMI did not start (%s): %s", describe(status),
                    status == AMDSMI_STATUS_DRIVER_NOT_LOADED
                        ? "load the driver with modprobe amdgpu"
                    : status == AMDSMI_STATUS_NO_PERM ? "join the groups render and video"
                                                      : "see what amd-smi says");
    size_t before = devices->count;
    for (uint32_t i = 0; i < count && i < MAX_HANDLES; i++)
        add_socket(devices, sockets[i]);
    return devices->count > before ||
           fail(why, "AMD SMI sees no GPU; give a container --device=/dev/kfd --device=/dev/dri");
}

static gpu_answer answer_of(amdsmi_status_t status, failure *why) {
    switch (status) {
    case AMDSMI_STATUS_SUCCESS:
        return GPU_ANSWERED;
    case AMDSMI_STATUS_NOT_SUPPORTED:
    case AMDSMI_STATUS_NOT_YET_IMPLEMENTED:
    case AMDSMI_STATUS_NO_PERM:
        return GPU_UNSUPPORTED;
    default:
        fail(why, "%s", describe(status));
        return GPU_FAILED;
    }
}

/* The sensors are those of the whole GPU, which its first partition stands for. */
#define SENSOR(device, name, ...)                         \
    ((device)->is_partition ? AMDSMI_STATUS_NOT_SUPPORTED \
                            : CALL(name, (device)->handle, __VA_ARGS__))

static gpu_answer deliver(amdsmi_status_t status, tape_metric_id metric, uint64_t value,
                          int64_t scale, gpu_output *output, failure *why) {
    if (!status && value >= NO_READING)
        return GPU_UNSUPPORTED;
    if (!status)
        output->put(output, metric, 0, (int64_t)value * scale);
    return answer_of(status, why);
}

static gpu_answer ask_use(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_engine_usage_t *percent = WITH_ROOM(amdsmi_engine_usage_t);
    amdsmi_status_t status = SENSOR(device, get_gpu_activity, percent);
    deliver(status, METRIC_GPU_MEMORY_USE, percent->umc_activity, 10, output, why);
    return deliver(status, METRIC_GPU_USE, percent->gfx_activity, 10, output, why);
}

/* Instinct GPUs from the MI300 on have no sensor at the edge. */
static gpu_answer ask_temperature(const gpu_device *device, gpu_output *output, failure *why) {
    int64_t celsius = 0;
    amdsmi_status_t status = SENSOR(device, get_temp_metric, AMDSMI_TEMPERATURE_TYPE_EDGE,
                                    AMDSMI_TEMP_CURRENT, &celsius);
    if (status || celsius <= 0 || celsius >= NO_READING)
        status = SENSOR(device, get_temp_metric, AMDSMI_TEMPERATURE_TYPE_HOTSPOT,
                        AMDSMI_TEMP_CURRENT, &celsius);
    return deliver(status, METRIC_GPU_TEMPERATURE, (uint64_t)celsius, 1, output, why);
}

/* A GPU has one of the two, in watts. */
static gpu_answer ask_power(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_power_info_t *power = WITH_ROOM(amdsmi_power_info_t);
    amdsmi_status_t status = SENSOR(device, get_power_info, power);
    uint64_t watts = power->current_socket_power;
    if (!watts || watts >= NO_READING)
        watts = power->average_socket_power;
    return deliver(status, METRIC_GPU_POWER, watts, 1000, output, why);
}

static gpu_answer ask_shader_clock(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_clk_info_t *clock = WITH_ROOM(amdsmi_clk_info_t);
    amdsmi_status_t status = SENSOR(device, get_clock_info, AMDSMI_CLK_TYPE_GFX, clock);
    return deliver(status, METRIC_GPU_SM_CLOCK, clock->clk, 1, output, why);
}

static gpu_answer ask_memory_clock(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_clk_info_t *clock = WITH_ROOM(amdsmi_clk_info_t);
    amdsmi_status_t status = SENSOR(device, get_clock_info, AMDSMI_CLK_TYPE_MEM, clock);
    return deliver(status, METRIC_GPU_MEMORY_CLOCK, clock->clk, 1, output, why);
}

/* The driver has 16 bits each for limits on power, on current, on temperature, and for others. */
static gpu_answer ask_throttle(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_gpu_metrics_t *metrics = WITH_ROOM(amdsmi_gpu_metrics_t);
    amdsmi_status_t status = SENSOR(device, get_gpu_metrics_info, metrics);
    uint64_t limits = metrics->indep_throttle_status;
    uint64_t bits = (limits & UINT32_MAX ? THROTTLE_POWER : 0) |
                    (limits >> 32 & UINT16_MAX ? THROTTLE_THERMAL : 0) |
                    (limits >> 48 ? THROTTLE_HARDWARE : 0);
    return deliver(status, METRIC_GPU_THROTTLE, limits == UINT64_MAX ? limits : bits, 1, output,
                   why);
}

static gpu_answer ask_memory(const gpu_device *device, gpu_output *output, failure *why) {
    uint64_t used = 0, total = 0;
    amdsmi_status_t status =
        CALL(get_gpu_memory_total, device->handle, AMDSMI_MEM_TYPE_VRAM, &total);
    status =
        status ? status : CALL(get_gpu_memory_usage, device->handle, AMDSMI_MEM_TYPE_VRAM, &used);
    if (!status && (!total || total > INT64_MAX || used > total))
        return GPU_UNSUPPORTED;
    if (!status) {
        output->put(output, METRIC_GPU_MEMORY, 0, (int64_t)used);
        output->put(output, METRIC_GPU_MEMORY_TOTAL, 0, (int64_t)total);
    }
    return answer_of(status, why);
}

static gpu_answer ask_processes(const gpu_device *device, gpu_output *output, failure *why) {
    amdsmi_proc_info_t *processes = allocate(MAX_PROCESSES, sizeof *processes);
    uint32_t count = MAX_PROCESSES;
    amdsmi_status_t status = CALL(get_gpu_process_list, device->handle, &count, processes);
    if (status == AMDSMI_STATUS_OUT_OF_RESOURCES) /* it has filled the list, and counted all */
        status = AMDSMI_STATUS_SUCCESS;
    for (uint32_t i = 0; !status && i < count && i < MAX_PROCESSES; i++) {
        int64_t bytes = (int64_t)processes[i].memory_usage.vram_mem;
        if (processes[i].pid && bytes > 0)
            output->put(output, METRIC_PROCESS_GPU_MEMORY, (int)processes[i].pid, bytes);
    }
    free(processes);
    return answer_of(status, why);
}

static const gpu_query queries[] = {
    {"use", MONITOR_GPU, false, ask_use},
    {"temperature", MONITOR_GPU, false, ask_temperature},
    {"power", MONITOR_GPU, false, ask_power},
    {"shader clock", MONITOR_GPU, false, ask_shader_clock},
    {"memory clock", MONITOR_GPU, false, ask_memory_clock},
    {"throttling", MONITOR_GPU, false, ask_throttle},
    {"memory", MONITOR_GPU_MEMORY, false, ask_memory},
    {"process memory", MONITOR_GPU_MEMORY, true, ask_processes},
};

const gpu_vendor amd_smi_vendor = {open_smi, queries, COUNT_OF(queries), rocm_is_present};

#else

static bool open_smi(gpu_devices *devices, failure *why) {
    (void)devices;
    return fail(why, "this gputape was built without AMD SMI: build it again where ROCm 7 is");
}

const gpu_vendor amd_smi_vendor = {.open = open_smi, .is_present = rocm_is_present};

#endif
