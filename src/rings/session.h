/* A session is one recorder's folder of channels, with a control file that all of them map. Its
 * name follows from the tape's, so whoever has the tape finds it, also after a crash. */
#pragma once
#include "rings/environment.h"
#include "rings/settings.h"
#include "rings/ticks.h"
#include <limits.h>

#define STALL_TIMEOUT (2 * SECOND) /* the longest that anyone waits for a recorder */

#define SHARED_MEMORY "/dev/shm"
#define CONTROL_FILE "control"
#define SESSION_PREFIX "gputape-"

/* Changes with the layout of anything in this folder. */
#define SESSION_LAYOUT \
    (UINT64_C(0x6774617065000004) + (sizeof(control) << 8) + (sizeof(channel) << 24))

/* What has happened in a session, beside each record_type that was read. */
enum { EVENT_CAPTURE = RECORD_TYPE_COUNT, EVENT_SAMPLING, EVENT_OPTIONS_JUDGED };
_Static_assert(EVENT_OPTIONS_JUDGED < 64, "each has a bit in events_seen");

typedef enum { JOIN_NO_ROOM, JOIN_NO_ACCESS, JOIN_FAILURE_COUNT } join_failure;

typedef struct {
    uint64_t layout;
    settings chosen;
    char tape[PATH_MAX], host[HOST_NAME_MAX + 1], boot_id[40];
    uint64_t folder_inode; /* a copy's differs: its processes are the original's */
    uint8_t use_tsc;
    clock_pair began;

    process_identity root;       /* the process that the session was started for */
    _Atomic uint32_t root_ended; /* by `gputape run`; publishes the two below */
    int32_t root_status;
    int64_t root_ended_at;

    _Atomic uint32_t doorbell; /* a futex: each ring of it asks the recorder for a pass */
    _Atomic uint32_t flushes_asked, flushes_done;
    _Atomic uint32_t had_recorder;
    _Atomic uint32_t binary_offers; /* GPU binaries that probes have left in this folder */
    _Atomic uint32_t failed_joins[JOIN_FAILURE_COUNT];
    _Atomic uint32_t closed; /* by the gputape_shutdown of the process that started it */
    _Atomic uint64_t events_seen;
    _Atomic uint8_t rule_matched[MAX_RULES];
    _Atomic int64_t deep_until; /* budget mode does not rest before this */

    int64_t file_system_bytes;      /* see room.h */
    _Atomic uint32_t session_count; /* on that file system */
    _Atomic int64_t bytes_held;
} control;

static inline void session_note_event(control *shared, unsigned event) {
    uint64_t bit = UINT64_C(1) << event;
    if (!(atomic_load_explicit(&shared->events_seen, memory_order_relaxed) & bit))
        atomic_fetch_or(&shared->events_seen, bit);
}

typedef struct {
    char path[PATH_MAX];
    control *shared;
} session;

/* Where the tape's session is or would be, in shared memory or else inside the tape. A tape that
 * ranks share has one for each share; for any other, `share` is empty. */
bool session_path(const char *tape, const char *share, bool in_tape, char path[PATH_MAX]);

bool session_is_in_shared_memory(const char *path);

/* A mark in the tape, which outlasts the session: no process may start another for it. */
void session_close_for_good(const session *opened, const char *tape, const char *share);
bool session_was_closed(const char *tape, const char *share);

/* False if there is no such session, or it is another user's or another build's. */
bool session_open(session *opened, const char *tape, const char *share);
bool session_open_at(session *opened, const char *path);
void session_close(session *opened);

/* For reading; -1 on failure. */
int session_open_file(const session *opened, const char *file);
/* Opens and locks a file of the session ("." is its folder) with flock; -1 on failure. */
int session_lock(const session *opened, const char *file, int operation);
bool session_has_recorder(const session *opened);

/* A detail window stays open until then, or until a later time that was asked for. */
void session_ask_for_window(control *shared, int64_t until);

void session_ring(control *shared);
void session_await_ring(control *shared, uint32_t last_heard, int64_t timeout);

/* Waits until all that was published is in the tape. False if the recorder is dead or stalled. */
bool session_flush(const session *opened);
