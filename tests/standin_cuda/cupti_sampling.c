/* The stand-in CUPTI's PC sampling. A call that breaks a rule of NVIDIA's, or one that hung an
 * H100, ends the job. Its settings:
 *   STANDIN_SAMPLES=FILE   lines of "KERNEL FUNCTION OFFSET REASON COUNT": what each run of KERNEL
 *                          gives, from the newest module. The reasons "dropped", "driver" and
 *                          "overflow" stand for what CUPTI says beside its records.
 *   STANDIN_SAMPLING_ERROR=Enable=35   that function gives that result
 *   STANDIN_SAMPLING_LOG=FILE          gets a line for each call but GetData */
#include "cupti_parts.h"

#include "base/memory.h"
#include "base/stalls.h"
#include <cupti_pcsampling.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* CUPTI's indices are not the places in its list: a reason's is odd, and its twin's even. */
#define INDEX_OF(stall) (2U * (stall) + 11)
enum { COUNTERS = 2, REASONS = COUNTERS + 2 * (KNOWN_STALLS + 1), ALL_SAMPLES = 0 };

typedef struct {
    char *kernel, *function, *reason;
    uint32_t offset, count;
} sample_line;

typedef struct {
    const sample_line *line;
    uint64_t crc;
    int64_t ready_at;
} sample;

typedef struct {
    CUcontext context;
    bool started, controlled, overflowed;
    uint64_t chosen;
    CUpti_PCSamplingData *held;
    sample *samples;
    size_t count;
} unit;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unit units[4];
static sample_line *lines;
static size_t line_count;
static uint64_t newest_crc;

static void require(bool holds, const char *rule) {
    if (!holds) {
        fprintf(stderr, "stand-in CUPTI: %s\n", rule);
        _exit(70);
    }
}

static const char *stall_name(int stall) {
    return stall < KNOWN_STALLS ? stall_names[stall] : "of_a_later_gpu";
}

static void read_lines(void) {
    FILE *in = getenv("STANDIN_SAMPLES") && !lines ? fopen(getenv("STANDIN_SAMPLES"), "r") : NULL;
    for (sample_line line; // NOLINTNEXTLINE(cert-err34-c)
         in && fscanf(in, "%ms %ms %u %ms %u", &line.kernel, &line.function, &line.offset,
                      &line.reason, &line.count) == 5;) {
        if (!lines || !(line_count & (line_count - 1)))
            lines = reallocarray(lines, 2 * line_count + 1, sizeof line); // NOLINT(*realloc*)
        lines[line_count++] = line;
    }
    if (in)
        fclose(in);
}

static void write_log(const char *what, size_t number) {
    FILE *out = getenv("STANDIN_SAMPLING_LOG") ? fopen(getenv("STANDIN_SAMPLING_LOG"), "a") : NULL;
    if (out) {
        fprintf(out, "%s %zu\n", what, number);
        fclose(out);
    }
}

static CUptiResult enter(const char *name, bool size_is_right, CUcontext context) {
    const char *error = getenv("STANDIN_SAMPLING_ERROR");
    require(size_is_right && context, "a wrong size, or no context");
    require(!driver->captures, "a call during the capture of a graph");
    require(driver->has_subscriber, "a call after cuptiFinalize");
    require(strcmp(name, "Enable") ? units[context->ordinal].context == context
                                   : !units[context->ordinal].context,
            "it must be enabled once, and first");
    if (strncmp(name, "Get", 3) != 0)
        write_log(name, context->ordinal);
    size_t length = strlen(name);
    return error && !strncmp(error, name, length) && error[length] == '='
               ? (CUptiResult)strtol(error + length + 1, NULL, 10)
               : CUPTI_SUCCESS;
}

