"""What the soak's clients do. Programs and shapes come from short lists, so that a GPU compiles few kernels
and the caches stop growing. Data is small whole numbers, so answers are exact on any device and in any batch.
"""

import asyncio
import contextlib
import io

import numpy as np
from connection import PATIENCE_SECONDS, Connection, Refused, check

MAIN, BALLAST = "/v1/sessions/main", "/v1/sessions/ballast"
MODEL, MODEL_VERSIONS = "/v1/sessions/main:model", 3
STORED = ("200", "201")
LEDGER_ROWS = 512  # enough for them to change in place
LONGEST_LOG = 96
BALLAST_BYTES, BALLAST_SLOTS = 1 << 20, 16
HOST_MEMORY_LIMIT = 12 << 20  # small, so that what requests hold cannot pass for growth
DOUBLING = "for _ in range(rounds):\n x *= 2\n yield x\ny = -x"
ENDLESS = {"program": "while n >= 0:\n n += 1\n yield n"}
SCENARIOS = {}  # function: weight


def scenario(weight):
    def register(function):
        SCENARIOS[function] = weight
        return function

    return register


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def agree(got, want, tolerance=0.0):
    if isinstance(got, dict):
        got = np.array(got["data"], got["dtype"]).reshape(got["shape"])
    else:
        got = np.load(io.BytesIO(got))
    want = np.asarray(want)
    alike = got.dtype == want.dtype and got.shape == want.shape
    if not (alike and (np.abs(got - want) <= tolerance).all()):
        check(False, f"wanted {want!r}, got {got!r}")


