// A similarity search from Node 18 or later, with only fetch. Usage: node search.mjs URL
const [ROWS, WIDTH] = [10000, 64];

if (process.argv.length !== 3) {
  console.error("usage: node search.mjs URL, as in node search.mjs http://localhost:8642");
  process.exit(2);
}
const given = process.argv[2].replace(/\/+$/, "");
const url = given.includes("://") ? given : `http://${given}`;

async function call(method, path, body) {
  const encoded = ArrayBuffer.isView(body) ? body : JSON.stringify(body);
  const reply = await fetch(url + path, { method, body: encoded });
  if (reply.ok) return reply;
  const { code, detail } = await reply.json();
  throw new Error(`${code}: ${detail}`);
}

const vectors = Float32Array.from({ length: ROWS * WIDTH }, (_, i) => Math.sin(i * i));
const session = `/v1/sessions/${(await (await call("POST", "/v1/sessions")).json()).name}`;
try {
  // A typed array is already the raw format.
  await call("PUT", `${session}/tensors/db?dtype=float32&shape=${ROWS},${WIDTH}`, vectors);

  // Queries that wait for the device together run as one batch, with no help from here.
  const program = "distance, row = topk(norm(db - q, axis=1), k=3, largest=False)";
  const nearest = await Promise.all(
    [7, 700, 7000].map(async (row) => {
      const q = [...vectors.subarray(row * WIDTH, (row + 1) * WIDTH)];
      const reply = await call("POST", `${session}/run`, { program, inputs: { q } });
      return (await reply.json()).row.data;
    }),
  );
  console.log(`nearest rows: ${JSON.stringify(nearest)}`);

  const raw = await call("POST", `${session}/run?format=raw`, { program: "max(db[:, :4], axis=0)" });
  console.log(`column maxima: ${JSON.stringify([...new Float32Array(await raw.arrayBuffer())])}`);
} finally {
  await call("DELETE", session);
}
