"""Remote arrays give what NumPy gives, in one request."""

import json
import re
import urllib.request

import harness
import numpy as np
import scipy.special
from client_test import ClientTest
from tensord import RemoteArray
from tensord._numpy import FUNCTIONS, UFUNCS

RANDOM = np.random.default_rng(1)
ARRAYS = {
    "a": RANDOM.uniform(0.1, 0.9, (3, 4)),
    "b": RANDOM.uniform(0.1, 0.9, (4, 2)),
    "c": RANDOM.normal(size=(2, 3, 4)),
    "v": RANDOM.normal(size=4),
    "i": np.array([2, 0, 2, 1]),
    "h": np.array([0.5, 1.5, 2.5], np.float32),
    "m": np.array([True, False, True]),
    "u": np.array([1, 200], np.uint8),
    "e": np.zeros((0, 4)),
    "z": np.array(1.5),
}
LOCAL = np.arange(1.0, 5.0)

# Each is evaluated twice, with the names above standing for NumPy's arrays and for remote ones.
EXPRESSIONS = """
np.tanh(a @ b) + 1; a - v; 2 - a; a * LOCAL; LOCAL * a; LOCAL @ b; [1, 2, 3] @ a; a / 3; 3 / a; a ** 2; 2 ** a
i // 2; 7 // (i + 1); i % 2; 7 % (i + 1); -a; +a; abs(v); ~m; m & (h > 1); True | m; m ^ m; i & 1; 1 ^ i
a < 0.5; 0.5 < a; i <= 1; i >= 1; i == 2; i != 2; LOCAL == i; v + float("inf"); z * 2; e + v; e.sum(0)
h * 2.5; h * np.float64(2); np.float32(2) * h; a + LOCAL.astype(">f4")[::-1]; a * (LOCAL > 2)
u * [2, 2]; u @ (1, 1); np.isin(u, [1, 300]); np.where(m, [1, 2, 3], 0); h + [0.1, 0.2, 0.3]; np.take(a, [])
a[1]; a[-1, 2]; a[:, 1:3]; a[::-1, ::2]; a[..., None]; a[None, :, np.int64(1)]; a[()]; z[...]; a[5:]
a[i]; a[:, i]; a[[2, 0]]; a[[0, 1], [2, 3]]; a[np.array([1, 1])]; a[m]; a[a > 0.5]; a[[True, False, True]]
a.T; c.mT; a.reshape(2, -1); a.reshape((6, 2)); z.reshape(1).reshape(()); c.transpose(); c.transpose(1, 0, 2)
c.transpose([2, 0, 1]); a.ravel(); a.flatten(); a[None].squeeze(); a.astype(np.float16); v.astype(int)
a.sum(); a.sum(1); c.sum((0, 2), keepdims=True); a.mean(axis=np.int64(0)); a.prod(0); a.max(0); a.min()
a.argmax(); a.argmin(1); m.any(); m.all(); a.std(ddof=1); a.var(0); a.cumsum(1); v.argsort(); h.round()
v.clip(0, 1); v.clip(max=0); a.take(i, 1); c.swapaxes(-1, -2); m.sum()
np.sum(a); np.prod(a, 1); np.mean(a); np.max(a, 1); np.min(a, axis=0); np.amax(a); np.amin(a); np.any(m)
np.all(m); np.argmax(a, 0); np.argmin(a, keepdims=True); np.count_nonzero(a > 0.5, 0); np.cumsum(a)
np.std(a, 1); np.var(a, ddof=1); np.sort(a); np.sort(a, None); np.argsort(a, 0, kind="stable")
np.round(h); np.around(v); np.astype(i, np.int8); np.clip(a, 0.3, None); np.clip(LOCAL, v, 3)
np.where(a > 0.5, a, 0); np.where(LOCAL > 2, v, LOCAL); np.where(m, 1, 0); np.isin(i, [0, 1])
np.concatenate([a, a]); np.concatenate((LOCAL, v)); np.concatenate([a, b], None); np.stack([v, LOCAL], axis=1)
np.broadcast_to(v, (2, 4)); np.expand_dims(a, 1); np.squeeze(a[:1], 0); np.flip(a); np.flip(a, 1)
a + 1j; h * (0.5 - 2j); a[0] + [1j, 2, 3, 4]; np.real(v * 2j); np.imag(v * 2j); np.angle(v + 1j)
(v + 1j).real; (v + 1j).imag; (v + 1j).conj(); np.conj(v + 1j); a.astype(complex)
np.reshape(a, -1); np.ravel(c); np.transpose(a); np.matrix_transpose(c); np.swapaxes(c, -2, -1)
np.take(a, [5, 0]); np.take_along_axis(a, np.argsort(a), 1); np.take_along_axis(a, i, None)
np.outer(v, h); np.outer(LOCAL, a); np.dot(a, LOCAL); np.vecdot(a, a, axis=0); np.flatnonzero(i)
np.linalg.norm(a); np.linalg.norm(a, 2, 1, True); np.zeros_like(a); np.zeros_like(m)
np.ones_like(i, np.float32); np.tril(a); np.triu(a, 1)
"""
# These also ask for a shape.
ASKING = "np.dot(a, b); a.dot(v); np.swapaxes(c, 0, 1)"
SHAPES = "np.shape(c.T); np.ndim(z); np.size(a); e.shape; z.shape; a[m].shape; len(b); (h * 2).dtype; m.dtype"


