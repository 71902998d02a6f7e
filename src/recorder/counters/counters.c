#include "recorder/counters/counters.h"

#include "base/hash.h"
#include "recorder/counters/sample.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAST_SAMPLES_PATIENCE SECOND
#define FIRST_RETRY SECOND
#define SLOWEST_RETRY (60 * SECOND)
enum { MESSAGES_A_PASS = 64 };

typedef struct counted_gpu {
    char uuid[sizeof(((device_identity *)0)->uuid)], model[sizeof(((device_identity *)0)->model)];
    int claim, socket; /* -1: none */
    pid_t worker;      /* 0 once it has been reaped */
    bool started, given_up;
    int64_t try_at, retry_after; /* the second is 0 until it was found busy */
} counted_gpu;

static void close_if_open(int *file) {
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static void dismiss(counted_gpu *gpu) {
    if (gpu->socket >= 0)
        kill(gpu->worker, SIGKILL);
    close_if_open(&gpu->socket);
    close_if_open(&gpu->claim);
    gpu->started = false;
}

static void give_up(recorder *rec, counted_gpu *gpu, const char *cause) {
    emit_note(rec, NULL, "no %scounters for %s: %s", gpu->started ? "more " : "", gpu->uuid, cause);
    gpu->given_up = true;
    dismiss(gpu);
}

/* Ranks that share a tape and a GPU have a recorder each, and one is enough. The name of a socket
 * is a lock that is the host's own and leaves no file. Where none can be had, the GPU decides. */
static bool claim(const recorder *rec, counted_gpu *gpu) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gputape-%" PRIx64 "-%s",
             hash_bytes(rec->config.tape, strlen(rec->config.tape)), gpu->uuid);
    gpu->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(gpu->claim, (struct sockaddr *)&name, sizeof name) == 0 || errno != EADDRINUSE)
        return true;
    close_if_open(&gpu->claim);
    return false;
}

