/* Which variables a checkpoint must keep. For 64 of them at a time, it follows every path from where the
 * machine is, up to an assignment. */
#include "kernels/trace/machine.h"

#include <string.h>

struct search {
    const struct machine *m;
    uint64_t *bit;     /* for each symbol, or 0 */
    uint64_t *reached; /* for each term: the variables that still have their values there */
    uint64_t live, read_in_functions, results;
    VECTOR(int) pending;
};

static uint64_t bit_of(const struct search *s, const struct symbol *symbol) {
    return symbol ? s->bit[symbol->index] : 0;
}

static void reach(struct search *s, int term, uint64_t variables) {
    if (!(variables & ~s->reached[term])) return;
    s->reached[term] |= variables;
    TRACE_PUSH(s->m->t, s->pending, term);
}

static void visit(struct search *s, int at) {
    const struct term *term = &s->m->syntax->terms.items[at];
    uint64_t variables = s->reached[at] & ~s->live, named = bit_of(s, term->symbol);
    for (int i = 0; i < term->choice_count; i++) named |= bit_of(s, term->choices[i]);
    if (term->code == TERM_ASSIGN && !term->path && (term->is_quoted || !strchr(term->text, '.')))
        variables &= ~named;
    if (term->code == TERM_CALL && term->symbol) named |= s->read_in_functions;
    s->live |= variables & (term->code == TERM_END ? s->results : named);
    if (term->code >= TERM_RETURN) return;
    if (term->code >= TERM_JUMP) reach(s, at + term->jump, variables);
    if (term->code != TERM_JUMP && term->code < TERM_REPEAT) reach(s, at + 1, variables);
}

static void search_for(struct search *s, const int *symbols, int count, bool *live) {
    const struct machine *m = s->m;
    s->live = s->read_in_functions = s->results = 0;
    trace_charge(m->t, m->syntax->terms.count / 4096);
    memset(s->reached, 0, (size_t)m->syntax->terms.count * sizeof *s->reached);
    for (int i = 0; i < count; i++) {
        uint64_t bit = s->bit[symbols[i]] = (uint64_t)1 << i;
        s->read_in_functions |= m->syntax->symbols.items[symbols[i]]->is_read_in_function ? bit : 0;
        s->results |= m->syntax->symbols.items[symbols[i]]->is_read_late ? bit : 0;
    }
    reach(s, m->next, UINT64_MAX);
    for (int i = 0; i < m->frames.count; i++) reach(s, m->frames.items[i].call + 1, UINT64_MAX);
    while (s->pending.count) visit(s, s->pending.items[--s->pending.count]);
    for (int i = 0; i < count; i++) {
        live[symbols[i]] = s->live >> i & 1;
        s->bit[symbols[i]] = 0;
    }
}

const bool *liveness_find(const struct machine *m) {
    struct trace *t = m->t;
    const struct syntax *syntax = m->syntax;
    struct search s = {m, TRACE_ARRAY(t, syntax->symbols.count, uint64_t),
                       TRACE_ARRAY(t, syntax->terms.count, uint64_t)};
    bool *live = TRACE_ARRAY(t, syntax->symbols.count, bool);
    int symbols[64], count = 0;
    for (int i = 0; i < syntax->symbols.count; i++) {
        const struct symbol *symbol = syntax->symbols.items[i];
        bool is_operand = symbol->operand >= 0 && t->request->operands[symbol->operand].kind;
        /* A prefix may lead to a dotted name, and a stored program may be called again. */
        live[i] = strchr(symbol->name, '.') || (is_operand && symbol->scope);
        if (!live[i] && (m->variables[i].kind || is_operand)) symbols[count++] = i;
        if (count < (int)COUNT(symbols) && (!count || i < syntax->symbols.count - 1)) continue;
        search_for(&s, symbols, count, live);
        count = 0;
    }
    return live;
}
