"""Prints docs/ops.md, from a running daemon's op table and its answers to the table's examples.

Usage: generate_ops.py URL > docs/ops.md
"""

import json
import sys
import urllib.request
from typing import Any

INTRODUCTION = """\
<!-- Made by docs/generate_ops.py from the op table in kernels/ops/. Edit those, not this page. -->

# Ops

Call an op as `POST /v1/ops/{op}`, with its parameters as the body's keys, or by name in a
[program](language.md). Each example below is such a body, and beside it is the reply's data, to five digits.
`GET /v1/ops` gives the same table as JSON.

A parameter with no annotation takes a tensor or a scalar, and `ints` is an integer or a list of them.
The one output is named `result`, unless the signature names several. Numbered ones are as many as the call
makes. A program passes the operands of `einsum`, `meshgrid` and `broadcast_arrays` one by one. The rules for
[dtypes](language.md#dtypes), [integers, indices and NaN](language.md#integers-indices-and-nan) hold for
every op. [`grad`](language.md#gradients) exists only in programs.
"""
ANNOTATIONS = {
    "tensor": "",
    "list of tensors": ": tensors",
    "integer": ": int",
    "list of integers": ": ints",
    "list of integers or pairs": ": ints or pairs",
    "number or string": ": number or str",
    "boolean": ": bool",
    "string": ": str",
}


def fetch(url: str, body: object = None) -> Any:
    with urllib.request.urlopen(url, None if body is None else json.dumps(body).encode()) as reply:
        return json.load(reply)


def signature(op: dict[str, Any]) -> str:
    parameters = [
        p["name"]
        + ANNOTATIONS.get(p["type"], f": {p['type']}")
        + ("" if p["required"] else f" = {p['default']!r}")
        for p in op["parameters"]
    ]
    outputs = f" -> {', '.join(op['outputs'])}" if len(op["outputs"]) > 1 else ""
    outputs += ", ..." if "result.0" in op["outputs"] else ""
    return f"{op['name']}({', '.join(parameters)}){outputs}"


def rounded(data: Any) -> str:
    """Few enough digits that every device prints the same page."""
    if isinstance(data, list):
        return f"[{', '.join(map(rounded, data))}]"
    return f"{data:.5g}" if isinstance(data, float) else json.dumps(data)


def row(url: str, op: dict[str, Any]) -> str:
    reply = fetch(f"{url}/v1/ops/{op['name']}", op["example"])
    results = ", ".join(f"`{rounded(reply[name]['data'])}`" for name in op["outputs"])
    summary = op["summary"].replace("*", r"\*").replace("~", r"\~")
    cells = [f"`{signature(op)}`", summary, f"`{json.dumps(op['example'])}`", results]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page(url: str) -> str:
    groups: dict[str, list[str]] = {}
    for op in fetch(f"{url}/v1/ops")["ops"]:
        groups.setdefault(op["group"], []).append(row(url, op))
    lines = [INTRODUCTION, " · ".join(f"[{group}](#{group.lower().replace(' ', '-')})" for group in groups)]
    for group, rows in groups.items():
        lines += ["", f"## {group}", "", "| Op | Meaning | Example | Gives |", "|---|---|---|---|", *rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.stdout.buffer.write(page(sys.argv[1].rstrip("/")).encode())
