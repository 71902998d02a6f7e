/* Another profiler in the job, which uses CUPTI as torch.profiler does. Built THROUGH_DLSYM, it
 * opens the CUPTI that STANDIN_GUEST_CUPTI names. Each stop prints what it got. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef THROUGH_DLSYM
#define FIND(function) \
    ((__typeof__(function) *)dlsym(dlopen(getenv("STANDIN_GUEST_CUPTI"), RTLD_NOW), #function))
#else
#define FIND(function) function
#endif
#define CUPTI(function, ...) (errors += FIND(function)(__VA_ARGS__) != CUPTI_SUCCESS)

enum { BUFFER_BYTES = 4096 };

static CUpti_SubscriberHandle subscriber;
static _Atomic int records, callbacks, errors;
static bool has_own_clock;
static uint64_t started;

static uint64_t read_clock(void) {
    return (uint64_t)(has_own_clock ? now_ns() + 1000 * SECOND : clock_ns(CLOCK_REALTIME));
}

static void lend(uint8_t **memory, size_t *size, size_t *most_records) {
    *memory = memset(malloc(BUFFER_BYTES), 0xAB, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void on_delivery(CUcontext context, uint32_t stream, uint8_t *memory, size_t size,
                        size_t used) {
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         FIND(cuptiActivityGetNextRecord)(memory, used, &record) == CUPTI_SUCCESS; records++) {
        const CUpti_ActivityKernel10 *kernel = (const void *)record;
        errors += kernel->start + SECOND < started || kernel->end > read_clock() + SECOND;
    }
    free(memory);
}

static void on_callback(void *count, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    bool wanted =
        domain == CUPTI_CB_DOMAIN_DRIVER_API && (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel ||
                                                 id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx);
    errors += !wanted;
    *(_Atomic int *)count +=
        wanted && ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT;
}

void guest_use_own_clock(void) {
    has_own_clock = true;
    CUPTI(cuptiActivityRegisterTimestampCallback, read_clock);
}

void guest_start(void) {
    started = read_clock();
    CUPTI(cuptiSubscribe, &subscriber, on_callback, &callbacks);
    CUPTI(cuptiEnableCallback, true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    CUPTI(cuptiEnableCallback, true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx);
    CUPTI(cuptiActivityRegisterCallbacks, lend, on_delivery);
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void guest_start_without_callback(void) {
    started = read_clock();
    CUPTI(cuptiSubscribe, &subscriber, NULL, NULL);
    CUPTI(cuptiActivityRegisterCallbacks, lend, on_delivery);
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle, CUpti_ActivityKind, void *);

void guest_start_with_second_calls(void) {
    started = read_clock();
    CUPTI(cuptiSubscribe_v2, &subscriber, on_callback, &callbacks, NULL);
    CUPTI(cuptiActivityRegisterCallbacks, lend, on_delivery);
    CUPTI(cuptiActivityEnable_v2, subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL);
}

static void call_cupti(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const void *data) {
    (void)unused, (void)data;
    CUPTI(cuptiEnableCallback, true, subscriber, domain, id);
}

void guest_call_cupti_from_callbacks(void) {
    CUPTI(cuptiSubscribe, &subscriber, call_cupti, NULL);
    CUPTI(cuptiEnableDomain, true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

void guest_stop(void) {
    CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    CUPTI(cuptiUnsubscribe, subscriber);
    printf("%d records, %d callbacks, %d errors\n", records, callbacks, errors);
    records = callbacks = errors = 0;
}

void guest_clean_up(void) {
    CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    puts("clean");
}

void guest_finalize(void) {
    FIND(cuptiFinalize)();
}
