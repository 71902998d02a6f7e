/* Events, queries, and the writes that a stream makes when it gets to them. */
#include "driver_parts.h"

#include "base/memory.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

struct CUevent_st {
    _Atomic int64_t reached_at;
    CUcontext context;
};

typedef struct {
    _Atomic uint64_t *word;
    uint64_t value;
    int64_t at;
    CUcontext context;
} queued_write;

static pthread_mutex_t writes_lock = PTHREAD_MUTEX_INITIALIZER;
static queued_write writes[1 << 16];
static size_t write_count;

static CUresult state_at(int64_t moment, CUcontext context) {
    if (context && now_ns() >= context->fault_at)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    return now_ns() >= moment ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* What the probe does to a stream that is being captured would spoil the job's graph. */
static CUstream running_stream(CUstream handle) {
    CUstream stream = standin_driver.resolve(current_context(), handle);
    if (stream->capture)
        abort();
    return stream;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    *phEvent = calloc(1, sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    hEvent->reached_at = hCtx->idle_at;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    int64_t idle_at = running_stream(hStream)->idle_at, now = now_ns();
    hEvent->context = current_context();
    hEvent->reached_at = MAX(idle_at, now);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    (void)Flags;
    CUstream stream = running_stream(hStream);
    stream->idle_at = MAX(stream->idle_at, hEvent->reached_at);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return perform(CALL_WITH(cuEventSynchronize, hEvent), await, &hEvent->reached_at, NULL, NULL);
}

CUresult cuEventQuery(CUevent hEvent) {
    return state_at(hEvent->reached_at, hEvent->context);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = (float)(end->reached_at - start->reached_at) / MILLISECOND;
    return state_at(end->reached_at, end->context);
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream) {
    return state_at(running_stream(hStream)->idle_at, current_context());
}

static void make_due_writes(void) {
    size_t kept = 0;
    int64_t now = now_ns();
    for (const queued_write *each = writes; each < writes + write_count; each++) {
        if (each->at <= now && each->at < each->context->fault_at)
            *each->word = each->value;
        else if (each->at > now)
            writes[kept++] = *each;
    }
    write_count = kept;
}

static void *write_in_background(void *unused) {
    for (;; sleep_ns(MILLISECOND)) {
        pthread_mutex_lock(&writes_lock);
        make_due_writes();
        pthread_mutex_unlock(&writes_lock);
    }
    return unused;
}

static void start_writer(void) {
    pthread_t writer;
    if (!pthread_create(&writer, NULL, write_in_background, NULL))
        pthread_detach(writer);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) {
    if (flags != CU_STREAM_WRITE_VALUE_DEFAULT) /* cuda.h says so of this version */
        return CUDA_ERROR_NOT_SUPPORTED;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_writer);
    standin_driver.markers++;
    pthread_mutex_lock(&writes_lock);
    if (write_count < COUNT_OF(writes)) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        writes[write_count++] = (queued_write){(_Atomic uint64_t *)addr, value,
                                               running_stream(stream)->idle_at, current_context()};
    pthread_mutex_unlock(&writes_lock);
    return CUDA_SUCCESS;
}
