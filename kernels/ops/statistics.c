/* Statistics, with NumPy's names and meaning. */
#include "kernels/trace/trace.h"

const struct op_row statistic_ops[] = {
    {"median", "a: float, axis: ints = None, *, keepdims: flag = False",
     "The middle element, or the mean of the middle two; NaN if there is one.", "{\"a\": [4, 1, 9, 2]}",
     "s = _ranked(a, axis)\n"
     "middle = mean(take(s, [(len(s) - 1) // 2, len(s) // 2], 0), 0)\n"
     "reshape(where(isnan(s[-1]), nan, middle), sum(a, axis, keepdims).shape)"},
    {"quantile", "a: float, q, axis: ints = None, *, method: word = 'linear', keepdims: flag = False",
     "The values at the fractions q of the sorted elements, with the axes of q first. Also \"lower\", \"higher\", \"nearest\" and \"midpoint\".",
     "{\"a\": [4, 1, 9, 2], \"q\": [0.25, 1]}",
     "s, q = _ranked(a, axis), astype(q, 'float64')\n"
     "assert all((q >= 0) & (q <= 1)), 'q must be from 0 to 1'\n"
     "at = where(q >= 0, minimum(q, 1), 0) * (len(s) - 1)\n"
     "if method == 'lower': at = floor(at)\n"
     "elif method == 'higher': at = ceil(at)\n"
     "elif method == 'nearest': at = round(at)\n"
     "elif method == 'midpoint': at = (floor(at) + ceil(at)) / 2\n"
     "else: assert method == 'linear', 'method must be linear, lower, higher, nearest or midpoint'\n"
     "low, high = take(s, astype(at, 'int64'), 0), take(s, astype(ceil(at), 'int64'), 0)\n"
     "share = expand_dims(_like(at - floor(at), s), [*range(1 - s.ndim, 0)])\n"
     "gap = _gap(high, low)\n"
     "y = where(share < 0.5, low + gap * share, high - gap * (1 - share))\n"
     "reshape(where(isnan(s[-1]), nan, y), [*q.shape, *sum(a, axis, keepdims).shape])"},
    {"nansum", "a, axis: ints = None, dtype: dtype = None, *, keepdims: flag = False",
     "The sum of what is not NaN.", "{\"a\": [1, \"NaN\", 4]}",
     "sum(where(isnan(a), False, a), axis, keepdims, dtype=dtype)"},
    {"nanmean", "a: float, axis: ints = None, *, keepdims: flag = False", "The mean of what is not NaN.",
     "{\"a\": [1, \"NaN\", 4]}", "nansum(a, axis, keepdims=keepdims) / sum(~isnan(a), axis, keepdims)"},
    {"nanstd", "a: float, axis: ints = None, *, ddof: number = 0, keepdims: flag = False",
     "The standard deviation of what is not NaN, with ddof as the correction.", "{\"a\": [1, \"NaN\", 4]}",
     "n = _like(sum(~isnan(a), axis, keepdims), a) - ddof\n"
     "d = where(isnan(a), 0, a - nanmean(a, axis, keepdims=True))\n"
     "where(n > 0, norm(d, axis=axis, keepdims=keepdims) / sqrt(n), nan)"},
    {"nanmin", "a, axis: ints = None, *, keepdims: flag = False",
     "The least element that is not NaN, or NaN if all are.", "{\"a\": [1, \"NaN\", 4]}",
     "y = min(where(isnan(a), inf, a) if _is_float(a) else a, axis=axis, keepdims=keepdims)\n"
     "where(all(isnan(a), axis, keepdims), nan, y) if _is_float(a) else y"},
    {"nanmax", "a, axis: ints = None, *, keepdims: flag = False",
     "The greatest element that is not NaN, or NaN if all are.", "{\"a\": [1, \"NaN\", 4]}",
     "y = max(where(isnan(a), -inf, a) if _is_float(a) else a, axis=axis, keepdims=keepdims)\n"
     "where(all(isnan(a), axis, keepdims), nan, y) if _is_float(a) else y"},
    {"cov",
     "m: float, y: float = None, rowvar: flag = True, bias: flag = False, ddof: int = None, fweights = None, aweights = None",
     "The covariances of the rows of m and y, or without rowvar of their columns.",
     "{\"m\": [[1, 2, 3], [6, 4, 5]]}",
     "x = _variables(m, rowvar) if y is None else concat([_variables(m, rowvar), _variables(y, rowvar)])\n"
     "w, lost = ones(x.shape[1], x.dtype), (0 if bias else 1) if ddof is None else ddof\n"
     "for given in [fweights, aweights]:\n"
     "    if given is None: continue\n"
     "    assert given.ndim == 1 and len(given) == len(w), 'weights need one number for each observation'\n"
     "    assert all(given >= 0), 'weights must not be negative'\n"
     "    w = w * _like(given, x)\n"
     "if aweights is not None: lost = lost * sum(w * _like(aweights, x)) / sum(w)\n"
     "if fweights is None and aweights is None:\n"
     "    d = x - mean(x, 1, True)\n"
     "    c = d @ d.T / maximum(x.shape[1] - lost, 0)\n"
     "else:\n"
     "    d = x - sum(x * w, 1, True) / sum(w)\n"
     "    c = (d * w) @ d.T / maximum(sum(w) - lost, 0)\n"
     "squeeze(c)"},
    {"corrcoef", "x: float, y: float = None, rowvar: flag = True",
     "Pearson's correlations of the variables that cov takes.", "{\"x\": [[1, 2, 3], [6, 4, 5]]}",
     "c = cov(x, y, rowvar)\n"
     "s = sqrt(diagonal(c) if c.ndim else c)\n"
     "clip(c / s / (s[:, None] if c.ndim else s), -1, 1)"},
    /* The axes as one, which comes first and is sorted. If it is empty, a NaN stands in. */
    {"_ranked", "x, axis: ints = None",
     .definition =
         "axes = [*range(x.ndim)] if axis is None else axis\n"
         "y = moveaxis(x, axes, [*range(-len(axes), 0)])\n"
         "others = [y.shape[a] for a in range(x.ndim - len(axes))]\n"
         "n = _count(x, axis)\n"
         "moveaxis(sort(reshape(y, [*others, n])), -1, 0) if n else full([1, *others], nan, x.dtype)"},
    {"_variables", "x, rowvar: flag",
     .definition = "assert x.ndim < 3, 'takes at most two axes'\n"
                   "reshape(x, [1, -1]) if x.ndim < 2 else x if rowvar else x.T"},
    {0},
};
