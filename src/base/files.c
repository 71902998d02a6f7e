#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void folder_visit(int folder, void (*visit)(const char *name, void *context), void *context) {
    int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing) {
        file_close(own);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(entry->d_name, context);
    closedir(listing);
}

int64_t file_size(int file) {
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 ? status.st_size : 0;
}

bool file_is_removed(int file) {
    struct stat status;
    return fstat(file, &status) != 0 || !status.st_nlink;
}

void file_close(int file) {
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

bool file_write(int file, const void *bytes, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t step = pwrite(file, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (step < 0 && errno != EINTR)
            return false;
        done += step > 0 ? (size_t)step : 0;
    }
    return true;
}
