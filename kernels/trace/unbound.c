#include "kernels/trace/unbound.h"

#include "kernels/trace/trace.h"

#include <string.h>

/* `bound` has a place for each symbol. */
static void bind(const struct syntax *syntax, bool *bound, int scope, const char *name, size_t length) {
    const struct symbol *symbol = syntax_find_in(syntax, scope, name, length);
    if (symbol) bound[symbol->index] = true;
}

/* And the prefixes that it makes. */
static void bind_with_prefixes(const struct syntax *syntax, bool *bound, const struct symbol *symbol) {
    bound[symbol->index] = true;
    for (const char *dot = symbol->name; (dot = strchr(dot, '.')); dot++)
        bind(syntax, bound, symbol->scope, symbol->name, (size_t)(dot - symbol->name));
}

static bool is_bound(const struct term *term, const bool *bound) {
    for (int i = 0; i < term->choice_count; i++)
        if (bound[term->choices[i]->index]) return true;
    return term->symbol && (!term->choice_count || bound[term->symbol->index]);
}

/* In a text with loops or functions, an assignment anywhere may come first. */
static struct unbound walk_terms(const struct syntax *syntax, bool *bound) {
    const struct term *first = syntax->terms.items, *end = first + syntax->terms.count;
    for (const struct term *term = first; !syntax->units.items->is_plain && term < end; term++)
        if (term->code == TERM_ASSIGN && term->choice_count &&
            (!term->path || term->path->steps[term->path->count - 1].attribute))
            bind_with_prefixes(syntax, bound, *term->choices);
    for (const struct term *term = first; term < end; term++) {
        if (term->code == TERM_NAME && !is_bound(term, bound))
            return (struct unbound){term->choices[term->choice_count - 1]->name, term->at};
        if (term->code == TERM_ASSIGN && term->choice_count)
            bind_with_prefixes(syntax, bound, *term->choices);
    }
    return (struct unbound){0};
}

/* A closing expression is named after the outputs of its op, which may be any that the program calls. */
static void bind_closing_expression(const struct syntax *syntax, bool *bound) {
    if (!syntax->units.items->closes_with_expression) return;
    bind(syntax, bound, 0, "result", strlen("result"));
    bool has_numbered = false;
    for (const struct term *term = syntax->terms.items; term < syntax->terms.items + syntax->terms.count;
         term++) {
        const struct op *op =
            term->code == TERM_CALL || term->code == TERM_METHOD ? catalogue_find(term->text) : NULL;
        for (int i = 0; op && i < op->output_count; i++)
            bind(syntax, bound, 0, op->outputs[i], strlen(op->outputs[i]));
        has_numbered |= op && op->row.is_numbered;
    }
    for (int i = 0; has_numbered && i < syntax->symbols.count; i++)
        bound[i] |= !strncmp(syntax->symbols.items[i]->name, NUMBERED_PREFIX, strlen(NUMBERED_PREFIX));
}

static const char *first_unbound(const struct symbol *const *symbols, int count, const bool *bound) {
    for (int i = 0; i < count; i++)
        if (symbols[i] && !bound[symbols[i]->index]) return symbols[i]->name;
    return NULL;
}

bool unbound_find(const struct program *program, const struct operand *operands, struct unbound *found) {
    const struct syntax *syntax = &program->syntax;
    bool *bound = host_zalloc((size_t)syntax->symbols.count + 1, sizeof *bound);
    if (!bound) return false;
    for (int i = 0; i < syntax->symbols.count; i++) {
        const struct symbol *symbol = syntax->symbols.items[i];
        if (symbol->is_bound ||
            (symbol->operand >= 0 && (operands[symbol->operand].kind || trace_is_constant(symbol->name))))
            bind_with_prefixes(syntax, bound, symbol);
    }
    *found = walk_terms(syntax, bound);
    bind_closing_expression(syntax, bound);
    if (!found->name) found->name = first_unbound(program->stores.items, program->stores.count, bound);
    if (!found->name) found->name = first_unbound(program->outputs.items, program->outputs.count, bound);
    free(bound);
    return true;
}
