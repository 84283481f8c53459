/* Statistics, with NumPy's names and meaning. */
#include "kernels/trace/trace.h"

/* Along the last axis. NaN sorts last, so it can stand for padding. */
static struct value build_at_ranks(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]);
    struct extents extents = value_extents(t, x);
    int last = extents.rank - 1;
    struct node *ranks = value_cast(t, value_tied(t, args[1], ALL_AXES), (struct reading){DT_I64}),
                *rows = extents_fill(t, x.node, &extents, 1U << last,
                                     graph_last_in_order(&t->graph, x.node->is.dtype, false));
    struct shape shape = rows->is.shape;
    rows = view_reshape(rows, SHAPE(shape_product(&shape, 0, last), shape.dim[last]));
    extents.axis[last] = (struct extent){shape.dim[last] = node_count(ranks)};
    return value_with(t, value_of(view_reshape(select_ranks(rows, ranks), &shape)), &extents);
}

const struct op_row statistic_ops[] = {
    {"median", "a: float, axis: ints = None, *, keepdims: flag = False",
     "The middle element, or the mean of the middle two; NaN if there is one.", "{\"a\": [4, 1, 9, 2]}",
     "rows = _rows(a, axis)\n"
     "n = rows.shape[-1]\n"
     "s = _at_ranks(rows, [(n - 1) // 2, n // 2, n - 1])\n"
     "reshape(where(isnan(s[..., 2]), nan, mean(s[..., :2], -1)), sum(a, axis, keepdims).shape)"},
    {"quantile", "a: float, q, axis: ints = None, *, method: word = 'linear', keepdims: flag = False",
     "The values at the fractions q of the sorted elements, with the axes of q first. The method is any of NumPy's, such as \"lower\", \"nearest\" or \"hazen\".",
     "{\"a\": [4, 1, 9, 2], \"q\": [0.25, 1]}",
     "rows, q = _rows(a, axis), astype(q, 'float64')\n"
     "assert all((q >= 0) & (q <= 1)), 'q must be from 0 to 1'\n"
     "n, k = rows.shape[-1], q.size\n"
     "at = _quantile_rank(reshape(q, -1), n, method)\n"
     "at = where(at >= 0, minimum(at, n - 1), 0)\n"
     "s = _at_ranks(rows, concat([astype(at, 'int64'), astype(ceil(at), 'int64'), [n - 1]]))\n"
     "low, high, share = s[..., :k], s[..., k:-1], _like(at - floor(at), s)\n"
     "gap = _gap(high, low)\n"
     "y = where(isnan(s[..., -1:]), nan, where(share < 0.5, low + gap * share, high - gap * (1 - share)))\n"
     "reshape(moveaxis(y, -1, 0), [*q.shape, *sum(a, axis, keepdims).shape])"},
    {"nansum", "a, axis: ints = None, dtype: dtype = None, *, keepdims: flag = False",
     "The sum of what is not NaN.", "{\"a\": [1, \"NaN\", 4]}",
     "sum(where(isnan(a), False, a), axis, keepdims, dtype=dtype)"},
    {"nanmean", "a, axis: ints = None, dtype: dtype = None, *, keepdims: flag = False",
     "The mean of what is not NaN.", "{\"a\": [1, \"NaN\", 4]}",
     "_nanmean(asarray(a, dtype), axis, keepdims)"},
    {"nanstd",
     "a, axis: ints = None, dtype: dtype = None, *, ddof: number = 0, keepdims: flag = False, correction: number = None",
     "The standard deviation of what is not NaN, with ddof, or else correction, taken from the count.",
     "{\"a\": [1, \"NaN\", 4]}",
     "assert correction is None or ddof == 0, 'ddof and correction are one thing, so give only one'\n"
     "_nanstd(asarray(a, dtype), axis, keepdims, ddof if correction is None else correction)"},
    {"nanmin", "a, axis: ints = None, *, keepdims: flag = False",
     "The least element that is not NaN, or NaN if all are.", "{\"a\": [1, \"NaN\", 4]}",
     "y = min(where(isnan(a), inf, a) if _is_float(a) else a, axis=axis, keepdims=keepdims)\n"
     "where(all(isnan(a), axis, keepdims), nan, y) if _is_float(a) else y"},
    {"nanmax", "a, axis: ints = None, *, keepdims: flag = False",
     "The greatest element that is not NaN, or NaN if all are.", "{\"a\": [1, \"NaN\", 4]}",
     "y = max(where(isnan(a), -inf, a) if _is_float(a) else a, axis=axis, keepdims=keepdims)\n"
     "where(all(isnan(a), axis, keepdims), nan, y) if _is_float(a) else y"},
    {"cov",
     "m, y = None, rowvar: flag = True, bias: flag = False, ddof: int = None, fweights = None, aweights = None, *, dtype: dtype = None",
     "The covariances of the rows of m and y, or without rowvar of their columns.",
     "{\"m\": [[1, 2, 3], [6, 4, 5]]}",
     "if dtype is not None: m, y = astype(m, dtype), None if y is None else astype(y, dtype)\n"
     "_cov(m, y, rowvar, (0 if bias else 1) if ddof is None else ddof, fweights, aweights)"},
    {"corrcoef", "x, y = None, rowvar: flag = True, *, dtype: dtype = None",
     "Pearson's correlations of the variables that cov takes.", "{\"x\": [[1, 2, 3], [6, 4, 5]]}",
     "if dtype is not None: x, y = astype(x, dtype), None if y is None else astype(y, dtype)\n"
     "_corrcoef(x, y, rowvar)"},
    {"_cov",
     "m: inexact, y: inexact = None, rowvar: flag = True, lost: int = 1, fweights = None, aweights = None",
     .definition =
         "x = _observations(m, y, rowvar)\n"
         "w = ones(x.shape[1], real(x).dtype)\n"
         "for given in [fweights, aweights]:\n"
         "    if given is None: continue\n"
         "    assert given.ndim == 1 and len(given) == len(w), 'weights need one number for each observation'\n"
         "    assert all(given >= 0), 'weights must not be negative'\n"
         "    w = w * _like(given, w)\n"
         "if fweights is not None and _is_float(fweights): assert all(fweights == round(fweights)), 'fweights must be whole numbers'\n"
         "if aweights is not None: lost = lost * sum(w * _like(aweights, w)) / sum(w)\n"
         "if fweights is None and aweights is None:\n"
         "    d = x - mean(x, 1, True)\n"
         "    c = d @ conj(d).T / maximum(x.shape[1] - lost, 0)\n"
         "else:\n"
         "    d = x - sum(x * w, 1, True) / sum(w)\n"
         "    c = (d * w) @ conj(d).T / maximum(sum(w) - lost, 0)\n"
         "squeeze(c)"},
    {"_corrcoef", "x: inexact, y: inexact = None, rowvar: flag = True",
     .definition =
         "x = _observations(x, y, rowvar)\n"
         "d = x - mean(x, 1, True)\n"
         "d = d / norm(d, axis=1, keepdims=True)\n"
         "c = squeeze(d @ conj(d).T)\n"
         "complex(clip(real(c), -1, 1), clip(imag(c), -1, 1)) if _is_complex(c) else clip(c, -1, 1)"},
    /* The axes as one, which comes last. If it is empty, a NaN stands in. */
    {"_rows", "x, axis: ints = None",
     .definition = "axes = [*range(x.ndim)] if axis is None else axis\n"
                   "y = moveaxis(x, axes, [*range(-len(axes), 0)])\n"
                   "others = [y.shape[a] for a in range(x.ndim - len(axes))]\n"
                   "n = _count(x, axis)\n"
                   "reshape(y, [*others, n]) if n else full([*others, 1], nan, x.dtype)"},
    {"_nanmean", "a: inexact, axis: ints = None, keepdims: flag = False",
     .definition = "nansum(a, axis, keepdims=keepdims) / sum(~isnan(a), axis, keepdims)"},
    {"_nanstd", "a: inexact, axis: ints = None, keepdims: flag = False, ddof: number = 0",
     .definition = "n = _like(sum(~isnan(a), axis, keepdims), real(a)) - ddof\n"
                   "d = where(isnan(a), 0, a - _nanmean(a, axis, True))\n"
                   "where(n > 0, norm(d, axis=axis, keepdims=keepdims) / sqrt(n), nan)"},
    {"_at_ranks", "x, ranks", .build = build_at_ranks, .padded = padded_by_builder},
    /* Counted from 0, and perhaps between two ranks or beyond the ends. Most are from Hyndman and Fan's list.
     */
    {"_quantile_rank", "q, n: whole, method: word",
     .definition =
         "at = q * (n - 1)\n"
         "if method == 'lower': at = floor(at)\n"
         "elif method == 'higher': at = ceil(at)\n"
         "elif method == 'nearest': at = round(at)\n"
         "elif method == 'midpoint': at = (floor(at) + ceil(at)) / 2\n"
         "elif method == 'inverted_cdf': at = ceil(q * n - 1)\n"
         "elif method == 'averaged_inverted_cdf': at = (ceil(q * n - 1) + floor(q * n)) / 2\n"
         "elif method == 'closest_observation': at = round(q * n) - 1\n"
         "elif method == 'interpolated_inverted_cdf': at = q * n - 1\n"
         "elif method == 'hazen': at = q * n - 0.5\n"
         "elif method == 'weibull': at = q * (n + 1) - 1\n"
         "elif method == 'median_unbiased': at = q * n + (q - 2) / 3\n"
         "elif method == 'normal_unbiased': at = q * n + q / 4 - 0.625\n"
         "else: assert method == 'linear', 'method must be one that NumPy has, such as linear, lower, higher, nearest or midpoint'\n"
         "at"},
    /* Less the first, which takes off what they have in common before a mean is rounded. */
    {"_observations", "x, y = None, rowvar: flag = True",
     .definition =
         "x = _variables(x, rowvar) if y is None else concat([_variables(x, rowvar), _variables(y, rowvar)])\n"
         "x - stop_gradient(x[:, :1])"},
    {"_variables", "x, rowvar: flag",
     .definition = "assert x.ndim < 3, 'takes at most two axes'\n"
                   "reshape(x, [1, -1]) if x.ndim < 2 else x if rowvar else x.T"},
    {0},
};
