#define NVTX_NO_IMPL
#include "probe/nvtx/events.h"

#include "probe/annotate.h"
#include "probe/attributes.h"
#include "probe/names.h"
#include "probe/nvtx/schemas.h"
#include "probe/ranges.h"
#include "probe/reserve.h"
#include "probe/ring.h"
#include <string.h>

/* A string's handle is its name's id with this bit set. Python's nvtx registers every message, so
 * those past the share of passing names get a copy of their own, and the handle points to that. */
enum { HANDLE_IS_ID = 1, MAX_COPIED_BYTES = 64 << 20 };

static char *copies;

static void map_copies(void) {
    copies = reserve_memory(MAX_COPIED_BYTES);
}

/* At an even address; NULL past the limit. */
static char *lasting_copy(const char *text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic size_t used;
    pthread_once(&once, map_copies);
    size_t length = strlen(text), size = (name_stored_length(length) + 2) & ~(size_t)1;
    size_t at = atomic_fetch_add(&used, size);
    if (!copies || at + size > MAX_COPIED_BYTES)
        return NULL;
    name_copy(copies + at, text, length);
    return copies + at;
}

nvtxStringHandle_t nvtx_register_string(nvtxDomainHandle_t domain, const char *text) {
    (void)domain;
    name_id id = name_if_room(text);
    char *copy = id == NAME_INLINE ? lasting_copy(text) : NULL;
    if (copy)
        return (nvtxStringHandle_t)copy;
    return (nvtxStringHandle_t)(uintptr_t)((id == NAME_INLINE ? NAME_LOST : id) | HANDLE_IS_ID);
}

/* NAME_NONE for a message that is not registered under an id. */
static name_id message_id(int32_t type, nvtxMessageValue_t message) {
    uintptr_t handle = type == NVTX_MESSAGE_TYPE_REGISTERED ? (uintptr_t)message.registered : 0;
    return handle & HANDLE_IS_ID ? (name_id)handle - HANDLE_IS_ID : NAME_NONE;
}

const char *nvtx_message_text(int32_t type, nvtxMessageValue_t message) {
    name_id id = message_id(type, message);
    if (id)
        return id == NAME_LOST ? "(name lost)" : name_text(id);
    switch (type) {
    case NVTX_MESSAGE_TYPE_ASCII:
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return checked_name(message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return checked_name(gputape_utf8(message.unicode));
    default:
        return "(unnamed)";
    }
}

static nvtx_number payload_of(const nvtxEventAttributes_t *event) {
    static const uint8_t entry_types[] = {
        [NVTX_PAYLOAD_TYPE_UNSIGNED_INT64] = NVTX_PAYLOAD_ENTRY_TYPE_UINT64,
        [NVTX_PAYLOAD_TYPE_INT64] = NVTX_PAYLOAD_ENTRY_TYPE_INT64,
        [NVTX_PAYLOAD_TYPE_DOUBLE] = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE,
        [NVTX_PAYLOAD_TYPE_UNSIGNED_INT32] = NVTX_PAYLOAD_ENTRY_TYPE_UINT32,
        [NVTX_PAYLOAD_TYPE_INT32] = NVTX_PAYLOAD_ENTRY_TYPE_INT32,
        [NVTX_PAYLOAD_TYPE_FLOAT] = NVTX_PAYLOAD_ENTRY_TYPE_FLOAT,
    };
    uint32_t type = (uint32_t)event->payloadType;
    if (type == NVTX_PAYLOAD_UNKNOWN || type >= sizeof entry_types)
        return (nvtx_number){0};
    return nvtx_read_number(entry_types[type], &event->payload, sizeof event->payload);
}

static void record_event(record_type type, nvtxDomainHandle_t domain,
                         const nvtxEventAttributes_t *event, uint64_t range) {
    static const nvtxEventAttributes_t none;
    if (!event) {
        probe_count(MISUSED_BAD_ARGUMENT, 1);
        event = &none;
    }
    nvtx_number payload = payload_of(event);
    annotation details = {.domain = domain_id(domain),
                          .stack = domain ? domain_id(domain) : STACK_NVTX,
                          .color = event->colorType == NVTX_COLOR_ARGB ? event->color : 0,
                          .category = event->category,
                          .payload_kind = payload.kind,
                          .payload = payload.bits,
                          .id = range};
    name_id name = message_id(event->messageType, event->message);
    if (name)
        annotate_id(type, name, &details);
    else
        annotate(type, nvtx_message_text(event->messageType, event->message), &details);
}

void nvtx_mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    if (gputape_is_recording())
        record_event(RECORD_MARK, domain, event, 0);
}

int nvtx_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    if (gputape_is_recording())
        record_event(RECORD_STYLED_PUSH, domain, event, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

int nvtx_pop(nvtxDomainHandle_t domain) {
    if (gputape_is_recording())
        ring_write_plain(RECORD_POP, domain ? domain_id(domain) : STACK_NVTX);
    return NVTX_NO_PUSH_POP_TRACKING;
}

nvtxRangeId_t nvtx_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    uint64_t range = gputape_is_recording() ? range_new_handle() : 0;
    if (range)
        record_event(RECORD_RANGE_BEGIN, domain, event, range);
    return range;
}

void nvtx_end(nvtxDomainHandle_t domain, nvtxRangeId_t range) {
    (void)domain;
    if (gputape_is_recording() && range_can_end(range))
        annotate_id(RECORD_RANGE_END, NAME_NONE, &(annotation){.id = range});
}
