// Sums up pieces by the bins on the screen.
import { siteMatches } from "viewer/names.js";
import { state } from "viewer/state.js";
import { view, xOf } from "viewer/viewport.js";

/**
 * How much of each bin the pieces fill, and which of them fills most. One that matches the search
 * goes before all others.
 * @param {Piece[]} pieces
 * @param {number} bin
 * @param {number} first
 * @param {number} count
 */
function fillBins(pieces, bin, first, count) {
  const shares = new Float32Array(count);
  const claims = new Float32Array(count).fill(-1);
  /** @type {(Piece | undefined)[]} */
  const owners = new Array(count);
  for (const piece of pieces) {
    const start = piece.start / bin - first;
    const end = piece.end / bin - first;
    const density = end > start ? piece.busy / (piece.end - piece.start) : 0;
    const bonus = state.query && siteMatches(piece.site) ? 2 : 0;
    const last = Math.min(Math.max(Math.ceil(end) - 1, Math.floor(start)), count - 1);
    for (let i = Math.max(0, Math.floor(start)); i <= last; i++) {
      const share = density * (Math.min(end, i + 1) - Math.max(start, i));
      shares[i] += share;
      if (share + bonus <= claims[i]) continue;
      claims[i] = share + bonus;
      owners[i] = piece;
    }
  }
  return { shares, owners };
}

/**
 * Neighbours that would look alike are given as one column.
 * @param {Piece[]} pieces
 * @param {number} bin
 * @param {number} steps shares are rounded up to this many
 * @param {(left: number, width: number, share: number, piece: Piece) => void} draw
 */
export function eachColumn(pieces, bin, steps, draw) {
  if (!pieces.length) return;
  const first = Math.floor(view.from / bin);
  const count = Math.floor(view.to / bin) - first + 1;
  const { shares, owners } = fillBins(pieces, bin, first, count);
  const ratio = devicePixelRatio; // each look at it is a call into the browser
  /** @param {number} i */
  const edge = (i) => Math.round(xOf((first + i) * bin) * ratio) / ratio;
  /** @param {number} i */
  const stepOf = (i) => Math.min(steps, Math.ceil(shares[i] * steps - 1e-4));
  for (let i = 0, end = 1; i < count; i = end++) {
    const piece = owners[i];
    if (!piece) continue;
    while (owners[end]?.site === piece.site && stepOf(end) === stepOf(i)) end++;
    const width = edge(end) - edge(i) || (owners[end] ? 0 : 1);
    if (width) draw(edge(i), width, Math.max(1, stepOf(i)) / steps, piece);
  }
}
