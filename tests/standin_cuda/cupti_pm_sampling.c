/* Troubles: denied, crash, hang_at_start, hang_at_stop, overflow (samples 10 to 16 are lost).
 *   STANDIN_COUNTERS_LOCK=FILE   whoever has its lock has the counters; each taker adds a line */
#include "cupti_profiler.h"

#include <cupti_pmsampling.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct {
    counts_head head;
    uint64_t times[][2];
} samples_image;

static struct CUpti_PmSampling_Object {
    bool enabled;
    int lock;
    uint64_t period, started, stopped, decoded;
} sampling;

#define CHECK_OBJECT(type)           \
    CHECK_PARAMS(PmSampling_##type); \
    REQUIRE(pParams->pPmSamplingObject == &sampling && sampling.enabled)

static uint64_t timestamp(void) {
    uint64_t now = 0;
    cuptiGetTimestamp(&now);
    return now;
}

static void hang_if(const char *trouble) {
    while (has_trouble(trouble))
        pause();
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *pParams) {
    CHECK_PARAMS(PmSampling_GetCounterAvailability);
    pParams->counterAvailabilityImageSize = 16;
    return has_trouble("denied") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *pParams) {
    CHECK_PARAMS(PmSampling_Enable);
    REQUIRE(profiler_is_initialized && !sampling.enabled);
    const char *path = getenv("STANDIN_COUNTERS_LOCK");
    int lock = path ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0600) : -1;
    if (path && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return CUPTI_ERROR_HARDWARE_BUSY;
    }
    if (path)
        dprintf(lock, "%d\n", getpid());
    hang_if("hang_at_start");
    sampling = (CUpti_PmSampling_Object){.enabled = true, .lock = lock};
    pParams->pPmSamplingObject = &sampling;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *pParams) {
    uint32_t version = 0;
    cuptiGetVersion(&version);
    CHECK_SIZE(version < 26 ? offsetof(CUpti_PmSampling_SetConfig_Params, hwBufferAppendMode)
                            : CUpti_PmSampling_SetConfig_Params_STRUCT_SIZE);
    REQUIRE(pParams->pPmSamplingObject == &sampling && sampling.enabled);
    bool timed = pParams->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
    if (*pParams->pConfig != 1 || (timed && has_trouble("ga100")))
        return CUPTI_ERROR_NOT_SUPPORTED;
    sampling.period = pParams->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *pParams) {
    CHECK_OBJECT(GetCounterDataSize);
    REQUIRE(has_metrics(pParams->pMetricNames, pParams->numMetrics));
    pParams->counterDataSize = sizeof(samples_image) + pParams->maxSamples * sizeof(uint64_t[2]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *pParams) {
    CHECK_OBJECT(CounterDataImage_Initialize);
    size_t room = (pParams->counterDataSize - sizeof(samples_image)) / sizeof(uint64_t[2]);
    *(counts_head *)pParams->pCounterData = (counts_head){0, room};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *pParams) {
    CHECK_OBJECT(Start);
    REQUIRE(sampling.period && !sampling.started);
    sampling.started = timestamp();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *pParams) {
    CHECK_OBJECT(Stop);
    REQUIRE(sampling.started && !sampling.stopped);
    hang_if("hang_at_stop");
    sampling.stopped = timestamp();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *pParams) {
    CHECK_OBJECT(DecodeData);
    samples_image *image = (samples_image *)pParams->pCounterDataImage;
    REQUIRE(sampling.started && image->head.room);
    if (has_trouble("crash") && sampling.decoded)
        raise(SIGKILL);
    uint64_t due =
        ((sampling.stopped ? sampling.stopped : timestamp()) - sampling.started) / sampling.period;
    for (; sampling.decoded < due && image->head.count < image->head.room; sampling.decoded++) {
        if (has_trouble("overflow") && sampling.decoded >= 10 && sampling.decoded <= 16) {
            pParams->overflow = true;
            continue;
        }
        uint64_t *times = image->times[image->head.count++];
        times[0] = sampling.decoded ? sampling.started + sampling.decoded * sampling.period : 0;
        times[1] = sampling.started + (sampling.decoded + 1) * sampling.period;
    }
    pParams->decodeStopReason = sampling.decoded < due
                                    ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                    : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return pParams->overflow ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *pParams) {
    CHECK_PARAMS(PmSampling_GetCounterDataInfo);
    pParams->numCompletedSamples = ((const counts_head *)pParams->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams) {
    CHECK_OBJECT(CounterData_GetSampleInfo);
    const samples_image *image = (const samples_image *)pParams->pCounterDataImage;
    REQUIRE(pParams->sampleIndex < image->head.count);
    pParams->startTimestamp = image->times[pParams->sampleIndex][0];
    pParams->endTimestamp = image->times[pParams->sampleIndex][1];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *pParams) {
    CHECK_OBJECT(Disable);
    sampling.enabled = false;
    if (sampling.lock >= 0)
        close(sampling.lock);
    return CUPTI_SUCCESS;
}
