// The form that runs a program, explains it, or starts it as a job.
import { fetchTensors, sendForJson } from "./api.js";
import { callOf, curlCommand } from "./call.js";
import { announceChange } from "./changes.js";
import { byId, element, setChildren, setText } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { grouped } from "./format.js";
import { startJob } from "./jobs.js";
import { partsOfTensors, revealOutcome, showParts, showPlan, showProblem } from "./results.js";
import { Trace } from "./trace.js";

const FIELDS = ["program", "inputs", "session", "outputs", "store"];
const COPIED_FOR_MS = 1500;

let stopper = null; // of the last request

const readFields = () => Object.fromEntries(FIELDS.map((name) => [name, byId(name).value]));

export function showCommand() {
  try {
    setText(byId("curl"), curlCommand(callOf(readFields())));
    byId("copy").disabled = false;
  } catch (error) {
    setText(byId("curl"), error.message);
    byId("copy").disabled = true;
  }
}

async function copyCommand({ target }) {
  try {
    await navigator.clipboard.writeText(byId("curl").textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("curl")); // a page on plain HTTP beyond loopback has no clipboard
    target.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (target.textContent = "Copy"), COPIED_FOR_MS);
}

async function run(fields, signal, trace) {
  const { path, body } = callOf(fields);
  const onYield = (values) => {
    const isFirst = trace.isEmpty;
    trace.add(values);
    if (!isFirst) return;
    trace.draw();
    showParts("Running", "", [trace.node]);
    revealOutcome();
  };
  const began = performance.now();
  const { tensors, headers } = await fetchTensors(path, { method: "POST", body, signal, onYield });
  const device = headers.get("Server-Timing")?.match(/device;dur=([\d.]+)/)?.[1];
  const total = `${grouped(performance.now() - began, 1)} ms`;
  const share = device && trace.isEmpty ? `, of which ${grouped(Number(device), 3)} ms on the device` : "";
  showParts("Result", total + share, [trace.node, ...partsOfTensors(tensors)]);
  if (fields.store.trim()) announceChange(fields.session);
}

async function explain(fields, signal) {
  const { path, body } = callOf(fields, "explain?profile=true");
  showPlan(await sendForJson("POST", path, body, signal), fields.program);
}

/** Unlike disabled, this keeps the focus. */
function setBusy(isBusy) {
  for (const id of ["run", "explain", "start-job"]) byId(id).ariaDisabled = isBusy;
  byId("stop").ariaDisabled = !isBusy;
}

/** One request at a time, so that the outcome is that of the last. What it yielded stays, however it ends. */
async function send(action) {
  if (byId("run").ariaDisabled === "true") return;
  stopper = new AbortController();
  setBusy(true);
  const [fields, trace] = [readFields(), new Trace()];
  try {
    await action(fields, stopper.signal, trace);
  } catch (error) {
    if (stopper.signal.aborted) showParts("Stopped", "", [trace.node]);
    else showProblem(error, fields.program, [trace.node]);
  } finally {
    trace.draw();
    setBusy(false);
  }
  revealOutcome();
}

function fillIn(example) {
  for (const [name, value] of Object.entries({ ...example, outputs: "", store: "" }))
    byId(name).value = value;
  showCommand();
}

/** The chosen session stays even if it has gone, so that a run never goes elsewhere unnoticed. */
export function offerSessions(names) {
  const select = byId("session");
  const options = new Map([...select.options].map((option) => [option.value, option]));
  const offered = [...new Set(["", select.value, ...names])].sort();
  setChildren(select, offered.map((name) => options.get(name) ?? new Option(name, name)));
}

export function prepareRun(session, program) {
  offerSessions([...[...byId("session").options].map(({ value }) => value), session]);
  fillIn({ session, program, inputs: "" });
}

export function startRunner() {
  const form = byId("runner");
  form.addEventListener("input", showCommand);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(run);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  byId("explain").addEventListener("click", () => form.reportValidity() && send(explain));
  byId("start-job").addEventListener("click", () => form.reportValidity() && send(startJob));
  byId("stop").addEventListener("click", () => stopper?.abort());
  byId("copy").addEventListener("click", copyCommand);
  for (const [name, example] of Object.entries(EXAMPLES)) {
    const click = () => {
      fillIn(example);
      send(run);
    };
    byId("examples").append(element("button", { type: "button", click }, name));
  }
  if (!byId("program").value) fillIn(EXAMPLES.Waves);
}