#define ENTER_AS(name, Params)                                                                   \
    CUptiResult refusal = enter(                                                                 \
        name, pParams->size == CUpti_PCSampling##Params##Size && !pParams->pPriv, pParams->ctx); \
    if (refusal)                                                                                 \
        return refusal;                                                                          \
    __attribute__((unused)) unit *self = &units[pParams->ctx->ordinal]
#define ENTER(name) ENTER_AS(#name, name##Params)

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *pParams) {
    ENTER(Enable);
    pthread_mutex_lock(&lock);
    read_lines();
    *self = (unit){.context = pParams->ctx};
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *pParams) {
    ENTER(GetNumStallReasons);
    *pParams->numStallReasons = REASONS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *pParams) {
    ENTER(GetStallReasons);
    require(pParams->numStallReasons == REASONS, "room for every reason");
    for (int i = 0; i < REASONS; i++) {
        int stall = (i - COUNTERS) / 2;
        pParams->stallReasonIndex[i] = i < COUNTERS ? (uint32_t)i : INDEX_OF(stall) + i % 2;
        snprintf(pParams->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE, "smsp__pcsamp_%s%s%s",
                 i == ALL_SAMPLES ? "sample_count"
                 : i < COUNTERS   ? "samples_data_dropped"
                                  : "warps_issue_stalled_",
                 i < COUNTERS ? "" : stall_name(stall), i > COUNTERS && i % 2 ? "_not_issued" : "");
    }
    return CUPTI_SUCCESS;
}

#define ATTRIBUTE(TYPE) CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##TYPE

static void set_attribute(unit *self, const CUpti_PCSamplingConfigurationInfo *info) {
    __auto_type value = &info->attributeData;
    if (info->attributeType == ATTRIBUTE(STALL_REASON))
        for (size_t i = 0; i < value->stallReasonData.stallReasonCount; i++)
            self->chosen |= UINT64_C(1) << value->stallReasonData.pStallReasonIndex[i];
    else if (info->attributeType == ATTRIBUTE(SAMPLING_DATA_BUFFER))
        self->held = value->samplingDataBufferData.samplingDataBuffer;
    else if (info->attributeType == ATTRIBUTE(ENABLE_START_STOP_CONTROL))
        self->controlled = value->enableStartStopControlData.enableStartStopControl;
    else if (info->attributeType == ATTRIBUTE(SAMPLING_PERIOD))
        write_log("period", value->samplingPeriodData.samplingPeriod);
    else if (info->attributeType == ATTRIBUTE(COLLECTION_MODE))
        write_log("mode", value->collectionModeData.collectionMode);
    else if (info->attributeType == ATTRIBUTE(HARDWARE_BUFFER_SIZE))
        write_log("buffer", value->hardwareBufferSizeData.hardwareBufferSize);
    else if (info->attributeType == ATTRIBUTE(SCRATCH_BUFFER_SIZE))
        write_log("scratch", value->scratchBufferSizeData.scratchBufferSize);
    else
        require(false, "an unknown attribute");
}

CUptiResult
cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *pParams) {
    ENTER_AS("Configure", ConfigurationInfoParams);
    for (size_t i = 0; i < pParams->numAttributes; i++)
        set_attribute(self, &pParams->pPCSamplingConfigurationInfo[i]);
    return CUPTI_SUCCESS;
}

/* What has not finished by a stop is never sampled. */
static CUptiResult set_started(unit *self, bool started) {
    require(self->controlled && self->held, "a start or stop without its configuration");
    require(self->started != started, "two starts, or two stops");
    require(self->context->idle_at < NEVER, "a start or stop that would wait for ever");
    int launches = driver->launches;
    sleep_ns(MILLISECOND);
    require(driver->launches == launches, "a start or stop while another thread launches");
    pthread_mutex_lock(&lock);
    self->started = started;
    while (self->count && self->samples[self->count - 1].ready_at > now_ns())
        self->count--;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams *pParams) {
    ENTER(Start);
    return set_started(self, true);
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams *pParams) {
    ENTER(Stop);
    return set_started(self, false);
}

