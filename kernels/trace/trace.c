/* The stack machine that evaluates a program's terms, and the choice of its results. */
#include "kernels/trace/trace.h"

#include <math.h>
#include <string.h>

/* The variables of a program, or of an op's definition. */
struct frame {
    const struct syntax *syntax;
    struct value *variables;
    bool is_program;
};

static const struct {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"inf", INFINITY}, {"nan", NAN}, {"NaN", NAN}, {"Infinity", INFINITY}};

bool trace_is_constant(const char *name) {
    for (size_t i = 0; i < COUNT(constants); i++)
        if (!strcmp(name, constants[i].name)) return true;
    return false;
}

static struct value look_up(struct trace *t, struct frame *frame, const struct symbol *symbol) {
    struct value *variable = &frame->variables[symbol->index];
    if (!variable->kind && frame->is_program && symbol->operand >= 0) *variable = operand_value(t, symbol);
    for (size_t i = 0; !variable->kind && i < COUNT(constants); i++)
        if (!strcmp(symbol->name, constants[i].name))
            *variable = value_from_number(t, number_from_real(constants[i].value));
    return *variable;
}

static noreturn void refuse_name(struct trace *t, const struct frame *frame, const char *name) {
    struct hint hint = {.wanted = name};
    for (int i = 0; i < frame->syntax->symbols.count; i++) {
        const struct symbol *symbol = frame->syntax->symbols.items[i];
        bool bound = frame->is_program && symbol->operand >= 0 && t->request->operands[symbol->operand].kind;
        if (bound || frame->variables[i].kind) hint_offer(&hint, symbol->name);
    }
    if (t->request->offer_names) t->request->offer_names(t->request->context, &hint);
    const char *advice = hint.advice;
    enum dtype dtype;
    if (!strcmp(name, "np") || !strncmp(name, "np.", 3)) advice = "; write ops and constants without np.";
    if (dtype_parse(name, &dtype, &(struct error){0})) advice = "; write a dtype in quotes";
    trace_fail(t, ERR_UNKNOWN_NAME, "'%s' is not a variable, an input or a stored tensor%s", name, advice);
}

static struct value attribute(struct trace *t, struct value owner, const char *name) {
    if (*name == 'T') return CALL(t, "transpose", owner);
    struct extents extents = value_extents(t, owner);
    if (*name == 's') return value_from_extents(t, &extents);
    int rank = extents.rank;
    struct node *x = value_tensor(t, owner);
    if (rank < 2)
        trace_fail(t, ERR_SHAPE, ".mT needs at least two axes, but the shape is %s",
                   SHAPE_TEXT(&x->is.shape));
    extents_move(&extents, rank - 1, rank - 2);
    return value_with(t, value_of(view_move_axis(x, rank - 1, rank - 2)), &extents);
}

static struct value evaluate_name(struct trace *t, struct frame *frame, const struct term *term) {
    for (int i = 0; i < term->count; i++) {
        struct value value = look_up(t, frame, term->symbols[i]);
        if (!value.kind) continue;
        for (const char *dot = term->text + strlen(term->symbols[i]->name); dot && *dot;
             dot = strchr(dot + 1, '.'))
            value = attribute(t, value, dot + 1);
        return value;
    }
    refuse_name(t, frame, term->symbols[term->count - 1]->name);
}

/* A variable that grad asks about needs a node of its own, apart from its equals and from the views on it. */
static void assign(struct trace *t, struct frame *frame, const struct symbol *symbol, struct value value) {
    if (symbol->watched && value.kind >= VALUE_SCALAR && value.kind != VALUE_DATA)
        value =
            value_like(t, graph_distinct_copy(value_read(t, value, (struct reading){DT_F32}), false), value);
    frame->variables[symbol->index] = value;
}

static void evaluate_assignment(struct trace *t, struct frame *frame, const struct term *term,
                                struct value value) {
    if (term->count > 1 && value.kind != VALUE_LIST)
        trace_fail(t, ERR_ARGUMENT, "%d names need as many values, but got %s", term->count,
                   value_kind_name(value));
    if (term->count > 1 && value.list->count != term->count)
        trace_fail(t, ERR_ARGUMENT, "%d names need as many values, but got %d", term->count,
                   value.list->count);
    for (int i = 0; i < term->count; i++)
        assign(t, frame, term->symbols[i], term->count > 1 ? value.list->items[i] : value);
}

