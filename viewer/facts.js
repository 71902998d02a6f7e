// What there is to say about an event: a little for the tooltip, all for the details.
import { queueingOf } from "viewer/draw_arrows.js";
import { namesOf } from "viewer/entries.js";
import { duration, moment, number, percent, reading, size } from "viewer/format.js";
import {
  captionOf,
  estimateMark,
  groupName,
  nameOf,
  numberedName,
  readingName,
} from "viewer/names.js";
import { state } from "viewer/state.js";

/** @typedef {[string, string | false | null | undefined]} Fact left out unless it has a text */

const LAUNCH_STATES = ["not known to have finished", "unfinished", "finished"];

const TIMINGS = [null, "estimated from traced launches like it", "estimated from a pair of events"];

/** @param {Placed} event */
export function headingOf({ row, piece }) {
  const about = state.catalog.rows[row];
  if (about.low !== undefined) return readingName(about);
  if (about.kind === "launches")
    return piece.count > 1 ? `${number(piece.count)} launches` : `launch of ${captionOf(piece)}`;
  if (piece.count === 1 || about.kind === "busy") return captionOf(piece);
  return `${number(piece.count)} events`;
}

/**
 * @param {Row} row
 * @param {Piece} piece
 * @returns {Fact[]}
 */
function mergedFacts(row, { start, end, busy, site }) {
  const share = end > start ? ` (${percent(Math.min(1, busy / (end - start)))})` : "";
  const about = row.kind === "busy" ? estimateMark() : site.estimated ? "~" : "";
  return [
    ["Start", moment(start)],
    ["Over", duration(end - start)],
    ["Busy", busy > 0 && `${about}${duration(busy)}${share}`],
    [busy ? "The longest" : "The first", row.kind !== "busy" && nameOf(site)],
  ];
}

/**
 * @param {Row} row
 * @param {Piece} piece
 * @returns {Fact[]}
 */
function readingFacts({ unit }, { start, low, high, count }) {
  const range = low === high ? [low] : [low, high];
  return [
    ["Value", range.map((value) => reading(value, unit)).join(" to ")],
    ["At", moment(start)],
    ["Readings", count > 1 && number(count)],
  ];
}

/**
 * @param {Placed} event
 * @returns {Fact[]}
 */
function mainFacts(event) {
  const { site, start, end, value } = event.piece;
  const queueing = queueingOf(event);
  const queued = queueing && duration(queueing[1] - queueing[0]);
  const isOwnPath = site.kind === "scope" || site.kind === "mark";
  const about = site.estimated ? "~" : "";
  const exact = end - start >= 1000 && !about ? ` (${number(end - start)} ns)` : "";
  const rate =
    end > start ? `, ${about}${size(Math.round((site.bytes * 1e9) / (end - start)))}/s` : "";
  return [
    [
      site.unfinished ? "Open for" : "Duration",
      end > start && `${about}${duration(end - start)}${exact}`,
    ],
    [
      end > start ? "Start" : "At",
      `${state.catalog.rows[event.row].kind === "work" ? about : ""}${moment(start)}`,
    ],
    ["GPU times", TIMINGS[site.estimated] ?? (site.untraced > 0 && "unknown: it was not traced")],
    state.catalog.rows[event.row].kind === "launches"
      ? ["Began on the GPU", `${about}${queued} later`]
      : ["Launched", queued && `${about}${queued} earlier`],
    ["In scope", namesOf(isOwnPath ? site.path?.parent : site.path).join("/")],
    ["Domain", isOwnPath && site.path?.domain],
    ["Payload", site.style?.payload > 0 && String(value)],
    ["Size", site.bytes >= 0 && `${size(site.bytes)}${rate}`],
    ["Memory", site.pageable === 1 && "pageable"],
    ["State", LAUNCH_STATES[site.state]],
    ["Suspect", site.suspect > 0 ? "of the fault" : site.hang_suspect > 0 && "of the hang"],
    ["Overhead", site.kind === "detail_window" && `~${duration(Number(value))}`],
    [
      "Number",
      (site.kind === "collective" || site.collective) && Number(value) >= 0 && String(value),
    ],
    ["Lost", site.kind === "loss" && `${number(Number(value))} ${site.what}`],
    ["Cause", site.cause],
    [
      "Kernels meanwhile",
      site.kind === "gap" && (value === -1 ? "unknown" : number(Number(value))),
    ],
  ];
}

/** @param {Fields} site */
function categoryOf({ style, path, thread }) {
  if (!style?.category) return null;
  const label = state.summary.report.labels.find(
    (/** @type {Fields} */ each) =>
      each.target === "category" &&
      each.id === style.category &&
      each.pid === thread?.process?.pid &&
      each.domain === path?.domain,
  );
  return label?.name ?? String(style.category);
}

/**
 * @param {Fields} site
 * @returns {Fact[]}
 */
function furtherFacts(site) {
  /** @param {string} name */
  const extent = (name) =>
    site[`${name}_x`] > 0 && ["x", "y", "z"].map((axis) => site[`${name}_${axis}`]).join(" × ");
  const shaped = site.grid_x > 0 && (!site.estimated || site.registers > 0);
  const { thread, stream, communicator: group, waiter } = site;
  const kernel = state.summary.report.kernels.find(
    (/** @type {Fields} */ each) => each.short_name === site.name,
  );
  return [
    ["Grid", extent("grid")],
    ["Block", extent("block")],
    ["Registers", shaped && String(site.registers)],
    ["Shared memory", shaped && size(site.static_shared + site.dynamic_shared)],
    ["Graph", site.in_graph > 0 && "a node of one"],
    ["Category", categoryOf(site)],
    ["Type", [null, "kernel", "transfer"][site.style?.type]],
    ["Communicator", group && `${group.name ?? "unnamed"}, as rank ${group.rank}`],
    [
      "Waiting",
      waiter && `${numberedName("thread", waiter.tid, waiter.name)} ${site.waiter_call ?? ""}`,
    ],
    ["Snapshot", site.snapshot],
    ["Thread", thread && numberedName("thread", thread.tid, thread.name)],
    ["Stream", stream && `${stream.id} of ${stream.device?.model ?? "a GPU"}`],
    [
      "All calls",
      kernel?.count > 0 &&
        `${number(kernel.count)}, mean ${kernel.traced_count < kernel.count ? "~" : ""}${duration(kernel.mean_ns)}`,
    ],
    ["Full name", kernel && kernel.name !== site.name && kernel.name],
  ];
}

/**
 * @param {Placed} event
 * @param {boolean} all
 */
export function factsOf({ row, piece }, all) {
  const about = state.catalog.rows[row];
  /** @type {Fact[]} */
  const facts = [];
  if (about.low !== undefined) facts.push(...readingFacts(about, piece));
  else if (piece.count > 1) facts.push(...mergedFacts(about, piece));
  else facts.push(...mainFacts({ row, piece }), ...(all ? furtherFacts(piece.site) : []));
  const group = state.catalog.groups[about.group];
  if (all && group.kind === "process") facts.push(["Process", groupName(group).join(", ")]);
  return /** @type {[string, string][]} */ (facts.filter(([, text]) => text));
}
