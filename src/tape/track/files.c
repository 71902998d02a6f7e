#include "tape/track/files.h"

#include "base/numbers.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const endings[] = {[FILE_HEAD] = "head",
                                      [FILE_LIVE] = "live",
                                      [FILE_SEGMENT] = "segment",
                                      [FILE_SUMMARY] = "summary",
                                      [FILE_TOTALS] = "totals"};

bool track_name_is_valid(const char *name) {
    size_t length =
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    return length && length <= TRACK_MAX_NAME && !name[length];
}

file_name track_file_name(const track_id *track, track_file_type type, int64_t number) {
    file_name name;
    if (type == FILE_HEAD || type == FILE_TOTALS)
        snprintf(name.text, sizeof name.text, "%.*s.%s", TRACK_MAX_NAME, track->name.text,
                 endings[type]);
    else
        snprintf(name.text, sizeof name.text, "%.*s.%0*" PRId64 ".%s", TRACK_MAX_NAME,
                 track->name.text, type == FILE_LIVE ? 1 : 8, number, endings[type]);
    return name;
}

/* The inverse of track_file_name, for the files that a track cannot do without. */
static bool parse_name(const char *name, track_id *track, track_file_type *type, int64_t *number) {
    snprintf(track->name.text, sizeof track->name.text, "%s", name);
    char *dot = strrchr(track->name.text, '.');
    if (!dot)
        return false;
    *dot = 0;
    for (*type = FILE_HEAD; *type < FILE_SUMMARY && strcmp(dot + 1, endings[*type]) != 0;)
        ++*type;
    *number = 0;
    if (*type != FILE_HEAD && (dot = strrchr(track->name.text, '.'))) {
        *dot = 0;
        *number = strtoll(dot + 1, NULL, 10);
    }
    return *number >= 0 && *number <= INT32_MAX && track_name_is_valid(track->name.text) &&
           strcmp(name, track_file_name(track, *type, *number).text) == 0;
}

int track_open(const track_id *track, track_file_type type, int64_t number, int flags) {
    if ((flags & O_ACCMODE) != O_RDONLY)
        flags |= O_NOFOLLOW;
    int file = openat(track->folder, track_file_name(track, type, number).text,
                      flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
    struct stat status;
    if (file >= 0 && (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))) {
        close(file);
        errno = EINVAL;
        return -1;
    }
    return file;
}

void track_remove(const track_id *track, track_file_type type, int64_t number) {
    int error = errno;
    unlinkat(track->folder, track_file_name(track, type, number).text, 0);
    errno = error;
}

bool track_create(const track_id *track, track_file_type type, int64_t number,
                  const byte_list *content) {
    int file = track_open(track, type, number, O_WRONLY | O_CREAT | O_TRUNC);
    bool written = file >= 0 && file_write(file, content->items, content->count, 0);
    /* Network file systems report a full disk only when the file is closed. */
    if (file >= 0 && close(file) != 0)
        written = false;
    if (!written)
        track_remove(track, type, number);
    return written;
}

typedef struct {
    const track_id *track;
    track_file_type type;
    number_list found;
} number_search;

static void collect_number(const char *name, void *context) {
    number_search *search = context;
    const char *wanted = search->track->name.text;
    track_id track;
    track_file_type type;
    int64_t number;
    if (strncmp(name, wanted, strlen(wanted)) == 0 && parse_name(name, &track, &type, &number) &&
        type == search->type && strcmp(track.name.text, wanted) == 0)
        *LIST_PUSH(search->found) = number;
}

number_list track_list(const track_id *track, track_file_type type) {
    number_search search = {track, type, {0}};
    folder_visit(track->folder, collect_number, &search);
    LIST_SORT(search.found, by_int64);
    return search.found;
}

static void collect_track(const char *name, void *context) {
    name_list *tracks = context;
    track_id track;
    track_file_type type;
    int64_t number;
    if (parse_name(name, &track, &type, &number))
        *LIST_PUSH(*tracks) = track.name;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

name_list folder_tracks(int folder) {
    name_list tracks = {0};
    folder_visit(folder, collect_track, &tracks);
    LIST_SORT(tracks, compare_names);
    size_t kept = 0;
    LIST_EACH(name, tracks)
        if (!kept || compare_names(name, &tracks.items[kept - 1]))
            tracks.items[kept++] = *name;
    tracks.count = kept;
    return tracks;
}

bool file_read(int file, int64_t size, byte_list *out) {
    int64_t present = file_size(file);
    size_t wanted = (size_t)(size < present ? size : present);
    out->count = 0;
    LIST_RESERVE(*out, wanted + 1);
    for (ssize_t step = 1; step && out->count < wanted;) {
        step = pread(file, out->items + out->count, wanted - out->count, (off_t)out->count);
        if (step < 0 && errno != EINTR)
            return false;
        out->count += step > 0 ? (size_t)step : 0;
    }
    return true;
}
