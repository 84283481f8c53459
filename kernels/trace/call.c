/* Calling an op: arguments are matched to its signature, checked, and handed to its implementation. */
#include "kernels/trace/machine.h"
#include "kernels/trace/trace.h"

#include <stdio.h>
#include <string.h>

static noreturn void refuse_keyword(struct trace *t, const struct op *op, const char *keyword) {
    struct hint hint = {.wanted = keyword};
    char known[160] = "";
    for (int i = 0; i < op->parameter_count; i++) {
        hint_offer(&hint, op->parameters[i].name);
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "",
                 op->parameters[i].name);
    }
    trace_fail(t, ERR_ARGUMENT, "there is no parameter '%.60s' (known: %s)%s", keyword, known, hint.advice);
}

static noreturn void refuse_unnamed(struct trace *t, const struct op *op, const char *parameter) {
    char elementwise[40];
    snprintf(elementwise, sizeof elementwise, "%simum", op->row.name);
    bool exists = catalogue_find(elementwise);
    trace_fail(t, ERR_ARGUMENT, "%s must be named, as in %s(x, %s=0)%s%s", parameter, op->row.name, parameter,
               exists ? "; to compare two values, use " : "", exists ? elementwise : "");
}

static void match_arguments(struct trace *t, const struct op *op, struct call call, struct value *args) {
    if (!call.keywords && call.is_method && call.count > 2 && op->parameter_count == 2 &&
        op->parameters[1].type == PARAMETER_INTS) { /* x.reshape(2, 3) */
        args[0] = call.args[0];
        args[1] = value_from_items(t, call.args + 1, call.count - 1);
        return;
    }
    for (int i = 0; i < call.count; i++) {
        const char *keyword = call.keywords ? call.keywords[i] : NULL;
        int at = keyword ? 0 : i;
        while (keyword && at < op->parameter_count && strcmp(keyword, op->parameters[at].name) != 0) at++;
        if (keyword && at == op->parameter_count) refuse_keyword(t, op, keyword);
        if (at >= op->parameter_count)
            trace_fail(t, ERR_ARGUMENT, "takes at most %d arguments, but got %d", op->parameter_count,
                       call.count);
        if (!keyword && !call.is_method && op->parameters[at].named_only)
            refuse_unnamed(t, op, op->parameters[at].name);
        if (args[at].kind) trace_fail(t, ERR_ARGUMENT, "%s is given twice", op->parameters[at].name);
        args[at] = call.args[i];
        if (keyword || !op->parameters[at].is_variadic) continue;
        while (i + 1 < call.count && !(call.keywords && call.keywords[i + 1])) i++;
        args[at] = value_from_items(t, call.args + at, i + 1 - at);
    }
}

/* The default float, or its complex form if one of the arguments so far is complex. */
static enum dtype default_dtype(struct trace *t, const struct op *op, const struct value *args, int count) {
    for (int i = 0; i < count; i++) {
        enum parameter_type type = op->parameters[i].type;
        if ((type == PARAMETER_TENSOR || type == PARAMETER_NUMBER) && args[i].kind >= VALUE_SCALAR &&
            value_is_complex(t, args[i]))
            return dtype_complex(t->default_float);
    }
    return t->default_float;
}

