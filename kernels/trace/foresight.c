/* An element of a small tensor that was made from extents, literals and a request's own numbers, worked out
 * as a scalar. So a shape may be computed with tensors, and still neither stops the program nor pins a
 * length.
 *
 * Guards keep the numbers where the host's arithmetic agrees with the device's. */
#include "kernels/trace/trace.h"

enum { MOST_VISITS = 1000 };

#define UNKNOWN ((struct value){0})

struct path_taken { /* from the node that is asked about */
    bool computes, reduces;
};

/* Shape arithmetic reads a value many times, so each answer is remembered. */
struct visit {
    const struct node *node;
    int64_t asked; /* an element, or a path as a negative number */
    struct value answer;
};

struct foresight {
    struct trace *t;
    struct visit visits[MOST_VISITS];
    int count;
};

static struct visit *earlier_visit(struct foresight *f, const struct node *node, int64_t asked) {
    for (struct visit *visit = f->visits + f->count; visit-- > f->visits;)
        if (visit->node == node && visit->asked == asked) return visit;
    return NULL;
}

static struct visit *new_visit(struct foresight *f, const struct node *node, int64_t asked) {
    if (f->count == MOST_VISITS) return NULL;
    f->visits[f->count] = (struct visit){node, asked};
    return &f->visits[f->count++];
}

static bool suits_host(enum formula formula, enum dtype dtype) {
    if (dtype != DT_BOOL && dtype != DT_I32 && dtype != DT_I64 && dtype != DT_F32 && dtype != DT_F64)
        return false;
    switch (formula) {
    case F_ADD:
    case F_SUBTRACT:
    case F_MULTIPLY:
    case F_NEGATIVE:
    case F_ABS:
    case F_MINIMUM:
    case F_MAXIMUM: return dtype != DT_BOOL;
    case F_FLOOR_DIVIDE:
    case F_REMAINDER:
    case F_FROM_END: return dtype == DT_I32 || dtype == DT_I64;
    case F_SQRT:
    case F_POW: return dtype_is_float(dtype);
    case F_DIVIDE:
    case F_TRUNC:
    case F_ROUND:
    case F_FLOOR:
    case F_CEIL:
    case F_COPY:
    case F_WHERE:
    case F_IN_RANGE:
    case F_NOT_EQUAL:
    case F_LOGICAL_NOT:
    case F_LOGICAL_AND:
    case F_LOGICAL_OR: return true;
    default: return formula_relations(formula);
    }
}

static bool is_on_host(const struct trace *t, const struct slot *slot, struct path_taken path) {
    if (slot->operand < 0) return slot->cell >= 0 && !slot->as.end;
    const struct tensor_type *type = &t->request->operands[slot->operand].type;
    return type->dtype != DT_NONE && type->shape.rank < 2 &&
           shape_count(&slot->shape) <= MOST_READ_ELEMENTS && !path.reduces &&
           !(path.computes && dtype_is_float(type->dtype));
}

/* Looks before any guard is added. What a reduction reads must not depend on the padding, since the pieces of
 * a program have to agree on where it stops. */
static bool is_foreseeable(struct foresight *f, const struct node *x, struct path_taken path) {
    int64_t asked = -1 - path.computes - 2 * path.reduces;
    if (earlier_visit(f, x, asked)) return true; /* a refusal would have ended the search */
    if (!new_visit(f, x, asked) || dtype_is_complex(x->is.dtype)) return false;
    switch (x->is.kind) {
    case NODE_CONSTANT:
    case NODE_LITERAL:
    case NODE_BLANK: return true;
    case NODE_IOTA: return !path.reduces;
    case NODE_INPUT: return is_on_host(f->t, &f->t->slots.items[x->is.index], path);
    case NODE_REDUCE:
        if (x->is.extent > MAX_RANK || x->is.chunk != x->is.extent || dtype_is_float(x->is.dtype))
            return false;
        path.reduces = true;
        __attribute__((fallthrough));
    case NODE_MAP:
    case NODE_CAST:
        if (!suits_host(x->is.kind == NODE_CAST ? F_COPY : x->is.formula, x->is.dtype)) return false;
        path.computes = true;
        break;
    case NODE_VIEW:
    case NODE_CHECK:
    case NODE_GATHER:
    case NODE_INSERT: break;
    default: return false;
    }
    for (int i = 0; i < x->input_count; i++)
        if (!is_foreseeable(f, x->in[i], path)) return false;
    return true;
}

static int64_t offset_of(const struct shape *shape, const struct layout *layout, int64_t at) {
    int64_t offset = layout->offset;
    for (int64_t axis = shape->rank; axis--; at /= shape->dim[axis])
        offset += at % shape->dim[axis] * layout->stride[axis];
    return offset;
}

static bool is_within(struct trace *t, struct value scalar, int bits) {
    return scalar_decide(t, scalar, F_LESS, value_from_int(t, (int64_t)1 << bits)) &&
           scalar_decide(t, scalar, F_GREATER, value_from_int(t, -((int64_t)1 << bits)));
}

static struct value as_dtype(struct trace *t, struct value scalar, enum dtype dtype) {
    enum number_kind kind = scalar.kind ? scalar.scalar->number.kind : NUMBER_BOOL;
    if (!scalar.kind || (dtype == DT_BOOL && kind == NUMBER_BOOL)) return scalar;
    if (dtype == DT_BOOL)
        return scalar_apply(t, F_NOT_EQUAL, (struct value[]){scalar, value_from_int(t, 0)}, 2);
    if (dtype == DT_F64) return is_within(t, scalar, 53) ? scalar_convert(t, scalar, NUMBER_REAL) : UNKNOWN;
    if (dtype == DT_F32) return scalar_as_single(t, scalar);
    if (dtype != DT_I32 && dtype != DT_I64) return UNKNOWN;
    return is_within(t, scalar, dtype == DT_I32 ? 31 : 62) ? scalar_convert(t, scalar, NUMBER_WHOLE)
                                                           : UNKNOWN;
}

