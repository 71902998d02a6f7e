#include "probe/cuda/places.h"

#include "base/uuid.h"
#include "probe/cuda/calls.h"
#include <string.h>

/* As NVML spells it, so that readings and work meet on one device however they are numbered. */
static void spell_uuid(device_identity *device, const CUuuid *uuid) {
    spell_uuid_digits(stpcpy(device->uuid, strstr(device->model, "MIG") ? "MIG" : "GPU"),
                      uuid->bytes);
}

static device_limits limits_of(CUdevice device) {
    device_limits limits = {0};
#define READ(member, NAME) \
    (cuda.cuDeviceGetAttribute(&limits.member, CU_DEVICE_ATTRIBUTE_##NAME, device) == CUDA_SUCCESS)
    bool known = READ(major, COMPUTE_CAPABILITY_MAJOR) && READ(minor, COMPUTE_CAPABILITY_MINOR) &&
                 READ(multiprocessors, MULTIPROCESSOR_COUNT) &&
                 READ(threads, MAX_THREADS_PER_MULTIPROCESSOR) &&
                 READ(registers, MAX_REGISTERS_PER_MULTIPROCESSOR) &&
                 READ(shared, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) &&
                 READ(shared_reserved, RESERVED_SHARED_MEMORY_PER_BLOCK);
#undef READ
    return known ? limits : (device_limits){0};
}

uint8_t device_index(uint32_t ordinal) {
    channel *shared = atomic_load(&probe.shared);
    if (!shared || ordinal >= MAX_DEVICES)
        return NO_DEVICE;
    device_identity *entry = &shared->devices[ordinal];
    if (atomic_load(&entry->known))
        return (uint8_t)ordinal;
    device_identity found = {0};
    CUuuid uuid;
    if (cuda.cuDeviceGetUuid_v2(&uuid, (CUdevice)ordinal) != CUDA_SUCCESS)
        return NO_DEVICE;
    cuda.cuDeviceGetName(found.model, sizeof found.model, (CUdevice)ordinal);
    spell_uuid(&found, &uuid);
    found.limits = limits_of((CUdevice)ordinal);
    pthread_mutex_lock(&probe.lock);
    if (!atomic_load(&entry->known)) {
        memcpy(entry->uuid, found.uuid, sizeof found.uuid);
        memcpy(entry->model, found.model, sizeof found.model);
        entry->limits = found.limits;
        atomic_store(&entry->known, true);
    }
    pthread_mutex_unlock(&probe.lock);
    return (uint8_t)ordinal;
}

uint8_t device_of(CUcontext context) {
    uint32_t ordinal = 0;
    return cuda.cuptiGetDeviceId(context, &ordinal) == CUPTI_SUCCESS ? device_index(ordinal)
                                                                     : NO_DEVICE;
}

/* The driver's own ids run ahead of CUPTI's by the streams that it makes for itself: on an H100 by
 * none for the first default stream, and by one after that. */
int32_t stream_id_of(CUcontext context, CUstream stream, int32_t known) {
    static int32_t drivers_lead = 1;
    unsigned long long of_driver = 0;
    uint32_t of_cupti = 0;
    bool per_thread = stream == CU_STREAM_PER_THREAD, is_legacy = stream == CU_STREAM_LEGACY;
    bool has_id = known == NO_STREAM && cuda.cuStreamGetId(stream, &of_driver) == CUDA_SUCCESS;
    if (!subscriber || cuda.cuptiGetStreamIdEx(context, per_thread || is_legacy ? NULL : stream,
                                               per_thread, &of_cupti) != CUPTI_SUCCESS)
        return has_id ? (int32_t)of_driver - (is_legacy ? 0 : drivers_lead) : known;
    if (has_id && !is_legacy)
        drivers_lead = (int32_t)(of_driver - of_cupti);
    return (int32_t)of_cupti;
}
