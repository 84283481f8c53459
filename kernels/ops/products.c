#include "kernels/ops/products.h"

#include "kernels/trace/trace.h"

enum { FEWEST_SPLIT = 1 << 22 }; /* elements */

static struct shape batch_axes(const struct node *matrices) {
    struct shape batch = matrices->is.shape;
    batch.rank -= 2;
    return batch;
}

/* As [batch, rows, columns]. */
static struct node *stacked(struct node *matrices, const struct shape *batch) {
    const int64_t *matrix = matrices->is.shape.dim + matrices->is.shape.rank - 2;
    struct shape full = *batch;
    full.dim[full.rank++] = matrix[0];
    full.dim[full.rank++] = matrix[1];
    return view_reshape(view_broadcast(matrices, &full), SHAPE(shape_count(batch), matrix[0], matrix[1]));
}

static struct value build_matmul(struct trace *t, const struct value *args) {
    struct reading as = value_common(t, args, 2);
    struct node *x = value_read(t, args[0], as), *y = value_read(t, args[1], as);
    bool allow_tf32 = arg_choice(t, args[2], "precision", "full", "tf32") && as.dtype == DT_F32;
    if (!x->is.shape.rank || !y->is.shape.rank)
        trace_fail(t, ERR_SHAPE, "an operand has rank 0; to scale, use multiply");
    struct node *a = x->is.shape.rank == 1 ? view_reshape(x, SHAPE(1, node_count(x))) : x;
    struct node *b = y->is.shape.rank == 1 ? view_reshape(y, SHAPE(node_count(y), 1)) : y;
    struct shape a_batch = batch_axes(a), b_batch = batch_axes(b);
    int64_t m = a->is.shape.dim[a_batch.rank], k = a->is.shape.dim[a_batch.rank + 1],
            n = b->is.shape.dim[b_batch.rank + 1];
    if (k != b->is.shape.dim[b_batch.rank])
        trace_fail(t, ERR_SHAPE, "shapes %s and %s do not fit: x has %lld columns, but y has %lld rows",
                   SHAPE_TEXT(&x->is.shape), SHAPE_TEXT(&y->is.shape), (long long)k,
                   (long long)b->is.shape.dim[b_batch.rank]);
    struct shape shape = trace_broadcast(t, &a_batch, &b_batch);
    if (shape_count(&b_batch) == 1) { /* against one matrix, the batch is only more rows */
        a = view_reshape(a, SHAPE(1, shape_count(&a_batch) * m, k));
        b = view_reshape(b, SHAPE(1, k, n));
    } else {
        a = stacked(a, &shape);
        b = stacked(b, &shape);
    }
    if (x->is.shape.rank > 1) shape.dim[shape.rank++] = m;
    if (y->is.shape.rank > 1) shape.dim[shape.rank++] = n;
    graph_check_shape(&t->graph, &shape);
    struct node *product = dtype_is_inexact(as.dtype) ? widening_product(a, b, as.dtype, allow_tf32)
                                                      : integer_product(a, b, as.dtype);
    return value_of(view_reshape(product, &shape));
}

static struct value bare_product(struct trace *t, struct node *x, struct node *y, struct value precision) {
    return build_matmul(t, (struct value[]){value_of(x), value_of(y), precision});
}

/* A stored operand would be copied whole to clear its padding. So the terms that are real in every request of
 * the plan get a product of their own. Returns how many those are. */
static int64_t certain_terms(struct trace *t, struct node *const operands[2], struct extent terms) {
    bool is_worthwhile = false;
    for (int i = 0; i < 2; i++)
        is_worthwhile |=
            node_source(operands[i])->is.kind == NODE_STORED && node_count(operands[i]) >= FEWEST_SPLIT;
    for (int64_t share = 32; is_worthwhile && share > 1; share /= 4) {
        int64_t head = (terms.capacity - terms.capacity / share) / 64 * 64;
        if (scalar_decide(t, value_from_int(t, head + 1), F_LESS, extent_length(t, terms))) return head;
    }
    return 0;
}

/* The rows of x are cleared with its terms, which costs nothing more, and tells a rewrite how many are real.
 */
static struct value product_of_real(struct trace *t, struct node *operands[2], struct extents sides[2],
                                    const int along[2], struct value precision) {
    struct extent terms = sides[0].axis[along[0]];
    int64_t head = certain_terms(t, operands, terms);
    struct node *heads[2];
    for (int i = 0; i < 2; i++) {
        heads[i] = view_slice(operands[i], along[i], 0, head, 1);
        sides[i].axis[along[i]] = (struct extent){
            terms.capacity - head,
            scalar_combine(t, F_SUBTRACT, extent_length(t, terms), value_from_int(t, head)).scalar};
        operands[i] = extents_clear(t, view_slice(operands[i], along[i], head, terms.capacity - head, 1),
                                    &sides[i], 1U << along[i] | (i ? 0 : 1U << along[i] >> 1));
    }
    struct value rest = bare_product(t, operands[0], operands[1], precision);
    return head ? CALL(t, "add", bare_product(t, heads[0], heads[1], precision), rest) : rest;
}