static struct value default_argument(struct trace *t, const struct op *op, const struct value *args, int at) {
    const struct parameter *parameter = &op->parameters[at];
    const char *text = parameter->fallback;
    struct number number;
    if (!text) trace_fail(t, ERR_ARGUMENT, "%s is missing", parameter->name);
    if (!strcmp(text, "None")) return (struct value){VALUE_NONE};
    if (parameter->type == PARAMETER_DTYPE && !strcmp(text, "'float32'"))
        return (struct value){VALUE_STRING, .text = dtype_name(default_dtype(t, op, args, at))};
    if (*text == '\'')
        return (struct value){VALUE_STRING,
                              .text = attempt_string(&t->graph.attempt, text + 1, strlen(text) - 2)};
    if (*text == 'T' || *text == 'F') return value_from_number(t, number_from_bool(*text == 'T'));
    if (!number_parse(text, text + strlen(text), &number, t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    return value_from_number(t, number);
}

/* Those that vary are left for the builder to pin, if it must. */
static struct value check_ints(struct trace *t, struct value arg, const char *name) {
    struct value items[MAX_RANK] = {arg};
    int count = arg.kind == VALUE_LIST && arg.list->count <= MAX_RANK ? arg.list->count : 1;
    bool any_varies = false;
    if (arg.kind == VALUE_LIST && count == arg.list->count)
        memcpy(items, arg.list->items, (size_t)count * sizeof *items);
    for (int i = 0; i < count; i++) any_varies |= scalar_varies(items[i]);
    if (!any_varies) {
        struct shape ints = value_pin_ints(t, arg, name);
        return value_from_shape(t, &ints);
    }
    for (int i = 0; i < count; i++) {
        if (items[i].kind != VALUE_SCALAR) lengths_refuse(t);
        if (!scalar_varies(items[i])) items[i] = value_from_int(t, value_pin_int(t, items[i], name));
    }
    struct value list = value_from_items(t, items, count);
    list.list->is_shape = true;
    return list;
}

static struct value check_argument(struct trace *t, const struct parameter *parameter, struct value arg) {
    const char *name = parameter->name;
    switch (parameter->type) {
    case PARAMETER_INT: return value_from_int(t, value_pin_int(t, arg, name));
    case PARAMETER_WHOLE: return scalar_varies(arg) ? arg : value_from_int(t, value_pin_int(t, arg, name));
    case PARAMETER_INTS: return check_ints(t, arg, name);
    case PARAMETER_FLAG: {
        double flag = value_pin(t, arg, name).real;
        if (flag != 0 && flag != 1)
            trace_fail(t, ERR_ARGUMENT, "%s must be true or false, not %g", name, flag);
        return value_from_number(t, number_from_bool(flag != 0));
    }
    case PARAMETER_DTYPE:
    case PARAMETER_WORD:
        if (arg.kind != VALUE_STRING)
            trace_fail(t, ERR_ARGUMENT, "%s must be a string, not %s", name, value_kind_name(arg));
        return arg;
    case PARAMETER_TENSORS:
        if (arg.kind != VALUE_LIST || !arg.list->count)
            trace_fail(t, ERR_ARGUMENT, "%s must be a list of at least one tensor, as in [a, b]", name);
        return arg;
    case PARAMETER_NUMBER_OR_WORD:
        return arg.kind == VALUE_STRING ? arg : value_from_number(t, value_pin(t, arg, name));
    default:
        if (arg.kind < VALUE_SCALAR)
            trace_fail(t, ERR_ARGUMENT, "%s must be a tensor or a number, not %s", name,
                       value_kind_name(arg));
        return arg;
    }
}

static bool is_whole(struct trace *t, struct value value) {
    struct description is = value_describe(t, value);
    return is.type.dtype == DT_NONE ? is.kind == NUMBER_WHOLE : !dtype_is_inexact(is.type.dtype);
}

/* Returns the dtype of the result, or DT_NONE if the op has no float operands. */
static enum dtype widen_floats(struct trace *t, const struct op *op, struct value *args) {
    struct value floats[op->parameter_count];
    int positions[op->parameter_count], count = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        enum parameter_type type = op->parameters[i].type;
        if ((type != PARAMETER_FLOAT && type != PARAMETER_INEXACT) || args[i].kind == VALUE_NONE) continue;
        if (type == PARAMETER_FLOAT && value_is_complex(t, args[i]))
            graph_refuse_complex(value_tensor(t, args[i]));
        positions[count] = i;
        floats[count++] = args[i];
    }
    if (!count) return DT_NONE;
    struct reading as = value_common_float(t, floats, count);
    enum dtype wide = dtype_widened(as.dtype);
    bool kept = op->row.keeps_integers && as.dtype != DT_F64 && is_whole(t, floats[0]);
    for (int i = kept; i < count; i++)
        args[positions[i]] = value_like(t, graph_cast(value_read(t, floats[i], as), wide), floats[i]);
    if (!op->row.like_first) return as.dtype;
    enum dtype first = value_read(t, floats[0], as)->is.dtype;
    return dtype_is_float(first) ? first : t->default_float;
}

/* The result has the dtype's precision, but may be real where that is complex, or the reverse. */
static struct value rounded_to(struct trace *t, struct value result, enum dtype dtype) {
    if (dtype == DT_NONE) return result;
    dtype = value_is_complex(t, result) ? dtype_complex(dtype) : dtype_part(dtype);
    return value_like(t, graph_cast(value_tensor(t, result), dtype), result);
}

/* Gives the result a node of its own, from which grad goes straight to the operands. */
static struct value note_shortcut(struct trace *t, const struct op *op, const struct value *args,
                                  struct value result) {
    if (op->row.derivative && (!t->has_grad || !node_count(result.node))) return result;
    for (int i = 0; op->row.gradient && i < op->parameter_count; i++)
        if (i ? args[i].kind == VALUE_TENSOR || args[i].kind == VALUE_DATA : args[i].kind != VALUE_TENSOR)
            return result;
    size_t bytes = (size_t)op->parameter_count * sizeof *args;
    struct shortcut shortcut = {graph_map(F_COPY, value_tensor(t, result), NULL, NULL), op,
                                memcpy(TRACE_ARRAY(t, bytes, char), args, bytes)};
    TRACE_PUSH(t, t->shortcuts, shortcut);
    return value_like(t, shortcut.result, result);
}

static bool is_setting(const struct parameter *parameter) {
    return parameter->type != PARAMETER_TENSOR;
}

static struct value call_routine(struct trace *t, const struct op *op, const struct value *args) {
    struct node *inputs[op->parameter_count];
    struct shape settings[op->parameter_count];
    int input_count = 0, setting_count = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        if (!is_setting(&op->parameters[i]))
            inputs[input_count++] = args[i].kind == VALUE_NONE ? NULL : value_tensor(t, args[i]);
        else if (args[i].kind == VALUE_SCALAR)
            settings[setting_count++] = *SHAPE(arg_int(args[i]));
        else
            settings[setting_count++] = value_pin_ints(t, args[i], op->parameters[i].name);
    }
    struct node **outputs = routine_call(&t->graph, op->routine, (struct inputs){inputs, input_count},
                                         (struct settings){settings, setting_count});
    struct value values[op->output_count];
    for (int i = 0; i < op->output_count; i++) values[i] = value_of(outputs[i]);
    return op->output_count > 1 ? value_from_items(t, values, op->output_count) : *values;
}

