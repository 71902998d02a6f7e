// The tables of the report. Any list in it becomes one; the main ones have chosen columns.
import { namesOf } from "viewer/entries.js";
import { spaced } from "viewer/format.js";
import { DIRECTIONS } from "viewer/names.js";
import { state } from "viewer/state.js";
import { examples } from "viewer/tabs.js";

/** @typedef {{ key: string, title: string, rows: Fields[], columns: string[] }} Table */

/** @type {Record<string, string>} in the order of the list */
const COLUMNS = {
  kernels:
    "short_name share total_ns count mean_ns min_ns max_ns traced estimated_total_ns grid block registers occupancy_share occupancy_limit",
  scopes: "path domain total_ns self_ns count p50_ns p99_ns max_ns gpu_ns kernels unfinished",
  transfers: "direction pageable count total_ns bytes bytes_per_second",
  syncs: "",
  pc_samples_lines: "file line text short_name share samples leading_stall",
  pc_samples_kernels: "short_name share samples leading_stall",
  steps: "",
  slow_steps: "",
  idle: "device busy_ns idle_ns from_ns to_ns exact parts",
  devices: "",
  processes: "",
  marks: "name domain count category_name payload",
  counters: "",
  metrics: "name host device pid index samples min mean max last",
  in_flight: "short_name certainty scope pid stream start_ns",
};

/** @type {Record<string, string>} */
const TITLES = {
  syncs: "waits for the GPU",
  idle_parts: "why the GPU was idle",
  cost: "overhead",
};
const HIDDEN = [
  "findings",
  "last_launches",
  "pc_samples_kernels_stalls",
  "pc_samples_lines_stalls",
  "pc_samples_regions_stalls",
  "labels",
];

/** @param {unknown} value */
function isObject(value) {
  return Boolean(value) && typeof value === "object";
}

/**
 * The rows of a list of objects, or of an object of objects; otherwise none.
 * @param {Fields} value
 * @returns {Fields[]}
 */
function rowsIn(value) {
  if (!isObject(value) || !Object.values(value).every(isObject)) return [];
  if (Array.isArray(value)) return value.filter((row) => !Array.isArray(row));
  return Object.entries(value).map(([part, row]) => ({ part: spaced(part), ...row }));
}

/**
 * A table, and one more for each of its columns that holds tables.
 * @param {string} key
 * @param {Fields[]} rows
 * @returns {Table[]}
 */
function tablesOf(key, rows) {
  const keys = Object.keys(rows[0] ?? {}).filter((column) => column !== "lower_bound");
  const all = COLUMNS[key] ? COLUMNS[key].split(" ") : keys;
  const nested = all.filter((column) => rows.some((row) => rowsIn(row[column]).length));
  /** @param {unknown} value */
  const isKnown = (value) => value !== null && value !== undefined && String(value) !== "";
  const columns = all.filter(
    (column) => !nested.includes(column) && rows.some((row) => isKnown(row[column])),
  );
  /** @type {(row: Fields, column: string) => Fields[]} */
  const ownRows = (row, column) => {
    const { pid, device, step, name } = rows.length > 1 ? row : /** @type {Fields} */ ({});
    return rowsIn(row[column]).map((each) => ({ pid, device, step, of: name, ...each }));
  };
  const inner = nested.flatMap((column) =>
    tablesOf(
      `${key}_${column}`,
      rows.flatMap((row) => ownRows(row, column)),
    ),
  );
  return columns.length
    ? [{ key, title: TITLES[key] ?? spaced(key), rows, columns }, ...inner]
    : inner;
}

/**
 * @param {Fields[]} pools
 * @param {string} moment
 */
function holdersAt(pools, moment) {
  return pools.flatMap(({ pid, device, memory, [moment]: held }) =>
    (held?.scopes ?? []).map((/** @type {Fields} */ row) => ({ ...row, memory, pid, device })),
  );
}

/** @returns {Table[]} without empty tables and columns */
export function listTables() {
  const { report } = state.summary;
  const { steps, loss, notes, budget } = report;
  /** @type {Record<string, Fields>} */
  const lists = {
    ...report,
    kernels: report.kernels.map((/** @type {Fields} */ row) => ({
      ...row,
      ...(budget?.windows && { traced: row.traced_count, estimated_total_ns: null }),
      occupancy_share: row.occupancy?.share,
      occupancy_limit: row.occupancy?.small_grid ? "grid" : row.occupancy?.limit,
    })),
    memory: report.memory.map((/** @type {Fields} */ { peak, end, failures, ...row }) => ({
      ...row,
      peak_bytes: peak?.bytes,
      peak_at_ns: peak?.at_ns,
      end_bytes: end?.bytes,
    })),
    memory_at_the_peak: holdersAt(report.memory, "peak"),
    memory_at_the_end: holdersAt(report.memory, "end"),
    cost: Object.values(report.cost).some(({ ns }) => ns !== null) ? report.cost : [],
    steps: steps.count ? [{ ...steps, steady: null, slow: null, slowdown: null }] : [],
    slow_steps: steps.slow?.examined,
    detail_windows: Object.entries(budget?.windows?.by_reason ?? {}).map(([reason, row]) => ({
      reason,
      .../** @type {Fields} */ (row),
    })),
    lost_events: loss.dropped,
    damaged_files: loss.damaged,
    notes: notes.map((/** @type {string} */ note) => ({ note })),
  };
  return [...new Set([...Object.keys(COLUMNS), ...Object.keys(lists)])]
    .filter((key) => !HIDDEN.includes(key))
    .flatMap((key) => tablesOf(key, rowsIn(lists[key])));
}

/**
 * Whether a cell holds an estimate.
 * @param {Fields} row
 * @param {string} column
 */
export function isEstimate(row, column) {
  if (row[column] === null) return false;
  if (/^(total_ns|mean_ns|bytes_per_second)$/.test(column)) return row.traced_count < row.count;
  if (column === "share") return "traced" in row;
  if (column === "gpu_ns") return row.traced_kernels < row.kernels;
  if (/^(busy|idle)_ns$/.test(column))
    return row.estimated || !(row.busy_exact ?? row.exact ?? true);
  return column.startsWith("estimated_");
}

/** @type {Record<string, [kind: string, (row: Fields) => string, (site: Fields) => string]>} */
const IDENTITIES = {
  kernels: ["kernel", (row) => row.short_name, (site) => site.name],
  scopes: ["scope", (row) => row.path, (site) => namesOf(site.path).join("/")],
  marks: ["mark", (row) => row.name, (site) => site.path?.name],
  syncs: ["sync", (row) => row.call, (site) => site.call],
  transfers: [
    "copy",
    (row) => `${row.direction} ${row.pageable}`,
    (site) => `${DIRECTIONS[site.direction]} ${[false, true][site.pageable] ?? null}`,
  ],
};

/**
 * Gives a function that finds the longest event of a table's row.
 * @param {string} key
 * @returns {(row: Fields) => Placed | undefined}
 */
export function exampleFinder(key) {
  if (!IDENTITIES[key]) return () => undefined;
  const [kind, ofRow, ofSite] = IDENTITIES[key];
  const own = examples().filter(({ piece }) => piece.site.kind === kind);
  const byIdentity = new Map(own.reverse().map((event) => [ofSite(event.piece.site), event]));
  return (row) => byIdentity.get(ofRow(row));
}
