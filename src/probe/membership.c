#include "probe/membership.h"

#include "gputape/gputape.h"
#include "probe/audience.h"
#include "probe/backend.h"
#include "probe/channel_files.h"
#include "probe/names.h"
#include "probe/spawn.h"
#include "rings/ancestry.h"
#include "rings/environment.h"
#include "rings/roll_call.h"
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <unistd.h>

probe_state probe;           /* all zeros: only anonymous pages can be cleared at a fork */
uint32_t gputape_recording_; /* exported by its declaration in gputape.h */
char joined_tape[PATH_MAX], joined_share[SHARE_BYTES];

static session joined;
static uint32_t last_epoch;
static bool is_loaded, is_second_copy;
static bool is_member; /* as `probe.epoch`, but a child inherits it */
static bool was_cut_off;
static _Atomic int64_t early_tallies[TALLY_COUNT];

static void set_recording(bool recording) {
    is_member = recording;
    atomic_store(&probe.epoch, recording ? ++last_epoch : 0);
    __atomic_store_n(&gputape_recording_, recording, __ATOMIC_RELEASE);
}

/* Most children only exec, so the child makes its channel when it first has a record. */
static void start_afresh_in_child(void) {
    pthread_mutex_lock(&probe.lock);
    if (!atomic_exchange(&probe.is_own, true)) {
        atomic_store(&probe.shared, NULL);
        channel_abandon(true);
        if (is_member) /* the flag is shared by all copies of the library */
            set_recording(true);
        was_cut_off = false;
        for (int tally = 0; tally < TALLY_COUNT; tally++)
            atomic_store(&early_tallies[tally], 0);
        FOR_EACH_BACKEND(backend)
            (*backend)->after_fork();
    }
    pthread_mutex_unlock(&probe.lock);
}

job_context probe_enter(void) {
    job_context entered = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &entered.cancel_state);
    if (!atomic_load(&probe.is_own) && is_loaded)
        start_afresh_in_child();
    return entered;
}

void probe_leave(job_context entered) {
    pthread_setcancelstate(entered.cancel_state, NULL);
    errno = entered.error;
}

void probe_count(tally_id tally, int64_t amount) {
    channel *shared = atomic_load(&probe.shared);
    atomic_fetch_add_explicit(shared ? &shared->tallies[tally] : &early_tallies[tally], amount,
                              memory_order_relaxed);
}

static bool start_recorder(const char *tape, const char *options, failure *why) {
    char pid[16], said[SHARE_BYTES + PATH_MAX];
    snprintf(pid, sizeof pid, "%d", getpid());
    const char *arguments[] = {"recorder", "--for",      pid,  "--options", options ? options : "",
                               "--share",  joined_share, "--", tape,        NULL};
    if (!spawn_gputape(arguments, STDOUT_FILENO, said, sizeof said))
        return fail(why, "%s", said);
    char *rest = said;
    snprintf(joined_share, sizeof joined_share, "%s", strsep(&rest, "\n"));
    snprintf(joined_tape, sizeof joined_tape, "%s", rest ? rest : "");
    return true;
}

/* The folder's lock keeps the recorder from ending between our finding it and our channel. */
static channel *enter_session(bool *found, failure *why) {
    *found = session_open(&joined, joined_tape, joined_share);
    int folder = *found ? session_lock(&joined, ".", LOCK_SH | LOCK_NB) : -1;
    channel *shared = folder < 0 ? NULL : channel_create(&joined, why);
    *found = folder >= 0 && (shared || errno != ENOENT);
    if (folder >= 0)
        close(folder);
    if (!shared && *found)
        atomic_fetch_add(&joined.shared->failed_joins[JOIN_NO_ROOM], 1);
    if (!shared)
        session_close(&joined);
    return shared;
}

