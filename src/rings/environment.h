/* The environment that lets a process, and its children, join a recording. */
#pragma once
#include "rings/settings.h"

#define TAPE_VARIABLE "GPUTAPE_TAPE"
#define SHARE_VARIABLE "GPUTAPE_SHARE"
#define OPTIONS_VARIABLE "GPUTAPE_OPTIONS"
#define CUDA_INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
/* Another profiler's library, which the probe has displaced there and starts itself. */
#define NEXT_INJECTION_VARIABLE "GPUTAPE_NEXT_INJECTION"
#define NSYS_VARIABLE "NSYS_PROFILING_SESSION_ID"
#define NVTX_INJECTION_VARIABLE "NVTX_INJECTION64_PATH"

/* The library that such a variable names, if it is another tool's; else NULL. */
const char *other_tool_in(const char *variable);

/* For what this process starts. `options` are lines of "name=value", and `library` is the probe.
 * A profiler that we run under keeps its variables; the recorder notes that. ROCm is left to
 * rocm_preload. */
void environment_pass_on(const char *tape, const char *share, const char *options,
                         const settings *chosen, const char *library);

/* Nsight Systems takes the driver's one injection for itself. If `program` is that, or we run under
 * it, the probe is preloaded. It then calls environment_go_first, and starts both. */
void environment_share_with_nsys(const char *program, const char *library);
void environment_go_first(const char *library);

void environment_withdraw(void);
