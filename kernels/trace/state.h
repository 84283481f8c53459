/* What a trace holds: the values that expressions evaluate to, and what is left for the planner. */
#pragma once

#include "kernels/routines/routines.h"
#include "kernels/trace/catalogue.h"
#include "kernels/trace/latitude.h"
#include "kernels/trace/program.h"

enum value_kind {
    VALUE_UNSET,
    VALUE_NONE,
    VALUE_ELLIPSIS,
    VALUE_STRING,
    VALUE_SLICE, /* a list of three */
    VALUE_PREFIX,
    VALUE_OBJECT, /* a list with a form */
    VALUE_SCALAR, /* untyped */
    VALUE_DATA,   /* untyped data of the request */
    VALUE_LIST,
    VALUE_TENSOR,
};

/* Whether the plan depends on a value of the request, and where it first did. */
struct pin {
    bool is_set;
    struct location at;
    const char *op;   /* or NULL */
    bool is_inherent; /* the length is that of something fixed, such as a weight */
};

/* An operand or a cell, as it has been read in some way. */
struct reading_node {
    struct reading_node *next;
    struct reading as;
    struct node *node;
};

struct scalar {
    struct number number; /* in the request that is being planned */
    int cell;             /* that computes it for each request, or -1 if it is the same for all */
    bool varies, is_guarded;
    bool is_from_loop; /* so it may be another in the next round */
    bool is_shared;    /* it follows from tensors that a whole batch reads */
    struct pin pinned;
    struct scalar *same; /* an earlier one that a guard has found equal, or NULL */
    struct reading_node *readings;
    struct node *counts[2]; /* as the count of an axis: shared, and per request */
};

struct extent {
    int64_t capacity;
    struct scalar *length; /* NULL if it is the capacity */
};

#define ALL_AXES (~0U)

struct extents {
    int rank;
    struct extent axis[MAX_RANK];
};

struct prefix {
    int scope;
    const char *name;
};

struct value {
    enum value_kind kind;
    union {
        const char *text;
        struct scalar *scalar;
        const struct prefix *prefix;
        int operand;
        struct list *list;
        struct node *node; /* read it with value_tensor */
    };
    const struct compaction
        *uncounted; /* if set, axis 0 has space for the worst case, of which only a count is real */
    const struct extents *padded; /* NULL for a tensor whose node has its true shape */
    const struct append *append;  /* if it is a stored tensor, perhaps with rows after it */
};

struct description {
    struct tensor_type type; /* DT_NONE if untyped */
    enum number_kind kind;
};

enum object_form {
    FORM_NONE,
    FORM_RANGE,
    FORM_ZIP,
    FORM_ENUMERATE,
    FORM_FUNCTION, /* its defaults */
    FORM_STARRED,
    FORM_GATHERING,
    FORM_LOOP,
};

struct list {
    struct value *items;
    int count, capacity, depth;
    enum object_form form;
    int term; /* where a function or a loop begins */
    struct loop_notes *notes;
    bool is_tuple, is_shape;
    const struct op *from; /* the op whose outputs these are */
    bool described, literal;
    struct description description;
    bool has_padding;
    const struct extents *padded; /* then, once it is described */
    struct node *tensor;          /* as it was last read */
    struct reading read_as;
};

/* A stored program may be a whole model, and so may have more in proportion to its text. */
enum { MAX_OPERATIONS = 100000, OPERATIONS_PER_TERM = 10, MAX_STORED_OPERATIONS = 2000000 };
enum { MOST_PINNED = 2 * MAX_RANK }; /* numbers of one operand that a plan can depend on */

/* An inline operand, a cell or a place, in one dtype that kernels read it in. */
struct slot {
    int operand, cell; /* or -1 */
    struct reading as;
    struct shape shape; /* with any padding */
    struct place place;
    struct location at;
    int buffer;
};

/* A mask, packed. Its count sets a shape, and is known only once the device has got that far. */
struct compaction {
    struct node *mask, *words, *ends, *count;
    int64_t known; /* or -1 */
};

/* What a piece may have to find out: a mask's count, or else a value. A yield has neither. */
struct question {
    const struct compaction *mask;
    struct value value;
};

/* Where the next piece gets an operand from. */
struct carry {
    enum { CARRY_OPERAND, CARRY_RESULT, CARRY_CELL } from;
    int index;
};

struct yielded {
    const char *name;
    int carry;
};

/* How a piece that is not the last ends. */
struct cut {
    bool is_made;
    const char *state; /* of a checkpoint; NULL for a question */
    size_t state_bytes;
    VECTOR(struct carry) carries; /* the operands that follow the program's own */
    int lasting;                  /* the others are only for the yields */
    VECTOR(int) dropped;          /* the program's operands that are not read again */
    VECTOR(int) answers;          /* for each new question: the result with a mask's count, or -1 */
    VECTOR(struct yielded) yields;
};

