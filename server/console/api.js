// Requests to the daemon that served the page, and the key that they carry.
import { size } from "./format.js";
import { readBundle, readSafetensors } from "./tensor.js";

const KEY_ITEM = "tensord-key";
const POLL_TIMEOUT_MS = 5000;
const JSON_LINES = "application/x-ndjson";
const LARGEST_REPLY = 256 * 1024 * 1024;

export const key = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (value) => sessionStorage.setItem(KEY_ITEM, value),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

/** An error with the fields of the daemon's: code, detail, and perhaps line and column. */
export class Problem extends Error {
  constructor(fields) {
    super(fields.detail);
    Object.assign(this, fields);
  }
}

/** Relative to the page, which a proxy may serve under a prefix. */
export const urlOf = (path) => new URL(path, location.origin + location.pathname).href;

export const sessionPath = (name) => `v1/sessions/${encodeURIComponent(name)}`;

function unreachable() {
  throw new Problem({ code: "unreachable", detail: "The daemon does not answer." });
}

const withKey = (headers) => ({ ...headers, ...(key.get() && { Authorization: `Bearer ${key.get()}` }) });

const problemOf = (status, fields) =>
  new Problem(fields?.code ? fields : { code: "unreachable", detail: `HTTP ${status}` });

async function request(path, options) {
  const headers = withKey(options.headers);
  const reply = await fetch(urlOf(path), { ...options, headers, cache: "no-store" }).catch(unreachable);
  if (reply.ok) return reply;
  throw problemOf(reply.status, await reply.json().catch(() => null));
}

/** Unlike fetch, this tells how many bytes have gone. */
export async function upload(path, file, type, onProgress) {
  const transfer = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  transfer.open("PUT", urlOf(path));
  for (const header of Object.entries(withKey({ "Content-Type": type }))) transfer.setRequestHeader(...header);
  transfer.upload.addEventListener("progress", ({ loaded }) => onProgress(loaded));
  transfer.send(file);
  await new Promise((resolve) => transfer.addEventListener("loadend", resolve));
  if (!transfer.status) unreachable();
  if (transfer.status >= 300) throw problemOf(transfer.status, transfer.response);
}

export async function getText(path) {
  const reply = await request(path, { signal: AbortSignal.timeout(POLL_TIMEOUT_MS) });
  return reply.text().catch(unreachable);
}

/** An integer that a double would round stays as its digits, in a string. Looking for those is slow. */
function parseExactly(text) {
  const keepDigits = (_, value, { source } = {}) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && source ? source : value;
  return /[:,[]-?\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

export const getJson = async (path) => parseExactly(await getText(path));

export const remove = (path) => request(path, { method: "DELETE" });

export async function sendForJson(method, path, body, signal) {
  const reply = await request(path, { method, body, signal });
  return reply.json().catch(unreachable);
}

async function* linesOf(reply) {
  const [reader, decoder] = [reply.body.getReader(), new TextDecoder()];
  for (let rest = "", read; !(read = await reader.read().catch(unreachable)).done; ) {
    const lines = decoder.decode(read.value, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines;
  }
}

async function readStream(reply, onYield) {
  let last = {};
  for await (const line of linesOf(reply)) {
    last = parseExactly(line);
    if (last.yield) onYield(readBundle(last.yield));
  }
  if (last.error) throw new Problem(last.error);
  return last.done ? readBundle(last.done) : unreachable();
}

/** A binary reply keeps large results quick, but a program that yields replies in lines. */
export async function fetchTensors(path, { onYield, ...options } = {}) {
  const headers = { Accept: `application/x-safetensors, ${JSON_LINES}` };
  const reply = await request(path, { ...options, headers });
  if (reply.headers.get("Content-Type") === JSON_LINES)
    return { tensors: await readStream(reply, onYield), headers: reply.headers };
  const bytes = Number(reply.headers.get("Content-Length"));
  if (bytes > LARGEST_REPLY) {
    await reply.body.cancel();
    const detail = `The reply has ${size(bytes)}, and the console shows up to ${size(LARGEST_REPLY)}.`;
    throw new Problem({ code: "too_large_to_show", detail: `${detail} Ask for a slice, such as x[:100].` });
  }
  return { tensors: readSafetensors(await reply.arrayBuffer().catch(unreachable)), headers: reply.headers };
}
