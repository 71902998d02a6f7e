// How the job ended, what the recording lacks, and the findings.
import { byId, factList, make } from "viewer/dom.js";
import { counted, duration, member, number, percent, shortened, spaced } from "viewer/format.js";
import { onChange, state } from "viewer/state.js";
import { showTab } from "viewer/tabs.js";
import { reveal } from "viewer/timeline.js";
import { showAround } from "viewer/viewport.js";

const MOST_LISTED = 50;

/** @type {Set<number>} the findings whose evidence is open; a live page keeps them so */
const opened = new Set();
let folded = false;

/** @returns {[text: string, tone: string]} */
function ending() {
  const processes = state.catalog.groups.filter(({ kind }) => kind === "process");
  const died = processes.filter((process) => process.died).length;
  const running = processes.filter((process) => process.running).length;
  const all = counted(processes.length, "process", "processes");
  if (died && processes.length > 1) return [`${number(died)} of ${all} ended badly`, "bad"];
  if (running) return [`Still running: ${counted(running, "process", "processes")}`, "good"];
  /** @type {Fields[]} */
  const ends = state.summary.report.processes.map((/** @type {Fields} */ { end }) => end);
  const clean = ends.every((end) => end.code === 0 || end.replaced_by_exec);
  const tone = died ? "bad" : clean ? "good" : "";
  if (processes.length === 1 && typeof processes[0].to === "number")
    return [processes[0].ending ?? all, tone];
  if (!processes.length) return ["No job was recorded", ""];
  return [clean ? `All ${all} exited with status 0` : all, tone];
}

/** @param {Fields} report */
function headlines(report) {
  const length = report.window.to_ns - report.window.from_ns;
  /** @type {Fields[]} */
  const devices = report.devices.filter((/** @type {Fields} */ device) => device.span_ns);
  /** @param {Fields} device */
  const share = (device) => (device.estimated_busy_ns ?? device.busy_ns) / device.span_ns;
  const busy = devices.reduce((sum, device) => sum + share(device), 0) / devices.length;
  const subject = devices.length > 1 ? `${number(devices.length)} GPUs` : "GPU";
  const span = devices.reduce((longest, device) => Math.max(longest, device.span_ns), 0);
  const during = span < length * 0.9 ? ` of ${duration(span)}` : "";
  const step = report.steps?.p50_ns;
  return [
    length < report.duration_ns
      ? `${duration(length)} of ${duration(report.duration_ns)}`
      : `${duration(length)} recorded`,
    devices.length > 0 &&
      `${subject} busy ${report.budget ? "about " : ""}${percent(busy)}${during}`,
    step > 0 &&
      `${counted(Math.round(report.steps.count / (report.steps.processes || 1)), "step")}, median ${duration(step)}`,
    report.findings?.length === 0 && "No findings",
    !report.findings && "Looking for findings…",
  ];
}

/** @param {Fields} report */
function caveats({ loss, budget, detail, gaps, notes }) {
  return [
    loss.dropped_events > 0 && `${counted(loss.dropped_events, "event")} lost`,
    loss.damaged_segments > 0 && counted(loss.damaged_segments, "damaged file"),
    loss.untimed_kernels > 0 && `${counted(loss.untimed_kernels, "kernel")} without timing`,
    budget?.windows &&
      `${percent(budget.traced_time_share ?? 0)} of the time traced; thin bars and ~ are estimates`,
    budget?.untraced_kernels > 0 && `${counted(budget.untraced_kernels, "kernel")} not traced`,
    budget && !budget.windows
      ? "Budget mode: only windows were traced"
      : gaps.length > 0 && "The recording has gaps",
    detail.summarized && `Only totals before ${duration(detail.from_ns)}`,
    notes.length > 0 && `${counted(notes.length, "note")} in the tables`,
  ];
}

/**
 * @param {Period} period
 * @param {Fields} evidence
 */
function goToFinding(period, { pid, host }) {
  showTab("timeline");
  const group = state.catalog.groups.findIndex((each) => each.pid === pid && each.host === host);
  if (pid !== undefined && group >= 0) reveal(group);
  state.marked = period;
  showAround(...period);
}

/**
 * @param {string} key
 * @param {Fields} value
 */
function evidenceText(key, value) {
  if (key !== "suspects") return shortened(member(key, value), 600);
  /** @param {Fields} launch */
  const named = ({ short_name: name, scope }) =>
    shortened(`${name ?? "GPU work"}${scope ? ` in ${scope}` : ""}`, 200);
  return value.map(named).join("; ");
}

/**
 * @param {Fields} finding
 * @param {number} index
 */
function findingCard({ text, cost_ns: cost, next_step: nextStep, evidence }, index) {
  const period = state.summary.periods[index];
  /** @type {[string, string][]} */
  const facts = Object.entries(evidence)
    .filter(([, value]) => value !== null && value?.length !== 0)
    .map(([key, value]) => [spaced(key), evidenceText(key, value)]);
  const next = make("span", { className: "muted" }, nextStep ? `Next: ${nextStep}` : "");
  const more = make(
    "details",
    { open: opened.has(index) },
    make("summary", {}, text.replace(/[^.]$/, "$&. "), " ", next),
    factList(facts),
  );
  more.ontoggle = () => (more.open ? opened.add(index) : opened.delete(index));
  return make(
    "div",
    { className: `finding ${cost === null ? "bad" : "warn"}` },
    more,
    cost === null ? "" : make("b", { title: "What it cost" }, duration(cost)),
    period ? make("button", { onclick: () => goToFinding(period, evidence) }, "Show") : "",
  );
}

function showFindings() {
  const { report } = state.summary;
  /** @type {Fields[]} */
  const findings = report.findings ?? [];
  const [text, tone] = ending();
  /** @type {(texts: (string | false)[], className: string) => HTMLElement[]} */
  const spans = (texts, className) =>
    texts.flatMap((each) => (each ? [make("span", { className }, each)] : []));
  const more = findings.length - MOST_LISTED;
  const unfold = counted(findings.length, "finding");
  const fold = () => {
    folded = !folded;
    showFindings();
  };
  byId("findings").replaceChildren(
    make(
      "p",
      { id: "outcome" },
      make("b", { className: tone }, text),
      ...spans(headlines(report), ""),
      ...spans(caveats(report), "warn"),
      findings.length ? make("button", { onclick: fold }, folded ? unfold : "Hide findings") : "",
    ),
    ...findings.slice(0, folded ? 0 : MOST_LISTED).map(findingCard),
    ...spans([!folded && more > 0 && `${number(more)} more: gputape report lists them`], "muted"),
  );
}

export function startFindings() {
  onChange(["summary"], showFindings);
}
