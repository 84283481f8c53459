"""What the README and the pages under docs/ show is what the daemon does."""

import json
import re
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
from harness import ROOT
from onnx_bytes import adder, external, graph, model, node, tensor, value

SHOWN_ADDRESS = "localhost:8642"
END_OF_REPLY = "\x1e"


def read(page: str) -> str:
    return (ROOT / page).read_text(encoding="utf-8")


def table_rows(page: str, heading: str) -> list[list[str]]:
    """The cells of every table whose first column has that heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", read(page), re.MULTILINE)
    return [
        [cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in "".join(tables).splitlines()
    ]


def transcript(page: str) -> list[tuple[str, str]]:
    """The commands of the shell blocks that run curl, each with any reply in the comments below it."""
    blocks = re.findall(r"^```sh\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)
    text = "".join(block for block in blocks if re.search(r"^curl ", block, re.MULTILINE))
    commands = re.finditer(r"^([^#\s].*\n(?: .*\n)*)((?:# .*\n)*)", text, re.MULTILINE)
    return [(command[1], re.sub("(?m)^# ", "", command[2]).strip()) for command in commands]


def write_models(folder: Path) -> None:
    """The files that the pages send: one with an encoder's inputs, and one with external data."""
    words = np.ones((8000, 2), np.float32)
    inputs = [value(name, "int64", "bn") for name in ("input_ids", "attention_mask", "token_type_ids")]
    lookup = node("Gather", ["words", "input_ids"], "tokens")
    encoder = graph([lookup], inputs, [value("tokens", shape="bnd")], [tensor("words", words)])
    (folder / "model.onnx").write_bytes(model(encoder))
    (folder / "large.onnx").write_bytes(adder(external("w", words.ravel(), "large.onnx.data")))
    (folder / "large.onnx.data").write_bytes(words.tobytes())


class Pages(harness.DaemonTest):
    def check_transcript(self, page: str) -> None:
        steps = transcript(page)
        self.assertTrue(any(shown for _, shown in steps))
        script = "".join(f"{command}printf '{END_OF_REPLY}'\n" for command, _ in steps)
        script = script.replace(SHOWN_ADDRESS, self.url.removeprefix("http://"))
        with tempfile.TemporaryDirectory() as folder:
            write_models(Path(folder))
            replies = self.output_of("sh", "-euc", script, cwd=folder).split(END_OF_REPLY)[:-1]
        for (command, shown), reply in zip(steps, replies, strict=True):
            with self.subTest(command):
                if shown:
                    self.assertEqual(reply.strip(), shown)
                else:
                    self.assertNotIn('"detail":', reply)

    def test_the_readmes_commands_give_what_it_shows(self) -> None:
        self.check_transcript("README.md")

    def test_the_api_pages_commands_give_what_it_shows(self) -> None:
        self.check_transcript("docs/api.md")

    def test_the_inference_pages_commands_give_what_it_shows(self) -> None:
        self.check_transcript("docs/inference.md")

    def test_the_onnx_pages_commands_give_what_it_shows(self) -> None:
        self.check_transcript("docs/onnx.md")

    def test_the_serving_pages_commands_give_what_it_shows(self) -> None:
        self.check_transcript("docs/serving.md")

    def test_links_lead_to_files_and_headings(self) -> None:
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
            for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page=page.name, link=f"{path}#{heading}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if heading:
                        titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                        self.assertIn(heading, [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles])

    def test_the_readme_lists_every_page(self) -> None:
        listed = re.findall(
            r"\(docs/([\w-]+\.md)\)", " ".join(row[0] for row in table_rows("README.md", "Page"))
        )
        self.assertCountEqual(listed, [page.name for page in ROOT.glob("docs/*.md")])

    def test_the_api_page_lists_every_flag(self) -> None:
        flags = re.findall(r"^  (--[\w-]+)", self.output_of(self.executable, "--help"), re.MULTILINE)
        shown = re.findall(r"--[\w-]+", " ".join(row[0] for row in table_rows("docs/api.md", "Flag")))
        self.assertCountEqual(shown, flags)

    def test_the_api_pages_limits_on_programs_are_the_daemons(self) -> None:
        limits = self.fetch("/v1/info")["limits"]
        shown = {row[0].strip("`"): row[1] for row in table_rows("docs/api.md", "Key")}
        for key in limits.keys() - {"program_text_bytes"}:
            if key.startswith("program_"):
                self.assertEqual(shown.get(key), f"{limits[key]:,}", key)

    def test_the_language_pages_programs_give_what_it_shows(self) -> None:
        self.check_programs("docs/language.md")
        self.check_transcript("docs/language.md")

    def test_the_networks_pages_programs_give_what_it_shows(self) -> None:
        self.check_programs("docs/networks.md")
        self.check_programs("docs/signals.md")

    def test_the_linear_algebra_pages_programs_give_what_it_shows(self) -> None:
        self.check_programs("docs/linear-algebra.md")

    def check_programs(self, page: str) -> None:
        rows = table_rows(page, "Program")
        self.assertTrue(rows)
        blocks = re.findall(r"^```python\n((?:(?!```).*\n)+)# (.*)\n```", read(page), re.MULTILINE)
        for program, shown in [[cell.strip("`") for cell in row] for row in rows] + blocks:
            with self.subTest(program):
                reply = self.fetch("/v1/run", {"program": program})
                word, _, data = shown.partition(" ")
                if data:
                    self.assertIn("result", reply)
                    self.assertEqual(reply["result"]["dtype"], word)
                    self.assertEqual(reply["result"]["data"], json.loads(data))
                else:
                    self.assertEqual(reply.get("code"), word)

    def test_the_ops_page_is_current(self) -> None:
        self.assertEqual(
            read("docs/ops.md"),
            self.output_of(sys.executable, ROOT / "docs" / "generate_ops.py", self.url),
            "docs/ops.md is stale. With ./dev serve running, regenerate it: "
            f"python3 docs/generate_ops.py http://{SHOWN_ADDRESS} > docs/ops.md",
        )

    def test_the_libraries_page_names_only_ops_that_exist(self) -> None:
        ops = {op["name"] for op in self.fetch("/v1/ops")["ops"]}
        rows = table_rows("docs/libraries.md", "Theirs")
        self.assertTrue(rows)
        for theirs, ours, _ in rows:
            with self.subTest(theirs):
                named = set(re.findall(r"(?<=`)\w+(?=`)|\w+(?=\()", ours))
                self.assertTrue(named)
                self.assertLessEqual(named, ops)


if __name__ == "__main__":
    harness.main()
