/* Finding a recording when the environment does not name it: it was cleared, or comes from a fork
 * server that is older than the recording. */
#pragma once
#include "rings/session.h"

/* Opens the session that was started for this process or for its nearest ancestor. */
bool session_open_of_ancestor(session *opened);
