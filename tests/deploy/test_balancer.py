"""Several daemons behind docker/balancer act as one, and never answer for each other's sessions."""

import collections
import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import numpy as np
import tensord
from fleet import BALANCER, Fleet, call, wait_until

NAMES = [f"s{i}" for i in range(12)]
OWNERS = [0, 2, 1, 1, 1, 1, 2, 2, 2, 0, 2, 2]  # among three daemons; saved sessions rely on these
SCALE = {"program": "y = w * x", "inputs": {"x": {"dtype": "float32", "shape": [1]}}}
RELU = ("POST", "/v1/ops/relu", {"x": [-1, 2]})


def fill(fleet, **headers):
    """Gives each session a tensor that holds its own number, and a program."""
    for number, name in enumerate(NAMES):
        for path, body in [("", None), ("/tensors/w", [number]), ("/programs/p", SCALE)]:
            reply = fleet.call("PUT", f"/v1/sessions/{name}{path}", body, **headers)
            assert reply.status == 201, reply


def run_program(fleet, name, **headers):
    return fleet.call("POST", f"/v1/sessions/{name}/programs/p/run", {"inputs": {"x": [2]}}, **headers)


def peak_memory(process):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) << 10


class Routing(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.fleet = cls.enterClassContext(Fleet(3, "--session-ttl", "777"))
        fill(cls.fleet)

    def test_names_keep_the_daemons_that_saved_sessions_are_on(self):
        self.assertEqual([self.fleet.holders(name) for name in NAMES], [[n] for n in OWNERS])

    def test_every_spelling_of_a_name_reaches_its_daemon(self):
        for name, owner in zip(NAMES, OWNERS, strict=True):
            escaped = "%73" + name[1:]
            for path in [
                f"/v1/sessions/{name}",
                f"/v1/sessions/{name}/",
                f"/v1/sessions/{name}?",
                f"/v1/sessions/{escaped}/tensors/w?format=npy",
                f"/v2/models/{name}.p",
                f"/v2/models/{name}.p/versions/1/ready",
                f"/v2/models/{escaped}%2Ep/config",
            ]:
                with self.subTest(path):
                    reply = self.fleet.call("GET", path)
                    self.assertEqual((reply.status, reply.daemon), (200, owner))

    def test_names_are_shared_evenly(self):
        shares = collections.Counter(self.fleet.call("GET", f"/v1/sessions/u{i}").daemon for i in range(600))
        self.assertEqual(shares.keys(), {0, 1, 2})
        self.assertGreater(min(shares.values()), 160)

    def test_bad_names_get_the_daemons_own_errors(self):
        for path in [
            "/v1/sessions/%zz",
            "/v1/sessions/a%00",
            "/v1/sessions//run",
            "/v1/sessions/:a",
            "/v2/models/.p",
            "/v2/models/a",
        ]:
            with self.subTest(path):
                direct = call(self.fleet.addresses[0], "GET", path)
                self.assertGreaterEqual(direct.status, 400)
                self.assertEqual(self.fleet.call("GET", path).json, direct.json)

    def test_calls_without_a_session_are_spread(self):
        instances = {self.fleet.call("GET", "/v1/info").json["instance"] for _ in range(30)}
        self.assertEqual(len(instances), 3)

    def test_a_header_chooses_the_daemon(self):
        for number, address in enumerate(self.fleet.addresses):
            chosen = self.fleet.call("GET", "/v1/info", Tensord_Daemon=str(number))
            self.assertEqual(chosen.json["instance"], call(address, "GET", "/v1/info").json["instance"])
        for wrong in ["3", "-1", "first", "0, 1"]:
            self.assertEqual(
                self.fleet.call("GET", "/", Tensord_Daemon=wrong).json["code"], "invalid_request"
            )

    def test_a_random_name_is_on_its_own_daemon_and_leaves_no_other_behind(self):
        def create(settings):
            return self.fleet.call("POST", "/v1/sessions/" if settings else "/v1/sessions", settings)

        asked = [None, {"memory_limit": 4096}, {"ttl_seconds": 500}] * 10
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(create, asked))
        listed = [session["name"] for session in self.fleet.call("GET", "/v1/sessions").json["sessions"]]
        for reply in replies:
            self.addCleanup(self.fleet.call, "DELETE", reply.headers["Location"])
        self.assertCountEqual(listed, NAMES + [reply.json["name"] for reply in replies])
        for settings, reply in zip(asked, replies, strict=True):
            self.assertEqual(reply.status, 201)
            self.assertEqual(self.fleet.call("GET", reply.headers["Location"]).json, reply.json)
            self.assertEqual(reply.json, reply.json | {"ttl_seconds": 777} | (settings or {}))

    def test_sessions_live_with_their_base(self):
        for number, (name, owner) in enumerate(zip(NAMES, OWNERS, strict=True)):
            settings = json.dumps({"ttl_seconds": 60, "base": f"{name}:a:b"})
            replies = [
                self.fleet.call("PUT", f"/v1/sessions/{name}%3Aa:b", {"base": name}),
                self.fleet.call("POST", "/v1/sessions", settings),
                self.fleet.call("POST", "/v1/sessions", {"base": [name]}),
                self.fleet.call("POST", "/v1/sessions", settings.encode("utf-8-sig")),
                self.fleet.call("POST", "/v1/sessions/", iter([settings.encode()]), Expect="100-continue"),
            ]
            for reply in replies:
                self.assertEqual((reply.status, reply.daemon), (201, owner))
                self.addCleanup(self.fleet.call, "DELETE", reply.headers["Location"])
                self.assertEqual(run_program(self.fleet, reply.json["name"]).json["y"]["data"], [2 * number])
                self.assertEqual(self.fleet.call("GET", f"/v2/models/{reply.json['name']}.p").status, 200)

    def test_bad_settings_get_the_daemons_own_errors(self):
        for body, code in [
            ({"ttl": 1}, "invalid_argument"),
            *[({"base": base}, "invalid_argument") for base in ["absent", "", ":", 7, ["s0", "s1"]]],
            (b'{"base": "s0', "invalid_request"),
            (b" " * 100_000, "too_large"),
        ]:
            self.assertEqual(self.fleet.call("POST", "/v1/sessions", body).json["code"], code)

    def test_lists_cover_all_daemons(self):
        models = self.fleet.call("POST", "/v2/repository/index", {}).json
        self.assertCountEqual([model["name"] for model in models], [f"{name}.p" for name in NAMES])
        one = self.fleet.call("GET", "/v1/sessions", Tensord_Daemon="1").json
        self.assertEqual(one, call(self.fleet.addresses[1], "GET", "/v1/sessions").json)

    def test_a_list_may_be_longer_than_the_balancers_buffers(self):
        names = [f"{number:064}" for number in range(900)]
        with Fleet(3) as fleet:
            for name in names:
                fleet.call("PUT", f"/v1/sessions/{name}")
            listed = fleet.call("GET", "/v1/sessions").json["sessions"]
        self.assertCountEqual([session["name"] for session in listed], names)

    def test_the_python_package_works_through_it(self):
        with tensord.Client(self.fleet.address) as client:
            for number in range(8):
                with client.session() as session:
                    session.put("w", np.array([number], np.float32))
                    self.assertEqual(session.get("w").tolist(), [number])
            self.assertCountEqual([session["name"] for session in client.sessions()], NAMES)

    def test_a_stream_passes_line_by_line_and_ends_with_its_client(self):
        def is_running():
            metrics = call(self.fleet.addresses[OWNERS[1]], "GET", "/metrics").body.decode()
            return '/run",status="499"} 1' not in metrics

        with contextlib.closing(http.client.HTTPConnection(self.fleet.address, timeout=120)) as connection:
            connection.request("POST", "/v1/sessions/s1/run", "yield w\nwhile w > 0:\n w += 1")
            with connection.getresponse() as reply:
                self.assertEqual(json.loads(reply.readline())["yield"]["w"]["data"], [1])
                self.assertTrue(is_running())
        wait_until(lambda: not is_running(), "the program stops")

    def test_a_job_lives_with_its_session(self):
        for number, name in enumerate(NAMES[:3]):
            path = f"/v1/sessions/{name}/jobs/j"
            started = self.fleet.call("PUT", path, {"stored": "p", "inputs": {"x": [2]}})
            self.assertEqual((started.status, started.daemon), (202, OWNERS[number]))
            self.assertEqual(
                self.fleet.call("GET", f"{path}/result?wait=100").json["y"]["data"], [2 * number]
            )

    def test_foreign_pages_and_hosts_are_refused(self):
        for request in [RELU, ("POST", "/v1/sessions"), ("GET", "/v1/sessions"), ("GET", "/v1/sessions/s0")]:
            for headers in [{"Origin": "http://other.example"}, {"Host": "rebound.example"}]:
                with self.subTest(request=request, headers=headers):
                    self.assertEqual(self.fleet.call(*request, **headers).json["code"], "forbidden")
        own = self.fleet.call("GET", "/v1/sessions", Origin=f"http://{self.fleet.address}")
        self.assertEqual(own.status, 200)

    def test_a_second_balancer_cannot_share_the_port(self):
        command = [BALANCER, "--listen", self.fleet.address, self.fleet.addresses[0]]
        second = subprocess.run(command, capture_output=True, text=True, timeout=30)
        self.assertIn("Address already in use", second.stderr)

    def test_a_gigabyte_streams_through(self):
        self.fleet.call("PUT", "/v1/sessions/big")
        self.addCleanup(self.fleet.call, "DELETE", "/v1/sessions/big")
        rows = (bytes([row % 251]) * (1 << 20) for row in range(1024))
        path = "/v1/sessions/big/tensors/x?dtype=uint8&shape=1024,1048576"
        self.assertEqual(self.fleet.call("PUT", path, rows, Content_Length=str(1 << 30)).status, 201)
        ends = self.fleet.call("POST", "/v1/sessions/big/run", "x[:, ::1048575]").json["result"]["data"]
        self.assertEqual(ends, [[row % 251] * 2 for row in range(1024)])
        self.assertLess(peak_memory(self.fleet.balancer), 128 << 20)


