/* The files of a track: their names, and whole reads and writes. Failures leave errno set. */
#pragma once
#include "base/files.h"
#include "tape/codec/bytes.h"

enum { TRACK_MAX_NAME = 200 };

typedef enum { FILE_HEAD, FILE_LIVE, FILE_SEGMENT, FILE_SUMMARY, FILE_TOTALS } track_file_type;

typedef struct {
    char text[256];
} file_name;

typedef struct {
    int folder;
    file_name name;
} track_id;

typedef LIST(int64_t) number_list;
typedef LIST(file_name) name_list;

bool track_name_is_valid(const char *name);
file_name track_file_name(const track_id *track, track_file_type type, int64_t number);

/* Opens regular files only, and never waits. -1 on failure. */
int track_open(const track_id *track, track_file_type type, int64_t number, int flags);
void track_remove(const track_id *track, track_file_type type, int64_t number);
bool track_create(const track_id *track, track_file_type type, int64_t number,
                  const byte_list *content);

/* Both are sorted; the caller frees them. */
number_list track_list(const track_id *track, track_file_type type);
name_list folder_tracks(int folder);

/* Replaces `out` with the first `size` bytes, or as many as there are. */
bool file_read(int file, int64_t size, byte_list *out);
