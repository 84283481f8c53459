#include "kernels/trace/value.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#define MAX_LITERAL_BYTES (16 * MIB) /* lists of lists can name far more numbers than the text holds */

struct value value_from_items(struct trace *t, const struct value *items, int count) {
    struct list *list = TRACE_ARRAY(t, 1, struct list);
    *list = (struct list){TRACE_ARRAY(t, count, struct value), count, .depth = 1};
    for (int i = 0; i < count; i++) {
        list->items[i] = items[i];
        list->has_padding |= value_is_padded(items[i]);
        if (items[i].kind == VALUE_LIST || items[i].kind == VALUE_OBJECT)
            list->depth = GREATER(list->depth, items[i].list->depth + 1);
    }
    if (list->depth > MAX_RANK + 1)
        trace_fail(t, ERR_ARGUMENT, "lists nest deeper than the greatest rank, %d", MAX_RANK);
    return (struct value){VALUE_LIST, .list = list};
}

struct value value_from_shape(struct trace *t, const struct shape *shape) {
    struct value extents[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) extents[axis] = value_from_int(t, shape->dim[axis]);
    struct value value = value_from_items(t, extents, (int)shape->rank);
    value.list->is_shape = true;
    return value;
}

const char *value_kind_name(struct value value) {
    static const char *const names[] = {"nothing",
                                        "None",
                                        "...",
                                        "a string",
                                        "a slice",
                                        "a prefix of names",
                                        "a range, zip or enumerate",
                                        "a scalar",
                                        "a list",
                                        "a list",
                                        "a tensor"};
    return value.kind == VALUE_OBJECT && value.list->form == FORM_FUNCTION ? "a function" : names[value.kind];
}

static enum dtype promote(struct trace *t, enum dtype a, enum dtype b) {
    if (a == DT_NONE || b == DT_NONE) return a == DT_NONE ? b : a;
    enum dtype both = dtype_promote(a, b);
    if (both == DT_NONE)
        trace_fail(t, ERR_DTYPE, "no dtype holds both %s and %s; convert one with astype", dtype_name(a),
                   dtype_name(b));
    return both;
}

static void conform_items(struct trace *t, struct list *list) {
    struct extents *all = TRACE_ARRAY(t, 1, struct extents);
    *all = value_extents(t, list->items[0]);
    for (int i = 1; i < list->count; i++) {
        struct extents own = value_extents(t, list->items[i]);
        if (own.rank != all->rank) lengths_refuse(t);
        for (int axis = 0; axis < own.rank; axis++)
            all->axis[axis] = extent_agree(t, all->axis[axis], own.axis[axis]);
    }
    for (int i = 0; i < list->count; i++) list->items[i] = value_conform(t, list->items[i], all);
    extents_insert(t, all, 0, (struct extent){list->count});
    list->padded = all;
}

static void describe_list(struct trace *t, struct list *list) {
    if (list->from && list->from->row.is_numbered)
        trace_fail(t, ERR_ARGUMENT, "%s gives a tuple; unpack, index or stack it", list->from->row.name);
    if (list->from)
        trace_fail(t, ERR_ARGUMENT, "%s has %d outputs; unpack them, as in %s = %s(...)",
                   list->from->row.name, list->count, list->from->row.outputs, list->from->row.name);
    struct description all = {{DT_NONE}, list->count ? NUMBER_BOOL : NUMBER_WHOLE};
    if (list->has_padding) conform_items(t, list);
    list->literal = true;
    for (int i = 0; i < list->count; i++) {
        struct value item = list->items[i];
        struct description one = value_describe(t, item);
        if (i && !shape_equal(&one.type.shape, &all.type.shape))
            trace_fail(t, ERR_SHAPE, "the list is ragged: it holds shapes %s and %s",
                       SHAPE_TEXT(&all.type.shape), SHAPE_TEXT(&one.type.shape));
        all = (struct description){{promote(t, all.type.dtype, one.type.dtype), one.type.shape},
                                   GREATER(all.kind, one.kind)};
        list->literal &=
            item.kind == VALUE_SCALAR ? item.scalar->cell < 0 : item.kind == VALUE_LIST && item.list->literal;
    }
    struct shape *shape = &all.type.shape;
    if (shape->rank == MAX_RANK)
        trace_fail(t, ERR_ARGUMENT, "the list would have more than %d axes", MAX_RANK);
    memmove(shape->dim + 1, shape->dim, (size_t)shape->rank++ * sizeof *shape->dim);
    shape->dim[0] = list->count;
    graph_check_shape(&t->graph, shape);
    if (all.type.dtype != DT_NONE) all.type.dtype = value_common(t, list->items, list->count).dtype;
    list->description = all;
    list->described = true;
}

