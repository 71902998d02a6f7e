#include "recorder/orphans.h"

#include "base/files.h"
#include "recorder/recorder.h"
#include "recorder/session_folder.h"
#include "tape/folder.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds since a recorder last touched the folder. A tape that seems gone may have been moved, or
 * be another container's; rings of another layout wait for a report by the gputape that made them.
 */
enum { RECOVER_AFTER = 60, LOST_TAPE_AFTER = 3600, GIVE_UP_AFTER = 24 * 3600 };

typedef struct {
    session folder;
    bool in_use;
} survey;

static void look_at_lock(const char *name, void *context) {
    survey *self = context;
    self->in_use |= !strcmp(name, FORMAT_FILE); /* a tape that happens to have such a name */
    int file = session_open_file(&self->folder, name);
    self->in_use |= file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0;
    file_close(file);
}

/* The recorder, `gputape run` and each process of the job hold a lock on a file there. */
static bool is_in_use(const char *path) {
    survey self = {0};
    snprintf(self.folder.path, sizeof self.folder.path, "%s", path);
    int folder = session_open_file(&self.folder, ".");
    folder_visit(folder, look_at_lock, &self);
    file_close(folder);
    return self.in_use;
}

/* False if its tape is not where it was. */
static bool recover(const session *old) {
    char tape[PATH_MAX], share[SHARE_BYTES];
    snprintf(tape, sizeof tape, "%.*s", PATH_MAX - 1, old->shared->tape);
    snprintf(share, sizeof share, "%.*s", SHARE_BYTES - 1, old->shared->chosen.share);
    failure why;
    bool has_tape = session_is_of(old, tape);
    if (has_tape)
        recorder_catch_up_share(tape, share, &why);
    return has_tape;
}

static void clear_if_orphaned(const char *path) {
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid())
        return;
    time_t age = time(NULL) - info.st_mtime;
    if (age < RECOVER_AFTER || is_in_use(path))
        return;
    session old;
    bool lost_tape = session_open_at(&old, path) && !recover(&old);
    session_close(&old);
    if (age >= (lost_tape ? LOST_TAPE_AFTER : GIVE_UP_AFTER))
        remove_folder(path);
    else
        session_remove_if_defunct(path);
}

void clear_orphaned_sessions(void) {
    sessions_visit(clear_if_orphaned);
}
