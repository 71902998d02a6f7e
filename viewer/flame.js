// The flame graph, drawn from the top down. A click on a frame widens it.
import { inkOn } from "viewer/colors.js";
import { byId, factList, make, showTooltip } from "viewer/dom.js";
import { cpuTree, gpuTree } from "viewer/flame_tree.js";
import { duration, percent, shortened } from "viewer/format.js";
import { estimateMark } from "viewer/names.js";
import { matchesQuery, onChange, state } from "viewer/state.js";

/** @typedef {import("viewer/flame_tree.js").Frame} Frame */

const FRAME_HEIGHT = 24;
const NARROWEST = 0.001;

const MEASURES = {
  "GPU time": {
    tree: gpuTree,
    about: "Kernels and copies that the tape still holds, under the scopes that launched them.",
    empty: "No GPU work was recorded.",
  },
  "CPU time": {
    tree: cpuTree,
    about: "The time that threads spent in scopes, waiting included.",
    empty: "No scopes were recorded. NVTX ranges and gputape's scopes appear here.",
  },
};

/** @type {keyof MEASURES | null} */
let chosen = null;
/** @type {string[]} the names down to the widened frame */
let focus = [];

/**
 * @param {Frame} frame
 * @param {string[]} path
 * @param {number} total
 * @param {Period} place from and to, as shares of the width
 */
function frameButton(frame, path, total, [left, right]) {
  const name = shortened(frame.name, 300);
  const inner = [...frame.children.values()].reduce((sum, child) => sum + child.ns, 0);
  const button = make("button", { className: "cut" }, right - left > 0.02 ? name : "");
  button.ariaLabel = `${name}, ${duration(frame.ns)}`;
  button.classList.toggle("dim", !matchesQuery(frame.name));
  Object.assign(button.style, {
    left: `${100 * left}%`,
    width: `${100 * (right - left)}%`,
    top: `${path.length * FRAME_HEIGHT}px`,
    background: frame.color,
    color: inkOn(frame.color),
  });
  /** @type {[string, string][]} */
  const facts = [["Total", `${duration(frame.ns)} (${percent(frame.ns / total)})`]];
  if (inner && inner < frame.ns) facts.push(["Own", duration(frame.ns - inner)]);
  button.onpointermove = (event) => showTooltip(event, make("h2", {}, name), factList(facts));
  button.onpointerleave = (event) => showTooltip(event);
  button.onclick = (event) => {
    focus = path;
    showTooltip(event);
    showFlame();
  };
  return button;
}

/** @param {Frame} root */
function framesOf(root) {
  const frames = make("div", { id: "frames" });
  /** @type {(frame: Frame, path: string[], left: number, width: number) => void} */
  const add = (frame, path, left, width) => {
    frames.append(frameButton(frame, path, root.ns, [left, left + width]));
    const widened = frame.children.get(focus[path.length]);
    if (widened) return add(widened, [...path, widened.name], 0, 1);
    for (const child of [...frame.children.values()].sort((a, b) => b.ns - a.ns)) {
      const share = (width * child.ns) / frame.ns;
      if (share >= NARROWEST) add(child, [...path, child.name], left, share);
      left += share;
    }
  };
  add(root, [], 0, 1);
  return frames;
}

function showFlame() {
  if (byId("flame").hidden || !state.summary) return;
  const current = chosen ?? (state.catalog.stacks.length > 1 ? "GPU time" : "CPU time");
  const buttons = /** @type {(keyof MEASURES)[]} */ (Object.keys(MEASURES)).map((measure) => {
    const onclick = () => {
      [chosen, focus] = [measure, []];
      showFlame();
    };
    return make("button", { onclick, ariaPressed: String(measure === current) }, measure);
  });
  const { tree, about, empty } = MEASURES[current];
  const root = tree();
  const estimates = tree === gpuTree && estimateMark() ? " Their times are partly estimated." : "";
  const note = root.ns ? `${about}${estimates} A click widens a frame.` : empty;
  byId("flame").replaceChildren(
    make("nav", {}, ...buttons, make("span", { className: "muted" }, note)),
    root.ns ? framesOf(root) : "",
  );
}

export function startFlame() {
  onChange(["tab", "summary", "catalog", "query"], showFlame);
}
