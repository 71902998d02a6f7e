#include "rings/ancestry.h"

#include "base/files.h"
#include "rings/identity.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 64 };

typedef struct {
    session *nearest;
    bool has_ancestors;
    int count; /* of those that are nearer than the best so far */
    struct {
        int pid;
        uint64_t birth;
    } ancestors[MAX_ANCESTORS];
} search;

static void list_ancestors(search *self) {
    process_status status = {.parent = getpid()};
    for (int pid; self->count < MAX_ANCESTORS && (pid = status.parent) > 0 &&
                  process_status_of(pid, &status);
         self->count++) {
        self->ancestors[self->count].pid = pid;
        self->ancestors[self->count].birth = status.birth;
    }
    self->has_ancestors = true;
}

/* `count` if the root is none of them. */
static int distance_to(search *self, const process_identity *root) {
    if (!self->has_ancestors)
        list_ancestors(self);
    for (int i = 0; i < self->count; i++)
        if (self->ancestors[i].pid == root->pid && self->ancestors[i].birth == root->birth &&
            root->pid_namespace == own_pid_namespace())
            return i;
    return self->count;
}

static void consider(const char *name, void *context) {
    search *self = context;
    session found;
    char path[sizeof SHARED_MEMORY + NAME_MAX + 1];
    snprintf(path, sizeof path, SHARED_MEMORY "/%s", name);
    if (!session_is_in_shared_memory(path) || !session_open_at(&found, path))
        return;
    int distance = distance_to(self, &found.shared->root);
    if (distance == self->count || atomic_load(&found.shared->closed)) {
        session_close(&found);
        return;
    }
    session_close(self->nearest);
    *self->nearest = found;
    self->count = distance;
}

bool session_open_of_ancestor(session *opened) {
    opened->shared = NULL;
    int folder = open(SHARED_MEMORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder_visit(folder, consider, &(search){.nearest = opened});
    file_close(folder);
    return opened->shared;
}
