"""Errors, and which of them the package retries."""

import http.server
import json
import pickle
import socket
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock

import harness
import numpy as np
import tensord
from client_test import ClientTest


class FromTheDaemon(ClientTest):
    flags = ("--max-sessions", "2", "--memory-limit", "16MiB")

    def test_an_error_has_the_daemons_fields_and_a_caret(self):
        with self.refused("unknown_name") as caught:
            self.client.run("a = 1\r\nb =\tsoftmx(a)")
        for error in caught.exception, pickle.loads(pickle.dumps(caught.exception)):
            self.assertEqual((error.status, error.line, error.column), (422, 2, 5))
            self.assertIn("did you mean 'softmax'", error.detail)
            self.assertIn(error.detail, str(error))
            self.assertTrue(error.request_id)
            self.assertEqual(error.__notes__, ["    b =\tsoftmx(a)\n       \t^"])

    def test_a_refusal_in_mid_upload_is_heard_and_loses_nothing(self):
        self.session.put("a", [1])
        with self.refused("out_of_memory"):
            self.session.put("a", np.zeros(12 << 20, np.uint8), "float64")
        with self.refused("too_large"):
            self.session.put("a", np.zeros(256 << 20, np.uint8))
        self.assertEqual(self.session.get("a"), 1)

    def test_overloaded_is_retried_until_there_is_room(self):
        other = self.client.session()
        with mock.patch("time.sleep", side_effect=lambda _: other.delete()) as sleep, self.client.session():
            sleep.assert_called_once()


def problem(status, code, wait="1"):
    headers = {"Content-Type": "application/problem+json", "Retry-After": wait}
    return status, headers, json.dumps({"code": code, "detail": "scripted"}).encode()


def success(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()


class Scripted(http.server.BaseHTTPRequestHandler):
    """Gives the server's next reply, or hangs up if that is None."""

    def do_PUT(self):
        self.server.seen.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        if reply := self.server.replies.pop(0):
            status, headers, body = reply
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT

    def log_message(self, *_):
        pass


class FromAStandIn(unittest.TestCase):
    def setUp(self):
        self.server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Scripted))
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)
        self.sleep = self.enterContext(mock.patch("time.sleep"))
        url = f"http://127.0.0.1:{self.server.server_port}/behind/proxy/"
        self.client = self.enterContext(tensord.Client(url, retries=3))
        self.script(success({"name": "s"}))
        self.session = self.client.session("s")

    def script(self, *replies):
        self.server.replies, self.server.seen = list(replies), []

    def test_a_sessions_warning_is_passed_on(self):
        self.script(success({"name": "s", "warning": "its save did not load"}))
        with self.assertWarnsRegex(RuntimeWarning, "^s: its save did not load$"):
            self.assertEqual(self.client.session("s"), self.session)

    def test_a_retry_sends_the_whole_body_again(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "file")
        path.write_bytes(bytes(1 << 20))
        for upload in lambda: self.session.put("a", np.ones(1 << 17)), lambda: self.session.load(path):
            self.script(problem(503, "overloaded"), success({}))
            upload()
            first, second = self.server.seen
            self.assertTrue(first[0].startswith("/behind/proxy/v1/sessions/s/tensors"))
            self.assertGreaterEqual(len(first[1]), 1 << 20)
            self.assertEqual(first, second)

    def test_retries_follow_retry_after_within_bounds(self):
        self.script(*(problem(503, "overloaded", wait) for wait in ("4", "soon", "86400", "1")))
        with self.assertRaises(tensord.Error) as caught:
            self.session.run("n += 1", store="n")
        self.assertEqual((caught.exception.code, len(self.server.seen)), ("overloaded", 4))
        for call, (least, most) in zip(self.sleep.call_args_list, [(4, 5), (1, 1.25), (30, 30)], strict=True):
            self.assertTrue(least <= call.args[0] <= most, call)

    def test_nothing_else_is_retried(self):
        cut = {"Content-Type": "application/x-safetensors"}
        lines, first = {"Content-Type": "application/x-ndjson"}, b'{"yield":{}}\n'
        for label, reply, code in [
            ("timeout", problem(503, "timeout"), "timeout"),
            ("unavailable", problem(503, "unavailable"), "unavailable"),
            ("a proxy's page", (503, {"Retry-After": "1"}, b"<h1>Busy</h1>"), "bad_reply"),
            ("other JSON", (502, {}, b"[1]"), "bad_reply"),
            ("a redirect", (307, {"Location": "/elsewhere"}, b""), "bad_reply"),
            ("another service", (200, {"Content-Type": "text/html"}, b"<h1>Hello</h1>"), "bad_reply"),
            ("an empty success", (200, {}, b""), "bad_reply"),
            ("another stream", (200, lines, b'{"yield":[1]}\n'), "bad_reply"),
            ("a stream with no end", (200, lines, first), "connection_failed"),
            ("a cut stream", (200, lines | {"Content-Length": 99}, first), "connection_failed"),
            ("a hang-up", None, "connection_failed"),
            ("a cut reply", (200, cut | {"Content-Length": 99}, b"x"), "connection_failed"),
            ("a cut large reply", (200, cut | {"Content-Length": 1 << 20}, b"x"), "connection_failed"),
        ]:
            with self.subTest(label):
                self.script(reply)
                with self.assertRaises(tensord.Error) as caught:
                    self.session.run("n += 1", store="n")
                self.assertEqual((caught.exception.code, len(self.server.seen)), (code, 1))

    def test_a_refused_connection_and_silence_name_the_url(self):
        port = self.enterContext(socket.socket())
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        client = self.enterContext(tensord.Client(url, timeout=0.1))
        with self.assertRaisesRegex(tensord.ConnectionFailed, f"{url}.*refused"):
            client.info()
        port.listen()
        with self.assertRaisesRegex(tensord.ConnectionFailed, f"{url}.*timed out"):
            client.info()


if __name__ == "__main__":
    harness.main()
