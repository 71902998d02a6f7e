#define NVTX_NO_IMPL
#include "probe/nvtx/schemas.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "probe/names.h"
#include "probe/nvtx/events.h"
#include <string.h>

typedef struct {
    uint8_t size, kind;
} entry_type;

#define ENTRY(TYPE, c_type, KIND) \
    [NVTX_PAYLOAD_ENTRY_TYPE_##TYPE] = {sizeof(c_type), PAYLOAD_##KIND}
// clang-format off
static const entry_type entry_types[] = {
    ENTRY(CHAR, char, INT),            ENTRY(UCHAR, char, UINT),
    ENTRY(SHORT, short, INT),          ENTRY(USHORT, short, UINT),
    ENTRY(INT, int, INT),              ENTRY(UINT, int, UINT),
    ENTRY(LONG, long, INT),            ENTRY(ULONG, long, UINT),
    ENTRY(LONGLONG, long long, INT),   ENTRY(ULONGLONG, long long, UINT),
    ENTRY(INT8, int8_t, INT),          ENTRY(UINT8, int8_t, UINT),
    ENTRY(INT16, int16_t, INT),        ENTRY(UINT16, int16_t, UINT),
    ENTRY(INT32, int32_t, INT),        ENTRY(UINT32, int32_t, UINT),
    ENTRY(INT64, int64_t, INT),        ENTRY(UINT64, int64_t, UINT),
    ENTRY(FLOAT, float, DOUBLE),       ENTRY(DOUBLE, double, DOUBLE),
    ENTRY(FLOAT32, float, DOUBLE),     ENTRY(FLOAT64, double, DOUBLE),
    ENTRY(SIZE, size_t, UINT),         ENTRY(ADDRESS, void *, NONE),
    ENTRY(BYTE, char, NONE),           ENTRY(SCOPE_ID, uint64_t, NONE),
    ENTRY(CATEGORY, uint32_t, NONE),   ENTRY(COLOR_ARGB, uint32_t, NONE),
    ENTRY(PID_UINT32, uint32_t, NONE), ENTRY(PID_UINT64, uint64_t, NONE),
    ENTRY(TID_UINT32, uint32_t, NONE), ENTRY(TID_UINT64, uint64_t, NONE),
    ENTRY(CSTRING, char, NONE),        ENTRY(CSTRING_UTF8, char, NONE),
    ENTRY(NVTX_REGISTERED_STRING_HANDLE, void *, NONE),
};
// clang-format on

static registry schemas;

static entry_type type_of(uint64_t type) {
    return type < COUNT_OF(entry_types) ? entry_types[type] : (entry_type){0};
}

nvtx_number nvtx_read_number(uint64_t type, const void *bytes, size_t size) {
    entry_type number = type_of(type);
    if (!number.kind || !bytes || size < number.size)
        return (nvtx_number){0};
    union {
        uint64_t bits; /* NVTX runs on little-endian machines only */
        float single;
    } value = {0};
    memcpy(&value, bytes, number.size);
    uint64_t sign = number.kind == PAYLOAD_INT ? UINT64_C(1) << (number.size * 8 - 1) : 0;
    if (number.kind == PAYLOAD_DOUBLE && number.size == sizeof(float))
        return (nvtx_number){PAYLOAD_DOUBLE, double_to_bits(value.single)};
    return (nvtx_number){number.kind, (value.bits ^ sign) - sign};
}

uint64_t nvtx_new_id(void) {
    static _Atomic uint64_t next = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
    return next++;
}

/* 0 where only the data, or a nested schema, can tell. */
static uint64_t size_of_entry(const nvtxPayloadSchemaEntry_t *entry, uint64_t element) {
    uint64_t array = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(entry->flags);
    if (entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER)
        return element;
    if (array && array != NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE)
        return 0;
    bool is_text = entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING ||
                   entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
    return array || is_text ? element * entry->arrayOrUnionDetail : element;
}

static void lay_out(nvtx_schema *schema, const nvtxPayloadSchemaAttr_t *given) {
    bool counted =
        given->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES && given->numEntries;
    size_t packing =
        given->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT ? given->packAlign : 0;
    uint64_t end = 0;
    bool end_is_known = true;
    for (size_t i = 0; i < MAX_SCHEMA_FIELDS && (!counted || i < given->numEntries); i++) {
        const nvtxPayloadSchemaEntry_t *entry = &given->entries[i];
        uint64_t element = entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER
                               ? sizeof(void *)
                               : type_of(entry->type).size;
        if (entry->type == NVTX_PAYLOAD_ENTRY_TYPE_INVALID ||
            (!entry->offset && !(end_is_known && element)))
            return;
        uint64_t align = packing && packing < element ? packing : element;
        schema_field field = {.type = entry->type,
                              .flags = entry->flags,
                              .offset =
                                  entry->offset ? entry->offset : (end + align - 1) / align * align,
                              .size = size_of_entry(entry, element),
                              .name = entry->name ? name_intern(entry->name) : NAME_NONE};
        schema->fields[schema->field_count++] = field;
        end = field.offset + field.size;
        end_is_known = field.size != 0;
    }
}

uint64_t nvtx_register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *given) {
    if (!given) {
        probe_count(MISUSED_BAD_ARGUMENT, 1);
        return 0;
    }
    uint64_t has = given->fieldMask;
    bool has_id = has & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID && given->schemaId;
    nvtx_schema schema = {.key = {has_id ? given->schemaId : nvtx_new_id(), domain_id(domain)}};
    if (has & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME && given->name)
        schema.name = name_intern(given->name);
    bool is_union =
        has & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE && given->type >= NVTX_PAYLOAD_SCHEMA_TYPE_UNION;
    if (has & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES && given->entries && !is_union)
        lay_out(&schema, given);
    registry_add(&schemas, &schema,
                 offsetof(nvtx_schema, fields) + schema.field_count * sizeof(schema_field));
    return schema.key.id;
}

const nvtx_schema *nvtx_find_schema(nvtxDomainHandle_t domain, uint64_t id) {
    return registry_find(&schemas, (registry_key){id, domain_id(domain)});
}
