/* Energy, and the time that throttling cost, from each device's readings. */
#include "analysis/detail.h"
#include "base/clock.h"

enum { CURVE_POINTS = 512, LONGER_PERIOD = 3 };
#define LONGEST_PERIOD (2 * SECOND)
#define NOTABLE_LOSS 0.05
#define NOTABLE_HEAT 0.1 /* of the samples; it is a fault even where its cost is not known */
#define NOTABLE_TIME (100 * MILLISECOND)

typedef struct {
    int64_t count, at, period;
} sampling;

typedef struct {
    int64_t at, sampled_ns;
    double joules;
} energy_point;

typedef struct {
    sampling power, throttle;
    double watts;
    energy_point used;
    LIST(energy_point) curve; /* every `stride`th point, to tell the steady state's power */
    int64_t stride;

    double use, clock, best_clock; /* the latest readings; 0 MHz: there was none */
    double sampled_ns, throttled_ns, throttled_clock_ns; /* the last two while it worked */
} device_power;

typedef struct {
    const detail_pass *pass;
    device_power *devices;
} power_analysis;

static void *begin(const detail_pass *pass) {
    bool has_readings = false;
    LIST_EACH(metric, pass->report->metrics)
        has_readings |= metric->id == METRIC_GPU_POWER;
    if (!has_readings && !pass->report->throttles.count)
        return NULL;
    power_analysis *self = allocate(1, sizeof *self);
    *self = (power_analysis){pass, allocate(pass->report->devices.count, sizeof(device_power))};
    for (size_t i = 0; i < pass->report->devices.count; i++)
        self->devices[i] = (device_power){.stride = 1, .use = 1};
    return self;
}

/* The time that a reading stands for: none for the first, or after a break in the sampling. It is
 * negative for one that a second recorder took of the same time. */
static int64_t time_since_last(sampling *samples, int64_t at) {
    if (samples->count && at <= samples->at)
        return -1;
    int64_t period = samples->count ? at - samples->at : 0, usual = samples->period;
    *samples = (sampling){samples->count + 1, at, period};
    return period <= LONGEST_PERIOD || !usual || period / LONGER_PERIOD <= usual ? period : 0;
}

static void extend_curve(device_power *device) {
    if ((device->power.count - 1) % device->stride)
        return;
    if (device->curve.count == CURVE_POINTS) {
        device->curve.count /= 2;
        device->stride *= 2;
        for (size_t i = 0; i < device->curve.count; i++)
            device->curve.items[i] = device->curve.items[2 * i];
    }
    *LIST_PUSH(device->curve) = device->used;
}

static void take_power(device_power *device, const tape_event *reading) {
    int64_t period = time_since_last(&device->power, reading->start);
    if (period < 0)
        return;
    double watts = (double)reading->value / 1000;
    device->used.at = reading->start;
    device->used.sampled_ns += period;
    device->used.joules += (device->watts + watts) / 2 * (double)period / SECOND;
    device->watts = watts;
    extend_curve(device);
}

static void take_throttle(device_power *device, const tape_event *reading) {
    double period = (double)larger(time_since_last(&device->throttle, reading->start), 0);
    device->sampled_ns += period;
    if (reading->value && device->clock > 0) {
        device->throttled_ns += period * device->use;
        device->throttled_clock_ns += period * device->use * device->clock;
    }
}

static void take_reading(device_power *device, int64_t metric, const tape_event *reading) {
    if (metric == METRIC_GPU_POWER) {
        take_power(device, reading);
    } else if (metric == METRIC_GPU_THROTTLE) {
        take_throttle(device, reading);
    } else if (metric == METRIC_GPU_USE) {
        device->use = fmin((double)reading->value / 1000, 1);
    } else if (metric == METRIC_GPU_SM_CLOCK) {
        device->clock = (double)reading->value;
        device->best_clock = fmax(device->best_clock, device->clock);
    }
}

