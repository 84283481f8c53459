/* Lets attention read its keys and values where a request keeps them, and not from a padded copy. It also
 * takes over the deposits of a few new rows, each of which would cost a launch. */
#include "kernels/routines/places.h"
#include "kernels/rewrite/rewrite.h"
#include "kernels/routines/attention.h"

enum { HEAD_AXIS = 1, KEY_AXIS, COLUMN_AXIS };

/* k or v. */
struct operand {
    struct view view;
    bool is_sole_reader; /* of the view's source */
};

static const struct node *call_behind(const struct node *node, const struct routine *routine) {
    return node->is.kind == NODE_OUTPUT && node->in[0]->is.routine == routine ? node->in[0] : NULL;
}

/* Turns a view of a copy, in which so many neighbouring heads are equal, into one of the original. */
static bool ungroup(struct view *view, int64_t group) {
    struct view heads = *view;
    if (node_is_plain_copy(view->source)) {
        struct view original = view_of(view->source->in[0]);
        heads.shape.dim[HEAD_AXIS] /= group;
        heads.layout.stride[HEAD_AXIS] *= group;
        view_insert_axis(&heads, HEAD_AXIS + 1, group, group > 1 ? view->layout.stride[HEAD_AXIS] : 0);
        if (!view_compose(&heads, &original) || heads.layout.stride[HEAD_AXIS + 1]) return false;
        view_remove_axis(&heads, HEAD_AXIS + 1);
    } else if (group > 1) {
        if (view->layout.stride[HEAD_AXIS]) return false;
        heads.shape.dim[HEAD_AXIS] /= group;
    }
    *view = view_of(view_node(&heads));
    return true;
}

/* How many heads in a row are one, as a broadcast leaves them, with or without a reshape after it. */
static int64_t group_of(const struct view *view) {
    int64_t heads = view->shape.dim[HEAD_AXIS], stride = view->layout.stride[HEAD_AXIS];
    if (!stride) return heads;
    if (!node_is_plain_copy(view->source)) return 1;
    struct view original = view_of(view->source->in[0]);
    struct runs runs = layout_runs(&original.shape, &original.layout);
    for (int run = 0; run < runs.count; run++) {
        int64_t end = run + 1 < runs.count ? runs.start[run + 1] : node_count(view->source);
        if (runs.start[run] == stride && !runs.stride[run] && heads % (end / stride) == 0)
            return end / stride;
    }
    return 1;
}

static int64_t short_axes_of(const struct node *fetch) {
    return *node_settings(fetch)[FETCH_SHORT_AXES].dim;
}

/* The elements in a row of a fetched tensor, if only its number of rows may be short. Real elements then lie
 * at the place as they do in the copy. Otherwise 0. */
static int64_t row_of_fetch(const struct node *fetch) {
    const struct shape *shape = &node_settings(fetch)[FETCH_SHAPE];
    for (int axis = 0; axis < shape->rank; axis++) {
        if (short_axes_of(fetch) == 1 << axis) return shape_product(shape, axis + 1, shape->rank);
        if (shape->dim[axis] > 1) break;
    }
    return 0;
}

/* Whether a step through the keys is one through the rows, and no other step leaves a row. */
static bool keys_are_rows(const struct view *view, int64_t row) {
    int64_t lowest = view->layout.offset % row, highest = lowest;
    for (int axis = 0; axis <= COLUMN_AXIS; axis++) {
        int64_t span = view->layout.stride[axis] * (view->shape.dim[axis] - 1);
        if (axis != KEY_AXIS) *(span < 0 ? &lowest : &highest) += span;
    }
    return lowest >= 0 && highest < row && view->layout.stride[KEY_AXIS] == row;
}

/* The fetch whose place attention can read instead of this view, or NULL. */
static const struct node *needless_fetch(const struct view *view, bool counts_keys) {
    const struct node *fetch = call_behind(view->source, &fetch_routine);
    if (!fetch || (view->shape.dim[COLUMN_AXIS] > 1 && view->layout.stride[COLUMN_AXIS] != 1)) return NULL;
    if (!short_axes_of(fetch)) return fetch;
    int64_t row = row_of_fetch(fetch);
    return counts_keys && row && keys_are_rows(view, row) ? fetch : NULL;
}

