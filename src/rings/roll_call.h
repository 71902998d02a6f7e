/* Each process of a job connects once to a local socket that is named after the tape, and sends
 * nothing. So one that cannot open the session, such as another user's, is still counted. For one
 * that can, the connection keeps its exit status, however soon its parent reaps it (Linux 6.16). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

void roll_call_absent(const char *tape, const char *share);
void roll_call_present(const char *tape, const char *share, uint64_t token); /* of its channel */

typedef struct {
    uint64_t token; /* 0: absent */
    int pidfd;      /* -1: none */
} roll_call_answer;

int roll_call_listen(const char *tape, const char *share); /* -1 on failure */
bool roll_call_next(int listener, roll_call_answer *answer);
