"""Expressions that wait to be computed, and the program that computes some of them."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._formats import as_array, dtype_name


class Node:
    """One step. Its `form` is program text with {} for each operand; the step assigns `outputs` variables."""

    __slots__ = ("form", "operands", "outputs")

    def __init__(self, form: str, operands: Sequence["Node"] = (), outputs: int = 1) -> None:
        self.form = form
        self.operands = tuple(operands)
        self.outputs = outputs


class Output(Node):
    """One result of a step that has several."""

    __slots__ = ("index",)

    def __init__(self, step: Node, index: int) -> None:
        super().__init__("", [step])
        self.index = index


class Input(Node):
    """A value that goes beside the text. Inputs with equal keys are sent once."""

    __slots__ = ("key", "value")

    def __init__(self, value: object, key: object = None) -> None:
        super().__init__("")
        self.value = value
        self.key = key


def stored(name: str) -> Input:
    return Input(name, key=name)


def local(value: object) -> Node:
    """A copy, so that later changes to an array or a list leave the expression alone.

    Single numbers have no key: if equal ones were merged, the text would depend on their values.
    """
    if isinstance(value, list | tuple):
        return Input(_copy_list(value))
    if type(value) in (bool, int, float):
        return Input(value)
    if type(value) is complex:
        return Node("complex({}, {})", [Input(value.real), Input(value.imag)])
    if isinstance(value, np.matrix):
        raise TypeError("np.matrix has another meaning for *; convert it with np.asarray")
    array = as_array(value)
    dtype_name(array.dtype)
    data = array.tobytes()
    key = (array.dtype, array.shape, data) if array.ndim else None
    return Input(np.frombuffer(data, array.dtype).reshape(array.shape), key)


def typed_if_list(value: object) -> object:
    return np.array(_copy_list(value)) if isinstance(value, list | tuple) else value


def _copy_list(value: object) -> Any:
    if isinstance(value, list | tuple):
        return [_copy_list(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, int | float | complex):
        return value
    raise TypeError(
        f"a list operand holds numbers, and not a {type(value).__name__}; join arrays with np.stack"
    )


def whole_number(value: Any) -> Input:
    return Input(operator.index(value))


def word(text: str) -> str:
    """Guards what goes into the program's text."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(f"{text!r} is not the name of an op, a parameter or an option")
    return text


class Listing:
    """A program under construction. Its text depends only on the expressions' structure."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.inputs: dict[str, object] = {}
        self._variables: dict[Node, list[str]] = {}
        self._input_names: dict[object, str] = {}
        self._assigned: dict[str, list[str]] = {}

    def assign(self, results: Mapping[str, Node]) -> None:
        for name, node in results.items():
            self._visit(node)
            self.lines.append(f"{name} = {self._variables[node][0]}")

    def _visit(self, root: Node) -> None:
        pending = [root]  # rather than recursion, since a chain may be longer than Python's stack
        while pending:
            node = pending[-1]
            if node in self._variables:
                pending.pop()
            elif missing := [operand for operand in node.operands if operand not in self._variables]:
                pending += reversed(missing)
            else:
                self._variables[node] = self._add(node)

    def _add(self, node: Node) -> list[str]:
        if isinstance(node, Input):
            name = self._input_names.setdefault(node.key or node, f"x{len(self.inputs)}")
            self.inputs[name] = node.value
            return [name]
        if isinstance(node, Output):
            return [self._variables[node.operands[0]][node.index]]
        text = node.form.format(*(self._variables[operand][0] for operand in node.operands))
        if text not in self._assigned:
            variable = f"t{len(self.lines)}"
            names = [variable] if node.outputs == 1 else [f"{variable}_{i}" for i in range(node.outputs)]
            self._assigned[text] = names
            self.lines.append(f"{', '.join(names)} = {text}")
        return self._assigned[text]
