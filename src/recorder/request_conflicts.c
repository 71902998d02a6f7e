#include "recorder/request_conflicts.h"

#include "base/text.h"
#include "recorder/request.h"

void warn_of_idle_options(const settings *chosen) {
    if (chosen->kill_on_hang && !chosen->hang_timeout)
        say("--kill-on-hang does nothing with --hang-timeout 0");
    if (option_was_given(chosen, "snapshot-last") && !chosen->rule_count)
        say("--snapshot-last does nothing without --snapshot-if");
    if (option_was_given(chosen, "budget") && chosen->budget <= 0)
        say("--budget does nothing with --mode full after it");
    bool awaits_rules = chosen->pc.when == PC_AFTER_RULES;
    if (chosen->deep_window && !(chosen->rule_count && (chosen->budget > 0 || awaits_rules)))
        say("--deep-window does nothing without both --snapshot-if and --mode budget");
    if (awaits_rules && !chosen->rule_count)
        say("without --snapshot-if, --pc-when rules samples only for `gputape capture`");
    if (chosen->pc.on && !settings_allow(chosen, BACKEND_CUDA))
        say("--pc-sampling does nothing with this --backend: it needs cuda");
}
