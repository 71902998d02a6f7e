#include "rings/launcher.h"

#include "base/hash.h"
#include "base/memory.h"
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *text_in(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text && *text ? text : NULL;
}

static int32_t number_in(const char *variable, int32_t otherwise) {
    const char *text = text_in(variable);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT32_MAX && !*end ? (int32_t)number : otherwise;
}

/* A long value ends in a hash, so that what tells it from another is never cut off. */
static bool add_part(launch_identity *launch, const char *label, const char *value) {
    enum { MOST = 36, HASH_LENGTH = 9 };
    if (!value)
        return false;
    size_t used = strlen(launch->job), length = strlen(value);
    char hash[HASH_LENGTH + 1] = "";
    if (length > MOST)
        snprintf(hash, sizeof hash, "~%08x", (uint32_t)hash_bytes(value, length));
    snprintf(launch->job + used, sizeof launch->job - used, "%s%s%.*s%s", used ? "-" : "", label,
             *hash ? MOST - HASH_LENGTH : MOST, value, hash);
    return true;
}

/* Not by MASTER_ADDR, which some operators set to localhost in the first rank alone. */
static void name_torch_job(launch_identity *launch) {
    const char *id = text_in("TORCHELASTIC_RUN_ID");
    add_part(launch, "slurm-", text_in("SLURM_JOB_ID"));
    launch->is_unique = id && strcmp(id, "none") != 0 && add_part(launch, "torchrun-", id);
    if (!launch->is_unique)
        add_part(launch, "port-", text_in("MASTER_PORT"));
    launch->restarts = number_in("TORCHELASTIC_RESTART_COUNT", 0);
}

static void name_mpi_job(launch_identity *launch) {
    launch->is_unique = add_part(launch, "mpi-", text_in("PMIX_NAMESPACE")) ||
                        add_part(launch, "mpi-", text_in("PMI_JOBID"));
    if (!launch->is_unique)
        add_part(launch, "slurm-", text_in("SLURM_JOB_ID"));
}

/* Its namespace follows from mpirun's pid, which repeats in containers. This key is random. */
static void name_open_mpi_job(launch_identity *launch) {
    name_mpi_job(launch);
    const char *key = text_in("OMPI_MCA_orte_precondition_transports");
    char digest[8];
    if (key && snprintf(digest, sizeof digest, "%04x", (uint16_t)hash_text(key)))
        add_part(launch, "", digest);
}

static void name_slurm_job(launch_identity *launch) {
    launch->is_unique = add_part(launch, "slurm-", text_in("SLURM_JOB_ID")) &&
                        add_part(launch, "step-", text_in("SLURM_STEP_ID"));
    add_part(launch, "restart-", text_in("SLURM_RESTART_COUNT"));
}

/* Each may run under those after it. A batch script has SLURM_PROCID too, but is in no step. */
static const struct {
    const char *rank, *world_size;
    void (*name_job)(launch_identity *launch);
} launchers[] = {
    {"RANK", "WORLD_SIZE", name_torch_job},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", name_open_mpi_job},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", name_mpi_job},
    {"PMI_RANK", "PMI_SIZE", name_mpi_job},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", name_slurm_job},
};

launch_identity launch_identify(void) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        launch_identity launch = {.rank = number_in(launchers[i].rank, -1),
                                  .world_size = number_in(launchers[i].world_size, 0)};
        if (launch.rank < 0)
            continue;
        if (launch.world_size <= launch.rank)
            launch.world_size = 0;
        launchers[i].name_job(&launch);
        return launch;
    }
    return (launch_identity){.rank = -1};
}
