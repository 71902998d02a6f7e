// Rows of events. What is too narrow for a bar of its own goes into columns, paler where more of
// the time was idle.
import { colorOf, inkOn, theme } from "viewer/colors.js";
import { eachColumn } from "viewer/columns.js";
import { number } from "viewer/format.js";
import { captionOf, siteMatches } from "viewer/names.js";
import { state } from "viewer/state.js";
import { nearXOf, view } from "viewer/viewport.js";

/** Wider than this, a piece of several events means that the detail is not there. */
export const COARSE_BINS = 8;
const DIMMED = 0.13;
const SHADES = 8;
const MOST_LANES = 4;
const ESTIMATED_HEIGHT = 0.5;
const LETTER_WIDTH = 6.2;

/** @param {Piece} piece */
function strength(piece) {
  return !state.query || siteMatches(piece.site) ? 1 : DIMMED;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function writeWithin(pen, text, x, y, room) {
  if (room < 20) return;
  let letters = Math.ceil(room / LETTER_WIDTH) + 8;
  const cut = () => (letters < text.length ? `${text.slice(0, letters)}…` : text);
  for (let width = 0; letters > 1; letters = Math.floor((letters * room) / width)) {
    letters = Math.min(letters, text.length);
    width = pen.measureText(cut()).width;
    if (width <= room) break;
  }
  pen.fillText(cut(), x, y);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} color
 * @param {number} left
 * @param {number} top
 * @param {number} right
 * @param {number} bottom
 */
export function hatch(pen, color, left, top, right, bottom) {
  const stripes = new OffscreenCanvas(8, 8);
  const brush = /** @type {OffscreenCanvasRenderingContext2D} */ (stripes.getContext("2d"));
  brush.strokeStyle = color;
  brush.stroke(new Path2D("M-1 9L9 -1M-1 1L1 -1M7 9L9 7"));
  pen.fillStyle = pen.createPattern(stripes, "repeat") ?? color;
  pen.fillRect(left, top, Math.max(right - left, 1), bottom - top);
}

/**
 * Gives overlapping ranges lanes of their own.
 * @param {Drawn} drawn
 */
export function assignLanes(drawn) {
  /** @type {number[]} */
  const ends = [];
  drawn.lanes = drawn.pieces.map((piece) => {
    const free = piece.count > 1 ? 0 : ends.findIndex((end) => end <= piece.start);
    const lane = free >= 0 ? free : Math.min(ends.length, MOST_LANES - 1);
    ends[lane] = Math.max(ends[lane] ?? 0, piece.end);
    return lane;
  });
  drawn.laneCount = Math.max(1, ends.length);
}

/**
 * @param {Drawn} drawn
 * @returns {[top: number, height: number]}
 */
export function laneBox({ line, y, laneCount }, lane = 0) {
  const inset = line.height > 24 ? 3 : 1;
  const height = (line.height - 2 * inset) / laneCount;
  return [y + inset + lane * height, height];
}

/**
 * Estimated work is thinner, which shows at any zoom.
 * @param {Piece} piece
 * @param {[top: number, height: number]} box
 * @returns {[top: number, height: number]}
 */
function boxOf({ site }, [top, height]) {
  const own = site.estimated ? Math.round(height * ESTIMATED_HEIGHT) : height;
  return [top + (height - own) / 2, own];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Piece} piece
 * @param {[top: number, height: number]} box
 */
function drawBar(pen, piece, box) {
  const [top, height] = boxOf(piece, box);
  const [left, right] = [nearXOf(piece.start), nearXOf(piece.end)];
  const color = colorOf(piece.site);
  pen.globalAlpha = strength(piece);
  pen.fillStyle = color;
  pen.fillRect(left, top, right - left - (right - left > 4 ? 0.7 : 0), height);
  if (piece.site.unfinished) {
    pen.fillStyle = theme.bad;
    pen.fillRect(left, top + height - 2, right - left, 2);
    pen.fillRect(right - 3, top, 3, height);
  }
  pen.fillStyle = pen.globalAlpha < 1 ? theme.text : inkOn(color);
  pen.globalAlpha = Math.max(pen.globalAlpha, 0.35);
  const x = Math.max(left, 0) + 4;
  if (height >= 10) writeWithin(pen, captionOf(piece), x, top + height / 2 + 0.5, right - x - 3);
}

/**
 * Hollows it, so that it is not taken for one long event.
 * @param {CanvasRenderingContext2D} pen
 * @param {Piece} piece
 * @param {[top: number, height: number]} box
 */
function markMerged(pen, { start, end, count }, [top, height]) {
  const [left, right] = [Math.max(0, nearXOf(start)), nearXOf(end)];
  pen.fillStyle = theme.page;
  pen.globalAlpha = 0.8;
  pen.fillRect(left + 1, top + 1, right - left - 2, height - 2);
  pen.fillStyle = theme.text;
  if (right - left > 130)
    pen.fillText(`${number(count)} events, merged`, left + 4, top + height / 2);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Drawn} drawn
 * @param {number} bin
 */
export function drawSpans(pen, drawn, bin) {
  /** @param {Piece} piece */
  const isWide = (piece) => piece.count === 1 && piece.end - piece.start >= bin;
  const box = laneBox(drawn);
  const narrow = drawn.pieces.filter((piece) => !isWide(piece));
  eachColumn(narrow, bin, SHADES, (left, width, share, piece) => {
    pen.globalAlpha = strength(piece) * (state.query ? 1 : 0.42 + 0.58 * share);
    pen.fillStyle = colorOf(piece.site);
    const [top, height] = boxOf(piece, box);
    pen.fillRect(left, top, width, height);
  });
  drawn.pieces.forEach((piece, i) => {
    if (isWide(piece)) drawBar(pen, piece, laneBox(drawn, drawn.lanes[i]));
    else if (piece.end - piece.start > COARSE_BINS * bin) markMerged(pen, piece, boxOf(piece, box));
  });
  pen.globalAlpha = 1;
}

/**
 * Moments, as diamonds.
 * @param {CanvasRenderingContext2D} pen
 * @param {Drawn} drawn
 */
export function drawMarks(pen, { pieces, line, y }) {
  const middle = y + line.height / 2;
  pieces.forEach((piece, i) => {
    const x = nearXOf(piece.start);
    if (x < -4 || x > view.width + 4) return;
    pen.globalAlpha = strength(piece);
    pen.fillStyle = colorOf(piece.site);
    if (piece.count > 1) pen.fillRect(x, middle - 3, nearXOf(piece.end) - x, 6);
    pen.beginPath();
    pen.moveTo(x, middle - 6);
    pen.lineTo(x + 4.5, middle);
    pen.lineTo(x, middle + 6);
    pen.lineTo(x - 4.5, middle);
    pen.fill();
    const room = (pieces[i + 1] ? nearXOf(pieces[i + 1].start) : view.width) - x - 14;
    pen.fillStyle = theme.text;
    if (room > 36) writeWithin(pen, captionOf(piece), x + 7, middle + 0.5, room);
  });
  pen.globalAlpha = 1;
}
