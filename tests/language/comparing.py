"""What the tests share that run one text twice: by the daemon, and by Python over NumPy."""

import ast
import contextlib
import copy
import functools
import os
import random
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

import harness
import numpy as np
import tensord

Variables = dict[str, Any]

NUMPY_NAMES = "abs arange maximum minimum sin cos tanh sum mean max min where stack zeros ones any all"
OPS = {name: getattr(np, name) for name in NUMPY_NAMES.split()} | {
    "concat": np.concatenate,
    "unstack": lambda x, axis=0: tuple(np.moveaxis(x, axis, 0)),
    "astype": lambda x, dtype: np.asarray(x).astype(dtype),
}


class Translation(ast.NodeTransformer):
    """Where the language departs from Python: no tensor changes in place, and `yield` sends names."""

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if not isinstance(node.target, ast.Name):
            return [self.copying(node.target), node]
        return ast.Assign([node.target], ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value))

    def visit_Assign(self, node: ast.Assign) -> Any:
        return [self.copying(node.targets[0]), node] if isinstance(node.targets[0], ast.Subscript) else node

    def visit_Yield(self, node: ast.Yield) -> Any:
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        return ast.parse(f"yielded.append(dict({', '.join(f'{n}={n}' for n in names)}))", mode="eval").body

    @staticmethod
    def copying(target: Any) -> ast.stmt:
        while isinstance(target, ast.Subscript):
            target = target.value
        return ast.parse(f"{target.id} = deepcopy({target.id})").body[0]


@functools.lru_cache(maxsize=16)
def translate(program: str) -> CodeType:
    return compile(ast.fix_missing_locations(Translation().visit(ast.parse(program))), "program", "exec")


def run_in_python(program: str, inputs: Mapping[str, Any]) -> Variables:
    """The variables that it leaves, and as `yielded` all that it sent."""
    variables = {**OPS, "deepcopy": copy.deepcopy, "yielded": [], **inputs}
    exec(translate(program), variables)
    return variables


def mentioned(program: str, inputs: Variables) -> Variables:
    """The daemon refuses any other input."""
    names = {node.id for node in ast.walk(ast.parse(program)) if isinstance(node, ast.Name)}
    return {name: value for name, value in inputs.items() if name in names}


def slopes(function: Callable[[float], float], step: float = 1e-3) -> tuple[float, float]:
    """The first and second derivatives at 0, from five points."""
    a, b, c, d, e = (function(k * step) for k in range(-2, 3))
    return (a - 8 * b + 8 * d - e) / (12 * step), (-a + 16 * b - 30 * c + 16 * d - e) / (12 * step**2)


class ComparingTest(harness.DaemonTest):
    def setUp(self) -> None:
        self.client = self.enterContext(tensord.Client(self.url))
        self.session = self.enterContext(self.client.session())

    @staticmethod
    def seeds(count: int) -> Iterator[tuple[int, random.Random]]:
        """TENSORD_TEST_SEEDS=FIRST:END picks others."""
        first, end = map(int, os.environ.get("TENSORD_TEST_SEEDS", f"0:{count}").split(":"))
        return ((seed, random.Random(seed)) for seed in range(first, end))

    @contextlib.contextmanager
    def trying(self, seed: int, program: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            error.add_note(f"seed {seed}:\n{program}")
            raise
