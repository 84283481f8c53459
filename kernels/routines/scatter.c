/* x, of [outer, targets, inner], with values of [outer, count, inner] copied or added to the slices that
 * `count` indices name. x and the values are read where they lie, so a repeated number stays one number. */
#include "kernels/routines/routines.h"

enum { X, INDICES, VALUES };
enum { BYTES_FOR_AN_INDEX = 96 }; /* what sorting it moves, or what visiting its target costs */

static void arrange(struct node **inputs) {
    inputs[INDICES] =
        view_dense(inputs[INDICES], inputs[X]->is.per_request || inputs[VALUES]->is.per_request);
}

static void infer(struct routine_call *call) {
    call->outputs->type = call->inputs[X].type;
}

static struct work cost(const struct routine_call *call) {
    return (struct work){2 * (double)(argument_bytes(call->outputs) + argument_bytes(&call->inputs[VALUES])) +
                         BYTES_FOR_AN_INDEX * (double)argument_count(&call->inputs[INDICES])};
}

/* A vector along the middle axis of that shape. */
static struct node *for_slices(struct node *vector, const struct node *like) {
    return view_broadcast(view_reshape(vector, SHAPE(node_count(vector), 1)), &like->is.shape);
}

/* What flows back through the elements that are `kept`. */
static struct flow only(struct node *kept, struct flow flow) {
    return (struct flow){graph_only_where(kept, flow.gradient),
                         flow.used ? graph_map(F_LOGICAL_AND, flow.used, kept, NULL) : kept};
}

static void derivative(const struct node *call, const struct flow *out, const bool *wanted, struct flow *in) {
    struct graph *g = call->graph;
    struct node *indices = graph_cast(call->in[INDICES], DT_I64),
                *spread = for_slices(indices, call->in[VALUES]);
    if (wanted[X]) in[X] = *out;
    if (wanted[VALUES])
        in[VALUES] = (struct flow){graph_take_along(out->gradient, spread, 1),
                                   out->used ? graph_take_along(out->used, spread, 1) : NULL};
    if (node_settings(call)->dim[0] == SCATTER_ADD) return;
    struct node *positions = graph_iota(g, node_count(indices)),
                *nobody = graph_fill(g, DT_I64, UINT64_MAX, SHAPE(call->in[X]->is.shape.dim[1]));
    struct node *last = scatter_along(nobody, 0, call->in[INDICES], positions, SCATTER_COPY);
    if (wanted[X]) in[X] = only(for_slices(graph_map(F_EQUAL, last, nobody, NULL), call->in[X]), in[X]);
    if (wanted[VALUES])
        in[VALUES] = only(for_slices(graph_map(F_EQUAL, graph_take_along(last, indices, 0), positions, NULL),
                                     call->in[VALUES]),
                          in[VALUES]);
}

const struct routine scatter_routine = {"scatter",
                                        "x, indices, values, adds: flag",
                                        .arrange = arrange,
                                        infer,
                                        cost,
                                        derivative,
                                        "_scatter_by_sorting(x, indices, values, adds)"};

static struct node *scatter_part(enum formula part, struct node *x, int axis, struct node *indices,
                                 struct node *values, enum scattering how) {
    return scatter_along(graph_map(part, x, NULL, NULL), axis, indices, graph_map(part, values, NULL, NULL),
                         how);
}

struct node *scatter_along(struct node *x, int axis, struct node *indices, struct node *values,
                           enum scattering how) {
    if (!node_count(values)) return x;
    if (dtype_is_complex(x->is.dtype))
        return graph_map(F_COMPLEX, scatter_part(F_REAL, x, axis, indices, values, how),
                         scatter_part(F_IMAG, x, axis, indices, values, how), NULL);
    indices = graph_cast(indices, x->is.shape.dim[axis] <= UINT32_MAX ? DT_U32 : DT_U64);
    struct inputs inputs = INPUTS(view_around(x, axis), indices, view_around(values, axis));
    return view_reshape(*routine_call(x->graph, &scatter_routine, inputs, SETTINGS(*SHAPE(how))),
                        &x->is.shape);
}
