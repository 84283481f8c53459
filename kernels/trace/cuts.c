/* Where a value on the device decides what comes next, a piece ends in one of two ways.
 *
 * At a *checkpoint* the machine's state is saved, and the next piece goes on from there. At a *question* the
 * piece only computes the answer, and the next starts where this one did, and knows it. That does work again,
 * so it is for where no checkpoint can be: within an op, or across a gradient's path. */
#include "kernels/trace/machine.h"

#define LARGEST_ON_HOST (8 * KIB) /* carried in the payload, so that it takes no allocation and no step */

static noreturn void end_piece(struct trace *t) {
    results_keep(t);
    if (!t->cut.state) appends_keep_for_question(t);
    appends_finish(t);
    scalars_finish(t);
    t->cut.is_made = true;
    trace_fail(t, ERR_INTERNAL, "the piece ends here");
}

static int add_carry(struct trace *t, struct carry carry) {
    return TRACE_PUSH(t, t->cut.carries, carry);
}

static int add_result(struct trace *t, struct traced_result result) {
    return TRACE_PUSH(t, t->results, result);
}

static void carry_value(struct trace *t, struct value value) {
    if (value.kind == VALUE_SCALAR)
        return (void)add_carry(t, (struct carry){CARRY_CELL, scalar_cell(t, value)});
    int operand = operand_behind(t, value);
    if (operand >= program_operand_count(t->request->program) &&
        (t->request->operands[operand].kind == OPERAND_INLINE || node_count(value.node) != 1))
        return (void)add_carry(t, (struct carry){CARRY_OPERAND, operand});
    struct traced_result result = result_begin(t, "", value);
    if (node_count(result.value.node) == 1 ||
        (tensor_type_bytes(&result.type) <= LARGEST_ON_HOST && !append_has_tail(value)))
        result_show(t, &result);
    else
        result.kept = t->kept_count++;
    add_carry(t, (struct carry){CARRY_RESULT, add_result(t, result)});
}

static void list_questions(struct trace *t) {
    for (int i = program_operand_count(t->request->program); i < trace_operand_total(t->request); i++)
        add_carry(t, (struct carry){CARRY_OPERAND, i});
    for (int i = t->request->resolved.count; i < t->questions.count; i++) {
        const struct compaction *c = t->questions.items[i].mask;
        int answer = -1;
        if (c) {
            trace_without_padding(t); /* the pieces must agree on the mask's shape */
            struct traced_result count = result_begin(t, "count", value_of(c->count));
            result_show(t, &count);
            add_carry(t, (struct carry){CARRY_RESULT, add_result(t, result_kept_as_it_is(t, "words", c->words,
                                                                                         t->kept_count++))});
            add_carry(t, (struct carry){CARRY_RESULT, add_result(t, result_kept_as_it_is(t, "ends", c->ends,
                                                                                         t->kept_count++))});
            answer = add_result(t, count);
        } else if (t->questions.items[i].value.kind) {
            carry_value(t, t->questions.items[i].value);
        }
        TRACE_PUSH(t, t->cut.answers, answer);
    }
    t->cut.lasting = t->cut.carries.count;
}

void trace_await_counts(struct trace *t) {
    t->graph.attempt.subject = NULL;
    graph_remark(&t->graph,
                 "the count of a mask sets a shape, so the program stops here to read it, is planned anew "
                 "for each count and each length, and cannot batch; `where` keeps shapes fixed");
    t->results.count = t->kept_count = t->cut.carries.count = 0;
    list_questions(t);
    end_piece(t);
}

int trace_ask(struct trace *t, struct question question, int operands) {
    if (t->questions.count == MAX_QUESTIONS)
        trace_fail(t, ERR_TOO_LARGE, "the program is past the limit of %d masks that set a shape; use where",
                   MAX_QUESTIONS);
    TRACE_PUSH(t, t->questions, question);
    return (t->next_answer += operands) - operands;
}

/* False if that would cut a gradient's path, and a question can be asked instead. */
static bool save(struct saving *s, bool spares_gradients) {
    struct trace *t = s->m->t;
    checkpoint_save(s);
    if (spares_gradients && t->questions.count < MAX_QUESTIONS - MAX_QUESTIONS / 8 && severance_threatens(s))
        return false;
    severance_save(s);
    t->cut.state = s->state.items;
    t->cut.state_bytes = (size_t)s->state.count;
    t->cut.lasting = s->carried.count;
    for (int i = 0; i < program_operand_count(t->request->program); i++)
        if (!s->is_kept_operand[i] && t->request->operands[i].kind) TRACE_PUSH(t, t->cut.dropped, i);
    return true;
}

