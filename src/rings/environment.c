#include "rings/environment.h"

#include "base/preload.h"
#include "rings/nccl_plugin.h"
#include <stdlib.h>
#include <string.h>

const char *other_tool_in(const char *variable) {
    const char *library = getenv(variable);
    return library && *library && !strstr(basename(library), "libgputape") ? library : NULL;
}

void environment_pass_on(const char *tape, const char *share, const char *options,
                         const settings *chosen, const char *library) {
    setenv(TAPE_VARIABLE, tape, true);
    if (*share)
        setenv(SHARE_VARIABLE, share, true);
    else
        unsetenv(SHARE_VARIABLE);
    setenv(OPTIONS_VARIABLE, options, true);
    if (!other_tool_in(CUDA_INJECTION_VARIABLE))
        setenv(CUDA_INJECTION_VARIABLE, library, true);
    if (!other_tool_in(NVTX_INJECTION_VARIABLE))
        setenv(NVTX_INJECTION_VARIABLE, library, true);
    if (chosen->collectives)
        offer_nccl_plugin(library);
}

void environment_share_with_nsys(const char *program, const char *library) {
    if (getenv(NSYS_VARIABLE) || !strcmp(basename(program), "nsys"))
        preload(library);
}

/* Only a preloaded library runs before any other thread could read the environment. */
void environment_go_first(const char *library) {
    const char *theirs = other_tool_in(CUDA_INJECTION_VARIABLE), *preloaded = getenv("LD_PRELOAD");
    if (theirs && getenv(NSYS_VARIABLE) && preloaded && strstr(preloaded, basename(library))) {
        setenv(NEXT_INJECTION_VARIABLE, theirs, true);
        setenv(CUDA_INJECTION_VARIABLE, library, true);
    }
}

void environment_withdraw(void) {
    unsetenv(TAPE_VARIABLE);
    unsetenv(SHARE_VARIABLE);
    unsetenv(OPTIONS_VARIABLE);
}
