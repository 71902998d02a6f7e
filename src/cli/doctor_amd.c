#include "cli/doctor.h"

#include "base/rocm.h"
#include "recorder/locate.h"
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define UNTRIED "not yet run on AMD hardware"

#ifdef GPUTAPE_HAVE_ROCPROFILER
#define BUILD "built for ROCm 7, " UNTRIED

static void check_driver(void) {
    if (access("/dev/kfd", R_OK | W_OK) == 0)
        doctor_say(DOCTOR_OK, "amdgpu", "/dev/kfd can be opened");
    else
        doctor_say(DOCTOR_LIMITED, "amdgpu", "/dev/kfd cannot be opened (%s): %s", strerror(errno),
                   errno == ENOENT ? "load the amdgpu driver; give a container --device=/dev/kfd "
                                     "--device=/dev/dri"
                                   : "join the groups render and video");
}

static void check_tracing(void) {
    char probe[PATH_MAX], path[PATH_MAX];
    failure why;
    if (find_probe_library(probe, &why) && !rocm_tool_path(probe, path))
        doctor_say(DOCTOR_LIMITED, "AMD", "%s is missing: build or install gputape again", path);
    else
        doctor_say(DOCTOR_OK, "AMD", BUILD "%s",
                   rocm_is_alone() ? "" : "; beside NVIDIA's driver, it needs --backend rocm");
    check_driver();
    if (rocm_has_sdk(path))
        doctor_say(DOCTOR_OK, "rocprofiler", "%s", path);
    else
        doctor_say(DOCTOR_LIMITED, "rocprofiler",
                   "kernels only of jobs that bring their own rocprofiler-sdk; there is no %s: "
                   "install ROCm 7's rocprofiler-sdk, or name its ROCm in ROCM_PATH",
                   path);
}

#else
#define BUILD "built without ROCm support (" UNTRIED ")"

static void check_tracing(void) {
    doctor_say(DOCTOR_LIMITED, "AMD", BUILD ": build again where ROCm 7 is installed");
}
#endif

void doctor_check_amd(void) {
    if (!rocm_is_present()) {
        doctor_say(DOCTOR_OK, "AMD", "no AMD GPU here; " BUILD);
        return;
    }
    check_tracing();
    doctor_check_readings(&amd_smi_vendor, "AMD SMI", "amd-smi metric");
}
