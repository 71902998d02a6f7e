#include "analysis/builder.h"
#include "analysis/kernel_detail.h"
#include "tape/binaries.h"

static int by_place(const void *left, const void *right) {
    const measured_instruction *one = left, *other = right;
    int order = COMPARE(one->binary, other->binary);
    return order ? order : COMPARE(one->offset, other->offset);
}

static void merge_places(measured_kernel *kernel) {
    LIST_SORT(kernel->instructions, by_place);
    measured_instruction *kept = kernel->instructions.items;
    size_t count = 0;
    LIST_EACH(next, kernel->instructions) {
        if (!count || by_place(next, &kept[count - 1]))
            kept[count++] = *next;
        else
            for (int i = 0; i < INSTRUCTION_MEASURE_COUNT; i++)
                kept[count - 1].counts[i] = capped_sum(kept[count - 1].counts[i], next->counts[i]);
    }
    kernel->instructions.count = count;
}

static void add_row(measured_kernel *kernel, int measure, const summary_row *row) {
    int64_t amount = larger(row->amount, 0);
    kernel->totals[measure] = capped_sum(kernel->totals[measure], amount);
    kernel->readings[measure] = capped_sum(kernel->readings[measure], row->spans.count);
    if (measure >= INSTRUCTION_MEASURE_COUNT)
        return;
    measured_instruction *added = LIST_PUSH(kernel->instructions);
    *added = (measured_instruction){(uint64_t)row->key.variant, .offset = row->key.index};
    added->counts[measure] = amount;
}

void add_measures(report_builder *builder) {
    tape_report *report = builder->report;
    map places = {0};
    EACH_ROW(row, builder->tables[ROW_MEASURE]) {
        const char *name = tape_get_text(report->dict, row->key.cause);
        int measure = 0;
        while (measure < MEASURE_COUNT && strcmp(name, measure_name(measure)) != 0)
            measure++;
        report->measures_merged |= !strcmp(name, ROW_OTHERS);
        if (measure == MEASURE_COUNT || row->spans.count <= 0)
            continue;
        if (measure == MEASURE_PATCHED || measure == MEASURE_REPLAYED)
            report->measured_launches = capped_sum(report->measured_launches, row->spans.count);
        if (!map_get(&places, row->key.name)) {
            *LIST_PUSH(report->measured) =
                (measured_kernel){.mangled = tape_get_text(report->dict, row->key.name)};
            map_put(&places, row->key.name, report->measured.count);
        }
        add_row(&report->measured.items[map_get(&places, row->key.name) - 1], measure, row);
    }
    map_free(&places);
    LIST_EACH(kernel, report->measured)
        merge_places(kernel);
}

const measured_kernel *measures_of(const tape_report *report, const kernel_name *name) {
    LIST_EACH(kernel, report->measured)
        if (kernel->mangled == name->mangled)
            return kernel;
    return NULL;
}

void listing_add_measures(listing *code, const measured_kernel *kernel) {
    if (!kernel || !kernel->instructions.count || !*code->binary.text)
        return;
    measured_instruction key = {.binary = binary_id(&code->binary)};
    if (!code->instructions.count) /* without a disassembler, offsets still have lines */
        LIST_EACH(one, kernel->instructions)
            if (one->binary == key.binary)
                *LIST_PUSH(code->instructions) = (instruction){one->offset, .target = -1};
    LIST_EACH(one, code->instructions) {
        key.offset = one->offset;
        one->measured = bsearch(&key, kernel->instructions.items, kernel->instructions.count,
                                sizeof key, by_place);
        code->is_measured |= one->measured != NULL;
    }
}

effort effort_of(const int64_t counts[INSTRUCTION_MEASURE_COUNT], waste_kind kind) {
    if (kind == DIVERGENCE)
        return (effort){smaller(counts[MEASURE_WARPS], INT64_MAX / WARP_LANES) * WARP_LANES,
                        counts[MEASURE_THREADS]};
    return kind == UNCOALESCED
               ? (effort){counts[MEASURE_SECTORS], counts[MEASURE_IDEAL_SECTORS]}
               : (effort){counts[MEASURE_WAVEFRONTS], counts[MEASURE_IDEAL_WAVEFRONTS]};
}

double measured_mean(const measured_kernel *kernel, measure_id measure) {
    return kernel->readings[measure]
               ? (double)kernel->totals[measure] / (double)kernel->readings[measure]
               : NAN;
}
