/* Making and removing a tape's session. */
#pragma once
#include "recorder/request.h"
#include "rings/session.h"

/* `gputape run` holds a lock on this file for as long as it waits for the job. */
#define LAUNCHER_FILE "launcher"

/* Makes the tape that was asked for, and puts its absolute path in `asked->output`. */
bool create_requested_tape(request *asked, failure *why);

/* Undoes that while the tape is still empty. A folder that `existed` stays. */
void discard_new_tape(const char *tape, bool existed);

/* Opens the tape's session instead if another process has just made it. */
bool session_create(session *created, const char *tape, const settings *chosen,
                    const process_identity *root, failure *why);
/* It has no process yet, so a report would remove it: `lock` is held before anyone can find it. */
bool session_create_for_launcher(session *created, const char *tape, const settings *chosen,
                                 int *lock, failure *why);

/* False for a copy, and once the session has been removed. */
bool session_is_in_place(const session *opened);
/* False once the tape has been removed or moved. */
bool session_is_of(const session *opened, const char *tape);
bool session_is_of_this_boot(const control *shared);
/* Shows that the session is in use. */
void session_touch(const session *opened);

/* The recordings in shared memory divide its room among them. */
void session_count_neighbours(const session *opened);

/* Those in shared memory, of any user. Gives their number; `visit` may be NULL. */
size_t sessions_visit(void (*visit)(const char *path));
/* A killed recorder can leave an empty folder, or one with links to its descriptors. */
void session_remove_if_defunct(const char *path);

/* Removes a folder that holds only files. */
void remove_folder(const char *path);

void read_boot_id(char id[40]);
