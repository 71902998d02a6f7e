// Which lines the timeline has, from top to bottom.
import { groupName, numberedName, readingName } from "viewer/names.js";
import { state } from "viewer/state.js";

const HEADING_HEIGHT = 28;
const GROUP_ORDER = ["recording", "process", "device", "host", "cores"];
/** With more groups of a kind than this, they begin closed. */
const MOST_OPEN = { recording: 1, process: 4, device: 2, host: 1, cores: 0 };
/** With more threads, only the main one and the one that launches most come before the streams. */
const FEW_THREADS = 4;

/** @type {Record<string, [section: string, height: number, note: string]>} in their order */
const KINDS = {
  gaps: ["gaps", 20, ""],
  windows: ["windows", 20, ""],
  scopes: ["thread", 20, ""],
  states: ["thread", 20, ""],
  ranges: ["thread", 24, "other ranges"],
  marks: ["thread", 20, "marks"],
  waits: ["thread", 20, "waits for GPU"],
  launches: ["thread", 26, "launches"],
  work: ["stream", 34, ""],
  collectives: ["stream", 20, "collectives"],
  in_flight: ["stream", 20, "in flight, untimed"],
  hangs: ["stream", 20, "hangs"],
  busy: ["busy", 40, ""],
  counter: ["counter", 34, ""],
  metric: ["metric", 28, ""],
};
/** The later the better. */
const PREVIEWED = ["metric", "counter", "states", "scopes", "busy", "work"];
const KIND_ORDER = Object.keys(KINDS);

export const layout = {
  /** @type {Line[]} */
  lines: [],
  height: 0,
  /** @type {number[][]} the rows of each group, in order */
  rowsOf: [],
  /** @type {number[]} for each group, the row of its gaps; a device has those of a process on it */
  gapRows: [],
  /** @type {Map<string, Line>} by "group:thread" */
  launchLines: new Map(),
};

/** @type {Map<number, boolean>} what the user opened or closed */
const chosen = new Map();
/** @type {Record<string, number>} */
let groupCounts = {};

/** @param {number} group */
export function isOpen(group) {
  const { kind } = state.catalog.groups[group];
  return chosen.get(group) ?? groupCounts[kind] <= MOST_OPEN[kind];
}

/**
 * @param {number} group
 * @param {boolean} open
 */
export function setOpen(group, open) {
  chosen.set(group, open);
  placeLines();
}

/**
 * @param {(number | string)[]} one
 * @param {(number | string)[]} other
 */
function compareKeys(one, other) {
  const at = one.findIndex((part, i) => part !== other[i]);
  return at < 0 ? 0 : one[at] < other[at] ? -1 : 1;
}

/** @param {Row} row */
function isOfThread(row) {
  return KINDS[row.kind][0] === "thread";
}

/** @param {Row} row */
function isOfMainThread(row) {
  return isOfThread(row) && row.id === state.catalog.groups[row.group].pid;
}

/**
 * The threads that go below the streams, lest a compiler's pool push those off the screen.
 * @param {Row[]} rows of one group
 */
function minorThreads(rows) {
  const minor = new Set(rows.filter(isOfThread).map(({ id }) => id));
  if (minor.size <= FEW_THREADS) minor.clear();
  const others = rows.filter((row) => row.kind === "launches" && !isOfMainThread(row));
  minor.delete(others.sort((one, other) => other.count - one.count)[0]?.id);
  return minor;
}

/**
 * @param {Row} row
 * @param {Set<number | undefined>} minor
 */
function orderOf(row, minor) {
  const isMain = isOfMainThread(row);
  const section =
    isOfThread(row) && !isMain && minor.has(row.id)
      ? KIND_ORDER.indexOf("hangs")
      : KIND_ORDER.findIndex((kind) => KINDS[kind][0] === KINDS[row.kind][0]);
  const kind = KIND_ORDER.indexOf(row.kind);
  return [section, row.uuid ?? "", isMain ? -2 : (row.id ?? -1), kind, row.name ?? "", row.depth];
}

