/* Another user of CUPTI in the job, such as torch.profiler.
 *
 * CUPTI takes one subscriber and one pair of buffer callbacks, and tells the first comer nothing
 * of a second. So the guest's calls are redirected here. It shares our subscription, and has the
 * activity records to itself for as long as it traces. */
#pragma once
#include "probe/cuda/api.h"
#include "probe/redirect.h"

#pragma GCC visibility push(hidden)

enum { MAX_GUEST_REDIRECTIONS = 16 };

/* A profiler that is already there with a copy of CUPTI cannot be shared with. */
bool guest_needs_cupti_alone(failure *why);

size_t guest_list(redirection *list);
/* One that opens a copy later, as Proton does, gets ours. */
void guest_expect_copies(void);

bool guest_wants(CUpti_CallbackDomain domain, CUpti_CallbackId id);
void guest_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

/* These three need the tracing lock. */
bool guest_has_come(void);
bool guest_is_tracing(void);
void guest_take_back_clock(void);

/* Ends the turn of a guest that has been quiet for a while. Takes the lock itself. */
void guest_see_off(void);

#pragma GCC visibility pop
