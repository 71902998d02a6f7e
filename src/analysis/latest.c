#include "analysis/latest.h"

#include "base/clock.h"
#include "base/hash.h"
#include <stdio.h>
#include <string.h>

#define PRUNING_PERIOD (10 * SECOND)

static uint64_t subject_of(const latest_reading *reading) {
    return HASH_OF(reading->metric, reading->pid, reading->index,
                   (int64_t)hash_text(reading->device));
}

static void store(latest_readings *latest, const latest_reading *reading) {
    uint64_t subject = subject_of(reading), number = map_get(&latest->by_subject, subject);
    *(number ? &latest->all.items[number - 1] : LIST_PUSH(latest->all)) = *reading;
    if (!number)
        map_put(&latest->by_subject, subject, latest->all.count);
}

static void prune(latest_readings *latest, int64_t now) {
    latest_list old = latest->all;
    latest->all = (latest_list){0};
    map_free(&latest->by_subject);
    LIST_EACH(reading, old)
        if (reading->stale_at > now)
            store(latest, reading);
    LIST_FREE(old);
    latest->next_pruning = now + PRUNING_PERIOD;
}

void latest_put(latest_readings *latest, const tape_dict *dict, tape_event reading,
                int64_t lifetime) {
    const tape_metric *site = tape_get_metric(dict, reading.site);
    const tape_device *device = tape_get_device(dict, site->device);
    const tape_process *process = tape_get_process(dict, site->process);
    latest_reading added = {(tape_metric_id)site->metric, .pid = process->pid, .index = site->index,
                            .value = reading.value, .stale_at = reading.start + lifetime};
    snprintf(added.device, sizeof added.device, "%s", tape_get_text(dict, device->uuid));
    snprintf(added.model, sizeof added.model, "%s", tape_get_text(dict, device->model));
    snprintf(added.command, sizeof added.command, "%s", tape_get_text(dict, process->command));
    pthread_mutex_lock(&latest->lock);
    store(latest, &added);
    if (reading.start >= latest->next_pruning)
        prune(latest, reading.start);
    pthread_mutex_unlock(&latest->lock);
}

latest_list latest_at(latest_readings *latest, int64_t now) {
    latest_list fresh = {0};
    pthread_mutex_lock(&latest->lock);
    LIST_EACH(reading, latest->all)
        if (reading->stale_at > now)
            *LIST_PUSH(fresh) = *reading;
    pthread_mutex_unlock(&latest->lock);
    return fresh;
}

void latest_free(latest_readings *latest) {
    LIST_FREE(latest->all);
    map_free(&latest->by_subject);
    pthread_mutex_destroy(&latest->lock);
}
