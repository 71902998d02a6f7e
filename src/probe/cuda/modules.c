#include "probe/cuda/modules.h"

#include "base/hash.h"
#include "probe/channel_files.h"
#include <cupti_pcsampling.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024, MAX_UNLOADED = 256, MAX_UNLOADED_BYTES = 32 << 20 };

typedef struct module {
    uint32_t number;
    uint64_t crc, id;
    const void *bytes; /* the driver's, or `copy`; NULL if they are gone */
    void *copy;
    size_t size;
    bool loaded;
    uint32_t sampled_in, offered_in; /* epochs, since each recording needs its own copy */
    struct module *next;
} module;

/* Keeps a module from being unloaded while it is copied. Its holder never calls the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static module *buckets[BUCKETS];
static bool any_to_offer;

static module *unloaded[MAX_UNLOADED];
static size_t oldest_unloaded, unloaded_count, unloaded_bytes;

static bool checksum(const CUpti_ModuleResourceData *data, uint64_t *crc) {
    static _Atomic(__typeof__(cuptiGetCubinCrc) *) get_crc;
    if (!get_crc)
        get_crc = cupti_function("cuptiGetCubinCrc");
    CUpti_GetCubinCrcParams asked = {CUpti_GetCubinCrcParamsSize, data->cubinSize, data->pCubin, 0};
    bool known = get_crc && data->pCubin && data->cubinSize && get_crc(&asked) == CUPTI_SUCCESS;
    *crc = asked.cubinCrc;
    return known;
}

void module_loaded(const CUpti_ModuleResourceData *data) {
    uint64_t crc = 0;
    module *added = checksum(data, &crc) ? calloc(1, sizeof *added) : NULL;
    if (!added)
        return;
    *added = (module){data->moduleId,
                      crc,
                      binary_hash(data->pCubin, data->cubinSize).high64,
                      data->pCubin,
                      .size = data->cubinSize,
                      .loaded = true};
    pthread_mutex_lock(&lock);
    added->next = buckets[crc % BUCKETS];
    buckets[crc % BUCKETS] = added;
    pthread_mutex_unlock(&lock);
}

static void offer(module *sampled) {
    uint32_t epoch = atomic_load(&probe.epoch);
    if (sampled->sampled_in != epoch || sampled->offered_in == epoch || !epoch)
        return;
    sampled->offered_in = epoch;
    if (!sampled->bytes || !channel_offer_binary(sampled->bytes, sampled->size))
        probe_count(DROPPED_BINARIES, 1);
}

/* Takes the lock even for nothing: an exit must wait for the offer that another thread writes. */
void modules_offer(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; any_to_offer && i < BUCKETS; i++)
        for (module *each = buckets[i]; each; each = each->next)
            offer(each);
    any_to_offer = false;
    pthread_mutex_unlock(&lock);
}

static void forget_oldest(void) {
    module *oldest = unloaded[oldest_unloaded], **link = &buckets[oldest->crc % BUCKETS];
    oldest_unloaded = (oldest_unloaded + 1) % MAX_UNLOADED;
    unloaded_count--;
    unloaded_bytes -= oldest->copy ? oldest->size : 0;
    offer(oldest);
    while (*link != oldest)
        link = &(*link)->next;
    *link = oldest->next;
    free(oldest->copy);
    free(oldest);
}

static void retire(module *going, const void *bytes, bool samples_may_follow) {
    going->bytes = bytes;
    offer(going);
    bool copies = samples_may_follow && bytes && going->offered_in != atomic_load(&probe.epoch);
    while (unloaded_count == MAX_UNLOADED ||
           (copies && unloaded_count && unloaded_bytes + going->size > MAX_UNLOADED_BYTES))
        forget_oldest();
    going->copy = copies ? malloc(going->size) : NULL;
    going->bytes = going->copy ? memcpy(going->copy, bytes, going->size) : NULL;
    going->loaded = false;
    unloaded_bytes += going->copy ? going->size : 0;
    unloaded[(oldest_unloaded + unloaded_count++) % MAX_UNLOADED] = going;
}

void module_unloading(const CUpti_ModuleResourceData *data, bool samples_may_follow) {
    module *going = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < BUCKETS && !going; i++)
        for (module *each = buckets[i]; each && !going; each = each->next)
            going = each->loaded && each->number == data->moduleId ? each : NULL;
    if (going)
        retire(going, data->cubinSize == going->size ? data->pCubin : NULL, samples_may_follow);
    pthread_mutex_unlock(&lock);
}

/* Each GPU loads a cubin anew, and one of them will do. */
uint64_t module_was_sampled(uint64_t crc) {
    uint32_t epoch = atomic_load(&probe.epoch);
    module *found = NULL;
    pthread_mutex_lock(&lock);
    for (module *each = buckets[crc % BUCKETS]; each; each = each->next)
        if ((each->crc == crc || (uint32_t)each->crc == crc) &&
            (!found || each->sampled_in == epoch))
            found = each;
    if (found && found->sampled_in != epoch) {
        found->sampled_in = epoch;
        any_to_offer = true;
    }
    uint64_t id = found ? found->id : 0;
    pthread_mutex_unlock(&lock);
    return id;
}
