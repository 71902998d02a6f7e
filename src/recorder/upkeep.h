/* What a live recorder does for its session's folder. */
#pragma once
#include "recorder/state.h"

/* Corrects the count of what the rings hold, and takes back idle memory if that is much. Comes
 * before a commit, so that chunks which are still free have not been needed for a whole pass. */
void upkeep_room(recorder *rec);

/* Puts the folder back if /dev/shm was cleared, as logind does when its user logs out. The files
 * live on without their names, so it gets links to the recorder's descriptors. */
void upkeep_folder(recorder *rec, int control_file, int launcher_file);
