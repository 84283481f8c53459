// Importing an ONNX model that is dropped on the page, or chosen in its form.
import { getJson, Problem, remove, sendForJson, sessionPath, upload } from "./api.js";
import { announceChange } from "./changes.js";
import { byId, element, note } from "./dom.js";
import { size } from "./format.js";
import { revealOutcome, showParts, showProblem } from "./results.js";
import { prepareRun } from "./runner.js";

const DEFAULT_SESSION = "models";

const nameOf = (file) => file.name.replace(/\.onnx$/i, "").replace(/[^\w-]/g, "_").slice(0, 64) || "model";

function modelAmong(files) {
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.onnx$/i.test(name));
  if (models.length === 1) return models[0];
  throw new Problem({ detail: "Give one .onnx file, along with any files of its external data." });
}

/** The other files are its external data, which the session holds only until the model has copied it. */
async function send(session, model, files, bar) {
  const [dtype, uploaded] = [byId("model-dtype").value, []];
  let done = 0;
  const put = async (path, file, type) => {
    await upload(`${sessionPath(session)}/${path}`, file, type, (sent) => (bar.value = done + sent));
    done += file.size;
  };
  const data = files.filter((other) => other !== model);
  const held = data.length ? await getJson(`${sessionPath(session)}/tensors`) : {};
  const taken = data.find(({ name }) => Object.hasOwn(held, name));
  if (taken) throw new Problem({ detail: `The session already has a tensor named ${taken.name}, as that file is.` });
  try {
    for (const file of data) {
      const path = `tensors/${encodeURIComponent(file.name)}`;
      await put(`${path}?dtype=uint8&shape=${file.size}`, file, "application/octet-stream");
      uploaded.push(path);
    }
    await put(`programs/${nameOf(model)}${dtype && `?as=${dtype}`}`, model, "application/onnx");
  } finally {
    await Promise.allSettled(uploaded.map((path) => remove(`${sessionPath(session)}/${path}`)));
  }
}

/** A call of the model on ones, with 1 for each extent that may vary. */
function sampleCall(name, { inputs, outputs }) {
  const quoted = (word) => (/^[a-z_]\w*$/i.test(word) ? word : `\`${word.replaceAll("`", "``")}\``);
  const ones = ({ dtype, shape = [] }) => `ones([${shape.map((n) => Math.abs(n)).join(", ")}], dtype="${dtype}")`;
  const given = Object.entries(inputs).map(([input, declared]) => `,\n    ${quoted(input)}=${ones(declared)}`);
  return `${outputs.map(quoted).join(", ")} = call("${name}"${given.join("")})`;
}

async function importModel(files) {
  if (!files.length || byId("model-files").disabled) return;
  byId("model-files").disabled = true;
  try {
    const [model, session] = [modelAmong(files), byId("session").value || DEFAULT_SESSION];
    const [name, bytes] = [nameOf(model), files.reduce((sum, file) => sum + file.size, 0)];
    const bar = element("progress", { max: bytes || 1, value: 0, "aria-label": "Upload" });
    showParts("Importing", `${model.name}, ${size(bytes)}`, [bar]);
    revealOutcome();
    await sendForJson("PUT", sessionPath(session));
    await send(session, model, files, bar);
    prepareRun(session, sampleCall(name, await getJson(`${sessionPath(session)}/programs/${name}`)));
    showParts("Imported", `${name} in ${session}`, [note("The form now has a call of it, ready to run.")]);
    announceChange(session);
  } catch (error) {
    showProblem(error);
  } finally {
    byId("model-files").disabled = false;
    byId("model-files").value = "";
  }
}

export function startImporter() {
  const forFiles = (act) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault(); // or the browser would leave the page for the file
    act([...event.dataTransfer.files]);
  };
  document.addEventListener("dragover", forFiles(() => {}));
  document.addEventListener("drop", forFiles(importModel));
  byId("model-files").addEventListener("change", ({ target }) => importModel([...target.files]));
}
