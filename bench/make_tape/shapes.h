/* Jobs that never ran. Each shape gives its events one by one, numbered from 1. */
#pragma once
#include "tape/dict.h"

enum { SITES = 400, SCOPE_NAMES = 24, STREAMS = 4 };

typedef struct {
    tape_dict *dict;
    int64_t events; /* of the whole tape: in some shapes the names grow with it */
    tape_ref process, device, thread, upload, readback, wait;
    tape_ref kernels[STREAMS][SITES], scopes[SCOPE_NAMES];
    int64_t host, streams[STREAMS];
    unsigned short seed[3];
} generator;

typedef struct {
    const char *name;
    tape_event (*next)(generator *self, int64_t index);
    int64_t commit_events;
} shape;

void generator_begin(generator *self, tape_dict *dict, int64_t events);
const shape *shape_named(const char *name); /* NULL if there is none */
