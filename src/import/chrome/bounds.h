/* When the host's calls allow GPU work to have run. */
#pragma once
#include "import/chrome/trace.h"

#define SKEW (10 * MILLISECOND) /* between the clocks of a host and its GPU */
#define DRIFT 100               /* their rates differ by one part in this, at most */

typedef LIST(const host_call *) call_list;
typedef LIST(trace_item *) item_refs;

typedef struct {
    const chrome_trace *trace;
    call_list device_waits;
    call_list *stream_waits; /* by queue */
} work_bounds;

/* A call that has lost a time is no evidence. */
static inline bool has_length(const chrome_trace *trace, const host_call *call) {
    return call && call_item(trace, call)->end > call_item(trace, call)->start;
}

work_bounds bounds_find(const chrome_trace *trace);
void bounds_free(work_bounds *self);

/* When the work had ended, at the latest; INT64_MAX if nothing tells. */
int64_t bounds_deadline(const work_bounds *self, const trace_item *work);

/* shifts.c: adds work that is out of its bounds, where the GPU's clock is not to blame. */
void bounds_find_shifted(const work_bounds *self, item_refs *shifted);
