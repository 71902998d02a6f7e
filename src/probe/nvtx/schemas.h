/* The layouts of NVTX's extended payloads, as far as events and counters need them. */
#pragma once
#include "probe/nvtx/registry.h"
#include <nvtx3/nvToolsExtPayload.h>

#pragma GCC visibility push(hidden)

typedef struct {
    payload_kind kind;
    uint64_t bits;
} nvtx_number;

/* `type` is an entry type. PAYLOAD_NONE if that is no number, or `size` is too small for it. */
nvtx_number nvtx_read_number(uint64_t type, const void *bytes, size_t size);

enum { MAX_SCHEMA_FIELDS = 32 };

typedef struct {
    uint64_t type, flags, offset, size; /* a size of 0: up to a zero byte */
    name_id name;
} schema_field;

static inline bool field_fits(size_t size, const schema_field *field) {
    return field->offset < size && field->size <= size - field->offset;
}

/* The fields end before the first whose place depends on the data. */
typedef struct {
    registry_key key;
    name_id name;
    size_t field_count;
    schema_field fields[MAX_SCHEMA_FIELDS];
} nvtx_schema;

uint64_t nvtx_register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *given);
const nvtx_schema *nvtx_find_schema(nvtxDomainHandle_t domain, uint64_t id);

/* For schemas, counters and scopes that come without one. */
uint64_t nvtx_new_id(void);

#pragma GCC visibility pop
