"""Running programs and ops, with or without a session."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from ._array import RemoteArray
from ._errors import pointing_at_faults
from ._explanation import Explanation, read_explanation
from ._formats import (
    JSON_LINES,
    SAFETENSORS,
    Array,
    as_array,
    decode,
    dtype_name,
    encode,
    to_json,
    type_as_json,
    without_bom,
)
from ._reply import Reply
from ._stream import Stream
from ._transport import Body, Transport, segment

Names: TypeAlias = str | Sequence[str]
Store: TypeAlias = Names | Mapping[str, str]

# NumPy's integers count as numbers, since only those can be extents, axes and slice bounds.
_UNTYPED = (str, int, list, tuple, np.integer, np.bool_)


def is_untyped(value: object) -> bool:
    return type(value) is float or isinstance(value, _UNTYPED)  # np.float64 is a float too, but typed


def is_type(value: object) -> TypeGuard[tuple[Any, Sequence[int]]]:
    """A TensorType, or a pair like it, as in ("float32", [2, 3])."""
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str | type | np.dtype)


def body_of(request: dict[str, Any], arrays: dict[str, Array]) -> Body:
    text = to_json(request)
    return encode(arrays, text) if arrays else text.encode()


def program_text(program: str) -> str:
    if not isinstance(program, str):
        raise TypeError(f"a program is a string, and not a {type(program).__name__}")
    return without_bom(program)


def merge_inputs(inputs: Mapping[str, object] | None, named: Mapping[str, object]) -> Mapping[str, object]:
    if inputs is None:
        return named
    if not isinstance(inputs, Mapping):
        raise TypeError('inputs maps names to values; for an input of that name, write {"inputs": value}')
    if twice := inputs.keys() & named.keys():
        raise TypeError(f"the input {min(twice)!r} is given twice")
    return {**inputs, **named}


def call_options(store: Store | None, outputs: Names | None, batch: bool) -> dict[str, Any]:
    options: dict[str, Any] = {} if batch else {"batch": False}
    if store is not None:
        options["store"] = dict(store) if isinstance(store, Mapping) else store
    if outputs is not None:
        options["outputs"] = outputs
    return options


class Caller:
    """What a client and a session both do. Only a session has stored tensors to read and write."""

    def __init__(self, transport: Transport, path: str) -> None:
        self._transport = transport
        self._path = path

    def run(
        self,
        program: str,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        outputs: Names | None = None,
        batch: bool = True,
        **named: object,
    ) -> dict[str, Array]:
        """Runs a program, and returns its outputs by name.

        An input is an array, untyped data (a number or a list), or the name of a stored tensor. Give it
        as a keyword, or in `inputs` if its name cannot be one.

        `store` has the variables to keep in the session, or maps them to the names to keep them under.
        `outputs` has those to send back: by default, what the last statement assigns and is not stored.
        With `batch=False` the request runs alone, and so gives the same bits each time.
        What the program yields is dropped.
        """
        program = program_text(program)
        request = {"program": program, **call_options(store, outputs, batch)}
        with pointing_at_faults(program):
            return self._run("/run", request, merge_inputs(inputs, named))

    def stream(
        self,
        program: str,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        outputs: Names | None = None,
        batch: bool = True,
        **named: object,
    ) -> Stream:
        """Like `run`, but returns at the program's first `yield`, with an iterator over all of them."""
        program = program_text(program)
        request = {"program": program, **call_options(store, outputs, batch)}
        with pointing_at_faults(program):
            return Stream(self._begin("/run", request, merge_inputs(inputs, named)), program)

    def explain(
        self,
        program: str,
        /,
        inputs: Mapping[str, object] | None = None,
        *,
        store: Store | None = None,
        outputs: Names | None = None,
        batch: bool = True,
        profile: bool = False,
        **named: object,
    ) -> Explanation:
        """Tells how `run` would run a program, and stores nothing. Print the result to see a table.

        An input may also be only a type, as in ("float32", [8, 3]). With `profile=True` the program runs,
        on zeros for such inputs, and each step is timed.
        """
        program = program_text(program)
        request = {"program": program, **call_options(store, outputs, batch)}
        with pointing_at_faults(program):
            return self._explain("/explain", request, merge_inputs(inputs, named), profile)

    def op(
        self, name: str, /, *, store: Names | None = None, batch: bool = True, **parameters: object
    ) -> dict[str, Array]:
        """Calls one op, and returns `result` or the op's own output names. Parameters are like inputs."""
        given = {key: value for key, value in parameters.items() if value is not None}
        if "dtype" in given:
            given["dtype"] = dtype_name(given["dtype"])  # type: ignore[arg-type]
        if isinstance(tensors := given.get("tensors"), list | tuple):
            given["tensors"] = [self._as_json(tensor) for tensor in tensors]
        data, arrays = self._split(given)
        body = body_of(data | call_options(store, None, batch), arrays)
        return self._transport.arrays("POST", f"{self._path}/ops/{segment(name)}", body)

    def _body(self, request: dict[str, Any], inputs: Mapping[str, object]) -> Body:
        request["inputs"], arrays = self._split(inputs)
        return body_of(request, arrays)

    def _begin(self, route: str, request: dict[str, Any], inputs: Mapping[str, object]) -> Reply:
        body = self._body(request, inputs)
        return self._transport.request("POST", self._path + route, body, SAFETENSORS, JSON_LINES)

    def _run(self, route: str, request: dict[str, Any], inputs: Mapping[str, object]) -> dict[str, Array]:
        reply = self._begin(route, request, inputs)
        return Stream(reply, "").result() if reply.media_type == JSON_LINES else decode(reply.content())

    def _explain(
        self, route: str, request: dict[str, Any], inputs: Mapping[str, object], profile: bool
    ) -> Explanation:
        types = {name: type_as_json(*value) for name, value in inputs.items() if is_type(value)}
        data, arrays = self._split({name: value for name, value in inputs.items() if name not in types})
        path = self._path + route + ("?profile=true" if profile else "")
        return read_explanation(
            self._transport.json("POST", path, body_of(request | {"inputs": data | types}, arrays))
        )

    def _split(self, inputs: Mapping[str, object]) -> tuple[dict[str, Any], dict[str, Array]]:
        """What travels as JSON, and what in binary."""
        data: dict[str, Any] = {}
        arrays: dict[str, Array] = {}
        for name, value in inputs.items():
            if is_untyped(value):
                data[name] = value
            elif isinstance(value, RemoteArray):
                data[name] = self._name_of(value)
            elif hasattr(value, "__array__"):
                arrays[name] = as_array(value)
            else:
                raise TypeError(
                    f"{name!r} is a {type(value).__name__}; give an array, a number, a list or a stored name"
                )
        return data, arrays

    def _as_json(self, tensor: object) -> object:
        """An item of an op's list of tensors, for which the API has no binary form."""
        data, arrays = self._split({"tensors": tensor})
        for array in arrays.values():
            return {"dtype": dtype_name(array.dtype), "shape": array.shape, "data": array.ravel()}
        return data["tensors"]

    def _name_of(self, array: RemoteArray) -> str:
        raise TypeError(f"{array!r} can be an input only in its own session")
