#include "probe/nvtx/forward.h"

#include "base/hash.h"
#include "probe/audience.h"
#include "probe/names.h"
#include "probe/nvtx/registry.h"
#include "probe/spawn.h"
#include "probe/thread_scratch.h"
#include "rings/environment.h"
#include <errno.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    registry_key key;
    nvtxDomainHandle_t domain;
    nvtxRangeId_t range;
} their_handles;

static registry domains, open_ranges;

bool is_forwarding_table(NvtxGetExportTableFunc_t get_table) {
    return get_table == NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable);
}

static nvtxDomainHandle_t their_domain(name_id name) {
    registry_key key = {.domain = name};
    const their_handles *known = name ? registry_find(&domains, key) : NULL;
    if (known || !name)
        return known ? known->domain : NULL;
    their_handles made = {key, nvtxDomainCreateA(name_text(name)), 0};
    registry_add(&domains, &made, sizeof made);
    return made.domain;
}

static nvtxEventAttributes_t their_event(const char *name, const annotation *details) {
    static const int32_t payload_types[] = {[PAYLOAD_NONE] = NVTX_PAYLOAD_UNKNOWN,
                                            [PAYLOAD_INT] = NVTX_PAYLOAD_TYPE_INT64,
                                            [PAYLOAD_UINT] = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                            [PAYLOAD_DOUBLE] = NVTX_PAYLOAD_TYPE_DOUBLE};
    return (nvtxEventAttributes_t){
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .category = details->category,
        .colorType = details->color ? NVTX_COLOR_ARGB : NVTX_COLOR_UNKNOWN,
        .color = details->color ? details->color | GPUTAPE_BLACK : 0,
        .payloadType = payload_types[details->payload_kind],
        .payload.ullValue = details->payload,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = name,
    };
}

static void push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    thread_scratch *scratch = own_scratch();
    if (!scratch || scratch->echoed_depth++ >= MAX_ECHOED_DEPTH)
        return;
    scratch->echoed_domains[scratch->echoed_depth - 1] = domain;
    domain ? nvtxDomainRangePushEx(domain, event) : nvtxRangePushEx(event);
}

/* A pop with no push stays here, where it cannot end a range of the program's own NVTX. */
static void pop(void) {
    thread_scratch *scratch = own_scratch();
    if (!scratch || !scratch->echoed_depth || --scratch->echoed_depth >= MAX_ECHOED_DEPTH)
        return;
    nvtxDomainHandle_t domain = scratch->echoed_domains[scratch->echoed_depth];
    domain ? nvtxDomainRangePop(domain) : nvtxRangePop();
}

static registry_key range_key(const char *title, uint64_t handle) {
    return handle ? (registry_key){handle, NAME_NONE}
                  : (registry_key){hash_text(title), NAME_INLINE};
}

static void end_theirs(const their_handles *open) {
    open->domain ? nvtxDomainRangeEnd(open->domain, open->range) : nvtxRangeEnd(open->range);
}

static void begin(registry_key key, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    if (registry_find(&open_ranges, key))
        return;
    their_handles open = {key, domain,
                          domain ? nvtxDomainRangeStartEx(domain, event) : nvtxRangeStartEx(event)};
    if (!registry_add(&open_ranges, &open, sizeof open))
        end_theirs(&open);
}

static void end(registry_key key) {
    their_handles *open = registry_take(&open_ranges, key);
    if (open)
        end_theirs(open);
    free(open);
}

static void pass_label(nvtxDomainHandle_t domain, const char *name, const annotation *details) {
    uint64_t id = details->id;
    if (details->type == LABEL_THREAD)
        nvtxNameOsThreadA((uint32_t)id, name);
    else if (details->type == LABEL_DEVICE)
        nvtxNameCuDeviceA((CUdevice)id, name);
    else if (details->type == LABEL_STREAM)
        nvtxNameCuStreamA((CUstream)(uintptr_t)id, name);
    else if (details->type == LABEL_EVENT)
        nvtxNameCuEventA((CUevent)(uintptr_t)id, name);
    else if (domain)
        nvtxDomainNameCategoryA(domain, (uint32_t)id, name);
    else
        nvtxNameCategoryA((uint32_t)id, name);
}

static void forward(record_type type, const char *name, const annotation *details) {
    int error = errno;
    nvtxDomainHandle_t domain = their_domain(details->domain);
    nvtxEventAttributes_t event = their_event(name, details);
    switch (type) {
    case RECORD_PUSH:
    case RECORD_STYLED_PUSH:
        push(domain, &event);
        break;
    case RECORD_POP:
        pop();
        break;
    case RECORD_RANGE_BEGIN:
        begin(range_key(name, details->id), domain, &event);
        break;
    case RECORD_RANGE_END:
        end(range_key(name, details->id));
        break;
    case RECORD_LABEL:
        pass_label(domain, name, details);
        break;
    default: /* counters and steps too, as marks with a payload */
        domain ? nvtxDomainMarkEx(domain, &event) : nvtxMarkEx(&event);
    }
    errno = error;
}

/* NVTX looks for a tool at its first call only, which may come before gputape_init. So where no
 * tool is named, the probe names itself as soon as it is loaded. */
__attribute__((constructor)) static void choose_direction(void) {
    int error = errno;
    const char *tool = secure_getenv(NVTX_INJECTION_VARIABLE);
    if (!tool || !*tool)
        setenv(NVTX_INJECTION_VARIABLE, probe_library_path(), true);
    else if (other_tool_in(NVTX_INJECTION_VARIABLE))
        audience_add(forward);
    errno = error;
}
