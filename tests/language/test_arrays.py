"""The array API's functions and NumPy's statistics: one expression, by the daemon and by NumPy."""

import warnings
from typing import Any

import harness
import numpy as np
import tensord
from comparing import ComparingTest, Variables, mentioned

LINALG = ["cross", "diagonal", "outer", "trace", "matrix_power", "vector_norm"]
NUMPY = (
    vars(np)
    | {name: getattr(np.linalg, name) for name in LINALG}
    | {name: getattr(np.fft, name) for name in ["fftfreq", "rfftfreq", "fftshift", "ifftshift"]}
    | {"unique_values": lambda x: np.unique(x, equal_nan=False)}
)

AGREEING = """
copysign(x, v); signbit(odd); signbit(k); positive(k); nextafter(odd[:, None], odd)
moveaxis(c, [0, -1], [1, 0]); moveaxis(c, 0, 2); permute_dims(c, [2, 0, 1]); matrix_transpose(c)
roll(c, 5); roll(c, [1, -7], [0, 2]); roll(c, 1, [0, 1]); roll(c, [1, 2], 2); roll(none, 2, 0); roll(one, 1)
tile(k, [2, 1, 3]); tile(c, 2); tile(v, 0); tile(one, [2]); tile(none, [2, 2])
repeat(x, 2); repeat(c, 3, 1); repeat(c, 0, -1); repeat(x, ids, 1); repeat(v, [2]); repeat(v, ids * 0)
broadcast_arrays(c[:, :1], k, one); meshgrid(v, ids[:2], odd)
meshgrid(v, k[0, :2], indexing='ij'); meshgrid(v)
unstack(c, axis=1); nonzero(k); nonzero(c > 0); nonzero(ids); nonzero(none); x[nonzero(k)]
full_like(k, 3); zeros_like(x, 'int8'); ones_like(k > 0); asarray([1, 2], 'uint8'); asarray(k)
eye(3, dtype='int64', k=-1); linspace(1, 2, 7, dtype='float64', endpoint=False)
sum(x * 9, 1, dtype='int8'); prod(k, dtype='float64'); isin(k, ids, invert=True); sort(x, stable=True)
cumulative_sum(v, include_initial=True); cumulative_sum(k, axis=0, dtype='int8')
cumulative_prod(c, axis=1, include_initial=True); cumulative_prod(none, axis=0, include_initial=True)
cumprod(long / 9 + 1); cumprod(k, 1); cumprod(k > 0); cumprod(c, 0, 'float32'); cumprod(odd); cumprod(one)
cumprod(1 + many / 99); cumprod(1 + many / 99, 1); cumprod(1 + many.T / 99, 0); cumprod(many, 0)
cumprod(arange(50000) * one); cumprod(arange(50000) * 2 + 1)
cumprod(tile(asarray([1e300, 1e-300, 1e-300, 1e300], 'float64'), 5000))
diff(c); diff(c, n=2, axis=1); diff(k > 0); diff(v, n=99); diff(k, prepend=0, append=k); diff(ids, append=v)
median(long); median(c, [0, 2], keepdims=True); median(gaps, 1)
median(none, 0); median(one); median([1, inf] * one)
quantile(long, [0, 0.013, 0.5, 1]); quantile(c, [[0.3], [0.9]], 1, keepdims=True); quantile(gaps, 0.4, 0)
quantile(x, 0.3, method='lower'); quantile(x, 0.3, method='higher'); quantile(x, [0.3, 0.5], method='nearest')
quantile(x, 0.3, method='midpoint'); quantile(v, [], 0); quantile(one, [0, 1])
quantile(many, arange(65) / 64)
median(many); median(many, 1); median(many, 0); median(round(many), 1)
median(many.astype('float32')[:, 1:], 1)
median(many * 0 + 7); median(log(many + 3.7), 1); quantile(many, [1, 0, 0.5, 0.1, 0.99999], 1)
median(many.astype('float32')); quantile(many[0, :2500] * 1e-310, 0.7); median(1 + many * 1e-14, 1)
nansum(gaps, 1); nansum(k); nanmean(gaps, 1)
nanmean(gaps, keepdims=True); nanstd(gaps, 0, ddof=1); nanstd(gaps, 1)
nanmin(gaps, 1); nanmax(gaps, 1, keepdims=True); nanmax(k); nanmin(odd)
cov(x); cov(v); cov(v, ids); cov(x, x * x, False, True); cov(x, fweights=ids, aweights=v * v); cov(x, ddof=0)
cov(x + 1j * x * x); cov(v * 1j, v * v, aweights=ids); corrcoef(x + 1j * x * x); cumprod(c + 1j, 2)
interp(x, sort(v), v * (1 + v * 1j), 2j)
nanmean(gaps * (1 + 2j), 1); nanstd(gaps + 1j * x, 0, correction=1); nanmean(k, 0, 'float64')
nansum(gaps * 1j)
cov(k, k * k, dtype='float64'); corrcoef(k, dtype='float64'); fftfreq(4, 0.5).astype('float32')
corrcoef(x); corrcoef(x, rowvar=False); corrcoef(v, v * v); corrcoef(v)
histogram(long); histogram(c, 3, (-1, 1), density=True); histogram(x, sort(v), weights=x * x); histogram(none)
histogram(one, 3); histogram(k, unique_values(ids)); histogram(gaps, 4, [-2, 2]); histogram(x, 2, weights=k)
histogram(many, 50); histogram(many.astype('float32'), 999); histogram(many, 5000, (-1, 2))
histogram(k + 9, ids * 0 + 9)
histogram(many, sort(long)); histogram(many, [-inf, -1, 0, 0, inf])
histogram((many * 9).astype('int8'), [-9, 0, 1, 30])
histogram(k + 2 ** 60, [2 ** 60 - 2, 2 ** 60 + 1, 2 ** 60 + 2]); histogram(odd, [-inf, 0, 1])
histogram(k > 0, [0, 1, 2])
histogram(round(long), 6, (-3, 3)); bincount(ids)
bincount(ids, v, minlength=9); bincount(ids[:0], minlength=2)
histogram(k.astype('uint8'), [0, 128, 256]); bincount(ids > 1); searchsorted(sort(ids.astype('uint8')), 256)
interp(long, sort(v), v); interp(odd, sort(v), v, -7, 7); interp(v, sort(v), v); interp(x, v[:1], v[:1])
interp(long * 5, v, v * v, period=1.5); interp(x, v, v, -7, 7, -0.4)
interp(arange(14) * one ** 0 / 2, arange(7), odd)
interp(v, [-9, 0, 9], [inf, inf, 1]); convolve(ids > 0, ids > 1); convolve(one, v)
convolve(long, v); convolve(v[:4], long, 'same'); convolve(v, long, 'valid'); convolve(ids, k[0, :2], 'same')
fftfreq(7, d=0.5).astype('float32'); rfftfreq(6).astype('float32'); fftshift(c); ifftshift(c, 1)
tensordot(c, x, 2); tensordot(c, c, [[2, 0], [2, 0]]); tensordot(v, k, 0); tensordot(k, k, (1, 1))
outer(v, ids); cross(c, c * c, axis=-2); cross(k[:, :3], ids[:3])
diagonal(c); diagonal(c, offset=3); diagonal(x, offset=-1)
diagonal(x, offset=9); trace(c, offset=1); trace(k)
matrix_power(c[..., :3], 5); matrix_power(k[:, :3], 0); matrix_power(k[:, :3], 6)
vector_norm(c); vector_norm(c, axis=(0, 2), ord=3); vector_norm(x, axis=1, keepdims=True, ord=-1.5)
vector_norm(x, ord=inf); vector_norm(x, ord=-inf); vector_norm(x, ord=0); vector_norm(x, ord=1)
einsum('ij,kj,kl,l->i', x, x, x, v); einsum('i,j,bki,kj->bk', v, v, c, x); einsum('i,i,i', v, v, v)
searchsorted(sort(odd), odd); searchsorted(sort(odd), odd, 'right'); searchsorted(ids, k, sorter=argsort(ids))
searchsorted(v[:0], x); searchsorted(sort(ids) + 2 ** 40, 2.0 ** 40 + 0.5); searchsorted(sort(ids > 0), k > 0)
unique_values(k); unique_values(gaps); unique_all(k)
unique_all(none); unique_counts(k > 0); unique_inverse(one)
"""

