/* A cone that reads concatenations is done region by region, so that each region reads one piece of each and
 * the concatenations are never written. This serves rotary embeddings, and stencils that wrap around or have
 * margins. */
#include "kernels/plan/cone.h"
#include "kernels/plan/planner.h"

enum { MOST_PIECES = 4, MOST_REGIONS = 9, MOST_TOTAL_WEIGHT = 2 * MAX_WEIGHT };

struct division {
    int axis;
    int64_t position; /* or 0 for none */
};

struct regions {
    const struct cone *cone;
    const struct demands *demands;
    struct view items[MOST_REGIONS]; /* of the apex, largest first */
    int count;
};

/* The axis along which a traced concatenation that need not be in memory joins its few pieces, or -1. */
static int joining_axis(const struct node *whole, const struct demands *demands) {
    struct demand demand = demand_for(demands, whole);
    if (!node_is_piece(whole) || whole->is.index > MOST_PIECES || !demand.is_live || demand.in_memory)
        return -1;
    struct layout dense = layout_dense(&whole->is.shape);
    int joining = -1;
    for (const struct node *insert = whole; node_is_piece(insert); insert = insert->in[0]) {
        const struct shape *piece = &insert->in[1]->is.shape;
        if (piece->rank != whole->is.shape.rank) return -1;
        for (int axis = 0; axis < piece->rank; axis++) {
            if (insert->is.layout.stride[axis] != dense.stride[axis]) return -1;
            if (piece->dim[axis] == whole->is.shape.dim[axis]) continue;
            if (joining >= 0 && joining != axis) return -1;
            joining = axis;
        }
    }
    return joining;
}

/* Where positions leave the range from `start` to before `end`, which the first is in. */
static struct division leaving(const struct view *positions, int64_t start, int64_t end) {
    int64_t lowest = positions->layout.offset, highest = lowest;
    for (int axis = 0; axis < positions->shape.rank; axis++) {
        int64_t stride = positions->layout.stride[axis],
                room = stride < 0 ? lowest - start : end - 1 - highest;
        if (llabs(stride) * (positions->shape.dim[axis] - 1) > room)
            return (struct division){axis, room / llabs(stride) + 1};
        *(stride < 0 ? &lowest : &highest) += stride * (positions->shape.dim[axis] - 1);
    }
    return (struct division){0};
}

/* Makes a view read the piece that it lies in, as deep as that goes, and says where it would have to be cut
 * to go on. */
static struct division enter_pieces(struct view *view, const struct demands *demands) {
    for (int axis; (axis = joining_axis(view->source, demands)) >= 0;) {
        struct node *insert = view->source;
        struct view positions = *view, ruler = {insert, insert->is.shape};
        ruler.layout.stride[axis] = 1;
        if (!view_compose(&positions, &ruler)) break;
        int64_t start, end;
        for (;; insert = insert->in[0]) {
            if (!node_is_piece(insert)) return (struct division){0};
            start = insert->is.layout.offset / insert->is.layout.stride[axis];
            end = start + insert->in[1]->is.shape.dim[axis];
            if (positions.layout.offset >= start && positions.layout.offset < end) break;
        }
        struct division cut = leaving(&positions, start, end);
        if (cut.position) return cut;
        struct view piece = view_of(insert->in[1]);
        piece.shape = ruler.shape;
        piece.layout.offset -= start * piece.layout.stride[axis];
        if (!view_compose(view, &piece)) break;
    }
    return (struct division){0};
}

static struct division find_cut(const struct regions *r, const struct view *region) {
    struct division cut = {0};
    for (int i = 0; !cut.position && i < r->cone->feed_count; i++) {
        struct view view = *region, feed = view_of(r->cone->feeds[i]);
        if (view_compose(&view, &feed)) cut = enter_pieces(&view, r->demands);
    }
    return cut;
}

/* Equal regions end up side by side, where they can become one kernel. False if there are too many. */
static bool add_region(struct regions *r, struct view region, int cuts) {
    struct division cut = find_cut(r, &region);
    if (r->count == MOST_REGIONS || cuts == MOST_REGIONS) return false;
    if (cut.position) {
        struct view rest = region;
        region.shape.dim[cut.axis] = cut.position;
        rest.shape.dim[cut.axis] -= cut.position;
        rest.layout.offset += cut.position * rest.layout.stride[cut.axis];
        return add_region(r, region, cuts + 1) && add_region(r, rest, cuts + 1);
    }
    int at = r->count++;
    for (; at && shape_count(&r->items[at - 1].shape) < shape_count(&region.shape); at--)
        r->items[at] = r->items[at - 1];
    r->items[at] = region;
    return true;
}

static double elements_read(const struct cone *cone, const struct node *source) {
    double elements = 0;
    for (int m = 0; m < cone->count; m++)
        for (int i = 0; i < cone->members[m]->input_count; i++)
            if (node_source(cone->members[m]->in[i]) == source) elements += (double)node_count(cone->apex);
    return elements;
}

/* The feed of a large concatenation that only this cone reads, or NULL. */
static struct node *find_concatenation(const struct cone *cone, const struct demands *demands) {
    for (int i = 0; i < cone->feed_count; i++) {
        const struct node *source = node_source(cone->feeds[i]);
        if (joining_axis(source, demands) >= 0 && node_count(source) >= node_count(cone->apex) &&
            demand_for(demands, source).elements <= elements_read(cone, source))
            return cone->feeds[i];
    }
    return NULL;
}

static void read_pieces(struct view *feed, const void *demands) {
    enter_pieces(feed, demands);
}

struct node *cone_by_pieces(const struct cone *cone, const struct demands *demands) {
    struct node *feed = find_concatenation(cone, demands);
    if (!feed) return NULL;
    struct graph *g = feed->graph;
    const struct node_identity *apex = &cone->apex->is;
    const struct shape *shape = node_reads_whole(feed) ? &node_source(feed)->is.shape : &apex->shape;
    struct regions r = {cone, demands};
    if (!add_region(&r, (struct view){cone->apex, *shape, layout_dense(shape)}, 0) || r.count == 1 ||
        r.count * cone->weight > MOST_TOTAL_WEIGHT)
        return NULL;
    struct node_identity blank = {NODE_BLANK, apex->dtype, .per_request = apex->per_request, apex->shape,
                                  .serial = g->nodes.count};
    struct node *whole = graph_add(g, blank, NO_INPUTS);
    for (const struct view *region = r.items; whole && region < r.items + r.count; region++) {
        struct node *piece = cone_at(cone, region, read_pieces, demands);
        whole = piece ? graph_insert(whole, &region->layout, piece) : NULL;
    }
    return whole;
}
