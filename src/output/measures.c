#include "output/measures.h"

#include "output/bounds.h"
#include "output/kernel_detail.h"
#include "output/samples.h"
#include <inttypes.h>

#define NOTABLE_EXCESS 1.1
enum { WORST_SHOWN = 3 };

static const struct {
    const char *key, *label, *unit, *cure;
} wastes[WASTE_KINDS] = {
    [DIVERGENCE] = {"divergence", "Divergence", "lanes",
                    "Let a warp's threads take the same branch, and fill whole warps."},
    [UNCOALESCED] = {"uncoalesced", "Global memory", "sectors",
                     "Uncoalesced: let neighbouring threads access neighbouring addresses."},
    [BANK_CONFLICTS] =
        {"bank_conflicts", "Shared memory", "wavefronts",
         "Bank conflicts: pad or swizzle, so that a warp's threads use other banks."},
};

static double excess_of(effort work) {
    return work.needed && work.spent ? (double)work.spent / (double)work.needed : NAN;
}

static int64_t wasted(const measured_instruction *one, waste_kind kind) {
    effort work = effort_of(one->counts, kind);
    return work.needed ? work.spent - work.needed : 0;
}

typedef struct {
    const measured_instruction *at[WORST_SHOWN + 1]; /* NULL ends them */
} worst_places;

static worst_places worst_of(const measured_kernel *kernel, waste_kind kind) {
    worst_places worst = {0};
    LIST_EACH(one, kernel->instructions) {
        int at = WORST_SHOWN;
        for (; at && wasted(one, kind) > (worst.at[at - 1] ? wasted(worst.at[at - 1], kind) : 0);
             at--)
            worst.at[at] = worst.at[at - 1];
        worst.at[at] = one;
    }
    worst.at[WORST_SHOWN] = NULL;
    return worst;
}

typedef struct {
    const char *text, *file; /* NULL where it is not known */
    int64_t line;
} code_place;

static code_place place_of(const kernel_detail *detail, const measured_instruction *wanted) {
    LIST_EACH(code, detail->listings)
        LIST_EACH(one, code->instructions)
            if (one->measured == wanted)
                return (code_place){
                    one->text, one->line ? code->table.files.items[one->line->file].path : NULL,
                    one->line ? one->line->number : UNKNOWN};
    return (code_place){.line = UNKNOWN};
}

static void print_waste(const kernel_detail *detail, const measured_kernel *kernel, waste_kind kind,
                        FILE *out) {
    effort work = effort_of(kernel->totals, kind);
    if (!work.spent)
        return;
    if (!work.needed)
        return print_line(out, 2, "%s: %s %s; this GPU does not say how many are needed.",
                          wastes[kind].label, count_text(work.spent).text, wastes[kind].unit);
    bool notable = excess_of(work) >= NOTABLE_EXCESS;
    print_line(out, 2, "%s: %s %s where %s would do (%.2fx).%s%s", wastes[kind].label,
               count_text(work.spent).text, wastes[kind].unit, count_text(work.needed).text,
               excess_of(work), notable ? " " : "", notable ? wastes[kind].cure : "");
    worst_places worst = worst_of(kernel, kind);
    for (const measured_instruction **one = worst.at; notable && *one; one++) {
        code_place place = place_of(detail, *one);
        phrase where = words("%06" PRIx64, (*one)->offset);
        if (place.file)
            add_words(&where, ", %s", line_phrase(place.file, place.line).text);
        if (place.text)
            add_words(&where, ": %s", code_phrase(place.text, 48).text);
        print_line(out, 4, "%s of the excess at %s",
                   share_text(ratio(wasted(*one, kind), work.spent - work.needed)).text,
                   where.text);
    }
}

static bound_verdict replay_verdict(const measured_kernel *kernel) {
    double memory = measured_mean(kernel, MEASURE_MEMORY);
    double compute = measured_mean(kernel, MEASURE_COMPUTE);
    return isnan(memory + compute) ? TOO_FEW_SAMPLES : bound_by(memory, compute);
}

static void print_replay(const measured_kernel *kernel, FILE *out) {
    static const char *const labels[MEASURE_COUNT] = {
        [MEASURE_COMPUTE] = "busiest compute unit", [MEASURE_MEMORY] = "busiest memory unit",
        [MEASURE_DRAM] = "DRAM bandwidth",          [MEASURE_TENSOR] = "tensor cores",
        [MEASURE_OCCUPANCY] = "achieved occupancy", [MEASURE_L1_HITS] = "L1 hit rate",
        [MEASURE_L2_HITS] = "L2 hit rate"};
    static const char *const verdicts[] = {
        [MEMORY_BOUND] = "Memory-bound.",
        [COMPUTE_BOUND] = "Compute-bound.",
        [NEITHER_BOUND] = "No unit is near its peak: it waits on latency, or has too few blocks."};
    print_heading(out, words("Replayed alone (%s; shares of peak)",
                             counted(kernel->totals[MEASURE_REPLAYED], "launch", "launches").text)
                           .text);
    bound_verdict verdict = replay_verdict(kernel);
    if (verdict < SAMPLE_VERDICTS)
        print_line(out, 2, "%s", verdicts[verdict]);
    for (int i = FIRST_REPLAY_MEASURE; i < FIRST_REPLAY_MEASURE + REPLAY_MEASURE_COUNT; i++) {
        double mean = measured_mean(kernel, (measure_id)i);
        if (isnan(mean))
            continue;
        if (i >= FIRST_SHARE_MEASURE)
            print_figure(out, labels[i], share_text(mean / 1000).text);
        else if (i == MEASURE_DURATION)
            print_figure(out, "duration", duration_text(capped_round(mean)).text);
        else
            print_figure(out, "moved to and from DRAM", size_text(capped_round(mean)).text);
    }
}

