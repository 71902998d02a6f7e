/* The scopes that were open when each node of a CUDA graph was captured. They outlive the writer's
 * dictionary, but are not in the bookmark: a large model has too many nodes for every commit. */
#pragma once
#include "base/map.h"
#include "rings/records.h"
#include "tape/dict.h"

/* All zeros is an empty one. Keys are made of a process's token and a node's id. */
typedef struct {
    tape_dict *paths;
    map captured;  /* to a path in `paths` */
    map originals; /* of copies, such as the nodes of an executable graph: to the original's key */
    map launched;  /* like `captured`, for the nodes that have run; 1 more, so that 0 can be told */
    map joined;    /* from a launch's path and a captured one, to a path of the writer */
} graph_scopes;

/* `open` is the path that was open, in `dict`. */
void graph_scopes_add(graph_scopes *known, uint64_t token, node_record node, const tape_dict *dict,
                      tape_ref open);

/* Gives a new `id` the scopes that `original` has now, whatever becomes of that id. */
void graph_scopes_copy(graph_scopes *known, uint64_t token, uint64_t id, uint64_t original);

/* The launch's path, then those scopes of the capture that it does not begin with. */
tape_ref graph_scopes_path(graph_scopes *known, uint64_t token, uint64_t node, tape_dict *dict,
                           tape_ref launch_path);

void graph_scopes_change_dict(graph_scopes *known);
void graph_scopes_free(graph_scopes *known);
