#define NVTX_NO_IMPL
#include "probe/nvtx/counters.h"

#include "base/numbers.h"
#include "probe/annotate.h"
#include "probe/attributes.h"
#include "probe/names.h"
#include "probe/nvtx/events.h"
#include "probe/nvtx/schemas.h"
#include <stdio.h>

enum { MAX_COUNTER_NAME = 1024 };

typedef struct {
    registry_key key;
    name_id name;
    uint64_t schema;
} counter;

static registry counters;

uint64_t nvtx_register_counter(nvtxDomainHandle_t domain, const nvtxCounterAttr_t *given) {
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
    char name[MAX_COUNTER_NAME];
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

void nvtx_sample_int(nvtxDomainHandle_t domain, uint64_t id, int64_t value) {
    sample_number(domain, id, (nvtx_number){PAYLOAD_INT, (uint64_t)value});
}

void nvtx_sample_double(nvtxDomainHandle_t domain, uint64_t id, double value) {
    sample_number(domain, id, (nvtx_number){PAYLOAD_DOUBLE, double_to_bits(value)});
}

void nvtx_sample_group(nvtxDomainHandle_t domain, uint64_t id, const void *values, size_t size) {
    const counter *sampled = counter_to_record(domain, id);
    if (!sampled || !values)
        return;
    record_sample(sampled, NAME_NONE, nvtx_read_number(sampled->schema, values, size));
    const nvtx_schema *schema = nvtx_find_schema(domain, sampled->schema);
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        const schema_field *field = &schema->fields[i];
        if (!field->flags && field_fits(size, field))
            record_sample(
                sampled, field->name,
                nvtx_read_number(field->type, (const char *)values + field->offset, field->size));
    }
}

void nvtx_sample_without_value(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason) {
    if (reason == NVTX_COUNTER_SAMPLE_ZERO)
        nvtx_sample_int(domain, id, 0);
}
