#include "import/staging.h"

#include "base/files.h"
#include "base/paths.h"
#include "tape/folder.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool staging_begin(staged_tape *staged, const char *target, failure *why) {
    staged->target = target;
    if (!tape_check_vacant(target, why))
        return false;
    int length = (int)strlen(target);
    while (length > 1 && target[length - 1] == '/')
        length--;
    snprintf(staged->folder, sizeof staged->folder, "%.*s.partial-XXXXXX", length, target);
    if (mkdtemp(staged->folder))
        return true;
    *staged->folder = '\0';
    return fail(why, "cannot create %s: %m", target);
}

part_path staging_part(const staged_tape *staged, int number) {
    part_path path;
    snprintf(path.text, sizeof path.text, "%s/%d", staged->folder, number);
    return path;
}

bool staging_add_part(staged_tape *staged, failure *why) {
    return tape_create(staging_part(staged, ++staged->part_count).text, why);
}

void staging_drop_part(staged_tape *staged) {
    remove_tree(staging_part(staged, staged->part_count--).text);
}

typedef struct {
    int from, to;
} file_move;

/* Each part has the same marker, which makes the whole a tape. A file that stays is noticed when
 * its folder cannot be removed. */
static void move_file(const char *name, void *context) {
    const file_move *move = context;
    renameat(move->from, name, move->to, name);
}

static bool gather_parts(const staged_tape *staged) {
    file_move move = {.to = open(staged->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    bool moved = true;
    for (int number = 1; moved && number <= staged->part_count; number++) {
        part_path part = staging_part(staged, number);
        move.from = open(part.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        folder_visit(move.from, move_file, &move);
        file_close(move.from);
        moved = rmdir(part.text) == 0;
    }
    file_close(move.to);
    return moved;
}

bool staging_publish(staged_tape *staged, failure *why) {
    if (!gather_parts(staged) || rename(staged->folder, staged->target) != 0)
        return fail(why, "cannot create %s: %m", staged->target);
    *staged->folder = '\0';
    return true;
}

void staging_discard(staged_tape *staged) {
    if (*staged->folder)
        remove_tree(staged->folder);
}
