"""Complex numbers against NumPy: in every op, through every format, and wherever a program can keep them."""

import io
import itertools
import json
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import numpy as np
import tensord
from client_test import ClientTest

DTYPES = [np.complex64, np.complex128]
FUNCTIONS = """
abs acos acosh angle asin asinh atan atanh conj cos cosh exp expm1 imag isfinite isinf isnan log log10 log1p
log2 negative positive real reciprocal round sign sin sinh sqrt square tan tanh
"""

# Programs that NumPy reads too, over matrices z and w, a vector v, reals x and indices i.
EXPRESSIONS = """
z + w; z - v; z * w; z / v; z ** w; z ** 2; z ** -3; z ** 0.5; 2 ** z; 1 / z; z * x; x / z; z * i; z + True
z == z[0]; z != z[0]; real(z) == z; where(x > 0, z, 1j); where(z * (x > 0), 1, x) + 0j
logical_and(z * (x > 0), v); sum(z); sum(z, 0); sum(z, axis=1, keepdims=True); prod(z, 1); prod(z[:0], 0)
sum(z[:, :0], 1); mean(z, 0); var(z); std(z, 1); cumsum(z, 1); cumulative_sum(v, include_initial=True)
cumulative_prod(v); cumprod(z, 0); diff(z); nansum(z, 0); nanmean(z, 1); nanstd(z, 0); any(z * (x > 0), 0)
all(z * (x > 0), 1); count_nonzero(z * (x > 0)); z @ w.T; z @ v; v @ z.T; v @ v; z @ x.T; x @ z.T
z[::2, ::-1] @ w.T; stack([z, w]) @ z.T; z[:, :0] @ w[:, :0].T; vecdot(z, v); vecdot(x, z); tensordot(z, w)
einsum('ij,kj,k->i', z, w, v[:4]); einsum('ii', z[:, :4]); outer(v, v); trace(z); diagonal(z)
cross(z[:, :3], w[:, :3]); matrix_power(z[:, :4], 3); norm(z); vector_norm(z, axis=1, ord=3); z.T
reshape(z, [2, -1]); flip(z); roll(z, 2, 1); tile(v, 2); repeat(v, i); concat([z, x]); stack([v, v], 1)
tril(z); broadcast_to(v, [2, 5]); moveaxis(z, 0, 1); meshgrid(v, v)[1]; unstack(z)[2]; pad(z, 1); fftshift(z)
z[1]; z[:, i]; z[x > 0]; z[i[:2], i[2:4]]; take(v, i); take_along_axis(z, i[None], 1)
nonzero(z * (x > 0))[1]; sum(unique_values(round(z))); unique_counts(round(z))[0]; unique_counts(round(z))[1]
isin(z, z[:, 1]); isin(x, z); unique_inverse(round(z))[0][unique_inverse(round(z))[1]]
unique_all(round(z))[1]; zeros_like(z); ones_like(z); full_like(z, 2 - 1j); full([2], 1j, z.dtype)
eye(2, dtype=z.dtype); astype(i, z.dtype); astype(z, 'complex64'); astype(z, 'complex128')
astype(z * (x > 0), 'bool'); linspace(1j, 2, 5, dtype=z.dtype)
convolve(v, z[0]); z.real * (z * w).imag; z.conj(); pad(v, 1, "edge")
cov(astype(z, 'complex128')); corrcoef(astype(z, 'complex128'))
"""
ASSIGNMENTS = """
z[1] = v; z[:, 1:3] = 1j; z[x > 0] = 2; z[i[:2]] = w[:2]; z[:, ::2] *= 1j; z[1:3] = x[:2]; z[0, 0] += 1 - 1j
"""
REFUSED = """
z < w; z // 2; z % 2; z & z; ~z; max(z); argmin(z); maximum(z, 0); clip(z, 0, 1); floor(z); sort(v)
topk(v, 2); median(z); relu(z); sigmoid(z); softmax(z); erf(z); atan2(z, x); hypot(z, 1); signbit(z)
complex(z, x); searchsorted(v, v); histogram(v); bincount(v); layer_norm(z); conv(z[None], w[None])
attention(z, z, z); astype(z, 'int32'); z[v]; sum(z, dtype='float64'); arange(1j)
zeros([1j]); int(1j); range(2j); full([2], 1j, 'int8'); random_normal([2], 1, dtype='complex64'); x[0] = v
linspace(0, 1j, 3, 'float32'); x[0] += v; index_add(x, [0], z[:1]); sum(x, axis=1j)
"""
NUMPY = {**vars(np.fft), **vars(np.linalg), **vars(np)}


def items(table):
    return [item.strip() for line in table.splitlines() for item in line.split(";") if item.strip()]


