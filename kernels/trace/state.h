/* What a trace holds: the values that expressions evaluate to, and what is left for the planner. */
#pragma once

#include "kernels/routines/routines.h"
#include "kernels/trace/catalogue.h"
#include "kernels/trace/operand.h"
#include "kernels/trace/program.h"

enum value_kind {
    VALUE_UNSET,
    VALUE_NONE,
    VALUE_ELLIPSIS,
    VALUE_STRING,
    VALUE_SLICE,  /* a list of three */
    VALUE_SCALAR, /* untyped */
    VALUE_DATA,   /* untyped data of the request */
    VALUE_LIST,
    VALUE_TENSOR,
};

struct scalar {
    struct number number; /* in the request that is being planned */
    int cell;             /* that computes it for each request, or -1 if it is the same for all */
};

struct value {
    enum value_kind kind;
    union {
        const char *text;
        const struct scalar *scalar;
        int operand;
        struct list *list;
        struct node *node; /* read it with value_tensor */
    };
    const struct compaction
        *uncounted; /* if set, axis 0 has space for the worst case, of which only a count is real */
};

struct description {
    struct tensor_type type; /* DT_NONE if untyped */
    enum number_kind kind;
};

struct list {
    struct value *items;
    int count, depth;
    bool is_tuple, is_shape;
    const struct op *from; /* the op whose outputs these are */
    bool described, literal;
    struct description description;
    struct node *tensor; /* as it was last read */
    struct reading read_as;
};

enum { MAX_OPERATIONS = 100000 };
enum { MOST_PINNED = 2 * MAX_RANK }; /* numbers of one operand that a plan can depend on */

/* Whether the plan depends on a value of the request, and where it first did. */
struct pin {
    bool is_set;
    struct location at;
};

/* One step of the arithmetic that each request's scalars go through on the host. */
struct cell {
    enum { CELL_CONSTANT, CELL_OPERAND, CELL_FORMULA } kind;
    struct number number;
    int operand;
    enum formula formula;
    int arguments[FORMULA_ARITY], count;
    struct location at;
    struct pin pinned;
};

/* An inline operand, or a cell, in one dtype that kernels read it in. */
struct slot {
    int operand, cell; /* one of them is -1 */
    struct reading as;
    struct location at;
    int buffer;
};

/* A mask, packed. Its count sets a shape, and is known only once the device has got that far. */
struct compaction {
    struct node *mask, *words, *ends, *count;
    int64_t known; /* or -1 */
};

/* An operand, read as the end of a range. */
struct end_reading {
    struct end_reading *next;
    struct reading as;
    struct node *node;
};

/* Gives x's gradient from that of a result that was computed from it. */
typedef struct node *gradient_rule(struct trace *t, struct node *x, struct node *gradient,
                                   const void *context);

/* A result whose gradient goes straight to one operand: by the op that its row names, or by a rule. */
struct shortcut {
    struct node *result;
    const struct op *op;
    const struct value *args;
    struct node *x;
    gradient_rule *rule;
    const void *context;
};

/* A call of trace_scatter. */
struct scattered {
    struct node *result, *x, *indices, *values;
    int axis;
    enum scattering how;
    struct location at;
};

/* A store that is an operand with some slices changed. In its place the plan keeps those slices, as [outer,
 * count, inner], and after all other results their indices, as a slice_change takes them. */
struct patch {
    int operand;
    int slices, indices; /* among the kept results */
    int line;
};

struct traced_result {
    const char *name;
    struct node *node;
    struct node *count; /* how much of axis 0 is real, or NULL */
    bool in_reply;
    int kept; /* its place among the results that stay on the device, or -1 */
};

struct trace_request {
    const struct program *program;
    const struct operand *operands;
    struct resolved_counts resolved;
    /* Offers the names that the program could have meant, beyond those that it mentions. May be NULL. */
    void (*offer_names)(void *context, struct hint *hint);
    void *context;
    struct meter *meter; /* pays for tracing and planning; may be NULL */
    bool takes_patches;
};

struct trace {
    struct graph graph;
    const struct trace_request *request;
    bool batchable;
    struct pin *pinned;                 /* for each operand */
    struct node *(*readings)[DT_COUNT]; /* for each operand and dtype */
    struct end_reading **end_readings;  /* for each operand */
    VECTOR(struct shortcut) shortcuts;
    VECTOR(struct cell) cells;
    VECTOR(struct slot) slots;
    VECTOR(const void *) literals;
    VECTOR(struct compaction *) compactions;
    VECTOR(struct traced_result) results;
    VECTOR(struct scattered) scatters;
    VECTOR(struct patch) patches;
    VECTOR(struct value) stack;
    size_t literal_bytes;
    int operations;
    bool is_cut; /* the results are not the program's, but what its next piece needs */
};

#define trace_fail(t, ...) attempt_fail(&(t)->graph.attempt, __VA_ARGS__)
#define TRACE_ARRAY(t, count, type) GRAPH_ARRAY(&(t)->graph, count, type)
#define TRACE_PUSH(t, vector, ...) VECTOR_PUSH(&(t)->graph.attempt, vector, __VA_ARGS__)

/* Ends the trace with a piece that counts the masks seen so far. It starts again once they are known. */
noreturn void trace_await_counts(struct trace *t);
