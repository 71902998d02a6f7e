#include "recorder/upkeep.h"

#include "recorder/session_folder.h"
#include "rings/room.h"
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void upkeep_room(recorder *rec) {
    control *shared = rec->joined.shared;
    int64_t booked = atomic_load(&shared->bytes_held), held = 0;
    bool is_much = booked > room_allowed(shared, ROOM_FOR_BACKLOG) / 4;
    LIST_EACH(job, rec->processes) {
        if ((*job)->token && is_much)
            view_trim(&(*job)->view);
        held += (*job)->token ? view_bytes(&(*job)->view) : 0;
    }
    atomic_fetch_add(&shared->bytes_held, (uint64_t)held - (uint64_t)booked);
}

static void restore_link(const session *joined, const char *name, int file) {
    char path[PATH_MAX + 16], self[16] = "", target[64];
    struct stat info;
    snprintf(path, sizeof path, "%s/%s", joined->path, name);
    if (file < 0 || lstat(path, &info) == 0)
        return;
    mkdir(joined->path, 0700);
    if (lstat(joined->path, &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
        readlink("/proc/self", self, sizeof self - 1) <= 0)
        return;
    joined->shared->folder_inode = info.st_ino;
    snprintf(target, sizeof target, "/proc/%s/fd/%d", self, file);
    (void)!symlink(target, path);
}

void upkeep_folder(recorder *rec, int control_file, int launcher_file) {
    if (!session_is_in_shared_memory(rec->joined.path))
        return;
    restore_link(&rec->joined, LAUNCHER_FILE, launcher_file);
    restore_link(&rec->joined, CONTROL_FILE, control_file);
}
