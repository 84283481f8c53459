/* Reshapes and concatenations of padded tensors. Where padding would land among the elements, a gather moves
 * them together. */
#include "kernels/trace/trace.h"

static unsigned axes_from_to(int first, int end) {
    return (1U << end) - (1U << first);
}

/* One past the last padded axis. */
static int padded_end(const struct extents *extents) {
    unsigned axes = extents_padded_axes(extents);
    return axes ? 32 - __builtin_clz(axes) : 0;
}

/* Whether the real elements are the first ones. */
static bool is_compact(const struct extents *extents) {
    for (int axis = 0; axis < padded_end(extents) - 1; axis++)
        if (extents->axis[axis].capacity != 1) return false;
    return true;
}

static struct node *at_most(struct trace *t, struct value positions, struct value count) {
    return CALL_NODE(t, "minimum", positions, scalar_combine(t, F_SUBTRACT, count, value_from_int(t, 1)));
}

struct node *lengths_steps(struct trace *t, struct extent extent) {
    struct node *steps = graph_iota(&t->graph, extent.capacity);
    return extent.length ? at_most(t, value_of(steps), extent_length(t, extent)) : steps;
}

struct node *lengths_positions(struct trace *t, const struct extents *extents) {
    struct shape shape = extents_shape(extents);
    if (is_compact(extents)) return view_reshape(graph_iota(&t->graph, shape_count(&shape)), &shape);
    struct value positions = value_of(graph_positions(&t->graph, &shape, 0));
    for (int axis = 1; axis < extents->rank; axis++)
        positions = CALL(t, "add", CALL(t, "multiply", positions, extent_length(t, extents->axis[axis])),
                         value_of(graph_positions(&t->graph, &shape, axis)));
    return positions.node;
}

struct value lengths_flatten(struct trace *t, struct value x) {
    struct extents extents = value_extents(t, x);
    struct value count = extents_count(t, &extents, ALL_AXES);
    if (!node_count(x.node)) return value_of(view_flatten(x.node));
    if (is_compact(&extents))
        return value_with(t, value_of(view_flatten(x.node)),
                          &(struct extents){1, {{node_count(x.node), x.padded ? count.scalar : NULL}}});
    const struct shape *shape = &x.node->is.shape;
    int end = padded_end(&extents);
    int64_t all_rows = shape_product(shape, 0, end), row = node_count(x.node) / all_rows;
    struct extent rows = extent_within(t, extents_count(t, &extents, axes_from_to(0, end)), all_rows);
    struct value rest = value_of(lengths_steps(t, rows)), offset = value_from_int(t, 0);
    for (int axis = end; axis--;) {
        struct value length = extent_length(t, extents.axis[axis]),
                     stride = value_from_int(t, shape_product(shape, axis + 1, end));
        offset = CALL(t, "add", offset,
                      CALL(t, "multiply", axis ? CALL(t, "remainder", rest, length) : rest, stride));
        rest = CALL(t, "floor_divide", rest, length);
    }
    struct node *flat = view_flatten(trace_take(view_reshape(x.node, SHAPE(all_rows, row)), offset.node, 0));
    return value_with(t, value_of(flat),
                      &(struct extents){1, {{node_count(flat), rows.length ? count.scalar : NULL}}});
}

/* A run is a padded axis and the exact ones after it. Its real elements are its first ones. */
static int run_end(const struct extents *extents, int first) {
    while (first < extents->rank && !extents->axis[first].length) first++;
    return first;
}

