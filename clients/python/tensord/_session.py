"""Sessions, with their tensors, stored programs and jobs."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from ._array import RemoteArray, compute, stored_name
from ._calls import Caller, Names, Store, call_options, merge_inputs, program_text
from ._errors import Error, pointing_at_faults
from ._explanation import Explanation
from ._expression import stored
from ._formats import (
    CSV,
    NPZ,
    ONNX,
    RAW,
    SAFETENSORS,
    Array,
    TensorType,
    as_array,
    dtype_name,
    encode,
    read_types,
    to_json,
    type_as_json,
)
from ._job import Job, JobStatus, read_status
from ._onnx import external_files
from ._progress import Bar, WatchedFile
from ._stream import Stream
from ._transport import Transport, segment

Declaration: TypeAlias = tuple[DTypeLike, Sequence[int]] | None


def _conversion(dtype: DTypeLike | None) -> str:
    return "" if dtype is None else f"?as={dtype_name(dtype)}"


def _declare(declaration: Declaration) -> dict[str, Any]:
    if declaration is None:
        return {}
    if not isinstance(declaration, tuple) or len(declaration) != 2:
        raise TypeError('declare an input as ("float32", [-1, 3]), or as None if it is a number')
    return type_as_json(*declaration)


def session_name(session: "Session | str | None") -> str | None:
    return session.name if isinstance(session, Session) else session


class Session(Caller):
    """Named tensors and programs on the daemon. `Client.session` makes one."""

    def __init__(self, transport: Transport, name: str, *, temporary: bool) -> None:
        super().__init__(transport, f"/v1/sessions/{segment(name)}")
        self.name = name
        self._temporary = temporary

    def __repr__(self) -> str:
        return f"<tensord.Session {self.name!r} at {self._transport.url}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and (self._transport, self.name) == (other._transport, other.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __getitem__(self, name: str) -> RemoteArray:
        """The remote array that stands for a name. This sends no request."""
        if not isinstance(name, str):
            raise TypeError("a tensor's name is a string; session.tensors() has them all")
        return RemoteArray(self, stored(name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if not self._temporary:
            return
        try:
            self.delete()
        except Error as error:
            if error.code != "not_found" and not raised:  # the block's own exception matters more
                raise

    def delete(self) -> None:
        """Drops the session and all that it holds."""
        self._transport.json("DELETE", self._path)

    def save(self) -> None:
        """Has the daemon save the session to its --state-dir."""
        self._transport.json("POST", f"{self._path}/save")

    def set_base(self, base: "Session | str | None") -> None:
        """Changes its base at one stroke, or with None removes it."""
        self._transport.json("PUT", self._path, {"base": session_name(base)})

    def info(self) -> dict[str, Any]:
        """Its `name`, any `base`, its own `bytes`, `tensors` and `programs` as counts, and its settings."""
        return dict(self._transport.json("GET", self._path))

    def tensors(self) -> dict[str, TensorType]:
        """The dtype and shape of each tensor of its own."""
        return read_types(self._transport.json("GET", f"{self._path}/tensors"))

    def put(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None) -> RemoteArray:
        """Stores an array, which the daemon converts to `dtype` if given. Lists and numbers are untyped."""
        if isinstance(array, RemoteArray):
            self.compute(store={name: array if dtype is None else array.astype(dtype)})
            return self[name]
        untyped = type(array) in (list, tuple, bool, int, float)
        body = to_json(array).encode() if untyped else encode({"array": as_array(array)})
        self._transport.json("PUT", self._tensor_path(name) + _conversion(dtype), body)
        return self[name]

    def get(self, name: str) -> Array:
        """Downloads a tensor. A bfloat16 one comes as the float32 of equal value."""
        return self._transport.arrays("GET", self._tensor_path(name))[name]

    def drop(self, name: str) -> None:
        """Deletes a tensor."""
        self._transport.json("DELETE", self._tensor_path(name))

    def load(self, path: str | os.PathLike[str], dtype: DTypeLike | None = None) -> dict[str, TensorType]:
        """Streams a safetensors or npz file, storing all its tensors or none. `dtype` converts the floats."""
        with open(path, "rb") as file:
            return read_types(self._transport.json("PUT", f"{self._path}/tensors{_conversion(dtype)}", file))

    def put_csv(
        self,
        name: str,
        path: str | os.PathLike[str],
        dtype: DTypeLike | None = None,
        *,
        skip: int | None = None,
    ) -> RemoteArray:
        """Stores a CSV file as a matrix. Opening rows with no number are skipped, or else `skip` rows."""
        query = _conversion(dtype)
        if skip is not None:
            query += f"{'&' if query else '?'}skip={skip:d}"
        with open(path, "rb") as file:
            self._transport.json("PUT", self._tensor_path(name) + query, file, CSV)
        return self[name]

    def export_csv(self, name: str, path: str | os.PathLike[str]) -> None:
        """Writes a tensor of up to two axes to a CSV file."""
        Path(path).write_bytes(self._transport.file(self._tensor_path(name), CSV))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes all its tensors to a file: npz if the name ends in .npz, and otherwise safetensors."""
        media_type = NPZ if os.fspath(path).lower().endswith(".npz") else SAFETENSORS
        content = self._transport.file(f"{self._path}/tensors", media_type)
        with open(path, "wb") as file:
            file.write(content)

    def compute(self, *arrays: RemoteArray, store: Mapping[str, RemoteArray] | None = None) -> list[Array]:
        """Downloads some remote arrays and stores others by name, all in one atomic request."""
        return compute(self, arrays, store or {}) if arrays or store else []

    def put_program(
        self,
        name: str,
        program: str,
        inputs: Mapping[str, Declaration] | None = None,
        *,
        store: Store | None = None,
        outputs: Names | None = None,
    ) -> "Program":
        """Stores a program. Declare an input as (dtype, shape), -1 for any extent, or None for a number."""
        program = program_text(program)
        declared = {key: _declare(declaration) for key, declaration in (inputs or {}).items()}
        definition = {"program": program, "inputs": declared, **call_options(store, outputs, batch=True)}
        handle = self.program(name)
        with pointing_at_faults(program):
            self._transport.json("PUT", handle._path, definition)
        return handle

    def import_model(
        self,
        name: str,
        path: str | os.PathLike[str],
        dtype: DTypeLike | None = None,
        *,
        progress: bool | None = None,
    ) -> "Program":
        """Makes an ONNX file a stored program, with its weights in `dtype` if given.

        Each file of external data goes up first, as a tensor of its name that is then deleted. By default
        there is a progress bar if stderr is a terminal.
        """
        handle, model, query = self.program(name), Path(path), _conversion(dtype)
        data = external_files(model)
        if data and (taken := data.keys() & self.tensors().keys()):
            raise ValueError(
                f"the session already has a tensor {min(taken)!r}, the name of the model's external data"
            )
        shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        bar = Bar(name, sum(file.stat().st_size for file in [model, *data.values()]), shown=shown)
        with contextlib.closing(bar), contextlib.ExitStack() as uploads:
            for tensor, file in data.items():
                route = f"{self._tensor_path(tensor)}?dtype=uint8&shape={file.stat().st_size}"
                with WatchedFile(file, bar) as body:
                    self._transport.json("PUT", route, body, RAW)
                uploads.callback(self.drop, tensor)
            with WatchedFile(model, bar) as body:
                self._transport.json("PUT", handle._path + query, body, ONNX)
        return handle

    def program(self, name: str) -> "Program":
        """The program that is stored under a name. This sends no request."""
        return Program(self, name)

    def programs(self) -> list[str]:
        """The names of its own stored programs."""
        return [item["name"] for item in self._transport.json("GET", f"{self._path}/programs")["programs"]]

    def start_job(
        self,
        name: str,
        program: str,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        outputs: Names | None = None,
        batch: bool = True,
        **named: object,
    ) -> Job:
        """Like `run`, but returns at once. The job keeps its name, and its result, until it is deleted."""
        program = program_text(program)
        request = {"program": program, **call_options(store, outputs, batch)}
        with pointing_at_faults(program):
            return self._start_job(name, request, merge_inputs(inputs, named))

    def job(self, name: str) -> Job:
        """The job of that name. This sends no request."""
        return Job(self._transport, self._path, name)

    def jobs(self) -> list[JobStatus]:
        """The status of each of its jobs, oldest first."""
        return [read_status(report) for report in self._transport.json("GET", f"{self._path}/jobs")["jobs"]]

    def _start_job(self, name: str, request: dict[str, Any], inputs: Mapping[str, object]) -> Job:
        job = Job(self._transport, self._path, name, request.get("program", ""))
        self._transport.json("PUT", job._path, self._body(request, inputs))
        return job

    def _name_of(self, array: RemoteArray) -> str:
        return stored_name(self, array)

    def _tensor_path(self, name: str) -> str:
        return f"{self._path}/tensors/{segment(name)}"


