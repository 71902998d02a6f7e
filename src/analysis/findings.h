/* Findings, as data. To add one: a kind here, its words in output/findings.c, and a call of
 * add_finding wherever it is found. docs/findings.md lists them. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Trouble comes first, in this order. The rest are ranked by their cost. */
typedef enum {
    FINDING_COLLECTIVE_HANG,
    FINDING_FAULT,
    FINDING_HANG,
    FINDING_OUT_OF_MEMORY,
    FINDING_DEATH,

    FINDING_BOTTLENECK,
    FIRST_RANKED_FINDING = FINDING_BOTTLENECK,
    FINDING_WAITING_FOR_DATA,
    FINDING_SYNCHRONISATION,
    FINDING_HOST_WORK,
    FINDING_STALL,
    FINDING_LAUNCH_BOUND,
    FINDING_TINY_KERNELS,
    FINDING_HELD_BACK,
    FINDING_PAGEABLE_COPIES,
    FINDING_UNOVERLAPPED_COPIES,
    FINDING_THROTTLING,
    FINDING_SLOWDOWN,
    FINDING_KERNEL_SLOWDOWN,
    FINDING_SLOW_STEPS,
    FINDING_LATE_RANK,
    FINDING_SLOW_TRANSFER,
    FINDING_EXPOSED_COMMUNICATION,
    FINDING_SMALL_GRID,
    FINDING_LOW_OCCUPANCY,

    FINDING_KIND_COUNT
} finding_kind;

typedef enum {
    EVIDENCE_AMOUNT, /* a count, a size or a time; UNKNOWN if it is not known */
    EVIDENCE_NUMBER, /* NaN if it is not known */
    EVIDENCE_TEXT,   /* lives as long as the report; NULL if it is not known */
    EVIDENCE_SCOPE,  /* a path of the report's dictionary, in `amount`; 0: none */
} evidence_type;

typedef struct {
    const char *name; /* its key in the JSON; NULL ends the list */
    evidence_type type;
    union {
        int64_t amount;
        double number;
        const char *text;
    };
} evidence;

#define AMOUNT(key, value) \
    { key, EVIDENCE_AMOUNT, .amount = (value) }
#define NUMBER(key, value) \
    { key, EVIDENCE_NUMBER, .number = (value) }
#define TEXT(key, value) \
    { key, EVIDENCE_TEXT, .text = (value) }
#define SCOPE(key, path) \
    { key, EVIDENCE_SCOPE, .amount = (path) }

enum { MAX_EVIDENCE = 16 };

typedef struct {
    finding_kind kind;
    int64_t cost_ns;                      /* how much sooner the job might have ended, or UNKNOWN */
    const struct report_process *process; /* NULL where it concerns no one process or device */
    const struct report_device *device;
    const void *subject; /* a part of the report that says more, such as a pipeline */
    evidence evidence[MAX_EVIDENCE];
    bool estimated;  /* its cost is */
    int64_t devices; /* that have it, if `device` stands for them all; else 0 */
    size_t arrival;  /* set by add_finding: it settles ties */
} report_finding;

void add_evidence(report_finding *finding, evidence more);

/* The finding must have evidence of that name. */
evidence evidence_of(const report_finding *finding, const char *name);

static inline int64_t amount_of(const report_finding *finding, const char *name) {
    return evidence_of(finding, name).amount;
}
