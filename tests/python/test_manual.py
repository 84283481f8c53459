"""The code of the pages on Python passes mypy, runs in order, and prints what its comments show."""

import re
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
from safetensors.numpy import save_file


class Manual(harness.DaemonTest):
    page = "python.md"

    def setUp(self):
        text = (harness.ROOT / "docs" / self.page).read_text(encoding="utf-8")
        self.code = "".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(self.folder, "manual.py").write_text(self.code.replace("http://localhost:8642", self.url))

    def test_the_code_prints_what_it_shows(self):
        save_file({"fc.weight": np.ones((2, 3), np.float32)}, Path(self.folder, "model.safetensors"))
        shown = re.findall(r"print\(.*\)  # (.*)", self.code)
        self.assertTrue(shown)
        self.assertEqual(self.output_of(sys.executable, "manual.py", cwd=self.folder).splitlines(), shown)
        self.assertEqual(self.fetch("/v1/sessions"), {"sessions": []})

    def test_the_code_passes_strict_type_checks(self):
        config = harness.ROOT / ".mypy.ini"
        self.output_of(sys.executable, "-m", "mypy", "--config-file", config, "manual.py", cwd=self.folder)


class ArrayApi(Manual):
    page = "array-api.md"


if __name__ == "__main__":
    harness.main()
