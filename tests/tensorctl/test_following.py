"""Streams and jobs."""

import itertools
import json
import signal
import time

import harness
import numpy as np
from command import CommandTest

JSON_LINES = "application/x-ndjson"
COUNT = "for i in range(2):\n    half = i / 2\n    yield i, half\ny = i * 10"
FAILING = "i = 7\nyield i\nassert i < 0, 'too far'\ny = 1"
ENDLESS = "x = zeros([])\nyield x\nwhile True:\n    x = x + 1"


def scalars(**values):
    return {name: {"dtype": "float32", "shape": [], "data": value} for name, value in values.items()}


def screen(shown):
    """The lines that a terminal is left with."""
    lines = []
    for frames in shown.split("\n"):
        line = ""
        for frame in frames.split("\r"):
            line = frame + line[len(frame) :]
        lines.append(line.rstrip())
    return lines


class Streams(CommandTest):
    def test_yields_come_before_the_outputs(self):
        self.use_session("streams")
        self.ok("programs", "put", "count", COUNT)
        for words in ["run", COUNT], ["call", "count"]:
            self.assertEqual(self.ok(*words), "i=0 half=0.0\ni=1 half=0.5\ny: int64 []\n10\n")
        self.assertEqual(self.ok("run", "v = arange(2)\nyield v"), "v: int64 [2]\n[0 1]\n")
        self.assertEqual(self.ok("run", COUNT, "--store", "y"), "i=0 half=0.0\ni=1 half=0.5\n")
        self.ok("run", COUNT, "--to", "y.json")
        self.assertEqual(json.loads((self.folder / "y.json").read_text())["y"]["data"], 10)

    def test_json_lines_lose_nothing(self):
        inputs = {
            "a": {"dtype": "uint64", "shape": [1], "data": [2**64 - 1]},
            "b": {"dtype": "float16", "shape": [3], "data": ["NaN", "-Infinity", 0.5]},
            "c": {"dtype": "bool", "shape": [2, 0], "data": [[], []]},
            "d": {"dtype": "int32", "shape": [200_000], "data": list(range(200_000))},
        }
        for name, tensor in inputs.items():
            (self.folder / name).write_text(json.dumps(tensor))
        lines = self.ok("run", "yield a, b, c, d\na", "--json", *(f"{name}=@{name}" for name in inputs))
        self.assertEqual(list(map(json.loads, lines.splitlines())), [inputs, {"result": inputs["a"]}])

    def test_a_yield_is_printed_at_once_and_ctrl_c_stores_nothing(self):
        self.use_session("stopped")
        process = self.start("run", ENDLESS, "--store", "x")
        self.assertEqual(process.stdout.readline(), b"x=0.0\n")
        process.send_signal(signal.SIGINT)
        self.ok("run", "y = 1", "--store", "y")  # it waits for the stream's turn to end
        self.assertEqual(list(json.loads(self.ok("tensors", "--json"))), ["y"])

    def test_an_error_in_mid_stream_fails_the_command(self):
        status, out, err = self.outcome("run", FAILING)
        self.assertEqual((status, out), (1, b"i=7\n"))
        self.assertRegex(err, r"invalid_argument at line 3.*too far.*\n 3 \| assert")
        self.fails(1, "run", FAILING, "--to", "y.json")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_how_a_stream_ends_sets_the_status(self):
        for wanted, ending in [
            (6, b'{"error":{"status":503,"code":"timeout","detail":"late"}}\n'),
            (3, b""),
            (3, b'{"done":{'),
            (7, b'{"other":{}}\n'),
            (7, b'{"yield":{"x":[1]}}\n'),
            (7, b'{"error":7}\n'),
        ]:
            with self.subTest(ending):
                body = b'{"yield":{}}\n' + ending
                self.use_stand_in(lambda request, body=body: request.reply(body, media_type=JSON_LINES))
                self.assertEqual(self.outcome("run", "1")[0], wanted)

    def test_a_load_counts_a_stream_by_its_last_line(self):
        failure = b'{"error":{"status":503,"code":"timeout","detail":"late"}}\n'
        endings = itertools.cycle([b'{"done":{}}\n', failure])
        self.use_stand_in(
            lambda request: request.reply(b'{"yield":{}}\n' + next(endings), media_type=JSON_LINES)
        )
        status, out, _ = self.outcome("load", "run", "1", "-d", 0.2, "-c", 1, "--json")
        report = json.loads(out)
        self.assertEqual((status, report["errors"]), (1, {"timeout": report["failed"]}))
        self.assertIn(report["failed"] - report["succeeded"], (0, 1))

    def test_a_terminal_has_a_bar_below_the_yields_until_the_end(self):
        program = "progress = 0.25\nyield progress\ny = 1"
        status, shown = self.on_terminal("run", program)
        self.assertRegex(shown, r"\rrun \[#{5} {15}\]  25% 0:\d\d  progress=0.25")
        self.assertEqual((status, screen(shown)), (0, ["progress=0.25", "y: int64 []", "1", ""]))
        self.assertNotIn("\rrun", self.on_terminal("run", program, "--quiet")[1])
        self.assertEqual(self.on_terminal("run", "1"), (0, "1\r\n"))


