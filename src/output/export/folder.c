#include "output/export/folder.h"

#include "base/hash.h"
#include "base/map.h"
#include "output/scratch.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Puts in the hashes of the listed files and of their folders. */
static void read_list(int folder, map *listed) {
    int file = openat(folder, EXPORT_FILE_LIST, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *list = file >= 0 ? fdopen(file, "r") : NULL;
    if (!list)
        return;
    map_put(listed, hash_text(EXPORT_FILE_LIST), 1);
    for (char line[PATH_MAX]; fgets(line, sizeof line, list);)
        for (size_t i = 0; line[i]; i++)
            if (line[i] == '/' || line[i] == '\n')
                map_put(listed, hash_bytes(line, i), 1);
    fclose(list);
}

/* Left by an export that was killed, or the one that is being written. */
static bool is_draft(const FTSENT *entry) {
    char list[PATH_MAX + sizeof EXPORT_FILE_LIST];
    snprintf(list, sizeof list, "%s/" EXPORT_FILE_LIST, entry->fts_path);
    return entry->fts_level == 1 && entry->fts_info == FTS_D &&
           !strncmp(entry->fts_name, SCRATCH_PREFIX, strlen(SCRATCH_PREFIX)) &&
           access(list, F_OK) == 0;
}

static bool holds_only_an_export(const export_folder *out, failure *why) {
    map listed = {0};
    read_list(out->folder, &listed);
    char root[PATH_MAX];
    FTS *walk = realpath(out->path, root)
                    ? fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL)
                    : NULL;
    bool good = walk || fail(why, "cannot read %s: %m", out->path);
    for (FTSENT *entry; good && (entry = fts_read(walk));) {
        if (!entry->fts_level || entry->fts_info == FTS_DP)
            continue;
        const char *name = entry->fts_path + (root[1] ? strlen(root) : 0) + 1;
        if (is_draft(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if ((entry->fts_info != FTS_F && entry->fts_info != FTS_D) ||
                 !map_get(&listed, hash_text(name)))
            good = fail(why, "%s holds %s, which is no part of an export: choose a new folder",
                        out->path, name);
    }
    if (walk)
        fts_close(walk);
    map_free(&listed);
    return good;
}

static bool take_folder(export_folder *out, failure *why) {
    out->folder = open(out->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (out->folder < 0 && errno == ENOTDIR)
        return fail(why, "%s is a file, and the files of this export need a folder", out->path);
    if (out->folder < 0)
        return fail(why, "cannot write %s: %m", out->path);
    if (flock(out->folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return fail(why, "another export is writing to %s: give each a folder of its own",
                    out->path);
    return holds_only_an_export(out, why);
}

bool folder_open(export_folder *out, const char *path, failure *why) {
    *out = (export_folder){path, .folder = -1, .draft = -1};
    bool made = mkdir(path, 0777) == 0;
    if (!made && errno != EEXIST)
        return fail(why, "cannot make the folder %s: %m", path);
    if (!take_folder(out, why) || !(out->draft_path = scratch_make(path, made, why)))
        return folder_close(out, false, why);
    out->draft = open(out->draft_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int list = openat(out->draft, EXPORT_FILE_LIST, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (list >= 0 && (out->list = fdopen(list, "w")))
        return true;
    fail(why, "cannot write in %s: %m", path);
    return folder_close(out, false, why);
}

bool folder_expect(export_folder *out, const char *file, failure *why) {
    char folder[PATH_MAX];
    for (const char *slash = file; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - file), file);
        if (mkdirat(out->draft, folder, 0777) && errno != EEXIST)
            return fail(why, "cannot write in %s: %m", out->path);
    }
    fprintf(out->list, "%s\n", file);
    return true;
}

/* All but the list, the entry `except`, and the folder's own two. */
static bool move_entries(int from, int to, const char *except) {
    struct dirent **entries = NULL;
    int count = scandirat(from, ".", &entries, NULL, NULL);
    bool good = count >= 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (good && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            strcmp(name, except) != 0 && strcmp(name, EXPORT_FILE_LIST) != 0)
            good = renameat(from, name, to, name) == 0;
        free(entries[i]);
    }
    free(entries);
    return good;
}

static bool publish(export_folder *out, failure *why) {
    if (fflush(out->list) || ferror(out->list) || mkdirat(out->draft, "old", 0700))
        return fail(why, "cannot write in %s: %m", out->path);
    if (!holds_only_an_export(out, why))
        return false;
    scratch_hold_signals();
    int old = openat(out->draft, "old", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool good = (old >= 0 && (!unlinkat(out->folder, EXPORT_FILE_LIST, 0) || errno == ENOENT) &&
                 move_entries(out->folder, old, strrchr(out->draft_path, '/') + 1) &&
                 move_entries(out->draft, out->folder, "old") &&
                 !renameat(out->draft, EXPORT_FILE_LIST, out->folder, EXPORT_FILE_LIST)) ||
                fail(why, "cannot put the files in place in %s: %m", out->path);
    close(old);
    return good;
}

bool folder_close(export_folder *out, bool complete, failure *why) {
    bool good = complete && publish(out, why);
    if (out->list)
        fclose(out->list);
    if (out->draft >= 0)
        close(out->draft);
    if (out->draft_path)
        scratch_remove();
    if (out->folder >= 0)
        close(out->folder);
    return good;
}
