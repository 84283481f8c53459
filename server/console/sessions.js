// The list of sessions, with their jobs and tensors.
import { fetchTensors, getJson, sessionPath } from "./api.js";
import { onChange } from "./changes.js";
import { byId, element, note, setChildren, setText } from "./dom.js";
import { counted, grouped, naturally, size, typeText } from "./format.js";
import { JobList } from "./jobs.js";
import { revealOutcome, showProblem, showTensors } from "./results.js";

const MOST_SESSIONS = 50;
const MOST_TENSORS = 200;
const FILTER_TENSORS_FROM = 12;

let sessions = [];
let rows = new Map();

/** The first items whose names hold the filter's text, and a remark on the rest. */
function selection(items, filter, most, none) {
  const wanted = filter.value.trim().toLowerCase();
  const matching = items.filter(({ name }) => name.toLowerCase().includes(wanted));
  const shown = matching.sort((a, b) => naturally(a.name, b.name)).slice(0, most);
  if (!shown.length) return { shown, remark: items.length ? "No name matches." : none };
  const rest = matching.length - shown.length;
  return { shown, remark: rest ? `Filter to reach ${grouped(rest)} more.` : "" };
}

async function preview(session, name) {
  try {
    const { tensors } = await fetchTensors(`${sessionPath(session)}/tensors/${encodeURIComponent(name)}`);
    showTensors("Stored tensor", `in ${session}`, tensors);
  } catch (error) {
    showProblem(error);
  }
  revealOutcome();
}

/** Listing what a session holds counts as using it, so doing that at every poll could keep it alive. */
class Row {
  #tensors = [];
  #items = new Map();
  #summary = element("span", { class: "quiet" });
  #list = element("ul");
  #remark = note("");
  #filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter tensors" });
  #contents = "";

  constructor(name) {
    this.name = name;
    this.jobs = new JobList(name);
    this.#filter.hidden = true;
    this.#filter.addEventListener("input", () => this.#draw());
    this.node = element(
      "details",
      { toggle: () => this.reload() },
      element("summary", {}, element("code", { title: name }, name), this.#summary),
      element("div", { class: "tensors" }, this.jobs.node, this.#filter, this.#list, this.#remark),
    );
  }

  update({ base, tensors, programs, bytes, ttl_seconds: ttl }) {
    const parts = [counted(tensors, "tensor"), size(bytes)];
    if (programs) parts.push(counted(programs, "program"));
    if (base) parts.push(`base ${base}`);
    setText(this.#summary, parts.join(" · "));
    if (this.#contents !== `${tensors} ${bytes}`) this.reload();
    else if (this.node.open && (!ttl || this.jobs.isBusy)) this.jobs.reload().catch(() => this.reload());
    this.#contents = `${tensors} ${bytes}`;
  }

  async reload() {
    if (!this.node.open) return;
    try {
      const [types] = await Promise.all([getJson(`${sessionPath(this.name)}/tensors`), this.jobs.reload()]);
      this.#tensors = Object.entries(types).map(([name, type]) => ({ name, type: typeText(type) }));
      this.#draw();
    } catch (error) {
      this.#contents = "";
      setText(this.#remark, error.message);
    }
  }

  #item(name) {
    const parts = [element("code", {}, name), " ", element("span", { class: "quiet" })];
    return element("li", {}, element("button", { click: () => preview(this.name, name) }, ...parts));
  }

  // Debian's ESLint takes all private methods to have one name.
  // eslint-disable-next-line no-dupe-class-members
  #draw() {
    const { shown, remark } = selection(this.#tensors, this.#filter, MOST_TENSORS, "It holds no tensors.");
    this.#items = new Map(shown.map(({ name }) => [name, this.#items.get(name) ?? this.#item(name)]));
    for (const { name, type } of shown) setText(this.#items.get(name).querySelector(".quiet"), type);
    this.#filter.hidden = this.#tensors.length < FILTER_TENSORS_FROM && !this.#filter.value;
    setChildren(this.#list, [...this.#items.values()]);
    setText(this.#remark, remark);
  }
}

export function showSessions(latest = sessions) {
  sessions = latest;
  const none = "There are none yet.";
  const { shown, remark } = selection(sessions, byId("session-filter"), MOST_SESSIONS, none);
  rows = new Map(shown.map(({ name }) => [name, rows.get(name) ?? new Row(name)]));
  for (const session of shown) rows.get(session.name).update(session);
  setChildren(byId("session-list"), [...rows.values()].map((row) => row.node));
  byId("session-filter").hidden = !sessions.length;
  setText(byId("session-note"), remark);
}

onChange((session) => rows.get(session)?.reload());