static struct description describe_whole(struct trace *t, struct value value) {
    switch (value.kind) {
    case VALUE_SCALAR: return (struct description){{DT_NONE}, value.scalar->number.kind};
    case VALUE_DATA: {
        const struct operand *operand = &t->request->operands[value.operand];
        bool has_gradient = t->request->program->syntax.operands.items[value.operand]->watched;
        return (struct description){operand->type, has_gradient ? NUMBER_REAL : operand->span->kind};
    }
    case VALUE_LIST:
        if (!value.list->described) describe_list(t, value.list);
        return value.list->description;
    case VALUE_TENSOR:
        if (value.uncounted) trace_await_counts(t);
        return (struct description){{value.node->is.dtype, value.node->is.shape}};
    default: trace_fail(t, ERR_ARGUMENT, "expected a tensor or a number, but got %s", value_kind_name(value));
    }
}

struct description value_describe(struct trace *t, struct value value) {
    struct description description = describe_whole(t, value);
    if (value.padded) description.type.shape = extents_shape(value.padded);
    return description;
}

bool value_is_complex(struct trace *t, struct value value) {
    struct description is = value_describe(t, value);
    return is.type.dtype == DT_NONE ? is.kind == NUMBER_COMPLEX : dtype_is_complex(is.type.dtype);
}

struct reading value_common(struct trace *t, const struct value *values, int count) {
    enum dtype typed = DT_NONE;
    enum number_kind kind = NUMBER_BOOL;
    bool all_counts = true; /* scalars, or extents */
    for (int i = 0; i < count; i++) {
        struct description one = value_describe(t, values[i]);
        typed = promote(t, typed, one.type.dtype);
        if (one.type.dtype == DT_NONE) kind = GREATER(kind, one.kind);
        all_counts &= !one.type.shape.rank || (values[i].kind == VALUE_LIST && values[i].list->is_shape);
    }
    if (kind == NUMBER_COMPLEX)
        return (struct reading){
            dtype_complex(typed != DT_NONE && dtype_is_inexact(typed) ? typed : t->default_float)};
    if (typed == DT_NONE && kind == NUMBER_WHOLE && all_counts) return (struct reading){DT_I64};
    if (typed == DT_NONE) return (struct reading){kind == NUMBER_BOOL ? DT_BOOL : t->default_float, true};
    if (kind == NUMBER_REAL && !dtype_is_inexact(typed)) return (struct reading){t->default_float};
    return (struct reading){kind == NUMBER_WHOLE && typed == DT_BOOL ? DT_I64 : typed};
}

struct reading value_common_float(struct trace *t, const struct value *values, int count) {
    struct reading as = value_common(t, values, count);
    return dtype_is_inexact(as.dtype) ? as : (struct reading){t->default_float};
}

static bool same_elements(struct reading a, struct reading b) {
    return a.dtype == b.dtype && a.end == b.end && a.relations == b.relations;
}

static struct node *read_slot(struct trace *t, struct reading_node **link, struct slot slot, bool is_shared) {
    while (*link && !same_elements((*link)->as, slot.as)) link = &(*link)->next;
    if (!*link) {
        *link = TRACE_ARRAY(t, 1, struct reading_node);
        **link = (struct reading_node){.as = slot.as, trace_slot(t, slot, t->batchable && !is_shared)};
    }
    struct node *node = (*link)->node;
    if (node->is.kind == NODE_INPUT) { /* readers share the slot, so the strictest decides */
        struct reading *shared = &t->slots.items[node->is.index].as;
        shared->by_default |= slot.as.by_default;
        shared->wraps &= slot.as.wraps;
    }
    return node;
}

struct node *value_read_operand(struct trace *t, int operand, struct reading as) {
    return read_slot(t, &t->readings[operand], (struct slot){operand, -1, as, t->capacities[operand]}, false);
}

static struct node *read_scalar(struct trace *t, struct scalar *scalar, struct reading as) {
    if (scalar->cell < 0) return graph_number(&t->graph, scalar->number, as);
    const struct cell *cell = &t->cells.items[scalar->cell];
    if (cell->kind == CELL_OPERAND && t->request->operands[cell->operand].span)
        return value_read_operand(t, cell->operand, as);
    scalar = scalar_root(scalar);
    return read_slot(t, &scalar->readings, (struct slot){-1, scalar->cell, as}, scalar->is_shared);
}

