/* The time that is not work, as detail windows show it: how late waits return, and how long work
 * is held back while other processes have the GPU. */
#pragma once
#include "rings/records.h"
#include <stddef.h>

enum { OPEN_WAITS = 8, SHORTEST_HOLD = 300000 };

/* All zeros is an empty one. */
typedef struct {
    struct traced_wait {
        int64_t began, returned;
        int64_t free_from; /* when it had nothing more to wait for */
        uint8_t op;
    } waits[OPEN_WAITS]; /* whose work may not have its timings yet */
    size_t wait_count;
    struct wake_latency {
        double mean;
        uint32_t count;
    } wakes[OP_SYNC_EVENT + 1];

    int64_t last_end; /* of all traced work */
    double work_ns, held_ns, holds, longest_hold;
    double gaps, gaps_ns; /* between launches that were queued */
} delay_model;

void delays_add_wait(delay_model *delays, gpu_op op, int64_t began, int64_t returned);
void delays_add_work(delay_model *delays, int64_t launched, int64_t handed_over,
                     const work_record *work);
void delays_add_queue_gap(delay_model *delays, int64_t gap);
/* Learns from the waits that are old enough. */
void delays_settle(delay_model *delays, int64_t now);
void delays_begin_window(delay_model *delays);

/* From the end of work to the return of a wait for it. A wait for finished work takes as long. */
int64_t wake_latency(const delay_model *delays, gpu_op op);
/* The least time that this GPU leaves between queued launches. */
int64_t least_queue_gap(const delay_model *delays);
/* For how long other processes may hold up so much work. 0 on a GPU that is not shared. */
double hold_room(const delay_model *delays, double work_ns);
