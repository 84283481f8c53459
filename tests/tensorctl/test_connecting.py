"""URLs, keys, TLS and health, and replies that a sound daemon would never give."""

import json
import shlex
import subprocess
import tempfile
from pathlib import Path

import harness
import numpy as np
from command import CommandTest
from safetensors.numpy import save

KEY = "alice-0123456789"
CONTROLS = "\x1b[2J\x07\r\x7f\x9b\u202e"


class Guarded(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.etc = etc = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (etc / "keys").write_text(f"alice:{KEY}\n")
        request = (
            "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test "
            "-keyout key.pem -out chain.pem -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(shlex.split(request), cwd=etc, capture_output=True, check=True)
        files = {"keys-file": "keys", "tls-cert": "chain.pem", "tls-key": "key.pem", "state-dir": "state"}
        cls.flags = tuple(f"--{flag}={etc / name}" for flag, name in files.items())
        super().setUpClass()

    def setUp(self):
        super().setUp()
        self.env["TENSORD_CA_FILE"] = str(self.etc / "chain.pem")

    def test_a_key_comes_from_a_flag_a_variable_or_a_file(self):
        (self.folder / "key").write_bytes(f"\ufeff{KEY}\r\n".encode())
        self.assertIn("TENSORD_KEY", self.fails(5, "info"))
        self.ok("info", "--key", KEY)
        self.env["TENSORD_KEY"] = "wrong-0123456789"
        self.assertNotIn("wrong-", self.fails(5, "info"))
        self.ok("info", "--key-file", "key")
        self.assertIn("one word", self.fails(2, "info", "--key", f"{KEY}\r\nOrigin: x"))
        self.env["TENSORD_KEY"] = KEY
        self.assertRegex(self.ok("info"), r"\ndevice +\w+ \(")
        self.ok("load", "op", "relu", "x=1", "-d", "0.1", "-c", "2")
        self.env["TENSORD_KEY_FILE"] = "key"
        self.assertIn("both", self.fails(2, "info"))

    def test_health_needs_no_key(self):
        self.assertEqual(self.ok("health") + self.ok("health", "--ready"), "ok\nok\n")

    def test_the_certificate_is_checked(self):
        self.assertIn("absent.pem", self.fails(8, "info", "--ca-file", "absent.pem"))
        self.fails(3, "info", "--url", self.url.replace("https", "http"))
        del self.env["TENSORD_CA_FILE"]
        self.assertIn("CA file", self.fails(3, "info", "--key", KEY))

    def test_saving(self):
        self.env["TENSORD_KEY"] = KEY
        self.use_session("kept")
        self.ok("sessions", "save", "kept")
        self.assertEqual(len(list((self.etc / "state").rglob("kept*"))), 1)


class Open(CommandTest):
    def test_a_url_as_people_write_it(self):
        self.env["http_proxy"] = self.dead_url()
        for url in (self.url + "/", f" {self.url}\r\n", self.url.removeprefix("http://"), self.url.upper()):
            self.assertEqual(self.ok("health", "--url", url), "ok\n")
        for url in (self.url.replace("http", "ftp"), self.url + "?x", self.url + "x", ""):
            self.assertIn("the URL must be", self.fails(2, "info", "--url", url))

    def test_health_fails_only_with_1(self):
        self.fails(1, "health", "--url", self.dead_url())
        over = self.event()
        for answer in (
            lambda request: request.reply({"code": "unavailable", "detail": "lost"}, 503),
            lambda request: request.reply(b"<html>"),
            lambda _: over.wait(),
        ):
            self.use_stand_in(answer)
            self.fails(1, "health", "--timeout", "0.2")
        self.assertIn("no_reply", self.fails(3, "info", "--timeout", "0.1"))

    def test_a_key_in_a_flag_leaves_the_process_list(self):
        began, over = self.event(), self.event()
        self.use_stand_in(lambda _: (began.set(), over.wait()))
        process = self.start("info", f"--key={KEY}")
        self.assertTrue(began.wait(30))
        self.assertIn("--key=***", Path(f"/proc/{process.pid}/cmdline").read_text())

    def test_each_kind_of_reply_has_its_status(self):
        for wanted, status, body in [
            (6, 503, {"code": "overloaded", "detail": "full"}),
            (7, 500, {"code": "internal", "detail": "oops"}),
            (5, 403, {"code": "forbidden", "detail": "no"}),
            (1, 422, {"code": "from_a_later_version", "detail": "no", "line": 9, "column": 2**31 - 1}),
            (1, 422, {"code": "syntax_error", "detail": "no", "line": 1, "column": 2**31 - 1}),
            (7, 404, b"<html>" * 50_000),
            (7, 302, b""),
            (7, 200, b""),
            (7, 200, {"result": {"dtype": "int8", "shape": [9]}}),
            (7, 200, save({"result": np.ones(9)})[:-1]),
            (7, 200, b"\xff\0\0\0\0\0\0\0{}"),
        ]:
            with self.subTest(status=status, body=str(body)[:80]):
                self.use_stand_in(lambda request, reply=(body, status): request.reply(*reply))
                self.fails(wanted, "run", "1")

    def test_control_characters_are_never_printed(self):
        text = f"mark{CONTROLS}"
        named = {"name": text, "group": text, "summary": text, "type": text, "default": text}
        op = named | {"parameters": [named], "outputs": [text], "example": {text: text}}
        everything = op | {"version": text, "limits": {text: 1}, "program": text, text: text}
        everything |= {"ops": [op], "sessions": [named], "programs": [named]}
        self.env["TENSORD_SESSION"] = "s"
        lists = ["info", "ops", "ops x", "sessions", "sessions create", "programs", "programs get x"]
        for status, body, lines in [
            (200, everything, lists + [f"{line} --json" for line in lists]),
            (200, {text: {"dtype": "int8", "shape": []}}, ["tensors"]),
            (200, save({text: np.ones(1), "other": np.ones(1)}), ["run 1", "get x --json"]),
            (422, {"code": text, "detail": text}, ["info", "health", "run 1", "load run 1"]),
        ]:
            self.use_stand_in(lambda request, reply=(body, status): request.reply(*reply))
            for line in lines:
                with self.subTest(line):
                    _, out, err = self.outcome(*line.split())
                    shown = out.decode() + err
                    self.assertIn("mark", shown)
                    self.assertTrue(shown.replace("\n", "").isprintable(), repr(shown))
                    if body is everything and "--json" in line:
                        self.assertEqual(json.loads(out), everything)


if __name__ == "__main__":
    harness.main()
