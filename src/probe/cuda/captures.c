#include "probe/cuda/captures.h"

#include "probe/cuda/callers.h"
#include "probe/cuda/contexts.h"
#include "probe/cuda/sampling.h"
#include "probe/ring.h"

READ_AT_EACH_LAUNCH _Atomic int32_t open_captures;

bool stream_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    own_calls++;
    bool known =
        stream != CU_STREAM_LEGACY && cuda.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS;
    own_calls--;
    return known && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A capture counts from before it begins, and what of ours began before that is waited for. */
void captures_announce(void) {
    open_captures++;
    sampling_await_switch();
    contexts_lock();
    contexts_unlock();
}

/* One that went wrong has ended too, unless the wrong thread or stream tried to end it. */
void captures_count(bool begins, CUresult result) {
    bool ended = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                 result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (begins ? result != CUDA_SUCCESS : ended)
        count_down(&open_captures);
}

/* What the stream's next node would depend on is the node that was just made. */
void captures_note_node(CUstream stream) {
    const control *joined = atomic_load(&probe.session);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *last = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    if (!joined || !joined->chosen.graph_scopes || !driver_can_do_without_cupti())
        return;
    own_calls++;
    CUresult result =
        cuda.cuStreamGetCaptureInfo_v3(stream, &status, NULL, NULL, &last, &edges, &count);
    own_calls--;
    if (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
        ring_write(thread_ring, RECORD_NODE, NAME_NONE, &(node_record){.id = (uintptr_t)*last},
                   sizeof(node_record));
}
