/* Sampled functions of one variable, and the layout of their spectra. */
#include "kernels/trace/trace.h"

const struct op_row signal_ops[] = {
    {"interp",
     "x: float, xp: float, fp: float, left: float = None, right: float = None, period: number = None",
     "At x, the straight lines through the points (xp, fp), where xp ascends. Beyond them, left and right, or the end values. With a period, the points repeat, and may come in any order.",
     "{\"x\": [-1, 0.5, 3], \"xp\": [0, 2], \"fp\": [10, 20]}",
     "assert xp.ndim == 1 and fp.ndim == 1 and len(xp) == len(fp), 'xp and fp must be vectors of one length'\n"
     "assert len(xp), 'there must be at least one point'\n"
     "if period is not None:\n"
     "    assert period != 0, 'period must not be 0'\n"
     "    turn, left, right = abs(period), None, None\n"
     "    x, order = x % turn, argsort(xp % turn)\n"
     "    xp, fp = (xp % turn)[order], fp[order]\n"
     "    xp, fp = concat([xp[-1:] - turn, xp, xp[:1] + turn]), concat([fp[-1:], fp, fp[:1]])\n"
     "after = searchsorted(xp, x, 'right')\n"
     "i, j = _before(after), minimum(after, len(xp) - 1)\n"
     "slope = _gap(fp[j], fp[i]) / where(i == j, 1, xp[j] - xp[i])\n"
     "y = where(isinf(fp[i]), slope * (x - xp[j]) + fp[j], slope * (x - xp[i]) + fp[i])\n"
     "y = where(isnan(x), x, where((i == j) | (x == xp[i]) | isinf(fp[i]) & (slope == 0), fp[i], y))\n"
     "if left is not None: y = where(x < xp[0], left, y)\n"
     "y if right is None else where(x > xp[-1], right, y)"},
    {"convolve", "a, v, mode: word = 'full'",
     "The convolution of two vectors: wherever they overlap, the \"same\" length as the longer, or only where one covers the other (\"valid\").",
     "{\"a\": [1, 2, 3], \"v\": [1, 10]}",
     "assert a.ndim < 2 and v.ndim < 2 and a.size and v.size, 'a and v must be vectors, and not empty'\n"
     "a, v = reshape(_promoted(a, v), -1), reshape(_promoted(v, a), -1)\n"
     "if len(v) > len(a): a, v = v, a\n"
     "m = len(v)\n"
     "if mode == 'full': a = pad(a, m - 1)\n"
     "elif mode == 'same': a = pad(a, [m // 2, (m - 1) // 2])\n"
     "else: assert mode == 'valid', 'mode must be full, same or valid'\n"
     "if _is_float(a): y = conv(a[None, None], flip(v)[None, None])[0, 0]\n"
     "else: y = vecdot(as_strided(a, [len(a) - m + 1, m], [1, 1]), flip(v))\n"
     "y"},
    {"fftfreq", "n: int, *, d: number = 1, dtype: dtype = 'float32'",
     "The frequencies of a Fourier transform of n samples that are d apart.", "{\"n\": 4}",
     "_frequencies(ifftshift(arange(n) - n // 2), n, d, dtype)"},
    {"rfftfreq", "n: int, *, d: number = 1, dtype: dtype = 'float32'",
     "Those of a transform of real samples.", "{\"n\": 4}", "_frequencies(arange(n // 2 + 1), n, d, dtype)"},
    {"fftshift", "x, axes: ints = None",
     "A spectrum with its zero frequency moved to the middle of the axes, or of all.",
     "{\"x\": [0, 1, 2, -2, -1]}", "_half_turn(x, axes, 1)"},
    {"ifftshift", "x, axes: ints = None", "The inverse of fftshift.", "{\"x\": [-2, -1, 0, 1, 2]}",
     "_half_turn(x, axes, -1)"},
    {"_frequencies", "cycles, n: int, d: number, dtype: dtype",
     .definition = "assert n > 0, 'n must be above 0'\n"
                   "astype(astype(cycles, 'float64') / (n * float(d)), dtype)"},
    {"_half_turn", "x, axes: ints = None, way: int = 1",
     .definition = "if axes is None: axes = [*range(x.ndim)]\n"
                   "roll(x, [way * (x.shape[_axis(x, a)] // 2) for a in axes], axes)"},
    {0},
};