/* The deposit that only this fetch waits for, if it is as ATTENTION_NEW_K must be. */
static const struct node *small_deposit(const struct rewriter *r, const struct node *fetch) {
    const struct node *deposit = call_behind(fetch->in[0], &deposit_routine);
    int others = rewriter_readers(r, fetch->in[0]) - 1 - rewriter_is_result(r, fetch->in[0]);
    if (!deposit || !short_axes_of(fetch) || others) return NULL;
    const struct argument *x = &deposit->call->inputs[DEPOSIT_X];
    const struct tensor_type *whole = &fetch->call->outputs->type;
    int64_t whole_chunks = row_of_fetch(fetch) | x->layout.offset | x->request_stride | argument_count(x);
    bool fits = x->type.dtype == whole->dtype && x->type.shape.rank <= MOST_DEPOSITED_AXES &&
                argument_is_dense(x) && argument_bytes(x) <= MOST_DEPOSITED_BYTES &&
                whole_chunks * (int64_t)dtype_size(whole->dtype) % 16 == 0;
    return fits ? deposit : NULL;
}

static struct operand operand_of(const struct rewriter *r, struct node *x, int64_t group) {
    struct view view = view_of(x);
    if (!ungroup(&view, group)) return (struct operand){0};
    return (struct operand){view, rewriter_readers(r, x) == 1 && rewriter_readers(r, view.source) == 1};
}

static struct node *attend_through_places(const struct rewriter *r, const struct node *call, int64_t group) {
    struct node *inputs[PLACED_ATTENTION_INPUTS] = {0};
    struct node *deposited[ATTENTION_V + 1] = {0};
    struct shape settings[PLACED_ATTENTION_SETTINGS] = {0};
    memcpy(inputs, call->in, ATTENTION_INPUTS * sizeof(struct node *));
    memcpy(settings, node_settings(call), ATTENTION_K_SHAPE * sizeof *settings);
    for (enum attention_input i = ATTENTION_K; i <= ATTENTION_V; i++) {
        struct operand x = operand_of(r, call->in[i], group);
        const struct node *fetch =
            x.view.source ? needless_fetch(&x.view, inputs[ATTENTION_KEY_COUNT]) : NULL;
        if (!fetch && group > 1) return NULL;
        if (!fetch) continue;
        const struct node *deposit = x.is_sole_reader ? small_deposit(r, fetch) : NULL;
        const int64_t *stride = x.view.layout.stride;
        int pair = 2 * (int)(i - ATTENTION_K);
        settings[ATTENTION_K_SHAPE + pair] = x.view.shape;
        settings[ATTENTION_K_LAYOUT + pair] =
            *SHAPE(x.view.layout.offset, stride[0], stride[1], stride[2], stride[3]);
        inputs[i] = deposit ? deposit->in[DEPOSIT_THEN] : fetch->in[0];
        if (!deposit) continue;
        memcpy(inputs + ATTENTION_NEW_K + pair, deposit->in, DEPOSIT_THEN * sizeof(struct node *));
        deposited[i] = fetch->in[0];
    }
    if (!settings[ATTENTION_K_SHAPE].rank && !settings[ATTENTION_V_SHAPE].rank) return NULL;
    struct node **outputs =
        routine_try(call->graph, &placed_attention_routine, (struct inputs){inputs, COUNT(inputs)},
                    (struct settings){settings, COUNT(settings)});
    if (!outputs) return NULL;
    for (enum attention_input i = ATTENTION_K; i <= ATTENTION_V; i++)
        if (deposited[i]) rewriter_stand_in(r, deposited[i], outputs[i]);
    return *outputs;
}

struct node *rewrite_places(const struct rewriter *r, struct node *node) {
    const struct node *call = call_behind(node, &attention_routine);
    if (!call) return NULL;
    struct view k = view_of(call->in[ATTENTION_K]);
    struct node *grouped = group_of(&k) > 1 ? attend_through_places(r, call, group_of(&k)) : NULL;
    return grouped ? grouped : attend_through_places(r, call, 1);
}
