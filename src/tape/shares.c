#include "tape/shares.h"

#include "base/clock.h"
#include "base/kernel_file.h"
#include "tape/folder.h"
#include "tape/origin.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARES_FOLDER "shares"
#define PATIENCE (20 * SECOND) /* for the rank that makes the tape to name its job */
#define OTHER_PATH "choose another path, or remove it"

/* O_EXCL is atomic between hosts too, where locks may not be. */
static bool write_new_line(const char *folder, const char *name, const char *line) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && dprintf(file, "%s\n", line) > 0;
    file_close(file);
    return written;
}

static bool read_whole_line(const char *folder, const char *name, char *line, size_t size) {
    char *end = kernel_file_read(folder, name, line, size) ? strchr(line, '\n') : NULL;
    if (end)
        *end = '\0';
    return end;
}

/* The rank that made `format` first names the job before anything else gets into the folder.
 * Opening the folder each time makes NFS look again. */
static bool await_job(const char *path, char *job, size_t size) {
    for (int64_t start = now_ns();; sleep_ns(2 * MILLISECOND)) {
        int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        name_list tracks = folder_tracks(folder);
        bool being_made = faccessat(folder, FORMAT_FILE, F_OK, 0) == 0 && !tracks.count;
        LIST_FREE(tracks);
        file_close(folder);
        if (read_whole_line(path, JOB_FILE, job, size))
            return true;
        if (!being_made || now_ns() - start > PATIENCE)
            return false;
    }
}

static bool open_to_others(const char *path, const char *job, failure *why) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    origin_stamp(folder);
    file_close(folder);
    return write_new_line(path, JOB_FILE, job) || fail(why, "cannot write to %s: %m", path);
}

static bool make_or_join(const char *path, const char *job, bool *made, failure *why) {
    *made = tape_create(path, why);
    if (*made)
        return open_to_others(path, job, why);
    char owner[512];
    return await_job(path, owner, sizeof owner) &&
           (strcmp(owner, job) == 0 ||
            fail(why, "%s holds the tape of another job (%s; this is %s): " OTHER_PATH, path, owner,
                 job));
}

bool tape_claim_share(const char *path, const char *job, const char *share, bool *made,
                      failure *why) {
    if (!make_or_join(path, job, made, why))
        return false;
    char folder[PATH_MAX + 16], host[HOST_NAME_MAX + 2] = "";
    snprintf(folder, sizeof folder, "%s/" SHARES_FOLDER, path);
    gethostname(host, HOST_NAME_MAX);
    if ((mkdir(folder, 0700) == 0 || errno == EEXIST) && write_new_line(folder, share, host))
        return true;
    if (errno != EEXIST)
        return fail(why, "cannot write to %s: %m", folder);
    bool named = read_whole_line(folder, share, host, sizeof host);
    return fail(
        why,
        "%s already has %s%s%s, from an earlier run or from a duplicate in this one: " OTHER_PATH,
        path, share, named ? " of host " : "", named ? host : "");
}

void tape_release_share(const char *path, const char *share) {
    char claim[PATH_MAX + NAME_MAX];
    snprintf(claim, sizeof claim, "%s/" SHARES_FOLDER "/%s", path, share);
    unlink(claim);
}

static void collect_share(const char *name, void *shares) {
    if (track_name_is_valid(name))
        snprintf(LIST_PUSH(*(name_list *)shares)->text, sizeof(file_name), "%s", name);
}

name_list tape_shares(const char *path) {
    char inside[PATH_MAX + 16];
    snprintf(inside, sizeof inside, "%s/" SHARES_FOLDER, path);
    name_list shares = {0};
    int folder = open(inside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder_visit(folder, collect_share, &shares);
    file_close(folder);
    return shares;
}

const char *share_of_track(const char *track) {
    const char *separator = strstr(track, SHARE_SEPARATOR);
    return separator ? separator + 1 : "";
}
