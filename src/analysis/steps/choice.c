/* The user's choice of the process whose steps are followed. */
#include "analysis/report.h"
#include <ctype.h>
#include <inttypes.h>

bool step_choice_parse(const char *text, step_choice *choice, failure *why) {
    bool by_pid = strncmp(text, "pid=", strlen("pid=")) == 0;
    bool named = by_pid || strncmp(text, "rank=", strlen("rank=")) == 0;
    const char *digits = named ? strchr(text, '=') + 1 : "";
    char *end = NULL;
    *choice = (step_choice){true, by_pid, strtoll(digits, &end, 10)};
    return (isdigit((unsigned char)*digits) && !*end) ||
           fail(why, "'%.40s' is neither like rank=3 nor like pid=4711", text);
}

bool step_choice_allows(step_choice choice, const report_process *process) {
    return !choice.given || (choice.by_pid ? process->pid : process->rank) == choice.number;
}

bool report_choose_steps(tape_report *report, step_choice choice, failure *why) {
    report->steps.choice = choice;
    LIST_EACH(process, report->processes)
        if (step_choice_allows(choice, process))
            return true;
    return !choice.given || fail(why, "--steps-of: no recorded process has the %s %" PRId64,
                                 choice.by_pid ? "pid" : "rank", choice.number);
}
