#include "recorder/session_folder.h"

#include "base/files.h"
#include "base/kernel_file.h"
#include "tape/folder.h"
#include "tape/origin.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A user's id and 16 hex digits: a tape's default name has the same prefix. */
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define SESSION_PATTERN SHARED_MEMORY "/" SESSION_PREFIX "[0-9]*-" HEX_4 HEX_4 HEX_4 HEX_4 "*"

enum { LEAST_SHARED_MEMORY = 4 << 20 };

bool create_requested_tape(request *asked, failure *why) {
    char path[PATH_MAX], stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime(&now));
    if (asked->output[0])
        memcpy(path, asked->output, sizeof path);
    else
        snprintf(path, sizeof path, "gputape-%s-%d.tape", stamp, getpid());
    if (!tape_create(path, why))
        return false;
    /* Now, since whoever records into the tape later cannot know who made it. */
    int folder = tape_open_folder(path, why);
    origin_stamp(folder);
    file_close(folder);
    return realpath(path, asked->output) || fail(why, "cannot find %s: %s", path, strerror(errno));
}

static void remove_file(const char *name, void *folder) {
    if (strcmp(name, CONTROL_FILE) != 0)
        unlinkat(*(int *)folder, name, 0);
}

/* The control file goes last: while it is there, a report can finish what a killed recorder began.
 */
static void empty_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    folder_visit(folder, remove_file, &folder);
    unlinkat(folder, CONTROL_FILE, 0);
    file_close(folder);
}

void remove_folder(const char *path) {
    empty_folder(path);
    rmdir(path);
}

void discard_new_tape(const char *tape, bool existed) {
    (existed ? empty_folder : remove_folder)(tape);
}

static uint64_t inode_of(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? info.st_ino : 0;
}

bool session_is_in_place(const session *opened) {
    return inode_of(opened->path) == opened->shared->folder_inode;
}

bool session_is_of(const session *opened, const char *tape) {
    char path[PATH_MAX];
    const char *share = opened->shared->chosen.share;
    bool in_shared_memory =
        session_path(tape, share, false, path) && strcmp(path, opened->path) == 0;
    return in_shared_memory || (session_path(tape, share, true, path) &&
                                inode_of(path) == opened->shared->folder_inode);
}

void session_touch(const session *opened) {
    utimensat(AT_FDCWD, opened->path, NULL, 0);
}

void session_remove_if_defunct(const char *path) {
    char file[PATH_MAX + 16];
    struct stat info;
    snprintf(file, sizeof file, "%s/" CONTROL_FILE, path);
    if (session_is_in_shared_memory(path) && lstat(path, &info) == 0 && info.st_uid == geteuid() &&
        lstat(file, &info) == 0 && stat(file, &info) != 0 && errno == ENOENT)
        empty_folder(path);
    rmdir(path);
}

size_t sessions_visit(void (*visit)(const char *path)) {
    glob_t found;
    if (glob(SESSION_PATTERN, GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

void session_count_neighbours(const session *opened) {
    if (session_is_in_shared_memory(opened->path))
        atomic_store(&opened->shared->session_count, sessions_visit(NULL));
}

static int64_t file_system_bytes(const char *path) {
    struct statvfs space;
    bool has_size = statvfs(path, &space) == 0 && space.f_blocks;
    return has_size ? (int64_t)(space.f_blocks * space.f_frsize) : INT64_MAX;
}

static bool shared_memory_will_do(void) {
    struct statvfs space;
    return access(SHARED_MEMORY, W_OK) == 0 && statvfs(SHARED_MEMORY, &space) == 0 &&
           space.f_bavail * space.f_frsize >= LEAST_SHARED_MEMORY;
}

void read_boot_id(char id[40]) {
    memset(id, 0, 40);
    kernel_file_read("/proc/sys/kernel/random", "boot_id", id, 40);
}

static bool write_new_file(const char *folder, const char *name, const void *bytes, size_t size) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && file_write(file, bytes, size, 0);
    file_close(file);
    return written;
}

static bool lock_launcher_file(const char *folder, int *lock) {
    session draft = {0};
    snprintf(draft.path, sizeof draft.path, "%.*s", PATH_MAX - 1, folder);
    return (*lock = session_lock(&draft, LAUNCHER_FILE, LOCK_EX)) >= 0;
}

static bool create(session *created, const char *tape, const settings *chosen,
                   const process_identity *root, int *lock, failure *why) {
    control fresh = {
        .layout = SESSION_LAYOUT, .chosen = *chosen, .use_tsc = ticks_can_use_tsc(), .root = *root};
    snprintf(fresh.tape, sizeof fresh.tape, "%s", tape);
    gethostname(fresh.host, sizeof fresh.host - 1);
    read_boot_id(fresh.boot_id);
    fresh.began = ticks_pair(fresh.use_tsc);

    /* Made under another name, so that nobody finds half a session. */
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!session_path(tape, chosen->share, chosen->rings_in_tape || !shared_memory_will_do(), path))
        return fail(why, "cannot find %s: %s", tape, strerror(errno));
    session_remove_if_defunct(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    bool made = mkdtemp(draft) && (fresh.folder_inode = inode_of(draft)) &&
                (fresh.file_system_bytes = file_system_bytes(draft)) &&
                write_new_file(draft, CONTROL_FILE, &fresh, sizeof fresh) &&
                write_new_file(draft, LAUNCHER_FILE, "", 0) &&
                (!lock || lock_launcher_file(draft, lock)) && rename(draft, path) == 0;
    int error = made ? EACCES : errno;
    if (!made)
        remove_folder(draft);
    if (!session_open_at(created, path))
        return fail(why, "cannot make rings in %s: %s", path, strerror(error));
    session_count_neighbours(created);
    return true;
}

bool session_create(session *created, const char *tape, const settings *chosen,
                    const process_identity *root, failure *why) {
    return create(created, tape, chosen, root, NULL, why);
}

bool session_create_for_launcher(session *created, const char *tape, const settings *chosen,
                                 int *lock, failure *why) {
    return create(created, tape, chosen, &(process_identity){0}, lock, why);
}

bool session_is_of_this_boot(const control *shared) {
    char boot_id[sizeof shared->boot_id];
    read_boot_id(boot_id);
    return memcmp(boot_id, shared->boot_id, sizeof boot_id) == 0;
}