static noreturn void end_at_checkpoint(struct saving *s) {
    for (int i = 0; i < s->carried.count; i++) carry_value(s->m->t, s->carried.items[i]);
    trace_find_patches(s->m->t);
    end_piece(s->m->t);
}

void cut_between_rounds(struct machine *m, bool spares_gradients) {
    struct saving s = {m};
    if (save(&s, spares_gradients)) end_at_checkpoint(&s);
}

static bool is_answered(const struct trace *t) {
    return t->questions.count < t->request->resolved.count;
}

static struct value element_of(struct trace *t, int operand) {
    return scalar_of_operand(t, (struct cell){CELL_ELEMENT, operand}, t->latitude->grain != GRAIN_EXACT);
}

static struct value guessed(struct trace *t, struct node *x, int64_t guess) {
    t->has_guessed = true;
    TRACE_PUSH(t, t->effects, x);
    graph_remark(&t->graph, "a tensor's value steers the program, so it stops here to read that");
    return value_from_number(t, x->is.dtype == DT_BOOL ? number_from_bool(guess) : number_from_whole(guess));
}

struct value cut_for_number(struct machine *m, struct value value, const char *what, int64_t guess) {
    struct trace *t = m->t;
    struct shape shape = value_describe(t, value).type.shape;
    if (shape_count(&shape) != 1)
        trace_fail(t, ERR_ARGUMENT, "%s must have one element, not shape %s; reduce it, as with any or all",
                   what, SHAPE_TEXT(&shape));
    if (value.kind == VALUE_SCALAR) return value;
    if (value.kind == VALUE_LIST) return cut_for_number(m, value.list->items[0], what, guess);
    if (value.kind == VALUE_DATA) return element_of(t, value.operand);
    struct node *source = node_source(value.node);
    if (source->is.kind == NODE_CONSTANT)
        return value_from_number(t, number_load(source->is.dtype, source->is.element));
    struct value foreseen = trace_foresee(t, value.node);
    if (foreseen.kind) return foreseen;
    if (t->request->survey) return guessed(t, value.node, guess);
    int operand = source->is.kind == NODE_INPUT && node_count(source) == 1
                      ? t->slots.items[source->is.index].operand
                      : -1;
    if (operand >= 0 && t->request->operands[operand].type.dtype != DT_NONE) return element_of(t, operand);
    if (is_answered(t)) return element_of(t, trace_ask(t, (struct question){0}, 1));

    struct saving s = {m, value.node};
    t->graph.attempt.subject = NULL;
    if (m->is_program && save(&s, true)) end_at_checkpoint(&s);
    trace_ask(t, (struct question){.value = value}, 1);
    list_questions(t);
    end_piece(t);
}

static struct value shown(struct trace *t, struct value value) {
    if (value.kind == VALUE_LIST && value.list->is_tuple)
        trace_fail(t, ERR_ARGUMENT, "a tuple cannot be yielded; give each item a name");
    if (value.uncounted) trace_await_counts(t);
    return value.kind == VALUE_SCALAR && !value_is_complex(t, value) ? value : value_as_tensor(t, value);
}

void cut_for_yield(struct machine *m) {
    struct trace *t = m->t;
    const struct term *term = machine_term(m);
    struct value *values = TRACE_ARRAY(t, term->count, struct value);
    if (m->frames.count) return; /* a stored program that is called yields nothing */
    for (int i = 0; i < term->count; i++) values[i] = shown(t, machine_top(m, term->count)[i]);
    for (int i = 0; t->request->survey && i < term->count; i++)
        if (values[i].kind == VALUE_TENSOR) TRACE_PUSH(t, t->effects, values[i].node);
    if (t->request->survey) return;
    if (is_answered(t)) return (void)trace_ask(t, (struct question){0}, 0);

    struct saving s = {m};
    t->stack.count -= term->count;
    m->next++;
    bool is_saved = save(&s, true);
    if (!is_saved) {
        trace_ask(t, (struct question){0}, 0);
        list_questions(t);
    }
    for (int i = 0; i < term->count; i++) {
        int place = is_saved ? checkpoint_carry(&s, values[i]) : t->cut.carries.count;
        if (!is_saved) carry_value(t, values[i]);
        TRACE_PUSH(t, t->cut.yields, (struct yielded){term->keywords[i], place});
    }
    if (is_saved) end_at_checkpoint(&s);
    end_piece(t);
}