static int values_taken(const struct term *term) {
    if (term->code < TERM_ATTRIBUTE) return 0;
    if (term->code == TERM_ATTRIBUTE || term->code >= TERM_ASSIGN) return 1;
    return term->count + (term->code == TERM_INDEX);
}

static struct value evaluate_term(struct trace *t, struct frame *frame, const struct term *term,
                                  const struct value *args) {
    struct value list;
    switch (term->code) {
    case TERM_NUMBER: return value_from_number(t, *term->number);
    case TERM_STRING: return (struct value){VALUE_STRING, .text = term->text};
    case TERM_NONE: return (struct value){VALUE_NONE};
    case TERM_ELLIPSIS: return (struct value){VALUE_ELLIPSIS};
    case TERM_NAME: return evaluate_name(t, frame, term);
    case TERM_ATTRIBUTE: return attribute(t, args[0], term->text);
    case TERM_INDEX: return trace_subscript(t, args[0], args + 1, term->count);
    case TERM_ASSIGN: evaluate_assignment(t, frame, term, args[0]); return args[0];
    case TERM_STATEMENT: return args[0];
    case TERM_CALL:
    case TERM_METHOD:
        if (!strcmp(term->text, "grad")) return trace_grad(t, args, term->count);
        return trace_call(t, catalogue_find(term->text),
                          (struct call){args, term->count, term->keywords, term->code == TERM_METHOD});
    default:
        list = value_from_items(t, args, term->count);
        list.list->is_tuple = term->code == TERM_TUPLE;
        if (term->code == TERM_SLICE) list.kind = VALUE_SLICE;
        return list;
    }
}

/* Returns the value of the last statement. Frames share one stack; if it grows, its old array stays readable.
 */
static struct value evaluate(struct trace *t, struct frame *frame) {
    struct value value = {0};
    for (int i = 0; i < frame->syntax->terms.count; i++) {
        const struct term *term = &frame->syntax->terms.items[i];
        if (frame->is_program) t->graph.attempt.at = term->at;
        int base = t->stack.count - values_taken(term);
        value = evaluate_term(t, frame, term, t->stack.items + base);
        t->stack.count = base;
        if (term->code < TERM_ASSIGN) TRACE_PUSH(t, t->stack, value);
    }
    return value;
}

static void bind(struct frame *frame, const char *name, struct value value) {
    const struct symbol *symbol = syntax_find(frame->syntax, name);
    if (symbol) frame->variables[symbol->index] = value;
}

struct value trace_definition(struct trace *t, const struct op *op, const struct value *args,
                              const struct value *extra) {
    struct frame frame = {&op->syntax, TRACE_ARRAY(t, op->syntax.symbols.count, struct value)};
    for (int i = 0; i < op->parameter_count; i++) bind(&frame, op->parameters[i].name, args[i]);
    if (extra) {
        bind(&frame, "g", extra[0]);
        bind(&frame, "r", extra[1]);
    }
    return evaluate(t, &frame);
}

static bool is_tuple_of_tensors(struct value value) {
    for (int i = 0; value.kind == VALUE_LIST && value.list->is_tuple && i < value.list->count; i++)
        if (value.list->items[i].kind == VALUE_TENSOR) return true;
    return false;
}

/* `listed` has a place for each symbol: its result's number plus one, or 0. */
static struct traced_result *add_result(struct trace *t, int *listed, const char *name, struct value value) {
    const struct symbol *symbol = syntax_find(&t->request->program->syntax, name);
    if (symbol && listed[symbol->index]) return &t->results.items[listed[symbol->index] - 1];
    if (is_tuple_of_tensors(value))
        trace_fail(t, ERR_ARGUMENT, "'%s' would hold several tensors; give each a name, as in a, b = ...",
                   name);
    int index = TRACE_PUSH(t, t->results, result_begin(t, name, value));
    if (symbol) listed[symbol->index] = index + 1;
    return &t->results.items[index];
}

static struct value final_value(struct trace *t, struct frame *frame, const struct symbol *symbol) {
    struct value value = look_up(t, frame, symbol);
    if (!value.kind) refuse_name(t, frame, symbol->name);
    return value;
}

