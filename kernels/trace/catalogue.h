/* The op table. Elementwise ops are the rows of formulas.h. Any other op is a row in its group's file in
 * ops/, with a definition in the program language or, where shapes take logic, a function that builds its
 * nodes. */
#pragma once

#include "kernels/graph/routine.h"
#include "proto/names.h"
#include "proto/syntax.h"

struct op;
struct trace;
struct value;

/* Calls an op's builder on arguments of which some are padded, as extents.h describes. */
typedef struct value padding_rule(struct trace *t, const struct op *op, struct value *args);

#define PARAMETER_TYPES(X) /* id, annotation in a signature, name in /v1/ops */ \
    X(TENSOR, "", "tensor")                                                     \
    X(FLOAT, "float", "tensor")                                                 \
    X(INEXACT, "inexact", "tensor")                                             \
    X(TENSORS, "tensors", "list of tensors")                                    \
    X(NUMBER, "number", "number")                                               \
    X(NUMBER_OR_WORD, "number_or_word", "number or string")                     \
    X(INT, "int", "integer")                                                    \
    X(WHOLE, "whole", "integer") /* it stays data, if it varies */              \
    X(INTS, "ints", "list of integers")                                         \
    X(PAIRS, "pairs", "list of integers or pairs")                              \
    X(FLAG, "flag", "boolean")                                                  \
    X(DTYPE, "dtype", "dtype")                                                  \
    X(WORD, "word", "string")
#define AS_PARAMETER_ID(id, ...) PARAMETER_##id,
enum parameter_type { PARAMETER_TYPES(AS_PARAMETER_ID) PARAMETER_TYPE_COUNT };

struct op_row {
    const char *name;
    /* As in Python. The `float` operands are promoted to one float dtype and widened to at least float32,
     * and the result is rounded back to that dtype, or with `like_first` to the first operand's. Those marked
     * `inexact` may also be complex, and so may the result. */
    const char *signature;
    const char *summary;
    const char *example; /* a request body */
    const char *definition;
    /* Its arguments are in the signature's order, and checked against the annotations. */
    struct value (*build)(struct trace *t, const struct value *args);
    padding_rule *padded; /* a builder without one ties its arguments' lengths */
    const char *outputs;  /* their names, if there are several */
    bool is_numbered;     /* it has any number of them, which go on as the first two do */
    bool like_first;
    bool keeps_integers; /* an integer first operand reaches it as it is, though it is marked `float` */
    /* For a reduction whose definition grad should not follow: the op that gives the first operand's
     * gradient. It takes the result's gradient, with the reduced axes kept, and then the same arguments. */
    const char *gradient;
    /* The same for any op whose tensors come first and have no padding: the op that gives a list of all their
     * gradients. It takes the result's gradient, the result, and then the same arguments. */
    const char *derivative;
};

#define NUMBERED_OUTPUTS .outputs = "result.0, result.1", .is_numbered = true
#define NUMBERED_PREFIX "result."

struct parameter {
    const char *name;
    enum parameter_type type;
    const char *fallback; /* the default as the signature spells it, or NULL if the parameter is required */
    bool named_only;
    bool is_variadic; /* it takes all further arguments that have no name */
};

struct op {
    struct table_entry entry;
    struct op_row row;
    const char *group;
    enum formula formula; /* F_COUNT unless it is elementwise */
    const struct routine *routine;
    struct parameter *parameters;
    const char **outputs;
    int parameter_count, output_count;
    struct syntax syntax; /* of the definition, or of a formula's derivative */
};

/* These parse rows into the catalogue, which is immutable once anything else here is called. The formulas
 * come first. A group's rows end with one that has no name. */
bool catalogue_add_formulas(struct error *err);
bool catalogue_add_group(const char *title, const struct op_row *rows, struct error *err);
bool catalogue_add_routine(const struct routine *routine, struct error *err);

/* All ops, the internal ones too, in the order in which they were added. So a formula's id finds its op. */
int catalogue_count(void);
const struct op *catalogue_op(int index);

const struct op *catalogue_routine(const struct routine *routine);
const struct op *catalogue_find(const char *name);

/* Finds what clients may call. The error suggests the nearest name. */
const struct op *catalogue_find_public(const char *name, enum error_code code, struct error *err);

static inline bool op_is_public(const struct op *op) {
    return op->row.name[0] != '_';
}

const char *parameter_type_name(enum parameter_type type);
