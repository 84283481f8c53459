"""The code in docs/python.md passes mypy, runs in order, and prints what its comments show."""

import re
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
from safetensors.numpy import save_file

PAGE = (harness.ROOT / "docs/python.md").read_text(encoding="utf-8")
CODE = "".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


class Manual(harness.DaemonTest):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(self.folder, "manual.py").write_text(CODE.replace("http://localhost:8642", self.url))

    def test_the_code_prints_what_it_shows(self):
        save_file({"fc.weight": np.ones((2, 3), np.float32)}, Path(self.folder, "model.safetensors"))
        shown = re.findall(r"print\(.*\)  # (.*)", CODE)
        self.assertTrue(shown)
        self.assertEqual(self.output_of(sys.executable, "manual.py", cwd=self.folder).splitlines(), shown)
        self.assertEqual(self.fetch("/v1/sessions"), {"sessions": []})

    def test_the_code_passes_strict_type_checks(self):
        self.output_of(sys.executable, "-m", "mypy", "--strict", "manual.py", cwd=self.folder)


if __name__ == "__main__":
    harness.main()
