"""HTTP: connections, retries, and error replies as exceptions."""

import functools
import json
import os
import random
import re
import time
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

import urllib3

from ._formats import SAFETENSORS, Array, Pieces, decode, to_json, without_bom
from ._reply import BLOCK_BYTES, Reply, connection_failed

Body: TypeAlias = bytes | Pieces | BinaryIO

JSON = "application/json"
_IDLE_CONNECTIONS = 256
_LONGEST_WAIT_SECONDS = 30


def segment(name: str) -> str:
    """A name as one part of a path. An empty one would select another route."""
    if not isinstance(name, str):
        raise TypeError(f"a name is a string, and not a {type(name).__name__}")
    if not name:
        raise ValueError("a name cannot be empty")
    return quote(name, safe="")


class Transport:
    def __init__(self, url: str, key: str, timeout: float | None, retries: int, ca_file: str | None) -> None:
        url = url.strip()
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query:
            raise ValueError("the URL must be like http://localhost:8642; give a key as key=")
        key = without_bom(key).strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise ValueError("a key has only printable ASCII characters, and no spaces")
        self._prefix = (parts.path or "").rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.timeout = timeout
        self._retries = retries
        self._make_pool = functools.partial(
            urllib3.connection_from_url,
            self.url,
            timeout=timeout,
            retries=False,
            maxsize=_IDLE_CONNECTIONS,
            blocksize=BLOCK_BYTES,
            **({"ca_certs": ca_file} if parts.scheme == "https" else {}),
        )
        self._pools: dict[int, urllib3.HTTPConnectionPool] = {}

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()

    def json(
        self, method: str, path: str, body: Body | dict[str, Any] | None = None, binary: str = SAFETENSORS
    ) -> Any:
        body = to_json(body).encode() if isinstance(body, dict) else body
        reply = self.request(method, path, body, JSON, binary=binary).content()
        return json.loads(str(reply, "utf-8")) if reply else None

    def arrays(self, method: str, path: str, body: Body | None = None) -> dict[str, Array]:
        return decode(self.request(method, path, body, SAFETENSORS).content())

    def file(self, path: str, media_type: str) -> memoryview:
        return self.request("GET", path, None, media_type).content()

    def request(
        self, method: str, path: str, body: Body | None, *accepted: str, binary: str = SAFETENSORS
    ) -> Reply:
        """A successful reply in one of those media types, with its body unread. `binary` is a file body's."""
        retries = self._retries
        while (reply := self._send(method, path, body, ", ".join(accepted), binary)).status >= 300:
            error = reply.error()
            if error.code != "overloaded" or retries <= 0:
                raise error
            retries -= 1
            time.sleep(_seconds_to_wait(reply))
        if reply.status != 204 and reply.media_type not in accepted:
            reply.close()
            raise reply.strange()
        return reply

    def _pool(self) -> urllib3.HTTPConnectionPool:
        """A forked child must not use its parent's sockets, or each could read the other's replies."""
        process = os.getpid()
        return self._pools.get(process) or self._pools.setdefault(process, self._make_pool())

    def _send(self, method: str, path: str, body: Body | None, accept: str, binary: str) -> Reply:
        headers = {**self._headers, "Accept": accept}
        if isinstance(body, bytes):
            headers["Content-Type"] = JSON
        elif body is not None:
            body, length = _measure(body)
            headers |= {"Content-Type": binary, "Content-Length": str(length)}
        try:
            response = self._pool().urlopen(
                method,
                self._prefix + path,
                body,  # type: ignore[arg-type]  # urllib3 sends memoryviews too
                headers,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise connection_failed(self.url, error) from error
        return Reply(self.url, response)


def _measure(body: Pieces | BinaryIO) -> tuple[Body, int]:
    if isinstance(body, list):
        length = sum(map(len, body))
        return (b"".join(body) if length <= BLOCK_BYTES else body), length
    length = body.seek(0, os.SEEK_END)
    body.seek(0)
    return body, length


def _seconds_to_wait(reply: Reply) -> float:
    """A little more than was asked, so that clients that were refused together come back apart."""
    asked = reply.headers.get("Retry-After", "")
    return min((int(asked) if asked.isdecimal() else 1) * random.uniform(1, 1.25), _LONGEST_WAIT_SECONDS)
