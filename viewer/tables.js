// The tab of tables: sorted by a click on a heading, filtered by the search box.
import { byId, make } from "viewer/dom.js";
import { counted, member, number, reading, shortened, spaced } from "viewer/format.js";
import { matchesQuery, onChange, state } from "viewer/state.js";
import { exampleFinder, isEstimate, listTables } from "viewer/table_list.js";
import { goToEvent } from "viewer/tabs.js";

/** @typedef {import("viewer/table_list.js").Table} Table */

const ROWS_AT_FIRST = 300;

const shown = { key: "", column: "", descending: true, rows: ROWS_AT_FIRST };
const chooser = make("nav");
const sheet = make("div");

/**
 * What is unknown comes last in both directions.
 * @param {Fields} one
 * @param {Fields} other
 */
function compareRows(one, other) {
  const [a, b] = [one[shown.column] ?? null, other[shown.column] ?? null];
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  const order =
    typeof a === "number"
      ? a - b
      : member("", a).localeCompare(member("", b), "en", { numeric: true });
  return shown.descending ? -order : order;
}

/**
 * @param {Table} table
 * @param {string} column
 */
function isNumeric({ rows }, column) {
  return rows.some((row) => typeof row[column] === "number");
}

/**
 * @param {Table} table
 * @param {string} column
 */
function heading(table, column) {
  const numeric = isNumeric(table, column);
  const onclick = () => {
    shown.descending = shown.column === column ? !shown.descending : numeric;
    shown.column = column;
    showTables();
    /** @type {HTMLElement} */ (sheet.querySelector("[aria-sort] button")).focus();
  };
  const cell = make("th", { className: numeric ? "number" : "" });
  if (shown.column === column) cell.ariaSort = shown.descending ? "descending" : "ascending";
  cell.append(make("button", { onclick }, spaced(column.replace("short_", ""))));
  return cell;
}

/**
 * @param {Fields} row
 * @param {string} column
 * @param {boolean} numeric
 */
function cellOf(row, column, numeric) {
  const value = row[column];
  const isReading = row.unit && /^(min|mean|max|last)$/.test(column) && value !== null;
  const isBound = row.lower_bound && column === "count";
  const mark = isBound ? "≥" : isEstimate(row, column) ? "~" : "";
  const text = isReading ? reading(value, row.unit) : `${mark}${member(column, value)}`;
  const cell = make("td", { className: numeric ? "number" : "" }, shortened(text, 300));
  if (!numeric) cell.title = shortened(column === "short_name" ? (row.name ?? text) : text, 2000);
  if (column.endsWith("share") && value) {
    cell.classList.add("share");
    cell.style.setProperty("--share", `${100 * value}%`);
  }
  return cell;
}

/**
 * @param {Table} table
 * @param {Fields[]} rows
 */
function bodyOf(table, rows) {
  const exampleOf = exampleFinder(table.key);
  const numeric = table.columns.map((column) => isNumeric(table, column));
  const lines = rows.map((row) => {
    const line = make("tr", {}, ...table.columns.map((key, i) => cellOf(row, key, numeric[i])));
    const example = exampleOf(row);
    if (!example) return line;
    Object.assign(line, { className: "link", tabIndex: 0, onclick: () => goToEvent(example) });
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    return line;
  });
  return make("tbody", {}, ...lines);
}

/** @param {Table} table */
function showTable(table) {
  const rows = table.rows.filter((row) =>
    Object.values(row).some(
      (value) => !state.query || (typeof value === "string" && matchesQuery(value)),
    ),
  );
  if (shown.column) rows.sort(compareRows);
  const head = make("tr", {}, ...table.columns.map((column) => heading(table, column)));
  const body = bodyOf(table, rows.slice(0, shown.rows));
  const leftOut = state.summary.left_out[table.key];
  const showAllRows = () => {
    shown.rows = Infinity;
    showTables();
  };
  const notes = [
    rows.length > shown.rows &&
      make("button", { onclick: showAllRows }, `Show all ${number(rows.length)}`),
    !rows.length && "No row matches the search.",
    body.querySelector(".link") && "A click on a row shows its longest event in the timeline.",
    leftOut > 0 && `${counted(leftOut, "more row")} in gputape report --json.`,
  ];
  sheet.replaceChildren(
    make("table", {}, make("thead", {}, head), body),
    ...notes.flatMap((note) => (note ? [make("p", { className: "muted" }, note)] : [])),
  );
}

function showTables() {
  if (byId("tables").hidden || !state.summary) return;
  const tables = listTables();
  const current = tables.find(({ key }) => key === shown.key) ?? tables[0];
  const buttons = tables.map(({ key, title, rows }) => {
    const onclick = () => {
      Object.assign(shown, { key, column: "", rows: ROWS_AT_FIRST });
      showTables();
      /** @type {HTMLElement} */ (chooser.querySelector("[aria-pressed=true]")).focus();
    };
    const count = make("span", {}, number(rows.length));
    return make("button", { onclick, ariaPressed: String(key === current.key) }, title, count);
  });
  chooser.replaceChildren(...buttons);
  if (current) showTable(current);
  else sheet.replaceChildren(make("p", { className: "muted" }, "This period has no events."));
}

export function startTables() {
  byId("tables").append(chooser, sheet);
  onChange(["tab", "summary", "catalog", "query"], showTables);
}