def listed(expressions):
    return re.split(r"; |\n", expressions.strip())


def evaluate(expression, arrays):
    return eval(expression, {"np": np, "LOCAL": LOCAL, **arrays})


class Arrays(ClientTest):
    def setUp(self):
        super().setUp()
        self.remote = {name: self.session.put(name, array) for name, array in ARRAYS.items()}
        self.a, self.v = self.remote["a"], self.remote["v"]

    def assert_close(self, actual, expected):
        self.assertIsInstance(actual, RemoteArray)
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=1e-12, strict=True)

    def plans_made(self):
        with urllib.request.urlopen(f"{self.url}/metrics") as reply:
            return int(re.search(rb"^tensord_plan_cache_misses_total (\d+)", reply.read(), re.MULTILINE)[1])

    def test_expressions_match_numpy(self):
        for expressions, count in (EXPRESSIONS, 1), (ASKING, 2):
            for expression in listed(expressions):
                with self.subTest(expression), self.requests(count):
                    self.assert_close(evaluate(expression, self.remote), evaluate(expression, ARRAYS))

    def test_shapes_and_dtypes_match_numpy(self):
        for expression in listed(SHAPES):
            with self.subTest(expression), self.requests(1):
                self.assertEqual(evaluate(expression, self.remote), evaluate(expression, ARRAYS))

    def test_every_translated_function_has_a_case(self):
        for function in FUNCTIONS:
            self.assertRegex(EXPRESSIONS + ASKING + SHAPES, rf"np\.(linalg\.)?{function.__name__}\(")

    def test_every_ufunc_matches_numpy_or_scipy(self):
        for name in UFUNCS:
            ufunc = getattr(np, name, None) or getattr(scipy.special, name)
            operands = ["a", "v"]
            if re.match("logical|bitwise|invert|.*shift|.*equal|less|greater", name):
                operands = ["i", "i[::-1]"]
            elif name == "arccosh":
                operands = ["a + 1"]
            with self.subTest(name):
                remote, local = ([evaluate(x, arrays) for x in operands] for arrays in (self.remote, ARRAYS))
                self.assert_close(ufunc(*remote[: ufunc.nin]), ufunc(*local[: ufunc.nin]))

    def test_dtypes_differ_from_numpys_where_the_manual_says(self):
        page = (harness.ROOT / "docs/python.md").read_text(encoding="utf-8")
        rows = re.findall(r"^\| .* \| `(.*)` \| `(\w+)` \| `(\w+)` \|$", page, re.MULTILINE)
        self.assertTrue(rows)
        local = {"ints": np.arange(1, 4), "pixels": np.ones(3, np.uint8), "floats": np.ones(3, np.float32)}
        remote = {name: self.session.put(name, array) for name, array in local.items()}
        for expression, numpys, ours in rows:
            with self.subTest(expression):
                self.assertEqual(evaluate(expression, local).dtype, numpys)
                self.assertEqual(evaluate(expression, remote).dtype, ours)

    def test_large_integers_compare_exactly_in_the_ways_that_the_manual_gives(self):
        times = self.session.put("times", np.array([1_700_000_000, 1_700_000_001]))
        for bound in 1_700_000_000, np.float64(1.7e9):
            self.assertEqual((times > bound).tolist(), [False, True])

    def test_any_op_can_be_applied(self):
        self.assert_close(self.a.apply("softmax", axis=0), scipy.special.softmax(ARRAYS["a"], axis=0))
        self.assert_close(self.a.apply("matmul", self.v, precision="full"), ARRAYS["a"] @ ARRAYS["v"])
        self.assert_close(self.a.apply("reshape", [2, 6]), ARRAYS["a"].reshape(2, 6))
        with self.requests(1) as bodies:
            values, indices = self.session.compute(*self.v.apply("topk", k=2, outputs=2))
        self.assertEqual(bodies[0].count(b"topk"), 1)
        self.assert_same(indices, np.argsort(-ARRAYS["v"])[:2])
        self.assert_same(values, ARRAYS["v"][indices])
        for op, options in [("relu(a); f", {}), ("gelu", {"approximate": "x')"}), ("sum", {"a=0,b": 1})]:
            with self.subTest(op), self.assertRaises(ValueError):
                self.a.apply(op, **options)

    def test_what_is_shared_is_sent_once(self):
        doubled = self.v
        for _ in range(60):
            doubled = doubled + doubled
        large = np.ones((4, 1000))
        with self.requests(2) as bodies:
            self.assert_close(doubled, ARRAYS["v"] * 2.0**60)
            self.assert_close(self.v @ large + self.session["v"] @ large, 2 * ARRAYS["v"] @ large)
        self.assertEqual(bodies[0].count(b"add("), 60)
        self.assertEqual(bodies[1].count(b"matmul("), 1)
        self.assertLess(len(bodies[1]), 1.1 * large.nbytes)

    def test_a_chain_may_be_longer_than_the_stack(self):
        total = self.remote["i"]
        for _ in range(3000):
            total = -total
        with self.requests(1):
            self.assert_close(total + 1, ARRAYS["i"] + 1)

    def test_other_numbers_and_names_reuse_the_text_and_the_plan(self):
        self.session.put("other", ARRAYS["a"])
        np.asarray(np.exp(self.a * 0.25) - 0.75)
        plans = self.plans_made()
        with self.requests(3) as bodies:
            for name, scale, shift in ("a", 0.5, 0.5), ("a", 0.1, 3.0), ("other", -1.0, 0.0):
                self.assert_close(
                    np.exp(self.session[name] * scale) - shift, np.exp(ARRAYS["a"] * scale) - shift
                )
        self.assertEqual(len({json.loads(body)["program"] for body in bodies}), 1)
        self.assertEqual(self.plans_made(), plans)

    def test_stored_names_cannot_capture_the_programs(self):
        for name in "x0", "t0", "r0", "x0.mT", "t0.shape":
            self.session.put(name, [7])
        self.assert_close(self.a.mT, ARRAYS["a"].T)
        self.assertEqual((-self.a).shape, (3, 4))
        (doubled,) = self.session.compute(self.v * 2, store={"r0": self.v, "r_0": -self.v})
        self.assert_same(doubled, ARRAYS["v"] * 2)
        self.assert_same(self.session.get("r_0"), -ARRAYS["v"])

    def test_storing_downloads_nothing(self):
        with self.requests(2) as bodies:
            kept = (self.a * 2).store("kept")
            half = self.session.put("half", kept, np.float16)
        self.assertEqual([json.loads(body)["outputs"] for body in bodies], [[], []])
        self.assert_close(half, (ARRAYS["a"] * 2).astype(np.float16))

    def test_one_request_reads_one_state(self):
        old, again = self.session.compute(self.v, self.v, store={"v": self.a, "a": self.v})
        self.assert_same(old, ARRAYS["v"])
        self.assertFalse(np.shares_memory(old, again))
        self.assert_close(self.v, ARRAYS["a"])
        self.assert_close(self.a, ARRAYS["v"])

    def test_names_are_read_late_and_local_operands_early(self):
        array, numbers = np.ones(2), [1, 1]
        formula = self.v + array + numbers
        array[:], numbers[:] = 50, [50, 50]
        self.session.put("v", np.array([1.0, 2.0]))
        self.assert_close(formula, [3.0, 4.0])
        self.session.drop("v")
        with self.refused("unknown_name"):
            np.asarray(formula)

    def test_single_values(self):
        self.assertEqual(float(self.v.max()), ARRAYS["v"].max())
        self.assertEqual(f"{self.remote['z']:.2f}", "1.50")
        self.assertEqual(int(self.remote["i"][:1]), 2)
        self.assertEqual([bool(self.remote["z"] > limit) for limit in (1, 2)], [True, False])
        with self.refused("shape_mismatch"):
            bool(self.v > 0)

    def test_the_unsupported_is_refused_without_a_request(self):
        statements = """
np.linalg.inv(a); np.median(a); np.cbrt(a); np.add.reduce(a); np.add(a, 1, out=LOCAL); np.add(a, 1, dtype=int)
LOCAL += v; np.sum(a, dtype=int); np.sum(a, 0, int); a.sum(where=m); np.where(m); np.round(a, 2)
np.linalg.norm(a, 2); np.linalg.norm(v, 1); np.reshape(a, -1, order="F"); np.take(a, i, mode="wrap")
a + "v"; a + None; a + [v, v]; a.astype(object); a[0] = 1; a[1.5]; a[:z]
a[True]; a["v"]; iter(a); 1 in a; a * LOCAL.view(np.matrix); a.session.get(a)
"""
        for statement in listed(statements):
            with self.subTest(statement), self.requests(0), self.assertRaises(TypeError):
                exec(statement, {"np": np, "LOCAL": LOCAL.copy(), **self.remote})
        with self.requests(0):
            self.assertIn("expression", repr(self.a + 1))

    def test_sessions_do_not_mix(self):
        self.assert_close(self.v + self.client.session(self.session.name)["v"], 2 * ARRAYS["v"])
        with self.client.session() as other, self.assertRaisesRegex(ValueError, other.name):
            self.v + other["v"]


if __name__ == "__main__":
    harness.main()
