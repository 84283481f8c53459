#include "kernels/trace/machine.h"

#include <string.h>

enum { TERMS_PER_OPERATION = 32 }; /* so that what calls no op is bounded too */

struct machine machine_for(struct trace *t, const struct syntax *syntax) {
    return (struct machine){t, syntax, TRACE_ARRAY(t, syntax->symbols.count, struct value)};
}

int trace_operation_limit(const struct trace *t) {
    int64_t earned = (int64_t)t->request->program->syntax.terms.count * OPERATIONS_PER_TERM;
    return t->request->is_stored ? (int)LESSER(GREATER(earned, MAX_OPERATIONS), MAX_STORED_OPERATIONS)
                                 : MAX_OPERATIONS;
}

void trace_charge(struct trace *t, int64_t operations) {
    int limit = trace_operation_limit(t);
    if (operations > limit - t->operations)
        trace_fail(t, ERR_TOO_LARGE, "the program is past the limit of %d operations once expanded", limit);
    t->operations += (int)operations;
}

struct value machine_object(struct trace *t, enum object_form form, int term, const struct value *items,
                            int count) {
    struct value object = value_from_items(t, items, count);
    object.kind = VALUE_OBJECT;
    object.list->form = form;
    object.list->term = term;
    if (form == FORM_LOOP) object.list->notes = TRACE_ARRAY(t, 1, struct loop_notes);
    return object;
}

/* The term's arguments, with the items of each starred one in its place. */
static struct call arguments_of(struct machine *m, const struct term *term) {
    struct trace *t = m->t;
    struct call call = {machine_top(m, term->count), term->count, term->keywords, term->code == TERM_METHOD};
    VECTOR(struct value) args = {0};
    VECTOR(const char *) keywords = {0};
    bool has_stars = false;
    for (int i = 0; i < call.count; i++) has_stars |= value_is(call.args[i], FORM_STARRED);
    for (int i = 0; has_stars && i < call.count; i++) {
        bool is_starred = value_is(call.args[i], FORM_STARRED);
        for (int j = 0; j < (is_starred ? call.args[i].list->count : 1); j++) {
            TRACE_PUSH(t, args, is_starred ? call.args[i].list->items[j] : call.args[i]);
            if (call.keywords) TRACE_PUSH(t, keywords, call.keywords[i]);
        }
    }
    trace_charge(t, args.count / 16);
    return has_stars ? (struct call){args.items, args.count, keywords.items, call.is_method} : call;
}

static struct value operate(struct machine *m, const struct term *term, const struct value *args) {
    bool is_equal = !strcmp(term->text, "equal");
    if ((is_equal || !strcmp(term->text, "not_equal")) &&
        (args[0].kind == VALUE_STRING || args[1].kind == VALUE_STRING))
        return value_from_number(m->t, number_from_bool(is_equal == (args[0].kind == args[1].kind &&
                                                                     !strcmp(args[0].text, args[1].text))));
    return trace_call(m->t, catalogue_find(term->text), (struct call){args, term->count});
}

/* Returns nothing if it has entered a function. */
static struct value evaluate_call(struct machine *m, const struct term *term) {
    struct call call = arguments_of(m, term);
    struct value result = term->symbol ? m->variables[term->symbol->index] : (struct value){0};
    if (value_is(result, FORM_FUNCTION)) return function_call(m, result, call), (struct value){0};
    if (term->code == TERM_CALL && !strcmp(term->text, "call"))
        return function_call_unit(m, call), (struct value){0};
    if (builtin_call(m, term->text, call, &result)) return result;
    const struct op *op = m->is_program
                              ? catalogue_find_public(term->text, ERR_UNKNOWN_NAME, m->t->graph.attempt.err)
                              : catalogue_find(term->text);
    if (!op) attempt_rethrow(&m->t->graph.attempt);
    return trace_call(m->t, op, call);
}

static struct value evaluate_list(struct machine *m, const struct term *term) {
    struct call items = arguments_of(m, term);
    struct value list = value_from_items(m->t, items.args, items.count);
    list.list->is_tuple = term->code == TERM_TUPLE;
    if (term->code == TERM_SLICE) list.kind = VALUE_SLICE;
    return list;
}

static struct value evaluate(struct machine *m, const struct term *term, const struct value *args) {
    struct trace *t = m->t;
    struct value value;
    switch (term->code) {
    case TERM_NUMBER: return value_from_number(t, *term->number);
    case TERM_STRING: return (struct value){VALUE_STRING, .text = term->text};
    case TERM_NONE: return (struct value){VALUE_NONE};
    case TERM_ELLIPSIS: return (struct value){VALUE_ELLIPSIS};
    case TERM_NAME: return variables_read(m, term);
    case TERM_ATTRIBUTE: return variables_member(m, args[0], term->text);
    case TERM_OPERATOR: return operate(m, term, args);
    case TERM_CALL:
    case TERM_METHOD: return evaluate_call(m, term);
    case TERM_INDEX: return variables_subscript(m, args[0], args + 1, term->count - 1);
    case TERM_STAR:
        value = sequence_as_list(m, args[0]);
        return machine_object(t, FORM_STARRED, 0, value.list->items, value.list->count);
    case TERM_NOT: return value = builtin_truth(m, args[0]), scalar_apply(t, F_LOGICAL_NOT, &value, 1);
    case TERM_IS_NONE: return value_from_number(t, number_from_bool(args[0].kind == VALUE_NONE));
    case TERM_GATHERING: return machine_object(t, FORM_GATHERING, 0, NULL, 0);
    case TERM_GATHERED: return value_from_items(t, args->list->items, args->list->count);
    case TERM_ITERATE: return loop_begin(m, term->count ? args : NULL);
    default: return evaluate_list(m, term);
    }
}

