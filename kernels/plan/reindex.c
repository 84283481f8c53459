/* Fusion joins a node only to readers that take its elements in order. This pass moves changes of order out
 * of its way, by doing elementwise work where it is read:
 *
 *   f(x)[view]              ->  f(x[view])
 *   sum(f(x), short axis)   ->  f(x[0]) + f(x[1]) + ...
 *   sum(x * f(y)[:, None])  ->  concat of sum(x[:, k] * f(y)), for a few k
 *   f(concat(a, b))         ->  concat(f(a), f(b))
 *
 * Nodes are given new inputs in place, and then put in order again. */
#include "kernels/plan/cone.h"
#include "kernels/plan/planner.h"

enum {
    MOST_REDONE = 16, /* the weight for each element that costs less than a trip through memory */
    MOST_SCALAR_WORK = 4,
    MOST_UNROLLED = 9,
    MOST_WINDOW_UNROLLED = 27, /* since the loads of overlapping windows have no better order to lose */
    MOST_UNROLLED_WEIGHT = MAX_WEIGHT - 8, /* which leaves room for what follows */
    MOST_SPLIT = 4,
    NEAR_STRIDE = 8,      /* up to which a walk through memory still uses its cache lines well */
    MOST_NODES = 1 << 18, /* past which a graph is left as it is, so that its memory stays bounded */
};

struct reindexer {
    struct planner *p;
    struct graph *g;
    struct demands demands;
    struct node **successors; /* by id: a node with the same elements, which is no view; or NULL */
    struct cone *cone;        /* the last that was found */
};

static void note_read(struct reindexer *r, struct node *input, bool in_memory, int64_t spread_to) {
    struct node *source = node_source(input);
    struct demand *demand = &r->demands.of[source->id];
    if (!node_reads_whole(input)) spread_to = node_count(input) > node_count(source) ? node_count(input) : 0;
    r->demands.of[input->id].is_live = demand->is_live = true;
    demand->elements += (double)node_count(input);
    demand->in_memory |= in_memory;
    demand->is_rearranged |= !node_reads_whole(input);
    demand->spread_to = GREATER(demand->spread_to, spread_to);
}

static void note_demands(struct reindexer *r) {
    const struct trace *t = r->p->t;
    r->demands = (struct demands){GRAPH_ARRAY(r->g, r->g->nodes.count, struct demand), r->g->nodes.count};
    for (int i = 0; i < trace_root_count(t); i++) {
        struct node *root = *trace_root(t, i);
        if (root) note_read(r, root, node_reads_whole(root), 0);
    }
    for (int id = r->demands.count; id--;) {
        struct node *node = r->g->nodes.items[id];
        const struct demand *demand = &r->demands.of[id];
        for (int i = 0; demand->is_live && node->is.kind != NODE_VIEW && i < node->input_count; i++)
            if (node->in[i])
                note_read(r, node->in[i], node_reads_memory(node, i),
                          node_is_elementwise(node) ? demand->spread_to : 0);
    }
}

static bool is_large_feed(const struct cone *cone, struct node *feed) {
    return !node_is_free(node_source(feed)) && node_count(node_source(feed)) >= node_count(cone->apex) / 16;
}

static int large_feeds(const struct cone *cone) {
    int count = 0;
    for (int i = 0; i < cone->feed_count; i++) count += is_large_feed(cone, cone->feeds[i]);
    for (int m = 0; m < cone->count; m++) count += cone->members[m]->is.kind == NODE_GATHER;
    return count;
}

static bool is_transposition(const struct node *view) {
    struct runs runs = layout_runs(&view->is.shape, &view->is.layout);
    return runs.count > 1 && llabs(runs.stride[0]) > NEAR_STRIDE;
}

/* A broadcast repeats its source's work, so that must be next to nothing: a cast of what is given, or a
 * little arithmetic on scalars, which kernels do once. Then it saves a step. */
static bool is_worth_spreading(const struct cone *cone) {
    for (int i = 0; i < cone->feed_count; i++)
        if (!node_is_leaf(node_source(cone->feeds[i])) && !node_is_free(node_source(cone->feeds[i])))
            return false;
    if (node_count(cone->apex) == 1) return cone->weight <= MOST_SCALAR_WORK;
    return cone->count == 1 && cone->apex->is.kind == NODE_CAST &&
           dtype_widened(cone->apex->in[0]->is.dtype) == cone->apex->is.dtype;
}

