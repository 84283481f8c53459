"""Sessions, put and get."""

import io
import json
import os
import resource
import signal
import stat

import harness
import numpy as np
import safetensors.numpy
from command import CommandTest

LARGE = np.random.default_rng(1).normal(size=(1500, 1000)).astype(np.float32)


class Files(CommandTest):
    def setUp(self):
        super().setUp()
        self.use_session("files")
        self.kept = self.folder / "kept.npy"
        self.kept.write_bytes(b"precious")

    def assert_nothing_changed(self):
        self.assertEqual(os.listdir(self.folder), ["kept.npy"])
        self.assertEqual(self.kept.read_bytes(), b"precious")

    def test_csv(self):
        sheet, copy = self.folder / "sheet.csv", self.folder / "copy.csv"
        sheet.write_text("2023;2024\n1,5;2\n")
        self.ok("put", "m", str(sheet), "--skip", "1")
        self.ok("get", "m", str(copy))
        self.assertEqual(copy.read_text(), "1.5,2.0\n")
        self.assertIn("3.5", self.ok("run", "sum(x)", f"x=@{copy}"))

    def test_sessions(self):
        name = self.ok("sessions", "create", "--ttl", "90", "--memory-limit", "1.5KiB").strip()
        made = self.fetch(f"/v1/sessions/{name}")
        self.assertEqual((made["ttl_seconds"], made["memory_limit"]), (90, 1536))
        self.assertRegex(self.ok("sessions"), rf"\n{name} +0 +0 +0 B +90 s\n")
        self.assertEqual(json.loads(self.ok("sessions", "list", "--json")), self.fetch("/v1/sessions"))
        self.assertIn("out_of_memory", self.fails(7, "run", "x = ones([9999])", "--store", "x", "-s", name))
        self.assertIn("--state-dir", self.fails(1, "sessions", "save", name))
        self.assertIn("8GiB", self.fails(2, "sessions", "create", "--memory-limit", "1GB"))
        self.assertIn("absent", self.fails(4, "sessions", "delete", "absent", name))
        self.assertEqual([session["name"] for session in self.fetch("/v1/sessions")["sessions"]], ["files"])

    def test_a_base_is_set_listed_and_removed(self):
        self.ok("put", "w", "-", stdin=b"[1, 2]")
        name = self.ok("sessions", "create", "--base", "files").strip()
        self.addCleanup(self.ok, "sessions", "delete", name)
        self.assertEqual(self.ok("sessions", "create", name, "--ttl", "90"), f"{name}\n")
        self.assertEqual(self.ok("get", "-s", name, "w"), "[1. 2.]\n")
        self.assertRegex(self.ok("sessions"), r"TTL +BASE\nfiles .* none\nfiles:\w+ .* 90 s +files\n")
        self.assertIn("conflict", self.fails(1, "sessions", "delete", "files"))
        self.assertIn("--base", self.fails(2, "sessions", "create", name, "--base", 'a"b'))
        self.ok("sessions", "create", name, "--base", "")
        self.fails(4, "get", "-s", name, "w")

    def test_a_sessions_warning_goes_to_stderr(self):
        lost = {"name": "s", "warning": "not \x1bloaded"}
        self.use_stand_in(lambda request: request.reply(lost | {"sessions": [], "unrestored": [lost]}))
        for words, out in [(["create", "s"], b"s\n"), (["list"], b"NAME")]:
            status, printed, err = self.outcome("sessions", *words)
            self.assertEqual((status, printed[: len(out)]), (0, out))
            self.assertRegex(err, r"^tensorctl: warning: s: not \\\w+loaded\n$")

    def test_an_odd_name_reaches_nothing_else(self):
        self.ok("put", "a/../b", "-", stdin=b"[1]")
        self.assertEqual(list(json.loads(self.ok("tensors", "--json"))), ["a/../b"])
        for status, name in [(1, ".."), (1, "a?b"), (2, "")]:
            self.fails(status, "tensors", "delete", name)
        self.assertEqual(self.ok("get", "a/../b"), "[1.]\n")

    def test_each_format_goes_up_and_down_by_file_and_by_pipe(self):
        x = LARGE[:300]
        np.save(self.folder / "x.npy", x)
        self.ok("put", "x", "x.npy")
        for ending, load, flags in [
            ("npy", lambda data: np.load(io.BytesIO(data)), []),
            ("safetensors", lambda data: safetensors.numpy.load(data)["x"], []),
            ("json", lambda data: np.array(json.loads(data)["data"], np.float32), []),
            (
                "raw",
                lambda data: np.frombuffer(data, "f4").reshape(x.shape),
                ["--dtype=float32", "--shape=300, 1000"],
            ),
        ]:
            with self.subTest(ending):
                self.ok("get", "x", f"a copy.{ending}")
                data = (self.folder / f"a copy.{ending}").read_bytes()
                np.testing.assert_array_equal(load(data), x)
                self.assertEqual(self.bytes_of("get", "x", "-", "--format", ending), data)
                for name, source in [(f"{ending}.file", f"a copy.{ending}"), (f"{ending}.pipe", "-")]:
                    self.ok("put", name, source, *flags, stdin=data)
                    self.assertEqual(self.bytes_of("get", name, "-", "--format", "raw"), x.tobytes())

    def write_shards(self, *files):
        """Each holds one tensor, so that taking a file for a name would succeed."""
        for i, file in enumerate(files):
            safetensors.numpy.save_file({f"t{i}": np.full(2, i, np.float32)}, self.folder / file)

    def take_tensors(self):
        """The session's dtypes by name. It is then emptied."""
        held = json.loads(self.ok("tensors", "--json"))
        if held:
            self.ok("tensors", "delete", *held)
        return {name: about["dtype"] for name, about in held.items()}

    def test_several_bundles_all_go_up(self):
        for files in [
            ["a.safetensors", "b.safetensors"],
            ["a b.SAFETENSORS", "./b.bin"],
            ["shard-1", "shard-2"],
            [f"model-{i}-of-5.safetensors" for i in range(5)],
        ]:
            with self.subTest(files):
                self.write_shards(*files)
                self.ok("put", *files, "--as", "float16")
                self.assertEqual(self.take_tensors(), {f"t{i}": "float16" for i in range(len(files))})

    def test_npz_files_go_to_the_route_for_bundles(self):
        seen = []
        self.use_stand_in(lambda request: (seen.append((request.path, request.body)), request.reply({})))
        files = [self.folder / "a.npz", self.folder / "b.npz"]
        np.savez(files[0], a=[1])
        np.savez_compressed(files[1], b=[2])
        self.ok("put", *files)
        self.assertEqual(seen, [("/v1/sessions/files/tensors", file.read_bytes()) for file in files])

    def test_the_ending_npz_asks_for_that_format(self):
        self.use_stand_in(lambda request: request.reply(request.path.encode()))
        self.ok("get", "--all", "all.npz")
        self.assertEqual((self.folder / "all.npz").read_text(), "/v1/sessions/files/tensors?format=npz")

    def test_a_name_stays_a_name_beside_a_file_so_called(self):
        self.write_shards("one.safetensors", "w")
        (self.folder / "folder.npz").mkdir()
        data = (self.folder / "one.safetensors").read_bytes()
        for name, file in [
            ("w", "one.safetensors"),
            ("folder.npz", "one.safetensors"),
            ("one.safetensors", "one.safetensors"),
            ("kept.npy", "-"),
        ]:
            self.ok("put", name, file, stdin=data)
            self.assertEqual(list(self.take_tensors()), [name])
        status, _, err = self.outcome("put", "absent.safetensors", "one.safetensors")
        self.assertEqual((status, list(self.take_tensors())), (0, ["absent.safetensors"]))
        self.assertIn("no file absent.safetensors", err)

    def test_a_bad_shard_is_named(self):
        self.write_shards("a.safetensors", "b.safetensors")
        np.save(self.folder / "x.npy", [1])
        (self.folder / "cut.safetensors").write_bytes((self.folder / "b.safetensors").read_bytes()[:-1])
        for status, cause, stored, *words in [
            (8, "cannot read absent", [], "a.safetensors", "b.safetensors", "absent"),
            (1, "x.npy is not a bundle", [], "a.safetensors", "x.npy"),
            (2, "one tensor", [], "a.safetensors", "b.safetensors", "x.npy", "--dtype=int8"),
            (1, "cut.safetensors, with 1 of 3", ["t0"], "a.safetensors", "cut.safetensors", "b.safetensors"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.fails(status, "put", *words))
                self.assertEqual(list(self.take_tensors()), stored)

    def test_mistakes_change_no_file(self):
        self.ok("put", "x", "-", stdin=b"[1]")
        for status, cause, *words in [
            (4, "no tensor 'y'", "get", "y", "kept.npy"),
            (4, "no tensor 'y'", "get", "y", "new.npy"),
            (1, "format must be", "get", "x", "kept.npy", "--format", "npy&as=x"),
            (1, "syntax_error", "run", "1 +", "--to", "kept.npy"),
            (2, "give --format", "get", "x", "x.txt"),
            (2, "not as json", "get", "--all", "all.json"),
            (3, "is tensord running", "get", "x", "kept.npy", "--url", self.dead_url()),
            (8, "No such file", "get", "x", "absent/x.npy"),
            (8, "No space left", "get", "x", "/dev/full", "--format", "npy"),
            (8, "Is a directory", "put", "x", "."),
            (1, "invalid_request", "put", "x", "kept.npy"),
            (1, "empty", "put", "x", "-"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.fails(status, *words))
                self.assert_nothing_changed()
        self.assertEqual(self.ok("get", "x"), "[1.]\n")

    def test_a_full_disk_leaves_the_old_file(self):
        self.ok("run", "x = ones([100000])", "--store", "x")
        limit = resource.RLIMIT_FSIZE, (4096, 4096)
        process = self.start("get", "x", "kept.npy", preexec_fn=lambda: resource.setrlimit(*limit))
        self.assertEqual(process.wait(), 8)
        self.assert_nothing_changed()

    def test_a_broken_download_leaves_the_old_file(self):
        self.use_stand_in(lambda request: request.reply(b"x" * 100_000, length=200_000))
        self.assertIn("connection_failed", self.fails(3, "get", "x", "kept.npy"))
        self.assert_nothing_changed()

    def test_ctrl_c_leaves_the_old_file(self):
        began, over = self.event(), self.event()
        self.use_stand_in(
            lambda request: (request.reply(b"x" * 100_000, length=200_000), began.set(), over.wait())
        )
        process = self.start(
            "get", "x", "kept.npy", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        self.assertTrue(began.wait(30))
        self.assertEqual(len(os.listdir(self.folder)), 2)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assert_nothing_changed()

    def test_a_replaced_file_keeps_its_mode_and_its_links(self):
        self.kept.chmod(0o640)
        (self.folder / "link.npy").symlink_to("kept.npy")
        self.ok("run", "arange(2)", "--to", "link.npy")
        self.assertEqual(np.load(self.kept).tolist(), [0, 1])
        self.assertEqual(stat.S_IMODE(self.kept.stat().st_mode), 0o640)

    def test_a_terminal_gets_a_progress_bar_that_fits(self):
        np.save(self.folder / "x.npy", LARGE)
        for words in (["put", "x", "x.npy"], ["get", "x", "copy.npy"]):
            status, shown = self.on_terminal(*words)
            self.assertEqual(status, 0)
            self.assertRegex(shown, r"^\rx \[[# ]+\] +\d+% .*\rx \[#+\] 100% +5\.7 MiB .*B/s *\r\n$")
            self.assertEqual(self.on_terminal(*words, "--quiet"), (0, ""))
            for columns in (10, 40, 60):
                frames = self.on_terminal(*words, columns=columns)[1].splitlines()
                self.assertIn(max(map(len, frames)), range(1, columns))
        np.testing.assert_array_equal(np.load(self.folder / "copy.npy"), LARGE)

    def test_a_terminal_gets_no_file_and_no_bar_for_a_trifle(self):
        self.ok("put", "x", "-", stdin=b"[1]")
        self.assertEqual(self.on_terminal("get", "x"), (0, "[1.]\r\n"))
        status, shown = self.on_terminal("get", "x", "-", "--format", "npy")
        self.assertEqual(status, 2)
        self.assertIn("garble", shown)


if __name__ == "__main__":
    harness.main()