static char *store_literal(struct trace *t, struct value value, struct reading as, char *out) {
    if (value.kind == VALUE_LIST) {
        for (int i = 0; i < value.list->count; i++) out = store_literal(t, value.list->items[i], as, out);
        return out;
    }
    if (!number_store(&value.scalar->number, as, out, t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    return out + dtype_size(as.dtype);
}

static struct node *read_list(struct trace *t, struct value value, struct reading as) {
    struct list *list = value.list;
    struct tensor_type type = {as.dtype, list->description.type.shape};
    as.by_default &= list->description.kind == NUMBER_WHOLE;
    if (!shape_count(&type.shape)) return graph_fill(&t->graph, as.dtype, 0, &type.shape);
    if (list->literal && shape_count(&type.shape) == 1) {
        char element[WIDEST_ELEMENT];
        store_literal(t, value, as, element);
        return graph_fill_with(&t->graph, as.dtype, element, &type.shape);
    }
    if (list->literal) {
        t->literal_bytes += tensor_type_bytes(&type);
        if (t->literal_bytes > MAX_LITERAL_BYTES)
            trace_fail(t, ERR_TOO_LARGE,
                       "the program's lists are past the limit of 16 MiB; send data as inputs");
        char *elements = TRACE_ARRAY(t, tensor_type_bytes(&type), char);
        store_literal(t, value, as, elements);
        int index = TRACE_PUSH(t, t->literals, elements);
        return graph_add(&t->graph,
                         (struct node_identity){NODE_LITERAL, as.dtype, .shape = type.shape, .index = index},
                         NO_INPUTS);
    }
    struct node **rows = TRACE_ARRAY(t, list->count, struct node *);
    type.shape.dim[0] = 1;
    for (int i = 0; i < list->count; i++)
        rows[i] = view_reshape(value_cast(t, list->items[i], as), &type.shape);
    return graph_concat(rows, list->count, 0);
}

struct node *value_cut(struct node *x, const struct extents *extents) {
    for (int axis = 0; extents && axis < extents->rank; axis++)
        if (x->is.shape.dim[axis] != extents->axis[axis].capacity) {
            assert(x->is.shape.dim[axis] > extents->axis[axis].capacity);
            x = view_slice(x, axis, 0, extents->axis[axis].capacity, 1);
        }
    return x;
}

struct node *value_read(struct trace *t, struct value value, struct reading as) {
    enum dtype typed = value_describe(t, value).type.dtype;
    if (typed != DT_NONE) as = (struct reading){typed};
    switch (value.kind) {
    case VALUE_SCALAR: return read_scalar(t, value.scalar, as);
    case VALUE_DATA: return value_cut(value_read_operand(t, value.operand, as), value.padded);
    case VALUE_LIST:
        if (!value.list->tensor || !same_elements(value.list->read_as, as))
            value.list->tensor = read_list(t, value, as);
        value.list->read_as = as;
        return value_cut(value.list->tensor, value.padded);
    default: return value.node;
    }
}

struct node *value_cast(struct trace *t, struct value value, struct reading as) {
    return graph_cast(value_read(t, value, as), as.dtype);
}

struct node *value_tensor(struct trace *t, struct value value) {
    return value_read(t, value, value_common(t, &value, 1));
}

struct node *value_at_full_width(struct trace *t, struct value value) {
    enum number_kind kind = value_describe(t, value).kind;
    return value_read(t, value,
                      (struct reading){kind == NUMBER_BOOL      ? DT_BOOL
                                       : kind == NUMBER_COMPLEX ? DT_C128
                                                                : DT_F64});
}

struct node *value_truth(struct trace *t, struct value value) {
    return graph_cast(value_at_full_width(t, value), DT_BOOL);
}

struct node *value_beside(struct trace *t, struct value value, struct value other) {
    return value_read(t, value, value_common(t, (struct value[]){value, other}, 2));
}

struct node *value_integers(struct trace *t, struct value value, enum dtype dtype, const char *what) {
    struct description description = value_describe(t, value);
    if (description.type.dtype == DT_NONE ? description.kind == NUMBER_BOOL
                                          : description.type.dtype == DT_BOOL)
        trace_fail(t, ERR_DTYPE, "%s must be integers, not bools", what);
    if (value_is_complex(t, value))
        trace_fail(t, ERR_DTYPE, "%s must be integers, not complex numbers", what);
    struct node *given = value_read(t, value, (struct reading){dtype, .wraps = dtype == DT_U64});
    struct extents extents = value_extents(t, value);
    given = extents_clear(t, given, &extents, ALL_AXES);
    if (given->is.dtype == DT_U64 && dtype == DT_I64) /* so that a huge index does not turn negative */
        given = graph_map(F_MINIMUM, given, graph_whole(given, INT64_MAX), NULL);
    if (!dtype_is_float(given->is.dtype)) return graph_cast(given, dtype);
    struct check check = {ERR_ARGUMENT};
    snprintf(check.complaint, sizeof check.complaint, "%s must be whole numbers", what);
    struct node *is_whole = graph_map(F_EQUAL, graph_map(F_TRUNC, given, NULL, NULL), given, NULL);
    return graph_check(graph_cast(given, dtype), is_whole, check);
}