struct node **trace_routine_definition(struct graph *g, const struct routine *routine, struct inputs inputs,
                                       const struct shape *settings) {
    struct trace *t = CONTAINER_OF(g, struct trace, graph);
    const struct op *op = catalogue_routine(routine);
    struct value args[op->parameter_count];
    for (int i = 0; i < op->parameter_count; i++) {
        if (i < inputs.count)
            args[i] = inputs.items[i] ? value_of(inputs.items[i]) : (struct value){VALUE_NONE};
        else if (op->parameters[i].type == PARAMETER_INTS)
            args[i] = value_from_shape(t, &settings[i - inputs.count]);
        else
            args[i] = value_from_int(t, settings[i - inputs.count].dim[0]);
    }
    struct value result = trace_definition(t, op, args, NULL);
    struct node **outputs = TRACE_ARRAY(t, op->output_count, struct node *);
    for (int i = 0; i < op->output_count; i++)
        outputs[i] = value_tensor(t, op->output_count > 1 ? result.list->items[i] : result);
    return outputs;
}

static struct value tied_argument(struct trace *t, const struct parameter *parameter, struct value arg) {
    if (parameter->type != PARAMETER_TENSORS) return value_tied(t, arg, ALL_AXES);
    struct value list = value_from_items(t, arg.list->items, arg.list->count);
    for (int i = 0; i < arg.list->count; i++)
        list.list->items[i] = value_tied(t, arg.list->items[i], ALL_AXES);
    list.list->has_padding = false;
    return list;
}

static struct value build(struct trace *t, const struct op *op, struct value *args) {
    bool any_padded = false;
    for (int i = 0; i < op->parameter_count; i++) any_padded |= value_is_padded(args[i]);
    if (any_padded && op->row.padded) return op->row.padded(t, op, args);
    for (int i = 0; any_padded && i < op->parameter_count; i++)
        args[i] = tied_argument(t, &op->parameters[i], args[i]);
    return op->routine ? call_routine(t, op, args) : op->row.build(t, args);
}

