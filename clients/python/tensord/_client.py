"""The daemon as a whole."""

import os
import warnings
from pathlib import Path
from typing import Any, Self

from ._calls import Caller
from ._session import Session, session_name
from ._transport import Transport, segment


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None


def _key_from_environment() -> str:
    key, file = _variable("TENSORD_KEY"), _variable("TENSORD_KEY_FILE")
    if key and file:
        raise ValueError("both TENSORD_KEY and TENSORD_KEY_FILE are set; unset one of them")
    return Path(file).read_text("utf-8") if file else key or ""


class Client(Caller):
    """Connections to one daemon, opened as they are needed. Threads may share a client and its sessions.

    `timeout` is the seconds of silence after which a request fails. A request that the daemon refuses as
    `overloaded` is sent again up to `retries` times. `ca_file` has the certificates to trust for HTTPS,
    in place of the system's.

    As for tensorctl, what is not given comes from TENSORD_URL, TENSORD_KEY or TENSORD_KEY_FILE, and
    TENSORD_CA_FILE. Without either, the URL is localhost:8642.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 300,
        retries: int = 8,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        if url is None:
            url = _variable("TENSORD_URL") or "localhost:8642"
        if key is None:
            key = _key_from_environment()
        trusted = _variable("TENSORD_CA_FILE") if ca_file is None else os.fspath(ca_file)
        super().__init__(Transport(url, key, timeout, retries, trusted), "/v1")

    def __repr__(self) -> str:
        return f"<tensord.Client {self._transport.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. Sessions stay on the daemon."""
        self._transport.close()

    def session(
        self,
        name: str | None = None,
        *,
        base: Session | str | None = None,
        ttl_seconds: float | None = None,
        memory_limit: int | None = None,
        default_float: str | None = None,
    ) -> Session:
        """Creates or finds the named session. Without a name, creates one that `with` deletes at its end.

        It sees the tensors and programs of its `base` wherever it has no such name itself.
        With `default_float="float64"`, that is the dtype of fractions that nothing gives one.
        """
        settings = {
            "base": session_name(base),
            "ttl_seconds": ttl_seconds,
            "memory_limit": memory_limit,
            "default_float": default_float,
        }
        body = {key: value for key, value in settings.items() if value is not None}
        method, path = ("POST", "/v1/sessions") if name is None else ("PUT", f"/v1/sessions/{segment(name)}")
        created = self._transport.json(method, path, body)
        if "warning" in created:
            warnings.warn(f"{created['name']}: {created['warning']}", RuntimeWarning, stacklevel=2)
        return Session(self._transport, created["name"], temporary=name is None)

    def sessions(self) -> list[dict[str, Any]]:
        """What `Session.info` gives, for each of this tenant's sessions."""
        return list(self._transport.json("GET", "/v1/sessions")["sessions"])

    def info(self) -> dict[str, Any]:
        """The daemon's `version`, `instance`, `device`, `memory` and `limits`."""
        return dict(self._transport.json("GET", "/v1/info"))

    def ops(self) -> dict[str, dict[str, Any]]:
        """Each op's `group`, `summary`, `parameters`, `outputs` and `example`, by its name."""
        return {op["name"]: op for op in self._transport.json("GET", "/v1/ops")["ops"]}
