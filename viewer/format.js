// Quantities as people read them. What is unknown reads "–", never 0.

export const UNKNOWN = "–";

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** @param {number} number */
function threeDigits(number) {
  const size = Math.abs(number);
  return number.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} ns */
export function duration(ns) {
  const size = Math.abs(ns);
  if (size >= 3600e9) return `${threeDigits(ns / 3600e9)} h`;
  if (size >= 600e9) return `${threeDigits(ns / 60e9)} min`;
  const [unit, name] = TIME_UNITS.find(([unit]) => size >= unit * 0.9995) ?? [1, "ns"];
  return `${unit > 1 ? threeDigits(ns / unit) : Math.round(ns)} ${name}`;
}

/**
 * Seconds with every digit that counts at this step: "12.345 678 s".
 * @param {number} ns a whole number
 */
export function moment(ns, step = 1) {
  const digits = String(Math.abs(ns)).padStart(10, "0");
  const wanted = Math.max(0, 9 - Math.floor(Math.log10(step) + 1e-9));
  const fraction = digits
    .slice(-9)
    .slice(0, wanted)
    .replace(/\d{3}(?=\d)/g, "$& ");
  return `${ns < 0 ? "-" : ""}${digits.slice(0, -9)}${fraction && "."}${fraction} s`;
}

/**
 * A tick of an axis, in the unit that suits its largest: "100.2 ms".
 * @param {number} ns
 * @param {number} step
 * @param {number} largest
 */
export function tickText(ns, step, largest) {
  const [unit, name] = TIME_UNITS.find(([unit]) => largest >= unit) ?? [1, "ns"];
  return `${(ns / unit).toFixed(Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9)))} ${name}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power ? `${threeDigits(bytes / 1024 ** power)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

const WHOLE = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value) {
  if (Number.isSafeInteger(value)) return WHOLE.format(value);
  return String(Number(value.toPrecision(6)));
}

/** @param {number} share */
export function percent(share) {
  return `${(share * 100).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} one
 */
export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

const THROTTLES = [
  "power",
  "thermal",
  "hardware",
  "clock setting",
  "sync boost",
  "board limit",
  "reliability",
];

/**
 * @param {number} value
 * @param {string | undefined} unit
 */
export function reading(value, unit) {
  switch (unit) {
    case "permille":
      return percent(value / 1000);
    case "percent":
      return percent(value / 100);
    case "bytes":
      return size(Math.round(value));
    case "celsius":
      return `${threeDigits(value)} °C`;
    case "milliwatts":
      return `${threeDigits(value / 1000)} W`;
    case "watts":
      return `${threeDigits(value)} W`;
    case "megahertz":
      return `${threeDigits(value)} MHz`;
    case "throttle":
      return THROTTLES.filter((_, bit) => (value >> bit) & 1).join(", ") || "none";
    default:
      return number(value);
  }
}

/**
 * An identifier of the report or the tape as words.
 * @param {string} key
 */
export function spaced(key) {
  return key
    .replace(/_ns$/, "")
    .replace(/^ns$/, "time")
    .replaceAll("_", " ")
    .replace(/\b(gpu|cpu|sm|dram|uuid)\b/g, (word) => word.toUpperCase());
}

/**
 * Any value of the report, by what its key says of its unit.
 * @param {string} key
 * @param {unknown} value
 * @returns {string}
 */
export function member(key, value) {
  if (value === null || value === undefined) return UNKNOWN;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return value;
  if (Array.isArray(value))
    return value.map((item) => member(key, item)).join(/^(grid|block)$/.test(key) ? " × " : "; ");
  if (typeof value !== "number")
    return Object.entries(value)
      .filter(([, inner]) => inner !== null && inner !== false)
      .map(([name, inner]) => `${spaced(name)} ${member(name, inner)}`)
      .join(", ");
  if (/(^|_)ns$/.test(key)) return duration(value);
  if (key.endsWith("bytes_per_second")) return `${size(Math.round(value))}/s`;
  if (/(bytes|_shared)$/.test(key)) return size(value);
  if (key.endsWith("share")) return percent(value);
  return /(^|_)(pid|rank|thread|stream|id|code)$/.test(key) ? String(value) : number(value);
}

/**
 * Both ends of a long text.
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  if (text.length <= most) return text;
  return `${text.slice(0, Math.ceil(most * 0.7))}…${text.slice(-Math.floor(most * 0.3))}`;
}
