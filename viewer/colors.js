// The theme's colours for the canvas, and the colour of each event.
import { byId } from "viewer/dom.js";
import { nameOf, stageStateOf } from "viewer/names.js";
import { announce } from "viewer/state.js";

export const theme = {
  page: "",
  panel: "",
  rule: "",
  text: "",
  muted: "",
  accent: "",
  bad: "",
  warn: "",
  good: "",
};

// No red: that is for trouble. Light enough for dark text, in both themes.
const PALETTE = [
  "#6fa8f5",
  "#5cc5b3",
  "#f0b35b",
  "#ad94f2",
  "#8bc96a",
  "#e793c4",
  "#62bfe3",
  "#d2c456",
  "#8f9ff0",
  "#eb9c70",
  "#66c78f",
  "#cb93e0",
];
const GREY = "#a3adbb";

/** @type {Record<string, string>} Hedgehog's */
const STAGE_STATES = {
  initializing: "#123456",
  "waiting for input": "#ff7f83",
  executing: "#72ff68",
  "waiting for memory": "#ffc86a",
  "memory released": "#7fbdff",
  "shutting down": "#654321",
};

/** @param {string} name */
export function colorOfName(name) {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return PALETTE[(hash >>> 8) % PALETTE.length];
}

/** @param {number} argb drawn opaque, whatever its alpha */
export function programColor(argb) {
  return `#${(argb & 0xffffff).toString(16).padStart(6, "0")}`;
}

/** @param {Fields} site */
function chooseColor(site) {
  if (site.style?.color) return programColor(site.style.color);
  switch (site.kind) {
    case "hang":
    case "launch":
    case "standing":
      return ["#f0b04a", "#e5484d"][site.state] ?? GREY;
    case "fault":
    case "loss":
      return "#e5484d";
    case "detail_window":
      return site.switching ? "#f0b04a" : "#66c78f";
    case "sync":
    case "gap":
    case "step":
    case "memset":
      return GREY;
    default:
      return STAGE_STATES[stageStateOf(site) ?? ""] ?? colorOfName(nameOf(site));
  }
}

/**
 * @param {Fields} site
 * @returns {string}
 */
export function colorOf(site) {
  site.shownColor ??= chooseColor(site);
  return site.shownColor;
}

/** @param {string} color "#rrggbb" */
export function inkOn(color) {
  const rgb = Number.parseInt(color.slice(1), 16);
  const lightness = 0.3 * (rgb >> 16) + 0.59 * ((rgb >> 8) & 255) + 0.11 * (rgb & 255);
  return lightness > 135 ? "#10151d" : "#ffffff";
}

function readTheme() {
  const probe = byId("hint");
  for (const name of /** @type {(keyof theme)[]} */ (Object.keys(theme))) {
    probe.style.color = `var(--${name})`;
    theme[name] = getComputedStyle(probe).color;
  }
  probe.style.color = "";
  announce("theme");
}

export function startTheme() {
  const darkSystem = matchMedia("(prefers-color-scheme: dark)");
  const chosen = document.documentElement.dataset;
  darkSystem.onchange = readTheme;
  byId("theme").onclick = () => {
    const isDark = chosen.theme ? chosen.theme === "dark" : darkSystem.matches;
    chosen.theme = isDark ? "light" : "dark";
    readTheme();
  };
  readTheme();
}
