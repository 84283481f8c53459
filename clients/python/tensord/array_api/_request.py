"""The requests that move values: an upload, and a run of waiting steps."""

from collections.abc import Collection, Sequence
from typing import Any

from numpy.typing import NDArray

from .._errors import Error
from ._errors import restated
from ._graph import Value


def upload(value: Value, data: NDArray[Any]) -> None:
    tensor = value.space.shelf.take()
    value.space.session.put(tensor.name, data)
    tensor.confirm(value.nbytes)
    value.settle(tensor=tensor)


def as_input(operand: Value | float) -> object:
    if not isinstance(operand, Value):
        return operand
    if operand.data is not None and not operand.is_small:
        upload(operand, operand.data)
    return operand.tensor.name if operand.tensor else operand.data


class Program:
    """Its text depends only on how the steps are joined. In a form, @ is the step's own variable."""

    def __init__(self, steps: Sequence[Value]) -> None:
        self.lines: list[str] = []
        self.inputs: dict[str, object] = {}
        self.variables: dict[Value, str] = {}
        for step in steps:
            operands = map(self._name_of, step.operands)
            variable = self.variables[step] = f"t{len(self.lines)}"
            self.lines.append(f"@ = {step.form}".replace("@", variable).replace("$", "{}").format(*operands))

    def _name_of(self, operand: Value | float) -> str:
        if operand in self.variables:
            return self.variables[operand]
        name = f"x{len(self.inputs)}"
        self.inputs[name] = as_input(operand)
        if isinstance(operand, Value):
            self.variables[operand] = name
        return name


def run(steps: Sequence[Value], kept: Collection[Value], fetched: Value | None) -> NDArray[Any] | None:
    """Computes the steps in one request, settles those that are `kept`, and gives the elements of one."""
    space, program = steps[0].space, Program(steps)
    names = program.variables
    tensors = {value: space.shelf.take() for value in kept if not value.is_small}
    outputs = [names[value] for value in steps if value is fetched or (value in kept and value.is_small)]
    for value in tensors:
        if -1 in value.shape:
            outputs.append(f"{names[value]}_shape")
            program.lines.append(f"{outputs[-1]} = {names[value]}.shape")
    store = {names[value]: tensor.name for value, tensor in tensors.items()}
    try:
        reply = space.session._run(
            "/run", {"program": "\n".join(program.lines), "store": store, "outputs": outputs}, program.inputs
        )
    except Error as error:
        raise restated(error) from error.__cause__

    def elements(value: Value) -> NDArray[Any]:
        data = reply[store.get(names[value], names[value])]
        assert (data.dtype, data.shape) == (value.dtype, value.shape), f"the type of {value.form} is wrong"
        return data

    for value in kept:
        if tensor := tensors.get(value):
            if -1 in value.shape:
                value.shape = tuple(reply[f"{names[value]}_shape"].tolist())
            tensor.confirm(value.nbytes)
            value.settle(tensor=tensor)
        else:
            value.settle(elements(value).copy())
    return elements(fetched) if fetched else None
