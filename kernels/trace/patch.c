/* A result that is a stored tensor with a few slices changed is kept as those slices alone. The scatters run
 * on a compact tensor, which has a slice for each of their indices in sorted order. Where an index repeats,
 * they all go to its last slice. */
#include "kernels/trace/trace.h"

#include <assert.h>

/* A smaller tensor is copied sooner than its readers can be waited for. */
#define SMALLEST_PATCHED (64 * KIB)
/* Between the pieces of a loop, a patch costs a wait for the device. More pieces for its sake cost more. */
#define SMALLEST_CARRIED_ON_CPU (256 * KIB)
#define SMALLEST_CARRIED_ON_GPU (8 * MIB)
#define SMALLEST_CUT_FOR_ON_GPU (64 * MIB)
enum { LONGEST_CHAIN = 32 };

/* Scatters along one axis, each on the result of the one before, and the first on a stored tensor. */
struct chain {
    const struct scattered *links[LONGEST_CHAIN]; /* the last first */
    int length, operand;
    struct node *sorted, *slices; /* all their indices, and what becomes of the slices there */
};

static struct node *root_of(const struct chain *chain) {
    return chain->links[chain->length - 1]->x;
}

static size_t bytes_of(const struct node *node) {
    return (size_t)node_count(node) * dtype_size(node->is.dtype);
}

/* As [all before the link's axes, those axes, all after them]. */
static struct node *around(const struct scattered *link, struct node *x) {
    const struct shape *shape = &x->is.shape;
    return view_reshape(x, SHAPE(shape_product(shape, 0, link->axis),
                                 shape_product(shape, link->axis, link->axis + link->span),
                                 shape_product(shape, link->axis + link->span, shape->rank)));
}

bool trace_may_patch(const struct trace *t, const struct node *x, const struct node *result) {
    return t->request->takes_patches && result != x && shape_equal(&x->is.shape, &result->is.shape) &&
           bytes_of(x) >= SMALLEST_PATCHED;
}

/* Indices in the padding add zeros, or copy the last real slice again. */
struct value trace_scatter(struct trace *t, struct value x, int axis, struct value indices,
                           struct value values, enum scattering how) {
    struct extents slices = trace_taken(t, x, indices, axis), own = value_extents(t, values);
    slices = extents_broadcast(t, &slices, &own);
    struct node *at = value_cut(indices.node, &(struct extents){1, {slices.axis[axis]}}),
                *changes = value_cut(values.node, &slices);
    if (slices.axis[axis].length && how == SCATTER_ADD) {
        struct number zero = dtype_is_complex(changes->is.dtype) ? number_from_complex(-0.0, -0.0)
                             : dtype_is_float(changes->is.dtype) ? number_from_real(-0.0)
                                                                 : number_from_whole(0);
        changes = extents_fill(t, changes, &slices, 1U << axis,
                               graph_number(&t->graph, zero, (struct reading){changes->is.dtype}));
    } else if (slices.axis[axis].length) {
        struct node *steps = lengths_steps(t, slices.axis[axis]);
        at = trace_take(at, steps, 0);
        changes = trace_take(changes, steps, axis);
    }
    slices.axis[axis] = value_extents(t, x).axis[axis];
    struct node *result = scatter_along(value_cut(x.node, &slices), axis, at, changes, how);
    if (trace_may_patch(t, x.node, result))
        TRACE_PUSH(
            t, t->scatters,
            (struct scattered){result, x.node, at, axis, 1, .how = how, changes, .at = t->graph.attempt.at});
    return value_with(t, value_of(result), &slices);
}

static bool is_in_order(const struct chain *chain) {
    return chain->length == 1 && chain->links[0]->is_ascending;
}

static struct node *sorted_indices(const struct chain *chain) {
    struct node *pieces[LONGEST_CHAIN];
    assert(chain->length > 0);
    for (int i = 0; i < chain->length; i++) pieces[i] = graph_cast(chain->links[i]->indices, DT_U64);
    struct node *all = chain->length > 1 ? graph_concat(pieces, chain->length, 0) : *pieces;
    return is_in_order(chain) ? all : sort_rows(all, node_count(all), false).values;
}