static void give(const unit *self, const sample *one, CUpti_PCSamplingData *data) {
    const sample_line *line = one->line;
    int known = stall_number(line->reason, strlen(line->reason));
    uint32_t index = INDEX_OF(known < 0 ? KNOWN_STALLS : known);
    data->totalSamples += line->count;
    if (!strcmp(line->reason, "dropped")) {
        data->droppedSamples += line->count;
    } else if (!strcmp(line->reason, "driver")) {
        data->nonUsrKernelsTotalSamples += line->count;
    } else if (!strcmp(line->reason, "overflow")) {
        data->hardwareBufferFull = true;
    } else if (self->chosen >> index & 1) {
        CUpti_PCSamplingPCData *pc = &data->pPcData[data->totalNumPcs++];
        require(pc->size == sizeof *pc, "a record without its size");
        *pc = (CUpti_PCSamplingPCData){sizeof *pc, one->crc, line->offset,
                                       .functionName = line->function,
                                       .stallReason = pc->stallReason};
        pc->stallReason[pc->stallReasonCount++] =
            (CUpti_PCSamplingStallReason){ALL_SAMPLES, line->count};
        for (uint32_t twin = index; twin <= index + 1 && self->chosen >> twin & 1; twin++)
            pc->stallReason[pc->stallReasonCount++] =
                (CUpti_PCSamplingStallReason){twin, line->count};
    }
}

static void fill(unit *self, CUpti_PCSamplingData *data) {
    require(data->size == sizeof *data, "a buffer without its size");
    *data = (CUpti_PCSamplingData){data->size, data->collectNumPcs, .pPcData = data->pPcData};
    size_t given = 0;
    int64_t now = now_ns();
    pthread_mutex_lock(&lock);
    for (; given < self->count && self->samples[given].ready_at <= now &&
           data->totalNumPcs < data->collectNumPcs;
         given++)
        give(self, &self->samples[given], data);
    self->count -= given;
    if (given)
        memmove(self->samples, self->samples + given, self->count * sizeof(sample));
    while (data->remainingNumPcs < self->count &&
           self->samples[data->remainingNumPcs].ready_at <= now)
        data->remainingNumPcs++;
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *pParams) {
    ENTER(GetData);
    CUpti_PCSamplingData *data = pParams->pcSamplingData;
    if (!self->overflowed)
        fill(self, data);
    data->hardwareBufferFull = self->overflowed = self->overflowed || data->hardwareBufferFull;
    return self->overflowed ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *pParams) {
    ENTER(Disable);
    if (self->held && !self->overflowed)
        fill(self, self->held);
    pthread_mutex_lock(&lock);
    free(self->samples);
    *self = (unit){0};
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static uint64_t checksum(const uint8_t *bytes, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + bytes[i];
    return sum;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *pParams) {
    require(pParams->size == CUpti_GetCubinCrcParamsSize, "a wrong size");
    pParams->cubinCrc = checksum(pParams->cubin, pParams->cubinSize);
    return CUPTI_SUCCESS;
}

bool sampling_is_enabled(void) {
    bool enabled = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        enabled |= units[i].context != NULL;
    pthread_mutex_unlock(&lock);
    return enabled;
}

void sampling_see_module(const CUpti_ModuleResourceData *module) {
    meters_see_module(module);
    newest_crc = checksum((const uint8_t *)module->pCubin, module->cubinSize);
}

void sampling_see_launch(const gpu_work *work, CUcontext context) {
    unit *self = &units[context->ordinal];
    pthread_mutex_lock(&lock);
    if (self->started && work->symbol)
        self->samples = // NOLINTNEXTLINE(*realloc*)
            reallocarray(self->samples, self->count + line_count + 1, sizeof(sample));
    for (size_t i = 0; self->started && work->symbol && i < line_count; i++)
        if (!strcmp(lines[i].kernel, work->symbol))
            self->samples[self->count++] =
                (sample){&lines[i], newest_crc, work->start + work->duration};
    pthread_mutex_unlock(&lock);
}
