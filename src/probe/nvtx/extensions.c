/* NVTX's extensions: events that bring their name in a payload, and counters. */
#define NVTX_NO_IMPL
#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/attributes.h"
#include "probe/membership.h"
#include "probe/names.h"
#include "probe/nvtx/events.h"
#include "probe/nvtx/schemas.h"
#include <nvtx3/nvToolsExtCounters.h>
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

static bool holds(size_t size, const schema_field *field) {
    return field->offset < size && field->size <= size - field->offset;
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
        if (!holds(data->size, field))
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

typedef struct {
    registry_key key;
    name_id name;
    uint64_t schema;
} counter;

static registry counters;

static uint64_t register_counter(nvtxDomainHandle_t domain, const nvtxCounterAttr_t *given) {
    if (!given) {
        probe_count(MISUSED_BAD_ARGUMENT, 1);
        return NVTX_COUNTER_ID_NONE;
    }
    counter added = {{given->counterId ? given->counterId : nvtx_new_id(), domain_id(domain)},
                     name_intern(given->name ? given->name : "(unnamed)"),
                     given->schemaId};
    registry_add(&counters, &added, sizeof added);
    return added.key.id;
}

/* NULL while nothing records. */
static const counter *counter_to_record(nvtxDomainHandle_t domain, uint64_t id) {
    if (!gputape_is_recording())
        return NULL;
    const counter *found = registry_find(&counters, (registry_key){id, domain_id(domain)});
    if (!found)
        probe_count(MISUSED_BAD_ARGUMENT, 1);
    return found;
}

/* Named "DOMAIN:COUNTER.FIELD", without the parts that it lacks. */
static void record_sample(const counter *sampled, name_id field, nvtx_number number) {
    if (!number.kind)
        return;
    name_id domain = sampled->key.domain;
    char name[MAX_TEXT_BYTES];
    snprintf(name, sizeof name, "%s%s%s%s%s", name_text(domain), domain ? ":" : "",
             name_text(sampled->name), field ? "." : "", name_text(field));
    double value = number.kind == PAYLOAD_INT    ? (double)(int64_t)number.bits
                   : number.kind == PAYLOAD_UINT ? (double)number.bits
                                                 : double_from_bits((int64_t)number.bits);
    annotate(RECORD_COUNTER, name, &(annotation){.payload = double_to_bits(value)});
}

static void sample_number(nvtxDomainHandle_t domain, uint64_t id, nvtx_number number) {
    const counter *sampled = counter_to_record(domain, id);
    if (sampled)
        record_sample(sampled, NAME_NONE, number);
}

static void sample_int(nvtxDomainHandle_t domain, uint64_t id, int64_t value) {
    sample_number(domain, id, (nvtx_number){PAYLOAD_INT, (uint64_t)value});
}

static void sample_double(nvtxDomainHandle_t domain, uint64_t id, double value) {
    sample_number(domain, id, (nvtx_number){PAYLOAD_DOUBLE, double_to_bits(value)});
}

static void sample_group(nvtxDomainHandle_t domain, uint64_t id, const void *values, size_t size) {
    const counter *sampled = counter_to_record(domain, id);
    if (!sampled || !values)
        return;
    record_sample(sampled, NAME_NONE, nvtx_read_number(sampled->schema, values, size));
    const nvtx_schema *schema = nvtx_find_schema(domain, sampled->schema);
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        const schema_field *field = &schema->fields[i];
        if (!field->flags && holds(size, field))
            record_sample(
                sampled, field->name,
                nvtx_read_number(field->type, (const char *)values + field->offset, field->size));
    }
}

static void sample_without_value(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason) {
    if (reason == NVTX_COUNTER_SAMPLE_ZERO)
        sample_int(domain, id, 0);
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
    SLOT(CounterRegister, register_counter),          SLOT(CounterSampleInt64, sample_int),
    SLOT(CounterSampleFloat64, sample_double),        SLOT(CounterSample, sample_group),
    SLOT(CounterSampleNoValue, sample_without_value), SLOT(CounterBatchSubmit, submit_batch),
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
