#include "probe/cuda/sampler.h"

#include "base/cupti_sizes.h"
#include "base/perf_metrics.h"
#include "probe/annotate.h"
#include "probe/cuda/modules.h"
#include "probe/names.h"
#include "probe/samples.h"
#include <string.h>
#include <sys/param.h>

#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"
/* Each reason has a twin that counts some of its samples once more. */
#define TWIN_SUFFIX "_not_issued"
enum { HELD_PCS = 8192, TAKEN_PCS = 2048, MAX_ROUNDS = 1024, MAX_OFFERED = 128 };
/* CUDA 12.4 made the record of a PC longer. An older CUPTI would take the wrong words of our array
 * for pointers, and write through them. */
enum { OLDEST_SAMPLING_API = 22 };

// clang-format off
#define SAMPLING_FUNCTIONS(F) \
    F(Enable) F(Disable) F(Start) F(Stop) F(GetData) F(GetNumStallReasons) F(GetStallReasons) \
    F(SetConfigurationAttribute)
// clang-format on
#define SAMPLING_MEMBER(name) __typeof__(cuptiPCSampling##name) *name;
static struct { SAMPLING_FUNCTIONS(SAMPLING_MEMBER) } sampling;

#define CALL(name, ...)                                                                           \
    sampling.name(&(CUpti_PCSampling##name##Params){PC_SAMPLING_SIZE(name), .ctx = self->context, \
                                                    __VA_ARGS__})
#define ATTRIBUTE(TYPE, ...)                                                         \
    (CUpti_PCSamplingConfigurationInfo) {                                            \
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##TYPE, .attributeData.__VA_ARGS__ \
    }

