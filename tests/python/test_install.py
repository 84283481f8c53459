"""The package installs from a wheel and from a git URL, and then works."""

import shutil
import sys
import tempfile
from pathlib import Path

import harness

PROGRAM = """
import importlib.metadata, pathlib, sys
sys.path.insert(0, sys.argv[1])
import tensord
client = tensord.Client(sys.argv[2])
assert pathlib.Path(tensord.__file__).with_name("py.typed").exists()
assert importlib.metadata.version("tensord") == client.info()["version"]
print(pathlib.Path(tensord.__file__).parents[1], client.run("sum(arange(n))", n=10)["result"])
"""


class Install(harness.DaemonTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.repository = self.folder / "repository"
        self.package = shutil.copytree(harness.ROOT / "clients/python", self.repository / "clients/python")

    def check_install(self, source):
        target = self.folder / "site"
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
        self.output_of(sys.executable, "-m", "pip", "install", *offline, "--target", target, source)
        self.assertEqual(
            self.output_of(sys.executable, "-I", "-c", PROGRAM, target, self.url), f"{target} 45\n"
        )

    def test_from_a_wheel(self):
        self.output_of(sys.executable, "-m", "build", "--no-isolation", self.package, cwd=self.folder)
        self.check_install(*self.package.glob("dist/tensord-*-py3-none-any.whl"))

    def test_from_a_git_url(self):
        git = ["git", "-C", self.repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in "init", "add .", "commit --no-gpg-sign --message package":
            self.output_of(*git, *command.split())
        self.check_install(f"git+{self.repository.as_uri()}#subdirectory=clients/python")


if __name__ == "__main__":
    harness.main()
