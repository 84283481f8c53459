/* Calls of the program's own functions, and of stored programs. Both are inlined. */
#include "kernels/trace/machine.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_CALLS = 200 }; /* of their description */

/* For errors. */
static void describe_calls(struct machine *m) {
    char text[LONGEST_CALLS];
    size_t length = 0;
    for (int i = m->frames.count; i-- && length < sizeof text;) {
        const struct frame *frame = &m->frames.items[i];
        length += (size_t)snprintf(text + length, sizeof text - length, "; in %s'%.40s', called at line %d",
                                   frame->is_unit ? "the stored program " : "", frame->name,
                                   m->syntax->terms.items[frame->call].at.line);
    }
    m->t->graph.calls = length ? attempt_string(&m->t->graph.attempt, text, strlen(text)) : NULL;
}

static const struct callee *callee_of(const struct machine *m, int unit_scope) {
    int index = 1;
    while (m->syntax->units.items[index].scope != unit_scope) index++;
    return &m->t->request->program->callees.items[index - 1];
}

/* Within that many of the frames. */
static enum dtype default_float_at(const struct machine *m, int depth) {
    int unit = depth ? m->syntax->scopes.items[m->frames.items[depth - 1].scope]->unit : 0;
    return unit ? callee_of(m, unit)->default_float : m->t->request->program->default_float;
}

void function_follow_frames(struct machine *m) {
    describe_calls(m);
    if (m->is_program) m->t->default_float = default_float_at(m, m->frames.count);
}

/* The machine then steps on to the term after `before`. */
static void enter(struct machine *m, struct frame frame, int before) {
    frame.call = m->next;
    frame.stack_base = m->t->stack.count - machine_term(m)->count;
    trace_charge(m->t, 1 + m->frames.count / 16);
    TRACE_PUSH(m->t, m->frames, frame);
    function_follow_frames(m);
    m->next = before;
}

static bool is_running(const struct machine *m, int scope) {
    for (int i = 0; i < m->frames.count; i++)
        if (m->frames.items[i].scope == scope) return true;
    return false;
}

static void match_arguments(struct trace *t, const struct function *function, struct call call,
                            struct value *args) {
    for (int i = 0; i < call.count; i++) {
        const char *keyword = call.keywords ? call.keywords[i] : NULL;
        int at = keyword ? 0 : i;
        while (keyword && at < function->parameter_count &&
               strcmp(keyword, function->parameters[at]->name) != 0)
            at++;
        if (at >= function->parameter_count && keyword)
            trace_fail(t, ERR_ARGUMENT, "%.60s: there is no parameter '%.60s'", function->name, keyword);
        if (at >= function->parameter_count)
            trace_fail(t, ERR_ARGUMENT, "%.60s: takes at most %d arguments, but got %d", function->name,
                       function->parameter_count, call.count);
        if (args[at].kind)
            trace_fail(t, ERR_ARGUMENT, "%.60s: %.60s is given twice", function->name,
                       function->parameters[at]->name);
        args[at] = call.args[i];
    }
}

void function_call(struct machine *m, struct value callee, struct call call) {
    struct trace *t = m->t;
    const struct function *function = m->syntax->terms.items[callee.list->term].function;
    int count = function->parameter_count, required = count - function->default_count;
    struct value *args = TRACE_ARRAY(t, count, struct value);
    if (is_running(m, function->scope))
        trace_fail(t, ERR_ARGUMENT, "'%.60s' calls itself, which a function may not; use a loop",
                   function->name);
    trace_charge(t, (int64_t)count * (call.keywords ? call.count : 1) / 64);
    match_arguments(t, function, call, args);
    for (int i = 0; i < count; i++) {
        if (!args[i].kind && i < required)
            trace_fail(t, ERR_ARGUMENT, "%.60s: %.60s is missing", function->name,
                       function->parameters[i]->name);
        variables_set(m, function->parameters[i], args[i].kind ? args[i] : callee.list->items[i - required],
                      true);
    }
    enter(m, (struct frame){.scope = function->scope, .name = function->name}, callee.list->term);
}

