/* Python's own functions, and the things that can be walked through. */
#include "kernels/trace/machine.h"

#include <string.h>

enum { RANGE_START, RANGE_STEP, RANGE_COUNT };

struct value builtin_truth(struct machine *m, struct value value) {
    struct trace *t = m->t;
    bool truth = value.kind != VALUE_NONE;
    if (value.kind == VALUE_STRING) truth = *value.text;
    if (value.kind == VALUE_LIST) truth = value.list->count;
    if (value.kind == VALUE_LIST || (value.kind < VALUE_SCALAR && !value_is(value, FORM_RANGE)))
        return value_from_number(t, number_from_bool(truth));
    const struct survey *survey = t->request->survey;
    struct value pair[] = {value.kind == VALUE_OBJECT
                               ? sequence_length(m, value)
                               : cut_for_number(m, value, "a condition",
                                                survey && (survey->truth || machine_term(m)->ends_loop)),
                           value_from_int(t, 0)};
    return pair->scalar->number.kind == NUMBER_BOOL ? *pair : scalar_apply(t, F_NOT_EQUAL, pair, 2);
}

struct value sequence_length(struct machine *m, struct value sequence) {
    struct trace *t = m->t;
    const struct list *list = sequence.list;
    if (sequence.kind == VALUE_LIST) return value_from_int(t, list->count);
    if (sequence.kind == VALUE_PREFIX) return value_from_int(t, prefix_length(m, sequence));
    if (value_is(sequence, FORM_RANGE)) return list->items[RANGE_COUNT];
    if (value_is(sequence, FORM_ENUMERATE)) return sequence_length(m, list->items[0]);
    if (value_is(sequence, FORM_ZIP)) {
        struct value least = list->count ? sequence_length(m, list->items[0]) : value_from_int(t, 0);
        for (int i = 1; i < list->count; i++)
            least = scalar_combine(t, F_MINIMUM, least, sequence_length(m, list->items[i]));
        return least;
    }
    struct extents extents = sequence.kind > VALUE_SCALAR ? value_extents(t, sequence) : (struct extents){0};
    if (!extents.rank)
        trace_fail(t, ERR_ARGUMENT, "%s has no length and no items",
                   sequence.kind == VALUE_TENSOR ? "a tensor of rank 0" : value_kind_name(sequence));
    return extent_length(t, *extents.axis);
}

static struct value tuple_of(struct trace *t, const struct value *items, int count) {
    struct value tuple = value_from_items(t, items, count);
    tuple.list->is_tuple = true;
    return tuple;
}

struct value sequence_item(struct machine *m, struct value sequence, struct value index) {
    struct trace *t = m->t;
    const struct list *list = sequence.list;
    if (sequence.kind == VALUE_PREFIX) return sequence_item(m, prefix_members(m, sequence), index);
    if (sequence.kind == VALUE_LIST) return list->items[scalar_guard(t, index)];
    if (sequence.kind != VALUE_OBJECT) return trace_subscript(t, sequence, &index, 1);
    if (list->form == FORM_RANGE)
        return scalar_combine(t, F_ADD, list->items[RANGE_START],
                              scalar_combine(t, F_MULTIPLY, index, list->items[RANGE_STEP]));
    if (list->form == FORM_ENUMERATE)
        return tuple_of(t,
                        (struct value[]){scalar_combine(t, F_ADD, list->items[1], index),
                                         sequence_item(m, list->items[0], index)},
                        2);
    struct value *items = TRACE_ARRAY(t, list->count, struct value);
    trace_charge(t, list->count / 16);
    for (int i = 0; i < list->count; i++) items[i] = sequence_item(m, list->items[i], index);
    return tuple_of(t, items, list->count);
}

struct value sequence_as_list(struct machine *m, struct value sequence) {
    struct trace *t = m->t;
    if (sequence.kind == VALUE_LIST) return sequence;
    if (sequence.kind == VALUE_PREFIX) return prefix_members(m, sequence);
    int64_t count = value_pin_int(t, sequence_length(m, sequence), "a length");
    trace_charge(t, count);
    struct value *items = TRACE_ARRAY(t, count, struct value);
    for (int64_t i = 0; i < count; i++) items[i] = sequence_item(m, sequence, value_from_int(t, i));
    return value_from_items(t, items, (int)count);
}

static struct value number_as(struct machine *m, struct value value, enum number_kind kind) {
    const struct survey *survey = m->t->request->survey;
    if (value_is_complex(m->t, value)) graph_refuse_complex(value_tensor(m->t, value));
    return scalar_convert(m->t, cut_for_number(m, value, "the argument", survey ? survey->number : 0), kind);
}

static struct value call_len(struct machine *m, const struct value *args, int count) {
    return (void)count, sequence_length(m, *args);
}

static struct value call_int(struct machine *m, const struct value *args, int count) {
    return (void)count, number_as(m, *args, NUMBER_WHOLE);
}

