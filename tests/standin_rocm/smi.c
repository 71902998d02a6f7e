/* AMD SMI, for the GPUs of standin.h. The first answers like an MI300, the third like a Radeon.
 * STANDIN_SMI_INIT is the status that it starts with, and STANDIN_SMI_PID names a file with the pid
 * of a process that has GPU memory. */
#include "standin.h"

#include <amd_smi/amdsmi.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK AMDSMI_STATUS_SUCCESS
#define GPU(handle) ((unsigned)(uintptr_t)(handle)-1)
#define IS_RADEON(handle) (GPU(handle) == 2)

amdsmi_status_t amdsmi_init(uint64_t init_flags) {
    const char *status = getenv("STANDIN_SMI_INIT");
    return status                               ? (amdsmi_status_t)atoi(status)
           : init_flags == AMDSMI_INIT_AMD_GPUS ? OK
                                                : AMDSMI_STATUS_INVAL;
}

amdsmi_status_t amdsmi_get_socket_handles(uint32_t *socket_count,
                                          amdsmi_socket_handle *socket_handles) {
    *socket_count = 2;
    socket_handles[0] = (void *)1;
    socket_handles[1] = (void *)3;
    return OK;
}

amdsmi_status_t amdsmi_get_processor_handles(amdsmi_socket_handle socket_handle,
                                             uint32_t *processor_count,
                                             amdsmi_processor_handle *processor_handles) {
    *processor_count = IS_RADEON(socket_handle) ? 1 : 2;
    for (uint32_t i = 0; i < *processor_count; i++)
        processor_handles[i] = (void *)((uintptr_t)socket_handle + i);
    return OK;
}

amdsmi_status_t amdsmi_get_gpu_bdf_id(amdsmi_processor_handle processor_handle, uint64_t *bdfid) {
    *bdfid = PCI_BUS(GPU(processor_handle)) << 8 | PARTITION(GPU(processor_handle));
    return OK;
}

amdsmi_status_t amdsmi_get_gpu_kfd_info(amdsmi_processor_handle processor_handle,
                                        amdsmi_kfd_info_t *info) {
    *info = (amdsmi_kfd_info_t){.node_id = UINT32_MAX,
                                .current_partition_id = PARTITION(GPU(processor_handle))};
    return IS_RADEON(processor_handle) ? AMDSMI_STATUS_NOT_SUPPORTED : OK;
}

amdsmi_status_t amdsmi_get_gpu_asic_info(amdsmi_processor_handle processor_handle,
                                         amdsmi_asic_info_t *info) {
    uint64_t id = UNIQUE_ID(GPU(processor_handle));
    snprintf(info->market_name, sizeof info->market_name, MODEL);
    snprintf(info->asic_serial, sizeof info->asic_serial, "%016" PRIX64, id ? id : UINT64_MAX);
    return OK;
}

amdsmi_status_t amdsmi_get_gpu_activity(amdsmi_processor_handle processor_handle,
                                        amdsmi_engine_usage_t *info) {
    *info = (amdsmi_engine_usage_t){.gfx_activity = 87,
                                    .umc_activity = IS_RADEON(processor_handle) ? UINT16_MAX : 40};
    return OK;
}

amdsmi_status_t amdsmi_get_temp_metric(amdsmi_processor_handle processor_handle,
                                       amdsmi_temperature_type_t sensor_type,
                                       amdsmi_temperature_metric_t metric, int64_t *temperature) {
    bool edge = sensor_type == AMDSMI_TEMPERATURE_TYPE_EDGE;
    if (metric != AMDSMI_TEMP_CURRENT || (edge && !IS_RADEON(processor_handle)))
        return AMDSMI_STATUS_NOT_SUPPORTED;
    *temperature = edge ? 55 : 71;
    return OK;
}

amdsmi_status_t amdsmi_get_power_info(amdsmi_processor_handle processor_handle,
                                      amdsmi_power_info_t *info) {
    bool radeon = IS_RADEON(processor_handle);
    *info = (amdsmi_power_info_t){.current_socket_power = radeon ? UINT16_MAX : 650,
                                  .average_socket_power = radeon ? 290 : UINT16_MAX};
    return OK;
}

amdsmi_status_t amdsmi_get_clock_info(amdsmi_processor_handle processor_handle,
                                      amdsmi_clk_type_t clk_type, amdsmi_clk_info_t *info) {
    info->clk = clk_type == AMDSMI_CLK_TYPE_GFX ? 2100
                : IS_RADEON(processor_handle)   ? UINT32_MAX
                                                : 1300;
    return OK;
}

amdsmi_status_t amdsmi_get_gpu_metrics_info(amdsmi_processor_handle processor_handle,
                                            amdsmi_gpu_metrics_t *pgpu_metrics) {
    volatile size_t grown = sizeof *pgpu_metrics + 4096; /* as in a later release of this soname */
    memset(pgpu_metrics, 0xFF, grown);
    if (IS_RADEON(processor_handle))
        pgpu_metrics->indep_throttle_status = UINT64_C(1) << 36; /* the hot spot's temperature */
    return OK;
}

amdsmi_status_t amdsmi_get_gpu_memory_total(amdsmi_processor_handle processor_handle,
                                            amdsmi_memory_type_t mem_type, uint64_t *total) {
    *total = (uint64_t)(IS_RADEON(processor_handle) ? 24 : 96) << 30;
    return mem_type == AMDSMI_MEM_TYPE_VRAM ? OK : AMDSMI_STATUS_INVAL;
}

amdsmi_status_t amdsmi_get_gpu_memory_usage(amdsmi_processor_handle processor_handle,
                                            amdsmi_memory_type_t mem_type, uint64_t *used) {
    *used = (uint64_t)(GPU(processor_handle) + 1) << 30;
    return mem_type == AMDSMI_MEM_TYPE_VRAM ? OK : AMDSMI_STATUS_INVAL;
}

amdsmi_status_t amdsmi_get_gpu_process_list(amdsmi_processor_handle processor_handle,
                                            uint32_t *max_processes, amdsmi_proc_info_t *list) {
    const char *path = getenv("STANDIN_SMI_PID");
    FILE *file = path && IS_RADEON(processor_handle) ? fopen(path, "r") : NULL;
    char pid[16];
    *max_processes = file && fgets(pid, sizeof pid, file);
    if (*max_processes)
        *list = (amdsmi_proc_info_t){.pid = (uint32_t)atoi(pid), .memory_usage.vram_mem = 1 << 29};
    if (file)
        fclose(file);
    return OK;
}
