#include "output/kernel_detail.h"

#include "base/text.h"
#include "output/bounds.h"
#include "output/measures.h"
#include "output/occupancy.h"
#include "output/samples.h"
#include "output/stacks.h"

enum { HOT_LINES = 10 };

void print_figure(FILE *out, const char *label, const char *value) {
    if (*value && strcmp(value, "-") != 0)
        fprintf(out, "  %-26s%s\n", label, value);
}

/* Whole and on one line, so that it can be copied. */
static void print_name(FILE *out, const char *label, const char *name) {
    char *printable = text_printable(name);
    print_figure(out, label, printable);
    free(printable);
}

static void print_times(const tape_report *report, const report_kernel *kernel, FILE *out) {
    const report_work *work = &kernel->work;
    bool estimated = is_partly_estimated(work);
    print_heading(out, "Time");
    print_figure(out, "timed launches", count_text(work->count).text);
    print_figure(out, "of those, traced", estimated ? count_text(work->traced_count).text : "");
    print_figure(out, "of those, in graphs",
                 kernel->in_graph ? count_text(kernel->in_graph).text : "");
    print_figure(out, "untimed launches", kernel->untimed ? count_text(kernel->untimed).text : "");
    if (!work->count)
        return;
    print_figure(out, "total", marked_if(estimated, duration_text(work->total_ns)).text);
    print_figure(out, "in the whole run",
                 scaled_text(report, duration_text(work->estimated_total_ns)).text);
    print_figure(
        out, "share of all kernels",
        marked_if(report->kernel_ns_estimated, share_text(ratio(work->total_ns, report->kernel_ns)))
            .text);
    print_figure(out, "mean",
                 marked_if(estimated, duration_text(work->total_ns / work->count)).text);
    print_figure(out, "min", duration_text(kernel->min_ns).text);
    print_figure(out, "max", duration_text(kernel->max_ns).text);
}

static void print_shape(const tape_kernel *launch, FILE *out) {
    print_heading(out, "How it was usually launched");
    if (launch->grid_x <= 0) {
        print_line(out, 2, "The tape does not say.");
        return;
    }
    print_figure(out, "grid, in blocks",
                 extent_text(launch->grid_x, launch->grid_y, launch->grid_z).text);
    print_figure(out, "block, in threads",
                 extent_text(launch->block_x, launch->block_y, launch->block_z).text);
    print_figure(out, "registers a thread",
                 launch->registers ? count_text(launch->registers).text : "");
    bool known = tape_kernel_has_resources(launch);
    print_figure(out, "static shared memory", known ? size_text(launch->static_shared).text : "");
    print_figure(out, "dynamic shared memory", size_text(launch->dynamic_shared).text);
    print_figure(out, "local memory a thread",
                 known ? size_text(launch->local_per_thread).text : "");
}

void kernel_detail_write_text(tape_report *report, const kernel_detail *detail, FILE *out) {
    const kernel_name *name = detail->kernel->name;
    print_line(out, 0, "Kernel %s", name->short_name);
    if (strcmp(name->full, name->short_name) != 0)
        print_name(out, "in full", name->full);
    if (strcmp(name->mangled, name->full) != 0)
        print_name(out, "as linked", name->mangled);
    if (report->dropped_events || report->damage.count)
        print_line(out, 0,
                   "Some data was lost, so these figures may be short: see the whole report.");
    print_times(report, detail->kernel, out);
    print_kernel_bound(report, detail->kernel, out);
    print_shape(&detail->kernel->launch, out);
    print_occupancy(detail->kernel, out);
    print_measures(report, detail, out);
    print_launch_stacks(report, detail->kernel, &detail->stacks, out);
    if (detail->sampled)
        print_stalls(report, &detail->sampled->counts, out);
    LIST_EACH(code, detail->listings) {
        if (detail->sampled && detail->listings.count > 1)
            print_heading(out,
                          words("=== Variant %td, with %s ===", code - detail->listings.items + 1,
                                counted(code->samples.total, "sample", "samples").text)
                              .text);
        print_listing(report, code, HOT_LINES, out);
    }
    if (detail->listings.count > 1 || *detail->problem.text)
        fputc('\n', out);
    if (detail->listings.count > 1)
        print_line(out, 0,
                   "%zu binaries define a kernel of this name; the figures are of all together.",
                   detail->listings.count);
    if (*detail->problem.text)
        print_line(out, 0, "%s: %s.",
                   detail->listings.count ? "There may be more" : "No disassembly",
                   detail->problem.text);
}

void kernel_detail_write_json(tape_report *report, const kernel_detail *detail, FILE *out) {
    json_page page = json_begin_page(report, out);
    json_write(&page, "kernel", json_kernel(report, detail->kernel));
    json_write(&page, "bound", json_kernel_bound(report, detail->kernel));
    json_write(&page, "measures", json_measures(report, detail));
    json_write(&page, "pc_samples", json_kernel_samples(report, detail->sampled));
    json_write_launch_stacks(&page, &detail->stacks);
    json_write(&page, "problem", json_problem(&detail->problem));
    json_begin_rows(&page, "disassembly");
    LIST_EACH(code, detail->listings)
        json_write_row(&page, json_listing(report, code, 0));
    json_end_rows(&page);
    json_end_page(&page);
}
