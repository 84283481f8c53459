"""Programs that yield, through the package."""

import harness
import numpy as np
import tensord
from client_test import ClientTest

COUNT = "for i in range(n):\n    yield i\ntotal = n * 10"
ENDLESS = "x = zeros(1)\nyield x\nwhile True:\n    x = x + 1"


class Streams(ClientTest):
    def test_yields_come_in_order_and_then_the_outputs(self):
        stored = self.session.put_program("count", COUNT, {"n": None})
        for stream in (
            self.client.stream(COUNT, n=3),
            self.session.stream(COUNT, {"n": 3}),
            stored.stream(n=3),
        ):
            self.assertEqual(list(stream), [{"i": 0}, {"i": 1}, {"i": 2}])
            self.assertEqual((stream.result(), list(stream)), ({"total": 30}, []))

    def test_run_and_result_drop_the_yields(self):
        self.assertEqual(self.client.run(COUNT, n=3), {"total": 30})
        self.assertEqual(self.client.stream(COUNT, n=3).result(), {"total": 30})

    def test_a_program_may_yield_nothing(self):
        for stream in self.client.stream(COUNT, n=0), self.client.stream("total = 0"):
            self.assertEqual((list(stream), stream.result()), ([], {"total": 0}))

    def test_what_is_only_stored_is_no_output(self):
        self.assertEqual(self.session.stream(COUNT, n=1, store="total").result(), {})
        self.assertEqual(self.session.get("total"), 10)

    def test_arrays_come_as_they_do_from_a_run(self):
        odd = [-0.0, 0.1, np.nan, np.inf, -np.inf]
        arrays = {
            **{name: np.array(odd, name) for name in ("float16", "float32", "float64")},
            **{
                name: np.array([np.iinfo(name).min, np.iinfo(name).max], name) for name in ("int64", "uint64")
            },
            "flags": np.eye(2, dtype=bool),
            "single": np.array(np.nan, np.float32),
            "hollow": np.zeros((0, 3), np.int8),
            "long_line": np.arange(100_000, dtype=np.float32),
        }
        program = f"half = astype(float32, 'bfloat16')\nyield half, {', '.join(arrays)}"
        (part,) = self.client.stream(program, arrays)
        arrays["half"] = self.client.op("astype", x=arrays["float32"], dtype="bfloat16")["result"]
        for name, array in arrays.items():
            with self.subTest(name):
                self.assert_same(part[name], array)
                self.assertTrue(np.signbit(part[name].flat[:1]).all() or "float" not in name)

    def test_an_error_in_mid_stream_is_raised_with_its_place(self):
        program = "for i in range(5):\n    assert i < 2, 'too far'\n    yield i\ny = 1"
        stream, seen = self.session.stream(program, store="y"), []
        with self.refused("invalid_argument") as caught:
            for part in stream:
                seen.append(part["i"])
        error = caught.exception
        self.assertEqual((seen, error.status, error.line), ([0, 1], 422, 2))
        self.assertIn("too far", error.detail)
        self.assertIn("assert i < 2", error.__notes__[0])
        self.assertTrue(error.request_id)
        self.assertRaisesRegex(ValueError, "no result", stream.result)
        with self.refused("invalid_argument") as caught:
            self.session.run(program, store="y")
        self.assertEqual((len(caught.exception.__notes__), self.session.tensors()), (1, {}))

    def test_an_error_before_the_first_yield_is_raised_at_once(self):
        with self.refused("unknown_name"):
            self.client.stream("y = softmx(1)\nyield y")

    def test_every_way_of_letting_go_stops_the_program(self):
        def leave(stream):
            with stream:
                next(stream)

        kept = []
        for label, keeps, let_go in [
            ("closed unread", True, tensord.Stream.close),
            ("left", True, leave),
            ("dropped unread", False, id),
            ("dropped", False, next),
        ]:
            with self.subTest(label):
                kept.append(self.session.stream(ENDLESS, store="x"))
                let_go(kept[-1] if keeps else kept.pop())
                self.session.run("y = 1", store="y")  # this waits for the stream's turn to end
                self.assertEqual(list(self.session.tensors()), ["y"])

    def test_a_finished_stream_leaves_its_connection_for_the_next(self):
        for _ in range(3):
            self.client.stream(COUNT, n=2).result()
        pool = self.client._transport._pool()
        self.assertEqual([connection.is_connected for connection in pool.pool.queue if connection], [True])


if __name__ == "__main__":
    harness.main()
