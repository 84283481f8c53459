/* Linear algebra that takes no factorisation. */
#include "kernels/trace/trace.h"

/* As an einsum, in which the axes of each summed pair share a letter. */
static struct value build_tensordot(struct trace *t, const struct value *args) {
    struct extents first = value_extents(t, args[0]), second = value_extents(t, args[1]);
    struct int_table axes = value_pin_table(t, args[2], "axes");
    bool is_count = !axes.shape.rank;
    int64_t count = is_count ? *axes.items : shape_count(&axes.shape) / 2;
    if (count < 0 || count > LESSER(first.rank, second.rank) || (!is_count && *axes.shape.dim != 2))
        trace_fail(t, ERR_ARGUMENT, "axes must be a count, or two lists, of axes that both operands have");
    char *subscripts = TRACE_ARRAY(t, 2 * MAX_RANK + 2, char), *of_second = subscripts + first.rank + 1;
    for (int axis = 0; axis < first.rank; axis++) subscripts[axis] = (char)('A' + axis);
    subscripts[first.rank] = ',';
    for (int axis = 0; axis < second.rank; axis++) of_second[axis] = (char)('a' + axis);
    for (int i = 0; i < count; i++) {
        char *left = &subscripts[trace_axis(t, is_count ? i - count : axes.items[i], first.rank)],
             *right = &of_second[trace_axis(t, is_count ? i : axes.items[count + i], second.rank)];
        if (*left >= 'n' || *right >= 'n') trace_fail(t, ERR_ARGUMENT, "an axis is named twice");
        *left = *right = (char)('n' + i);
    }
    return CALL(t, "einsum", {VALUE_STRING, .text = subscripts}, args[0], args[1]);
}

const struct op_row matrix_ops[] = {
    {"tensordot", "x1, x2, axes: pairs = 2",
     "Sums of products over so many last axes of x1 and first axes of x2, or over two lists of axes.",
     "{\"x1\": [[1, 2], [3, 4]], \"x2\": [1, 1], \"axes\": 1}", .build = build_tensordot,
     .padded = padded_by_builder},
    {"outer", "x1, x2", "Each element of one vector times each of another.",
     "{\"x1\": [1, 2], \"x2\": [3, 4]}",
     "assert x1.ndim == 1 and x2.ndim == 1, 'x1 and x2 must be vectors'\n"
     "_beside(x1, x2)[:, None] * x2"},
    {"cross", "x1, x2, axis: int = -1",
     "Cross products of the 3-vectors along the axis; the other axes broadcast.",
     "{\"x1\": [1, 0, 0], \"x2\": [0, 1, 0]}",
     "a, b = moveaxis(_beside(x1, x2), axis, -1), moveaxis(_beside(x2, x1), axis, -1)\n"
     "assert a.shape[-1] == 3 and b.shape[-1] == 3, 'the axis must have 3 elements'\n"
     "stack([a[..., i - 2] * b[..., i - 1] - a[..., i - 1] * b[..., i - 2] for i in range(3)], axis)"},
    {"diagonal", "x, offset: int = 0",
     "A diagonal of the last two axes; a positive offset is above the main one.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]], \"offset\": 1}",
     "assert x.ndim > 1, 'needs at least two axes'\n"
     "rows, columns = x.shape[-2], x.shape[-1]\n"
     "down, across = clip(-offset, 0, rows), clip(offset, 0, columns)\n"
     "start, count = down * columns + across, minimum(rows - down, columns - across)\n"
     "flat = reshape(x, [*[x.shape[a] for a in range(x.ndim - 2)], rows * columns])\n"
     "flat[..., start:start + count * (columns + 1):columns + 1]"},
    {"trace", "x, offset: int = 0, dtype: dtype = None", "The sum of that diagonal.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]]}", "sum(diagonal(x, offset), -1, dtype=dtype)"},
    {"matrix_power", "x, n: int", "Square matrices to a power. A negative one is of the inverse.",
     "{\"x\": [[1, 1], [1, 0]], \"n\": 5}",
     "assert x.ndim > 1 and x.shape[-1] == x.shape[-2], 'the matrices must be square'\n"
     "x, y, n = inv(x) if n < 0 else asarray(x), None, abs(n)\n"
     "while n:\n"
     "    if n % 2: y = x if y is None else y @ x\n"
     "    x, n = x @ x, n // 2\n"
     "broadcast_to(eye(x.shape[-1], x.dtype), x.shape) if y is None else y"},
    {"vector_norm", "x: inexact, axis: ints = None, keepdims: flag = False, ord: number = 2",
     "sum(abs(x) ** ord) ** (1 / ord). An infinite ord gives the greatest or least magnitude, and 0 counts what is not zero.",
     "{\"x\": [3, -4], \"ord\": 1}",
     "a = abs(x)\n"
     "if ord == 2: y = norm(x, axis=axis, keepdims=keepdims)\n"
     "elif ord == 1: y = sum(a, axis, keepdims)\n"
     "elif ord == 0: y = count_nonzero(x, axis, keepdims)\n"
     "elif ord == inf: y = max(a, axis=axis, keepdims=keepdims) if a.size else sum(a, axis, keepdims)\n"
     "elif ord == -inf: y = min(a, axis=axis, keepdims=keepdims)\n"
     "else:\n"
     "    scale = _peak(a, axis) if ord > 0 else -_peak(-a, axis)\n"
     "    scale = where(isfinite(scale) & (scale > 0), scale, 1)\n"
     "    y = sum((a / scale) ** ord, axis, keepdims) ** (1 / ord)\n"
     "    y = y * reshape(scale, y.shape)\n"
     "y"},
    {0},
};