static struct value run_op(struct trace *t, const struct op *op, struct value *args) {
    if (op->formula < F_COUNT) return trace_formula(t, op->formula, args, op->parameter_count);
    if (op->routine) return build(t, op, args);
    enum dtype rounded = widen_floats(t, op, args);
    struct value result = op->row.build ? build(t, op, args) : trace_definition(t, op, args, NULL);
    if (op->row.gradient || op->row.derivative) result = note_shortcut(t, op, args, result);
    if (op->output_count == 1) return rounded_to(t, result, rounded);
    result = value_from_items(t, result.list->items, result.list->count);
    result.list->from = op;
    for (int i = 0; i < result.list->count; i++)
        result.list->items[i] = rounded_to(t, result.list->items[i], rounded);
    return result;
}

/* In bytes; 0 if there is none. */
static size_t widest_float(struct trace *t, const struct value *values, int count) {
    size_t widest = 0;
    for (const struct value *value = values; value < values + count; value++) {
        enum dtype dtype = value->kind == VALUE_TENSOR ? value_describe(t, *value).type.dtype : DT_BOOL;
        size_t size = value->kind == VALUE_LIST ? widest_float(t, value->list->items, value->list->count)
                      : dtype_is_inexact(dtype) ? dtype_size(dtype_part(dtype))
                                                : 0;
        widest = GREATER(widest, size);
    }
    return widest;
}

enum dtype call_settle_default_float(struct trace *t, const struct op *op, const struct value *args) {
    enum dtype outer = t->default_float;
    size_t widest = outer == DT_F32 ? 0 : widest_float(t, args, op->parameter_count);
    if (widest && widest < dtype_size(outer)) t->default_float = DT_F32;
    return outer;
}

struct value trace_call(struct trace *t, const struct op *op, struct call call) {
    trace_charge(t, 1);
    const char *caller = t->graph.attempt.subject;
    if (!caller) t->graph.attempt.subject = op->row.name; /* errors name the op that the client called */
    struct value args[op->parameter_count];
    memset(args, 0, sizeof args);
    match_arguments(t, op, call, args);
    for (int i = 0; i < op->parameter_count; i++) {
        if (args[i].kind <= VALUE_NONE) args[i] = default_argument(t, op, args, i);
        if (args[i].kind != VALUE_NONE) args[i] = check_argument(t, &op->parameters[i], args[i]);
    }
    enum dtype outer = op->formula < F_COUNT ? t->default_float : call_settle_default_float(t, op, args);
    struct value result = run_op(t, op, args);
    t->default_float = outer;
    t->graph.attempt.subject = caller;
    return result;
}

enum dtype arg_dtype(struct trace *t, struct value arg) {
    enum dtype dtype;
    if (dtype_parse(arg.text, &dtype, t->graph.attempt.err)) return dtype;
    t->graph.attempt.err->code = ERR_ARGUMENT;
    attempt_rethrow(&t->graph.attempt);
}

int arg_choice(struct trace *t, struct value arg, const char *what, const char *first, const char *second) {
    if (strcmp(arg.text, first) != 0 && strcmp(arg.text, second) != 0)
        trace_fail(t, ERR_ARGUMENT, "%s must be \"%s\" or \"%s\", not \"%.40s\"", what, first, second,
                   arg.text);
    return !strcmp(arg.text, second);
}

struct shape arg_shape(struct trace *t, struct value arg) {
    struct shape shape = value_pin_ints(t, arg, "shape");
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] < 0)
            trace_fail(t, ERR_ARGUMENT, "shape %s has a negative extent", SHAPE_TEXT(&shape));
    graph_check_shape(&t->graph, &shape);
    return shape;
}

struct extents arg_extents(struct trace *t, struct value arg) {
    struct extents extents = {arg.list->count};
    for (int axis = 0; axis < extents.rank; axis++)
        extents.axis[axis] = extent_from(t, arg.list->items[axis]);
    struct shape capacities = extents_shape(&extents);
    arg_shape(t, value_from_shape(t, &capacities));
    return extents;
}

struct shape trace_broadcast(struct trace *t, const struct shape *a, const struct shape *b) {
    struct shape both;
    if (!shape_broadcast(a, b, &both))
        trace_fail(t, ERR_SHAPE,
                   "shapes %s and %s do not broadcast: from the last axis, extents must be equal or 1",
                   SHAPE_TEXT(a), SHAPE_TEXT(b));
    graph_check_shape(&t->graph, &both);
    return both;
}
