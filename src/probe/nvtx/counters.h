/* NVTX's counters, with the signatures of its functions. */
#pragma once
#include <nvtx3/nvToolsExtCounters.h>

uint64_t nvtx_register_counter(nvtxDomainHandle_t domain, const nvtxCounterAttr_t *given);
void nvtx_sample_int(nvtxDomainHandle_t domain, uint64_t id, int64_t value);
void nvtx_sample_double(nvtxDomainHandle_t domain, uint64_t id, double value);
void nvtx_sample_group(nvtxDomainHandle_t domain, uint64_t id, const void *values, size_t size);
void nvtx_sample_without_value(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason);