/** @param {Row} row */
function titleOf(row) {
  const [section] = KINDS[row.kind];
  if (section === "thread" || section === "stream") return numberedName(section, row.id, row.label);
  const titles = { gaps: "gaps and losses", windows: "detail windows", busy: "busy" };
  return titles[/** @type {keyof titles} */ (section)] ?? readingName(row);
}

/**
 * What stands for a closed group: its two busiest streams, or else its busiest other row.
 * @param {number[]} members
 */
function leadsOf(members) {
  const { rows } = state.catalog;
  /** @param {number} row */
  const weight = (row) => [PREVIEWED.indexOf(rows[row].kind), rows[row].busy];
  const [first, second] = members.toSorted((one, other) => compareKeys(weight(other), weight(one)));
  return members.filter((row) => row === first || (row === second && rows[row].kind === "work"));
}

/** @param {Omit<Line, "top" | "previews">} line */
function addLine(line) {
  /** @type {Line} */
  const placed = { ...line, top: layout.height, previews: [] };
  layout.lines.push(placed);
  layout.height += line.height;
  return placed;
}

/** @param {Line} heading */
function addPreviews(heading) {
  const leads = leadsOf(layout.rowsOf[heading.group]);
  const height = (heading.height - 2) / leads.length;
  heading.previews = leads.map((row, i) => {
    const top = heading.top + 1 + i * height;
    return { ...heading, heading: false, row, top, height, title: "" };
  });
}

/** @param {number} group */
function addRows(group) {
  const { rows } = state.catalog;
  const devices = new Set(layout.rowsOf[group].map((row) => rows[row].uuid).filter(Boolean));
  let owner = "";
  for (const number of layout.rowsOf[group]) {
    const row = rows[number];
    const [section, height, usualNote] = KINDS[row.kind];
    const name = titleOf(row);
    const title = `${name}${row.uuid}` === owner ? "" : name;
    owner = `${name}${row.uuid}`;
    const note =
      row.kind === "work" && devices.size > 1 ? row.uuid : section === "thread" && row.name;
    const line = addLine({
      group,
      heading: false,
      row: number,
      height: row.name === "core_use" ? 16 : height,
      title,
      note: row.depth ? "" : note || usualNote,
    });
    if (row.kind === "launches") layout.launchLines.set(`${group}:${row.id}`, line);
  }
}

function placeLines() {
  const { groups } = state.catalog;
  Object.assign(layout, { lines: [], height: 0, launchLines: new Map() });
  /** @param {number} group */
  const order = (group) => [GROUP_ORDER.indexOf(groups[group].kind), groups[group].rank ?? 2 ** 53];
  for (const group of [...groups.keys()].sort((a, b) => compareKeys(order(a), order(b)))) {
    const { kind } = groups[group];
    if (!layout.rowsOf[group].length && kind !== "process") continue;
    const [title, note] = groupName(groups[group]);
    const heading = addLine({ group, heading: true, row: -1, height: HEADING_HEIGHT, title, note });
    if (isOpen(group)) addRows(group);
    else if (kind !== "cores") addPreviews(heading);
  }
}

function findGapRows() {
  const { groups, rows } = state.catalog;
  const own = layout.rowsOf.map(
    (members) => members.find((row) => rows[row].kind === "gaps") ?? -1,
  );
  const withGaps = rows.filter((row) => row.kind === "work" && own[row.group] >= 0);
  const ofDevice = new Map(withGaps.map((row) => [row.uuid, own[row.group]]));
  layout.gapRows = groups.map(({ kind, uuid }, i) =>
    kind === "device" ? (ofDevice.get(uuid) ?? -1) : own[i],
  );
}

export function layOut() {
  const { groups, rows } = state.catalog;
  groupCounts = {};
  for (const { kind } of groups) groupCounts[kind] = (groupCounts[kind] ?? 0) + 1;
  layout.rowsOf = groups.map(() => []);
  rows.forEach((row, number) => {
    if (row.count) layout.rowsOf[row.group].push(number);
  });
  const minor = layout.rowsOf.map((members) => minorThreads(members.map((row) => rows[row])));
  const orders = rows.map((row) => orderOf(row, minor[row.group]));
  for (const members of layout.rowsOf) members.sort((a, b) => compareKeys(orders[a], orders[b]));
  findGapRows();
  placeLines();
}
