/* The typed graph: primitives with concrete shapes, in execution order, with equal nodes merged.
 * Builders expect operands that fit; the ops check what clients send. A builder that fails unwinds the
 * graph's attempt. No node but a view has an empty shape, so no kernel is ever empty. */
#pragma once

#include "kernels/formulas/formula.h"
#include "proto/attempt.h"
#include "proto/shape.h"
#include "proto/table.h"

enum {
    RESIDENT_EXTENT = 16384, /* the longest row that a kernel keeps on chip between reductions */
    CACHED_EXTENT = 1 << 18, /* the longest that it passes over again, while a cache still has it */
    ENOUGH_ROWS = 128,       /* to fill a GPU, if each has a block to itself */
    MAX_STREAMED_TOP = 32,   /* the greatest k that top-k finds in one pass, without a sort */
};

struct implementation;
struct routine;
struct routine_call;
struct target;

enum node_kind {
    /* In memory from the start. */
    NODE_STORED,  /* the operand `index` */
    NODE_INPUT,   /* the request's slot `index` */
    NODE_LITERAL, /* the program's list `index` */
    /* Free to compute anywhere. */
    NODE_CONSTANT, /* one `element` */
    NODE_IOTA,     /* 0, 1, 2, ... */
    NODE_VIEW,     /* in[0], which is no view, read through `layout` */
    /* Elementwise, with inputs of their own shape. */
    NODE_MAP,    /* `formula` */
    NODE_CAST,   /* to its dtype */
    NODE_CHECK,  /* the integer in[0] where in[1] holds; elsewhere 0, and the request fails */
    NODE_GATHER, /* in[0]'s memory at `layout` plus in[1], which is below `extent` if that is set, times
                    `step` */
    NODE_SEARCH, /* how many of in[0]'s `step` sorted uint64 at `layout` are at most in[1] */
    /* A buffer that is written piece by piece. */
    NODE_BLANK,
    NODE_INSERT, /* in[0]'s buffer, with in[1] written at `layout`; `index` counts the pieces of a blank one
                  */
    /* Along `extent` of in[0] seen as [outer, extent, inner], for each `chunk` of it. */
    NODE_REDUCE, /* by `formula` */
    NODE_TOP,    /* the positions of the `step` least keys, least first; the last chunk takes the remainder */
    NODE_SCAN,   /* the running sums, in one chunk */
    /* A step of its own. */
    NODE_CALL,   /* of `routine`; it has no value itself, and an input that was left out is NULL */
    NODE_OUTPUT, /* the output `index` of the call in[0] */
    NODE_KINDS
};

/* Where each element lies, in elements of a row-major source. */
struct layout {
    int64_t offset, stride[MAX_RANK];
};

struct node {
    struct table_entry entry;
    struct graph *graph;
    int id;
    const char *op; /* that the client called, and where */
    struct location at;
    bool channels_last; /* it is a network's layer, which the program sees through channels_to_first */
    bool is_length;     /* it is the count of some padded axis, and nothing else reads it */
    union {
        struct node *unsplit;      /* a reduction's input before it was split into chunks */
        const struct check *check; /* of a NODE_CHECK */
        struct {                   /* of a NODE_CALL */
            const struct routine_call *call;
            const struct implementation *implementation;
            struct node **outputs;
        };
    };
    /* From here on equal nodes have equal bytes, so there is no padding. */
    struct node_identity {
        enum node_kind kind;
        enum dtype dtype;
        enum formula formula;
        int per_request; /* it depends on an inline input, so a batch has one for each request */
        struct shape shape;
        struct layout layout;
        int64_t step, extent, inner, chunk;
        union {
            int64_t index;
            uint64_t bits, element[2]; /* the second, if it is too wide for the first */
            const struct routine *routine;
            int64_t serial; /* keeps a node apart from its equals */
        };
    } is;
    int64_t input_count;
    struct node *in[]; /* a call's settings follow */
};

/* A node's inputs, as they are being passed. */
struct inputs {
    struct node *const *items;
    int count;
};
#define INPUTS(...) ((struct inputs){(struct node *[]){__VA_ARGS__}, COUNT(((struct node *[]){__VA_ARGS__}))})
#define NO_INPUTS ((struct inputs){0})

