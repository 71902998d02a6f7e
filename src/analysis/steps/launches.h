/* A process's launches as a sequence of symbols, in which to look for repetition. */
#pragma once
#include "analysis/detail.h"

/* A launch shows one symbol of each of these kinds, at most. */
typedef enum {
    SYMBOL_OWN,       /* a thread launched this kernel, copy or graph, or made this wait */
    SYMBOL_PAIR,      /* and did so right after that one */
    SYMBOL_ANY_GRAPH, /* a thread launched a graph */
} symbol_kind;

typedef struct {
    symbol_kind kind;
    uint32_t own, previous;
} step_anchor;

/* What launches with one own symbol share. Their shapes may differ. */
typedef struct {
    tape_kind kind;
    tape_ref name;
    bool in_graph;      /* it is the first node of a graph */
    bool involves_host; /* a wait, or a copy from or to the host */
    bool unlaunched;    /* its launch was not seen */
    uint64_t likeness;  /* the same for this launch by any thread */
    uint32_t any_graph; /* the own symbol that stands for all graphs of its thread */
} launch_symbol;

typedef struct {
    uint32_t own; /* 0: the site is not yet known */
    uint32_t lane;
    tape_kind kind; /* of its events; LAUNCH for an untraced kernel */
} launch_site;

/* Only the launches of one thread on one stream are sure to arrive in their order. */
typedef struct {
    uint32_t last_own;
    int64_t last_graph_launch;
    int64_t last_launch, last_end; /* of its latest work */
} launch_lane;

typedef struct {
    const detail_pass *pass;
    uint32_t process;
    LIST(launch_symbol) symbols; /* by own symbol */
    LIST(launch_site) sites;     /* by ref */
    LIST(launch_lane) lanes;
    map symbol_by_hash, lane_by_hash;
} launch_reader;

enum { NO_LAUNCH = 1 }; /* the own symbol of what is none of the process's launches */

#define EVERY_PROCESS NO_INDEX

launch_reader launches_open(const detail_pass *pass, uint32_t process);
void launches_rewind(launch_reader *reader); /* forgets the order, but not the symbols */
void launches_close(launch_reader *reader);
void launches_learn(launch_reader *reader, tape_ref site);

typedef struct {
    uint32_t own, previous;
    bool later_node;         /* of a graph launch that was already seen */
    int64_t on_host, on_gpu; /* when the host made the launch, and when the GPU got to it */
} seen_launch;

static inline seen_launch launches_see(launch_reader *reader, const tape_event *event) {
    if (RARELY(event->site >= reader->sites.count || !reader->sites.items[event->site].own))
        launches_learn(reader, event->site);
    launch_site site = reader->sites.items[event->site];
    launch_lane *lane = &reader->lanes.items[site.lane];
    if (reader->symbols.items[site.own].in_graph && event->value != NOT_LAUNCHED) {
        if (event->value <= lane->last_graph_launch)
            return (seen_launch){site.own, .later_node = true};
        lane->last_graph_launch = event->value;
    }
    seen_launch seen = {site.own, lane->last_own, false, event->start, event->start};
    lane->last_own = site.own;
    if (site.kind == TAPE_SYNC) {
        seen.on_gpu = event->end;
    } else if (RARELY(site.kind == TAPE_LAUNCH)) {
        if (lane->last_launch <= event->start)
            seen.on_gpu = larger(event->start, lane->last_end);
    } else {
        seen.on_host = lane->last_launch =
            event->value == NOT_LAUNCHED ? event->start : event->value;
        lane->last_end = event->end;
    }
    return seen;
}

static inline bool is_anchor(const launch_reader *reader, step_anchor anchor, seen_launch seen) {
    if (anchor.kind == SYMBOL_ANY_GRAPH)
        return !seen.later_node && reader->symbols.items[seen.own].any_graph == anchor.own;
    return seen.own == anchor.own && !seen.later_node &&
           (anchor.kind == SYMBOL_OWN || seen.previous == anchor.previous);
}
