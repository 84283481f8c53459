"""A reply whose headers have come, and whose body is read whole or line by line."""

import json
from collections.abc import Iterator

import numpy as np
import urllib3

from ._errors import ConnectionFailed, Error, read_problem

BLOCK_BYTES = 256 * 1024


def connection_failed(url: str, error: Exception) -> ConnectionFailed:
    return ConnectionFailed("connection_failed", f"no reply from {url}: {error.__cause__ or error}")


class Reply:
    def __init__(self, url: str, response: urllib3.BaseHTTPResponse) -> None:
        self.url = url
        self.status = response.status
        self.headers = response.headers
        self._response = response

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip()

    @property
    def request_id(self) -> str | None:
        return self.headers.get("X-Request-Id")

    def content(self) -> memoryview:
        """Writable, so that arrays can be views of it. A large reply is never held twice."""
        length = self._response.length_remaining
        try:
            if length is None or length <= BLOCK_BYTES:
                return memoryview(bytearray(self._response.read()))
            content = np.empty(length, np.uint8).data
            filled = 0
            for block in self._response.stream(BLOCK_BYTES):
                content[filled : filled + len(block)] = block
                filled += len(block)
            return content
        except urllib3.exceptions.HTTPError as error:
            raise connection_failed(self.url, error) from error

    def lines(self) -> Iterator[bytes]:
        try:
            yield from self._response
        except urllib3.exceptions.HTTPError as error:
            raise connection_failed(self.url, error) from error

    def error(self) -> Error:
        """What the body of a refusal says."""
        content = bytes(self.content())
        try:
            return read_problem(json.loads(content), self.request_id, self.status)
        except (ValueError, KeyError, AttributeError):  # a proxy's page, perhaps
            detail = f"HTTP {self.status} {self._response.reason}: {content[:200]!r}"
            return Error("bad_reply", detail, self.status, request_id=self.request_id)

    def strange(self) -> Error:
        return Error("bad_reply", f"{self.url} does not answer as tensord", self.status)

    def close(self) -> None:
        """Hangs up, unless all has been read."""
        self._response.close()
        self._response.release_conn()