static struct node *changed_slices(struct trace *t, const struct chain *chain) {
    const struct scattered *link = chain->links[0];
    struct node *slices = trace_take(around(link, root_of(chain)), graph_cast(chain->sorted, DT_I64), 1);
    if (is_in_order(chain)) return around(link, link->rule(t, slices, link->context));
    for (int i = chain->length; i--;) {
        link = chain->links[i];
        struct node *up_to = graph_search(chain->sorted, graph_cast(link->indices, DT_U64)),
                    *at = graph_map(F_SUBTRACT, up_to, graph_whole(up_to, 1), NULL);
        struct node *values =
            link->rule ? link->rule(t, trace_take(slices, at, 1), link->context) : link->values;
        slices = scatter_along(slices, 1, at, around(link, values), link->how);
    }
    return slices;
}

static void speak_for(struct trace *t, const struct chain *chain) {
    t->graph.attempt.at = chain->links[0]->at;
    t->graph.attempt.subject = chain->links[0]->result->op;
}

static bool is_carried_on(const struct trace *t, int operand) {
    for (int i = 0; i < t->cut.carries.count; i++)
        if (t->cut.carries.items[i].from == CARRY_OPERAND && t->cut.carries.items[i].index == operand)
            return true;
    return false;
}

static int operand_among(const struct trace *t, const struct node *node, int first, int end) {
    for (int i = first; i < end; i++)
        if (t->request->operands[i].kind == OPERAND_STORED && t->operands[i].node == node)
            return t->latitude->operands[i].is_copied || is_carried_on(t, i) ? -1 : i;
    return -1;
}

static int large_carried_operand(const struct trace *t, const struct node *node, size_t smallest_on_gpu) {
    return bytes_of(node) < (graph_compiles_kernels(&t->graph) ? smallest_on_gpu : SMALLEST_CARRIED_ON_CPU)
               ? -1
               : operand_among(t, node, program_operand_count(t->request->program), t->operand_count);
}

/* The last piece patches the session's tensors, and any other only what an earlier piece made. -1 for none.
 */
static int patchable_operand(const struct trace *t, const struct node *node) {
    return t->cut.state ? large_carried_operand(t, node, SMALLEST_CARRIED_ON_GPU)
                        : operand_among(t, node, 0, program_operand_count(t->request->program));
}

/* NULL unless the node is the end of a chain that changes at most half of a large tensor. */
static const struct chain *find_chain(struct trace *t, const struct scattered *const *by_result,
                                      struct node *node) {
    struct chain chain = {0};
    double changed = 0;
    for (const struct scattered *link; chain.length < LONGEST_CHAIN && (link = by_result[node->id]);
         node = link->x) {
        if (chain.length && (link->axis != chain.links[0]->axis || link->span != chain.links[0]->span))
            return NULL;
        chain.links[chain.length++] = link;
        int64_t slices = shape_product(&link->x->is.shape, link->axis, link->axis + link->span);
        changed += (double)node_count(link->indices) *
                   ((double)bytes_of(link->x) / (double)slices + sizeof(int64_t));
    }
    if (!chain.length || 2 * changed > (double)bytes_of(node)) return NULL;
    if ((chain.operand = patchable_operand(t, node)) < 0) return NULL;
    struct chain *found = TRACE_ARRAY(t, 1, struct chain);
    *found = chain;
    speak_for(t, found);
    found->sorted = sorted_indices(found);
    found->slices = changed_slices(t, found);
    return found;
}