static void take(void *state, const tape_batch *batch) {
    const power_analysis *self = state;
    const site_facts *sites = self->pass->sites.items;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const site_facts *site = &sites[event->site];
        if (RARELY(site->kind == TAPE_METRIC) && site->device != NO_INDEX && event->value >= 0 &&
            event->start >= self->pass->report->from)
            take_reading(&self->devices[site->device],
                         tape_get_metric(batch->dict, event->site)->metric, event);
    }
}

static double mean_watts(energy_point first, energy_point last) {
    int64_t ns = last.sampled_ns - first.sampled_ns;
    return ns > 0 ? (last.joules - first.joules) * SECOND / (double)ns : NAN;
}

/* Of all readings, if the period has too few. */
static double watts_between(const device_power *power, int64_t from, int64_t to) {
    const energy_point *first = NULL, *last = NULL;
    LIST_EACH(point, power->curve) {
        if (point->at >= from && point->at <= to) {
            first = first ? first : point;
            last = point;
        }
    }
    double watts = first ? mean_watts(*first, *last) : NAN;
    return isnan(watts) ? mean_watts((energy_point){0}, power->used) : watts;
}

static double joules_per_step(const report_steps *steps, const device_power *power) {
    if (steps->steady_count)
        return watts_between(power, steps->steady_from, steps->steady_to) *
               (double)steps->steady_mean_ns / SECOND;
    return steps->mean_ns > 0 ? watts_between(power, 0, INT64_MAX) * (double)steps->mean_ns / SECOND
                              : NAN;
}

static void add_energy(tape_report *report, const report_device *device,
                       const device_power *power) {
    if (!power->used.sampled_ns)
        return;
    *LIST_PUSH(report->energy) = (report_energy){device, power->used.sampled_ns, power->used.joules,
                                                 mean_watts((energy_point){0}, power->used),
                                                 joules_per_step(&report->steps, power)};
}

static const report_throttle *commonest_throttle(const tape_report *report,
                                                 const report_device *device, int reasons) {
    const report_throttle *chief = NULL;
    LIST_EACH(throttle, report->throttles)
        if (throttle->device == device && throttle->reason & reasons &&
            (!chief || throttle->samples > chief->samples))
            chief = throttle;
    return chief;
}

/* Work is taken to slow down as the clock does, against the fastest clock that was seen. */
static void judge_throttling(tape_report *report, const report_device *device,
                             const device_power *power) {
    double clock = power->throttled_clock_ns / power->throttled_ns;
    double lost = power->throttled_ns * (1 - clock / power->best_clock);
    bool costly = lost >= NOTABLE_LOSS * power->sampled_ns && lost >= NOTABLE_TIME;
    const report_throttle *chief =
        commonest_throttle(report, device, costly ? ~0 : THROTTLE_THERMAL | THROTTLE_HARDWARE);
    if (!chief || (!costly && chief->share < NOTABLE_HEAT))
        return;
    add_device_finding(
        report,
        (report_finding){
            FINDING_THROTTLING, lost >= 1 ? capped_round(lost) : UNKNOWN, .device = device,
            .subject = chief, .estimated = true,
            .evidence = {NUMBER("throttled_mhz", clock),
                         NUMBER("best_mhz", power->best_clock > 0 ? power->best_clock : NAN)}});
}

/* It is not known without tracing, nor for a MIG instance, whose readings are its parent's. */
static bool knows_used_devices(const power_analysis *self) {
    const tape_report *report = self->pass->report;
    for (size_t i = 0; i < report->devices.count; i++)
        if (report->devices.items[i].busy_ns > 0 &&
            (self->devices[i].power.count || self->devices[i].throttle.count))
            return true;
    return false;
}

static void finish(void *state) {
    power_analysis *self = state;
    tape_report *report = self->pass->report;
    bool only_used = knows_used_devices(self);
    for (size_t i = 0; i < report->devices.count; i++) {
        const report_device *device = &report->devices.items[i];
        if (!only_used || device->busy_ns > 0) {
            add_energy(report, device, &self->devices[i]);
            judge_throttling(report, device, &self->devices[i]);
        }
        LIST_FREE(self->devices[i].curve);
    }
    free(self->devices);
    free(self);
}

const detail_consumer power_consumer = {begin, take, finish};
