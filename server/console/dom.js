// Making elements. A string child becomes a text node, so no text is ever read as markup.
import { grouped } from "./format.js";

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/** An attribute that is a function listens for the event of that name. */
export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svgElement = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (text) => element("p", { class: "quiet" }, text);

/** Leaves equal text alone, which keeps a selection in it and keeps screen readers from repeating it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Like replaceChildren, but children that stay are not moved, and so keep the focus. */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** A field for a position from 0 to count - 1. */
export function positionField(label, count, step, choose) {
  const input = element("input", { type: "number", min: 0, max: count - 1, step, value: 0 });
  const position = () => Math.min(Math.max(Math.trunc(input.valueAsNumber) || 0, 0), count - 1);
  input.addEventListener("input", () => choose(position()));
  input.addEventListener("change", () => (input.value = position()));
  return element("label", {}, label, input, `(0 to ${grouped(count - 1)})`);
}
