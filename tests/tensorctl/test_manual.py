"""What docs/tensorctl.md and --help show is what an installed, and then moved, tree does."""

import re
import tempfile

import harness
import numpy as np
import onnx_bytes
import safetensors.numpy
from command import CommandTest

PAGE = (harness.ROOT / "docs" / "tensorctl.md").read_text(encoding="utf-8")
END_OF_OUTPUT = "\x1e"


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


class Manual(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.flags = ("--state-dir", cls.enterClassContext(tempfile.TemporaryDirectory()))
        super().setUpClass()

    def setUp(self):
        super().setUp()
        self.output_of(
            "cmake", "--install", self.bin.parent, "--component", "client", "--prefix", self.folder / "a"
        )
        self.prefix = (self.folder / "a").rename(self.folder / "moved")
        self.env["PREFIX"] = str(self.prefix)
        self.env["PATH"] = self.env["PATH"].replace(str(self.bin), f"{self.prefix}/bin", 1)
        (self.folder / "search.c").write_text(blocks("c"))

    def commands(self):
        return re.findall(r"^  ([a-z]+(?: [a-z]+)?) +[A-Z]", self.ok("--help"), re.MULTILINE)

    def test_the_pages_commands_print_what_it_shows(self):
        steps = re.findall(r"^([^#].*\n)((?:#.*\n)*)", blocks("sh"), re.MULTILINE)
        self.assertGreater(len(steps), 20)
        outputs = self.shell("".join(f"{command}printf '{END_OF_OUTPUT}'\n" for command, _ in steps))
        for (command, shown), output in zip(steps, outputs.split(END_OF_OUTPUT)[:-1], strict=True):
            with self.subTest(command):
                if command.startswith("tensorctl load"):
                    self.assertIn("succeeded", output)
                else:
                    self.assertEqual(output, re.sub(r"^# ?", "", shown, flags=re.MULTILINE))

    def test_the_example_is_strict_c99_and_cpp(self):
        self.env["PKG_CONFIG_PATH"] = f"{self.prefix}/lib/pkgconfig"
        self.env["LD_LIBRARY_PATH"] = f"{self.prefix}/lib"
        for compiler in ("cc -std=c99", "c++ -std=c++11 -x c++"):
            build = (
                f"{compiler} -Wall -Wextra -pedantic -Werror search.c $(pkg-config --cflags --libs tensord)"
            )
            self.assertEqual(self.shell(f"{build} && ./a.out"), "rows 2 and 1\n")

    def test_the_library_exports_its_header_and_nothing_else(self):
        library = self.prefix / "lib" / "libtensord.so"
        declared = re.findall(
            r"^(?!typedef)\w.*\b(tensord_\w+)\(", (self.prefix / "include/tensord.h").read_text(), re.M
        )
        symbols = self.output_of("nm", "--dynamic", "--defined-only", library)
        self.assertCountEqual(re.findall(r" [^A] (\w+)", symbols), declared)
        self.assertIn("soname: [libtensord.so.0]", self.output_of("readelf", "--dynamic", library))

    def test_the_page_has_every_command_and_status(self):
        self.assertGreater(len(self.commands()), 20)
        for command in self.commands():
            self.assertIn(f"`{command}`", PAGE)
        statuses = re.findall(r"^ +(\d+)  (.*)", self.ok("--help"), re.MULTILINE)
        self.assertEqual(re.findall(r"^\| (\d+) \| (.*) \|", PAGE, re.MULTILINE), statuses)

    def test_every_commands_examples_run(self):
        np.save(self.folder / "db.npy", np.ones((3, 2), np.float32))
        safetensors.numpy.save_file({"w": np.ones(2)}, self.folder / "model.safetensors")
        (self.folder / "model.onnx").write_bytes(
            onnx_bytes.adder(onnx_bytes.tensor("w", np.ones(2, np.float32)))
        )
        for command in ["", "programs", *self.commands()]:
            with self.subTest(command):
                examples = self.ok(*command.split(), "--help").partition("\nExamples:\n")[2]
                self.assertIn(f"tensorctl {command.removesuffix(' list')}", examples)
                self.shell(
                    "tensorctl sessions create demo; tensorctl put -s demo db db.npy\n"
                    "tensorctl programs put -s demo search 'topk(db @ q, k)' q=float32 k\n"
                    + re.sub(r"(-d|--duration) 1\b", r"\1 0.05", examples)
                )


if __name__ == "__main__":
    harness.main()
