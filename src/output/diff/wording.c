#include "output/diff/diff.h"
#include "output/steps.h"

enum { NAME_COLUMNS = 70, MOST_NAMED = 4 };

const char *change_name(change_verdict verdict) {
    static const char *const names[] = {"too_little_data", "within_noise", "slower",
                                        "faster",          "new",          "vanished"};
    return names[verdict];
}

quantity change_text(double share) {
    quantity result = {"-"};
    share = fabs(share) < 0.0005 ? 0 : share; /* not "-0.0%" */
    if (isfinite(share))
        snprintf(result.text, sizeof result.text, share < 10 ? "%+.1f%%" : "%+.0f%%", share * 100);
    return result;
}

const char *command_of(const tape_report *report) {
    if (report->steps.process)
        return report->steps.process->command;
    return report->processes.count ? report->processes.items->command : NULL;
}

phrase diff_row_name(const tape_diff *diff, const diff_row *row, int columns) {
    static const char *const overall[] = {"step time", "mean step time",
                                          "time of the slowest steps", "GPU time"};
    if (is_overall(row->kind))
        return words("%s", overall[row->kind]);
    if (row->kind == DIFF_KERNEL)
        return fitted(row->kernel->short_name, columns);
    if (row->kind == DIFF_COPIES)
        return transfers_phrase(row->direction);
    return path_phrase(diff->reports[RUN_A], row->path, columns);
}

static phrase subject_of(const tape_diff *diff, const diff_row *row) {
    static const char *const before[] = {[DIFF_KERNEL] = "kernel ",
                                         [DIFF_SCOPE_HOST] = "host time in scope ",
                                         [DIFF_SCOPE_GPU] = "GPU time in scope "};
    return words("%s%s", before[row->kind] ? before[row->kind] : "",
                 diff_row_name(diff, row, NAME_COLUMNS).text);
}

typedef bool row_filter(const tape_diff *diff, const diff_row *row);

static bool is_regressed(const tape_diff *diff, const diff_row *row) {
    return diff && row->regressed;
}

static bool is_changed_overall(const tape_diff *diff, const diff_row *row) {
    return diff && is_overall(row->kind) &&
           (row->verdict == CHANGE_SLOWER || row->verdict == CHANGE_FASTER);
}

static bool is_slower_overall(const tape_diff *diff, const diff_row *row) {
    return is_changed_overall(diff, row) && row->verdict == CHANGE_SLOWER;
}

/* The mean and the tail say nothing new where they only follow the typical step. */
static bool is_implied(const tape_diff *diff, const diff_row *row, row_filter *wanted) {
    const diff_row *typical = diff->rows.items;
    return (row->kind == DIFF_MEAN_STEP_TIME || row->kind == DIFF_TAIL_STEP_TIME) &&
           wanted(diff, typical) && fabs(row->change / typical->change - 1) < 0.5;
}

static phrase changes_phrase(const tape_diff *diff, row_filter *wanted) {
    phrase result = {""};
    int64_t count = 0;
    LIST_EACH(row, diff->rows)
        if (wanted(diff, row) && !is_implied(diff, row, wanted) && count++ < MOST_NAMED)
            add_words(&result, "%s%s %s", count > 1 ? ", " : "", subject_of(diff, row).text,
                      change_text(row->change).text);
    if (count > MOST_NAMED)
        add_words(&result, ", and %s more", count_text(count - MOST_NAMED).text);
    return result;
}

static phrase doubt_phrase(const tape_diff *diff) {
    const diff_row *worst = NULL;
    LIST_EACH(row, diff->rows)
        if (row->in_doubt &&
            (!worst || isnan(row->worst_change) || row->worst_change > worst->worst_change))
            worst = row;
    if (diff->slower_pace)
        return words(
            "it takes longer, but has no steps like those of A to compare. Mark the steps");
    if (!worst && diff->longer_warm_up)
        return words("its steady steps are not, but its first ones took far longer");
    if (!worst)
        return words("nothing that they have in common takes a notable share of the time");
    if (isnan(worst->worst_change))
        return words("%s has too little data. Longer runs would tell",
                     subject_of(diff, worst).text);
    return words("%s changed by %s, give or take %s. Longer or quieter runs may tell; these pass "
                 "only a limit of %.0f%% or more",
                 subject_of(diff, worst).text, change_text(worst->change).text,
                 share_text(worst->margin).text, floor(worst->worst_change * 100) + 1);
}

