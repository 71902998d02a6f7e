#include "analysis/kernel_detail.h"

#include "analysis/kernel_code.h"

enum { MAX_SUGGESTIONS = 8 };

typedef LIST(const kernel_name *) kernel_list;

static bool is_called(const kernel_name *name, const char *text) {
    return !strcmp(name->short_name, text) || !strcmp(name->full, text) ||
           !strcmp(name->mangled, text);
}

static bool has_part(const kernel_name *name, const char *text) {
    return strstr(name->short_name, text) || strstr(name->full, text) ||
           strstr(name->mangled, text);
}

static const report_kernel *traced_kernel(const tape_report *report, const kernel_name *name) {
    LIST_EACH(kernel, report->kernels)
        if (kernel->name == name)
            return kernel;
    return NULL;
}

static kernel_list kernels_that(const tape_report *report,
                                bool (*match)(const kernel_name *, const char *),
                                const char *text) {
    kernel_list found = {0};
    LIST_EACH(kernel, report->kernels)
        if (match(kernel->name, text))
            *LIST_PUSH(found) = kernel->name;
    LIST_EACH(sampled, report->samples.kernels)
        if (match(sampled->name, text) && !traced_kernel(report, sampled->name))
            *LIST_PUSH(found) = sampled->name;
    return found;
}

static void refuse_many(const kernel_list *found, const char *name, failure *why) {
    fail(why, "%zu kernels match '%.80s'; name one", found->count, name);
    for (size_t i = 0; i < found->count && i < MAX_SUGGESTIONS; i++) {
        size_t used = strlen(why->text);
        snprintf(why->text + used, sizeof why->text - used, "%s '%s'", i ? "," : ", such as",
                 found->items[i]->short_name);
    }
}

static const kernel_name *choose(const tape_report *report, const char *name, failure *why) {
    kernel_list found = kernels_that(report, is_called, name);
    if (!found.count)
        found = kernels_that(report, has_part, name);
    const kernel_name *chosen = found.count == 1 ? found.items[0] : NULL;
    if (found.count > 1)
        refuse_many(&found, name, why);
    else if (!found.count)
        fail(why, "no kernel's name has '%.200s' in it; %s", name,
             report->kernels.count ? "gputape report lists the kernels" : "no kernel was recorded");
    LIST_FREE(found);
    return chosen;
}

static void describe(const tape_report *report, const kernel_name *name, detail_depth depth,
                     size_t most, kernel_detail *detail) {
    detail->untraced =
        (report_kernel){name,
                        {.total_ns = UNKNOWN, .bytes = UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, 0, 0},
                        .min_ns = UNKNOWN,
                        .max_ns = UNKNOWN};
    detail->kernel = traced_kernel(report, name);
    detail->kernel = detail->kernel ? detail->kernel : &detail->untraced;
    LIST_EACH(sampled, report->samples.kernels)
        if (sampled->name == name)
            detail->sampled = sampled;
    add_kernel_code(report, depth, most, detail);
}

bool kernel_detail_find(tape_report *report, const char *name, kernel_detail *detail,
                        failure *why) {
    const kernel_name *chosen = choose(report, name, why);
    *detail = (kernel_detail){0};
    if (chosen)
        describe(report, chosen, WITH_DISASSEMBLY, MAX_LISTINGS, detail);
    return chosen && launch_stacks_find(report, detail->kernel, &detail->stacks, why);
}

void kernel_detail_of(const tape_report *report, const sampled_kernel *sampled, detail_depth depth,
                      size_t most, kernel_detail *detail) {
    *detail = (kernel_detail){0};
    describe(report, sampled->name, depth, most, detail);
}

void kernel_detail_free(kernel_detail *detail) {
    LIST_EACH(each, detail->listings)
        listing_free(each);
    LIST_FREE(detail->listings);
    launch_stacks_free(&detail->stacks);
}