def joined(real, imag, dtype):
    """Arithmetic would spoil infinite parts."""
    return np.stack(np.broadcast_arrays(real, imag), -1).astype(np.finfo(dtype).dtype).view(dtype)[..., 0]


def normal(rng, shape, dtype):
    return joined(rng.normal(size=shape), rng.normal(size=shape), dtype)


def operands(dtype, rows=4):
    rng = np.random.default_rng(rows)
    z, w, v = (normal(rng, shape, dtype) for shape in ((rows, 5), (rows, 5), 5))
    return {"z": z, "w": w, "v": v, "x": w.imag * 2, "i": np.int8([3, 0, 1, 1, 2])}


def read_by(program, data):
    return {name: data[name] for name in compile(program, "", "exec").co_names if name in data}


def exactly(name, z):
    """In extended precision. NumPy's own expm1 and log1p are wrong at small and special values."""
    z = z.astype(np.clongdouble)
    x, y = z.real, z.imag
    if name == "expm1":
        near = np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2 + 0
        return joined(np.where(abs(x) < 1, near, np.exp(z).real - 1), np.exp(z).imag, z.dtype)
    if name == "log1p":
        far = np.log(joined(1 + x, y, z.dtype))
        return joined(np.where(abs(z) < 0.5, np.log1p(x * (2 + x) + y * y) / 2, far.real), far.imag, z.dtype)
    return getattr(np, name)(z)


@np.errstate(all="ignore")
def rounded(wide, dtype):
    return wide.astype({"c": dtype, "f": np.finfo(dtype).dtype}.get(wide.dtype.kind, wide.dtype))


