/* What the operations of collectives are called, and what they have in common. */
#pragma once
#include "tape/kinds.h"
#include <stdbool.h>

const char *tape_operation_name(int64_t operation); /* "all_reduce"; "other" for any unknown one */

static inline bool is_point_to_point(int64_t operation) {
    return operation == TAPE_SEND || operation == TAPE_RECEIVE;
}

/* Whether no rank can finish it before every rank has begun it. */
static inline bool waits_for_all(int64_t operation) {
    return operation == TAPE_ALL_REDUCE || operation == TAPE_ALL_GATHER ||
           operation == TAPE_REDUCE_SCATTER || operation == TAPE_BARRIER;
}

/* By their names, linked or readable. NCCL and RCCL name theirs alike. */
bool is_nccl_kernel(const char *name);
bool is_communication_kernel(const char *name);
