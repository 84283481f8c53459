/* What the passes from a graph to a plan share. */
#pragma once

#include "kernels/plan/plan.h"

enum {
    MAX_CUTS = KERNEL_RANK - 2,
    MAX_WEIGHT = 64, /* of a kernel; NVRTC's time grows much faster than that does */
};

/* The elements that a kernel covers, as [outer, extent, inner]. Its axes begin at the cuts, which are
 * positions in row-major order, ascending, each a multiple of the one before. */
struct space {
    int64_t count, extent, inner;
    int64_t cuts[MAX_CUTS];
    int cut_count;
    bool phased;   /* elements use their row's reductions */
    int64_t chunk; /* if not 0, its reductions work in chunks, so nothing can follow them */
};

/* The nodes of one step. */
struct group {
    VECTOR(struct node *) members; /* from the root back */
    struct space space;
    int weight;
    int position; /* steps run in this order: the id of the node that the group began with */
    struct group *merged_into;
};

struct use {
    struct use *next;
    struct group *group;
    struct node *through; /* the node itself, or a view of it */
    bool in_memory;
};

struct node_notes {
    struct use *uses;
    int64_t row_extent;  /* of the row reduction that it follows from, element by element, or 0 */
    struct node *origin; /* the one large tensor that it can be computed from again, or NULL */
    int cost;            /* of doing so, or -1 if that is no bargain */
    bool is_result;
    struct group *writer; /* the step that puts it in memory, or NULL */
    int buffer;           /* or -1 */
    int check_rank;
};

struct planner {
    struct trace *t;
    struct plan *plan;
    const struct speed *speed;
    bool unfused;
    struct node_notes *notes;      /* by node id */
    VECTOR(struct group *) groups; /* from the last step back */
    int faults[2];                 /* the shared and the per-request buffer */
    struct lowering *lowering;     /* whose arrays serve one kernel after another */
    double usual_seconds;          /* of the steps so far */
};

static inline bool node_is_leaf(const struct node *node) {
    return node->is.kind <= NODE_LITERAL;
}

static inline bool node_is_free(const struct node *node) {
    return node->is.kind == NODE_CONSTANT || node->is.kind == NODE_IOTA;
}

static inline bool node_is_call(const struct node *node) {
    return node->is.kind == NODE_CALL;
}

static inline bool node_is_elementwise(const struct node *node) {
    return node->is.kind >= NODE_MAP && node->is.kind <= NODE_SEARCH;
}

static inline bool node_is_chunked(const struct node *node) {
    return node->is.kind == NODE_TOP || (node->is.kind == NODE_REDUCE && node->is.chunk < node->is.extent);
}

/* Whether a kernel can hold its value without writing it. */
static inline bool node_is_computed(const struct node *node) {
    return node_is_elementwise(node) || node->is.kind == NODE_SCAN ||
           (node->is.kind == NODE_REDUCE && !node_is_chunked(node));
}

static inline int node_weight(const struct node *node) {
    return node->is.kind == NODE_MAP    ? GREATER(formula_cost(node->is.formula, node->in[0]->is.dtype), 1)
           : node->is.kind == NODE_CAST ? 1
                                        : 2;
}

static inline bool node_reads_whole(struct node *input) {
    if (input->is.kind != NODE_VIEW) return true;
    struct view view = view_of(input);
    return view_is_whole(&view);
}

/* Whether it is an insertion into a concatenation. Those never overlap, so their order is free. */
static inline bool node_is_piece(const struct node *node) {
    return node->is.kind == NODE_INSERT && node->is.index;
}

/* Whether a node needs that input in memory, rather than element by element. */
static inline bool node_reads_memory(const struct node *node, int input) {
    enum node_kind kind = node->is.kind;
    return node_is_call(node) ||
           (!input && (kind == NODE_GATHER || kind == NODE_SEARCH || kind == NODE_INSERT));
}

/* space.c: each returns false, and leaves the space unusable, if its axes cannot be made to fit. */
bool space_add_cut(struct space *space, int64_t cut);
bool space_add_accesses(struct space *space, const struct node *node); /* that its reads and writes need */
bool space_add_reduced_axis(struct space *space, int64_t extent,
                            int64_t inner);                                /* to what are now its rows */
bool space_add_scanned_axis(struct space *space, const struct node *scan); /* among its elements */
/* Whether a use could take a value straight from a member, which follows from reducing rows of that extent.
 */
bool space_can_inline(struct space *space, const struct use *use, int64_t row_extent);

/* reindex.c: changes the graph and the results' nodes, so it comes first. */
void planner_reindex(struct planner *p);

/* fuse.c: fills in the groups and each node's writer. */
void planner_fuse(struct planner *p);

/* merge.c: makes one group of several. */
void planner_merge(struct planner *p);

/* buffers.c: results come before fusion, since they may need copies, and the other buffers after it. */
void planner_add_results(struct planner *p);
void planner_add_buffers(struct planner *p);
int planner_add_buffer(struct planner *p, enum region region, bool per_request, size_t bytes, size_t offset);

/* Until the plan is built, its arrays are in the trace's arena. This copies one to the plan's own. */
void *planner_keep(struct planner *p, const void *items, size_t bytes);
#define PLANNER_KEEP(p, items, count) planner_keep(p, items, (size_t)(count) * sizeof *(items))

/* lower.c: every node that the group reads or writes has its buffer. The arrays last until the next call. */
struct kernel planner_lower(struct planner *p, const struct group *group);

/* steps.c: a step for each group. */
void planner_add_steps(struct planner *p);

/* assign.c */
void planner_assign_buffers(struct planner *p);

/* remarks.c: adds what fusion shows to cost time. */
void planner_remark(struct planner *p);
