#include "probe/cuda/install.h"

#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/hooks.h"
#include "probe/cuda/windows.h"
#include "probe/quick_exit.h"

static bool attach_cupti(failure *why) {
    if (guest_needs_cupti_alone(why) || !cupti_load(why))
        return false;
    CUptiResult result = calls_subscribe();
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return fail(why, "another profiler had CUPTI first");
    return result == CUPTI_SUCCESS ||
           fail(why, "CUPTI answers %s; gputape doctor checks why", cupti_result_text(result));
}

installation install(void) {
    /* Not on the stack, where the originals would be taken for the job's pointers. */
    static redirection all[MAX_DRIVER_CALLS + MAX_GUEST_REDIRECTIONS + 1];
    failure why;
    if (!driver_load(&why)) {
        probe_note("no GPU work is recorded: %s", why.text);
        return (installation){0};
    }
    installation done = {.has_cupti = attach_cupti(&why)};
    size_t count = hooks_list(all);
    if (done.has_cupti) {
        count += guest_list(all + count);
        all[count++] = quick_exit_redirection();
    }
    done.has_hooks = redirect(all, count);
    if (done.has_cupti && done.has_hooks)
        guest_expect_copies();
    else if (done.has_cupti)
        windows_keep_open("this system does not let gputape hook the driver or share CUPTI with "
                          "another profiler");
    else if (done.has_hooks && driver_can_do_without_cupti())
        probe_note("every launch is logged, but GPU times are estimated from samples: %s",
                   why.text);
    else
        probe_note("no GPU work is timed: %s", why.text);
    return done;
}
