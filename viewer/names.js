// What events, rows and groups are called. The lists follow the enums of src/tape.
import { namesOf, schema } from "viewer/entries.js";
import { spaced } from "viewer/format.js";
import { matchesQuery, state } from "viewer/state.js";

export const DIRECTIONS = [
  "unknown",
  "host_to_device",
  "device_to_host",
  "device_to_device",
  "host_to_host",
  "peer_to_peer",
];

const GAPS = [
  "not traced: budget mode rested",
  "not traced: recording was paused",
  "not traced: another profiler ran",
  "no readings: the recorder was away",
  "stopped by a signal",
];

const WINDOWS = [
  "traced from the start",
  "traced as the budget allowed",
  "traced after a change",
  "traced as asked",
];

const STAGE_STATES = [
  undefined,
  "initializing",
  "waiting for input",
  "executing",
  "waiting for memory",
  "memory released",
  "shutting down",
];

/** @param {Fields} site */
export function stageStateOf(site) {
  return site.overlapping || site.kind === "mark" ? STAGE_STATES[site.path?.stageState] : undefined;
}

/**
 * @param {Fields} site
 * @returns {string}
 */
export function nameOf(site) {
  switch (site.kind) {
    case "scope":
    case "mark":
      return stageStateOf(site) ?? site.path?.name ?? "";
    case "copy":
      return `copy ${spaced(DIRECTIONS[site.direction] ?? "unknown")}`;
    case "sync":
      return site.call ?? "wait for the GPU";
    case "collective":
      return schema.operations[site.operation] ?? "collective";
    case "standing":
      return nameOf(site.collective);
    case "hang":
      return `${site.state >= 2 ? "slow" : "hang"}: ${site.name ?? (site.suspects > 1 ? `one of ${site.suspects} kernels` : "GPU work")}`;
    case "launch":
      return site.name ?? "GPU work";
    case "fault":
      return `fault: ${site.error ?? site.code}`;
    case "trigger":
      return `rule ${site.rule}`;
    case "gap":
      return GAPS[site.reason] ?? "not traced";
    case "detail_window":
      return site.switching ? "held to switch tracing" : (WINDOWS[site.reason] ?? "traced");
    case "loss":
      return `lost ${site.what ?? "events"}`;
    case "device":
      return "GPU busy";
    default:
      return site.name ?? site.kind;
  }
}

/** What goes before a sum of GPU times from all over the timeline. */
export function estimateMark() {
  return state.summary?.report.budget?.windows ? "~" : "";
}

/** @param {Piece} piece */
export function captionOf({ site, value, count }) {
  if (site.kind === "step" && count === 1) return `step ${value} ends`;
  if (site.estimated) return `~${nameOf(site)}`;
  return site.unfinished ? `${nameOf(site)} (unfinished)` : nameOf(site);
}

/**
 * By its name, or by that of a scope that it is in.
 * @param {Fields} site
 * @returns {boolean}
 */
export function siteMatches(site) {
  if (site.matchedQuery !== state.query) {
    site.matchedQuery = state.query;
    site.matched = matchesQuery(nameOf(site)) || matchesQuery(namesOf(site.path).join("/"));
  }
  return site.matched;
}

/**
 * @param {Group} group
 * @returns {[title: string, note: string]}
 */
export function groupName(group) {
  switch (group.kind) {
    case "process":
      return group.rank === null
        ? [`pid ${group.pid}`, group.name ?? ""]
        : [`rank ${group.rank}`, `pid ${group.pid} on ${group.host ?? "an unknown host"}`];
    case "device":
      return [group.name ?? "GPU", group.uuid ?? ""];
    case "host":
      return ["Host", group.host ?? ""];
    case "cores":
      return ["CPU cores", group.host ?? ""];
    default:
      return ["Recording", ""];
  }
}

/**
 * @param {string} noun
 * @param {number | undefined} id
 * @param {string | null | undefined} label
 */
export function numberedName(noun, id, label) {
  if (id === undefined) return `unknown ${noun}`;
  const plain = `${noun} ${id}`;
  return label?.includes(plain) ? label : label ? `${label} (${plain})` : plain;
}

/** @param {Row} row */
export function readingName(row) {
  if (row.kind === "counter") return row.name ?? "";
  if (row.name === "core_use") return `core ${row.id}`;
  return spaced(
    (row.name ?? "").replace(/^process_/, "").replace(/^(resident|shared)$/, "$& memory"),
  );
}