static struct value as_declared(struct trace *t, struct value given, const struct declared_input *input) {
    const struct declaration *declared = &input->is;
    enum dtype dtype = value_describe(t, given).type.dtype;
    if (declared->dtype != DT_NONE && dtype == DT_NONE)
        given = value_like(t, value_read(t, given, (struct reading){dtype = declared->dtype}), given);
    struct extents extents = value_extents(t, given);
    for (int axis = 0; declared->shape.rank == extents.rank && axis < extents.rank; axis++)
        if (declared->shape.dim[axis] >= 0) extents.axis[axis] = extent_fixed(t, extents.axis[axis]);
    if (!declaration_check(declared, input->name, &(struct tensor_type){dtype, extents_shape(&extents)},
                           t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    return value_with(t, given, &extents);
}

static const struct callee *find_callee(struct machine *m, struct call call) {
    struct trace *t = m->t;
    const struct program *program = t->request->program;
    const char *name = machine_term(m)->callee;
    for (int i = 1; name && i < call.count; i++)
        if (!call.keywords || !call.keywords[i]) name = NULL;
    if (!name)
        trace_fail(t, ERR_ARGUMENT,
                   "call takes a name in quotes and then named inputs, as in call(\"model\", x=x)");
    for (int i = 0; i < program->callees.count; i++)
        if (!strcmp(program->callees.items[i].name, name)) return &program->callees.items[i];
    trace_fail(t, ERR_UNKNOWN_NAME, "there is no stored program '%.80s' to call", name);
}

void function_call_unit(struct machine *m, struct call call) {
    struct trace *t = m->t;
    const struct callee *callee = find_callee(m, call);
    const struct unit *unit = &m->syntax->units.items[1 + (callee - t->request->program->callees.items)];
    if (is_running(m, unit->scope))
        trace_fail(t, ERR_ARGUMENT, "the stored program '%s' calls itself, in a circle", callee->name);
    for (int given = 1; given < call.count; given++) {
        const struct declared_input *input = callee->inputs, *end = input + callee->input_count;
        while (input < end && strcmp(input->name, call.keywords[given]) != 0) input++;
        if (input == end)
            trace_fail(t, ERR_ARGUMENT, "the stored program '%s' declares no input '%.80s'", callee->name,
                       call.keywords[given]);
        if (input->is.is_ignored) continue;
        const struct symbol *symbol =
            syntax_find_in(m->syntax, unit->scope, input->name, strlen(input->name));
        if (m->variables[symbol->index].kind)
            trace_fail(t, ERR_ARGUMENT, "the input '%.80s' is given twice", input->name);
        variables_set(m, symbol, as_declared(t, call.args[given], input), true);
    }
    for (const struct declared_input *input = callee->inputs; input < callee->inputs + callee->input_count;
         input++)
        if (!input->is.is_ignored &&
            !m->variables[syntax_find_in(m->syntax, unit->scope, input->name, strlen(input->name))->index]
                 .kind)
            trace_fail(t, ERR_ARGUMENT, "the input '%.80s' of the stored program '%s' is missing",
                       input->name, callee->name);
    enter(m, (struct frame){.scope = unit->scope, .name = callee->name, .is_unit = true},
          unit->first_term - 1);
}

static bool is_untyped(struct value value) {
    if (value.kind != VALUE_LIST) return value.kind == VALUE_SCALAR || value.kind == VALUE_DATA;
    for (int i = 0; i < value.list->count; i++)
        if (!is_untyped(value.list->items[i])) return false;
    return !value.list->is_tuple;
}

/* A caller with another default float would give untyped outputs its own. */
static void settle_floats(struct trace *t, struct outputs *outputs) {
    for (struct value *value = outputs->values; value < outputs->values + outputs->count; value++) {
        if (!is_untyped(*value)) continue;
        struct reading as = value_common(t, value, 1);
        if (dtype_is_inexact(as.dtype)) *value = value_like(t, value_read(t, *value, as), *value);
    }
}

struct value function_unit_result(struct machine *m) {
    struct trace *t = m->t;
    const struct callee *callee = callee_of(m, machine_term(m)->scope);
    ptrdiff_t index = 1 + (callee - t->request->program->callees.items);
    struct outputs outputs = outputs_of_closing(m, &m->syntax->units.items[index]);
    if (!callee->default_outputs) {
        outputs = (struct outputs){TRACE_ARRAY(t, callee->outputs.count, struct value),
                                   .count = callee->outputs.count};
        for (int i = 0; i < outputs.count; i++) outputs.values[i] = outputs_read(m, callee->outputs.items[i]);
    }
    if (callee->default_float != default_float_at(m, m->frames.count - 1)) settle_floats(t, &outputs);
    if (outputs.count < 2) return outputs.count ? *outputs.values : (struct value){VALUE_NONE};
    struct value all = value_from_items(t, outputs.values, outputs.count);
    all.list->is_tuple = true;
    return all;
}

void function_return(struct machine *m, struct value result) {
    struct trace *t = m->t;
    struct frame frame = m->frames.items[m->frames.count - 1];
    if (value_is(result, FORM_FUNCTION))
        trace_fail(t, ERR_UNSUPPORTED,
                   "a function cannot be returned; define it outside, and pass it what it needs");
    variables_end_scope(m, frame.scope);
    m->frames.count--;
    m->next = frame.call;
    t->stack.count = frame.stack_base;
    TRACE_PUSH(t, t->stack, result);
    loops_count(m);
    function_follow_frames(m);
}
