// What a running program has yielded: a plot of each scalar so far, and the latest of the other tensors.
import { element, note, setChildren } from "./dom.js";
import { grouped } from "./format.js";
import { linePlot } from "./plot.js";
import { resultOf } from "./results.js";
import { matrixOf } from "./tensor.js";

const FRAME_MS = 200;
const MOST_NAMES = 12;
const MOST_POINTS = 20000;

const isScalar = ({ shape }) => !shape.length;
const valueOf = (scalar) => matrixOf(scalar, []).at(0, 0);
const textOf = (scalar) => matrixOf(scalar, []).text(0, 0);
const isShare = (tensor) =>
  tensor.name === "progress" && isScalar(tensor) && valueOf(tensor) >= 0 && valueOf(tensor) <= 1;

/** A yield's first name counts it, if that is an integer which only rises. */
const isCounted = (points) => points.every(({ at }, i) => at > (points[i - 1]?.at ?? -Infinity));

/** A scalar's values, each at its yield's counter. Past a bound it keeps every second, then every fourth. */
class Series {
  points = [];
  #stride = 1;
  #count = 0;

  add(point) {
    if (this.#count && (this.#count - 1) % this.#stride) this.points.pop(); // it stayed as the latest only
    this.points.push(point);
    this.#count++;
    if (this.points.length <= MOST_POINTS) return;
    this.points = this.points.filter((_, i) => i % 2 === 0);
    this.#stride *= 2;
  }
}

function plotOf(scalar, points, counter) {
  const [name, place] = isCounted(points) ? [counter, "at"] : ["", "nth"];
  const across = { name, at: (i) => points[i][place] };
  const matrix = { rows: 1, columns: points.length, at: (_, i) => points[i].value };
  const title = element("h3", {}, scalar.name, " ", element("span", { class: "quiet" }, textOf(scalar)));
  const attributes = { class: "result", "aria-label": `${scalar.name} so far` };
  return element("article", attributes, title, ...linePlot(matrix, across));
}

export class Trace {
  node = element("div", { class: "trace" });
  #bar = element("progress", { "aria-label": "Progress" });
  #names = new Map();
  #count = 0;
  #counter = "";
  #frame = null;

  get isEmpty() {
    return !this.#count;
  }

  add(tensors) {
    const [first] = tensors;
    const counts = tensors.length > 1 && isScalar(first) && first.dtype.includes("int");
    const at = counts ? valueOf(first) : NaN;
    if (counts) this.#counter = first.name;
    for (const tensor of tensors) {
      if (!this.#names.has(tensor.name)) this.#names.set(tensor.name, { series: new Series() });
      const entry = Object.assign(this.#names.get(tensor.name), { tensor, node: null });
      if (isScalar(tensor)) entry.series.add({ value: valueOf(tensor), at, nth: this.#count });
    }
    this.#count++;
    this.#frame ??= setTimeout(() => this.draw(), FRAME_MS);
  }

  draw() {
    clearTimeout(this.#frame);
    this.#frame = null;
    const entries = [...this.#names.values()];
    const share = entries.find(({ tensor }) => isShare(tensor));
    const isAxis = ({ tensor, series }) => tensor.name === this.#counter && isCounted(series.points);
    const shown = entries.filter((entry) => entry !== share && !isAxis(entry));
    const nodeOf = (entry) =>
      (entry.node ??= isScalar(entry.tensor)
        ? plotOf(entry.tensor, entry.series.points, this.#counter)
        : resultOf(entry.tensor));
    const parts = shown.slice(0, MOST_NAMES).map(nodeOf);
    if (shown.length > MOST_NAMES)
      parts.push(note(`${grouped(shown.length - MOST_NAMES)} more are not shown.`));
    if (share) this.#bar.value = valueOf(share.tensor);
    setChildren(this.node, share ? [this.#bar, ...parts] : parts);
  }
}