static void hire(recorder *rec, counted_gpu *gpu, int job) {
    char period[24], pid[16];
    snprintf(period, sizeof period, "%" PRId64, rec->chosen.counters_period);
    snprintf(pid, sizeof pid, "%d", job);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return give_up(rec, gpu, strerror(errno));
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char *arguments[] = {"gputape", "counters", gpu->uuid, period, pid, NULL};
    int error = posix_spawn(&gpu->worker, "/proc/self/exe", &files, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (!error) {
        gpu->socket = ends[0];
        return;
    }
    close(ends[0]);
    gpu->worker = 0;
    give_up(rec, gpu, strerror(error));
}

static counted_gpu *gpu_of(recorder *rec, const device_identity *device) {
    counted_gpu found = {.claim = -1, .socket = -1};
    memcpy(found.uuid, device->uuid, sizeof found.uuid - 1);
    memcpy(found.model, device->model, sizeof found.model - 1);
    LIST_EACH(gpu, rec->counted)
        if (!strcmp(gpu->uuid, found.uuid))
            return gpu;
    if (rec->counted.count == MAX_DEVICES)
        return NULL;
    counted_gpu *gpu = LIST_PUSH(rec->counted);
    *gpu = found;
    if (rec->chosen.pc.on || *rec->chosen.measure.pattern)
        give_up(rec, gpu,
                "--pc-sampling and --measure need the same hardware, and handing it over takes "
                "half a second: record twice, and give both tapes to gputape report");
    else if (rec->chosen.backend == BACKEND_ROCM || strstr(gpu->model, "AMD"))
        give_up(rec, gpu, "--counters reads only NVIDIA GPUs");
    return gpu;
}

static void follow_job(recorder *rec, const process_state *job) {
    for (int i = 0; job->view.shared && i < MAX_DEVICES; i++) {
        const device_identity *device = &job->view.shared->devices[i];
        counted_gpu *gpu = atomic_load(&device->known) ? gpu_of(rec, device) : NULL;
        if (gpu && !gpu->worker && !gpu->given_up && rec->now >= gpu->try_at && claim(rec, gpu))
            hire(rec, gpu, job->pidfd >= 0 ? job->identity.pid : 0);
    }
}

static void write_samples(recorder *rec, counted_gpu *gpu, const counters_message *message) {
    tape_dict *dict = rec->dict;
    tape_device device = {.uuid = tape_put_text(dict, gpu->uuid)};
    device.model = tape_put_text(dict, *gpu->model ? gpu->model : NULL);
    uint32_t count = MIN(message->count, SAMPLES_A_MESSAGE);
    for (int i = 0; count && i < HARDWARE_METRICS; i++) {
        tape_ref site =
            tape_put_metric(dict, (tape_metric){rec->host, tape_put_device(dict, device),
                                                .metric = FIRST_HARDWARE_METRIC + i});
        for (const counter_sample *taken = message->samples; taken < message->samples + count;
             taken++)
            if (taken->permille[i] >= 0)
                emit(rec, site, taken->start, taken->end, taken->permille[i]);
    }
    if (message->lost <= 0)
        return;
    tape_loss loss = {.what = tape_put_text(dict, "samples of hardware counters")};
    loss.cause = tape_put_text(dict, "the GPU dropped them: raise --counters-period");
    tape_writer_add(rec->writer, (tape_event){message->lost_from, message->lost_to, message->lost,
                                              tape_put_loss(dict, loss)});
}

static void try_later(recorder *rec, counted_gpu *gpu, const char *cause) {
    if (!gpu->retry_after)
        emit_note(rec, NULL, "no counters for %s until they are free: %s", gpu->uuid, cause);
    gpu->retry_after = MIN(MAX(2 * gpu->retry_after, FIRST_RETRY), SLOWEST_RETRY);
    gpu->try_at = rec->now + gpu->retry_after;
    dismiss(gpu);
}

/* False if no message was waiting. */
static bool hear(recorder *rec, counted_gpu *gpu) {
    counters_message message;
    ssize_t size = gpu->socket < 0 ? -1 : recv(gpu->socket, &message, sizeof message, MSG_DONTWAIT);
    if (size < 0)
        return false;
    if (size != sizeof message) {
        give_up(rec, gpu, "NVIDIA's library crashed or hung: try another CUPTI (GPUTAPE_CUPTI)");
        return false;
    }
    rec->workers_cpu_ns += message.cpu_ns;
    if (message.news == COUNTERS_TAKEN) {
        gpu->started = true;
        write_samples(rec, gpu, &message);
    } else if (message.news == COUNTERS_BUSY) {
        try_later(rec, gpu, message.why.text);
    } else if (message.news == COUNTERS_REFUSED) {
        give_up(rec, gpu, message.why.text);
    } else {
        dismiss(gpu);
    }
    return true;
}

static void finish(recorder *rec) {
    int64_t deadline = now_ns() + LAST_SAMPLES_PATIENCE;
    LIST_EACH(gpu, rec->counted)
        if (gpu->socket >= 0)
            shutdown(gpu->socket, SHUT_WR);
    LIST_EACH(gpu, rec->counted) {
        while (hear(rec, gpu) || (gpu->started && now_ns() < deadline))
            poll(&(struct pollfd){gpu->socket, POLLIN, 0}, 1, gpu->started ? 10 : 0);
        if (gpu->started)
            give_up(rec, gpu, "NVIDIA's library did not give the last samples in time");
        else if (gpu->socket >= 0 && !gpu->retry_after)
            emit_note(rec, NULL, "no counters for %s: its work ended before they were set up",
                      gpu->uuid);
        dismiss(gpu);
    }
}

void counters_collect(recorder *rec, bool ended) {
    if (!rec->chosen.counters_period)
        return;
    LIST_EACH(gpu, rec->counted) {
        for (int i = 0; i < MESSAGES_A_PASS && hear(rec, gpu); i++)
            continue;
        if (gpu->worker && gpu->socket < 0 && waitpid(gpu->worker, NULL, WNOHANG))
            gpu->worker = 0;
    }
    bool wanted = settings_cover(&rec->chosen, rec->now - rec->clock.began.ns);
    LIST_EACH(job, rec->processes)
        if (wanted)
            follow_job(rec, *job);
    if (ended)
        finish(rec);
    LIST_EACH(gpu, rec->counted)
        if (!wanted && gpu->socket >= 0)
            shutdown(gpu->socket, SHUT_WR);
}

void counters_free(recorder *rec) {
    LIST_EACH(gpu, rec->counted)
        dismiss(gpu);
    LIST_FREE(rec->counted);
}
