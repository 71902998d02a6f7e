#include "output/occupancy.h"

enum { NAME_COLUMNS = 90 };

static const struct {
    const char *cell, *cause, *cure;
} limits[] = {
    [LIMIT_NONE] = {"", "", ""},
    [LIMIT_REGISTERS] = {"registers", "its registers",
                         "Use fewer registers a thread: __launch_bounds__ or -maxrregcount caps "
                         "them, which pays unless they spill."},
    [LIMIT_SHARED] = {"shared", "its shared memory",
                      "Use less shared memory a block, or give each block more threads."},
    [LIMIT_BLOCK_SIZE] = {"block", "its block size", "Try blocks of 128 or 256 threads."},
};

#define GRID_CURE "Split the work into more blocks, batch more of it, or run others beside it."

quantity limit_text(const occupancy *fit) {
    quantity cell;
    snprintf(cell.text, sizeof cell.text, "%s",
             grid_is_small(fit) ? "grid"
             : fit->limit       ? limits[fit->limit].cell
                                : "-");
    return cell;
}

static void print_grid(const occupancy *fit, FILE *out) {
    phrase grid = counted(fit->grid_blocks, "block", "blocks");
    quantity all = count_text(fit->multiprocessors);
    if (grid_is_small(fit))
        print_line(out, 2, "Its grid of %s leaves %s of the %s SMs without work. " GRID_CURE,
                   grid.text, count_text(fit->multiprocessors - fit->grid_blocks).text, all.text);
    else if (occupancy_waves(fit) < 1)
        print_line(out, 2, "Its grid of %s takes only %s of that room on the %s SMs.", grid.text,
                   share_text(occupancy_waves(fit)).text, all.text);
    else
        print_line(out, 2, "Its grid of %s fills the %s SMs %.1f times.", grid.text, all.text,
                   occupancy_waves(fit));
}

void print_occupancy(const report_kernel *kernel, FILE *out) {
    const occupancy *fit = &kernel->occupancy;
    if (kernel->launch.grid_x <= 0)
        return;
    print_heading(out, "Occupancy of that launch");
    if (!fit->blocks) {
        print_line(out, 2, "%s",
                   "Unknown: it needs the kernel's registers, and the limits of one known model of "
                   "NVIDIA GPU.");
        return;
    }
    print_line(out, 2, "At most %s: an SM has room for %s, which is %s of its %s warps.",
               share_text(occupancy_share(fit)).text, counted(fit->blocks, "block", "blocks").text,
               count_text(fit->warps).text, count_text(fit->max_warps).text);
    if (fit->limit)
        print_line(
            out, 2,
            "It is limited by %s. Registers allow %s, shared memory %s and the block size %s.",
            limits[fit->limit].cause, counted(fit->by_registers, "block", "blocks").text,
            fit->by_shared ? count_text(fit->by_shared).text : "any number",
            count_text(fit->by_block_size).text);
    print_grid(fit, out);
}

json_t *json_occupancy(const occupancy *fit) {
    if (!fit->blocks)
        return json_null();
    return JSON_OBJECT(
        {"share", json_number(occupancy_share(fit))},
        {"limit", json_text(occupancy_limit_names[fit->limit])},
        {"blocks_per_sm", json_amount(fit->blocks)}, {"warps_per_sm", json_amount(fit->warps)},
        {"max_warps_per_sm", json_amount(fit->max_warps)},
        {"blocks_by_registers", json_amount(fit->by_registers)},
        {"blocks_by_shared_memory", json_amount(fit->by_shared ? fit->by_shared : UNKNOWN)},
        {"blocks_by_block_size", json_amount(fit->by_block_size)},
        {"multiprocessors", json_amount(fit->multiprocessors)},
        {"waves", json_number(occupancy_waves(fit))},
        {"small_grid", json_boolean(grid_is_small(fit))});
}

static phrase opening(const report_finding *finding, const char *title) {
    return words("%s: %s took %s in %s", title,
                 fitted(evidence_of(finding, "kernel").text, NAME_COLUMNS).text,
                 duration_text(amount_of(finding, "kernel_ns")).text,
                 counted(amount_of(finding, "count"), "launch", "launches").text);
}

finding_words word_small_grid(const tape_report *report, const report_finding *finding) {
    (void)report;
    phrase text = opening(finding, "Small grid");
    add_words(&text, ", with %s for the GPU's %s SMs and little else running.",
              counted(amount_of(finding, "grid_blocks"), "block", "blocks").text,
              count_text(amount_of(finding, "multiprocessors")).text);
    return (finding_words){text, {GRID_CURE}};
}

finding_words word_low_occupancy(const tape_report *report, const report_finding *finding) {
    (void)report;
    occupancy_limit limit = LIMIT_BLOCK_SIZE;
    while (limit && occupancy_limit_names[limit] != evidence_of(finding, "limit").text)
        limit--;
    phrase text = opening(finding, "Low occupancy");
    add_words(&text,
              " at an occupancy of %s, limited by %s (blocks of %s threads with %s registers each, "
              "and %s shared).",
              share_text(evidence_of(finding, "occupancy").number).text, limits[limit].cause,
              count_text(amount_of(finding, "block_threads")).text,
              count_text(amount_of(finding, "registers")).text,
              size_text(amount_of(finding, "shared_bytes")).text);
    return (finding_words){text, words("%s", limits[limit].cure)};
}
