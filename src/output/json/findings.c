/* Findings, with their evidence. */
#include "output/findings.h"

static json_t *value_of(const tape_report *report, const evidence *fact) {
    switch (fact->type) {
    case EVIDENCE_AMOUNT:
        return json_amount(fact->amount);
    case EVIDENCE_NUMBER:
        return json_number(fact->number);
    case EVIDENCE_TEXT:
        return json_text(fact->text);
    default:
        return json_path(report, fact->amount);
    }
}

static json_t *all_evidence(tape_report *report, const report_finding *finding) {
    const finding_style *style = &finding_styles[finding->kind];
    json_t *all = style->describe ? style->describe(report, finding->subject) : json_object();
    if (finding->process)
        JSON_WITH(all, {"pid", json_pid(finding->process)},
                  {"rank", json_amount(finding->process->rank)},
                  {"host", json_text(finding->process->host)});
    if (finding->device)
        JSON_WITH(all, {"device", json_uuid(finding->device)});
    if (finding->devices)
        JSON_WITH(all, {"devices", json_amount(finding->devices)});
    for (size_t i = 0; i < MAX_EVIDENCE && finding->evidence[i].name; i++)
        JSON_WITH(all, {finding->evidence[i].name, value_of(report, &finding->evidence[i])});
    return all;
}

json_t *json_finding(tape_report *report, const report_finding *finding) {
    const finding_style *style = &finding_styles[finding->kind];
    finding_words said = style->word(report, finding);
    return JSON_OBJECT({"kind", json_text(style->name)}, {"text", json_text(said.text.text)},
                       {"cost_ns", json_amount(finding->cost_ns)},
                       {"cost_estimated", json_boolean(finding->estimated)},
                       {"next_step", json_text(*said.next_step.text ? said.next_step.text : NULL)},
                       {"evidence", all_evidence(report, finding)});
}

void json_write_findings(json_page *page) {
    if (page->report->explained)
        JSON_ROWS(page, "findings", findings, json_finding(page->report, item));
    else
        json_write(page, "findings", json_null());
}
