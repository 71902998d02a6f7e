/* Events that stand for all of a context's work so far. */
#include "standin.h"

#include <stdlib.h>

struct CUevent_st {
    int64_t reached_at;
};

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    *phEvent = calloc(1, sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    hEvent->reached_at = hCtx->idle_at;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent) {
    return now_ns() >= hEvent->reached_at ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

/* The events here need no current context. */
CUresult cuCtxPushCurrent(CUcontext ctx) {
    return ctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    *pctx = NULL;
    return CUDA_SUCCESS;
}
