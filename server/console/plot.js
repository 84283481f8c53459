// Line plots, of results and of the overview's histories.
import { element, note, svgElement } from "./dom.js";
import { counted, grouped, tick } from "./format.js";
import { rangeOf, scaleOf } from "./tensor.js";

const SIDE = 1000; // of the drawing, which is stretched to fit
const MOST_LINES = 6;
const MOST_DOTS = 40;

/** Runs of points, broken where nothing is finite. A long series keeps each stretch's extremes. */
function strokesOf(count, share, along) {
  const strokes = [[]];
  const stretch = Math.ceil(count / SIDE);
  for (let first = 0; first < count; first += stretch) {
    let [low, high] = [Infinity, -Infinity];
    for (let i = first; i < Math.min(first + stretch, count); i++) {
      const height = share(i);
      if (!Number.isFinite(height)) continue;
      low = Math.min(low, height);
      high = Math.max(high, height);
    }
    const x = SIDE * (count > 1 ? (along(first) - along(0)) / (along(count - 1) - along(0)) : 0.5);
    const point = (height) => `${x.toFixed(1)} ${(SIDE * (1 - height)).toFixed(1)}`;
    if (low > high) strokes.push([]);
    else strokes.at(-1).push(...new Set([point(low), point(high)]));
  }
  return strokes.filter((stroke) => stroke.length);
}

/** Each series maps a position below `count` to a height from 0 to 1. `along` spaces the positions. */
export function lines(count, series, label, along = (i) => i) {
  const groups = series.map((share, nth) => {
    const strokes = strokesOf(count, share, along);
    const dots = strokes.filter((stroke) => count <= MOST_DOTS || stroke.length === 1).flat();
    return svgElement(
      "g",
      { class: `series-${nth}` },
      svgElement("path", { d: strokes.map((stroke) => `M${stroke.join("L")}`).join("") }),
      svgElement("path", { class: "dots", d: dots.map((point) => `M${point}h0`).join("") }),
    );
  });
  const frame = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  return svgElement("svg", { ...frame, class: "lines", role: "img", "aria-label": label }, ...groups);
}

export const ticks = (direction, labels) =>
  element("div", { class: `ticks ${direction}` }, ...labels.map((label) => element("span", {}, label)));

export const indexTicks = (direction, count) =>
  ticks(direction, count > 1 ? ["0", grouped(count - 1)] : ["0"]);

/** Round, evenly spaced values that enclose the range, from the top. At float64's extremes, only its ends. */
function levelsAround(low, high) {
  const rough = (high - low) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((times) => times * unit >= rough);
  const [bottom, top] = [Math.floor(low / step), Math.ceil(high / step)];
  const levels = Array.from({ length: top - bottom + 1 }, (_, i) => (top - i) * step);
  return levels.length > 1 && levels.every(Number.isFinite) ? levels : [...new Set([high, low])];
}

function ticksAcross({ name, at }, count) {
  const [first, last] = [at(0), at(count - 1)].map((place) => grouped(place));
  return ticks("across", count > 1 ? [first, name, last].filter(Boolean) : [`${name} ${first}`.trim()]);
}

/** Each row is a line. `across` names the other axis, and gives each column a rising place on it. */
export function linePlot(matrix, across = { name: "", at: (column) => column }) {
  const rows = Array.from({ length: Math.min(matrix.rows, MOST_LINES) }, (_, row) => row);
  const { low, high, notFinite, isEmpty } = rangeOf({ ...matrix, rows: rows.length });
  if (isEmpty) return [note("There is no finite value to plot.")];

  const levels = levelsAround(low, high);
  const share = scaleOf(levels.at(-1), levels[0]);
  const series = rows.map((row) => (column) => share(matrix.at(row, column)));
  const drawing = lines(matrix.columns, series, `Line plot of values from ${low} to ${high}`, across.at);
  const plot = element("div", { class: "plot" }, drawing);
  plot.style.setProperty("--steps", Math.max(levels.length - 1, 2));
  const labels = levels.map((level) => tick(level, high - low));
  const parts = [ticks("down", labels), plot, ticksAcross(across, matrix.columns)];
  const chart = element("figure", { class: "chart" }, ...parts);

  const legend = element("div", { class: "legend" });
  if (matrix.rows > 1)
    for (const row of rows) legend.append(element("span", { class: `swatch series-${row}` }), `row ${row}`);
  if (matrix.rows > rows.length) legend.append(element("span", {}, `(of ${counted(matrix.rows, "row")})`));
  if (notFinite) legend.append(element("span", {}, `Not finite, so left out: ${grouped(notFinite)}`));
  return [chart, legend];
}