/* For each node, whether it would still be computed if all those chains became patches. */
static const bool *find_needed(struct trace *t, const struct chain *const *chains) {
    bool *needed = TRACE_ARRAY(t, t->graph.nodes.count, bool);
    for (int i = 0; i < t->results.count; i++) {
        const struct traced_result *result = &t->results.items[i];
        if (!chains[i] || result->node) needed[result->value.node->id] = true;
        if (result->count) needed[result->count->id] = true;
        if (chains[i]) needed[chains[i]->sorted->id] = needed[chains[i]->slices->id] = true;
    }
    for (int i = 0; i < t->effects.count; i++) needed[t->effects.items[i]->id] = true;
    graph_mark_inputs(&t->graph, needed);
    return needed;
}

static bool is_read(const struct chain *chain, const bool *needed) {
    for (int i = 0; i < chain->length; i++)
        if (needed[node_source(chain->links[i]->result)->id]) return true;
    return false;
}

static void make_patch(struct trace *t, int result, const struct chain *chain) {
    struct patch patch = {chain->operand, t->results.items[result].kept, t->kept_count++,
                          t->graph.attempt.at.line};
    struct traced_result *changed = &t->results.items[result];
    if (changed->value.padded && extents_padded_axes(changed->value.padded) != 1U << chain->links[0]->axis)
        trace_without_padding(t); /* a slice has none */
    int store = changed->store;
    *changed = result_kept_as_it_is(t, changed->name, chain->slices, patch.slices);
    changed->store = store;
    TRACE_PUSH(t, t->results, result_kept_as_it_is(t, "", chain->sorted, patch.indices));
    TRACE_PUSH(t, t->patches, patch);
}

bool trace_copies_carried(const struct trace *t, int first_scatter) {
    for (int i = first_scatter; i < t->scatters.count; i++) {
        int operand = large_carried_operand(t, t->scatters.items[i].x, SMALLEST_CUT_FOR_ON_GPU);
        if (operand >= 0 && !trace_patches(t, operand)) return true;
    }
    return false;
}

/* What reads an assignment's result must be in a later piece than its patch. */
static void cut_sooner_for_patches(struct trace *t) {
    if (t->latitude->is_revised || t->latitude->cuts_at_assignments || !trace_copies_carried(t, 0)) return;
    if (t->has_unrolled_freely)
        t->latitude->unrolling = UNROLL_SELECTING;
    else
        t->latitude->cuts_at_assignments = true;
    t->latitude->is_revised = true;
}

bool trace_patches(const struct trace *t, int operand) {
    for (int i = 0; i < t->patches.count; i++)
        if (t->patches.items[i].operand == operand) return true;
    return false;
}

void trace_find_patches(struct trace *t) {
    if (!t->scatters.count || !t->operand_count) return;
    t->graph.is_traced = true;
    int count = t->results.count;
    const struct scattered **by_result = TRACE_ARRAY(t, t->graph.nodes.count, const struct scattered *);
    const struct chain **chains = TRACE_ARRAY(t, count, const struct chain *);
    for (int i = 0; i < t->scatters.count; i++)
        by_result[t->scatters.items[i].result->id] = &t->scatters.items[i];
    for (int i = 0; i < count; i++)
        if (t->results.items[i].kept >= 0)
            chains[i] = find_chain(t, by_result, t->results.items[i].value.node);
    const bool *needed = find_needed(t, chains);
    for (int i = 0; i < count; i++) {
        if (!chains[i]) continue;
        const struct node *root = root_of(chains[i]);
        speak_for(t, chains[i]);
        bool is_copied = is_read(chains[i], needed);
        if (is_copied && t->cut.state) continue;
        if (is_copied)
            graph_remark(
                &t->graph,
                "the stored tensor '%.60s' is copied whole in each run, which is %zu bytes; its rows "
                "would change in place if the request did not read the result",
                program_operand_name(t->request->program, chains[i]->operand), bytes_of(root));
        else if (root->is.kind == NODE_STORED)
            make_patch(t, i, chains[i]);
        else if (!t->latitude->operands[chains[i]->operand].is_rewritten)
            t->latitude->is_revised = t->latitude->operands[chains[i]->operand].stays = true;
    }
    if (t->cut.state) cut_sooner_for_patches(t);
    t->graph.attempt.subject = NULL;
    t->graph.attempt.at = (struct location){0};
}
