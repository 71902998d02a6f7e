/* The environment that lets a process, and its children, join a recording. */
#pragma once
#include "rings/settings.h"

#define TAPE_VARIABLE "GPUTAPE_TAPE"
#define SHARE_VARIABLE "GPUTAPE_SHARE"
#define OPTIONS_VARIABLE "GPUTAPE_OPTIONS"
#define CUDA_INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define NVTX_INJECTION_VARIABLE "NVTX_INJECTION64_PATH"

/* The library that such a variable names, if it is another tool's; else NULL. */
const char *other_tool_in(const char *variable);

/* For what this process starts. `options` are lines of "name=value", and `library` is the probe.
 * A profiler that we run under keeps its variables; the recorder notes that. ROCm is left to
 * rocm_preload. */
void environment_pass_on(const char *tape, const char *share, const char *options,
                         const settings *chosen, const char *library);
void environment_withdraw(void);
