/* A short loop is unrolled, so that it fuses. Any other is cut between rounds, and one plan then serves them
 * all, with the counter as data. */
#include "kernels/trace/machine.h"

enum {
    SHORT_ROUNDS = 64,
    SHORT_WHILE_ROUNDS = 16, /* whose number is not known beforehand */
    SHORT_OPERATIONS = 2000,
    MOST_SELECTING_ROUNDS = 512,
    /* A piece of a long loop has up to so many rounds, to spread the cost of a cut. Loops that have fewer
     * left go round by round, and so share batches whatever their bounds. */
    BRISK_ROUNDS = 32,
    BRISK_OPERATIONS = 400,
};

static bool is_constant(struct value scalar) {
    return scalar.kind != VALUE_SCALAR || scalar.scalar->cell < 0;
}

static bool has_list(struct value source) {
    bool has = source.kind == VALUE_LIST;
    for (int i = 0; source.kind == VALUE_OBJECT && i < source.list->count; i++)
        has |= has_list(source.list->items[i]);
    return has;
}

struct value loop_begin(struct machine *m, const struct value *source) {
    struct trace *t = m->t;
    struct value items[] = {{0}, {VALUE_NONE}, {VALUE_NONE}};
    if (source) {
        items[LOOP_SOURCE] = source->kind == VALUE_PREFIX ? prefix_members(m, *source) : *source;
        items[LOOP_COUNT] = sequence_length(m, items[LOOP_SOURCE]);
    }
    if (source && machine_term(m)->is_brief) {
        int64_t count = value_pin_int(t, items[LOOP_COUNT], "a length");
        if (count > trace_operation_limit(t)) trace_charge(t, count);
        items[LOOP_COUNT] = value_from_int(t, count);
    }
    t->loops++;
    items[LOOP_INDEX] = value_from_int(t, 0);
    return machine_object(t, FORM_LOOP, m->next, items, COUNT(items));
}

void loops_count(struct machine *m) {
    m->t->loops = 0;
    for (int i = 0; i < m->t->stack.count; i++) m->t->loops += value_is(m->t->stack.items[i], FORM_LOOP);
}

void loop_note_selection(struct machine *m) {
    for (int i = m->t->stack.count; i--;) {
        const struct value *value = &m->t->stack.items[i];
        if (!value_is(*value, FORM_LOOP)) continue;
        struct value count = value->list->items[LOOP_COUNT];
        value->list->notes->selects |=
            count.kind == VALUE_SCALAR && is_constant(count) && arg_int(count) <= MOST_SELECTING_ROUNDS;
        return;
    }
}

static bool has_many_rounds_left(struct trace *t, const struct value *loop) {
    struct value many = value_from_int(t, BRISK_ROUNDS);
    if (is_constant(loop[LOOP_INDEX]) || t->latitude->unrolling != UNROLL_FREELY) return false;
    if (loop[LOOP_COUNT].kind == VALUE_NONE) return scalar_decide(t, loop[LOOP_INDEX], F_GREATER, many);
    return scalar_decide(t, scalar_combine(t, F_SUBTRACT, loop[LOOP_COUNT], loop[LOOP_INDEX]),
                         F_GREATER_EQUAL, many);
}

bool loop_next(struct machine *m) {
    struct trace *t = m->t;
    struct list *loop = machine_top(m, 1)->list;
    struct value index = loop->items[LOOP_INDEX], source = loop->items[LOOP_SOURCE];
    trace_charge(t, 1);
    if (source.kind != VALUE_NONE && !scalar_decide(t, index, F_LESS, loop->items[LOOP_COUNT])) return false;
    if (!loop->notes->rounds++)
        *loop->notes = (struct loop_notes){1, t->operations, t->guards.count, t->grads,
                                           loop->notes->selects || has_list(source)};
    if (source.kind != VALUE_NONE) TRACE_PUSH(t, t->stack, sequence_item(m, source, index));
    loop->items[LOOP_INDEX] = scalar_combine(t, F_ADD, index, value_from_int(t, 1));
    return true;
}

static bool is_short(const struct trace *t, const struct list *loop) {
    struct value count = loop->items[LOOP_COUNT];
    if (!is_constant(loop->items[LOOP_INDEX]) || !is_constant(count)) return false;
    if (count.kind == VALUE_NONE)
        return loop->notes->rounds < SHORT_WHILE_ROUNDS && t->guards.count == loop->notes->guards;
    return arg_int(count) <= SHORT_ROUNDS;
}

static bool goes_on_unrolled(struct trace *t, const struct list *loop) {
    struct loop_notes *notes = loop->notes;
    struct value index = loop->items[LOOP_INDEX], count = loop->items[LOOP_COUNT];
    int spent = t->operations - notes->operations;
    if (count.kind == VALUE_SCALAR && is_constant(count) && is_constant(index) &&
        arg_int(index) == arg_int(count))
        return true;
    if (notes->is_needed_whole) return t->operations < MOST_BEFORE_GRAD;
    if (t->questions.count || t->latitude->unrolling == UNROLL_NEVER) return false;
    if (notes->selects) return t->has_unrolled = t->operations < trace_operation_limit(t) / 2;
    if (t->latitude->unrolling != UNROLL_FREELY) return false;
    if (notes->rounds == 1 && spent < BRISK_OPERATIONS)
        notes->is_brisk = has_many_rounds_left(t, loop->items);
    bool goes_on = is_short(t, loop)
                       ? spent < SHORT_OPERATIONS
                       : notes->is_brisk && notes->rounds < BRISK_ROUNDS && spent < BRISK_OPERATIONS;
    t->has_unrolled |= goes_on;
    t->has_unrolled_freely |= goes_on;
    return goes_on;
}

static bool is_surveyed_further(struct trace *t, const struct list *loop) {
    const struct survey *survey = t->request->survey;
    struct value count = loop->items[LOOP_COUNT];
    bool is_whole = count.kind == VALUE_NONE ? !t->has_guessed && loop->notes->rounds < SHORT_ROUNDS
                                             : arg_int(count) <= SHORT_ROUNDS;
    if (count.kind == VALUE_SCALAR && arg_int(loop->items[LOOP_INDEX]) == arg_int(count)) return true;
    bool goes_on = t->operations < trace_operation_limit(t) / 2 &&
                   (loop->notes->selects || loop->notes->rounds < survey->rounds || is_whole);
    t->has_guessed |= !goes_on;
    return goes_on;
}

bool loop_repeat(struct machine *m) {
    struct trace *t = m->t;
    const struct term *term = machine_term(m);
    struct list *loop = machine_top(m, 1)->list;
    if (term->is_brief || !m->is_program) return true;
    if (t->request->survey) return is_surveyed_further(t, loop);
    /* A piece that began within this round will be cut at the same place in the next. */
    if (!loop->notes->rounds || t->questions.count < t->request->resolved.count || goes_on_unrolled(t, loop))
        return true;
    int repeat = m->next;
    m->next += term->jump;
    /* A loop that takes gradients itself is done with them by the end of each round. */
    cut_between_rounds(m, t->grads == loop->notes->grads && t->operations < MOST_BEFORE_GRAD);
    m->next = repeat;
    return loop->notes->is_needed_whole = true;
}
