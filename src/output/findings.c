/* The one table of how findings are worded. */
#include "output/findings.h"
#include "output/occupancy.h"
#include "output/ranks/words.h"

#include "output/memory.h"
#include "output/steps.h"

static finding_words word_fault(const tape_report *report, const report_finding *finding) {
    return (finding_words){
        fault_sentence(report, finding->subject),
        {"Run it with CUDA_LAUNCH_BLOCKING=1, or under compute-sanitizer, to find the kernel."}};
}

static finding_words word_hang(const tape_report *report, const report_finding *finding) {
    phrase sentence = hang_sentence(report, finding->subject);
    phrase suspects = suspects_phrase(report, finding->subject);
    if (*suspects.text)
        add_words(&sentence, "; it is %s", suspects.text);
    return (finding_words){
        sentence, {"Find what that work waits for: another rank, a lock, or the end of a loop."}};
}

static finding_words word_death(const tape_report *report, const report_finding *finding) {
    (void)report;
    return (finding_words){
        ending_sentence(finding->subject),
        {"Its open scopes, waits and last launches in this report show what it was doing."}};
}

static finding_words word_bottleneck(const tape_report *report, const report_finding *finding) {
    (void)report;
    return (finding_words){words("%s.", bottleneck_sentence(finding->subject).text),
                           {BOTTLENECK_CURE "."}};
}

const finding_style finding_styles[FINDING_KIND_COUNT] = {
    [FINDING_COLLECTIVE_HANG] = {"collective_hang", word_collective_hang, json_verdict,
                                 .has_section = true},
    [FINDING_FAULT] = {"fault", word_fault, json_fault, .has_section = true},
    [FINDING_HANG] = {"hang", word_hang, json_hang, .has_section = true},
    [FINDING_OUT_OF_MEMORY] = {"out_of_memory", word_out_of_memory, .describe = json_out_of_memory},
    [FINDING_DEATH] = {"death", word_death, json_death, .has_section = true},

    [FINDING_BOTTLENECK] = {"bottleneck", word_bottleneck, .describe = json_bottleneck},
    [FINDING_WAITING_FOR_DATA] = {"waiting_for_data", .word = word_waiting_for_data},
    [FINDING_SYNCHRONISATION] = {"synchronisation", .word = word_synchronisation},
    [FINDING_HOST_WORK] = {"host_work", .word = word_host_work},
    [FINDING_STALL] = {"stall", .word = word_stall},
    [FINDING_LAUNCH_BOUND] = {"launch_bound", .word = word_launch_bound},
    [FINDING_TINY_KERNELS] = {"tiny_kernels", .word = word_tiny_kernels},
    [FINDING_HELD_BACK] = {"held_back", .word = word_held_back},
    [FINDING_PAGEABLE_COPIES] = {"pageable_copies", .word = word_pageable_copies},
    [FINDING_UNOVERLAPPED_COPIES] = {"unoverlapped_copies", .word = word_unoverlapped_copies},
    [FINDING_THROTTLING] = {"throttling", .word = word_throttling, json_throttle},
    [FINDING_SLOWDOWN] = {"slowdown", word_slowdown, .describe = json_slowdown},
    [FINDING_KERNEL_SLOWDOWN] = {"kernel_slowdown", .word = word_kernel_slowdown},
    [FINDING_SLOW_STEPS] = {"slow_steps", word_slow_steps, .describe = json_slow_step},
    [FINDING_LATE_RANK] = {"late_rank", word_late_rank, .describe = json_communicator},
    [FINDING_SLOW_TRANSFER] = {"slow_transfer", word_slow_transfer, .describe = json_traffic},
    [FINDING_EXPOSED_COMMUNICATION] = {"exposed_communication", .word = word_exposed_communication},
    [FINDING_SMALL_GRID] = {"small_grid", .word = word_small_grid},
    [FINDING_LOW_OCCUPANCY] = {"low_occupancy", .word = word_low_occupancy},
};