REFUSED = """
roll(x, [1, 2, 3], [0, 1]); roll(x, 1, 2); tile(x, -1)
tile(x, [2 ** 40, 2 ** 40]); moveaxis(x, [0, 0], [0, 1])
repeat(v, -ids); repeat(v, [1, 2]); repeat(v, 1.5); repeat(v, 2 ** 62); repeat(v, ids * 0 + 2 ** 62)
meshgrid(v, indexing='yx'); broadcast_arrays(x, x.T); nonzero(one); nonzero(k) + 1; diff(one); diff(v, n=-1)
cumulative_sum(x); quantile(x, 1.5); quantile(x, nan); quantile(x, 0.5, method='best'); nanmin(none); cov(c)
histogram(gaps); histogram(x, 0); histogram(x, 3, (1, 0)); histogram(x, -sort(v)); histogram(x, weights=v)
bincount(-ids); bincount(v); bincount(k); bincount(ids + 2 ** 62); interp(x, v, v[1:]); convolve(v, v[:0])
tensordot(x, x, 1); tensordot(x, x, [[0, 0], [0, 1]]); cross(v, v)
outer(x, v); diagonal(v); matrix_power(x, 2)
interp(x, v, v, period=0); cov(x, fweights=v * v); nanstd(x, ddof=1, correction=1); searchsorted(x, 1)
searchsorted(v, 1, 'middle'); fftfreq(0)
"""


def expressions(table: str) -> list[str]:
    return [text for line in table.strip().splitlines() for text in line.split("; ")]


