/* NVTX's extensions: their slots, and the events that bring their name in a payload. */
#define NVTX_NO_IMPL
#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/attributes.h"
#include "probe/membership.h"
#include "probe/names.h"
#include "probe/nvtx/counters.h"
#include "probe/nvtx/events.h"
#include "probe/nvtx/schemas.h"
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define NVTX_EXT_TYPES_GUARD
#include <nvtx3/nvtxDetail/nvtxExtTypes.h>

enum { MAX_TEXT_BYTES = 1024, ROLE_FLAGS = 3 << 10 };

/* NCCL carries this version, and ends some of its ranges with nvtxRangePopPayload. What is used
 * here is the same in both. */
enum { OLDEST_PAYLOAD_COMPATID = 0x0103 };

typedef struct {
    nvtxEventAttributes_t attributes;
    char text[MAX_TEXT_BYTES];
} payload_event;

static void take_message(payload_event *event, const schema_field *field, const char *bytes,
                         size_t room) {
    nvtxEventAttributes_t *attributes = &event->attributes;
    bool is_text = field->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING ||
                   field->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
    if (field->type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE) {
        attributes->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        memcpy(&attributes->message, bytes, sizeof attributes->message);
    } else if (is_text) {
        const char *text = bytes;
        size_t length = field->size ? field->size : room;
        if (field->flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) {
            memcpy(&text, bytes, sizeof text);
            length = MAX_TEXT_BYTES;
        }
        snprintf(event->text, sizeof event->text, "%.*s", (int)MIN(length, MAX_TEXT_BYTES - 1),
                 checked_name(text));
        attributes->messageType = NVTX_MESSAGE_TYPE_ASCII;
        attributes->message.ascii = event->text;
    }
}

static void take_payload(payload_event *event, const nvtx_schema *schema,
                         const nvtxPayloadData_t *data) {
    nvtxEventAttributes_t *attributes = &event->attributes;
    if (schema->name && !attributes->messageType) {
        attributes->messageType = NVTX_MESSAGE_TYPE_ASCII;
        attributes->message.ascii = name_text(schema->name);
    }
    for (size_t i = 0; data->payload && i < schema->field_count; i++) {
        const schema_field *field = &schema->fields[i];
        if (!field_fits(data->size, field))
            continue;
        const char *bytes = (const char *)data->payload + field->offset;
        if ((field->flags & ROLE_FLAGS) == NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) {
            take_message(event, field, bytes, data->size - field->offset);
        } else if (field->type == NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY && field->size) {
            memcpy(&attributes->category, bytes, sizeof attributes->category);
        } else if (field->type == NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB && field->size) {
            attributes->colorType = NVTX_COLOR_ARGB;
            memcpy(&attributes->color, bytes, sizeof attributes->color);
        }
    }
}

static const nvtxEventAttributes_t *event_of(nvtxDomainHandle_t domain,
                                             const nvtxPayloadData_t *data, size_t count,
                                             payload_event *event) {
    event->attributes = (nvtxEventAttributes_t){0};
    for (size_t i = 0; gputape_is_recording() && data && i < count; i++) {
        const nvtx_schema *schema = nvtx_find_schema(domain, data[i].schemaId);
        if (schema)
            take_payload(event, schema, &data[i]);
    }
    return &event->attributes;
}

static void mark(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count) {
    payload_event event;
    nvtx_mark(domain, event_of(domain, data, count, &event));
}

static int push(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count) {
    payload_event event;
    return nvtx_push(domain, event_of(domain, data, count, &event));
}

static int pop(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count) {
    (void)data, (void)count;
    return nvtx_pop(domain);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count) {
    payload_event event;
    return nvtx_start(domain, event_of(domain, data, count, &event));
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t range, const nvtxPayloadData_t *data,
                size_t count) {
    (void)data, (void)count;
    nvtx_end(domain, range);
}

/* Always, since programs ask once and a recording may begin later. */
static uint8_t is_enabled(nvtxDomainHandle_t domain) {
    (void)domain;
    return true;
}

static void note_deferred(void) {
    static _Atomic uint32_t noted_epoch;
    uint32_t epoch = atomic_load(&probe.epoch);
    if (epoch && atomic_exchange(&noted_epoch, epoch) != epoch)
        probe_note("NVTX events and counters that bring their own timestamps are not recorded");
}

static void submit_event(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count) {
    (void)domain, (void)data, (void)count;
    note_deferred();
}

static void submit_batch(nvtxDomainHandle_t domain, const void *batch) {
    (void)domain, (void)batch;
    note_deferred();
}

#define SLOT(name, function) [NVTX3EXT_CBID_nvtx##name] = (NvtxFunctionPointer)function

static const NvtxFunctionPointer payload_slots[] = {
    SLOT(PayloadSchemaRegister, nvtx_register_schema),
    SLOT(MarkPayload, mark),
    SLOT(RangePushPayload, push),
    SLOT(RangePopPayload, pop),
    SLOT(RangeStartPayload, start),
    SLOT(RangeEndPayload, end),
    SLOT(DomainIsEnabled, is_enabled),
    SLOT(EventSubmit, submit_event),
    SLOT(EventBatchSubmit, submit_batch),
};

static const NvtxFunctionPointer counter_slots[] = {
    SLOT(CounterRegister, nvtx_register_counter),
    SLOT(CounterSampleInt64, nvtx_sample_int),
    SLOT(CounterSampleFloat64, nvtx_sample_double),
    SLOT(CounterSample, nvtx_sample_group),
    SLOT(CounterSampleNoValue, nvtx_sample_without_value),
    SLOT(CounterBatchSubmit, submit_batch),
};

static int fill(const nvtxExtModuleSegment_t *segment, const NvtxFunctionPointer *slots,
                size_t count) {
    for (size_t i = 0; i < count && i < segment->slotCount; i++)
        if (slots[i])
            segment->functionSlots[i] = (intptr_t)slots[i];
    return true;
}

/* Another compatibility id means other signatures. Such a module is left without functions, but is
 * not refused: NVTX would then report every domain as disabled. */
GPUTAPE_API int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module) {
    NvtxExtInitializeInjectionFunc_t first = first_copy_function(__func__);
    if (first)
        return first(module);
    if (!module->segmentsCount)
        return true;
    if (module->moduleId == NVTX_EXT_PAYLOAD_MODULEID &&
        module->compatId >= OLDEST_PAYLOAD_COMPATID &&
        module->compatId <= NVTX_EXT_PAYLOAD_COMPATID)
        return fill(module->segments, payload_slots, COUNT_OF(payload_slots));
    if (module->moduleId == NVTX_EXT_COUNTERS_MODULEID &&
        module->compatId == NVTX_EXT_COUNTERS_COMPATID)
        return fill(module->segments, counter_slots, COUNT_OF(counter_slots));
    return true;
}
