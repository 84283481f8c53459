"""Jobs, through the package."""

import threading

import harness
import numpy as np
import tensord
from client_test import ClientTest

ENDLESS = "x = zeros([])\nwhile True:\n    x = x + 1\n    yield x"


class Jobs(ClientTest):
    def test_a_job_takes_what_a_run_takes(self):
        x = np.arange(3, dtype=np.int16)
        job = self.session.start_job("j", "y = x * name; z = y + 1", x=x, name=2, store="y", outputs="z")
        self.assert_same(job.result()["z"], x * 2 + 1)
        self.assert_same(self.session.get("y"), x * 2)
        self.assertEqual(self.session.job("j").status(), tensord.JobStatus("j", "done", None, None))
        self.assertEqual(list(job.follow()), [])

    def test_a_stored_program_starts_one(self):
        stored = self.session.put_program("twice", "y = x * 2", {"x": ("float32", [-1])})
        self.assertEqual(stored.start_job("j", x=np.ones(2, np.float32)).result()["y"].tolist(), [2, 2])

    def test_a_name_is_taken_until_its_job_is_deleted(self):
        jobs = [self.session.start_job(name, "1") for name in ("b", "a")]
        self.assertEqual([status.name for status in self.session.jobs()], ["b", "a"])
        with self.refused("conflict"):
            self.session.start_job("b", "2")
        jobs[0].delete()
        with self.refused("not_found"):
            jobs[0].result()
        self.assertEqual(self.session.start_job("b", "2").result(), {"result": 2})

    def test_following_ends_with_the_last_yield(self):
        job = self.session.start_job("j", "for i in range(2000):\n    yield i\ny = i")
        seen = [int(progress["i"]) for progress in job.follow(0.001)]
        self.assertEqual((seen[-1], seen), (1999, sorted(set(seen))))
        self.assertEqual(job.status().progress, {"i": 1999})

    def test_a_failure_is_in_the_status_and_is_raised(self):
        job = self.session.start_job("j", "i = 7\nyield i\nassert i < 0, 'no'")
        status, following = job.wait(), job.follow()
        self.assertEqual(
            (status.state, status.error.code, status.error.line), ("failed", "invalid_argument", 3)
        )
        self.assertEqual(next(following), {"i": 7})
        for fails in job.result, following.__next__:
            with self.refused("invalid_argument") as caught:
                fails()
            self.assertIn("assert i < 0", caught.exception.__notes__[0])

    def test_a_wait_that_ends_leaves_the_job_running(self):
        job = self.session.start_job("j", ENDLESS, store="x")
        following = job.follow(0.01)
        self.assertLess(next(following)["x"], next(following)["x"])
        self.assertRaisesRegex(TimeoutError, "still running", job.result, 0.02)
        self.assertEqual(job.wait(0.02).state, "running")
        job.delete()
        self.assertEqual((self.session.jobs(), self.session.tensors()), ([], {}))

    def test_a_wait_outlasts_the_clients_timeout(self):
        job = self.session.start_job("j", ENDLESS)
        impatient = self.enterContext(tensord.Client(self.url, timeout=2)).session(self.session.name)
        deletion = threading.Timer(2.2, job.delete)
        deletion.start()
        self.addCleanup(deletion.join)
        with self.refused("not_found"):
            impatient.job("j").result()


if __name__ == "__main__":
    harness.main()
