/* The recorder: moves a session's rings into its tape. */
#pragma once
#include "base/error.h"

typedef struct {
    const char *tape;  /* an absolute path */
    const char *share; /* empty unless ranks share the tape */
    /* For what is said on stderr; the caller frees the result. NULL leaves names as linked. */
    char *(*readable_name)(const char *kernel);
    int roll_call; /* from roll_call_listen */
} recorder_config;

/* Records until every process of the session has ended, then removes the session. */
bool recorder_run(recorder_config config, failure *why);

/* Brings the tape up to date: asks its recorder to, or else recovers the rings that a dead one
 * left. Nothing to do is success. */
bool recorder_catch_up(const char *tape, failure *why);
bool recorder_catch_up_share(const char *tape, const char *share, failure *why); /* only that one */

/* A live recorder restores a session that was cleared from shared memory; this waits for that.
 * False if a recorder has the tape and its session is still out of reach. */
bool recorder_await_session(const char *tape, const char *share);
