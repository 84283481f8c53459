"""Runs the tensorctl that lies beside the daemon, against that or against a stand-in."""

import contextlib
import fcntl
import http.server
import json
import os
import pty
import socket
import struct
import subprocess
import tempfile
import termios
import threading
from pathlib import Path

import harness


class StandIn(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_PUT = do_POST = do_DELETE = handle_any

    def reply(self, body, status=200, length=None, batch_size=None, media_type=None):
        """With a length that is more than the body's, the reply is cut short."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        if batch_size:
            self.send_header("Tensord-Batch-Size", str(batch_size))
        if media_type:
            self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = bool(length)

    def log_message(self, *_):
        pass


class CommandTest(harness.DaemonTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.bin = Path(self.executable).resolve().parent
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TENSORD_")}
        self.env |= {"TENSORD_URL": self.url, "PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.env |= dict.fromkeys(["ASAN_OPTIONS", "UBSAN_OPTIONS"], "exitcode=99")  # 1 is one of ours

    def use_session(self, name):
        self.ok("sessions", "create", name)
        self.addCleanup(self.ok, "sessions", "delete", name, "--url", self.url)
        self.env["TENSORD_SESSION"] = name

    def start(self, *words, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        process = subprocess.Popen(["tensorctl", *map(str, words)], cwd=self.folder, env=self.env, **streams)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def outcome(self, *words, stdin=b""):
        process = self.start(*words)
        out, err = process.communicate(stdin, timeout=60)
        return process.returncode, out, err.decode()

    def bytes_of(self, *words, stdin=b""):
        status, out, err = self.outcome(*words, stdin=stdin)
        self.assertEqual((status, err), (0, ""), words)
        return out

    def ok(self, *words, stdin=b""):
        return self.bytes_of(*words, stdin=stdin).decode()

    def fails(self, wanted, *words, stdin=b""):
        """Returns what it says."""
        status, out, err = self.outcome(*words, stdin=stdin)
        self.assertEqual((status, out), (wanted, b""), f"{words}: {err}")
        return err

    def shell(self, script):
        command = ["sh", "-euc", "exec 2>&1\n" + script]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stdout}")
        return done.stdout

    def on_terminal(self, *words, columns=80):
        """The status, and what a terminal gets as both stdout and stderr."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        process = self.start(*words, stdout=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
        return process.wait(), shown.decode()

    def use_stand_in(self, answer):
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandIn))
        server.answer = answer
        server.handle_error = lambda *_: None  # clients here hang up on purpose
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.shutdown)
        self.env["TENSORD_URL"] = f"http://127.0.0.1:{server.server_port}"

    def event(self):
        """One that a stand-in may wait on, as it is set when the test ends."""
        event = threading.Event()
        self.addCleanup(event.set)
        return event

    def dead_url(self):
        """A port of our own, on which nothing listens."""
        reserved = self.enterContext(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{reserved.getsockname()[1]}"
