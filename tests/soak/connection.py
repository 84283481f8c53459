"""One keep-alive HTTP connection, on which a client can also misbehave."""

import asyncio
import collections
import json
import re

PATIENCE_SECONDS = 180  # only turns a hang into a failure
REFUSALS = {"503 overloaded", "507 out_of_memory"}

outcomes = collections.Counter()  # of all connections, by status and code
overloads = collections.Counter()  # by the limit that was named


class Wrong(Exception):
    """The daemon broke a promise."""


class Refused(Exception):
    """The daemon was full, as it may be at any time, so the request changed nothing."""


def check(holds, complaint):
    if not holds:
        raise Wrong(complaint)


class Connection:
    def __init__(self, port, key):
        self.port, self.key = port, key
        self.reader = self.writer = None

    async def open(self):
        if not self.writer:
            self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)

    def close(self):
        if self.writer:
            self.writer.close()
        self.writer = None

    async def send(self, line, body=b"", key=None, length=None):
        """Starts a request. With a `length` beyond the body's, it stays unfinished."""
        await self.open()
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = (
            f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key or self.key}\r\n"
            f"Content-Length: {length or len(body)}\r\n\r\n"
        )
        self.writer.write(head.encode() + body)

    def hang_up(self):
        outcomes["hung up"] += 1
        self.close()

    async def chunks(self):
        while length := int(await self.reader.readline(), 16):
            yield (await self.reader.readexactly(length + 2))[:-2]
        await self.reader.readline()

    async def receive(self):
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
        headers = dict(line.split(": ", 1) for line in lines if line)
        body = await self.reader.readexactly(int(headers.get("content-length", 0)))
        if headers.get("transfer-encoding") == "chunked":
            body = b"".join([chunk async for chunk in self.chunks()])
        if headers.get("connection") == "close":
            self.close()
        return first.split()[1], headers, body

    async def call(self, line, body=b"", want=("200",), **options):
        """Returns the reply's body, decoded if it is JSON. Outcomes read as "200" or "404 not_found"."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self.send(line, body, **options)
            return await self.await_outcome(line, want)

    async def await_outcome(self, line, want):
        status, headers, reply = await self.receive()
        if "ndjson" in headers.get("content-type", ""):  # a stream's outcome is its last line's
            reply = [json.loads(line) for line in reply.splitlines()]
            if error := reply[-1].get("error"):
                status, reply, headers = str(error["status"]), error, {"retry-after": "not in a line"}
        elif "json" in headers.get("content-type", ""):
            reply = json.loads(reply)
        outcome = status if status < "400" else f"{status} {reply['code']}"
        outcomes[outcome] += 1
        outcomes["batched"] += int(headers.get("tensord-batch-size", 1)) > 1
        if outcome == "503 overloaded":
            check("retry-after" in headers, f"{line}: a 503 came without Retry-After")
            overloads[re.sub(r"[\d.]+\b", "N", reply["detail"])] += 1
        if outcome in REFUSALS:
            raise Refused
        check(outcome in want, f"{line}: wanted {' or '.join(want)}, got {outcome}: {reply!s:.300}")
        return reply
