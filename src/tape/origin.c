#include "tape/origin.h"

#include "tape/folder.h"
#include "tape/track/files.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ORIGIN_FILE "origin"

/* False for a tape that others could have changed. */
static bool describe(int folder, file_name *stamp) {
    struct stat tape, format;
    if (fstat(folder, &tape) || fstatat(folder, FORMAT_FILE, &format, AT_SYMLINK_NOFOLLOW))
        return false;
    snprintf(stamp->text, sizeof stamp->text, "%ju %ju %jd.%09ld\n", (uintmax_t)tape.st_ino,
             (uintmax_t)format.st_ino, (intmax_t)format.st_ctim.tv_sec, format.st_ctim.tv_nsec);
    return tape.st_uid == geteuid() && !(tape.st_mode & (S_IWGRP | S_IWOTH));
}

void origin_stamp(int folder) {
    file_name stamp;
    int file = describe(folder, &stamp)
                   ? openat(folder, ORIGIN_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                   : -1;
    if (file >= 0 && !file_write(file, stamp.text, strlen(stamp.text), 0))
        unlinkat(folder, ORIGIN_FILE, 0);
    file_close(file);
}

bool origin_is_here(int folder) {
    file_name wanted, found = {""};
    int file = openat(folder, ORIGIN_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool here = file >= 0 && pread(file, found.text, sizeof found.text - 1, 0) > 0 &&
                describe(folder, &wanted) && !strcmp(found.text, wanted.text);
    file_close(file);
    return here;
}