/* What a failed NODE_CHECK reports: "op: <noun> <value> <complaint>", without a value if there is no noun. */
struct check {
    enum error_code code;
    const char *noun;
    char complaint[80];
    const char *ending; /* if set, the complaint goes on with the value of the cell `bound`, and then this */
    int bound;
    const char *message; /* in place of all that, if it is set */
    const char *calls;   /* that led there, or NULL */
    const char *op;
    struct location at;
};

/* Something that costs time, and that the program's writer could change. */
struct remark {
    const char *text;
    struct location at;
};

struct graph {
    struct attempt attempt;
    VECTOR(struct node *) nodes;
    VECTOR(struct remark) remarks;
    struct table merged;
    bool has_formula[F_COUNT];
    const char *calls;  /* that have led to what is being traced, as an error ends with them; or NULL */
    bool is_traced;     /* so the limit on a program's nodes is behind it */
    struct node *spare; /* the last node that turned out to have an equal */
    size_t spare_bytes;
    const struct target *target; /* without one, every routine counts as implemented */
    /* Traces a routine's definition, and returns the outputs. */
    struct node **(*define)(struct graph *, const struct routine *, struct inputs,
                            const struct shape *settings);
};

#define GRAPH_ARRAY(g, count, type) ((type *)attempt_array(&(g)->attempt, (size_t)(count), sizeof(type)))

/* A node's source and layout while they are being changed. */
struct view {
    struct node *source;
    struct shape shape;
    struct layout layout;
};

/* A layout with its axes merged as far as they go, innermost first: from position start[i] of the row-major
 * order on, a step of start[i] positions moves by stride[i]. */
struct runs {
    int count;
    int64_t start[MAX_RANK], stride[MAX_RANK];
};

/* Whether one kernel can reduce rows and then use their elements again. */
static inline bool rows_stay_near(int64_t rows, int64_t extent) {
    return extent <= RESIDENT_EXTENT || (extent <= CACHED_EXTENT && rows >= ENOUGH_ROWS);
}

static inline int64_t node_count(const struct node *node) {
    return shape_count(&node->is.shape);
}

static inline int64_t node_row_length(const struct node *node) {
    return node->is.shape.dim[node->is.shape.rank - 1];
}

static inline const struct shape *node_settings(const struct node *call) {
    return (const struct shape *)(call->in + call->input_count);
}

static inline struct node *node_source(struct node *node) {
    return node->is.kind == NODE_VIEW ? node->in[0] : node;
}

/* One that only lays its input out afresh. */
static inline bool node_is_plain_copy(const struct node *node) {
    return node->is.kind == NODE_MAP && node->is.formula == F_COPY && !node->is.serial &&
           node->is.per_request == node->in[0]->is.per_request;
}

/* Whether every element is a constant with no bit set, which -0.0 is not. */
static inline bool node_is_zero(struct node *node) {
    const struct node_identity *is = &node_source(node)->is;
    return is->kind == NODE_CONSTANT && !is->element[0] && !is->element[1];
}

#define SHAPE(...) (&(struct shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define RANK_ZERO (&(struct shape){0})

/* graph.c: nodes and the elementwise primitives */
struct node *graph_add(struct graph *g, struct node_identity is, struct inputs inputs);
struct node *graph_add_with_settings(struct graph *g, struct node_identity is, struct inputs inputs,
                                     const struct shape *settings, int setting_count);
void graph_remark(struct graph *g, const char *format, ...) PRINTF_LIKE(2); /* on what is being traced */
void graph_mark_inputs(const struct graph *g, bool *marked); /* by id: all that the marked nodes need */
void graph_check_shape(struct graph *g, const struct shape *shape);
void graph_refuse_complex(const struct node *x); /* if it is */
struct node *graph_fill(struct graph *g, enum dtype dtype, uint64_t bits, const struct shape *shape);
struct node *graph_fill_with(struct graph *g, enum dtype dtype, const void *element,
                             const struct shape *shape);
