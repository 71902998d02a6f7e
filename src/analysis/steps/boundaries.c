#include "analysis/steps/boundaries.h"

#include "analysis/kernel_purpose.h"

static site_role role_of_gap(step_source source, int64_t reason) {
    if (reason == TAPE_GAP_RECORDER)
        return ROLE_NONE;
    if (reason == TAPE_GAP_STOPPED)
        return ROLE_HOLD;
    return reason == TAPE_GAP_BUDGET && !timed_on_gpu(source)          ? ROLE_UNTRACED
           : reason == TAPE_GAP_PROFILER && source == STEPS_FROM_MARKS ? ROLE_UNTRACED
                                                                       : ROLE_BREAK;
}

/* It may have begun a step. Only an untraced kernel is sure to have kept its place and its name. */
static site_role role_of_untimed(const step_plan *plan, const tape_launch *launch) {
    const launch_symbol *anchor = &plan->launches.symbols.items[plan->anchor.own];
    if (launch->state == TAPE_LAUNCH_TIMED)
        return ROLE_NONE;
    if (!launch->untraced)
        return ROLE_BREAK;
    if (launch->is_kernel)
        return ROLE_LAUNCH;
    return plan->anchor.kind == SYMBOL_OWN && anchor->kind == TAPE_KERNEL && !anchor->in_graph
               ? ROLE_NONE
               : ROLE_BREAK;
}

/* Measuring runs a launch many times over, and leaves it without a timing. */
static bool may_be_measured(const step_plan *plan, const tape_launch *launch) {
    return plan->names.pass->report->measured_launches && launch->state != TAPE_LAUNCH_TIMED &&
           !launch->untraced;
}

static site_role role_of_kernel(const step_plan *plan, const tape_kernel *kernel) {
    const char *name = tape_get_text(plan->names.pass->dict, kernel->name);
    return plan->tells_training && (is_backward(name) || is_optimizer(name)) ? ROLE_TRAINING_KERNEL
                                                                             : ROLE_KERNEL;
}

site_role step_role_of(step_plan *plan, tape_ref site) {
    const tape_dict *dict = plan->names.pass->dict;
    const site_facts *facts = &plan->names.pass->sites.items[site];
    if (facts->kind == TAPE_LOSS)
        return ROLE_BREAK;
    if (facts->process == NO_INDEX)
        return ROLE_NONE;
    if (facts->kind == TAPE_GAP)
        return role_of_gap(plan->source, tape_get_gap(dict, site)->reason);
    if (facts->kind == TAPE_WINDOW)
        return ROLE_WINDOW;
    if (facts->kind == TAPE_LAUNCH && may_be_measured(plan, tape_get_launch(dict, site)))
        return ROLE_HOLD;
    if (!timed_on_gpu(plan->source) && facts->kind == TAPE_KERNEL)
        return role_of_kernel(plan, tape_get_kernel(dict, site));
    if (plan->source == STEPS_FROM_MARKS)
        return facts->kind == TAPE_STEP ? ROLE_MARK : ROLE_NONE;
    if (timed_on_gpu(plan->source) && facts->kind == TAPE_LAUNCH)
        return role_of_untimed(plan, tape_get_launch(dict, site));
    if (timed_on_gpu(plan->source))
        return facts->is_work || facts->kind == TAPE_SYNC ? ROLE_LAUNCH : ROLE_NONE;
    if (facts->kind != TAPE_SCOPE || tape_get_scope(dict, site)->unfinished)
        return ROLE_NONE;
    tape_ref path = general_path(&plan->names, facts->path);
    if (path == plan->scope)
        return ROLE_SCOPE;
    return path && path == plan->evaluation_scope ? ROLE_EVALUATION_SCOPE : ROLE_NONE;
}

static bool is_reported(const step_plan *plan, int64_t at) {
    const placement *period = &plan->names.pass->report->placed;
    return at >= period->from && at <= period->to && at != INT64_MAX;
}

bool boundary_on_host(const step_plan *plan, site_role role, const tape_event *event,
                      step_boundary *found) {
    const detail_pass *pass = plan->names.pass;
    const site_facts *facts = &pass->sites.items[event->site];
    if (role == ROLE_MARK) {
        *found = (step_boundary){event->start, event->start, UNKNOWN, event->value,
                                 .thread = facts->thread};
        return is_reported(plan, found->at);
    }
    int64_t name = tape_get_path(pass->dict, facts->path)->name;
    bool numbered = name != tape_get_path(pass->dict, plan->scope)->name;
    *found = (step_boundary){
        event->end,    event->end,
        event->start,  numbered ? last_number_in(tape_get_text(pass->dict, name)) : UNKNOWN,
        facts->thread, .evaluates = role == ROLE_EVALUATION_SCOPE};
    return event->start >= pass->report->placed.from && is_reported(plan, found->at);
}

bool boundary_on_gpu(const step_plan *plan, seen_launch seen, bool evaluates,
                     step_boundary *found) {
    *found = (step_boundary){seen.on_gpu, seen.on_host, UNKNOWN, UNKNOWN, .evaluates = evaluates};
    return is_reported(plan, found->at);
}