bool sampler_load(failure *why) {
    uint32_t version = 0;
    if (cuda.cuptiGetVersion(&version) != CUPTI_SUCCESS || version < OLDEST_SAMPLING_API)
        return fail(why, "this process's CUPTI is older than CUDA 12.4: build the job for a newer "
                         "CUDA");
#define SAMPLING_LOOKUP(name)                                       \
    if (!(sampling.name = cupti_function("cuptiPCSampling" #name))) \
        return fail(why, "this CUPTI lacks cuptiPCSampling" #name ": use that of CUDA 12 or 13");
    SAMPLING_FUNCTIONS(SAMPLING_LOOKUP)
    return true;
}

static bool check(CUptiResult result, failure *why) {
    switch (result) {
    case CUPTI_SUCCESS:
        return true;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return fail(why, "the driver keeps the GPU's counters for root: " COUNTERS_DENIED_CURE);
    case CUPTI_ERROR_HARDWARE_BUSY:
        return fail(why, "the GPU's counters are busy: leave out --counters, end other profilers "
                         "and other sampled processes on this GPU, or run dcgmi profile --pause");
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
        return fail(why, "this GPU cannot be sampled: use a whole GPU, of compute capability 7.5 "
                         "or newer");
    case CUPTI_ERROR_OUT_OF_MEMORY:
        return fail(why, "there is no memory for its buffers: lower --pc-buffer");
    default:
        return fail(why, "CUPTI answers %s; gputape doctor checks why", cupti_result_text(result));
    }
}

static void choose_stall(sampler *self, uint32_t filter, uint32_t index, const char *name) {
    if (strncmp(name, STALL_PREFIX, strlen(STALL_PREFIX)) != 0 || strstr(name, TWIN_SUFFIX))
        return;
    name += strlen(STALL_PREFIX);
    int known = stall_number(name, strlen(name));
    int stall = !filter || (known >= 0 && filter >> known & 1) ? samples_stall(name) : -1;
    if (stall < 0 || self->stall_count == MAX_STALLS)
        return;
    self->indices[self->stall_count] = index;
    self->stalls[self->stall_count++] = stall;
}

static bool choose_stalls(sampler *self, uint32_t filter, size_t *offered, failure *why) {
    static char texts[MAX_OFFERED][CUPTI_STALL_REASON_STRING_SIZE];
    char *names[MAX_OFFERED];
    uint32_t indices[MAX_OFFERED];
    for (size_t i = 0; i < MAX_OFFERED; i++)
        names[i] = texts[i];
    if (!check(CALL(GetNumStallReasons, .numStallReasons = offered), why))
        return false;
    if (!*offered || *offered > MAX_OFFERED)
        return fail(why,
                    "CUPTI offers %zu stall reasons: see that it is as new as the driver, and "
                    "that no other profiler runs",
                    *offered);
    if (!check(CALL(GetStallReasons, .numStallReasons = *offered, indices, names), why))
        return false;
    self->stall_count = 0;
    for (size_t i = 0; i < *offered; i++)
        choose_stall(self, filter, indices[i], names[i]);
    return self->stall_count || fail(why, "this GPU has none of the reasons in --pc-stalls");
}

/* One block: the records, then the stalls of each. */
static bool make_buffer(CUpti_PCSamplingData *buffer, size_t count, size_t stalls) {
    CUpti_PCSamplingPCData *records =
        calloc(count, sizeof *records + stalls * sizeof *records->stallReason);
    *buffer = (CUpti_PCSamplingData){sizeof *buffer, count, .pPcData = records};
    for (size_t i = 0; records && i < count; i++)
        records[i] = (CUpti_PCSamplingPCData){
            sizeof *records,
            .stallReason = (CUpti_PCSamplingStallReason *)(records + count) + i * stalls};
    return records;
}

static size_t hardware_bytes(const pc_settings *chosen, unsigned period) {
    if (chosen->hardware_bytes)
        return (size_t)chosen->hardware_bytes;
    if (period == PC_PERIOD_OF_DRIVER)
        return CUPTI_PC_BUFFER;
    return MIN((size_t)DEFAULT_PC_BUFFER << (DEFAULT_PC_PERIOD - MIN(period, DEFAULT_PC_PERIOD)),
               CUPTI_PC_BUFFER);
}

static CUptiResult configure(sampler *self, const pc_settings *chosen) {
    unsigned period = chosen->period ? chosen->period : DEFAULT_PC_PERIOD;
    self->hardware_bytes = MAX(hardware_bytes(chosen, period), self->least_bytes);
    CUpti_PCSamplingConfigurationInfo all[7] = {
        ATTRIBUTE(STALL_REASON, stallReasonData = {self->stall_count, self->indices}),
        ATTRIBUTE(SAMPLING_DATA_BUFFER, samplingDataBufferData = {&self->held}),
        ATTRIBUTE(ENABLE_START_STOP_CONTROL, enableStartStopControlData = {true}),
        ATTRIBUTE(HARDWARE_BUFFER_SIZE, hardwareBufferSizeData = {self->hardware_bytes}),
        ATTRIBUTE(COLLECTION_MODE,
                  collectionModeData = {chosen->serialized
                                            ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
                                            : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS})};
    size_t count = 5;
    if (period != PC_PERIOD_OF_DRIVER)
        all[count++] = ATTRIBUTE(SAMPLING_PERIOD, samplingPeriodData = {period});
    if (chosen->scratch_bytes)
        all[count++] =
            ATTRIBUTE(SCRATCH_BUFFER_SIZE, scratchBufferSizeData = {(size_t)chosen->scratch_bytes});
    CUptiResult result =
        sampling.SetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
            PC_SAMPLING_SIZE(ConfigurationInfo), NULL, self->context, count, all});
    for (size_t i = 0; i < count && !result; i++)
        result = all[i].attributeStatus;
    return result;
}

bool sampler_open(sampler *self, const pc_settings *chosen, failure *why) {
    size_t offered = 0;
    if (!check(CALL(Enable), why)) {
        self->context = NULL;
        return false;
    }
    if (!choose_stalls(self, chosen->stalls, &offered, why))
        return false;
    if (!make_buffer(&self->held, HELD_PCS, offered) ||
        !make_buffer(&self->taken, TAKEN_PCS, offered))
        return fail(why, "there is no memory for its buffers");
    return check(configure(self, chosen), why);
}

bool sampler_start(sampler *self, failure *why) {
    self->collected_at = now_ns();
    return self->started = check(CALL(Start), why);
}

static void take_record(sampler *self, const CUpti_PCSamplingPCData *pc, sample_place place,
                        int64_t now) {
    for (size_t i = 0; i < pc->stallReasonCount; i++) {
        const CUpti_PCSamplingStallReason *stall = &pc->stallReason[i];
        for (size_t k = 0; stall->samples && k < self->stall_count; k++) {
            place.stall = self->stalls[k];
            if (self->indices[k] == stall->pcSamplingStallReasonIndex)
                samples_add(place, stall->samples, self->collected_at, now);
        }
    }
}

/* The names of functions are shared among all of CUPTI's records, so they are never freed. */
static void take_records(sampler *self, const CUpti_PCSamplingData *data, int64_t now) {
    if (self->is_stale)
        return;
    sample_place place = {.device = self->device};
    for (size_t i = 0; i < MIN(data->totalNumPcs, data->collectNumPcs); i++) {
        const CUpti_PCSamplingPCData *pc = &data->pPcData[i];
        if (!i || pc->cubinCrc != pc[-1].cubinCrc)
            place.binary = module_was_sampled(pc->cubinCrc);
        if (!i || pc->functionName != pc[-1].functionName)
            place.function = pc->functionName ? name_intern(pc->functionName) : NAME_LOST;
        place.offset = (uint32_t)pc->pcOffset;
        take_record(self, pc, place, now);
    }
    if (data->nonUsrKernelsTotalSamples)
        samples_add((sample_place){.device = self->device, .stall = -1},
                    (uint32_t)MIN(data->nonUsrKernelsTotalSamples, UINT32_MAX), self->collected_at,
                    now);
    samples_dropped(data->droppedSamples);
    self->seen += data->totalSamples + data->totalNumPcs;
}

static bool survives_overflow(sampler *self, failure *why) {
    self->overflowed = true;
    if (self->is_stale)
        return true;
    samples_overflowed();
    if (!self->least_bytes)
        probe_note("the GPU's buffer of PC samples overflowed, so some were lost and it is made "
                   "larger: raise --pc-buffer or --pc-period");
    self->least_bytes = MIN(2 * self->hardware_bytes, CUPTI_PC_BUFFER);
    return self->hardware_bytes < CUPTI_PC_BUFFER ||
           fail(why, "they come faster than CUPTI reads them: raise --pc-period");
}

bool sampler_collect(sampler *self, failure *why) {
    CUpti_PCSamplingData *taken = &self->taken;
    CUptiResult result = CUPTI_SUCCESS;
    int64_t now = now_ns();
    for (int round = 0; round < MAX_ROUNDS && !self->overflowed; round++) {
        *taken = (CUpti_PCSamplingData){sizeof *taken, TAKEN_PCS, .pPcData = taken->pPcData};
        result = CALL(GetData, .pcSamplingData = taken);
        if (!result || taken->hardwareBufferFull)
            take_records(self, taken, now);
        if (result == CUPTI_ERROR_OUT_OF_MEMORY || taken->hardwareBufferFull)
            return survives_overflow(self, why);
        if (result || !taken->totalNumPcs ||
            !(taken->remainingNumPcs || self->held.totalNumPcs || self->held.remainingNumPcs))
            break;
    }
    self->collected_at = now;
    return check(result, why);
}

bool sampler_stop(sampler *self, failure *why) {
    if (!self->started)
        return true;
    self->started = false;
    return check(CALL(Stop), why) && sampler_collect(self, why);
}

/* Unless CUPTI has let go of its buffer, that must stay. */
void sampler_close(sampler *self) {
    if (self->context && CALL(Disable) == CUPTI_SUCCESS) {
        if (self->held.totalNumPcs)
            take_records(self, &self->held, now_ns());
        free(self->held.pPcData);
        self->held = (CUpti_PCSamplingData){0};
    }
    free(self->taken.pPcData);
    self->taken.pPcData = NULL;
    self->context = NULL;
    self->started = self->overflowed = self->is_stale = false;
}