class Restarts(unittest.TestCase):
    def setUp(self):
        self.fleet = self.enterContext(Fleet(3))
        fill(self.fleet)

    def assert_unavailable(self, reply):
        self.assertEqual((reply.status, reply.json["code"]), (503, "unavailable"))
        self.assertEqual(reply.headers["Content-Type"], "application/problem+json")
        self.assertEqual(reply.headers["Retry-After"], "1")

    def check_without_daemon_1(self):
        for number, (name, owner) in enumerate(zip(NAMES, OWNERS, strict=True)):
            if owner == 1:
                self.assert_unavailable(self.fleet.call("PUT", f"/v1/sessions/{name}"))
                self.assert_unavailable(self.fleet.call("GET", f"/v2/models/{name}.p/ready"))
                self.assertEqual(self.fleet.holders(name), [])
            else:
                self.assertEqual(run_program(self.fleet, name).json["y"]["data"], [2 * number])
        self.assertEqual({self.fleet.call(*RELU).status for _ in range(12)}, {200})
        self.assert_unavailable(self.fleet.call("GET", "/v1/sessions"))
        created = self.fleet.call("POST", "/v1/sessions")
        self.assertEqual(self.fleet.call("DELETE", created.headers["Location"]).status, 204)

    def wait_until_daemon_1_is_seen_down(self):
        wait_until(lambda: "owner/1 is DOWN" in self.fleet.log.read_text(), "the health check fails")

    def test_a_restarting_daemons_sessions_wait_for_it(self):
        self.fleet.stop(1)
        self.check_without_daemon_1()
        self.wait_until_daemon_1_is_seen_down()
        self.check_without_daemon_1()
        self.fleet.balance(*self.fleet.addresses)
        self.wait_until_daemon_1_is_seen_down()
        self.check_without_daemon_1()

        self.fleet.start(1)
        wait_until(lambda: self.fleet.reaches(1), "the daemon is back")
        for number, (name, owner) in enumerate(zip(NAMES, OWNERS, strict=True)):
            self.assertEqual(run_program(self.fleet, name).json["y"]["data"], [2 * number])
            self.assertEqual(self.fleet.holders(name), [owner])

    def test_saves_that_did_not_load_are_listed_apart(self):
        for number in range(2):
            self.fleet.stop(number)
            Path(self.fleet.folder, str(number), "default", f"lost{number}.safetensors").write_text("damaged")
            self.fleet.start(number)
        self.fleet.balance(*self.fleet.addresses)
        listed = self.fleet.call("GET", "/v1/sessions").json
        self.assertCountEqual([session["name"] for session in listed["sessions"]], NAMES)
        self.assertEqual([save["name"] for save in listed["unrestored"]], ["lost0", "lost1"])

    def test_with_no_daemon_every_route_is_unavailable(self):
        for number in range(3):
            self.fleet.stop(number)
        for request in [("GET", "/v1/sessions"), ("GET", "/v1/sessions/s0"), ("POST", "/v1/sessions"), RELU]:
            self.assert_unavailable(self.fleet.call(*request))


