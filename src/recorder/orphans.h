/* Rings whose recorder died, and whose tape nobody has read since. */
#pragma once

/* Recovers those in shared memory into their tapes, and in the end removes those that it cannot. */
void clear_orphaned_sessions(void);
