/* The files that the paths of a command line stand for. */
#pragma once
#include "base/error.h"
#include "base/memory.h"
#include <sys/types.h>

typedef struct {
    char *path;
    dev_t device;
    ino_t inode;
    off_t size;
    off_t all_bytes; /* of the files found by the time it is read */
    bool in_folder;  /* it was not named, so it need not be a trace */
    bool is_folder;
} input_file;

typedef LIST(input_file) input_list;

/* A uprofile log that does not exist stands for its rotated halves. */
bool inputs_find(input_list *inputs, const char *const *paths, size_t count, failure *why);

typedef enum { INPUT_FAILED, INPUT_STRAY, INPUT_READ } input_outcome;
typedef input_outcome input_reader(void *context, const input_file *file, failure *why);

/* A folder stands for the traces in it or, if it has none, for those of its sub-folders. */
bool inputs_read(input_list *inputs, input_reader *read, void *context, failure *why);
void inputs_free(input_list *inputs);

/* "run.log" for "run_0.log" and "run_1.log", as uprofile rotates them. The caller frees it. */
char *unrotated_path(const char *path);