class Keys(unittest.TestCase):
    KEY = "key-of-search"

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        keys = Path(self.folder, "keys")
        keys.write_text(f"search:{self.KEY}\nranking:key-of-ranking\n")
        self.fleet = self.enterContext(Fleet(3, "--keys-file", str(keys)))
        self.key = {"Authorization": f"Bearer {self.KEY}"}

    def sessions(self):
        listed = self.fleet.call("GET", "/v1/sessions", **self.key).json["sessions"]
        return {session["name"]: session for session in listed}

    def test_tenants_stay_apart(self):
        for method in ["GET", "POST"]:
            self.assertEqual(self.fleet.call(method, "/v1/sessions").json["code"], "unauthorized")
        created = self.fleet.call("POST", "/v1/sessions", **self.key).json
        self.assertEqual(self.sessions(), {created["name"]: created})
        other = self.fleet.call("GET", "/v1/sessions", Authorization="Bearer key-of-ranking")
        self.assertEqual(other.json, {"sessions": []})

    def move_as_the_manual_says(self, daemons):
        page = (harness.ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
        script = re.search(r"^## Moving sessions$.*?^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
        variables = {"URL": f"http://{self.fleet.address}", "KEY": self.KEY, "DAEMONS": str(daemons)}
        return subprocess.run(
            ["sh", "-c", script], cwd=self.folder, env=os.environ | variables, capture_output=True, text=True
        )

    def check_move(self, before):
        moved = self.move_as_the_manual_says(3)
        self.assertEqual(moved.returncode, 0, moved.stderr)
        self.assertEqual(self.sessions(), before)
        for name in before:
            reply = self.fleet.call("GET", f"/v1/sessions/{name}", **self.key)
            self.assertEqual(self.fleet.holders(name, **self.key), [reply.daemon])
        for number, name in enumerate(NAMES):
            self.assertEqual(run_program(self.fleet, name, **self.key).json["y"]["data"], [2 * number])
        return moved.stdout.split()

    def test_the_manuals_commands_move_sessions_to_a_new_daemon_and_off_it(self):
        self.fleet.balance(*self.fleet.addresses[:2])
        fill(self.fleet, **self.key)
        for name in NAMES:
            settings = {"ttl_seconds": 900, "memory_limit": 1 << 20}
            self.fleet.call("PUT", f"/v1/sessions/{name}", settings, **self.key)
        self.fleet.call("PUT", "/v1/sessions/a", **self.key)  # empty, and the third daemon's
        for name, base in [("a:v1", None), ("a:prod", "a:v1"), ("a", "a:prod"), ("s0:user", "s0")]:
            self.fleet.call("PUT", f"/v1/sessions/{name}", {"base": base}, **self.key)
        before = self.sessions()
        share = ["a", "a:v1", "a:prod"] + [
            name for name, owner in zip(NAMES, OWNERS, strict=True) if owner == 2
        ]

        self.fleet.balance(*self.fleet.addresses)
        self.assertCountEqual(self.check_move(before), share)
        self.fleet.balance("--owners", "2", *self.fleet.addresses)
        self.assertCountEqual(self.check_move(before), share)
        saves = Path(self.fleet.folder).glob("[01]/search/*.safetensors")
        self.assertCountEqual([save.stem for save in saves], share)

    def test_the_manuals_commands_stop_at_a_namesake(self):
        self.fleet.call("PUT", "/v1/sessions/a", Tensord_Daemon="0", **self.key)
        self.fleet.call("PUT", "/v1/sessions/a", **self.key)
        self.assertNotEqual(self.move_as_the_manual_says(3).returncode, 0)
        self.assertEqual(self.fleet.holders("a", **self.key), [0, 2])


class Arguments(unittest.TestCase):
    def test_a_wrong_one_is_named(self):
        for arguments, message in [
            ([], "give the address of each daemon"),
            (["localhost"], "'localhost' is not HOST:PORT"),
            (["http://localhost:8650"], "is not HOST:PORT"),
            (["localhost:8650 backup"], "is not HOST:PORT"),
            (["--owner", "1", "localhost:8650"], "'--owner' is not"),
            (["--owners=2", "localhost:8650"], "--owners needs a number from 1 to 1"),
            (["--listen"], "--listen needs a value"),
        ]:
            with self.subTest(arguments):
                done = subprocess.run([BALANCER, *arguments], capture_output=True, text=True, timeout=30)
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, done.stderr)


if __name__ == "__main__":
    harness.main()
