/* The arguments of the C API, checked and put as records hold them. */
#pragma once
#include "gputape/gputape.h"
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* A null name is counted, and replaced. */
static inline const char *checked_name(const char *name) {
    if (__builtin_expect(name != NULL, true))
        return name;
    probe_count(MISUSED_NULL_NAME, 1);
    return "(null)";
}

/* NAME_NONE for no domain. */
name_id domain_named(const char *domain);

annotation annotation_of(const gputape_attributes *attributes);

#pragma GCC visibility pop
