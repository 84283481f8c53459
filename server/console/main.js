// Polls the daemon, and shows the page that fits its answer: live, locked or down.
import { getJson, getText, key } from "./api.js";
import { byId, setText } from "./dom.js";
import { startImporter } from "./models.js";
import { showOverview } from "./overview.js";
import { offerSessions, showCommand, startRunner } from "./runner.js";
import { showSessions } from "./sessions.js";

const POLL_MS = 1000;
const STATUS = { live: "Live", locked: "Needs a key", down: "Unreachable" };

let timer;

function enter(state, trouble = "") {
  const before = document.body.dataset.state;
  document.body.dataset.state = state;
  setText(byId("status"), STATUS[state]);
  setText(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  byId("forget-key").hidden = state === "locked" || !key.get();
  byId("key-form").hidden = state !== "locked";
  if (state !== "down") document.querySelector("main").hidden = state === "locked";
  if (state === "locked") byId("key").focus();
  if (state === "live" && before !== "live") showCommand();
  if (state === "live" && before === "locked") byId("program").focus();
}

function askForKey() {
  byId("key-refused").hidden = !key.get();
  key.forget();
  enter("locked");
}

async function refresh() {
  const info = await getJson("v1/info");
  const [metrics, { sessions }] = await Promise.all([getText("metrics"), getJson("v1/sessions")]);
  showOverview(info, metrics);
  showSessions(sessions);
  offerSessions(sessions.map(({ name }) => name));
  enter("live");
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error.code === "unauthorized") return askForKey(); // polling resumes when one is given
    enter("down", `${error.message.replace(/\.?$/, ".")} Trying again every second.`);
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(byId("key").value.trim());
  event.target.reset();
  poll();
});
byId("forget-key").addEventListener("click", () => {
  key.forget();
  location.reload(); // which also clears what the key had shown
});
byId("session-filter").addEventListener("input", () => showSessions());
startRunner();
startImporter();
poll();
