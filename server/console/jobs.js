// Starting jobs, listing a session's, and following one in the outcome's card.
import { Problem, fetchTensors, getJson, remove, sendForJson, sessionPath } from "./api.js";
import { callOf } from "./call.js";
import { announceChange } from "./changes.js";
import { element, setChildren, setText } from "./dom.js";
import { partsOfProblem, partsOfTensors, revealOutcome, showParts, showProblem } from "./results.js";
import { readBundle } from "./tensor.js";
import { Trace } from "./trace.js";

const LOOK_SECONDS = 0.25;

const jobsPath = (session) => `${sessionPath(session)}/jobs`;
const hasEnded = ({ state }) => state === "done" || state === "failed";

async function endingOf(path, { error }, program) {
  try {
    if (error) throw new Problem(error);
    return partsOfTensors((await fetchTensors(`${path}/result`)).tensors);
  } catch (problem) {
    return partsOfProblem(problem, program);
  }
}

/** Until it ends, or something else takes the card. */
async function follow(session, name, program) {
  const path = `${jobsPath(session)}/${encodeURIComponent(name)}`;
  const [title, trace] = [`Job ${name}`, new Trace()];
  const click = () => {
    showParts(title, "deleting", []);
    const deleted = () => {
      showParts(title, "deleted", []);
      announceChange(session);
    };
    remove(path).then(deleted, showProblem);
  };
  const button = element("button", { class: "delete", click }, "Delete job");
  const show = (state, ...parts) =>
    showParts(title, `${state} in ${session}`, [trace.node, ...parts, button]);
  show("looking");
  revealOutcome();
  try {
    for (let wait = 0, shown = "null"; button.isConnected; wait = LOOK_SECONDS) {
      const job = await getJson(`${path}?wait=${wait}`);
      const progress = JSON.stringify(job.progress);
      if (progress !== shown) trace.add(readBundle(job.progress));
      shown = progress;
      const ending = hasEnded(job) ? await endingOf(path, job, program) : [];
      trace.draw();
      if (button.isConnected) show(job.state, ...ending);
      if (hasEnded(job)) return;
    }
  } catch (error) {
    if (button.isConnected) showProblem(error);
  }
}

export async function startJob(fields) {
  const { session, program } = fields;
  if (!session) throw new Problem({ code: "no_session", detail: "A job lives in a session, so choose one." });
  const { body } = callOf(fields);
  const taken = new Set((await getJson(jobsPath(session))).jobs.map(({ name }) => name));
  let number = 1;
  while (taken.has(`job-${number}`)) number++;
  const { name } = await sendForJson("PUT", `${jobsPath(session)}/job-${number}`, body);
  announceChange(session);
  follow(session, name, program);
}

export class JobList {
  node = element("ul", { "aria-label": "Jobs" });
  isBusy = false;
  #items = new Map();

  constructor(session) {
    this.session = session;
  }

  #item(name) {
    const parts = [element("code", {}, name), " ", element("span", { class: "quiet" })];
    return element("li", {}, element("button", { click: () => follow(this.session, name) }, ...parts));
  }

  async reload() {
    const { jobs } = await getJson(jobsPath(this.session));
    this.isBusy = !jobs.every(hasEnded);
    this.#items = new Map(jobs.map(({ name }) => [name, this.#items.get(name) ?? this.#item(name)]));
    for (const { name, state } of jobs)
      setText(this.#items.get(name).querySelector(".quiet"), `job, ${state}`);
    setChildren(this.node, [...this.#items.values()]);
  }
}