static int64_t capacity_of(const struct extents *extents, int first, int end) {
    struct shape shape = extents_shape(extents);
    return shape_product(&shape, first, end);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* If each run of the one has the elements of a run of the other, finds capacities at which a view does. */
static bool match_runs(struct trace *t, struct extents *from, struct extents *to) {
    int i = run_end(from, 0), j = run_end(to, 0);
    if (capacity_of(from, 0, i) != capacity_of(to, 0, j)) return false;
    for (int i_end, j_end; i < from->rank && j < to->rank; i = i_end, j = j_end) {
        i_end = run_end(from, i + 1);
        j_end = run_end(to, j + 1);
        if (!scalar_decide(t, extents_count(t, from, axes_from_to(i, i_end)), F_EQUAL,
                           extents_count(t, to, axes_from_to(j, j_end))))
            return false;
        int64_t before = capacity_of(from, i + 1, i_end), after = capacity_of(to, j + 1, j_end);
        if (!before || !after) return false;
        from->axis[i].capacity -= from->axis[i].capacity % (after / common_divisor(before, after));
        to->axis[j].capacity = from->axis[i].capacity * before / after;
    }
    return i == from->rank && j == to->rank;
}

static bool reshape_as_view(struct trace *t, struct value *x, struct extents to) {
    struct extents from = *x->padded;
    if (!match_runs(t, &from, &to)) return false;
    struct shape shape = extents_shape(&to);
    *x = value_with(t, value_of(view_reshape(value_cut(x->node, &from), &shape)), &to);
    return true;
}

static struct value spread(struct trace *t, struct value flat, struct extents to) {
    struct extents leading = to;
    leading.rank = padded_end(&to);
    for (int axis = 0; axis < leading.rank; axis++)
        leading.axis[axis] = to.axis[axis] = extent_from(t, extent_length(t, to.axis[axis]));
    int64_t row = capacity_of(&to, leading.rank, to.rank), rows = node_count(flat.node) / row;
    struct node *source = view_reshape(view_slice(flat.node, 0, 0, rows * row, 1), SHAPE(rows, row));
    struct node *at = at_most(t, value_of(lengths_positions(t, &leading)), value_from_int(t, rows));
    struct shape shape = extents_shape(&to);
    return value_with(t, value_of(view_reshape(trace_take(source, view_flatten(at), 0), &shape)), &to);
}

/* The wanted extents are scalars, and none is negative. */
struct value lengths_reshape(struct trace *t, struct value x, const struct value *wanted, int rank) {
    struct extents from = value_extents(t, x), to = {rank};
    for (int axis = 0; axis < rank; axis++) to.axis[axis] = extent_within(t, wanted[axis], 2);
    struct extent count = {0, extents_count(t, &from, ALL_AXES).scalar};
    if (!extents_padded_axes(&to)) {
        struct shape shape = extents_shape(&to);
        graph_check_shape(&t->graph, &shape);
        extent_agree(t, count, (struct extent){shape_count(&shape)});
        return value_of(view_reshape(value_tied(t, x, ALL_AXES).node, &shape));
    }
    if (!scalar_decide(t, extent_length(t, count), F_EQUAL, extents_count(t, &to, ALL_AXES)))
        lengths_refuse(t);
    if (reshape_as_view(t, &x, to)) return x;
    x = lengths_flatten(t, x);
    return x.padded && reshape_as_view(t, &x, to) ? x : spread(t, x, to);
}

struct value lengths_concat(struct trace *t, const struct value *pieces, int count, int axis) {
    struct node **nodes = TRACE_ARRAY(t, count, struct node *);
    struct extents joined = value_extents(t, pieces[0]);
    struct value *ends = TRACE_ARRAY(t, count, struct value), end = value_from_int(t, 0);
    bool has_gaps = false;
    for (int i = 0; i < count; i++) {
        struct extent own = value_extents(t, pieces[i]).axis[axis];
        nodes[i] = pieces[i].node;
        ends[i] = end = scalar_combine(t, F_ADD, end, extent_length(t, own));
        has_gaps |= own.length && i < count - 1;
    }
    struct node *whole = graph_concat(nodes, count, axis);
    joined.axis[axis] = extent_within(t, end, whole->is.shape.dim[axis]);
    if (!has_gaps) return value_with(t, value_of(whole), &joined);

    struct value steps = value_of(lengths_steps(t, joined.axis[axis])), shift = value_from_int(t, 0);
    for (int64_t i = 0, start = 0; i < count - 1; i++) {
        start += nodes[i]->is.shape.dim[axis];
        shift = CALL(t, "where", CALL(t, "less", steps, ends[i]), shift,
                     scalar_combine(t, F_SUBTRACT, value_from_int(t, start), ends[i]));
    }
    return value_with(t, value_of(trace_take(whole, CALL_NODE(t, "add", steps, shift), axis)), &joined);
}