/* A reduction walks whichever way suits memory, but a map would have to transpose every large feed. */
static bool is_worth_reordering(const struct cone *cone, struct demand demand, const struct node *view,
                                bool for_reduction) {
    double repeats = GREATER(demand.elements / (double)node_count(cone->apex) - 1, 0);
    return repeats * (cone->weight + large_feeds(cone)) + cone->shared_weight <= MOST_REDONE &&
           (for_reduction || !is_transposition(view) || large_feeds(cone) <= 1);
}

/* The input, computed in its reader's order if that is a bargain. */
static struct node *push_view(struct reindexer *r, struct node *view, bool for_reduction) {
    struct node *source = node_source(view);
    struct cone *cone = r->cone;
    struct demand demand = demand_for(&r->demands, source);
    if (r->p->unfused || !node_count(view) || !node_is_elementwise(source) || node_reads_whole(view) ||
        demand.in_memory || !cone_find(cone, source, &r->demands))
        return view;
    if (node_count(view) > node_count(source) ? !is_worth_spreading(cone)
                                              : !is_worth_reordering(cone, demand, view, for_reduction))
        return view;
    struct view at = view_of(view);
    struct node *pushed = cone_at(cone, &at, NULL, NULL);
    return pushed ? pushed : view;
}

/* What a cone gives for one position, counted in row-major order, along some axes. Those stay, with extent 1.
 */
static struct node *cone_slice(const struct cone *cone, unsigned axes, int64_t position) {
    struct view at = {cone->apex, cone->apex->is.shape, layout_dense(&cone->apex->is.shape)};
    for (int axis = (int)at.shape.rank; axis--;) {
        if (!(axes >> axis & 1)) continue;
        at.layout.offset += position % at.shape.dim[axis] * at.layout.stride[axis];
        position /= at.shape.dim[axis];
        at.shape.dim[axis] = 1;
    }
    return cone_at(cone, &at, NULL, NULL);
}

static void speak_for(const struct node *node) {
    node->graph->attempt.subject = node->op;
    node->graph->attempt.at = node->at;
}

static bool reads_overlapping_windows(const struct cone *cone) {
    for (int i = 0; i < cone->feed_count; i++) {
        struct view feed = view_of(cone->feeds[i]);
        bool overlaps = !node_is_free(feed.source) && shape_count(&feed.shape) > node_count(feed.source);
        for (int axis = 0; axis < feed.shape.rank; axis++)
            overlaps &= feed.layout.stride[axis] || feed.shape.dim[axis] == 1;
        if (overlaps) return true;
    }
    return false;
}

/* A row that its reduction is spread over again does better on chip, unless it is made from little. */
static struct node *unroll(const struct reindexer *r, const struct node *reduction, unsigned axes) {
    const struct cone *cone = r->cone;
    int64_t extent = node_count(cone->apex) / node_count(reduction);
    bool returns =
        reduction->is.inner == 1 && r->demands.of[reduction->id].spread_to == node_count(cone->apex);
    if (extent > (reads_overlapping_windows(cone) ? MOST_WINDOW_UNROLLED : MOST_UNROLLED) ||
        extent * (cone->weight + 1) > MOST_UNROLLED_WEIGHT || (returns && large_feeds(cone)))
        return NULL;
    struct node *total = NULL;
    for (int64_t i = 0; i < extent; i++) {
        struct node *term = cone_slice(cone, axes, i);
        if (!term) return NULL;
        speak_for(reduction);
        total = total ? graph_map(reduction->is.formula, total, term, NULL) : term;
    }
    return total;
}

/* Whether the cone reads elementwise work that is repeated along this axis alone, and so could not be fused.
 */
static bool repeats_work_along(const struct cone *cone, int axis) {
    for (int i = 0; i < cone->feed_count; i++) {
        struct view feed = view_of(cone->feeds[i]);
        if (node_is_elementwise(feed.source) && shape_equal(&feed.shape, &cone->apex->is.shape) &&
            !feed.layout.stride[axis] &&
            node_count(feed.source) * feed.shape.dim[axis] == node_count(cone->apex))
            return true;
    }
    return false;
}

static struct node *split(const struct cone *cone, const struct node *reduction, unsigned axes) {
    for (int axis = 0; axis < reduction->is.shape.rank; axis++) {
        int64_t count = reduction->is.shape.dim[axis];
        if (count < 2 || count > MOST_SPLIT || count * cone->weight > MAX_WEIGHT / 2 ||
            !repeats_work_along(cone, axis))
            continue;
        struct node *pieces[MOST_SPLIT];
        for (int i = 0; i < count; i++) {
            struct node *terms = cone_slice(cone, 1U << axis, i);
            if (!terms) return NULL;
            speak_for(reduction);
            pieces[i] = graph_reduce(reduction->is.formula, terms, axes);
        }
        return graph_concat(pieces, (int)count, axis);
    }
    return NULL;
}

