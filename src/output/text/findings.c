/* The findings, the costliest first. */
#include "output/findings.h"
#include "output/text/sections.h"

static void print_finding(const text_page *page, size_t number, const report_finding *finding) {
    finding_words said = finding_styles[finding->kind].word(page->report, finding);
    phrase cost = {""};
    if (finding->cost_ns != UNKNOWN)
        cost =
            words("[%s%s] ", finding->estimated ? "~" : "", duration_text(finding->cost_ns).text);
    print_line(page->out, 2, "%zu. %s%s", number, cost.text, said.text.text);
    if (*said.next_step.text)
        print_line(page->out, 4, "Next: %s", said.next_step.text);
}

bool has_bad_ending(const tape_report *report) {
    LIST_EACH(finding, report->findings)
        if (finding_styles[finding->kind].has_section)
            return true;
    return false;
}

void print_findings(const text_page *page) {
    size_t count = 0;
    if (!page->report->findings.count && page->report->idle.count)
        print_heading(page->out, "No findings: no known cause takes a notable share of the time.");
    LIST_EACH(finding, page->report->findings) {
        if (finding_styles[finding->kind].has_section)
            continue;
        if (!count)
            print_heading(page->out, "Findings (with the time that each costs)");
        if (count++ < page->top)
            print_finding(page, count, finding);
    }
    print_more(page, 2, count);
}
