#include "base/paths.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8, REMOVAL_TRIES = 100 };

const char *temporary_folder(const char *otherwise) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : otherwise;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    /* Other threads may be adding files, until the folder itself is gone. */
    for (int i = 0; i < REMOVAL_TRIES && access(path, F_OK) == 0; i++)
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
