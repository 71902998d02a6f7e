#include "cli/doctor.h"

#include "base/kernel_file.h"
#include "base/rocm.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "output/sql/duckdb_api.h"
#include "recorder/locate.h"
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ROOMY_SHARED_MEMORY (INT64_C(128) << 20)
enum { DRIVER_PATIENCE_SECONDS = 60 };

static const command_spec doctor = {
    .usage = "doctor",
    .about = "Says what can be recorded on this machine, and the cure for what cannot.\n"
             "The exit status is 1 only if no job can be recorded at all.",
    .options = (const option_spec[]){{0}},
};

static doctor_verdict worst;

void doctor_say(doctor_verdict verdict, const char *topic, const char *format, ...) {
    static const char *const words[] = {"ok", "absent", "limited", "BROKEN"};
    char text[PATH_MAX + sizeof(failure)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *printable = text_printable(text);
    printf("%-9s%-15s%s\n", words[verdict], topic, printable);
    free(printable);
    fflush(stdout); /* the next check may hang in the driver */
    if (verdict > worst && verdict != DOCTOR_OPTIONAL)
        worst = verdict;
}

static void check_probe(void) {
    char path[PATH_MAX];
    failure why;
    if (find_probe_library(path, &why))
        doctor_say(DOCTOR_OK, "probe", "%s", path);
    else
        doctor_say(DOCTOR_BROKEN, "probe", "%s", why.text);
}

static void check_shared_memory(void) {
    const char *topic = "shared memory";
    const char *cure = "enlarge it (docker run --shm-size=1g)";
    struct statvfs space;
    if (access("/dev/shm", W_OK | X_OK) != 0 || statvfs("/dev/shm", &space) != 0) {
        doctor_say(DOCTOR_LIMITED, topic, "/dev/shm is unusable (%s): mount a tmpfs there",
                   strerror(errno));
        return;
    }
    int64_t room = (int64_t)(space.f_bavail * space.f_frsize);
    if (!space.f_blocks)
        doctor_say(DOCTOR_OK, topic, "/dev/shm has no size limit");
    else if (room >= ROOMY_SHARED_MEMORY)
        doctor_say(DOCTOR_OK, topic, "%s free in /dev/shm", format_size(room).text);
    else
        doctor_say(DOCTOR_LIMITED, topic,
                   "only %s free in /dev/shm, so a job of many threads may lose events: %s",
                   format_size(room).text, cure);
}

static bool is_cycle_counter(const char *source) {
    return !strcmp(source, "tsc") || !strcmp(source, "arch_sys_counter");
}

static void check_clock(void) {
    const char *folder = "/sys/devices/system/clocksource/clocksource0";
    char current[64];
    bool known = kernel_file_read(folder, "current_clocksource", current, sizeof current);
    current[strcspn(current, "\n")] = '\0';
    if (is_cycle_counter(current))
        doctor_say(DOCTOR_OK, "clock", "the kernel's clock source is %s", current);
    else
        doctor_say(DOCTOR_LIMITED, "clock",
                   "the kernel's clock source is %s, not the TSC, so each scope costs more: if "
                   "the CPU's TSC is stable, boot with clocksource=tsc",
                   known ? current : "unknown");
}

static void check_sql(void) {
    failure why;
    if (duckdb_load(&why))
        doctor_say(DOCTOR_OK, "SQL", "DuckDB %s: %s", duckdb.library_version(),
                   duckdb.library_path);
    else
        doctor_say(DOCTOR_OPTIONAL, "SQL", "%s", why.text);
}

static void give_up(int signal_number) {
    static const char text[] =
        "gputape: the GPU's driver does not answer: look for Xid or amdgpu errors in "
        "dmesg, then reset the GPU or reboot\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(EXIT_FAILED);
}

int command_doctor(int argc, char **argv) {
    parse_options(&doctor, argc, argv);
    if (optind < argc)
        return usage_error(&doctor, "doctor takes no arguments");
    check_probe();
    check_shared_memory();
    check_clock();
    signal(SIGALRM, give_up);
    alarm(DRIVER_PATIENCE_SECONDS);
    if (!rocm_is_alone())
        doctor_check_nvidia();
    doctor_check_amd();
    alarm(0);
    check_sql();

    static const char *const conclusions[] = {
        [DOCTOR_OK] = "Everything can be recorded here.",
        [DOCTOR_LIMITED] = "Jobs can be recorded here, within the limits above.",
        [DOCTOR_BROKEN] = "No job can be recorded until what is BROKEN is cured.",
    };
    printf("\n%s\n", conclusions[worst]);
    return worst == DOCTOR_BROKEN ? EXIT_FAILED : EXIT_DONE;
}