def temporary_beside(session: Session) -> Session:
    """A new session with a random name, reached through the same client."""
    created = session._transport.json("POST", "/v1/sessions", {})
    return Session(session._transport, created["name"], temporary=True)


class Program:
    """A program that is stored in a session, so that a run sends only its inputs."""

    def __init__(self, session: Session, name: str) -> None:
        self.session = session
        self.name = name
        self._route = f"/programs/{segment(name)}"
        self._path = session._path + self._route

    def __repr__(self) -> str:
        return f"<tensord.Program {self.name!r} in session {self.session.name!r}>"

    def run(
        self,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        batch: bool = True,
        **named: object,
    ) -> dict[str, Array]:
        """Like `Session.run`. A `store` replaces the one that the program was stored with."""
        options = call_options(store, None, batch)
        return self.session._run(f"{self._route}/run", options, merge_inputs(inputs, named))

    def stream(
        self,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        batch: bool = True,
        **named: object,
    ) -> Stream:
        """Like `Session.stream`."""
        options = call_options(store, None, batch)
        return Stream(self.session._begin(f"{self._route}/run", options, merge_inputs(inputs, named)), "")

    def start_job(
        self,
        name: str,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        batch: bool = True,
        **named: object,
    ) -> Job:
        """Like `Session.start_job`. `name` is the job's."""
        request = {"stored": self.name, **call_options(store, None, batch)}
        return self.session._start_job(name, request, merge_inputs(inputs, named))

    def explain(
        self,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        batch: bool = True,
        profile: bool = False,
        **named: object,
    ) -> Explanation:
        """Like `Session.explain`. An input may be left out if its declaration has every extent."""
        options = call_options(store, None, batch)
        return self.session._explain(f"{self._route}/explain", options, merge_inputs(inputs, named), profile)

    def definition(self) -> dict[str, Any]:
        """The JSON that was stored."""
        return dict(self.session._transport.json("GET", self._path))

    def delete(self) -> None:
        self.session._transport.json("DELETE", self._path)