static struct value apply(struct trace *t, enum formula formula, const struct value *args, int count) {
    bool is_whole = count == 2, is_test = formula_relations(formula) || formula == F_NOT_EQUAL;
    for (int i = 0; i < count; i++) {
        if (!args[i].kind || (!is_test && !is_within(t, args[i], 31))) return UNKNOWN;
        is_whole &= args[i].scalar->number.kind == NUMBER_WHOLE;
    }
    bool divides = formula == F_DIVIDE || formula == F_FLOOR_DIVIDE || formula == F_REMAINDER;
    if (divides && scalar_decide(t, args[1], F_EQUAL, value_from_int(t, 0))) return UNKNOWN;
    return is_whole ? scalar_combine(t, formula, args[0], args[1]) : scalar_apply(t, formula, args, count);
}

static struct value element(struct foresight *f, const struct node *x, int64_t at);

static struct value mapped(struct foresight *f, const struct node *x, int64_t at) {
    struct trace *t = f->t;
    struct value args[FORMULA_ARITY] = {element(f, x->in[0], at)};
    if (!args->kind || x->is.formula == F_COPY) return *args;
    if (x->is.formula == F_WHERE) return element(f, x->in[scalar_guard(t, *args) ? 1 : 2], at);
    for (int i = 1; i < x->input_count; i++) args[i] = element(f, x->in[i], at);
    return as_dtype(t, apply(t, x->is.formula, args, (int)x->input_count), x->is.dtype);
}

static struct value reduced(struct foresight *f, const struct node *x, int64_t at) {
    struct trace *t = f->t;
    int64_t first = at / x->is.inner * x->is.extent * x->is.inner + at % x->is.inner;
    struct value pair[2] = {as_dtype(t, element(f, x->in[0], first), x->is.dtype)};
    for (int64_t i = 1; i < x->is.extent; i++) {
        pair[1] = element(f, x->in[0], first + i * x->is.inner);
        pair[0] = as_dtype(t, apply(t, x->is.formula, pair, 2), x->is.dtype);
    }
    return *pair;
}

static struct value inserted(struct foresight *f, const struct node *x, int64_t at) {
    const struct node *piece = x->in[1];
    if (node_count(piece) > MOST_READ_ELEMENTS) return UNKNOWN;
    for (int64_t i = 0; i < node_count(piece); i++)
        if (offset_of(&piece->is.shape, &x->is.layout, i) == at) return element(f, piece, i);
    return element(f, x->in[0], at);
}

static struct value given(struct trace *t, const struct slot *slot, int64_t at) {
    if (slot->operand < 0)
        return as_dtype(t, (struct value){VALUE_SCALAR, .scalar = t->scalars.items[slot->cell]},
                        slot->as.dtype);
    return scalar_of_operand(t, (struct cell){CELL_ELEMENT, slot->operand, (int)at},
                             t->latitude->grain != GRAIN_EXACT);
}

static struct value loaded(struct trace *t, enum dtype dtype, const void *elements, int64_t at) {
    struct number number = number_load(dtype, (const char *)elements + (size_t)at * dtype_size(dtype));
    return value_from_number(t, dtype == DT_BOOL ? number_from_bool(number.whole) : number);
}

static struct value worked_out(struct foresight *f, const struct node *x, int64_t at) {
    struct trace *t = f->t;
    struct value other =
        x->is.kind == NODE_CHECK || x->is.kind == NODE_GATHER ? element(f, x->in[1], at) : UNKNOWN;
    switch (x->is.kind) {
    case NODE_CONSTANT: return loaded(t, x->is.dtype, &x->is.bits, 0);
    case NODE_LITERAL: return loaded(t, x->is.dtype, t->literals.items[x->is.index], at);
    case NODE_IOTA: return value_from_int(t, at);
    case NODE_INPUT: return given(t, &t->slots.items[x->is.index], at);
    case NODE_VIEW: return element(f, x->in[0], offset_of(&x->is.shape, &x->is.layout, at));
    case NODE_MAP: return mapped(f, x, at);
    case NODE_CAST: return as_dtype(t, element(f, x->in[0], at), x->is.dtype);
    case NODE_REDUCE: return reduced(f, x, at);
    case NODE_INSERT: return inserted(f, x, at);
    case NODE_CHECK: return other.kind && scalar_guard(t, other) ? element(f, x->in[0], at) : UNKNOWN;
    case NODE_GATHER: /* an index that varies would need a plan for each of its values */
        if (!other.kind || other.scalar->cell >= 0) return UNKNOWN;
        at = offset_of(&x->is.shape, &x->is.layout, at) + arg_int(other) * x->is.step;
        return element(f, x->in[0], at);
    default: return UNKNOWN;
    }
}

static struct value element(struct foresight *f, const struct node *x, int64_t at) {
    if (at < 0 || at >= node_count(x)) return UNKNOWN;
    struct visit *visit = earlier_visit(f, x, at);
    if (!visit && (visit = new_visit(f, x, at))) visit->answer = worked_out(f, x, at);
    return visit ? visit->answer : UNKNOWN;
}

struct value trace_foresee(struct trace *t, const struct node *x) {
    struct foresight f; /* too large to clear for each extent of a model */
    f.t = t;
    f.count = 0;
    bool may_be_known = is_foreseeable(&f, x, (struct path_taken){0});
    t->operations += f.count / 32;
    f.count = 0;
    struct value scalar = may_be_known ? element(&f, x, 0) : UNKNOWN;
    t->operations += f.count / 32;
    return scalar;
}
