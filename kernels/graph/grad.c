/* Reverse-mode gradients, as more nodes of the same graph. Composite ops are already primitives here, so only
 * those need a rule; a formula's is its row's derivative. */
#include "kernels/graph/trace.h"

struct backward {
    struct trace *t;
    struct node **gradients; /* by node id, for the nodes that were there before grad */
    bool *leads_to_target;
};

static bool wants_gradient(const struct backward *b, const struct node *node) {
    return node && b->leads_to_target[node->id];
}

static void accumulate(struct backward *b, struct node *node, struct node *gradient) {
    struct node **sum = &b->gradients[node->id];
    gradient = graph_cast(view_reshape(gradient, &node->is.shape), node->is.dtype);
    *sum = *sum ? graph_map(F_ADD, *sum, gradient, NULL) : gradient;
}

static struct node *widen(struct node *x) {
    return graph_cast(x, dtype_widened(x->is.dtype));
}

static void through_formula(struct backward *b, struct node *node, struct node *gradient) {
    struct trace *t = b->t;
    size_t op_count;
    const struct op *op = &catalogue_ops(&op_count)[node->is.formula];
    struct value args[3], extra[] = {value_of(widen(gradient)), value_of(widen(node))};
    for (int i = 0; i < op->parameter_count; i++) args[i] = value_of(widen(node->is.in[i]));
    struct value all = trace_definition(t, op, args, extra);
    for (int i = 0; i < op->parameter_count; i++) {
        struct value part = op->parameter_count > 1 ? all.list->items[i] : all;
        if (!wants_gradient(b, node->is.in[i]) || part.kind == VALUE_SCALAR) continue;
        if (part.kind == VALUE_NONE) {
            t->graph.attempt.at = node->at;
            trace_fail(t, ERR_ARGUMENT, "%s has no derivative in %s; wrap that operand in stop_gradient",
                       node->op, op->parameters[i].name);
        }
        accumulate(b, node->is.in[i], value_tensor(t, part));
    }
}

/* Adds each element of the gradient at the flat position of the source that it was read from. */
static struct node *scatter(struct trace *t, struct node *source, struct node *positions,
                            struct node *gradient) {
    struct node *zeros = graph_fill(&t->graph, gradient->is.dtype, 0, SHAPE(node_count(source)));
    return CALL_NODE(t, "index_add", value_of(zeros), value_of(view_flatten(positions)),
                     value_of(view_flatten(gradient)));
}

static struct node *flat_positions(struct node *node) {
    struct view positions = {graph_iota(node->graph, node_count(node->is.in[0])), node->is.shape,
                             node->is.layout};
    return view_node(&positions);
}

/* Sums the axes that a view repeats, and turns and sorts the others until their strides fall.
 * `read` and the gradient go through the same changes. */
