/* Moving, rolling and repeating axes, and grids. */
#include "kernels/trace/trace.h"

static struct value build_axis(struct trace *t, const struct value *args) {
    return value_from_int(t, trace_axis(t, arg_int(args[1]), value_extents(t, args[0]).rank));
}

static struct value build_part(struct trace *t, const struct value *args) {
    struct value x = value_as_tensor(t, args[0]), bounds[] = {args[2], args[3], {VALUE_NONE}};
    return trace_slice(t, x, trace_axis(t, arg_int(args[1]), x.node->is.shape.rank), bounds);
}

static struct value build_moveaxis(struct trace *t, const struct value *args) {
    int rank = value_extents(t, args[0]).rank;
    unsigned moved = value_axes(t, args[1], rank), taken = value_axes(t, args[2], rank);
    const struct list *sources = args[1].list, *destinations = args[2].list;
    if (sources->count != destinations->count)
        trace_fail(t, ERR_ARGUMENT, "source and destination must name as many axes");
    struct shape order = {rank};
    for (int i = 0; i < sources->count; i++)
        order.dim[trace_axis(t, arg_int(destinations->items[i]), rank)] =
            trace_axis(t, arg_int(sources->items[i]), rank);
    for (int axis = 0, next = 0; axis < rank; axis++) {
        if (taken >> axis & 1) continue;
        while (moved >> next & 1) next++;
        order.dim[axis] = next++;
    }
    return CALL(t, "transpose", args[0], value_from_shape(t, &order));
}

/* The whole axis so many times over, or each of its slices in turn. */
static struct value build_repeated(struct trace *t, const struct value *args) {
    struct node *x = value_tensor(t, args[0]);
    struct shape shape = x->is.shape;
    int axis = trace_axis(t, arg_int(args[1]), shape.rank);
    int64_t times = arg_int(args[2]);
    if (times < 0) trace_fail(t, ERR_ARGUMENT, "cannot repeat %lld times", (long long)times);
    if (times == 1) return value_of(x);
    graph_check_shape(&t->graph, SHAPE(shape.dim[axis], times));
    shape.dim[axis] *= times;
    graph_check_shape(&t->graph, &shape);
    if (!shape_count(&shape)) return value_of(graph_fill(&t->graph, x->is.dtype, 0, &shape));
    struct view copies = view_of(view_around(x, axis));
    view_insert_axis(&copies, arg_int(args[3]) ? 2 : 1, times, 0);
    return value_of(view_reshape(view_node(&copies), &shape));
}

const struct op_row arrangement_ops[] = {
    {"permute_dims", "x, axes: ints", "The axes in the given order.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]], \"axes\": [1, 0]}", "transpose(x, axes)"},
    {"matrix_transpose", "x", "x with its last two axes swapped.", "{\"x\": [[1, 2, 3], [4, 5, 6]]}", "x.mT"},
    {"moveaxis", "x, source: ints, destination: ints",
     "x with some axes in new places, and the others in their order.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]], \"source\": 0, \"destination\": -1}", .build = build_moveaxis,
     .padded = padded_by_builder},
    {"roll", "x, shift: ints, axis: ints = None",
     "x shifted round along the axes, or along all its elements.", "{\"x\": [1, 2, 3], \"shift\": 1}",
     "y, axes = (reshape(x, -1), [0]) if axis is None else (asarray(x), axis)\n"
     "assert len(shift) == len(axes) or len(shift) == 1 or len(axes) == 1, 'each axis needs one shift'\n"
     "for i in range(len(axes) if len(shift) == 1 else len(shift)):\n"
     "    along = _axis(y, axes[i % len(axes)])\n"
     "    cut = y.shape[along] - shift[i % len(shift)] % maximum(y.shape[along], 1)\n"
     "    y = concat([_part(y, along, cut), _part(y, along, 0, cut)], along)\n"
     "reshape(y, x.shape)"},
    {"tile", "x, repetitions: ints", "The whole of x, repeated along its last axes or along new first ones.",
     "{\"x\": [1, 2], \"repetitions\": [2, 2]}",
     "y = expand_dims(x, [*range(len(repetitions) - x.ndim)])\n"
     "for i, times in enumerate(repetitions): y = _repeated(y, i - len(repetitions), times, False)\n"
     "y"},
    {"repeat", "x, repeats, axis: int = None",
     "Each slice along the axis, or each element, repeated: all alike, or each by its own count.",
     "{\"x\": [1, 2, 3], \"repeats\": [2, 0, 1]}",
     "y, along = (reshape(x, -1), 0) if axis is None else (x, _axis(x, axis))\n"
     "assert repeats.ndim < 2, 'repeats must be a number or a vector'\n"
     "if repeats.size == 1:\n"
     "    times = int(repeats)\n"
     "    assert times == float(repeats), 'repeats must be whole numbers'\n"
     "    y = _repeated(y, along, times, True)\n"
     "else:\n"
     "    counts = _integers(repeats, 'repeats')\n"
     "    ends = cumsum(counts)\n"
     "    assert len(counts) == y.shape[along], 'repeats needs one count, or one for each slice'\n"
     "    assert all((counts >= 0) & (ends >= 0)), 'repeats must not be negative, nor their sum overflow'\n"
     "    y = take(y, searchsorted(ends, arange(int(sum(counts))), 'right'), along)\n"
     "y"},
    {"broadcast_arrays", "*arrays: tensors", "Each, broadcast to the shape of them all.",
     "{\"arrays\": [[1, 2], [[3], [4]]]}",
     "every = False\n"
     "for x in arrays: every = every | zeros_like(x, 'bool')\n"
     "[broadcast_to(x, every.shape) for x in arrays]",
     NUMBERED_OUTPUTS},
    {"meshgrid", "*arrays: tensors, indexing: word = 'xy'",
     "A grid of coordinates for each vector. With \"xy\" the first two axes are swapped, and with \"ij\" not.",
     "{\"arrays\": [[1, 2, 3], [4, 5]]}",
     "assert indexing == 'xy' or indexing == 'ij', 'indexing must be \"xy\" or \"ij\"'\n"
     "n = len(arrays)\n"
     "order = [1, 0, *range(2, n)] if indexing == 'xy' and n > 1 else [*range(n)]\n"
     "shape = [arrays[i].size for i in order]\n"
     "lines = [reshape(x, [-1, *[1 for a in range(i + 1, n)]]) for x, i in zip(arrays, order)]\n"
     "[broadcast_to(line, shape) for line in lines]",
     NUMBERED_OUTPUTS},
    {"_axis", "x, axis: int", .build = build_axis, .padded = padded_by_builder},
    {"_part", "x, axis: int, start: whole, stop: whole = None", .build = build_part,
     .padded = padded_by_builder},
    {"_repeated", "x, axis: int, times: int, by_slice: flag", .build = build_repeated},
    {0},
};