/* A child may have lost the rights or the descriptors for anything else, but not its mapping. */
static void report_absence(void) {
    static pid_t reported; /* gputape_init tries again */
    if (reported == getpid())
        return;
    reported = getpid();
    control *inherited = atomic_load(&probe.session);
    if (inherited && !strcmp(inherited->tape, joined_tape))
        atomic_fetch_add(&inherited->failed_joins[JOIN_NO_ACCESS], 1);
    else
        roll_call_absent(joined_tape, joined_share);
}

static bool join(const char *tape, const char *options, failure *why) {
    if (tape && tape != joined_tape)
        snprintf(joined_tape, sizeof joined_tape, "%s", tape);
    const char *share = tape ? secure_getenv(SHARE_VARIABLE) : NULL;
    if (tape != joined_tape)
        snprintf(joined_share, sizeof joined_share, "%s", share ? share : "");
    bool found = false, is_new = !tape;
    channel *shared = tape ? enter_session(&found, why) : NULL;
    /* A process may outlive the session that its parent was in; the tape then gets another. */
    for (int64_t start = now_ns(); !found && now_ns() - start < STALL_TIMEOUT; tape = joined_tape) {
        if (tape && session_was_closed(tape, joined_share))
            return fail(why, "the recording to %s has ended", tape);
        if (!start_recorder(tape, options, why))
            break;
        fail(why, "the recorder of %s is stalled, or of another version", joined_tape);
        shared = enter_session(&found, why);
    }
    if (!found && !is_new)
        report_absence();
    if (!shared)
        return false;
    for (int tally = 0; tally < TALLY_COUNT; tally++)
        atomic_store(&shared->tallies[tally], atomic_exchange(&early_tallies[tally], 0));
    names_share();
    atomic_store(&probe.use_tsc, joined.shared->use_tsc);
    atomic_store(&probe.session, joined.shared);
    atomic_store(&probe.shared, shared);
    session_ring(joined.shared);
    return true;
}

static bool session_is_closed(void) {
    const control *current = atomic_load(&probe.session);
    return current && atomic_load(&current->closed);
}

static void leave_session(void) {
    channel *shared = atomic_load(&probe.shared);
    set_recording(false);
    if (shared)
        atomic_store(&shared->state, CHANNEL_SHUT_DOWN);
    atomic_store(&probe.shared, NULL);
    channel_abandon(false);
}

static void leave_if_closed(void) {
    if (is_member && session_is_closed()) {
        was_cut_off = atomic_load(&probe.shared);
        leave_session();
    }
}

channel *probe_channel(void) {
    channel *shared = atomic_load(&probe.shared);
    if (shared && !session_is_closed())
        return shared;
    job_context entered = probe_enter();
    pthread_mutex_lock(&probe.lock);
    failure why;
    leave_if_closed();
    if (is_member && !atomic_load(&probe.shared) &&
        !join(joined_tape, getenv(OPTIONS_VARIABLE), &why))
        set_recording(false);
    pthread_mutex_unlock(&probe.lock);
    probe_leave(entered);
    return atomic_load(&probe.shared);
}

bool probe_is_member(void) {
    pthread_mutex_lock(&probe.lock);
    leave_if_closed();
    bool member = is_member, still_traces = was_cut_off;
    was_cut_off = false;
    pthread_mutex_unlock(&probe.lock);
    if (still_traces)
        FOR_EACH_BACKEND(backend)
            (*backend)->flush(true);
    return member;
}

const char *probe_inherited_tape(void) {
    const char *tape = secure_getenv(TAPE_VARIABLE), *share = secure_getenv(SHARE_VARIABLE);
    return tape && *tape && !session_was_closed(tape, share ? share : "") ? tape : NULL;
}

void probe_pass_on(const char *options) {
    const settings *chosen = &atomic_load(&probe.session)->chosen;
    environment_pass_on(joined_tape, joined_share, options, chosen, probe_library_path());
    if (wants_rocm(chosen))
        rocm_preload(probe_library_path());
}

