/* The words for findings on one GPU: its idle time, its copies and its clock. */
#include "output/findings.h"

enum { CALL_COLUMNS = 40 };

static quantity time_of(const report_finding *finding, const char *name) {
    return duration_text(amount_of(finding, name));
}

static phrase share_of(const report_finding *finding) {
    return words("%s of the time%s", share_text(evidence_of(finding, "share").number).text,
                 amount_of(finding, "start_up_ns") ? " after start-up" : "");
}

static phrase times(const report_finding *finding, const char *one, const char *many) {
    return counted(amount_of(finding, "count"), one, many);
}

static phrase the_gpu(const tape_report *report, const report_finding *finding) {
    if (report->idle.count < 2 && report->energy.count < 2)
        return words("the GPU");
    return device_phrase(finding->device);
}

static bool is_amd(const report_finding *finding) {
    const char *model = finding->device->model;
    return model && (strstr(model, "AMD") || strstr(model, "Instinct") || strstr(model, "Radeon") ||
                     strncmp(model, "gfx", 3) == 0);
}

static const char *graph_name(const report_finding *finding) {
    return is_amd(finding) ? "HIP graph" : "CUDA graph";
}

/* ", mostly in scope x", or "". */
static phrase where(const tape_report *report, const report_finding *finding, int64_t all_ns) {
    int64_t scope = amount_of(finding, "scope");
    bool whole = (double)amount_of(finding, "scope_ns") >= 0.95 * (double)all_ns;
    return words("%s%s",
                 !scope  ? ""
                 : whole ? ","
                         : ", mostly",
                 deep_scope_phrase(report, scope).text);
}

static phrase where_idle(const tape_report *report, const report_finding *finding) {
    return where(report, finding, amount_of(finding, "idle_ns"));
}

/* Begins the text with a title, and how much of the time the device was idle. */
static phrase idle_for(const tape_report *report, const report_finding *finding,
                       const char *title) {
    return words("%s: %s was idle %s", title, the_gpu(report, finding).text,
                 share_of(finding).text);
}

static finding_words with_others(const tape_report *report, const report_finding *finding,
                                 phrase text, phrase next_step) {
    if (report->idle.count > 1 && finding->process)
        add_words(&text, " It is fed by %s.", process_phrase(finding->process).text);
    if (finding->devices > 1)
        add_words(&text, " The same was found on %s.",
                  counted(finding->devices - 1, "more GPU", "more GPUs").text);
    return (finding_words){text, next_step};
}

static phrase gaps_phrase(const report_finding *finding, const char *one, const char *many) {
    if (amount_of(finding, "count") == 1)
        return words("one %s at %s", one, time_of(finding, "longest_at_ns").text);
    return words("%s of %s on average (the longest: %s, at %s)", times(finding, one, many).text,
                 time_of(finding, "mean_ns").text, time_of(finding, "longest_ns").text,
                 time_of(finding, "longest_at_ns").text);
}

finding_words word_waiting_for_data(const tape_report *report, const report_finding *finding) {
    phrase text = idle_for(report, finding, "Waiting for data");
    add_words(&text, ", in %s%s.", gaps_phrase(finding, "wait", "waits").text,
              where_idle(report, finding).text);
    phrase next_step = {"Load batches ahead of time: give the DataLoader more workers "
                        "(num_workers, persistent_workers=True), or make each item cheaper."};
    if (strcmp(evidence_of(finding, "known_by").text, "upload") == 0) {
        add_words(
            &text,
            " Each time the host launched nothing and then uploaded about %s, as it "
            "does after loading a batch.",
            size_text(amount_of(finding, "uploaded_bytes") / amount_of(finding, "count")).text);
        add_words(&next_step, " To tell loading from other host work, put a scope named \"data\" "
                              "around it.");
    }
    return with_others(report, finding, text, next_step);
}

static bool manages_memory(const char *call) {
    return call &&
           (strcasestr(call, "free") || strcasestr(call, "alloc") || strcasestr(call, "register"));
}

