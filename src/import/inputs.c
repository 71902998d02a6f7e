#include "import/inputs.h"

#include "tape/folder.h"
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST_FOLDER = 3 }; /* JAX writes to plugins/profile/DATE */

static bool add_file(input_list *inputs, const char *path, failure *why) {
    struct stat file;
    if (stat(path, &file) != 0)
        return fail(why, "cannot read %s: %m", path);
    LIST_EACH(other, *inputs)
        if (!other->is_folder && other->device == file.st_dev && other->inode == file.st_ino)
            return fail(why, "%s and %s are the same file: it would count twice", other->path,
                        path);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an empty list has no capacity
    *LIST_PUSH(*inputs) = (input_file){copy_text(path), file.st_dev, file.st_ino, file.st_size,
                                       .is_folder = S_ISDIR(file.st_mode)};
    return true;
}

static bool is_json(const char *name) {
    return !fnmatch("*.json?(.gz)", name, FNM_EXTMATCH | FNM_CASEFOLD | FNM_PERIOD);
}

/* JAX can write its trace a second time under that name. */
static int is_trace(const struct dirent *entry) {
    return is_json(entry->d_name) && strcmp(entry->d_name, "perfetto_trace.json.gz") != 0;
}

static int may_be_folder(const struct dirent *entry) {
    return *entry->d_name != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
}

static bool is_folder(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

/* Adds the files or the folders among the entries. A link that leads nowhere is neither. */
static bool add_entries(input_list *inputs, const char *folder, bool folders, failure *why) {
    struct dirent **entries;
    int count = scandir(folder, &entries, folders ? may_be_folder : is_trace, versionsort);
    if (count < 0)
        return fail(why, "cannot read %s: %m", folder);
    bool added = true;
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + sizeof entries[i]->d_name];
        snprintf(path, sizeof path, "%s%s%s", folder, slash, entries[i]->d_name);
        if (added && access(path, F_OK) == 0 && is_folder(path) == folders &&
            (added = add_file(inputs, path, why)))
            inputs->items[inputs->count - 1].in_folder = true;
        free(entries[i]);
    }
    free(entries);
    return added;
}

static bool add_folder(input_list *inputs, const char *folder, failure *why) {
    if (tape_check(folder, why))
        return fail(why, "%s is a tape already: gputape report reads it as it is", folder);
    return add_file(inputs, folder, why);
}

typedef struct {
    input_list *inputs;
    input_reader *read;
    void *context;
    int64_t traces, strays;
    off_t all_bytes;
    failure first_stray;
} input_walk;

static bool read_folder(input_walk *walk, const char *folder, int depth, failure *why);

/* Reads the inputs from `first` on. Their folders add more behind them. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as DEEPEST_FOLDER
static bool read_from(input_walk *walk, size_t first, int depth, failure *why) {
    size_t end = walk->inputs->count;
    for (size_t i = first; i < end; i++)
        walk->all_bytes += walk->inputs->items[i].is_folder ? 0 : walk->inputs->items[i].size;
    for (size_t i = first; i < end; i++) {
        input_file input = walk->inputs->items[i];
        input.all_bytes = walk->all_bytes;
        if (input.is_folder && !read_folder(walk, input.path, depth, why))
            return false;
        if (input.is_folder)
            continue;
        input_outcome outcome = walk->read(walk->context, &input, why);
        if (outcome == INPUT_FAILED)
            return false;
        walk->traces += outcome == INPUT_READ;
        if (outcome == INPUT_STRAY && !walk->strays++)
            walk->first_stray = *why;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as DEEPEST_FOLDER
static bool read_folder(input_walk *walk, const char *folder, int depth, failure *why) {
    int64_t before = walk->traces;
    if (!depth)
        walk->strays = 0;
    for (int folders = 0; folders <= (depth < DEEPEST_FOLDER) && walk->traces == before;
         folders++) {
        size_t first = walk->inputs->count;
        if (!add_entries(walk->inputs, folder, folders, why) ||
            !read_from(walk, first, depth + 1, why))
            return false;
    }
    if (depth || walk->traces > before)
        return true;
    return walk->strays ? fail(why, "%s has no trace: %s", folder, walk->first_stray.text)
                        : fail(why, "%s has no .json or .json.gz files", folder);
}

bool inputs_read(input_list *inputs, input_reader *read, void *context, failure *why) {
    return read_from(&(input_walk){inputs, read, .context = context}, 0, 0, why);
}

static size_t stem_length(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return dot ? (size_t)(dot - path) : strlen(path);
}

char *unrotated_path(const char *path) {
    char *copy = copy_text(path), *end = copy + stem_length(path);
    if (end - copy > 2 && end[-2] == '_' && (end[-1] == '0' || end[-1] == '1'))
        memmove(end - 2, end, strlen(end) + 1);
    return copy;
}

static bool add_halves(input_list *inputs, const char *path, failure *why) {
    size_t stem = stem_length(path), before = inputs->count;
    for (int half = 0; half < 2 && !is_json(basename(path)); half++) {
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%.*s_%d%s", (int)stem, path, half, path + stem);
        if (access(name, F_OK) == 0 && !add_file(inputs, name, why))
            return false;
    }
    return inputs->count > before || add_file(inputs, path, why);
}

bool inputs_find(input_list *inputs, const char *const *paths, size_t count, failure *why) {
    for (size_t i = 0; i < count; i++) {
        if (!(is_folder(paths[i])      ? add_folder
              : access(paths[i], F_OK) ? add_halves
                                       : add_file)(inputs, paths[i], why))
            return false;
    }
    return true;
}

void inputs_free(input_list *inputs) {
    LIST_EACH(input, *inputs)
        free(input->path);
    LIST_FREE(*inputs);
}