class Tenant:
    """All tenants use the same names for different data, so a mix-up is a wrong answer."""

    def __init__(self, number, seed):
        self.name, self.key = f"tenant{number}", f"soak-key-{number}"
        self.db = np.random.default_rng([seed, number]).integers(-8, 9, (256, 16)).astype("float32")
        self.count = self.count_total = 0

    async def move_in(self, link):
        for session in MAIN, BALLAST:
            await link.call(f"PUT {session}", want=STORED)
        await link.call(f"PUT {MAIN}/tensors/db", npy(self.db), want=STORED)
        await link.call(f"PUT {MAIN}/tensors/n", {"dtype": "int64", "data": 0}, want=STORED)
        await link.call(f"PUT {MAIN}/tensors/ledger", npy(np.zeros((LEDGER_ROWS, 16), "int64")), want=STORED)
        program = {"program": "db @ q", "inputs": {"q": {"dtype": "float32", "shape": [16]}}}
        await link.call(f"PUT {MAIN}/programs/score", program, want=STORED)
        await link.call(f"PUT {MAIN}/tensors/log", npy(np.zeros((0, 16), "int64")), want=STORED)
        await link.call(f"PUT {MAIN}/tensors/cache", npy(np.zeros((0, 16), "float32")), want=STORED)
        for version in range(MODEL_VERSIONS):  # only a whole version's program undoes its shift
            path, text = f"{MODEL}:{version}", f"db @ q + (shift - {version})"
            await link.call(f"PUT {path}", {"base": "main"}, want=STORED)
            await link.call(f"PUT {path}/tensors/shift", version, want=STORED)
            await link.call(f"PUT {path}/programs/score", program | {"program": text}, want=STORED)
        await link.call(f"PUT {MODEL}", {"base": "main:model:0"}, want=STORED)

    async def move_out(self, link):
        agree(await link.call(f"GET {MAIN}/tensors/n"), self.count)
        check(self.count_total == self.count * (self.count + 1) // 2, "two increments saw the same count")
        sessions = (await link.call("GET /v1/sessions"))["sessions"]
        for session in sessions:
            await link.call(f"PUT /v1/sessions/{session['name']}", {"base": None})
        for session in sessions:
            await link.call(f"DELETE /v1/sessions/{session['name']}", want=["204"])


class Client(Connection):
    def __init__(self, port, tenant, number, seed):
        super().__init__(port, tenant.key)
        self.tenant, self.name = tenant, f"client{number}"
        self.random = np.random.default_rng([seed, 0, number, 1])
        self.own_path = f"{MAIN}/tensors/{self.name}"
        self.own = None  # what that tensor must hold

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def numbers(self, shape, dtype="float32"):
        return self.random.integers(-8, 9, shape).astype(dtype)

    async def manages(self, line, **options):
        with contextlib.suppress(Refused):
            await self.call(line, **options)
            return True
        return False

    async def check_own(self):
        if self.own is None:
            await self.call(f"GET {self.own_path}", want=["404 not_found"])
        else:
            agree(await self.call(f"GET {self.own_path}?format=npy"), self.own)


@scenario(12)
async def op(client):
    x = client.numbers(client.pick(4, 32))
    name, want = client.pick(("relu", np.maximum(x, 0)), ("sum", x.sum()), ("tanh", np.tanh(x)))
    agree((await client.call(f"POST /v1/ops/{name}", {"x": x.tolist()}))["result"], want, 1e-5)


@scenario(8)
async def program(client):
    x, w = client.numbers((4, 8)), client.numbers((8, 3))
    body = {"program": "h = relu(x @ w)\nsum(h * h, 1)", "inputs": {"x": x.tolist(), "w": w.tolist()}}
    agree((await client.call("POST /v1/run", body))["result"], (np.maximum(x @ w, 0) ** 2).sum(1))


@scenario(20)
async def query(client):
    q = client.numbers(16)
    body = {"program": "score, row = topk(db @ q, k=3)", "inputs": {"q": q.tolist()}}
    reply = await client.call(f"POST {MAIN}/run", body)
    scores = client.tenant.db @ q
    rows = np.argsort(-scores, kind="stable")[:3]
    agree(reply["row"], rows)
    agree(reply["score"], scores[rows])


@scenario(6)
async def stored_program(client):
    q = client.numbers(16)
    reply = await client.call(f"POST {MAIN}/programs/score/run?format=npy", {"inputs": {"q": q.tolist()}})
    agree(reply, client.tenant.db @ q)


@scenario(5)
async def mask(client):
    x = client.numbers(12)
    reply = await client.call("POST /v1/run", {"program": "x[x > 0]", "inputs": {"x": x.tolist()}})
    agree(reply["result"], x[x > 0])


@scenario(8)
async def lookup(client):
    """Good and bad indices share batches, and one's failure must not reach the other."""
    rows = client.random.integers(300, size=2)
    good = rows.max() < len(client.tenant.db)
    body = {"program": "db[rows]", "inputs": {"rows": rows.tolist()}}
    reply = await client.call(f"POST {MAIN}/run", body, want=["200" if good else "422 index_out_of_range"])
    if good:
        agree(reply["result"], client.tenant.db[rows])


@scenario(5)
async def count(client):
    reply = await client.call(f"POST {MAIN}/run", {"program": "n = n + 1", "store": "n", "outputs": "n"})
    client.tenant.count += 1
    client.tenant.count_total += reply["n"]["data"]


@scenario(6)
async def upload(client):
    array = client.numbers(client.pick(0, 7, (16, 16)), client.pick("int8", "float16", "int64"))
    await client.call(f"PUT {client.own_path}", npy(array), want=["201" if client.own is None else "200"])
    client.own = array
    await client.check_own()


@scenario(4)
async def store(client):
    await client.check_own()
    x = client.numbers(32)
    await client.call(f"POST {MAIN}/ops/abs", {"x": x.tolist(), "store": client.name})
    client.own = np.abs(x)


@scenario(4)
async def ballast(client):
    """The slots hold more than the daemon may, which keeps its memory at the limit."""
    slot, length = int(client.random.integers(BALLAST_SLOTS)), BALLAST_BYTES // 8
    path, gone = f"{BALLAST}/tensors/b{slot}", "404 not_found"
    match client.pick(*["compute"] * 6, "upload", "download", "delete"):
        case "compute":
            inputs = {"first": {"dtype": "int64", "data": slot}}
            body = {"program": f"b = arange({length}) + first", "inputs": inputs, "store": {"b": f"b{slot}"}}
            await client.call(f"POST {BALLAST}/run", body)
        case "upload":
            await client.call(f"PUT {path}", npy(np.arange(length) + slot), want=STORED)
        case "download":
            reply = await client.call(f"GET {path}?format=npy", want=["200", gone])
            if isinstance(reply, bytes):
                agree(reply, np.arange(length) + slot)
        case "delete":
            await client.call(f"DELETE {path}", want=["204", gone])


@scenario(0.2)
async def save(client):
    await client.call(f"POST {MAIN}/save", want=["204"])


@scenario(1)
async def short_session(client):
    path, x = f"/v1/sessions/{client.name}", client.numbers(64)
    await client.call(f"PUT {path}", want=STORED)
    await client.call(f"PUT {path}/tensors/x", npy(x), want=STORED)
    agree(await client.call(f"GET {path}/tensors/x"), x)
    if client.pick(True, False, False):
        await client.call(f"POST {path}/save", want=["204"])
    await client.call(f"DELETE {path}", want=["204"])
    await client.call(f"GET {path}/tensors/x", want=["404 not_found"])


@scenario(5)
async def transfer(client):
    """Rows change in place under others' reads. Each column adds up to 0, unless half a change shows."""
    rows = client.random.integers(LEDGER_ROWS, size=2).tolist()
    body = {"program": "ledger = index_add(ledger, i, [[1], [-1]])", "inputs": {"i": rows}, "store": "ledger"}
    await client.call(f"POST {MAIN}/run", body)
    if client.pick(True, *[False] * 9):
        ledger = np.load(io.BytesIO(await client.call(f"GET {MAIN}/tensors/ledger?format=npy")))
        check(not ledger.sum(0).any(), "a download has half a transfer")
    else:
        reply = await client.call(f"POST {MAIN}/run", {"program": "sum(ledger, 0)"})
        agree(reply["result"], np.zeros(16, "int64"))


@scenario(8)
async def mixed_lengths(client):
    """Texts of different lengths share batches, and an index may point into the padding."""
    tokens = client.random.integers(len(client.tenant.db), size=client.random.integers(2, 48))
    at = int(client.random.integers(len(tokens) + 2))
    program = "h = db[tokens]; sum(h, 0) + max(h - 9, axis=0) + h[at][0]"
    body = {"program": program, "inputs": {"tokens": tokens.tolist(), "at": [at]}}
    good = at < len(tokens)
    reply = await client.call(f"POST {MAIN}/run", body, want=["200" if good else "422 index_out_of_range"])
    if good:
        h = client.tenant.db[tokens]
        agree(reply["result"], h.sum(0) + (h - 9).max(0) + h[at])


@scenario(5)
async def append(client):
    """Row r of the log holds r, whoever appends, fails to, or cuts it short."""
    good = client.pick(True, True, True, False)
    program = "log = concat([log, (log.shape[0] + k)[:, None] * ones([16], 'int64')]); total = sum(log[i])"
    inputs = {"k": {"dtype": "int64", "data": [0, 1, 2] if good else [-1] * 3}, "i": [0 if good else 1 << 30]}
    body = {"program": program, "inputs": inputs, "store": "log", "outputs": "total"}
    reply = await client.call(f"POST {MAIN}/run", body, want=["200" if good else "422 index_out_of_range"])
    if good and reply["log"]["shape"][0] > LONGEST_LOG:
        await client.call(f"POST {MAIN}/run", {"program": "log = log[:3]", "store": "log"})
    log = np.load(io.BytesIO(await client.call(f"GET {MAIN}/tensors/log?format=npy")))
    check((log == np.arange(len(log))[:, None]).all(), "the log has a wrong row")


@scenario(2)
async def conversation(client):
    """Many users of one model, each with a cache that grows by a row in each step."""
    path = f"{MAIN}:{client.name}:chat"
    await client.call(f"DELETE {path}", want=["204", "404 not_found"])  # a refusal may have left it
    await client.call(f"PUT {path}", {"base": "main:model"}, want=["201"])
    tokens = client.random.integers(len(client.tenant.db), size=client.random.integers(1, 8))
    for step, token in enumerate(tokens.tolist(), 1):
        program = "cache = concat([cache, db[token]]); y = (cache @ cache[-1]) @ cache"
        body = {"program": program, "inputs": {"token": [token]}, "store": "cache", "outputs": "y"}
        cache = client.tenant.db[tokens[:step]]
        agree((await client.call(f"POST {path}/run", body))["y"], cache @ cache[-1] @ cache)
    await client.call(f"DELETE {path}", want=["204"])


@scenario(1)
async def swap_version(client):
    await client.call(f"PUT {MODEL}", {"base": f"main:model:{client.random.integers(MODEL_VERSIONS)}"})
    await client.call(f"DELETE {MAIN}", want=["409 conflict"])


@scenario(3)
async def model_user(client):
    """A session at the end of the longest chain stores over an inherited name, while versions are swapped."""
    path, q = f"{MAIN}:{client.name}", client.numbers(16)
    await client.call(f"DELETE {path}", want=["204", "404 not_found"])  # a refusal may have left it
    await client.call(f"PUT {path}", {"base": "main:model"}, want=["201"])
    await client.call(
        f"POST {path}/programs/score/run", {"inputs": {"q": q.tolist()}, "store": {"result": "db"}}
    )
    agree(await client.call(f"GET {path}/tensors/db?format=npy"), client.tenant.db @ q)
    if client.pick(True, *[False] * 9):
        await client.call(f"POST {path}/save", want=["204"])
    await client.call(f"DELETE {path}/tensors/db", want=["204"])
    agree(await client.call(f"GET {path}/tensors/db?format=npy"), client.tenant.db)
    await client.call(f"DELETE {path}", want=["204"])


@scenario(2)
async def stream(client):
    x, rounds = client.numbers(8), client.pick(0, 1, 5)
    body = {"program": DOUBLING, "inputs": {"x": x.tolist(), "rounds": rounds}}
    *yields, last = await client.call("POST /v1/run", body)
    check(len(yields) == rounds, f"{rounds} rounds gave {len(yields)} lines")
    for number, line in enumerate(yields, 1):
        agree(line["yield"]["x"], x * 2**number)
    agree(last["done"]["y"], -x * 2**rounds)


@scenario(1)
async def job(client):
    path, x = f"{MAIN}:{client.name}-jobs", client.numbers(8)
    await client.call(f"PUT {path}", {"base": "main"}, want=STORED)
    try:
        if client.pick(True, False):
            await client.call(f"PUT {path}/jobs/j", ENDLESS | {"store": "n"}, want=["202"])
            await client.call(f"GET {path}/jobs/j?wait=0.002")
            if client.pick(True, False):
                await client.call(f"DELETE {path}/jobs/j", want=["204"])
                check(not await client.call(f"GET {path}/tensors"), "a deleted job has stored")
        else:
            body = {"program": DOUBLING, "inputs": {"x": x.tolist(), "rounds": 3}}
            await client.call(f"PUT {path}/jobs/j", body, want=["202"])
            agree(await client.call(f"GET {path}/jobs/j/result?wait=100&format=npy"), -x * 8)
            agree((await client.call(f"GET {path}/jobs/j"))["progress"]["x"], x * 8)
    finally:
        while not await client.manages(f"DELETE {path}", want=["204"]):
            await asyncio.sleep(0.01)


@scenario(8)
async def mistake(client):
    line, body, want = client.pick(
        ("POST /v1/ops/relu", b'{"x": [1, 2', "400 invalid_request"),
        ("POST /v1/ops/relu", {"x": [[1, 2], [3]]}, "400 invalid_request"),
        (f"PUT {client.own_path}", npy(np.arange(9))[:-5], "400 invalid_request"),
        ("POST /v1/ops/rleu", b"", "404 not_found"),
        ("POST /v1/run", b"1 +* 2", "422 syntax_error"),
        (f"POST {MAIN}/run", b"db @ db", "422 shape_mismatch"),
        (f"POST {MAIN}/run", b"bd + 1", "422 unknown_name"),
        ("POST /v1/run", b"sum(arange(10**15))", "413 too_large"),
    )
    await client.call(line, body, want=[want])


@scenario(1)
async def wrong_key(client):
    await client.call(f"GET {MAIN}/tensors/db", key="not-a-soak-key", want=["401 unauthorized"])


@scenario(0.5)
async def too_large(client):
    await client.call("POST /v1/ops/relu", length=1 << 40, want=["413 too_large"])
    client.close()


@scenario(0.03)
async def hoard(client):
    """Unfinished bodies that add up to more host memory than a tenant may have."""
    body = b'{"x": [-7]}'.ljust(HOST_MEMORY_LIMIT // 16)
    links = [Connection(client.port, client.key) for _ in range(10)]

    async def finish(link):
        link.writer.write(body[-1:])
        with contextlib.suppress(Refused):
            agree((await link.await_outcome("a hoarded body", ["200"]))["result"], np.float32([7]))
        link.close()

    async with asyncio.timeout(PATIENCE_SECONDS):
        await asyncio.gather(*(link.send("POST /v1/ops/abs", body[:-1], length=len(body)) for link in links))
        await asyncio.gather(*(link.writer.drain() for link in links))
        await asyncio.gather(*map(finish, links))


@scenario(1.5)
async def hang_up(client):
    match client.pick("uploading", "queued", "streaming", "downloading"):
        case "uploading":
            file = npy(np.arange(4096))
            await client.send(f"PUT {client.own_path}", file[:9000], length=len(file))
        case "queued":
            await client.send(f"POST {MAIN}/run", b"sum(db @ db.T)")
        case "streaming":
            await client.send(f"POST {MAIN}/run", ENDLESS)
            await client.reader.readexactly(1)
        case "downloading":
            await client.send(f"GET {BALLAST}/tensors?format=safetensors")
            await client.reader.readexactly(1)
    client.hang_up()
    await client.check_own()