static struct node *rework_reduction(struct reindexer *r, const struct node *reduction) {
    struct node *terms = reduction->in[0];
    while (terms->is.kind == NODE_REDUCE && node_is_chunked(terms)) terms = terms->in[0];
    if (node_count(terms) < SMALL_SPACE || !cone_find(r->cone, terms, &r->demands)) return NULL;
    unsigned axes = 0;
    for (int axis = 0; axis < terms->is.shape.rank; axis++)
        axes |= (unsigned)(terms->is.shape.dim[axis] != reduction->is.shape.dim[axis]) << axis;
    if (r->cone->count && demand_for(&r->demands, node_source(terms)).in_memory) return NULL;
    struct node *unrolled = unroll(r, reduction, axes);
    return unrolled ? unrolled : split(r->cone, reduction, axes);
}

static struct node *rework(struct reindexer *r, struct node *node) {
    struct demand demand = r->demands.of[node->id];
    if (node->is.kind == NODE_REDUCE) return node_is_chunked(node) ? NULL : rework_reduction(r, node);
    if (r->p->unfused || !(demand.in_memory || demand.is_rearranged) || !node_is_elementwise(node) ||
        !cone_find(r->cone, node, &r->demands) || r->cone->shared_weight)
        return NULL;
    return cone_by_pieces(r->cone, &r->demands);
}

/* What stands for an input now. Whoever reaches into its memory needs no shape, and cannot take a view. */
static struct node *current(const struct reindexer *r, struct node *input, bool needs_shape) {
    struct node *successor = input->id < r->demands.count ? r->successors[input->id] : NULL;
    return !successor ? input : needs_shape ? view_reshape(successor, &input->is.shape) : successor;
}

static void visit(struct reindexer *r, struct node *node) {
    bool has_room = r->g->nodes.count < MOST_NODES;
    for (int i = 0; i < node->input_count; i++) {
        if (node_is_call(node) && !node->in[i]) continue;
        bool by_element = node->is.kind != NODE_VIEW && !node_reads_memory(node, i);
        speak_for(node);
        node->in[i] =
            current(r, node->in[i], by_element || node_is_call(node) || node->is.kind == NODE_INSERT);
        if (by_element && has_room) node->in[i] = push_view(r, node->in[i], node->is.kind == NODE_REDUCE);
    }
    struct node *successor = has_room ? rework(r, node) : NULL;
    if (successor) r->successors[node->id] = node_source(view_dense(successor, node->is.per_request));
}

struct order {
    struct node **nodes;
    bool *placed;
    int count;
};

static void place(struct order *order, struct node *node) {
    if (!node || order->placed[node->id]) return;
    order->placed[node->id] = true;
    for (int i = 0; i < node->input_count; i++) place(order, node->in[i]);
    order->nodes[order->count++] = node;
}

/* A new node goes just before its first reader, or where the node stood that it stands for. */
static void renumber(const struct reindexer *r) {
    struct graph *g = r->g;
    struct order order = {GRAPH_ARRAY(g, g->nodes.count, struct node *),
                          GRAPH_ARRAY(g, g->nodes.count, bool)};
    for (int id = 0; id < g->nodes.count; id++) {
        if (id < r->demands.count) place(&order, r->successors[id]);
        place(&order, g->nodes.items[id]);
    }
    for (int id = 0; id < order.count; id++) (g->nodes.items[id] = order.nodes[id])->id = id;
}

void planner_reindex(struct planner *p) {
    struct graph *g = &p->t->graph;
    struct reindexer r = {p, g, .successors = GRAPH_ARRAY(g, g->nodes.count, struct node *),
                          GRAPH_ARRAY(g, 1, struct cone)};
    note_demands(&r);
    for (int id = 0; id < r.demands.count; id++)
        if (r.demands.of[id].is_live) visit(&r, g->nodes.items[id]);
    for (int i = 0; i < trace_root_count(p->t); i++) {
        struct node **root = trace_root(p->t, i);
        if (!*root) continue;
        *root = current(&r, *root, true);
        struct node *pushed = g->nodes.count < MOST_NODES ? push_view(&r, *root, false) : *root;
        if (pushed != *root) *root = view_dense(pushed, (*root)->is.per_request);
    }
    g->attempt.subject = NULL;
    g->attempt.at = (struct location){0};
    renumber(&r);
}
