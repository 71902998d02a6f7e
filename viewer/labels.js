// The names beside the rows: elements, but only for the lines on the screen.
import { byId, make } from "viewer/dom.js";
import { rangeText } from "viewer/draw_charts.js";
import { duration, shortened } from "viewer/format.js";
import { isOpen, setOpen } from "viewer/layout.js";
import { estimateMark } from "viewer/names.js";
import { announce, state } from "viewer/state.js";

/** @type {Map<Line, HTMLElement>} */
const shown = new Map();

/** @param {Line} line */
function noteOf(line) {
  if (line.heading) return line.note;
  const row = state.catalog.rows[line.row];
  if (row.kind === "busy") return `${estimateMark()}${duration(row.busy)}`;
  return row.kind === "metric" || row.kind === "counter" ? rangeText(row) : line.note;
}

/** @param {Line} line */
function labelOf(line) {
  const [title, note] = [line.title, noteOf(line)].map((text) => shortened(text, 300));
  const label = make(
    line.heading ? "button" : "div",
    { title: `${title} ${note}`.trim(), className: title ? "first" : "" },
    make("span", { className: "cut" }, title),
    make("span", { className: "cut muted" }, note),
  );
  label.style.top = `${line.top}px`;
  label.style.height = `${line.height}px`;
  label.dataset.kind = line.heading ? "group" : state.catalog.rows[line.row].kind;
  label.dataset.group = String(line.group);
  if (!line.heading) return label;
  label.classList.toggle("bad", Boolean(state.catalog.groups[line.group].died));
  label.ariaExpanded = String(isOpen(line.group));
  label.onclick = () => {
    setOpen(line.group, !isOpen(line.group));
    announce("picture");
  };
  return label;
}

/** @param {Line[]} lines */
export function showLabels(lines) {
  const old = [...shown.keys()];
  if (old.length === lines.length && old.every((line, i) => line === lines[i])) return;
  const labels = byId("labels");
  const focused = labels.querySelector(":focus")?.getAttribute("data-group");
  const kept = lines.map((line) => shown.get(line) ?? labelOf(line));
  shown.clear();
  for (const [i, line] of lines.entries()) shown.set(line, kept[i]);
  labels.replaceChildren(...kept);
  kept.find((label) => label.dataset.group === focused)?.focus({ preventScroll: true });
}