static struct value padded_matmul(struct trace *t, const struct op *op, struct value *args) {
    struct extents sides[] = {value_extents(t, args[0]), value_extents(t, args[1])}, batches[2];
    if (!sides[0].rank || !sides[1].rank) lengths_refuse(t);
    int along[] = {sides[0].rank - 1, GREATER(sides[1].rank - 2, 0)};
    struct extent terms = extent_agree(t, sides[0].axis[along[0]], sides[1].axis[along[1]]);
    for (int i = 0; i < 2; i++) {
        batches[i] = sides[i];
        batches[i].rank = GREATER(sides[i].rank - 2, 0);
    }
    struct extents result = extents_broadcast(t, &batches[0], &batches[1]);
    struct reading as = value_common(t, args, 2);
    struct node *operands[2];
    for (int i = 0; i < 2; i++) {
        for (int axis = 0; axis < batches[i].rank; axis++)
            if (sides[i].axis[axis].length)
                sides[i].axis[axis] = result.axis[result.rank - batches[i].rank + axis];
        if (sides[i].axis[along[i]].length) sides[i].axis[along[i]] = terms;
        operands[i] = value_cut(value_read(t, args[i], as), &sides[i]);
    }
    for (int i = 0; i < 2; i++)
        if (sides[i].rank > 1) extents_insert(t, &result, result.rank, sides[i].axis[sides[i].rank - 2 + i]);
    (void)op;
    return value_with(t,
                      terms.length ? product_of_real(t, operands, sides, along, args[2])
                                   : bare_product(t, operands[0], operands[1], args[2]),
                      &result);
}

/* Unlike sum, it keeps integers in their own width. */
static struct node *sum_of_products(struct trace *t, struct node *x, struct node *y, int64_t along,
                                    enum dtype dtype) {
    struct shape shape = trace_broadcast(t, &x->is.shape, &y->is.shape);
    int axis = trace_axis(t, along, shape.rank);
    x = graph_cast(view_broadcast(x, &shape), dtype_widened(dtype));
    y = graph_cast(view_broadcast(y, &shape), dtype_widened(dtype));
    struct view sums =
        view_of(graph_cast(graph_reduce(F_ADD, graph_map(F_MULTIPLY, x, y, NULL), 1U << axis), dtype));
    view_remove_axis(&sums, axis);
    return view_node(&sums);
}

static struct value build_vecdot(struct trace *t, const struct value *args) {
    struct reading as = value_common(t, args, 2);
    struct node *vectors[2];
    int64_t lengths[2];
    for (int i = 0; i < 2; i++) {
        struct node *x = value_read(t, args[i], as);
        int axis = trace_axis(t, arg_int(args[2]), x->is.shape.rank);
        lengths[i] = x->is.shape.dim[axis];
        vectors[i] = view_move_axis(x, axis, (int)x->is.shape.rank - 1);
    }
    if (lengths[0] != lengths[1])
        trace_fail(t, ERR_SHAPE, "x has %lld elements along the axis, but y has %lld", (long long)lengths[0],
                   (long long)lengths[1]);
    return value_of(sum_of_products(t, graph_map(F_CONJ, vectors[0], NULL, NULL), vectors[1], -1, as.dtype));
}

static struct value padded_vecdot(struct trace *t, const struct op *op, struct value *args) {
    struct reading as = value_common(t, args, 2);
    struct value vectors[] = {args[0], args[1], value_from_int(t, -1)};
    for (int i = 0; i < 2; i++) {
        struct extents own = value_extents(t, args[i]);
        int axis = trace_axis(t, arg_int(args[2]), own.rank), last = own.rank - 1;
        struct node *x = extents_clear(t, value_read(t, args[i], as), &own, 1U << axis);
        extents_move(&own, axis, last);
        vectors[i] = value_with(t, value_of(view_move_axis(x, axis, last)), &own);
    }
    struct extents result = lengths_broadcast(t, vectors, 2);
    result.rank--;
    return value_with(t, op->row.build(t, vectors), &result);
}

static struct value build_sum_of_products(struct trace *t, const struct value *args) {
    struct node *x = value_tensor(t, args[0]);
    return value_of(sum_of_products(t, x, value_tensor(t, args[1]), arg_int(args[2]), x->is.dtype));
}

const struct op_row product_ops[] = {
    {"matmul", "x, y, precision: word = 'full'",
     "x @ y, for vectors, matrices and batches of them. \"tf32\" lets float32 use tensor cores.",
     "{\"x\": [[1, 2], [3, 4]], \"y\": [1, 1]}", .build = build_matmul, .padded = padded_matmul},
    {"einsum", "subscripts: word, *operands: tensors",
     "Sums of products in Einstein's notation, as matrix products in an order that keeps partial results small.",
     "{\"subscripts\": \"ij,j->i\", \"operands\": [[[1, 2], [3, 4]], [1, 1]]}", .build = build_einsum,
     .padded = padded_by_builder},
    {"vecdot", "x, y, axis: int = -1",
     "Dot products along the axis, with x conjugated; the other axes broadcast.",
     "{\"x\": [[1, 2], [3, 4]], \"y\": [1, 1]}", .build = build_vecdot, .padded = padded_vecdot},
    {"_sum_of_products", "x, y, axis: int", .build = build_sum_of_products},
    {0},
};
