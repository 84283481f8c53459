"""What a load test reports is what happened. Times are only bounded from below, by waits that we impose."""

import itertools
import json
import signal
import threading
import time

import harness
import numpy as np
from command import CommandTest


class Load(CommandTest):
    def report(self, *words, status=0):
        got, out, err = self.outcome("load", *words, "--json")
        self.assertEqual((got, err), (status, ""), out)
        return json.loads(out)

    def use_numbered_stand_in(self, answer):
        """Request 0 is the one that comes before the test."""
        numbers = itertools.count()
        self.use_stand_in(lambda request: answer(request, next(numbers)))

    def test_the_daemon_ran_as_many_as_are_reported(self):
        self.use_session("load")
        np.save(self.folder / "one.npy", np.int64(1))
        self.ok("programs", "put", "count", "n += one", "one=int64", "--store", "n")
        for words in (
            ["run", "n += 1", "--store", "n", "-c", 5, "-t", 2],
            ["op", "add", "x=n", "y=1", "--store", "n"],
            ["call", "count", "one=@one.npy", "--rate", 100, "-t", 3, "--format", "safetensors"],
        ):
            with self.subTest(words):
                self.ok("put", "n", "-", "--dtype", "int64", stdin=b"0")
                report = self.report(*words, "-d", 0.3)
                self.assertEqual(int(self.ok("get", "n")), report["succeeded"] + 1)
                self.assertGreaterEqual(report["seconds"], 0.3)
                self.assertAlmostEqual(report["rate"] * report["seconds"] / report["succeeded"], 1, places=4)
                self.assertEqual(report["mean_batch_size"], 1)
        self.assertEqual(report["succeeded"], 30)

    def test_a_closed_loop_keeps_that_many_connections_busy(self):
        together, ports = threading.Barrier(5), set()

        def answer(request, number):
            if number:
                ports.add(request.client_address)
            if 1 <= number <= 5:
                together.wait(30)
            request.reply({})

        self.use_numbered_stand_in(answer)
        self.assertIsNone(self.report("run", "1", "-d", 0.3, "-c", 5, "-t", 2)["mean_batch_size"])
        self.assertEqual(len(ports), 5)

    def test_errors_batch_sizes_and_percentiles(self):
        def answer(request, number):
            if number % 10 == 1:
                request.reply({"code": "overloaded", "detail": "full"}, 503)
            elif number == 2:
                request.reply(b"<html>", 502)
            elif number == 3:
                request.reply(b"{", length=2, batch_size=1000)
            else:
                time.sleep(0.3 if number in (4, 5) else 0)
                request.reply({}, batch_size=46 if number == 6 else 4)

        self.use_numbered_stand_in(answer)
        report = self.report("run", "1", "-d", 0.5, "-r", 100, status=1)
        self.assertEqual(report["errors"], {"overloaded": 5, "bad_reply": 1, "connection_failed": 1})
        self.assertEqual((report["succeeded"], report["failed"], report["unfinished"]), (43, 7, 0))
        self.assertAlmostEqual(report["mean_batch_size"], (42 * 4 + 46) / 43, places=5)
        latency = report["latency_ms"]
        self.assertGreaterEqual(latency["p99"], 300)
        self.assertGreaterEqual(latency["mean"], 2 * 300 / 50)
        self.assertTrue(0 < latency["p50"] <= latency["p90"] < latency["p99"] == latency["max"], latency)

    def test_an_open_loop_charges_a_stall_to_all_who_waited(self):
        for duration, least_median in [(1, 290), (0.4, 590)]:
            self.use_numbered_stand_in(lambda request, n: (time.sleep(0.8 * (n == 1)), request.reply({})))
            report = json.loads(
                self.outcome("load", "run", "1", "-d", duration, "-r", 100, "-c", 1, "--json")[1]
            )
            self.assertEqual(report["succeeded"] + report["unfinished"], duration * 100)
            self.assertGreaterEqual(report["latency_ms"]["p50"], least_median)
        self.assertEqual(report["unfinished"], 39)

    def test_a_rate_beyond_reach_is_counted_and_not_queued(self):
        report = self.report("op", "relu", "x=1", "-d", 0.25, "-r", "1e9", "-c", 3, "-t", 3, status=1)
        self.assertEqual(report["succeeded"] + report["unfinished"], 250_000_000)

    def test_a_request_with_no_reply_times_out(self):
        over = self.event()
        self.use_numbered_stand_in(lambda request, number: over.wait() if number else request.reply({}))
        status, out, _ = self.outcome("load", "run", "1", "-d", 0.1, "-c", 2, "--timeout", 1)
        self.assertEqual(status, 1)
        self.assertRegex(out.decode(), r"\nfailed +2\n +2 no_reply\n$")

    def test_ctrl_c_prints_the_figures_so_far(self):
        stuck, over = self.event(), self.event()
        self.use_numbered_stand_in(
            lambda request, n: request.reply({}) if n <= 20 else (stuck.set(), over.wait())
        )
        process = self.start("load", "run", "1", "-d", 50, "-c", 1)
        self.assertTrue(stuck.wait(30))
        process.send_signal(signal.SIGINT)
        self.assertRegex(
            process.stdout.read().decode(), r"(?s)interrupted\nsucceeded +20\n.*unfinished +1\n$"
        )
        self.assertEqual(process.wait(), 130)

    def test_mistakes_stop_it_before_it_starts(self):
        self.assertIn("| ^", self.fails(1, "load", "run", "nope(1)"))
        self.fails(3, "load", "run", "1", "--url", self.dead_url())
        for flags in ("-d 0", "-d 1m", "-d nan", "-r 0", "-c 0", "-c 1.5", "-c 2 -t 3"):
            self.fails(2, "load", "run", "1", *flags.split())


if __name__ == "__main__":
    harness.main()