static void trace_statements(void *context) {
    struct trace *t = context;
    const struct program *program = t->request->program;
    const struct syntax *syntax = &program->syntax;
    int operands = syntax->operands.count;
    t->pinned = TRACE_ARRAY(t, operands, struct pin);
    t->capacities = TRACE_ARRAY(t, operands, struct shape);
    t->stored = TRACE_ARRAY(t, operands, struct node *);
    t->readings = TRACE_ARRAY(t, operands, struct reading_node *);
    t->appends = TRACE_ARRAY(t, operands, const struct append *);
    if (!t->latitude) {
        t->latitude = TRACE_ARRAY(t, 1, struct latitude);
        *t->latitude = (struct latitude){GRAIN_EXACT, TRACE_ARRAY(t, operands, struct treatment)};
        for (int i = 0; i < operands; i++) t->latitude->operands[i].is_copied = true;
    }
    for (int i = 0; i < syntax->symbols.count; i++) t->has_grad |= syntax->symbols.items[i]->watched;
    struct frame frame = {syntax, TRACE_ARRAY(t, syntax->symbols.count, struct value), true};
    TRACE_PUSH(t, t->stack, (struct value){0}); /* so that the stack has an address */
    struct value last = evaluate(t, &frame);

    const struct term *closing = &syntax->terms.items[syntax->terms.count - 1];
    const struct op *op = last.kind == VALUE_LIST ? last.list->from : NULL;
    int count = closing->code == TERM_ASSIGN ? closing->count : op ? op->output_count : 1;
    const char **names = TRACE_ARRAY(t, count, const char *);
    struct value *values = count > 1 ? last.list->items : &last;
    for (int i = 0; i < count; i++) {
        names[i] = closing->code == TERM_ASSIGN ? closing->symbols[i]->name : op ? op->outputs[i] : "result";
        bind(&frame, names[i], values[i]);
    }

    int *listed = TRACE_ARRAY(t, syntax->symbols.count, int);
    t->graph.attempt.at = (struct location){0};
    for (int i = 0; i < program->stores.count; i++) {
        const struct symbol *symbol = program->stores.items[i];
        struct value value = final_value(t, &frame, symbol);
        if (value.uncounted) trace_await_counts(t);
        add_result(t, listed, symbol->name, value)->kept = i;
    }
    for (int i = 0; i < program->outputs.count; i++) {
        const struct symbol *symbol = program->outputs.items[i];
        result_show(t, add_result(t, listed, symbol->name, final_value(t, &frame, symbol)));
    }
    t->graph.attempt.at = closing->at;
    for (int i = 0; program->default_outputs && i < count; i++) {
        const struct symbol *symbol = syntax_find(syntax, names[i]);
        struct traced_result *result =
            add_result(t, listed, names[i], symbol ? frame.variables[symbol->index] : values[i]);
        if (result->kept < 0) result_show(t, result);
    }
    results_keep(t);
    appends_finish(t);
    scalars_finish(t);
}

static void list_counts(void *context) {
    struct trace *t = context;
    t->results.count = 0;
    int kept = 0;
    for (int i = t->request->resolved.count; i < t->compactions.count; i++) {
        const struct compaction *c = t->compactions.items[i];
        struct traced_result count = result_begin(t, "count", value_of(c->count));
        result_show(t, &count);
        TRACE_PUSH(t, t->results, result_kept_as_it_is(t, "words", c->words, kept++));
        TRACE_PUSH(t, t->results, result_kept_as_it_is(t, "ends", c->ends, kept++));
        TRACE_PUSH(t, t->results, count);
    }
    appends_keep_for_piece(t, kept);
    appends_finish(t);
    scalars_finish(t);
}

bool trace_loosely(struct trace *t, const struct trace_request *request, struct latitude *latitude,
                   const struct target *target, struct arena *arena, struct error *err) {
    *t = (struct trace){
        .graph.attempt = {.arena = arena, .err = err, .meter = request->meter}, .request = request, latitude};
    t->graph.target = target;
    t->graph.define = trace_routine_definition;
    t->batchable = (!request->program->stores.count || request->batches_stores) && !request->resolved.count;
    bool ok = attempt_run(&t->graph.attempt, trace_statements, t);
    t->graph.attempt.subject = NULL;
    t->graph.attempt.at = (struct location){0};
    if (t->is_cut) err->code = ERR_NONE;
    if (t->is_cut) ok = attempt_run(&t->graph.attempt, list_counts, t);
    return ok;
}

bool trace_program(struct trace *t, const struct trace_request *request, const struct target *target,
                   struct arena *arena, struct error *err) {
    return trace_loosely(t, request, NULL, target, arena, err);
}

void trace_clear(struct trace *t) {
    table_clear(&t->graph.merged);
    table_clear(&t->known_cells);
    attempt_refund(&t->graph.attempt);
}