def operands() -> Variables:
    rng = np.random.default_rng(1)
    gaps = rng.normal(size=(3, 5))
    gaps[0], gaps[1, 2] = np.nan, np.nan
    shapes = {"one": (), "v": (5,), "x": (3, 5), "c": (2, 3, 5), "long": (203,), "none": (0, 3)}
    return {name: np.asarray(rng.normal(size=shape)) for name, shape in shapes.items()} | {
        "gaps": gaps,
        "k": rng.integers(-2, 4, (3, 5)),
        "many": rng.normal(size=(3, 33001)),
        "ids": np.array([3, 0, 1, 3, 2]),
        "odd": np.array([1, -0.0, 0, np.inf, -np.inf, np.nan, 1]),
    }


class Arrays(ComparingTest):
    def results(self, text: str, inputs: Variables) -> list[Any]:
        return list(self.session.run(text, mentioned(text, inputs)).values())

    def test_results_are_numpys(self) -> None:
        inputs = operands()
        for text in expressions(AGREEING):
            with self.subTest(text), warnings.catch_warnings(action="ignore"):
                wanted = eval(text, NUMPY | inputs)
                parts = wanted if isinstance(wanted, tuple | list) else [wanted]
                for got, part in zip(self.results(text, inputs), parts, strict=True):
                    within = 1e-6 if got.dtype == np.float32 else 1e-11
                    np.testing.assert_allclose(got, part, within, strict=True)

    def test_quantile_has_numpys_methods(self) -> None:
        methods = (
            "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull"
        )
        inputs = {"x": operands()["long"][:8], "q": np.arange(33) / 32}
        for method in [*methods.split(), "median_unbiased", "normal_unbiased"]:
            with self.subTest(method):
                (got,) = self.results(f"quantile(x, q, method='{method}')", inputs)
                np.testing.assert_allclose(got, np.quantile(inputs["x"], inputs["q"], method=method), 1e-12)

    def test_a_rank_may_be_past_float32s_whole_numbers(self) -> None:
        text = "x = zeros([1, 2 ** 26 + 3]); len(median(x, 1)) + len(quantile(x, 0.5, 1))"
        self.assertEqual(self.results(text, {}), [2])

    def test_bad_arguments_are_refused(self) -> None:
        inputs = operands()
        for text in expressions(REFUSED):
            with self.subTest(text):
                with self.assertRaises(tensord.Error) as caught:
                    self.results(text, inputs)
                self.assertIn(caught.exception.code, ("invalid_argument", "shape_mismatch", "too_large"))

    def test_nextafter_steps_from_every_float16(self) -> None:
        x = np.arange(2**16, dtype=np.uint16).view(np.float16)
        x = x[~np.isnan(x)]
        for goal in np.array([-np.inf, 1, np.inf], np.float16):
            (got,) = self.results("nextafter(x, goal)", {"x": x, "goal": np.asarray(goal)})
            with np.errstate(all="ignore"):
                np.testing.assert_array_equal(got.view(np.uint16), np.nextafter(x, goal).view(np.uint16))

    def test_einsum_avoids_a_huge_partial_result(self) -> None:
        (got,) = self.results(
            "sum(einsum('ij,jk,k->i', tall, tall.T, tall[:, 0]))", {"tall": np.ones((300000, 2))}
        )
        self.assertEqual(got, 2 * 300000**2)

    def test_a_count_may_set_a_shape_in_a_loop_and_before_grad(self) -> None:
        inputs = operands()
        loop = "s = 0\nfor i in range(70):\n    s = s + len(bincount(ids + i))\ns"
        self.assertEqual(self.results(loop, inputs), [sum(range(4, 74))])
        np.testing.assert_array_equal(
            self.results("grad(sum(repeat(v, ids * 2)), v)", inputs)[0], inputs["ids"] * 2
        )

    def test_nonzero_picks_what_is_assigned(self) -> None:
        k = operands()["k"]
        np.testing.assert_array_equal(self.results("k[nonzero(k)] += 10; k", {"k": k})[0], k + 10 * (k != 0))

    def test_an_ops_name_is_free_for_tensors(self) -> None:
        self.session.run("diff = arange(3); trace = diff(diff) + 1", store=["diff", "trace"])
        np.testing.assert_array_equal(self.results("trace + diff[1:]", {})[0], [3, 4])

    def test_numbered_outputs_can_be_chosen_and_stored(self) -> None:
        self.assertEqual(list(self.session.run("unstack(eye(3))")), ["result.0", "result.1", "result.2"])
        self.assertEqual(list(self.session.run("unstack(eye(3))", outputs=["result.2"])), ["result.2"])
        self.fetch(
            f"/v1/sessions/{self.session.name}/ops/unstack", {"x": [4, 5, 6], "store": ["a", "b", "c"]}
        )
        self.assertEqual(self.results("a * b + c", {}), [26])


if __name__ == "__main__":
    harness.main()
