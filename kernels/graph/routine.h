/* A routine is work that fusion does not enter, such as a matrix product or a sort: a call of it is a step of
 * its own. Each is one row, in a file of kernels/routines/. A back end lists the ones that it implements, and
 * any other call is replaced by the routine's definition. */
#pragma once

#include "kernels/graph/graph.h"
#include "proto/text.h"

struct speed;

/* A tensor that a call reads or writes. */
struct argument {
    struct tensor_type type; /* DT_NONE for an input that was left out */
    struct layout layout;
    int64_t request_stride; /* the elements from one request's to the next, or 0 if a batch shares it */
    int buffer;             /* once it is planned, or -1 */
};

struct routine_call {
    const struct routine *routine;
    const struct shape *settings; /* each a list of whole numbers */
    struct argument *inputs, *outputs;
    int setting_count, input_count, output_count;
    bool per_request;
};

/* What one request's step moves and computes. */
struct work {
    double bytes;
    double shared_bytes; /* that a batch moves only once */
    double flops;        /* in matrix products, of the first input's dtype */
};

/* What flows back to a node from the loss. */
struct flow {
    struct node *gradient; /* 0 where the element is not used */
    struct node *used;     /* bools, or NULL if all are */
};

struct routine {
    const char *name; /* definitions call it as _name */
    /* As an op's. The tensors come first, and are the inputs; the integers and flags are the settings. */
    const char *signature;
    const char *outputs; /* their names, if there are several */
    /* Replaces any input that lies in a way that back ends cannot read. Without it, all are made dense, and
     * per request if one is. */
    void (*arrange)(struct node **inputs);
    void (*infer)(struct routine_call *call); /* sets the outputs' types */
    struct work (*cost)(const struct routine_call *call);
    /* Fills in the flows of the inputs that are wanted. An output that the loss does not reach has no
     * gradient. Without this rule, or if it fills in none, grad goes through the definition. */
    void (*derivative)(const struct node *call, const struct flow *outputs, const bool *wanted,
                       struct flow *inputs);
    const char *definition; /* in the program language; NULL if no call is left unimplemented */
    void (*summarise)(struct text *out, const struct routine_call *call); /* may be NULL */
    /* Refuses a call that is past a limit, once it is known that a result needs it. May be NULL. */
    bool (*is_allowed)(const struct routine_call *call, struct error *err);
    bool takes_complex; /* else routine_call refuses such inputs, and routine_try gives NULL */
    bool takes_empty;   /* as its first input, and then its outputs are zeros */
};

/* What tracing and planning know of a back end's way to run a routine. The back end's own row begins with it.
 */
struct implementation {
    const char *routine; /* by name, since the CUDA module is linked apart */
    bool (*supports)(const struct target *, const struct routine_call *); /* NULL: all calls */
    size_t (*workspace)(const struct target *,
                        const struct routine_call *); /* for each request; may be NULL */
    const char *(*missing)(const struct target *);    /* the library that it lacks, or NULL; may be NULL */
    /* For each request, where its flops are far from a matrix product's rate. May be NULL. */
    double (*seconds)(const struct routine_call *, const struct speed *);
};

struct target {
    const struct implementation *const *implementations; /* the best first, and NULL last */
    /* Of a GPU: */
    int architecture;      /* its compute capability, such as 90 */
    int processors;        /* its multiprocessors */
    size_t shared_bytes;   /* the most shared memory that a block may have */
    bool compiles_kernels; /* so a fused kernel is as quick as a loop that was written for the job */
};

static inline bool graph_compiles_kernels(const struct graph *g) {
    return g->target && g->target->compiles_kernels;
}

/* The settings of a call, as they are being passed. */
struct settings {
    const struct shape *items;
    int count;
};
#define SETTINGS(...) \
    ((struct settings){(struct shape[]){__VA_ARGS__}, COUNT(((struct shape[]){__VA_ARGS__}))})
#define NO_SETTINGS ((struct settings){0})

int routine_output_count(const struct routine *routine);

/* These return the outputs. If the target has no implementation for the call, the first gives NULL and the
 * second expands the definition. The third always expands it. */
struct node **routine_try(struct graph *g, const struct routine *routine, struct inputs inputs,
                          struct settings settings);
struct node **routine_call(struct graph *g, const struct routine *routine, struct inputs inputs,
                           struct settings settings);
struct node **routine_define(struct graph *g, const struct routine *routine, struct inputs inputs,
                             struct settings settings);

void routine_summarise(struct text *out, const struct routine_call *call);

static inline bool argument_is_given(const struct argument *argument) {
    return argument->type.dtype != DT_NONE;
}

static inline int64_t argument_count(const struct argument *argument) {
    return argument_is_given(argument) ? shape_count(&argument->type.shape) : 0;
}

static inline size_t argument_bytes(const struct argument *argument) {
    return argument_is_given(argument) ? tensor_type_bytes(&argument->type) : 0;
}

static inline bool argument_is_dense(const struct argument *argument) {
    const struct shape *shape = &argument->type.shape;
    bool dense = true;
    for (int axis = 0; axis < shape->rank; axis++)
        dense &= shape->dim[axis] == 1 ||
                 argument->layout.stride[axis] == shape_product(shape, axis + 1, shape->rank);
    return dense;
}

static inline int64_t argument_row_length(const struct argument *argument) {
    return argument->type.shape.dim[argument->type.shape.rank - 1];
}
