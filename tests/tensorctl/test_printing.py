"""Tensors are printed exactly as NumPy prints them."""

import re
import sys

import harness
import numpy as np
import safetensors.numpy
from command import CommandTest

SEED = 6
FLOATS = [np.float16, np.float32, np.float64]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
SPECIAL = [0.0, -0.0, np.nan, np.inf, -np.inf]


def random_shape(rng):
    if rng.random() < 0.1:
        shapes = [
            (1000,),
            (1001,),
            (6, 200),
            (7, 143),
            (200, 6),
            (11, 10, 10),
            (2, 1, 501),
            (3,) * 7,
            (2, 0, 3),
        ]
        return shapes[rng.integers(len(shapes))]
    rank = rng.choice([0, 1, 1, 1, 2, 2, 3, 4, 8])
    return tuple(rng.integers(1, [1, 40, 14, 6, 4, 0, 0, 0, 3][rank], rank)) if rank else ()


def random_bits(rng, dtype, shape):
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def random_floats(rng, dtype):
    shape, info = random_shape(rng), np.finfo(dtype)
    match rng.integers(6):
        case 0:
            values = random_bits(rng, dtype, shape)
        case 1:
            values = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 10)
        case 2:
            values = rng.uniform(1, 999, shape) * rng.choice([-1, 1], shape) * 10.0 ** rng.integers(-6, 8)
        case 3:
            values = np.round(rng.normal(size=shape) * 10.0 ** rng.integers(4), rng.integers(4))
        case 4:
            values = np.ldexp(1.0, rng.integers(info.minexp - info.nmant, info.maxexp, shape))
        case _:
            values = rng.integers(1, 900, shape) / 2.0 ** rng.integers(14)  # ties in rounding
    if rng.random() < 0.25:
        values = np.where(rng.random(shape) < rng.choice([0.2, 1]), rng.choice(SPECIAL, shape), values)
    return np.asarray(values).astype(dtype)


def floats_at_bounds(dtype):
    info = np.finfo(dtype)
    for bound in map(dtype, [1e-4, 1e-5, 1, 1e3, 1e6, 1e8, 1e16, 1e23, 1e100, 1e-99, info.max, info.tiny]):
        for x in (np.nextafter(bound, dtype(0)), bound, np.nextafter(bound, dtype(np.inf))):
            yield from (np.array(x), np.array([-x]), np.array([x, 1], dtype), np.array([x, x * 1000], dtype))


class Printing(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(np.errstate(all="ignore"))
        self.rng = np.random.default_rng(SEED)
        self.use_session("printing")

    def check(self, arrays, *flags):
        named = {f"t{i}": array for i, array in enumerate(arrays)}
        np.savez(self.folder / "arrays.npz", **named)
        self.ok("put", self.folder / "arrays.npz")
        _, *parts = re.split(r"^(t\d+): .*\n", self.ok("get", "--all", *flags), flags=re.MULTILINE)
        printed = dict(zip(parts[::2], parts[1::2], strict=True))
        for name, array in named.items():
            self.assertEqual(printed[name], f"{array!s}\n", f"seed {SEED}, {name}, {array.dtype}, {flags}")

    def test_floats(self):
        self.check(random_floats(self.rng, dtype) for dtype in FLOATS for _ in range(700))

    def test_floats_where_the_notation_changes(self):
        self.check(array for dtype in FLOATS for array in floats_at_bounds(dtype))

    def test_complex_numbers(self):
        def joined(real):
            imag = np.resize(
                np.append(random_floats(self.rng, real.dtype.type), real.dtype.type(1)), real.shape
            )
            return np.stack([real, imag], -1).view(np.result_type(real, 1j))[..., 0]

        arrays = [joined(random_floats(self.rng, dtype)) for dtype in FLOATS[1:] for _ in range(200)]
        self.check([*arrays, np.array(2j), np.array(-2j), np.array(1 + 0j)])

    def test_every_float16(self):
        every = np.arange(0x7C01, dtype=np.uint16).view(np.float16)
        self.check(np.array_split(every, 1000))

    def test_integers_and_truth_values(self):
        arrays = [
            np.asarray(random_bits(self.rng, dtype, random_shape(self.rng)) >> dtype(self.rng.integers(bits)))
            for dtype in INTEGERS
            for bits in [np.iinfo(dtype).bits] * 60
        ]
        arrays += [np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype) for dtype in INTEGERS]
        arrays += [np.asarray(self.rng.random(random_shape(self.rng)) < share) for share in (0, 0.5, 1) * 20]
        self.check(arrays)

    def test_other_precisions(self):
        for precision in (0, 3, 12, 20):
            with np.printoptions(precision=precision):
                arrays = [random_floats(self.rng, dtype) for dtype in FLOATS for _ in range(80)]
                self.check(arrays, "--precision", precision)

    def test_in_full(self):
        with np.printoptions(threshold=sys.maxsize):
            self.check([self.rng.normal(size=(40, 30)), np.arange(1500)], "--full")

    def test_bfloat16_looks_like_float32(self):
        bits = random_bits(self.rng, np.uint16, (5, 9))
        self.ok("put", "x", "-", "--dtype", "bfloat16", "--shape", "5,9", stdin=bits.tobytes())
        self.assertEqual(self.ok("get", "x"), f"{(bits.astype(np.uint32) << 16).view(np.float32)}\n")

    def test_a_programs_outputs_look_the_same(self):
        arrays = {f"x{i}": random_floats(self.rng, dtype) for i, dtype in enumerate(FLOATS * 10)}
        arrays["most"] = np.array([2**64 - 1], np.uint64)
        safetensors.numpy.save_file(arrays, self.folder / "inputs.safetensors")
        program = "\n".join(f"y_{name} = {name}" for name in arrays)
        printed = self.ok(
            "run", program, "@inputs.safetensors", "-o", ",".join(f"y_{name}" for name in arrays)
        )
        wanted = (
            f"y_{name}: {x.dtype} [{','.join(map(str, x.shape))}]\n{x!s}\n" for name, x in arrays.items()
        )
        self.assertEqual(printed, "".join(wanted))

    def test_an_output_too_large_for_json(self):
        printed = self.ok("run", "zeros([4100, 4100], 'int8')")
        self.assertEqual(printed, f"{np.zeros([4100, 4100], np.int8)}\n")


if __name__ == "__main__":
    harness.main()
