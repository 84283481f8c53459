"""Small tensors that the host works out itself must have the values that the device gives them."""

import harness

PAIRS = [[7, 2], [-7, 2], [7, -2], [5, 0], [0, 0], [2**31, 3], [2**62, 4], [-(2**63), -1], [16777217, 1]]
EXPRESSIONS = [
    "v[0] * v[1] + 1",
    "v[0] // v[1]",
    "v[0] % v[1]",
    "abs(v[0]) - v[1]",
    "where(v[0] < 0, v[1], -v[0])",
    "astype(v, 'int32')[0] * 2",
    "concat([v, full([1], x.shape[0], 'int64')])[::-1][0] + v[1]",
    "take(v, full([], -1, 'int64'))",
    "astype(floor(astype(v[0], 'float32') * 0.7), 'int64')",
    "astype(sqrt(astype(v[0], 'float32')) / astype(v[1], 'float32'), 'int64')",
    "prod(full([2], x.shape, 'int64')) * v[1]",
]


def inputs(pair: list[int]) -> dict[str, object]:
    return {"v": {"dtype": "int64", "data": pair}, "x": [[0.5] * 3] * 2}


class Foresight(harness.DaemonTest):
    def test_the_host_agrees_with_the_device(self) -> None:
        for expression in EXPRESSIONS:
            program = f"device = {expression}; n = x.ndim; host = full([], int(device), 'int64')"
            for pair in PAIRS:
                with self.subTest(expression, pair=pair):
                    body = {"program": program, "inputs": inputs(pair), "outputs": ["device", "host"]}
                    reply = self.fetch("/v1/run", body)
                    self.assertEqual(reply["host"]["data"], reply["device"]["data"])

    def test_they_need_no_stop(self) -> None:
        for expression in EXPRESSIONS:
            with self.subTest(expression):
                body = {"program": f"x * int({expression})", "inputs": inputs(PAIRS[0])}
                notes = self.fetch("/v1/explain", body)["notes"]
                self.assertEqual([note for note in notes if "stops" in note], [])


if __name__ == "__main__":
    harness.main()
