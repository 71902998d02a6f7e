/* The stand-in CUPTI's subscriber, and its tie to the driver. */
#include "cupti_parts.h"

#include <dlfcn.h>

enum { IDS = 1024 };

driver_table *driver;

static struct CUpti_Subscriber_st {
    _Atomic CUpti_CallbackFunc callback;
    void *argument;
    _Atomic bool enabled[CUPTI_CB_DOMAIN_SIZE][IDS];
} only;

static void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    CUpti_CallbackFunc callback = only.callback;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
        sampling_see_module(((const CUpti_ResourceData *)data)->resourceDescriptor);
    if (callback && only.enabled[domain][id])
        callback(only.argument, domain, id, data);
}

static void see_launch(const gpu_work *work, CUcontext context) {
    record_launch(work, context);
    sampling_see_launch(work, context);
    meters_see_launch(work);
}

static const driver_tool tool = {dispatch, see_launch};

CUptiResult attach(void) {
    if (!driver) {
        __typeof__(cuGetExportTable) *get_table =
            dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable");
        get_table((const void **)&driver, &(CUuuid){0});
    }
    const driver_tool *served = NULL;
    return atomic_compare_exchange_strong(&driver->tool, &served, &tool) || served == &tool
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata) {
    if (attach() != CUPTI_SUCCESS || only.callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    only.argument = userdata;
    only.callback = callback;
    driver->has_subscriber = true;
    *subscriber = &only;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams) {
    (void)pParams;
    return cuptiSubscribe(subscriber, callback, userdata);
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    if (subscriber != &only || !only.callback || domain >= CUPTI_CB_DOMAIN_SIZE || cbid >= IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    only.enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
    CUptiResult result = CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 0; id < IDS; id++)
        result = cuptiEnableCallback(enable, subscriber, domain, id);
    return result;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber) {
    CUptiResult result = CUPTI_SUCCESS;
    for (CUpti_CallbackDomain domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        result = cuptiEnableDomain(enable, subscriber, domain);
    return result;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    CUptiResult result = cuptiEnableAllDomains(false, subscriber);
    if (result == CUPTI_SUCCESS)
        only.callback = NULL;
    return result;
}

CUptiResult cuptiFinalize(void) {
    cuptiUnsubscribe(&only);
    if (driver) {
        driver->has_subscriber = false;
        driver->detaches++;
        driver->unsafe_detaches += driver->calling_threads || driver->captures ||
                                   driver->has_pending_update || !driver->is_idle();
        driver->last_correlation = 0;
        driver->traces_copies = false;
    }
    reset_activity();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    const char *chosen = getenv("STANDIN_CUPTI_VERSION");
    *version = chosen ? (uint32_t)strtoul(chosen, NULL, 10) : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    *str = result ? "CUPTI_ERROR_OF_THE_STAND_IN" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId) {
    *nodeId = node->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    *deviceId = context->ordinal;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream,
                               uint32_t *streamId) {
    *streamId = driver->resolve(context, perThreadStream ? CU_STREAM_PER_THREAD : stream)->id;
    return *streamId ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_STREAM;
}