finding_words word_synchronisation(const tape_report *report, const report_finding *finding) {
    const char *object = evidence_of(finding, "waited_for").text;
    const char *call = evidence_of(finding, "call").text;
    phrase text = idle_for(report, finding, "Synchronisation");
    phrase how = words("in %s", fitted(call, CALL_COLUMNS).text);
    phrase next_step = {
        "Remove the wait from the loop (torch.cuda.synchronize(), a timer), or wait "
        "for an event of an earlier step, so that the queue stays full."};
    if (strcmp(object, "readback") == 0) {
        how = words("to read a small result back");
        next_step =
            words("Look for .item(), .cpu(), print(tensor), \"if tensor\" or indexing by a "
                  "mask in the loop. Keep the value on the GPU, and read it every N steps.");
    } else if (strcmp(object, "upload") == 0) {
        how = words("to upload a small value");
        next_step =
            words("Look for torch.tensor(..., device=...) or .to(device) in the loop. Make "
                  "the value once, or upload it from pinned memory with non_blocking=True.");
    } else if (manages_memory(call)) {
        next_step =
            words("That call blocks. Allocate once and reuse the memory, or take it from a pool, "
                  "and do not empty the allocator's cache in the loop.");
    } else if (call && !strcasestr(call, "sync")) {
        next_step =
            words("That call blocks. Move it out of the loop, or use its asynchronous form.");
    }
    add_words(&text,
              " because the host stopped %s %s%s. Each time the queue ran dry; the host "
              "waited %s in all.",
              times(finding, "time", "times").text, how.text, where_idle(report, finding).text,
              time_of(finding, "waited_ns").text);
    return with_others(report, finding, text, next_step);
}

finding_words word_host_work(const tape_report *report, const report_finding *finding) {
    phrase text = idle_for(report, finding, "Host work");
    add_words(&text, " while the host launched nothing for it, in %s%s.",
              gaps_phrase(finding, "gap", "gaps").text, where_idle(report, finding).text);
    return with_others(
        report, finding, text,
        words("%s Shorten it, or move it to another thread or process.",
              amount_of(finding, "scope")
                  ? "A CPU profiler such as py-spy shows what the host does there."
                  : "Scopes around the parts of the loop, or a CPU profiler such as py-spy, show "
                    "what the host does then."));
}

finding_words word_stall(const tape_report *report, const report_finding *finding) {
    bool is_before = strcmp(evidence_of(finding, "when").text, "before_first_work") == 0;
    const char *call = evidence_of(finding, "call").text;
    double cpu = evidence_of(finding, "cpu_use").number;
    phrase text = words("Stall: the job ran for %s (%s of the time) %s GPU work, at %s%s%s.",
                        duration_text(finding->cost_ns).text,
                        share_text(evidence_of(finding, "share").number).text,
                        is_before ? "before its first" : "after its last",
                        time_of(finding, is_before ? "to_ns" : "from_ns").text,
                        amount_of(finding, "scope") ? "," : "",
                        deep_scope_phrase(report, amount_of(finding, "scope")).text);
    if (call)
        add_words(&text, " It was in %s.", fitted(call, CALL_COLUMNS).text);
    if (!isnan(cpu))
        add_words(&text, " Meanwhile %s used %s of a core.", process_phrase(finding->process).text,
                  share_text(cpu).text);
    return (finding_words){
        text, words("A stack dump, such as py-spy dump gives, shows what the host %s then.",
                    cpu < 0.5 ? "waits for" : "does")};
}

static bool mostly_in_graphs(const report_finding *finding) {
    return amount_of(finding, "in_graph") > amount_of(finding, "kernels") / 2;
}

finding_words word_launch_bound(const tape_report *report, const report_finding *finding) {
    phrase text = idle_for(report, finding, "Launch-bound");
    add_words(&text,
              " because it runs work faster than the host launches it. It waited %s for a launch, "
              "%s on average, and then had %s of work%s.",
              times(finding, "time", "times").text, time_of(finding, "mean_ns").text,
              time_of(finding, "mean_work_ns").text, where_idle(report, finding).text);
    return with_others(report, finding, text,
                       mostly_in_graphs(finding)
                           ? words("Capture more of the loop in one graph, or use a larger batch.")
                           : words("Launch fewer and larger kernels: capture the step in a %s, "
                                   "fuse it (torch.compile, jax.jit), or use a larger batch.",
                                   graph_name(finding)));
}

finding_words word_tiny_kernels(const tape_report *report, const report_finding *finding) {
    phrase text = idle_for(report, finding, "Tiny kernels");
    add_words(&text, " between work that was already queued: %s of %s on average.",
              times(finding, "gap", "gaps").text, time_of(finding, "mean_ns").text);
    if (amount_of(finding, "kernels"))
        add_words(&text, " The average kernel runs for only %s.",
                  time_of(finding, "mean_work_ns").text);
    phrase next_step = {"Fuse kernels (torch.compile, jax.jit), or use a larger batch."};
    if (!mostly_in_graphs(finding))
        add_words(&next_step, " A %s shortens the gaps.", graph_name(finding));
    return with_others(report, finding, text, next_step);
}

