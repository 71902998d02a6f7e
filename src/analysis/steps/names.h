/* Scope names with a running number, such as ProfilerStep#17, stand for one scope. */
#pragma once
#include "analysis/detail.h"

/* All zeros but for the pass is an empty one. */
typedef struct {
    const detail_pass *pass;
    bool surveyed;
    map names_by_stem;      /* of names with digits */
    LIST(uint8_t) uses;     /* by such a name: the most in one process, where 2 is any more */
    LIST(tape_ref) general; /* by a name or a path; 0: not yet known */
    LIST(uint32_t) layers;  /* by a path: its layers_of, plus one; 0: not yet known */
} scope_names;

/* The path with N in place of each running number. "layer 3" stays as it is. */
tape_ref general_path(scope_names *names, tape_ref path);
void scope_names_free(scope_names *names);

/* Whether a scope is named as one of a model's layers, apart from its number. */
bool is_layer(const tape_dict *dict, tape_ref path);
/* A hash of the numbered layers that a path lies in. It is the same in each step. */
uint32_t layers_of(scope_names *names, tape_ref path);

bool lies_in_evaluation(const tape_dict *dict, tape_ref path); /* validation_step, eval/step */
bool names_training(const char *name);
bool names_a_step(const char *name);      /* train_step, Iteration 7, ProfilerStep#N */
int64_t last_number_in(const char *name); /* UNKNOWN if it has none */