class Jobs(CommandTest):
    def test_a_job_is_started_followed_listed_and_deleted(self):
        self.use_session("jobs")
        self.assertEqual(self.ok("jobs", "start", "count", COUNT), "")
        self.assertIn("conflict", self.fails(1, "jobs", "start", "count", "1"))
        status, out, err = self.outcome("jobs", "follow", "count")
        self.assertEqual((status, out, err.splitlines()[-1]), (0, b"10\n", "i=1 half=0.5"))
        self.assertEqual(self.ok("jobs", "get", "count"), "done\ni=1 half=0.5\n")
        self.assertEqual(self.ok("jobs", "start", "plain", "x + 1", "x=1", "--follow"), "2\n")
        self.assertEqual(
            self.ok("jobs"), "NAME   STATE  LATEST\ncount  done   i=1 half=0.5\nplain  done   -\n"
        )
        self.assertEqual(json.loads(self.ok("jobs", "--json")), self.fetch("/v1/sessions/jobs/jobs"))
        self.ok("jobs", "delete", "count", "plain")
        for command in "get", "follow", "delete":
            self.fails(4, "jobs", command, "count")

    def test_a_stored_program_takes_a_file_and_gives_one(self):
        self.use_session("stored")
        np.save(self.folder / "x.npy", np.arange(3, dtype=np.int8))
        self.ok("programs", "put", "twice", "x * 2", "x=int8")
        start = ["jobs", "start", "j", "--stored", "twice", "x=@x.npy", "--no-batch"]
        self.fails(2, *start, "--to", "y.npy")
        self.fails(8, *start, "--follow", "--to", "no/y.npy")
        self.ok(*start, "--follow", "--to", "y.npy")
        self.assertEqual(np.load(self.folder / "y.npy").tolist(), [0, 2, 4])

    def test_a_failed_job_shows_its_error(self):
        self.use_session("failed")
        self.assertRegex(self.fails(1, "jobs", "start", "j", FAILING, "--follow"), r"too far.*\n 3 \| assert")
        self.assertRegex(self.ok("jobs"), r"j +failed +invalid_argument: .*too far")
        self.assertRegex(self.ok("jobs", "get", "j"), r"^failed\ni=7\ninvalid_argument: .*too far")

    def test_a_job_outlasts_its_follower(self):
        self.use_session("endless")
        self.ok("jobs", "start", "j", ENDLESS)
        self.assertIn("no_reply", self.fails(3, "jobs", "follow", "j", "--timeout", 0.3))
        self.assertRegex(self.ok("jobs", "get", "j"), "^running\n")

    def use_scripted_job(self):
        steps = [
            ("queued", None),
            *[("running", scalars(loss=2))] * 2,
            ("done", scalars(progress=0.5, loss=1)),
        ]
        reports = itertools.cycle(steps)

        def answer(request):
            if "/result" in request.path:
                return request.reply((2).to_bytes(8, "little") + b"{}")
            state, progress = next(reports)
            time.sleep(0.12)  # longer than a frame
            return request.reply({"name": "j", "state": state, "progress": progress, "error": None})

        self.use_stand_in(answer)
        return "jobs", "follow", "-s", "s", "j"

    def test_only_changes_get_a_line(self):
        follow = self.use_scripted_job()
        self.assertEqual(self.outcome(*follow), (0, b"", "loss=2.0\nprogress=0.5 loss=1.0\n"))
        self.ok(*follow, "--quiet")

    def test_a_terminal_gets_a_bar_that_fits_in_place_of_lines(self):
        follow = self.use_scripted_job()
        status, shown = self.on_terminal(*follow)
        self.assertRegex(shown, r"\rj \[ *#+ *\] 0:\d\d  loss=2.0")
        self.assertEqual((status, screen(shown)), (0, [""]))
        self.assertLess(max(map(len, self.on_terminal(*follow, columns=32)[1].split("\r"))), 32)


if __name__ == "__main__":
    harness.main()