/* Only as far as a forked child is a member: the channel comes with the first record. An empty
 * variable keeps a process out. */
static bool adopt_ancestors_session(void) {
    const char *named = getenv(TAPE_VARIABLE);
    session found;
    if (is_second_copy || getauxval(AT_SECURE) || (named && !*named) ||
        !session_open_of_ancestor(&found))
        return false;
    snprintf(joined_tape, sizeof joined_tape, "%.*s", PATH_MAX - 1, found.shared->tape);
    snprintf(joined_share, sizeof joined_share, "%.*s", SHARE_BYTES - 1,
             found.shared->chosen.share);
    atomic_store(&probe.session, found.shared);
    atomic_store(&probe.muted, found.shared->chosen.capture_range);
    set_recording(true);
    audience_on_join();
    return true;
}

bool probe_join(const char *tape, const char *options, failure *why) {
    if (is_second_copy)
        return fail(why, "this process has loaded another copy of libgputape first: use that one");
    pthread_mutex_lock(&probe.lock);
    bool succeeded = join(tape, options, why);
    if (succeeded) {
        atomic_store(&probe.muted, joined.shared->chosen.capture_range);
        set_recording(true);
    }
    pthread_mutex_unlock(&probe.lock);
    return succeeded;
}

bool probe_settle(bool leave, failure *why) {
    FOR_EACH_BACKEND(backend)
        (*backend)->flush(leave);
    pthread_mutex_lock(&probe.lock);
    channel *shared = atomic_load(&probe.shared);
    session left = joined;
    if (leave) {
        leave_session();
        if (shared)
            session_close_for_good(&left, joined_tape, joined_share);
    }
    pthread_mutex_unlock(&probe.lock);
    const char *recover[] = {"recorder", "--recover", "--share", joined_share,
                             "--",       joined_tape, NULL};
    return !shared || session_flush(&left) ||
           spawn_gputape(recover, STDOUT_FILENO, why->text, sizeof why->text);
}

static void before_fork(void) {
    pthread_mutex_lock(&probe.lock);
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&probe.lock);
}

static void after_fork_in_child(void) {
    int error = errno;
    /* As the kernel does, from Linux 4.14 on. */
    pthread_mutex_init(&probe.lock, NULL);
    atomic_store(&probe.is_own, false);
    start_afresh_in_child();
    leave_if_closed();
    /* Another thread of the parent may have held the environment's lock. */
    if (!is_member && adopt_ancestors_session() && __libc_single_threaded)
        probe_pass_on("");
    errno = error;
}

/* The recorder is not our parent, and before Linux 6.15 has no other way to learn the status. */
static void note_exit(int status, void *unused) {
    (void)unused;
    channel *shared = atomic_load(&probe.shared);
    if (shared) {
        shared->exit_code = status & 0xFF;
        atomic_store(&shared->state, CHANNEL_EXITING);
    }
}

void *first_copy_function(const char *name) {
    void *first = dlopen(GPUTAPE_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    void *function = first ? dlsym(first, name) : NULL;
    Dl_info theirs, ours;
    bool other = function && dladdr(function, &theirs) && dladdr(&probe, &ours) &&
                 theirs.dli_fbase != ours.dli_fbase;
    return other ? function : NULL;
}

__attribute__((constructor)) static void on_load(void) {
    int error = errno;
    probe_library_path(); /* now, while a relative path still leads there */
    is_second_copy = first_copy_function("gputape_init");
    atomic_store(&probe.is_own, true);
    is_loaded = true;
    madvise(&probe, LARGEST_PAGE, MADV_WIPEONFORK);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    on_exit(note_exit, NULL);
    const char *tape = probe_inherited_tape();
    failure why;
    environment_go_first(probe_library_path());
    if (tape)
        probe_join(tape, getenv(OPTIONS_VARIABLE), &why);
    else if (adopt_ancestors_session() && probe_channel())
        probe_pass_on("");
    errno = error;
}
