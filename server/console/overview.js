// The device, its memory, and the rate and batch size since the last poll.
import { byId, setText } from "./dom.js";
import { grouped, size } from "./format.js";
import { lines } from "./plot.js";

const HISTORY = 60;
const REQUEST_COUNTS = /^tensord_requests_total\{method="(.*?)",route="(.*?)".* (\d+)$/gm;

// What consoles, scrapers and health checks ask for is not work.
const WATCHING = new Set([
  "/",
  "/console/{file}",
  "/metrics",
  "/healthz",
  "/readyz",
  "/v1/info",
  "/v1/sessions",
  "/v1/sessions/{session}/tensors",
  "/v1/sessions/{session}/jobs",
  "/v1/sessions/{session}/jobs/{job}",
  "/v2/health/live",
  "/v2/health/ready",
]);

const histories = { rate: Array(HISTORY).fill(NaN), batch: Array(HISTORY).fill(NaN) };
let previous = null;

function countersIn(metrics) {
  const value = (name) => Number(metrics.match(new RegExp(`^${name} (\\S+)`, "m"))[1]);
  let requests = 0;
  for (const [, method, route, count] of metrics.matchAll(REQUEST_COUNTS))
    if (method !== "GET" || !WATCHING.has(route)) requests += Number(count);
  return { requests, batched: value("tensord_batch_size_sum"), batches: value("tensord_batch_size_count") };
}

function record(name, value) {
  const history = histories[name];
  history.shift();
  history.push(value);
  const peak = Math.max(1, ...history.filter(Number.isFinite));
  const label = `The last ${HISTORY} readings, on a scale up to ${grouped(peak, 1)}`;
  setText(byId(name), Number.isNaN(value) ? "–" : grouped(value, value < 100 ? 1 : 0));
  byId(`${name}-history`).replaceChildren(lines(HISTORY, [(i) => history[i] / peak], label));
}

export function showOverview({ version, instance, device, memory }, metrics) {
  setText(byId("version"), version);
  setText(byId("device-kind"), device.kind.toUpperCase());
  setText(byId("device-name"), device.name);
  setText(byId("memory-used"), size(memory.used));
  setText(byId("memory-limit"), `of ${size(memory.limit)}`);
  byId("memory-bar").value = memory.used / memory.limit;

  const now = { ...countersIn(metrics), instance, seconds: performance.now() / 1000 };
  const growth = (name) => (previous?.instance === instance ? now[name] - previous[name] : NaN);
  record("rate", growth("requests") / growth("seconds"));
  record("batch", growth("batched") / growth("batches"));
  previous = now;
}
