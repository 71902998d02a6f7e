/* A job that knows only NVTX. */
#include "job.h"
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <pthread.h>

#define EVENT(...)                                               \
    &(nvtxEventAttributes_t) {                                   \
        NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, __VA_ARGS__ \
    }
#define NAMED(text) .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = (text)
#define REGISTERED(handle) \
    .messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = (handle)

static void *end_range(void *range) {
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void forms(void) {
    CHECK(nvtxRangePushA("push") == NVTX_NO_PUSH_POP_TRACKING);
    nvtxRangePushW(L"w\u00efde");
    nvtxRangePushEx(EVENT(NAMED("ex"), .colorType = NVTX_COLOR_ARGB, .color = 0xFF010203));
    for (int i = 0; i < 3; i++)
        CHECK(nvtxRangePop() == NVTX_NO_PUSH_POP_TRACKING);
    nvtxRangeId_t first = nvtxRangeStartA("start"), second = nvtxRangeStartW(L"start wide");
    nvtxRangeEnd(first);
    nvtxRangeEnd(nvtxRangeStartEx(EVENT(NAMED("start ex"))));
    pthread_t ender;
    CHECK(pthread_create(&ender, NULL, end_range, &second) == 0 && pthread_join(ender, NULL) == 0);
    nvtxMarkA("mark");
    nvtxMarkW(L"mark");
    nvtxMarkEx(EVENT(.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = L"mark"));
}

static void domains(void) {
    nvtxDomainHandle_t left = nvtxDomainCreateA("left"), right = nvtxDomainCreateW(L"right");
    nvtxDomainNameCategoryA(left, 1, "of left");
    nvtxDomainNameCategoryW(right, 1, L"of right");
    nvtxDomainRangePushEx(left, EVENT(1, REGISTERED(nvtxDomainRegisterStringA(left, "short"))));
    nvtxDomainRangePushEx(right, EVENT(1, REGISTERED(nvtxDomainRegisterStringW(right, L"long"))));
    nvtxDomainRangePop(left);
    nvtxDomainRangeEnd(left, nvtxDomainRangeStartEx(left, EVENT(NAMED("range"))));
    nvtxDomainDestroy(left);
    nvtxDomainRangePop(right);
    nvtxDomainRangePushEx(NULL, EVENT(NAMED("default")));
    nvtxRangePop();
}

static void payloads(void) {
#define MARK(TYPE, member, value)                                                        \
    do {                                                                                 \
        nvtxEventAttributes_t event = *EVENT(NAMED(#member), .payload.ullValue = ~0ULL); \
        event.payloadType = NVTX_PAYLOAD_TYPE_##TYPE;                                    \
        event.payload.member = value;                                                    \
        nvtxMarkEx(&event);                                                              \
    } while (0)
    MARK(UNSIGNED_INT64, ullValue, 1ULL << 63);
    MARK(INT64, llValue, -(1LL << 40));
    MARK(DOUBLE, dValue, 0.5);
    MARK(UNSIGNED_INT32, uiValue, 1U << 31);
    MARK(INT32, iValue, -7);
    MARK(FLOAT, fValue, -1.5F);
}

static void resources(void) {
    nvtxNameOsThreadA((uint32_t)pthread_self(), "by pthread");
    nvtxNameOsThreadW(12345, L"by tid");
    nvtxNameCategoryW(2, L"category");
    nvtxNameCuDeviceA(0, "driver device");
    nvtxNameCudaDeviceW(1, L"runtime device");
    nvtxNameCuContextA((CUcontext)16, "context");
    nvtxNameCuEventW((CUevent)32, L"driver event");
    nvtxNameCudaEventA((cudaEvent_t)48, "runtime event");
    nvtxNameCuStreamA(NULL, "untraced stream");
    nvtxDomainResourceDestroy(nvtxDomainResourceCreate(
        NULL, &(nvtxResourceAttributes_t){.identifierType = NVTX_RESOURCE_TYPE_CUDART_EVENT,
                                          .identifier.ullValue = 64,
                                          NAMED("resource")}));
}

static uint64_t schema_of(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t *entries) {
    return nvtxPayloadSchemaRegister(
        domain, &(nvtxPayloadSchemaAttr_t){.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES,
                                           .entries = entries});
}

static void extensions(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("lib");
    CHECK(nvtxDomainIsEnabled(domain));
    struct {
        uint8_t rank;
        const char *name;
        uint32_t color;
    } call = {3, "pointed", 0xFF0000FF};
    const nvtxPayloadSchemaEntry_t call_entries[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT8},
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER,
         .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB},
        {0}};
    const nvtxPayloadSchemaEntry_t text_entries[] = {
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE,
         .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
         .arrayOrUnionDetail = 4},
        {0}};
    nvtxPayloadData_t data = {schema_of(domain, call_entries), sizeof call, &call};
    nvtxPayloadData_t text = {schema_of(domain, text_entries), 4, "heldover"};
    nvtxRangePushPayload(domain, &data, 1);
    nvtxDomainRangePop(domain);
    nvtxDomainRangePushEx(domain, EVENT(NAMED("as NCCL does"), .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                                        .reserved0 = 1, .payload.ullValue = (uintptr_t)&data));
    nvtxRangePopPayload(domain, &data, 1);
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &text, 1), NULL, 0);
    data.size = 12;
    nvtxMarkPayload(domain, &data, 1);

    struct {
        int16_t low;
        float high;
    } pair = {-2, 1.5F};
    const nvtxPayloadSchemaEntry_t pair_entries[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT16, .name = "low"},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_FLOAT, .name = "high"},
        {0}};
    uint64_t depth = nvtxCounterRegister(NULL, &(nvtxCounterAttr_t){.name = "depth"});
    uint64_t group = nvtxCounterRegister(
        domain, &(nvtxCounterAttr_t){.name = "pair", .schemaId = schema_of(domain, pair_entries)});
    nvtxCounterSampleInt64(NULL, depth, -4);
    nvtxCounterSampleFloat64(NULL, depth, 8.5);
    nvtxCounterSampleNoValue(NULL, depth, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
    nvtxCounterSample(domain, group, &pair, sizeof pair);
    nvtxCounterBatchSubmit(domain, &(nvtxCounterBatch_t){.counterId = group});
}

static void many_strings(void) {
    for (int i = 0; i < 40000; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", i);
        nvtxStringHandle_t handle = nvtxDomainRegisterStringA(NULL, name);
        name[0] = '!';
        nvtxMarkEx(EVENT(REGISTERED(handle)));
    }
}

static void misuse(void) {
    nvtxMarkA(NULL);
    nvtxMarkW(NULL);
    nvtxMarkEx(EVENT(REGISTERED(NULL)));
    nvtxMarkEx(NULL);
    nvtxDomainResourceCreate(NULL, NULL);
    nvtxCounterSampleInt64(NULL, 5, 1);
    nvtxRangeEnd(UINT64_MAX);
    nvtxRangeEnd(0);
    nvtxRangePop();
}

JOB(SCENARIO(forms), SCENARIO(domains), SCENARIO(payloads), SCENARIO(resources),
    SCENARIO(extensions), SCENARIO(many_strings), SCENARIO(misuse))