struct checkpoint {
    const char *state;
    int carried;
};

/* A trace that is only to be looked at makes no cut but for masks. It guesses instead. */
struct survey {
    bool truth;     /* of a tensor's condition, unless that is a while's */
    int64_t number; /* of any other value of a tensor */
    int rounds;     /* of a long loop */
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

/* Gives what some slices of a tensor become, from what they were. */
typedef struct node *slices_rule(struct trace *t, struct node *slices, const void *context);

/* A change of the slices of x at some indices, which run through `span` axes from `axis` on. */
struct scattered {
    struct node *result, *x, *indices;
    int axis, span;
    bool is_ascending;
    enum scattering how;
    struct node *values; /* or NULL if a rule gives them */
    slices_rule *rule;
    const void *context;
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
    struct value value;
    struct tensor_type type; /* with any padding */
    int lengths[MAX_RANK];   /* the cell of each padded axis, or -1 */
    struct node *node;       /* what the reply shows, with the real elements first; or NULL */
    struct node *count;      /* how much of axis 0 is real, or NULL */

    int kept;           /* its place among the results that stay on the device, or -1 */
    int store;          /* the program's that it is for, or -1 */
    int extends;        /* the operand whose bytes it begins with, or -1 */
    struct node *keeps; /* its elements, or the deposit that writes them; NULL if there is nothing to write */
    bool is_deposited;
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
    bool batches_stores; /* its own tensors are marked, so it may batch although it stores */
    bool is_lone;        /* what other requests have brought must not change how it is computed */
    bool is_exact;       /* nothing may be padded */
    bool is_stored;      /* the program is or calls a stored one, which may be a whole model */
    const struct checkpoint *checkpoint; /* to go on from, or NULL */
    const struct survey *survey;         /* or NULL */
};

/* The program's, and those that a checkpoint has carried. */
static inline int trace_operand_count(const struct trace_request *request) {
    return program_operand_count(request->program) + (request->checkpoint ? request->checkpoint->carried : 0);
}

/* With what answers have brought. */
static inline int trace_operand_total(const struct trace_request *request) {
    return trace_operand_count(request) + request->resolved.operands;
}

struct trace {
    struct graph graph;
    const struct trace_request *request;
    struct latitude *latitude;
    bool batchable, has_grad;
    enum dtype default_float; /* of the program or the op that is running */
    int operand_count;
    /* For each operand. */
    struct value *operands; /* unset until it is read */
    unsigned char *marks;   /* see severance.c */
    struct pin *pinned;
    struct shape *capacities;
    struct reading_node **readings;
    const struct append **appends; /* the longest so far */

    VECTOR(struct shortcut) shortcuts;
    VECTOR(struct cell) cells;
    VECTOR(struct scalar *) scalars; /* for each cell */
    struct table known_cells;
    VECTOR(int) guards; /* cells */
    VECTOR(struct slot) slots;
    VECTOR(const void *) literals;
    VECTOR(struct question) questions;
    int next_answer; /* an operand */
    VECTOR(struct traced_result) results;
    int kept_count;
    VECTOR(struct node *) effects; /* that must be computed, although nothing reads them */
    VECTOR(struct scattered) scatters;
    VECTOR(struct patch) patches;
    VECTOR(struct value) stack;
    size_t literal_bytes;
    struct table members, prefixes;
    int operations, terms, grads; /* so far */
    int loops;                    /* that are running */
    bool has_unrolled, has_unrolled_freely, has_guessed;
    struct cut cut; /* once it is made, the results are not the program's, but what its next piece needs */
};

/* The nodes that the results and effects consist of, numbered up to trace_root_count. Some are NULL. */
static inline int trace_root_count(const struct trace *t) {
    return 3 * t->results.count + t->effects.count;
}

static inline struct node **trace_root(const struct trace *t, int index) {
    if (index >= 3 * t->results.count) return &t->effects.items[index - 3 * t->results.count];
    struct traced_result *result = &t->results.items[index / 3];
    return index % 3 == 0 ? &result->keeps : index % 3 == 1 ? &result->node : &result->count;
}

#define trace_fail(t, ...) attempt_fail(&(t)->graph.attempt, __VA_ARGS__)
#define TRACE_ARRAY(t, count, type) GRAPH_ARRAY(&(t)->graph, count, type)
#define TRACE_PUSH(t, vector, ...) VECTOR_PUSH(&(t)->graph.attempt, vector, __VA_ARGS__)

/* cuts.c: ends the trace with a piece that counts the masks seen so far. It starts again once they are known.
 */
noreturn void trace_await_counts(struct trace *t);

/* Revises the latitude, if it has any left. */
void trace_without_padding(struct trace *t);

struct node *trace_slot(struct trace *t, struct slot slot, bool per_request);
