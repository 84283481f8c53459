/* What the parts of the translator share. Each function here unwinds the attempt on a bad model. */
#pragma once

#include "proto/onnx/model.h"
#include "proto/onnx/rows.h"
#include "proto/table.h"

#include <string.h>

#define LARGEST_HALF 65504.0

/* What a name in the file stands for. */
struct binding {
    const char *spelling;         /* an expression */
    struct onnx_tensor *constant; /* or this */
    bool is_weight;               /* an initializer */
    bool is_from_shapes;          /* computed from extents and constants alone */
    bool is_from_squares;         /* computed from squares and constants alone */
    bool has_own_floats;          /* it may hold floats, which `as` has then left alone */
    const struct frame *frame;    /* from which it is seen */
};

struct name {
    struct table_entry entry;
    struct binding binding;
    int depth;         /* of the graph that bound it */
    int copies;        /* of it that were made to keep variables apart */
    bool is_taken;     /* by a variable, a definition or a weight */
    bool is_interface; /* an input or an output, and so kept for the main graph's value of that name */
    bool is_initializer, is_returned; /* of the main graph */
};

struct shadowed {
    struct name *name;
    struct binding binding;
    int depth;
};

/* The main graph, or a call of one of the model's functions. */
struct frame {
    const struct frame *caller;
    const struct onnx_function *function;
    const struct onnx_node *call;
    int64_t opset;
};

struct translation {
    struct attempt attempt;
    struct onnx_model *model;
    enum dtype as;
    onnx_rows rows;
    struct table names, functions;
    VECTOR(struct shadowed) shadowed;
    const struct frame *frame;
    int depth, indent, nodes;
    bool keeps_precision; /* the node that is being written does, whatever `as` says */
    struct text body;
};

#define TRANSLATION_ARRAY(t, count, type) \
    ((type *)attempt_array(&(t)->attempt, (size_t)(count), sizeof(type)))
#define refuse_broken(t, ...) attempt_fail(&(t)->attempt, ERR_INVALID_REQUEST, __VA_ARGS__)
#define refuse_lacking(t, ...) attempt_fail(&(t)->attempt, ERR_UNSUPPORTED, __VA_ARGS__)

static inline bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, names[i])) return true;
    return false;
}

/* scopes.c */
struct name *scope_name(struct translation *t, const char *text);
const char *scope_variable(struct translation *t, const char *wanted); /* a new one, named like that */
void scope_bind(struct translation *t, const char *text, struct binding binding);
const char *scope_define(struct translation *t, const char *text,
                         struct binding binding); /* to a new variable */
struct binding scope_find(struct translation *t, const char *text);
int scope_enter(struct translation *t);
void scope_leave(struct translation *t, int entered);

/* spelling.c */
const char *spell(struct translation *t, const char *format, ...) PRINTF_LIKE(2);
const char *spell_name(struct translation *t, const char *name);
const char *spell_real(struct translation *t, float number);
const char *spell_items(struct translation *t, const char *const *items, int count); /* with commas */
const char *spell_binding(struct translation *t, struct binding binding);
const char *spell_setting(struct translation *t, struct binding binding); /* a constant as bare numbers */
const char *spell_value(struct translation *t, const char *name);         /* None for an empty name */
const char *spell_helper(struct translation *t, const char *name);
enum dtype spell_dtype(struct translation *t, int64_t data_type); /* after `as` */
void write_line(struct translation *t, const char *format, ...) PRINTF_LIKE(2);

/* precision.c */
struct binding precision_of_result(struct translation *t, const struct onnx_node *node);

/* nodes.c */
const struct onnx_attribute *node_attribute(struct translation *t, const struct onnx_node *node,
                                            const char *name, enum onnx_attribute_kind kind); /* or NULL */
void node_translate(struct translation *t, const struct onnx_node *node);

/* flow.c */
void flow_graph(struct translation *t, const struct onnx_graph *graph); /* whose inputs are bound */
bool flow_knows(const char *op);
bool flow_translate(struct translation *t, const struct onnx_node *node); /* false for any other op */

/* functions.c */
int64_t functions_opset(struct translation *t, const struct onnx_opset *opsets, int count);
struct onnx_row *functions_row(struct translation *t, const struct onnx_node *node,
                               int64_t opset);   /* or NULL */
void functions_check_ops(struct translation *t); /* lists all that the model lacks */
bool functions_translate(struct translation *t, const struct onnx_node *node); /* false if it calls none */
