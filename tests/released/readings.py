"""Every text that the first release accepted is read as it was then.

readings.py check PRINTER
    compares today's print_readings with readings.jsonl, which has a digest of each of the release's readings.
readings.py record PRINTER [CORPUS]...
    builds the release's parser from the repository's history, and compares the two on a million random texts.
    Then it rewrites that file from the programs in the tests, the docs, the ops and those fuzzer's folders.
"""

import ast
import contextlib
import json
import random
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

RELEASE = "265ac06"
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RECORD = HERE / "readings.jsonl"

MARKS = "+ - * / // % @ ** & ^ | == != < <= > >="
WORDS = "and assert break continue def elif else for if in is not or pass return while yield len range call"
NAMES = [*WORDS.split(), "x", "y", "x.T", "y.if", "for.in", "h.0.w", "x.T.shape", "None", "true"]
ATOMS = [*NAMES, "1", "-2", ".5e1", "1_0", "...", "''", "'a'", '"`"', '\'"""\'', "'if x:'", "[]", "()"]
# $ stands for an expression, # for a name, and a space for any of SPACES.
FORMS = [f"$ {mark} $" for mark in MARKS.split()]
FORMS += ["-$", "+$", "~$", "($)", "[$, $]", "($,)", "$[$]", "$[$:$]", "$[::$, $]", "$[$,]", "($).T"]
FORMS += ["$ .mT.shape", "sum($)", "sum($, axis=$)", "sum(#=$)", "($).sum($)", "#.sum()", "($).T.sum()"]
FORMS += ["grad($, #)", "grad($, (#))"]
STATEMENTS = ["$", "$, $", "$,", "# = $", "#, # = $", "#, # = $, $", "# += $", "# **= $, $", "# -$", "# [$]"]
SPACES = [*[" "] * 30, *[""] * 10, "\t", "\\\n  ", "\n"]
BREAKS = ["\n", "\n", "\n  ", "\n\t", "\r\n ", "\r", ";", "; ;", " # if x:\n    ", "\n\n"]


def random_texts(count: int) -> Iterator[str]:
    """They use today's reserved words as names, and any layout."""
    dice = random.Random(0)

    def fill(form: str, depth: int) -> str:
        def blank(match: re.Match[str]) -> str:
            if match[0] != "$":
                return dice.choice(NAMES if match[0] == "#" else SPACES)
            return fill(dice.choice(FORMS), depth - 1) if dice.random() < depth / 3 else dice.choice(ATOMS)

        return re.sub(r"[$# ]", blank, form)

    for _ in range(count):
        parts = [dice.choice(BREAKS) + fill(dice.choice(STATEMENTS), 2) for _ in range(dice.randint(1, 3))]
        yield "".join(parts)[dice.randint(0, 1) :]


def output_of(*command: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=ROOT, check=True).stdout


def strings_in(path: Path) -> Iterator[str]:
    if path.suffix == ".c":  # once macros are expanded, and neighbours joined
        expanded = subprocess.run(["cc", "-E", "-P", "-I.", path], capture_output=True, cwd=ROOT, check=False)
        literal = r'"(?:[^"\\\n]|\\.)*"'
        for run in re.findall(rf"'(?:[^'\\]|\\.)+'|((?:{literal}\s*)+)", expanded.stdout.decode("latin-1")):
            yield (
                "".join(part[1:-1] for part in re.findall(literal, run))
                .encode("latin-1")
                .decode("unicode_escape")
            )
    elif path.suffix == ".py":
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
    else:
        text = path.read_text("latin-1")
        yield text
        yield from ("".join(found) for found in re.findall(r"(?s)```\w*\n(.*?)```|`([^`\n]+)`", text))


def written_texts() -> Iterator[str]:
    patterns = ["*.md", "*.py", "*.sh", "*.js", "*.mjs", "*/seeds/program/*"]
    patterns += ["tests/*.c", "kernels/ops/*.c", "*/formula.c"]
    for name in output_of("git", "ls-files", *patterns).decode().splitlines():
        for text in strings_in(ROOT / name):
            yield text
            for quote, inner in re.findall(r"""program["']?: *(["'])((?:\\.|(?!\1).)*)\1""", text):
                with contextlib.suppress(ValueError):  # the API tests write JSON with ' and `
                    yield json.loads('"' + (inner.replace("`", "'") if quote == "'" else inner) + '"')


def read(printer: str | Path, texts: list[str]) -> list[bytes]:
    return output_of(printer, given="".join(f"{text}\0" for text in texts).encode()).split(b"\n")[:-1]


def build_released_printer(folder: Path) -> Path:
    output_of("tar", "-xC", folder, given=output_of("git", "archive", RELEASE, "proto"))
    sources = [HERE / "print_readings.c", *folder.glob("proto/*.c"), *folder.glob("proto/*.cc")]
    flags = ["-O1", "-DRELEASED", "-D_GNU_SOURCE", f"-I{folder}", "-lstdc++", "-ljansson", "-lm"]
    output_of("cc", *sources, *flags, "-o", folder / "printer")
    return folder / "printer"


def accepted(released: Path, texts: Iterable[str]) -> dict[str, int]:
    """Those that the release parsed and that call only its ops, each with the digest of its reading."""
    reference = output_of("git", "show", f"{RELEASE}:docs/ops.md")
    ops = {b"grad", *re.findall(rb"(?m)^\| `(\w+)\(", reference)}
    texts = [text for text in dict.fromkeys(texts) if "\0" not in text and text.isascii()]
    return {
        text: zlib.crc32(reading)
        for text, reading in zip(texts, read(released, texts), strict=True)
        if reading
        and all(op in ops or op.startswith(b"_") for op in re.findall(rb" \.?(\w+)\([\w.,]*\)@", reading))
    }


def check(printer: str, digests: dict[str, int]) -> None:
    readings = zip(digests, read(printer, list(digests)), strict=True)
    changed = [(text, reading) for text, reading in readings if zlib.crc32(reading) != digests[text]]
    for text, reading in sorted(changed, key=lambda pair: len(pair[0]))[:10]:
        print(f"{text!r} is now read as: {reading.decode() or 'no straight line'}")
    print(f"{len(changed)} of {len(digests)} texts have changed their meaning")
    if changed or not digests:
        sys.exit(1)


def record(printer: str, corpora: list[str]) -> None:
    fuzzed = [path.read_text("latin-1") for folder in corpora for path in sorted(Path(folder).iterdir())]
    with tempfile.TemporaryDirectory() as folder:
        released = build_released_printer(Path(folder))
        check(printer, accepted(released, random_texts(10**6)))
        written = (text for text in written_texts() if not re.fullmatch(r"[\w.-]*", text))
        digests = accepted(released, [*sorted(written), *fuzzed, *random_texts(1000)])
    RECORD.write_text("".join(json.dumps(row) + "\n" for row in digests.items()))
    check(printer, digests)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check", printer]:
            check(printer, dict(map(json.loads, RECORD.read_text().splitlines())))
        case ["record", printer, *corpora]:
            record(printer, corpora)
        case _:
            sys.exit(__doc__)