void print_measures(const tape_report *report, const kernel_detail *detail, FILE *out) {
    const measured_kernel *kernel = measures_of(report, detail->kernel->name);
    if (!kernel)
        return;
    if (kernel->totals[MEASURE_REPLAYED])
        print_replay(kernel, out);
    if (kernel->instructions.count) {
        print_heading(out,
                      words("Counted instruction by instruction (%s)",
                            counted(kernel->totals[MEASURE_PATCHED], "launch", "launches").text)
                          .text);
        for (waste_kind kind = 0; kind < WASTE_KINDS; kind++)
            print_waste(detail, kernel, kind, out);
    }
    if (report->measures_merged)
        print_line(out, 2, "The size cap merged some measures, so these may be incomplete.");
}

void print_measure_columns(const measured_instruction *one, FILE *out) {
    char threads[32] = "", traffic[32] = "";
    double lanes = one ? excess_of(effort_of(one->counts, DIVERGENCE)) : NAN;
    if (!isnan(lanes))
        snprintf(threads, sizeof threads, "%.1f", WARP_LANES / lanes);
    double excess = !one ? NAN
                         : fmax(excess_of(effort_of(one->counts, UNCOALESCED)),
                                excess_of(effort_of(one->counts, BANK_CONFLICTS)));
    if (!isnan(excess))
        snprintf(traffic, sizeof traffic, "%.1fx", excess);
    fprintf(out, "  %13s %4s %5s", one ? count_text(one->counts[MEASURE_WARPS]).text : "", threads,
            traffic);
}

json_t *json_instruction_counts(const measured_instruction *one) {
    json_t *counts = one ? json_object() : json_null();
    for (int i = 0; one && i < INSTRUCTION_MEASURE_COUNT; i++)
        if (one->counts[i])
            json_object_set_new(counts, measure_name(i), json_amount(one->counts[i]));
    return counts;
}

static json_t *json_waste(const kernel_detail *detail, const measured_kernel *kernel,
                          waste_kind kind) {
    effort work = effort_of(kernel->totals, kind);
    if (!work.spent)
        return json_null();
    json_t *places = json_array();
    worst_places worst = worst_of(kernel, kind);
    for (const measured_instruction **one = worst.at; *one; one++) {
        code_place place = place_of(detail, *one);
        json_array_append_new(places, JSON_OBJECT({"offset", json_amount((*one)->offset)},
                                                  {"wasted", json_amount(wasted(*one, kind))},
                                                  {"file", json_text(place.file)},
                                                  {"line", json_amount(place.line)}));
    }
    return JSON_OBJECT({"spent", json_amount(work.spent)},
                       {"needed", json_amount(work.needed ? work.needed : UNKNOWN)},
                       {"worst", places});
}

static json_t *json_replay(const measured_kernel *kernel) {
    if (!kernel->totals[MEASURE_REPLAYED])
        return json_null();
    bound_verdict verdict = replay_verdict(kernel);
    json_t *means = JSON_OBJECT(
        {"launches", json_amount(kernel->totals[MEASURE_REPLAYED])},
        {"verdict", json_text(verdict < SAMPLE_VERDICTS ? verdict_name(verdict) : NULL)});
    for (int i = FIRST_REPLAY_MEASURE; i < FIRST_REPLAY_MEASURE + REPLAY_MEASURE_COUNT; i++) {
        double mean = measured_mean(kernel, (measure_id)i);
        json_object_set_new(means, measure_name(i),
                            json_amount(isnan(mean) ? UNKNOWN : capped_round(mean)));
    }
    return means;
}

json_t *json_measures(const tape_report *report, const kernel_detail *detail) {
    const measured_kernel *kernel = measures_of(report, detail->kernel->name);
    if (!kernel)
        return json_null();
    json_t *sass = json_null();
    if (kernel->instructions.count) {
        sass = JSON_OBJECT({"launches", json_amount(kernel->totals[MEASURE_PATCHED])});
        for (waste_kind kind = 0; kind < WASTE_KINDS; kind++)
            json_object_set_new(sass, wastes[kind].key, json_waste(detail, kernel, kind));
    }
    return JSON_OBJECT({"sass", sass}, {"replay", json_replay(kernel)},
                       {"incomplete", json_boolean(report->measures_merged)});
}
