"""Vectors in float16 that are searched while rows are appended to them."""

import numpy as np
from daemon import SESSION, Client
from load import Workload
from workloads import SEARCH, program_calls

WIDTH, QUERIES = 384, 64
APPEND = "db = concat([db, new])"


class GrowingIndex:
    def __init__(self, client: Client, rows: int) -> None:
        self.client, self.rows, self.random = client, rows, np.random.default_rng(rows)
        client.store(db=f"random_normal([{rows}, {WIDTH}], 1, dtype='float16')")

    def searches(self) -> Workload:
        """Each query is one of the rows, which it must find first."""
        numbers = self.random.integers(0, self.rows, QUERIES).tolist()
        queries = self.client.fetch(f"db[{numbers}]").astype(np.float64)

        def check(number, reply):
            assert reply["row"]["data"][0] == numbers[number], reply
            np.testing.assert_allclose(
                reply["score"]["data"][0], queries[number] @ queries[number], rtol=2e-3
            )

        return Workload(f"{SESSION}/run", program_calls(SEARCH, queries.round(4)), check)

    def append(self, spin: bool) -> float:
        """Returns its seconds."""
        self.last = self.random.standard_normal((1, WIDTH)).round(4)
        body = {"program": APPEND, "inputs": {"new": self.last.tolist()}, "store": ["db"]}
        seconds, reply = self.client.timed_post(f"{SESSION}/run", body, spin)
        self.rows += 1
        assert reply["db"] == {"dtype": "float16", "shape": [self.rows, WIDTH]}, reply
        return seconds

    def verify(self) -> None:
        reply = self.client.run(SEARCH, inputs={"x": self.last[0].tolist()})
        assert reply["row"]["data"][0] == self.rows - 1, "the last row that was appended is not found"
