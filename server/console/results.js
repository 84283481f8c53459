// The card that shows what a request gave: its tensors, its plan or its error.
import { byId, element, note, positionField, setChildren, setText } from "./dom.js";
import { grouped, typeText } from "./format.js";
import { heatMap } from "./heatmap.js";
import { planOf, totalsOf } from "./plan.js";
import { linePlot } from "./plot.js";
import { table } from "./table.js";
import { isComplex, matrixOf } from "./tensor.js";

const VIEWS = { Table: table, Line: linePlot, "Heat map": heatMap };
const MOST_RESULTS = 20;

// By a result's name and rank, so that a choice lasts while a program is edited and run again.
const chosenViews = new Map();

function fittingView({ isVector, rows, columns }) {
  if (isVector) return columns <= 12 ? "Table" : "Line";
  if (rows <= 20 && columns <= 12) return "Table";
  return rows <= 6 ? "Line" : "Heat map";
}

export function resultOf(tensor) {
  const title = element("h3", {}, tensor.name, " ", element("span", { class: "quiet" }, typeText(tensor)));
  const heading = element("div", { class: "heading" }, title);
  const result = (...parts) =>
    element("article", { class: "result", "aria-label": tensor.name }, heading, ...parts);
  if (!tensor.data.length) return result(note("It has no elements."));
  if (!tensor.shape.length) return result(element("p", { class: "single" }, matrixOf(tensor, []).text(0, 0)));

  const outer = tensor.shape.slice(0, -2);
  const position = outer.map(() => 0);
  const choice = `${tensor.name} ${tensor.shape.length}`;
  const view = element("div", { class: "view" });
  let shown = chosenViews.get(choice) ?? fittingView(matrixOf(tensor, position));

  function draw() {
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === shown);
    view.replaceChildren(...VIEWS[shown](matrixOf(tensor, position)));
    if (isComplex(tensor) && shown !== "Table") view.append(note("These are the magnitudes."));
  }
  function choose({ target }) {
    if (shown === target.textContent) return;
    shown = target.textContent;
    chosenViews.set(choice, shown);
    draw();
  }
  const moveAlong = (axis) => (at) => {
    position[axis] = at;
    draw();
  };

  const buttons = Object.keys(VIEWS).map((name) => element("button", { click: choose }, name));
  const fields = outer.map((extent, axis) => positionField(`Axis ${axis}`, extent, 1, moveAlong(axis)));
  heading.append(element("div", { class: "switch", role: "group", "aria-label": "View" }, ...buttons));
  draw();
  return result(element("div", { class: "positions" }, ...fields), view);
}

export function showParts(title, remark, parts) {
  byId("outcome").hidden = false;
  setText(byId("outcome-title"), title);
  setText(byId("outcome-note"), remark);
  setChildren(byId("results"), parts);
}

export const revealOutcome = () => byId("outcome").scrollIntoView({ block: "nearest" });

export function partsOfTensors(tensors) {
  const parts = tensors.slice(0, MOST_RESULTS).map(resultOf);
  if (tensors.length > MOST_RESULTS)
    parts.push(note(`${grouped(tensors.length - MOST_RESULTS)} more are not shown.`));
  return parts.length ? parts : [note("It ran, and sent nothing back.")];
}

export const showTensors = (title, remark, tensors) => showParts(title, remark, partsOfTensors(tensors));

export const showPlan = (explanation, program) =>
  showParts("Plan", totalsOf(explanation), planOf(explanation, program));

/** With the program that was sent, a fault in it is shown under a caret. */
export function partsOfProblem({ message, line, column }, program = "") {
  const parts = [element("p", { class: "notice", role: "alert" }, message)];
  const faulty = program.split("\n")[line - 1];
  if (faulty !== undefined) {
    const indent = faulty.slice(0, column - 1).replace(/[^\t]/g, " ");
    parts.push(element("pre", { class: "fault" }, `${faulty}\n${indent}`, element("b", {}, "^")));
  }
  return parts;
}

/** `earlier` is what stays above it. */
export function showProblem(problem, program, earlier = []) {
  const { code = "", line, column } = problem;
  const remark = line ? `${code} at line ${line}, column ${column}` : code;
  showParts("Error", remark, [...earlier, ...partsOfProblem(problem, program)]);
}
