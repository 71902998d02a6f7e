/* How a process that cannot open the session, such as one of another user, is still counted. It
 * connects to a local socket that is named after the tape; nothing is sent either way. */
#pragma once
#include <stdint.h>

void absence_report(const char *tape, const char *share);

int absence_listen(const char *tape, const char *share); /* -1 on failure */
/* Of those reported since the last call. */
uint32_t absence_count(int listener);