phrase diff_verdict_sentence(const tape_diff *diff) {
    phrase changes = changes_phrase(diff, is_changed_overall);
    phrase also = *changes.text ? words(" Beyond noise: %s.", changes.text) : changes;
    double percent = diff->resolution * 100;
    switch (diff->verdict) {
    case DIFF_REGRESSION:
        return words("Regression%s: %s.",
                     isnan(diff->limit) ? ""
                                        : words(" (the limit is %g%%)", diff->limit * 100).text,
                     changes_phrase(diff, is_regressed).text);
    case DIFF_NO_REGRESSION:
        if (*changes.text && !*changes_phrase(diff, is_slower_overall).text)
            return words("Faster: %s. No regression of %g%% or more.", changes.text, percent);
        return words("No regression of %g%% or more.%s", percent, also.text);
    case DIFF_UNCLEAR:
        return words("Cannot tell whether B is %g%% slower: %s.%s", percent,
                     doubt_phrase(diff).text, also.text);
    case DIFF_DIFFERENT_JOBS:
        return words("These look like runs of different jobs: they share few %s.",
                     diff->reports[RUN_A]->kernel_ns || diff->reports[RUN_B]->kernel_ns ? "kernels"
                                                                                        : "scopes");
    default:
        return words("Nothing to compare: the runs have no steps, kernels or scopes in common.");
    }
}

static phrase caveat_of_run(const tape_report *report, caveat_kind kind, char name) {
    switch (kind) {
    case CAVEAT_FEW_STEPS:
        return words("%c has %s steps, so calls are compared: a change in their number or in the "
                     "time between them does not show.",
                     name, report->steps.count ? "too few usable" : "no");
    case CAVEAT_SLOWDOWN:
        return words("%c is not steady, which widens the noise; --from and --to select a part. %s",
                     name, slowdown_sentence(&report->steps).text);
    case CAVEAT_DIED:
        return words("A process of %c ended badly.", name);
    case CAVEAT_LOSS:
        return words("%c has lost events; its report says which.", name);
    case CAVEAT_TRACED_STEPS:
        return words("Tracing makes a step longer, and %c was traced only at times. So its traced "
                     "steps are compared; the others give what slow steps add (~).",
                     name);
    case CAVEAT_OTHER_TRACING:
        return words("The steps of %c were traced and those of the other run were not. Tracing can "
                     "take a third of a step, which counts as noise: record both in one mode.",
                     name);
    case CAVEAT_SIZE_CAP:
        return words("The size cap left only totals of %c before %s, which are not compared.", name,
                     duration_text(report->detail_from).text);
    case CAVEAT_ESTIMATES:
        return words("GPU times of %c are partly estimates (~). Their noise is that of its traced "
                     "steps.",
                     name);
    default:
        return words("%c has more than %s kernels and scopes; the rest are left out.", name,
                     count_text(DIFF_MOST_NAMES).text);
    }
}

phrase caveat_sentence(const tape_diff *diff, const diff_caveat *caveat) {
    switch (caveat->kind) {
    case CAVEAT_OTHER_SHAPES:
        return words("The kernels were mostly launched with other grids: the model, the batch or "
                     "the input differs.");
    case CAVEAT_OTHER_GPU_MODEL:
        return words("The runs are of different GPUs: %s and %s.",
                     fitted(busiest_device(diff->reports[RUN_A])->model, NAME_COLUMNS).text,
                     fitted(busiest_device(diff->reports[RUN_B])->model, NAME_COLUMNS).text);
    case CAVEAT_OTHER_MACHINE:
        return words("The runs did not use the same host and GPU, so more noise is allowed for.");

    case CAVEAT_LONGER_WARM_UP:
        return words("The warm-up, which is in no row, took %s in B and %s in A. --from selects "
                     "what comes after it.",
                     duration_text(diff->reports[RUN_B]->steps.warm_up_ns).text,
                     duration_text(diff->reports[RUN_A]->steps.warm_up_ns).text);
    case CAVEAT_OTHER_STEPS:
        return words("A step launches far more kernels in one run than in the other, so calls are "
                     "compared. Mark the steps to compare them.");
    default:
        return caveat_of_run(diff->reports[caveat->run], caveat->kind, "AB"[caveat->run]);
    }
}
