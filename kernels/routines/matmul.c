#include "kernels/routines/routines.h"

enum { MOST_THIN_LINES = 4, FEWEST_READ_THROUGH = 1 << 16 };

/* BLAS wants one axis of a matrix contiguous, and the other to step over it. cuBLASLt counts that step's
 * bytes in 32 bits (NVIDIA's defect CUB-9572). */
static struct node *for_blas(struct node *x) {
    struct view view = view_of(x);
    const int64_t *dim = view.shape.dim, *stride = view.layout.stride;
    bool by_rows = (dim[2] == 1 || stride[2] == 1) && (dim[1] == 1 || stride[1] >= dim[2]);
    bool by_columns = (dim[1] == 1 || stride[1] == 1) && (dim[2] == 1 || stride[2] >= dim[1]);
    bool within_int = GREATER(stride[1], stride[2]) <= INT32_MAX / (int64_t)dtype_size(x->is.dtype);
    return (by_rows || by_columns) && within_int && stride[0] >= 0 ? x : graph_map(F_COPY, x, NULL, NULL);
}

static void arrange(struct node **inputs) {
    inputs[0] = for_blas(inputs[0]);
    inputs[1] = for_blas(inputs[1]);
}

static void infer(struct routine_call *call) {
    call->outputs->type = call->inputs[0].type;
    call->outputs->type.shape.dim[2] = call->inputs[1].type.shape.dim[2];
}

static struct work cost(const struct routine_call *call) {
    const struct argument *a = &call->inputs[0], *b = &call->inputs[1];
    struct work work = {(double)(argument_bytes(a) + argument_bytes(call->outputs)),
                        .flops = flops_per_term(a->type.dtype) * (double)argument_count(a) *
                                 (double)argument_row_length(b)};
    *(b->request_stride ? &work.bytes : &work.shared_bytes) += (double)argument_bytes(b);
    return work;
}

/* Which of an operand's elements are in a row or column of the product that is used anywhere. */
static struct node *used_lines(struct node *used, const struct node *operand, int along) {
    return used ? view_broadcast(graph_reduce(F_MAXIMUM, used, 1U << along), &operand->is.shape) : NULL;
}

static struct node *turned(struct node *matrices) {
    return view_move_axis(matrices, 2, 1);
}

static bool lies_turned(struct node *matrices) {
    return view_of(matrices).layout.stride[1] == 1 && node_row_length(matrices) > 1;
}

/* Zeros for the unused lines, whose NaN would spoil a gradient. They are cleared as they lie in memory. */
static struct node *only_used(struct node *used, struct node *matrices) {
    if (used && lies_turned(matrices)) return turned(graph_only_where(turned(used), turned(matrices)));
    return graph_only_where(used, matrices);
}

/* left @ right, made to lie as the operand does, so that the gradient of `w.T` needs no copy. */
static struct flow flow_to(struct node *operand, struct node *used, struct node *left, struct node *right,
                           bool allow_tf32) {
    struct node *part = lies_turned(operand) ? turned(matmul_of(turned(right), turned(left), allow_tf32))
                                             : matmul_of(left, right, allow_tf32);
    return (struct flow){only_used(used, part), used};
}

static void derivative(const struct node *call, const struct flow *out, const bool *wanted, struct flow *in) {
    struct node *a = call->in[0], *b = call->in[1];
    struct node *rows = used_lines(out->used, a, 2), *columns = used_lines(out->used, b, 1);
    bool allow_tf32 = node_settings(call)->dim[0];
    if (wanted[0]) in[0] = flow_to(a, rows, out->gradient, turned(only_used(columns, b)), allow_tf32);
    if (wanted[1]) in[1] = flow_to(b, columns, turned(only_used(rows, a)), out->gradient, allow_tf32);
}

static void summarise(struct text *out, const struct routine_call *call) {
    text_printf(out, "%s ", dtype_name(call->inputs->type.dtype));
    for (int i = 0; i < 2; i++) {
        const struct shape *shape = &call->inputs[i].type.shape;
        text_put(out, i ? " @ " : "");
        shape_print(out, shape->dim[0] == 1 ? SHAPE(shape->dim[1], shape->dim[2]) : shape);
    }
}

const struct routine matmul_routine = {"matmul",
                                       "a, b, allow_tf32: flag",
                                       .arrange = arrange,
                                       infer,
                                       cost,
                                       derivative,
                                       "_sum_of_products(a[..., None], b[:, None], 2)",
                                       summarise,
                                       .takes_complex = true};

struct node *matmul_of(struct node *a, struct node *b, bool allow_tf32) {
    int64_t batch = a->is.shape.dim[0], m = a->is.shape.dim[1], n = b->is.shape.dim[2];
    struct settings settings = SETTINGS(*SHAPE(allow_tf32));
    if (!node_count(a) || !node_count(b)) return graph_fill(a->graph, a->is.dtype, 0, SHAPE(batch, m, n));
    if (m == 1 && n == 1) return *routine_define(a->graph, &matmul_routine, INPUTS(a, b), settings);
    /* A batch's requests fold into the left operand's rows, so a per-request column goes there, as a row. */
    if (n == 1 && b->is.per_request && !a->is.per_request && dtype_is_inexact(a->is.dtype)) {
        struct node *row = matmul_of(view_move_axis(b, 2, 1), view_move_axis(a, 2, 1), allow_tf32);
        return view_reshape(row, SHAPE(batch, m, 1));
    }
    return *routine_call(a->graph, &matmul_routine, INPUTS(a, b), settings);
}

const struct node *matmul_behind(const struct node *node) {
    return node->is.kind == NODE_OUTPUT && node->in[0]->is.routine == &matmul_routine ? node->in[0] : NULL;
}

/* A batch of requests makes many rows, which then share one writing of the large operand. */
bool matmul_is_thin(const struct node *small, int64_t lines, const struct node *large) {
    return lines <= MOST_THIN_LINES &&
           node_count(large) >= GREATER(FEWEST_READ_THROUGH, 16 * node_count(small)) &&
           small->is.per_request <= large->is.per_request;
}
