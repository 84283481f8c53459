// A matrix as a table, a window at a time.
import { element, positionField } from "./dom.js";

const [MOST_ROWS, MOST_COLUMNS] = [100, 25];

const indices = (first, most, count) =>
  Array.from({ length: Math.min(most, count - first) }, (_, i) => first + i);

/** A long vector reads better downwards. */
function oriented(matrix) {
  if (!matrix.isVector || matrix.columns <= 12) return matrix;
  const { at, text, columns } = matrix;
  return { rows: columns, columns: 1, isVector: true, at: (row) => at(0, row), text: (row) => text(0, row) };
}

function tableAt(matrix, top, left) {
  const columns = indices(left, MOST_COLUMNS, matrix.columns);
  const labelsRows = !matrix.isVector || matrix.rows > 1;
  const labelsColumns = !matrix.isVector || matrix.rows === 1;
  const line = (label, cells) => element("tr", {}, ...(labelsRows ? [label] : []), ...cells);
  const look = (value) => (Number.isFinite(value) ? {} : { class: "not-finite" });
  const cell = (row, column) => element("td", look(matrix.at(row, column)), matrix.text(row, column));
  const head = line(element("th"), columns.map((column) => element("th", { scope: "col" }, column)));
  const body = indices(top, MOST_ROWS, matrix.rows).map((row) =>
    line(element("th", { scope: "row" }, row), columns.map((column) => cell(row, column))),
  );
  return element("table", {}, labelsColumns ? element("thead", {}, head) : "", element("tbody", {}, ...body));
}

export function table(given) {
  const matrix = oriented(given);
  const scroller = element("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Values" });
  const fields = element("div", { class: "positions" });
  const corner = [0, 0];
  const draw = () => scroller.replaceChildren(tableAt(matrix, ...corner));
  const moveAlong = (axis) => (position) => {
    corner[axis] = position;
    draw();
    scroller.scrollTo(0, 0);
  };
  if (matrix.rows > MOST_ROWS) fields.append(positionField("From row", matrix.rows, MOST_ROWS, moveAlong(0)));
  if (matrix.columns > MOST_COLUMNS)
    fields.append(positionField("From column", matrix.columns, MOST_COLUMNS, moveAlong(1)));
  draw();
  return [scroller, fields];
}
