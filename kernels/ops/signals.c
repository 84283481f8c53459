/* Sampled functions of one variable. */
#include "kernels/trace/trace.h"

const struct op_row signal_ops[] = {
    {"interp",
     "x: float, xp: float, fp: inexact, left: inexact = None, right: inexact = None, period: number = None",
     "At x, the straight lines through the points (xp, fp), where xp ascends. Beyond them, left and right, or the end values. With a period, the points repeat, and may come in any order.",
     "{\"x\": [-1, 0.5, 3], \"xp\": [0, 2], \"fp\": [10, 20]}",
     "assert xp.ndim == 1 and fp.ndim == 1 and len(xp) == len(fp), 'xp and fp must be vectors of one length'\n"
     "assert len(xp), 'there must be at least one point'\n"
     "x, xp = real(x), real(xp)\n"
     "if period is not None:\n"
     "    assert period != 0, 'period must not be 0'\n"
     "    turn, left, right = abs(period), None, None\n"
     "    x, order = x % turn, argsort(xp % turn)\n"
     "    xp, fp = (xp % turn)[order], fp[order]\n"
     "    xp, fp = concat([xp[-1:] - turn, xp, xp[:1] + turn]), concat([fp[-1:], fp, fp[:1]])\n"
     "after = searchsorted(xp, x, 'right')\n"
     "i, j = _before(after), minimum(after, len(xp) - 1)\n"
     "y = _on_line(x, xp[i], xp[j], real(fp)[i], real(fp)[j])\n"
     "if _is_complex(fp): y = complex(y, _on_line(x, xp[i], xp[j], imag(fp)[i], imag(fp)[j]))\n"
     "if left is not None: y = where(x < xp[0], left, y)\n"
     "y if right is None else where(x > xp[-1], right, y)"},
    {"convolve", "a, v, mode: word = 'full'",
     "The convolution of two vectors: wherever they overlap, the \"same\" length as the longer, or only where one covers the other (\"valid\"). Long floats go by Fourier transforms, except for sums that those would make less exact.",
     "{\"a\": [1, 2, 3], \"v\": [1, 10]}",
     "assert a.ndim < 2 and v.ndim < 2 and a.size and v.size, 'a and v must be vectors, and not empty'\n"
     "a, v = reshape(_promoted(a, v), -1), reshape(_promoted(v, a), -1)\n"
     "if len(v) > len(a): a, v = v, a\n"
     "m = len(v)\n"
     "if mode == 'full': a = pad(a, m - 1)\n"
     "elif mode == 'same': a = pad(a, [m // 2, (m - 1) // 2])\n"
     "else: assert mode == 'valid', 'mode must be full, same or valid'\n"
     "if not _is_complex(a): y = _convolved(a, v)\n"
     "else:\n"
     "    even = _convolved(real(a), real(v)) - _convolved(imag(a), imag(v))\n"
     "    y = complex(even, _convolved(real(a), imag(v)) + _convolved(imag(a), real(v)))\n"
     "y"},
    {"_on_line", "x, x0, x1, y0, y1",
     .definition = "slope = _gap(y1, y0) / where(x0 == x1, 1, x1 - x0)\n"
                   "y = where(isinf(y0), slope * (x - x1) + y1, slope * (x - x0) + y0)\n"
                   "where(isnan(x), x, where((x0 == x1) | (x == x0) | isinf(y0) & (slope == 0), y0, y))"},
    /* Where v lies within a. A transform spreads its rounding errors evenly, so it would swamp a sum of small
     * terms. Those sums are found by convolving the magnitudes, and are added up directly. */
    {"_convolved", "a, v",
     .definition =
         "m, n = len(v), len(a) - len(v) + 1\n"
         "size = _quick_length(len(a)) if _is_float(a) and m >= 4096 and n >= 4096 and _may_transform(a) else 0\n"
         "if size:\n"
         "    p, q = astype(a, 'float64'), astype(v, 'float64')\n"
         "    both = irfft(rfft(stack([p, abs(p)]), size) * rfft(stack([q, abs(q)]), size), size)[:, m - 1:m - 1 + n]\n"
         "    allowed = both[1] * (m if a.dtype == 'float64' else 2 ** 29)\n"
         "    doubtful = flatnonzero(~((allowed > 4 * norm(p) * norm(q)) & isfinite(both[0] + both[1])))\n"
         "if size and 16 * len(doubtful) <= n:\n"
         "    y = _like(index_copy(both[0], doubtful, sum(as_strided(p, [n, m], [1, 1])[doubtful] * flip(q), 1)), a)\n"
         "elif _is_float(a): y = conv(a[None, None], flip(v)[None, None])[0, 0]\n"
         "else: y = vecdot(as_strided(a, [n, m], [1, 1]), flip(v))\n"
         "y"},
    {0},
};