struct node *graph_number(struct graph *g, struct number number, struct reading as);
struct node *graph_whole(const struct node *like, int64_t value);             /* of its dtype and shape */
struct node *graph_extreme(struct graph *g, enum dtype dtype, bool greatest); /* an infinity, for floats */
struct node *graph_iota(struct graph *g, int64_t count);
struct node *graph_positions(struct graph *g, const struct shape *shape, int axis);
struct node *graph_map(enum formula formula, struct node *a, struct node *b, struct node *c);
struct node *graph_only_where(struct node *condition, struct node *x); /* else 0; with no condition, x */
struct node *graph_cast(struct node *x, enum dtype dtype);
struct node *graph_widen(struct node *x); /* to the dtype that it computes in */
struct node *graph_distinct_copy(struct node *x, bool per_request);
struct node *graph_check(struct node *value, struct node *holds, struct check check);
/* The view has the shape of the indices, and stride 0 where they choose. They are int64 and in range: from
 * 0 to below `extent`, or anywhere in the source if that is 0. */
struct node *graph_gather(const struct view *from, struct node *indices, int64_t step, int64_t extent);
struct node *graph_search(struct node *sorted, struct node *values);
struct node *graph_insert(struct node *buffer, const struct layout *at, struct node *piece);

/* view.c */
struct layout layout_dense(const struct shape *shape);
struct runs layout_runs(const struct shape *shape, const struct layout *layout);
int64_t runs_stride(const struct runs *runs, int64_t step);
struct view view_of(struct node *x);
struct node *view_node(const struct view *view);
bool view_is_dense(const struct view *view); /* row-major from its offset */
bool view_is_whole(const struct view *view); /* all of its source, in order */
void view_insert_axis(struct view *view, int axis, int64_t extent, int64_t stride);
void view_remove_axis(struct view *view, int axis);
/* Turns a view of some dense tensor into one of the source in which `inner` finds that tensor. False if no
 * strides say that. */
bool view_compose(struct view *outer, const struct view *inner);
struct node *view_broadcast(struct node *x, const struct shape *shape);
struct node *view_reshape(struct node *x, const struct shape *shape); /* copies if it must */
struct node *view_flatten(struct node *x);
struct node *view_around(struct node *x, int axis); /* as [all before it, the axis, all after it] */
struct node *view_permute(struct node *x, const int *axes);
struct node *view_move_axis(struct node *x, int from, int to);
struct node *view_slice(struct node *x, int axis, int64_t start, int64_t count, int64_t step);
struct node *view_flip(struct node *x, int axis);
struct node *view_dense(struct node *x, bool per_request); /* copies if it must */
/* Reads `source` as x reads its own, which has as many elements. It copies if it must. */
struct node *view_with_source(struct node *x, struct node *source);

/* Where channels_to_last puts an axis. */
static inline int channels_last_axis(int axis, int64_t rank) {
    return axis == 1 ? (int)rank - 1 : axis - (axis > 1);
}

/* channels.c */
bool channels_lie_last(struct inputs inputs);  /* of any of these */
struct node *channels_to_last(struct node *x); /* from axis 1 */
struct node *channels_to_first(struct node *x);
/* As graph_add for an elementwise node, but in the order of an input whose channels lie last. */
struct node *channels_add(struct graph *g, struct node_identity is, struct inputs inputs);
unsigned channels_last_axes(unsigned axes, int64_t rank); /* a bit for each */

/* primitives.c */
/* `axes` has a bit for each reduced axis; they stay, with extent 1. The dtype is not a half type. */
struct node *graph_reduce(enum formula formula, struct node *x, unsigned axes);
struct node *graph_concat(struct node *const *pieces, int count, int axis);
/* These work along the last axis. */
struct node *graph_sort_keys(struct node *x, bool descending);
/* The positions of the first k, up to MAX_STREAMED_TOP. Padding, if there is a count, comes last. */
struct node *graph_top(struct node *x, int64_t k, bool descending, struct node *count);
struct node *graph_last_in_order(struct graph *g, enum dtype dtype,
                                 bool descending); /* or equal to what is */
struct node *graph_take_along(struct node *x, struct node *indices, int axis);
