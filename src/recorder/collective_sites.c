#include "recorder/collectives.h"

#include "base/numbers.h"
#include "recorder/scopes.h"
#include "tape/operations.h"

static const char *const functions[TAPE_OPERATION_COUNT] = {[TAPE_ALL_REDUCE] = "AllReduce",
                                                            [TAPE_ALL_GATHER] = "AllGather",
                                                            [TAPE_REDUCE_SCATTER] = "ReduceScatter",
                                                            [TAPE_BROADCAST] = "Broadcast",
                                                            [TAPE_REDUCE] = "Reduce",
                                                            [TAPE_ALL_TO_ALL] = "AlltoAll",
                                                            [TAPE_GATHER] = "Gather",
                                                            [TAPE_SCATTER] = "Scatter",
                                                            [TAPE_SEND] = "Send",
                                                            [TAPE_RECEIVE] = "Recv"};

typedef struct {
    const char *in_nccl, *name;
    int64_t bytes;
} datatype;

/* Of the types that NCCL 2.27 to 2.30 have, only uint8 is left without a name. */
static const datatype datatypes[] = {{"ncclFloat32", "float32", 4},
                                     {"ncclBfloat16", "bfloat16", 2},
                                     {"ncclFloat16", "float16", 2},
                                     {"ncclInt8", "int8", 1},
                                     {"ncclInt32", "int32", 4},
                                     {"ncclUint32", "uint32", 4},
                                     {"ncclInt64", "int64", 8},
                                     {"ncclUint64", "uint64", 8},
                                     {"ncclFloat64", "float64", 8},
                                     {"ncclFloat8e4m3", "float8_e4m3", 1},
                                     {"ncclFloat8e5m2", "float8_e5m2", 1},
                                     {"Unknown", "uint8", 1}};

static tape_operation operation_named(const char *function) {
    for (int operation = 0; operation < TAPE_OPERATION_COUNT; operation++)
        if (functions[operation] && strcmp(functions[operation], function) == 0)
            return operation;
    return TAPE_OTHER_OPERATION;
}

static datatype datatype_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(datatypes); i++)
        if (strcmp(datatypes[i].in_nccl, name) == 0)
            return datatypes[i];
    return (datatype){.name = *name ? name : NULL};
}

static bool counts_by_rank(tape_operation operation) {
    return operation == TAPE_ALL_GATHER || operation == TAPE_REDUCE_SCATTER ||
           operation == TAPE_ALL_TO_ALL || operation == TAPE_GATHER || operation == TAPE_SCATTER;
}

static int64_t bytes_of(const collective_record *read, tape_operation operation, datatype type) {
    if (!type.bytes || read->count > INT64_MAX || read->size <= 0)
        return -1;
    return capped_product((int64_t)read->count,
                          type.bytes * (counts_by_rank(operation) ? read->size : 1));
}

tape_ref collective_site(recorder *rec, process_state *job, const ring_state *ring,
                         const collective_record *read, tape_ref communicator) {
    tape_dict *dict = rec->dict;
    tape_operation operation =
        operation_named(tape_get_text(dict, view_text(&job->view, dict, read->header.name)));
    datatype type =
        datatype_named(tape_get_text(dict, view_text(&job->view, dict, read->datatype)));
    bool has_peer =
        is_point_to_point(operation) || operation == TAPE_BROADCAST || operation == TAPE_REDUCE;
    return tape_put_collective(dict, (tape_collective){.thread = ring->thread,
                                                       .path = scope_path_of(job, ring),
                                                       .communicator = communicator,
                                                       .operation = operation,
                                                       .bytes = bytes_of(read, operation, type),
                                                       .datatype = tape_put_text(dict, type.name),
                                                       .peer = has_peer ? read->peer : -1});
}