class Complex(ClientTest):
    def result(self, program, **inputs):
        return next(iter(self.session.run(program, inputs).values()))

    def assert_close(self, got, want, ulps):
        """Beside the whole number's size, since one part may be what is left of a cancellation."""
        want = np.asarray(want)
        self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape))
        if want.dtype.kind not in "fc":
            return self.assert_same(got, want)
        info, finite = np.finfo(want.dtype), np.isfinite(want)
        self.assert_same(np.isfinite(got), finite)
        got, want = (array[finite].astype(np.clongdouble) for array in (got, want))
        errors = abs(got - want) / (abs(want) * info.eps + info.smallest_subnormal)
        return self.assertLessEqual(errors.max(initial=0), ulps, want[errors.argmax()] if want.size else "")

    def functions_of(self, z):
        names = FUNCTIONS.split()
        program = f"{', '.join(f'y{i}' for i in range(len(names)))} = {', '.join(f'{n}(z)' for n in names)}"
        return dict(zip(names, self.session.run(program, z=z).values(), strict=True))

    @np.errstate(all="ignore")
    def test_functions_are_accurate_over_the_whole_range(self):
        rng = np.random.default_rng(1)
        for dtype in DTYPES:
            info = np.finfo(dtype)
            sizes = [
                np.exp2(rng.uniform(low, high, (2, 3000)))
                for low, high in ((info.minexp - info.nmant, info.maxexp), (-30, 11), (-2, 2))
            ]
            parts = np.concatenate(sizes, 1) * rng.choice([-1, 1], (2, 9000))
            near_one = 1 + normal(rng, 500, dtype) * np.exp2(rng.uniform(-40, 0, 500)).astype(info.dtype)
            edges = joined(
                *np.meshgrid([info.max, -info.max / 2, 1, info.tiny], [info.max, 1, info.tiny]), dtype
            )
            z = np.concatenate([joined(*parts, dtype), near_one, near_one * 1j, -near_one, edges.ravel()])
            for name, got in self.functions_of(z).items():
                with self.subTest(name, dtype=dtype):
                    self.assert_close(got, rounded(exactly(name, z), dtype), 6)
            w = rng.permutation(z)
            self.assert_close(self.result("z / w", z=z, w=w), rounded(z.astype(np.clongdouble) / w, dtype), 4)

    @np.errstate(all="ignore")
    def test_special_values_and_branch_cuts(self):
        values = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, np.inf, -np.inf, np.nan]
        for dtype in DTYPES:
            z = joined(*np.meshgrid(values, values), dtype).ravel()
            for name, got in self.functions_of(z).items():
                if name in ("reciprocal", "sign", "square"):  # the standard leaves their infinities open
                    continue
                want = rounded(exactly(name, z), dtype)
                for part in np.real, np.imag:
                    with self.subTest(name, dtype=dtype, part=part.__name__):
                        signed = np.isfinite(z)  # elsewhere some signs are open too
                        ours, theirs = (
                            np.where(signed | (abs(p) > 0) & ~np.isnan(z) & np.isfinite(p), p, abs(p))
                            for p in (part(got) * 1.0, part(want) * 1.0)
                        )
                        np.testing.assert_allclose(ours, theirs, 1e-5, 0)
                        self.assertEqual(
                            list(z[(np.signbit(ours) != np.signbit(theirs)) & ~np.isnan(theirs)]), []
                        )

    def test_a_product_with_the_conjugate_is_real(self):
        for dtype in DTYPES:
            self.assertFalse(self.result("z * conj(z)", z=operands(dtype, 100)["z"]).imag.any())

    def test_ops_agree_with_numpy(self):
        for dtype, program in itertools.product(DTYPES, items(EXPRESSIONS)):
            data = read_by(program, operands(dtype))
            with self.subTest(program, dtype=dtype):
                self.assert_close(self.result(program, **data), eval(program, NUMPY | data), 64)

    def test_assignments_agree_with_numpy(self):
        for dtype, program in itertools.product(DTYPES, items(ASSIGNMENTS)):
            data = read_by(program, operands(dtype))
            with self.subTest(program, dtype=dtype):
                got = self.result(f"{program}; z", **data)
                exec(program, data)
                self.assert_close(got, data["z"], 1)

    def test_what_needs_reals_says_so(self):
        for program in items(REFUSED):
            with self.subTest(program), self.assertRaisesRegex(tensord.Error, "complex") as caught:
                self.session.run(program, read_by(program, operands(np.complex64)))
            self.assertEqual(caught.exception.status, 422)

    def test_every_op_takes_them_as_it_takes_reals_or_refuses(self):
        def typed(value, pairs):
            data = np.array(value, float)
            data = np.stack([data, 0 * np.isnan(data)], -1) if pairs else data
            return {"dtype": "complex128" if pairs else "float64", "data": data.tolist()}

        for name, op in self.client.ops().items():
            tensors = [p["name"] for p in op["parameters"] if p["type"] == "tensor"]
            for key in (key for key in tensors if isinstance(op["example"].get(key), list)):
                real, got = (
                    self.fetch(f"/v1/ops/{name}", op["example"] | {key: typed(op["example"][key], pairs)})
                    for pairs in (False, True)
                )
                with self.subTest(name, key=key):
                    if "status" in got:
                        self.assertTrue("status" in real or "complex" in got["detail"], got)
                        self.assertEqual(got["status"], 422, got)
                        continue
                    for output, tensor in got.items():
                        ours, theirs = (
                            tensord._formats.read_bundle({"": t})[""] for t in (tensor, real[output])
                        )
                        np.testing.assert_allclose(abs(ours * 1), abs(theirs * 1), 1e-6, 1e-12)

    def test_promotion(self):
        doubles = self.enterContext(self.client.session(default_float="float64"))
        for program, single, double in [
            ("1j", "c8", "c16"),
            ("arange(2) * 1j", "c8", "c16"),
            ("exp([1, 2j])", "c8", "c16"),
            ("complex([1], 2)", "c8", "c16"),
            ("full([2], 1j)", "c8", "c16"),
            ("linspace(0, 1j, 2)", "c8", "c16"),
            ("ones(1, 'float16') + 1j", "c8", "c8"),
            ("ones(1, 'complex64') * 0.1 + arange(1)", "c8", "c8"),
            ("mean(ones(1, 'complex64'))", "c8", "c8"),
            ("ones(1, 'complex64') * ones(1, 'float64')", "c16", "c16"),
            ("abs(ones(1, 'complex128'))", "f8", "f8"),
        ]:
            with self.subTest(program):
                self.assertEqual(
                    [s.run(program)["result"].dtype for s in (self.session, doubles)], [single, double]
                )

    def put(self, path, body):
        address = f"{self.url}/v1/sessions/{self.session.name}/tensors{path}"
        urllib.request.urlopen(urllib.request.Request(address, body, method="PUT")).close()

    def test_formats(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for dtype in DTYPES:
            z = operands(dtype)["z"]
            for array in z, np.asfortranarray(z), z.astype(z.dtype.newbyteorder(">")), z[0, 0], z[:0]:
                np.save(file := io.BytesIO(), array)
                self.put("/z", file.getvalue())
                self.assert_same(self.session.get("z"), np.array(array, dtype))
                np.savez_compressed(folder / "in.npz", z=array, odd=np.int8([1]))
                self.session.load(folder / "in.npz")
                self.session.export(folder / "out.npz")
                self.assert_same(np.load(folder / "out.npz")["z"], np.array(array, dtype))
            for array in z, z.reshape(1, 1, 1, 1, 1, 2, 2, 5), z[0, 0], z[:, :0]:
                pairs = np.stack([array.real, array.imag], -1).tolist()
                self.put(f"/z?dtype={z.dtype}", json.dumps(pairs).encode())
                self.assert_same(self.session.get("z"), np.array(array))
                reply = self.fetch(f"/v1/sessions/{self.session.name}/tensors/z")
                self.put("/again", json.dumps(reply).encode())
                self.assert_same(self.session.get("again"), np.array(array))
        with self.refused("not_acceptable"):
            self.session.export_csv("z", folder / "z.csv")
        for data in 1, [1, 2, 3], [[1], [2]], [[1, 2], [3]]:
            reply = self.fetch("/v1/ops/conj", {"x": {"dtype": "complex64", "data": data}})
            self.assertEqual(reply["code"], "invalid_request")

    def test_conversion_on_the_way_up(self):
        for sent, dtype in itertools.product(
            [np.int8([1, 2]), np.float16([0.5]), np.array([0.1j]), [1, 2]], DTYPES
        ):
            self.session.put("z", sent, dtype)
            self.assert_same(self.session.get("z"), np.array(sent, dtype))
        with self.refused("dtype_mismatch"):
            self.session.put("z", np.array([1j]), "float64")
        with self.refused("invalid_argument"):
            self.session.put("z", np.array([1, 1e300j]), "complex64")

    def test_stored_programs_and_inference(self):
        turn = self.session.put_program("turn", "y = z * 1j", {"z": ("complex64", [-1])})
        self.assert_same(turn.run(z=[[1, 2]])["y"], np.complex64([-2 + 1j]))
        self.assert_same(self.result("call('turn', z=call('turn', z=[1, 2j]))"), np.complex64([-1, -2j]))
        port = {"datatype": "COMPLEX64", "shape": [2]}
        model = f"/v2/models/{self.session.name}.turn"
        reply = self.fetch(f"{model}/infer", {"inputs": [{"name": "z", **port, "data": [[1, 2], [3, 0]]}]})
        self.assertEqual(reply["outputs"], [{"name": "y", **port, "data": [[-2, 1], [0, 3]]}])
        self.assertEqual(
            self.fetch(model)["outputs"], [{"name": "y", "datatype": "COMPLEX64", "shape": [-1]}]
        )

    def test_batches_of_mixed_lengths(self):
        text = "y = cumsum(z * mean(z, 0), 0) @ w.T + sum(z[1:] / z[:-1]) + prod(sign(z), 0)[:4] + k * 1j"
        for dtype in DTYPES:
            w = operands(dtype)["w"]
            self.session.put("w", w)
            program = self.session.put_program("p", text, {"z": (dtype, [-1, 5]), "k": None})
            given = [{"z": operands(dtype, rows)["z"], "k": rows} for rows in range(2, 40)]
            with ThreadPoolExecutor(8) as pool:
                for inputs, got in zip(given, pool.map(program.run, given), strict=True):
                    exec(text, want := NUMPY | inputs | {"w": w})
                    self.assert_close(got["y"], want["y"], 64)

    def test_appends_and_changes_in_place(self):
        for dtype in DTYPES:
            want = operands(dtype, 30000)["z"]
            self.session.put("z", want)
            for rows in 1, 7, 3, 20:
                more = operands(dtype, rows)["z"]
                self.session.run("z = concat([z, more]); z", more=more, store="z", outputs=[])
                self.session.run("z[[k, -1]] += 1j; z", k=rows, store="z", outputs=[])
                want = np.concatenate([want, more])
                want[[rows, -1]] += 1j
            self.assert_same(self.session.get("z"), want)

    def test_loops_and_streams(self):
        text = """
s = 1
while abs(sum(z)) < 1000:
    z, s = z * (1 + 1j), s * 1j
    yield z, s
z + s if z[0] else z
"""
        z = np.array([1, 2j])
        steps = list(self.session.stream(text, z=z))
        self.assertEqual(len(steps), 18)
        for n, step in enumerate(steps, 1):
            self.assert_same(step["z"], z * (1 + 1j) ** n)
            self.assertEqual(step["s"], 1j**n)
        self.assert_same(self.result(text, z=z), z * (1 + 1j) ** 18 - 1)

    def test_a_save_keeps_them(self):
        flags = ("--state-dir", self.enterContext(tempfile.TemporaryDirectory()))
        arrays = {"narrow": np.complex64([1j]), "odd": np.int8([1]), "wide": operands(np.complex128)["z"]}
        with harness.another_daemon(*flags) as url, tensord.Client(url) as client:
            for name, array in arrays.items():
                client.session("s").put(name, array)
            client.session("s").save()
        with harness.another_daemon(*flags) as url, tensord.Client(url) as client:
            for name, array in arrays.items():
                self.assert_same(client.session("s").get(name), array)


if __name__ == "__main__":
    harness.main()