static struct value call_float(struct machine *m, const struct value *args, int count) {
    return (void)count, number_as(m, *args, NUMBER_REAL);
}

static struct value call_bool(struct machine *m, const struct value *args, int count) {
    return (void)count, builtin_truth(m, *args);
}

static struct value integer_of(struct machine *m, struct value value) {
    struct description is = value_describe(m->t, value);
    if (is.type.dtype == DT_NONE ? is.kind == NUMBER_REAL : dtype_is_float(is.type.dtype))
        trace_fail(m->t, ERR_ARGUMENT, "takes integers, not floats; use // or int");
    return number_as(m, value, NUMBER_WHOLE);
}

static struct value call_range(struct machine *m, const struct value *args, int count) {
    struct trace *t = m->t;
    struct value given[] = {value_from_int(t, 0), {0}, value_from_int(t, 1)};
    for (int i = 0; i < count; i++) given[i + (count == 1)] = integer_of(m, args[i]);
    int64_t step = scalar_guard(t, given[2]);
    if (!step || step == INT64_MIN) trace_fail(t, ERR_ARGUMENT, "the step cannot be %lld", (long long)step);
    struct value span = scalar_combine(t, F_SUBTRACT, given[step > 0], given[step < 0]);
    struct value steps =
        scalar_combine(t, F_FLOOR_DIVIDE, scalar_combine(t, F_ADD, span, value_from_int(t, llabs(step) - 1)),
                       value_from_int(t, llabs(step)));
    struct value items[] = {given[0], value_from_int(t, step),
                            scalar_combine(t, F_MAXIMUM, steps, value_from_int(t, 0))};
    return machine_object(t, FORM_RANGE, 0, items, COUNT(items));
}

/* A prefix is walked as it is now. */
static struct value walkable(struct machine *m, struct value sequence) {
    sequence_length(m, sequence);
    return sequence.kind == VALUE_PREFIX ? prefix_members(m, sequence) : sequence;
}

static struct value call_zip(struct machine *m, const struct value *args, int count) {
    struct value *sequences = TRACE_ARRAY(m->t, count, struct value);
    for (int i = 0; i < count; i++) sequences[i] = walkable(m, args[i]);
    return machine_object(m->t, FORM_ZIP, 0, sequences, count);
}

static struct value call_enumerate(struct machine *m, const struct value *args, int count) {
    struct value start = count > 1 ? integer_of(m, args[1]) : value_from_int(m->t, 0);
    return machine_object(m->t, FORM_ENUMERATE, 0, (struct value[]){walkable(m, args[0]), start}, 2);
}

static struct value call_grad(struct machine *m, const struct value *args, int count) {
    m->t->grads++;
    return trace_grad(m->t, args, count);
}

static const struct builtin {
    const char *name;
    int least, most;     /* arguments */
    const char *keyword; /* of the last, or NULL; grad takes any, and ignores them */
    struct value (*call)(struct machine *m, const struct value *args, int count);
} builtins[] = {
    {"len", 1, 1, NULL, call_len},
    {"int", 1, 1, NULL, call_int},
    {"float", 1, 1, NULL, call_float},
    {"bool", 1, 1, NULL, call_bool},
    {"range", 1, 3, NULL, call_range},
    {"zip", 0, INT32_MAX, NULL, call_zip},
    {"enumerate", 1, 2, "start", call_enumerate},
    {"grad", 0, INT32_MAX, "", call_grad},
};

static const struct builtin *find_builtin(const char *name, bool is_method) {
    for (const struct builtin *builtin = builtins; builtin < builtins + COUNT(builtins); builtin++)
        if (*name == *builtin->name && !strcmp(name, builtin->name))
            return is_method && builtin->call != call_grad ? NULL : builtin;
    return NULL;
}

bool builtin_call(struct machine *m, const char *name, struct call call, struct value *result) {
    struct trace *t = m->t;
    const struct builtin *builtin = find_builtin(name, call.is_method);
    const char *subject = t->graph.attempt.subject;
    if (!builtin) return false;
    if (!subject) t->graph.attempt.subject = builtin->name;
    if (call.count < builtin->least || call.count > builtin->most)
        trace_fail(t, ERR_ARGUMENT, "takes %s%d argument%s, but got %d",
                   builtin->least < builtin->most ? "from 1 to " : "", builtin->most,
                   builtin->most > 1 ? "s" : "", call.count);
    for (int i = 0; call.keywords && i < call.count; i++)
        if (call.keywords[i] &&
            (!builtin->keyword ||
             (*builtin->keyword && (!i || strcmp(call.keywords[i], builtin->keyword) != 0))))
            trace_fail(t, ERR_ARGUMENT, "there is no parameter '%.60s'", call.keywords[i]);
    *result = builtin->call(m, call.args, call.count);
    t->graph.attempt.subject = subject;
    return true;
}