finding_words word_held_back(const tape_report *report, const report_finding *finding) {
    phrase text = idle_for(report, finding, "Held back");
    add_words(&text, " although work had been launched, in %s%s.",
              gaps_phrase(finding, "gap", "gaps").text, where_idle(report, finding).text);
    const char *call = evidence_of(finding, "call").text;
    if (call)
        add_words(&text, " Meanwhile the host waited in %s.", fitted(call, CALL_COLUMNS).text);
    return with_others(report, finding, text,
                       words("Look for a wait on another GPU's event, a host callback in the "
                             "stream, a slow launch call, another program on this GPU, or work "
                             "that an imported trace lacks."));
}

static phrase copies_text(const tape_report *report, const report_finding *finding,
                          const char *title, const char *memory) {
    int64_t bandwidth = capped_round(evidence_of(finding, "bytes_per_second").number);
    phrase text = words("%s: %s lost %s to %s from or to %s memory (%s at %s/s)%s.", title,
                        the_gpu(report, finding).text, share_of(finding).text,
                        times(finding, "copy", "copies").text, memory,
                        size_text(amount_of(finding, "bytes")).text, size_text(bandwidth).text,
                        where(report, finding, amount_of(finding, "total_ns")).text);
    add_words(&text, " It copied for %s with no kernel running",
              time_of(finding, "exposed_ns").text);
    if (amount_of(finding, "idle_ns"))
        add_words(&text, ", and was idle for %s more while the copies held the host up",
                  time_of(finding, "idle_ns").text);
    add_words(&text, ".");
    return text;
}

finding_words word_pageable_copies(const tape_report *report, const report_finding *finding) {
    return with_others(report, finding, copies_text(report, finding, "Pageable copies", "pageable"),
                       words("Use pinned memory and do not wait for the copy: pin_memory=True and "
                             "non_blocking=True, or %s.",
                             is_amd(finding) ? "hipHostMalloc and hipMemcpyAsync"
                                             : "cudaHostAlloc and cudaMemcpyAsync"));
}

/* An imported trace may not say whether memory is pinned. */
static const char *memory_not_pageable(const tape_report *report) {
    LIST_EACH(transfer, report->transfers)
        if (transfer->pageable == TAPE_MAYBE_PAGEABLE)
            return "host";
    return "pinned";
}

finding_words word_unoverlapped_copies(const tape_report *report, const report_finding *finding) {
    return with_others(
        report, finding,
        copies_text(report, finding, "Copies do not overlap compute", memory_not_pageable(report)),
        words("Copy the next batch on a second stream while this one is computed, without waiting "
              "for it (non_blocking=True), or copy less."));
}

finding_words word_throttling(const tape_report *report, const report_finding *finding) {
    static const struct {
        const char *cure, *nvidia, *amd;
    } cures[] = {
        {"Raise its power limit, if you may", "nvidia-smi -q -d POWER shows the highest",
         "amd-smi static --limit shows the highest"},
        {"Check its cooling", "nvidia-smi -q -d TEMPERATURE", "amd-smi metric --temperature"},
        {"Check its cooling and its power supply", "nvidia-smi -q -d PERFORMANCE",
         "amd-smi metric --temperature --power"},
        {"Undo the clock setting, if it is not meant", "nvidia-smi -rac and -rgc",
         "amd-smi reset --clocks"},
        {"It follows the slowest GPU of its sync boost group", "look at the others",
         "look at the others"},
        {"Check the limits of its board", "nvidia-smi -q -d PERFORMANCE", "amd-smi static --limit"},
        {"Its reliability policy holds the clocks down", "nvidia-smi -q -d PERFORMANCE",
         "amd-smi metric --clock"}};
    const report_throttle *throttle = finding->subject;
    phrase text = words("Throttling: %s was held back (%s) in %s of the readings",
                        the_gpu(report, finding).text, spaced(throttle_name(throttle->reason)).text,
                        share_text(throttle->share).text);
    if (finding->cost_ns != UNKNOWN)
        add_words(&text, ", and then ran at %.0f MHz instead of %.0f",
                  evidence_of(finding, "throttled_mhz").number,
                  evidence_of(finding, "best_mhz").number);
    add_words(&text, ".");
    int reason = __builtin_ctz((unsigned)throttle->reason);
    return with_others(report, finding, text,
                       words("%s: %s.", cures[reason].cure,
                             is_amd(finding) ? cures[reason].amd : cures[reason].nvidia));
}
