"""When tensord.array_api computes, what it keeps, and when it lets go."""

import concurrent.futures
import gc
import json
import os
import sys
import time
import urllib.request

import harness
import numpy as np
import tensord
import tensord.array_api as xp
from client_test import ClientTest

DATA = np.random.default_rng(0).normal(size=(512, 512))  # 2 MiB

SCRIPT = """
import os, sys, time, numpy as np, tensord, tensord.array_api as xp
kept = xp.asarray(np.ones(2000), device=tensord.Client().session("named"))
x = xp.arange(2000.0) + 1
assert float(xp.sum(x)) == 2001000 and x.device != kept.device
if not os.fork():
    assert float(xp.sum(x * 2 + kept)) == 4004000
    del x
    sys.exit()
assert os.wait()[1] == 0
time.sleep(1.5)  # past the session's TTL
print(float(xp.sum(x + kept)), len(tensord.Client().sessions()))
x.device.delete()  # as a restart would
print(xp.sum(xp.arange(4)))
"""


class Values(ClientTest):
    flags = ("--session-ttl", "1")

    def setUp(self):
        gc.collect()  # or deleting an earlier test's arrays could count among this one's requests
        self.client = self.enterContext(tensord.Client(self.url))
        self.session = self.enterContext(self.client.session(ttl_seconds=0))
        self.x = xp.asarray(DATA, device=self.session)

    def copies_held(self):
        return self.session.info()["bytes"] / DATA.nbytes

    def plans_made(self):
        with urllib.request.urlopen(f"{self.url}/metrics") as reply:
            return next(
                int(line.split()[1]) for line in reply if line.startswith(b"tensord_plan_cache_misses")
            )

    def test_work_waits_and_goes_as_one_request(self):
        with self.requests(0):
            total = xp.sum(xp.tanh(self.x[:, :9].T @ self.x) * 2 + xp.ones(512), axis=0)
            self.assertEqual((total.shape, total.dtype), ((512,), xp.float64))
        with self.requests(1):
            np.testing.assert_allclose(
                total, np.sum(np.tanh(DATA[:, :9].T @ DATA) * 2 + 1, axis=0), atol=1e-9
            )
            self.assertEqual(float(total[3]), np.asarray(total)[3])

    def test_what_has_a_name_is_computed_once_and_a_view_is_not_stored(self):
        y = xp.exp(self.x)
        view = y.T
        float(xp.sum(view + 1))
        self.assertEqual(self.copies_held(), 2)
        with self.requests(1) as bodies:
            self.assertAlmostEqual(float(xp.max(view)), np.exp(DATA).max())
        self.assertNotIn("exp", json.loads(bodies[0])["program"])

    def test_a_vector_is_walked_in_blocks(self):
        with self.requests(2):
            self.assertEqual(float(max(xp.reshape(self.x[:2], -1))), DATA[:2].max())

    def test_nothing_else_changes_an_array(self):
        source = DATA.copy()
        arrays = [xp.asarray(source), xp.asarray(source, device=self.session), self.x[:], self.x * 1]
        arrays.append(xp.asarray(self.session.put("w", source)))
        self.x.store("saved")
        source[:] = 0
        self.session.run("w[0] = 0", store="w")
        self.x[:][1] = 0
        self.assertTrue(xp.all(self.x[1] != 0))
        self.x[0] = 0
        with xp.default_device(self.session):
            for array in arrays:
                np.asarray(array + 0)[:] = 0
                self.assert_same(np.asarray(array + 0), DATA)
        self.assert_same(self.session.get("saved"), DATA)

    def test_memory_returns_with_the_last_reference(self):
        y = self.x + 1
        alias, total = y[:], xp.sum(y)
        float(total)
        del y
        self.assertEqual(self.copies_held(), 2)
        del alias
        self.assertEqual(self.copies_held(), 1)
        small = xp.asarray(DATA[:8], device=self.session)
        del small
        deadline = time.monotonic() + 30
        while self.copies_held() > 1 and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertEqual(self.copies_held(), 1)
        del self.x
        self.assertEqual(self.session.tensors(), {})

    def test_a_loop_makes_few_plans_and_no_longer_programs(self):
        def rounds(numbers):
            nonlocal y, total
            for n in numbers:
                y = y * (1 - 1 / (n + 2)) + self.x[n % 500]
                y[n % 512] = n
                total = total + y
                if n % 150 == 0:
                    float(y[0])

        y = total = xp.zeros(512, device=self.session)
        rounds(range(600))
        before = self.plans_made()
        rounds(range(600, 1800))
        self.assertLessEqual(self.plans_made() - before, 2)
        ours, self.x, y, total = np.asarray(total), DATA, np.zeros(512), 0
        rounds(range(1800))
        np.testing.assert_allclose(ours, total, atol=1e-6)

    def test_waiting_work_does_not_exhaust_a_limit(self):
        self.client.session(self.session.name, memory_limit=6 * DATA.nbytes)
        total = xp.zeros_like(self.x)
        for n in range(12):
            total += xp.asarray(DATA + n, device=self.session)
        np.testing.assert_allclose(total, 12 * DATA + 66)
        self.assert_same(np.asarray(xp.tile(self.x, (3, 1))), np.tile(DATA, (3, 1)))
        too_large = self.x[:20, None, :] - self.x
        self.assertAlmostEqual(float(xp.max(too_large)), (DATA[:20].max(axis=0) - DATA.min(axis=0)).max())

    def test_a_fault_spoils_only_what_depends_on_it(self):
        shared = self.x * 2
        good, bad = xp.max(shared), shared[xp.arange(510, 515)]
        del shared
        self.assertEqual(float(good), DATA.max() * 2)
        for _ in range(2):
            self.assertRaises(IndexError, np.asarray, bad)

    def test_more_steps_than_a_request_holds(self):
        rows = [xp.sum(self.x[n] * 2) for n in range(300)]
        np.testing.assert_allclose(xp.stack(rows), DATA[:300].sum(axis=1) * 2, atol=1e-9)

    def test_threads_share_arrays(self):
        shared = self.x[:64] * 2

        def work(n):
            y = shared
            for _ in range(10):
                y = y + n
                float(y[0, 0])
            return np.asarray(y)

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            for n, result in enumerate(pool.map(work, range(8))):
                np.testing.assert_allclose(result, DATA[:64] * 2 + 10 * n, atol=1e-12)

    def test_sessions_are_devices(self):
        other = self.enterContext(self.client.session())
        moved = (self.x + 1).to_device(other)
        self.assertEqual((moved.device, (xp.asarray(DATA) * 2 + moved).device), (other, other))
        self.assert_same(np.asarray(moved), DATA + 1)
        self.assertRaises(ValueError, xp.add, moved, self.x)
        self.assertRaises(ValueError, xp.zeros, 1, device="cpu")

    def test_a_process_keeps_its_arrays_through_a_fork_and_leaves_nothing(self):
        os.environ["TENSORD_URL"] = self.url
        self.addCleanup(os.environ.pop, "TENSORD_URL")
        self.assertEqual(self.output_of(sys.executable, "-c", SCRIPT), "2003000.0 3\n6\n")
        self.assertEqual(len(self.client.sessions()), 2)
        self.assertEqual(self.client.session("named").tensors(), {})
        self.client.session("named").delete()


if __name__ == "__main__":
    harness.main()