static struct node *straighten(struct view *read, struct node *gradient) {
    unsigned repeated = 0;
    for (int axis = 0; axis < read->shape.rank; axis++)
        repeated |= (unsigned)!read->layout.stride[axis] << axis;
    gradient = graph_reduce(F_ADD, repeated ? widen(gradient) : gradient, repeated);
    read->shape = gradient->is.shape;
    int order[MAX_RANK];
    struct node *positions = view_node(read);
    for (int axis = 0; axis < read->shape.rank; axis++) {
        if (read->layout.stride[axis] < 0) {
            positions = view_flip(positions, axis);
            gradient = view_flip(gradient, axis);
        }
        int at = axis;
        for (; at && llabs(read->layout.stride[order[at - 1]]) < llabs(read->layout.stride[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    *read = view_of(view_permute(positions, order));
    return view_permute(gradient, order);
}

static bool overlaps(const struct view *read) {
    int64_t reach = 0;
    for (int64_t axis = read->shape.rank - 1; axis >= 0; axis--) {
        if (read->shape.dim[axis] > 1 && read->layout.stride[axis] <= reach) return true;
        reach += (read->shape.dim[axis] - 1) * read->layout.stride[axis];
    }
    return false;
}

static struct node *through_view(struct trace *t, struct view read, struct node *gradient) {
    struct node *source = read.source;
    read.source = graph_iota(&t->graph, node_count(source));
    read = view_of(view_node(&read));
    gradient = straighten(&read, gradient);
    if (view_is_whole(&read)) return gradient;
    if (overlaps(&read)) return scatter(t, source, view_node(&read), gradient);
    struct node *zeros = graph_fill(&t->graph, gradient->is.dtype, 0, &source->is.shape);
    return graph_place(graph_distinct_copy(zeros, gradient->is.per_request), &read.layout, gradient);
}

static struct node *through_reduction(struct trace *t, struct node *node, struct node *gradient) {
    struct node *x = node->unsplit;
    if (node->is.formula == F_ADD) return view_broadcast(gradient, &x->is.shape);
    struct shape axes = {0};
    for (int axis = 0; axis < x->is.shape.rank; axis++)
        if (node->is.shape.dim[axis] != x->is.shape.dim[axis]) axes.dim[axes.rank++] = axis;
    return CALL_NODE(t, node->is.formula == F_MULTIPLY ? "_prod_gradient" : "_extreme_gradient", value_of(x),
                     value_of(node), value_of(gradient), value_from_shape(t, &axes));
}

static struct node *through_scan(struct node *node, struct node *gradient) {
    int last = (int)node->is.shape.rank - 1;
    struct node *segments = node->is.in[1] ? view_flip(node->is.in[1], 0) : NULL;
    return view_flip(graph_scan(view_flip(gradient, last), segments), last);
}

static void through_matmul(struct backward *b, struct node *node, struct node *gradient) {
    struct node *left = node->is.in[0], *right = node->is.in[1];
    if (wants_gradient(b, left))
        accumulate(b, left, graph_matmul(gradient, view_move_axis(right, 2, 1), node->is.allow_tf32));
    if (wants_gradient(b, right))
        accumulate(b, right, graph_matmul(view_move_axis(left, 2, 1), gradient, node->is.allow_tf32));
}

static void through_place(struct backward *b, struct node *node, struct node *gradient) {
    struct node *before = node->is.in[0], *piece = node->is.in[1];
    gradient = view_dense(gradient, false);
    if (wants_gradient(b, before)) accumulate(b, before, gradient); /* pieces do not overlap */
    if (wants_gradient(b, piece))
        accumulate(b, piece,
                   view_node(&(struct view){node_source(gradient), piece->is.shape, node->is.layout}));
}

static struct node *through_gather(struct trace *t, struct node *node, struct node *gradient) {
    struct node *source = node->is.in[0], *indices = node->is.in[1];
    int64_t extent = node->is.extent;
    int axis = (int)node->is.shape.rank;
    if (!extent || axis == MAX_RANK || node_count(node) > node_count(source) / extent) {
        struct node *moved = graph_map(F_MULTIPLY, indices, graph_whole(indices, node->is.step), NULL);
        return scatter(t, source, graph_map(F_ADD, flat_positions(node), moved, NULL), gradient);
    }
    /* With one choice from each line, comparing its positions is cheaper than a scatter's sort. */
    struct view lines = {source, node->is.shape, node->is.layout}, chosen = view_of(indices),
                spread = view_of(gradient);
    view_insert_axis(&lines, axis, extent, node->is.step);
    view_insert_axis(&chosen, axis, extent, 0);
    view_insert_axis(&spread, axis, extent, 0);
    struct node *hit =
        graph_map(F_EQUAL, view_node(&chosen), graph_positions(&t->graph, &lines.shape, axis), NULL);
    gradient = view_node(&spread);
    return through_view(t, lines, graph_map(F_WHERE, hit, gradient, graph_whole(gradient, 0)));
}

static void through_mask(struct backward *b, struct node *node, struct node *gradient) {
    struct node_identity positions = node->is;
    positions.dtype = DT_I64;
    positions.in[2] = NULL;
    accumulate(b, node->is.in[2], scatter(b->t, node->is.in[2], graph_add(node->graph, positions), gradient));
}

static void propagate(struct backward *b, struct node *node, struct node *gradient) {
    struct trace *t = b->t;
    struct node *x = node->is.in[0];
    switch (node->is.kind) {
    case NODE_MAP: through_formula(b, node, gradient); break;
    case NODE_MATMUL: through_matmul(b, node, gradient); break;
    case NODE_PLACE: through_place(b, node, gradient); break;
    case NODE_CAST: accumulate(b, x, gradient); break;
    case NODE_VIEW: accumulate(b, x, through_view(t, view_of(node), gradient)); break;
    case NODE_REDUCE: accumulate(b, node->unsplit, through_reduction(t, node, gradient)); break;
    case NODE_SCAN: accumulate(b, x, through_scan(node, gradient)); break;
    case NODE_GATHER: accumulate(b, x, through_gather(t, node, gradient)); break;
    case NODE_NONZERO: through_mask(b, node, gradient); break;
    default: break;
    }
}

/* An operand, or a variable's own copy. Any other node may stand for several equal expressions, or be
 * bypassed. */
static bool is_named(const struct node *node) {
    const struct node_identity *is = &node->is;
    return is->kind == NODE_STORED || is->kind == NODE_INPUT || (is->kind == NODE_MAP && is->serial) ||
           !node_count(node);
}

/* The float nodes that a target stands for: untyped data has one for each dtype that it was read in. */
static int target_nodes(struct trace *t, struct value target, struct node **nodes) {
    int count = 0;
    for (enum dtype dtype = DT_F16; target.kind == VALUE_DATA && dtype < DT_COUNT; dtype++)
        if (t->readings[target.operand][dtype]) nodes[count++] = t->readings[target.operand][dtype];
    if (count) return count;
    if (target.kind != VALUE_TENSOR && target.kind != VALUE_DATA)
        trace_fail(t, ERR_ARGUMENT, "each argument after the loss must name a tensor, not %s",
                   value_kind_name(target));
    nodes[0] = value_read(t, target, (struct reading){DT_F32});
    if (!is_named(nodes[0]))
        trace_fail(t, ERR_ARGUMENT,
                   "each argument after the loss must be a name; assign the expression to one first");
    if (!dtype_is_float(nodes[0]->is.dtype))
        trace_fail(t, ERR_DTYPE, "only floats have gradients, not %s", dtype_name(nodes[0]->is.dtype));
    return 1;
}

static struct value gradient_of(struct backward *b, struct value target) {
    struct node *nodes[DT_COUNT];
    struct value sum = {0};
    for (int i = 0, count = target_nodes(b->t, target, nodes); i < count; i++) {
        struct node *gradient = b->gradients[nodes[i]->id];
        struct value part = value_of(gradient ? gradient : graph_whole(nodes[i], 0));
        sum = i ? CALL(b->t, "add", sum, part) : part;
    }
    return sum;
}

struct value trace_grad(struct trace *t, const struct value *args, int count) {
    t->graph.attempt.subject = "grad";
    if (count < 2) trace_fail(t, ERR_ARGUMENT, "needs a loss and at least one tensor, as in grad(loss, w)");
    struct node *loss = value_tensor(t, args[0]), *nodes[DT_COUNT];
    if (loss->is.shape.rank)
        trace_fail(t, ERR_SHAPE, "the loss must have rank 0, not shape %s; reduce it with sum or mean",
                   SHAPE_TEXT(&loss->is.shape));
    if (!dtype_is_float(loss->is.dtype))
        trace_fail(t, ERR_DTYPE, "the loss must be a float, not %s", dtype_name(loss->is.dtype));
    for (int i = 1; i < count; i++) target_nodes(t, args[i], nodes);

    int node_total = t->graph.nodes.count;
    t->operations += node_total / 64; /* each grad walks the whole graph */
    if (t->operations > MAX_OPERATIONS)
        trace_fail(t, ERR_TOO_LARGE, "the program is past the limit of %d operations once expanded",
                   MAX_OPERATIONS);
    struct backward b = {t, TRACE_ARRAY(t, node_total, struct node *), TRACE_ARRAY(t, node_total, bool)};
    for (int i = 1; i < count; i++)
        for (int found = target_nodes(t, args[i], nodes); found--;)
            b.leads_to_target[nodes[found]->id] = true;
    bool *reads_target = TRACE_ARRAY(t, node_total, bool);
    for (int id = 0; id <= loss->id; id++) {
        const struct node *node = t->graph.nodes.items[id];
        for (int i = 0; i < 3; i++)
            reads_target[id] |= dtype_is_float(node->is.dtype) && wants_gradient(&b, node->is.in[i]);
        b.leads_to_target[id] |= reads_target[id];
    }
    b.gradients[loss->id] = graph_whole(loss, 1);
    for (int id = loss->id; id >= 0; id--)
        if (b.gradients[id] && reads_target[id]) propagate(&b, t->graph.nodes.items[id], b.gradients[id]);

    struct value *gradients = TRACE_ARRAY(t, count - 1, struct value);
    for (int i = 1; i < count; i++) gradients[i - 1] = gradient_of(&b, args[i]);
    t->graph.attempt.subject = NULL;
    if (count == 2) return gradients[0];
    struct value all = value_from_items(t, gradients, count - 1);
    all.list->is_tuple = true;
    return all;
}
