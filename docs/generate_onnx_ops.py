"""Prints docs/onnx-ops.md, from the rows in proto/onnx/ops.

Usage: generate_onnx_ops.py > docs/onnx-ops.md
"""

import ast
import re
from pathlib import Path

ROWS = Path(__file__).resolve().parents[1] / "proto/onnx/ops"
INTRODUCTION = """\
<!-- Made by docs/generate_onnx_ops.py from the rows in proto/onnx/ops/. Edit those, not this page. -->

# ONNX ops

An [imported model](onnx.md) may use `Constant`, `If`, `Loop`, `Scan` (from opset 9), functions of its own,
and the ops below. Each is listed with its inputs, in order, and then its attributes. What an older opset has
as an attribute, such as `axes`, may come either way. A heading links to the definitions."""


def section(file: Path) -> str:
    text = file.read_text()
    lines = []
    for row in ast.parse(text).body:
        assert isinstance(row, ast.FunctionDef)
        op, _, last_opset = row.name.removeprefix("ms_").partition("_")
        if not op[0].isupper():
            continue
        parameters = re.sub(r", (outputs|stream)=\d", "", ast.unparse(row.args)).replace("'", "")
        comments = re.search(rf"((?:^#.*\n)*)def {row.name}\(", text, re.MULTILINE)
        assert comments
        for name, choices in re.findall(r"^# (\w+): (.*)", comments[1], re.MULTILINE):
            parameters += f"`; `{name}` is {'one of ' * ('|' in choices)}`" + choices.replace(" | ", "`, `")
        lines.append(f"| `{op}`{last_opset and f', up to opset {last_opset}'} | `{parameters}` |\n")
    link = f"[{file.stem.capitalize()}](../proto/onnx/ops/{file.name})"
    summary = text.partition("\n")[0].removeprefix("# ")
    return f"\n## {link}\n\n{summary}\n\n| Op | Takes |\n|---|---|\n{''.join(sorted(lines))}" if lines else ""


if __name__ == "__main__":
    print(INTRODUCTION, "".join(map(section, sorted(ROWS.iterdir()))), sep="\n", end="")
