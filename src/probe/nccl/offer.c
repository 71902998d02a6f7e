/* NCCL looks up ncclProfiler_v8, then _v7 and so on, and takes the first table that it finds. Here
 * these symbols are indirect, so that dlsym asks what to give. That lets the plug-in which NCCL
 * would have loaded by itself take our place, whichever version it is written for. */
#include "probe/annotate.h"
#include "probe/nccl/profiler.h"
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_PLUGIN "libnccl-profiler.so"
#define NETWORK_PLUGIN "libnccl-net"
enum { NEWEST_VERSION = 16 }; /* NCCL 2.32 has 8; each release may add one */

static void note_once(const char *text) {
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        probe_note("collectives are not recorded: %s", text);
}

static int find_network_plugin(struct dl_phdr_info *loaded, size_t size, void *path) {
    (void)size;
    const char *named = getenv("NCCL_NET_PLUGIN");
    bool found = strstr(basename(loaded->dlpi_name), NETWORK_PLUGIN) ||
                 (named && *named && !strcmp(basename(loaded->dlpi_name), basename(named)));
    return found && snprintf(path, PATH_MAX, "%s", loaded->dlpi_name) < PATH_MAX;
}

/* NCCL has loaded it by now, and would look for a profiler there last. */
static void *network_plugin_with_profiler(void) {
    char path[PATH_MAX], symbol[32];
    void *plugin =
        dl_iterate_phdr(find_network_plugin, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (int version = 1; plugin && version <= NEWEST_VERSION; version++) {
        snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", version);
        if (dlsym(plugin, symbol))
            return plugin;
    }
    if (plugin)
        dlclose(plugin);
    return NULL;
}

static const void *choose(const char *symbol, const void *own, bool too_old) {
    void *theirs = dlopen(USUAL_PLUGIN, RTLD_NOW | RTLD_LOCAL);
    if (theirs || (theirs = network_plugin_with_profiler())) {
        note_once("the job has a profiler plug-in of its own, and NCCL takes only one profiler");
        return dlsym(theirs, symbol);
    }
    const control *joined = atomic_load(&probe.session);
    bool wanted = joined && joined->chosen.collectives;
    if (wanted && too_old)
        note_once("that needs NCCL 2.27 or later");
    return wanted ? own : NULL;
}

typedef void (*any_symbol)(void);

#define OFFER(version, own)                                                        \
    __attribute__((used)) static any_symbol offer_v##version(void) {               \
        job_context entered = probe_enter();                                       \
        const void *table = choose("ncclProfiler_v" #version, own, (version) < 4); \
        probe_leave(entered);                                                      \
        return (any_symbol)table;                                                  \
    }                                                                              \
    __attribute__((visibility("default"),                                          \
                   ifunc("offer_v" #version))) void ncclProfiler_v##version(void)

OFFER(1, NULL);
OFFER(2, NULL);
OFFER(3, NULL);
OFFER(4, &own_profiler_v4);
OFFER(5, &own_profiler_v5);
OFFER(6, NULL);
OFFER(7, NULL);
OFFER(8, NULL);
OFFER(9, NULL);
OFFER(10, NULL);
OFFER(11, NULL);
OFFER(12, NULL);
OFFER(13, NULL);
OFFER(14, NULL);
OFFER(15, NULL);
OFFER(16, NULL);