static void gather(struct machine *m, const struct term *term, struct value item) {
    struct list *list = machine_top(m, 2 + term->jump)->list;
    list->capacity = GREATER(list->capacity, list->count);
    list->items = attempt_grow(&m->t->graph.attempt, list->items, list->count, &list->capacity, sizeof item);
    list->items[list->count++] = item;
}

static bool holds(struct machine *m, struct value condition) {
    return scalar_guard(m->t, builtin_truth(m, condition));
}

/* The device checks a tensor as it checks an index, so the program goes on without a cut. */
static void assert_that(struct machine *m, struct value condition, const char *message) {
    struct trace *t = m->t;
    if (condition.kind != VALUE_TENSOR || node_count(value_tensor(t, condition)) != 1) {
        if (!holds(m, condition) && !t->has_guessed) trace_fail(t, ERR_ARGUMENT, "%.400s", message);
        return;
    }
    struct node *truth = value_truth(t, condition);
    struct check check = {ERR_ARGUMENT, .message = message};
    TRACE_PUSH(t, t->effects, graph_check(graph_fill(&t->graph, DT_I64, 0, &truth->is.shape), truth, check));
}

static void consume(struct machine *m, const struct term *term, const struct value *args) {
    switch (term->code) {
    case TERM_GATHER: gather(m, term, args[0]); break;
    case TERM_ASSIGN: variables_assign(m, term, args); break;
    case TERM_STATEMENT: m->last = args[0]; break;
    case TERM_DROP: m->t->loops--; break;
    case TERM_ASSERT: assert_that(m, args[0], term->text); break;
    default: cut_for_yield(m);
    }
}

static void unpack(struct machine *m, int count) {
    struct trace *t = m->t;
    struct value value = *machine_top(m, 1);
    bool is_sequence =
        value.kind == VALUE_LIST || (m->is_program && value.kind > VALUE_SLICE &&
                                     value.kind != VALUE_SCALAR && !m->syntax->units.items->is_plain);
    if (!is_sequence)
        trace_fail(t, ERR_ARGUMENT, "%d names need as many values, but got %s", count,
                   value_kind_name(value));
    int64_t length = scalar_guard(t, sequence_length(m, value));
    if (length != count)
        trace_fail(t, ERR_ARGUMENT, "%d names need as many values, but got %lld", count, (long long)length);
    t->stack.count--;
    while (count--) TRACE_PUSH(t, t->stack, sequence_item(m, value, value_from_int(t, count)));
}

/* Returns how far the next term is. */
static int steer(struct machine *m, const struct term *term) {
    struct trace *t = m->t;
    struct value value = *machine_top(m, 1);
    bool jumps;
    switch (term->code) {
    case TERM_DUPLICATE: return TRACE_PUSH(t, t->stack, value), 1;
    case TERM_UNPACK: return unpack(m, term->jump), 1;
    case TERM_JUMP: return term->jump;
    case TERM_NEXT: return loop_next(m) ? 1 : term->jump;
    case TERM_REPEAT: return loop_repeat(m) ? term->jump : 1;
    case TERM_DEFINE:
        value = machine_object(t, FORM_FUNCTION, m->next, machine_top(m, term->count), term->count);
        t->stack.count -= term->count;
        return TRACE_PUSH(t, t->stack, value), term->jump;
    case TERM_RETURN: return function_return(m, value), 1;
    case TERM_END: return function_return(m, function_unit_result(m)), 1;
    default:
        jumps = holds(m, value) == (term->code == TERM_OR);
        t->stack.count -= term->code == TERM_BRANCH || !jumps;
        return jumps ? term->jump : 1;
    }
}

/* Errors in a stored program that is called are shown at the call. */
static void locate(struct machine *m, const struct term *term) {
    if (m->is_program && !m->syntax->scopes.items[term->scope]->unit) m->t->graph.attempt.at = term->at;
}

/* Machines share one stack; if it grows, its old array stays readable. A term takes nothing off it until it
 * has succeeded, so that it can be done again after a cut. */
void machine_run(struct machine *m) {
    struct trace *t = m->t;
    for (const struct term *term; (term = machine_term(m))->code != TERM_END || m->frames.count;) {
        int base = t->stack.count - term->count, step = 1, scatters = t->scatters.count;
        locate(m, term);
        if (m->is_program && ++t->terms % TERMS_PER_OPERATION == 0) trace_charge(t, 1);
        if (term->code >= TERM_DUPLICATE) {
            step = steer(m, term);
        } else if (term->code >= TERM_GATHER) {
            consume(m, term, t->stack.items + base);
            t->stack.count = base;
        } else {
            struct value value = evaluate(m, term, t->stack.items + base);
            t->stack.count = base;
            if (value.kind) TRACE_PUSH(t, t->stack, value);
        }
        m->next += step;
        if (term->code == TERM_ASSIGN && m->is_program && t->latitude->cuts_at_assignments &&
            t->questions.count >= t->request->resolved.count && trace_copies_carried(t, scatters))
            cut_between_rounds(m, true);
    }
}

static void bind(struct machine *m, const char *name, struct value value) {
    const struct symbol *symbol = syntax_find(m->syntax, name);
    if (symbol) m->variables[symbol->index] = value;
}

struct value trace_definition(struct trace *t, const struct op *op, const struct value *args,
                              const struct value *extra) {
    struct machine m = machine_for(t, &op->syntax);
    for (int i = 0; i < op->parameter_count; i++) bind(&m, op->parameters[i].name, args[i]);
    if (extra) {
        bind(&m, "g", extra[0]);
        bind(&m, "r", extra[1]);
    }
    enum dtype outer = call_settle_default_float(t, op, args);
    machine_run(&m);
    t->default_float = outer;
    return m.last;
}
