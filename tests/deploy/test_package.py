"""The Debian package and the installed tree work away from the checkout."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import harness
import test_pages

CLIENT = """
#include <tensord.h>
#include <stdio.h>
int main(int argc, char **argv) {
    char *reply = tensord_request(tensord_client_create(argv[argc - 1]), "GET", "/healthz", NULL);
    return !reply || puts(reply) < 0;
}
"""


class Package(harness.DaemonTest):
    @classmethod
    def setUpClass(cls):
        cls.build = Path(cls.executable).parents[1]
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        quietly = {"check": True, "stdout": subprocess.DEVNULL}
        subprocess.run(["cpack", "--config", cls.build / "CPackConfig.cmake", "-B", cls.folder], **quietly)
        (cls.package,) = cls.folder.glob("tensord_*.deb")
        subprocess.run(["dpkg-deb", "--extract", cls.package, cls.folder / "unpacked"], **quietly)
        cls.prefix = cls.folder / "unpacked" / "usr"
        cls.executable = str(cls.prefix / "bin" / "tensord")
        super().setUpClass()

    def test_its_daemon_runs_the_readmes_example(self):
        test_pages.Pages.check_transcript(self, "README.md")

    def test_its_daemon_finds_its_helper_for_large_matrices(self):
        self.assertEqual(self.fetch("/v1/run", {"program": "det(eye(1000))"})["result"]["data"], 1)

    def test_its_tensorctl_passes_the_images_health_check(self):
        self.assertEqual(
            self.output_of(self.prefix / "bin/tensorctl", "health", "--ready", "--url", self.url), "ok\n"
        )

    def test_a_c_program_builds_against_it(self):
        (self.folder / "client.c").write_text(CLIENT)
        script = f"""export PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig LD_LIBRARY_PATH={self.prefix}/lib
            cc client.c $(pkg-config --cflags --libs tensord) && ./a.out {self.url}"""
        self.assertEqual(self.output_of("sh", "-c", script, cwd=self.folder).strip(), '{"status":"ok"}')

    def test_it_depends_on_its_libraries_but_not_on_cuda(self):
        depends = self.output_of("dpkg-deb", "--field", self.package, "Depends")
        for library in ["libmicrohttpd", "libopenblas", "libcurl"]:
            self.assertIn(library, depends)
        self.assertNotRegex(depends, "cuda|nvidia|cublas|nvrtc")

    def test_its_daemon_finds_its_own_cuda_module(self):
        if not (self.build / "lib/tensord/tensord-cuda.so").exists():
            self.skipTest("built without CUDA")
        command = [self.executable, "--device", "cuda:99", "--listen", "127.0.0.1:0"]
        done = subprocess.run(command, env=os.environ | {"LD_DEBUG": "files"}, capture_output=True, text=True)
        self.assertRegex(done.stderr, rf"needed by {re.escape(str(self.prefix))}/.*/tensord-cuda.so")
        dynamic = self.output_of("readelf", "--dynamic", self.prefix / "lib/tensord/tensord-cuda.so")
        self.assertRegex(dynamic, r"RUNPATH.*/usr/local/cuda/lib64")

    def test_an_installed_tree_has_the_same_files_and_can_be_moved(self):
        self.output_of("cmake", "--install", self.build, "--prefix", self.folder / "installed")
        moved = (self.folder / "installed").rename(self.folder / "moved elsewhere")
        files = [{path.relative_to(top) for path in top.rglob("*")} for top in (moved, self.prefix)]
        self.assertEqual(*files)
        self.assertIn(Path("lib/systemd/system/tensord.service"), files[0])
        for program in ["tensord", "tensorctl", "tensord-balancer"]:
            self.assertIn(f"Usage: {program}", self.output_of(moved / "bin" / program, "--help"))


if __name__ == "__main__":
    harness.main()
