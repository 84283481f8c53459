/* A tensor that is carried past a checkpoint has forgotten what it was computed from. So the tracer avoids a
 * checkpoint that would part a possible target of grad from something that depends on it. Where it cannot, it
 * marks both, and grad refuses rather than be wrong. */
#include "kernels/trace/machine.h"

enum { IS_SEVERED = 1, IS_DEPENDENT = 2 };

struct dependence {
    uint64_t targets; /* a bit for each, which several may share */
    bool is_on_severed;
};

struct findings {
    struct dependence *own, *read; /* for each node: what it is, and what it is computed from */
    uint64_t severed;
};

/* The nodes that an operand has been read as. */
static void for_operand(const struct trace *t, int operand, struct dependence *of, struct dependence more) {
    struct reading_node whole = {t->readings[operand], .node = t->operands[operand].node};
    for (const struct reading_node *r = t->operands[operand].kind == VALUE_TENSOR ? &whole : whole.next; r;
         r = r->next) {
        of[r->node->id].targets |= more.targets;
        of[r->node->id].is_on_severed |= more.is_on_severed;
    }
}

static uint64_t bit_for(int number) {
    return (uint64_t)1 << number % 64;
}

static struct dependence *spread(struct trace *t, const struct dependence *own) {
    struct dependence *read = TRACE_ARRAY(t, t->graph.nodes.count, struct dependence);
    for (int id = 0; id < t->graph.nodes.count; id++) {
        const struct node *node = t->graph.nodes.items[id];
        bool passes = node->is.kind == NODE_CALL || dtype_is_inexact(node->is.dtype);
        if (node->is.kind == NODE_MAP && node->is.formula == F_STOP_GRADIENT) passes = false;
        for (int i = 0; passes && i < node->input_count; i++) {
            int input = node->in[i] ? node->in[i]->id : id;
            read[id].targets |= read[input].targets | (input == id ? 0 : own[input].targets);
            read[id].is_on_severed |= read[input].is_on_severed || (input != id && own[input].is_on_severed);
        }
    }
    return read;
}

static struct findings examine(const struct saving *s) {
    struct trace *t = s->m->t;
    const struct syntax *syntax = s->m->syntax;
    struct findings found = {TRACE_ARRAY(t, t->graph.nodes.count, struct dependence)};
    for (int i = 0; i < t->operand_count; i++) {
        bool is_target = i < syntax->operands.count && s->is_kept_operand[i] &&
                         variables_may_be_target(s->m, syntax->operands.items[i]);
        for_operand(t, i, found.own,
                    (struct dependence){is_target ? bit_for(i) : 0, t->marks[i] & IS_DEPENDENT});
    }
    for (int i = 0; i < s->tensors.count; i++) {
        const struct saved_tensor *saved = &s->tensors.items[i];
        if (saved->is_target)
            found.own[saved->value.node->id].targets |=
                bit_for(saved->carry < 0 ? saved->operand : syntax->operands.count + saved->carry);
    }
    found.read = spread(t, found.own);
    for (int i = 0; i < s->tensors.count; i++)
        found.severed |= found.read[s->tensors.items[i].value.node->id].targets;
    return found;
}

/* From the start of the outermost loop on, or in any function. */
static bool may_reach_grad(const struct machine *m) {
    int first = m->frames.count ? m->frames.items->call : m->next;
    for (int i = 0; i < m->t->stack.count; i++)
        if (value_is(m->t->stack.items[i], FORM_LOOP)) first = LESSER(first, m->t->stack.items[i].list->term);
    return first <= m->t->request->program->last_grad;
}

bool severance_threatens(const struct saving *s) {
    return s->m->t->has_grad && may_reach_grad(s->m) && examine(s).severed;
}

void severance_save(struct saving *s) {
    struct trace *t = s->m->t;
    if (!t->has_grad) return;
    int operands = program_operand_count(t->request->program);
    struct findings found = examine(s);
    unsigned char *marks = TRACE_ARRAY(t, operands + s->carried.count, unsigned char);
    for (int i = 0; i < operands; i++) marks[i] = t->marks[i] | (found.severed & bit_for(i) ? IS_SEVERED : 0);
    for (int i = 0; i < s->tensors.count; i++) {
        const struct saved_tensor *saved = &s->tensors.items[i];
        struct dependence read = found.read[saved->value.node->id];
        if (saved->carry < 0) continue;
        marks[operands + saved->carry] =
            (saved->operand < 0 ? 0 : t->marks[saved->operand]) |
            (saved->is_target && found.severed & bit_for(operands + saved->carry) ? IS_SEVERED : 0) |
            (read.targets || read.is_on_severed ? IS_DEPENDENT : 0);
    }
    checkpoint_put(s, marks, (size_t)operands + (size_t)s->carried.count);
}

void trace_check_unsevered(struct trace *t, const struct node *loss, struct value target) {
    int operand = target.kind == VALUE_DATA ? target.operand : operand_behind(t, target);
    if (operand < 0 || !(t->marks[operand] & IS_SEVERED)) return;
    struct dependence *own = TRACE_ARRAY(t, t->graph.nodes.count, struct dependence);
    for (int i = 0; i < t->operand_count; i++)
        for_operand(t, i, own,
                    (struct dependence){.is_on_severed = i != operand && t->marks[i] & IS_DEPENDENT});
    if (own[loss->id].is_on_severed || spread(t, own)[loss->id].is_on_severed)
        trace_fail(
            t, ERR_UNSUPPORTED,
            "the loss comes from earlier rounds of a loop that is too long to differentiate; use a for of fewer "
            "rounds, or stop_gradient on what passes from round to round");
}
