/* This process's part in a session: joining, leaving, fork and exit. */
#pragma once
#include "probe/probe.h"

/* The tape that is, or was last, joined. */
extern char joined_tape[PATH_MAX], joined_share[SHARE_BYTES];

/* Joins the tape's session, starting a recorder if it has none. A NULL tape is a new one, as
 * `options` (lines of "name=value") describe. */
bool probe_join(const char *tape, const char *options, failure *why);

/* Leaves a recording that its owner has ended, and says whether this process is in one. */
bool probe_is_member(void);
/* The tape that the environment names, unless its recording has ended; else NULL. */
const char *probe_inherited_tape(void);
/* Sets the environment, so that the GPU's driver and what this process starts join too. */
void probe_pass_on(const char *options);

/* Waits until the tape holds all that was published. With `leave`, first ends the recording for
 * all of its processes. */
bool probe_settle(bool leave, failure *why);

/* If the process loaded another copy of this library first, that copy's function; else NULL. */
void *first_copy_function(const char *name);
