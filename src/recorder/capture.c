#include "recorder/capture.h"

#include "recorder/session_folder.h"
#include "tape/shares.h"

static bool ask_share(const char *tape, const char *share, int64_t until, window_request *made) {
    session joined;
    if (!session_open(&joined, tape, share))
        return false;
    bool is_here = session_is_of_this_boot(joined.shared) && session_is_in_place(&joined);
    if (is_here) {
        session_ask_for_window(joined.shared, until);
        if (!made->asked++)
            snprintf(made->share, sizeof made->share, "%s", share);
    }
    session_close(&joined);
    return is_here;
}

window_request ask_tape_for_window(const char *tape, int64_t until) {
    window_request made = {0};
    name_list shares = tape_shares(tape);
    ask_share(tape, "", until, &made);
    LIST_EACH(share, shares)
        made.elsewhere += !ask_share(tape, share->text, until, &made);
    LIST_FREE(shares);
    return made;
}
