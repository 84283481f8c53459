/* From names to symbols. As in Python, a name that a function assigns anywhere is its own throughout, so this
 * waits until the whole text is parsed. */
#include "proto/parser.h"

#include <string.h>

size_t syntax_scoped_name(struct scoped_name *key, int scope, const char *name, size_t length) {
    if (length > LONGEST_NAME) return 0;
    key->scope = scope;
    *(char *)mempcpy(key->text, name, length) = '\0';
    return sizeof key->scope + length;
}

const struct symbol *syntax_find_in(const struct syntax *syntax, int scope, const char *name, size_t length) {
    struct scoped_name key;
    if (length > LONGEST_NAME) return NULL;
    struct table_entry *entry =
        table_find(&syntax->names, &key, syntax_scoped_name(&key, scope, name, length));
    return entry ? CONTAINER_OF(entry, struct symbol, entry) : NULL;
}

static struct symbol *find(const struct parser *p, int scope, const char *name, size_t length) {
    const struct symbol *symbol = syntax_find_in(p->syntax, scope, name, length);
    return symbol ? p->syntax->symbols.items[symbol->index] : NULL;
}

struct symbol *parser_intern(struct parser *p, int scope, const char *name, size_t length) {
    struct syntax *syntax = p->syntax;
    struct symbol *symbol = find(p, scope, name, length);
    struct scoped_name key;
    if (symbol) return symbol;
    if (length > LONGEST_NAME)
        attempt_fail(&p->attempt, ERR_SYNTAX, "a name may have at most %d characters", MAX_TENSOR_NAME);
    size_t bytes = syntax_scoped_name(&key, scope, name, length);
    char *kept = memcpy(attempt_array(&p->attempt, bytes + 1, 1), &key, bytes);
    symbol = attempt_array(&p->attempt, 1, sizeof *symbol);
    *symbol = (struct symbol){.name = kept + sizeof key.scope, scope, syntax->symbols.count, -1};
    VECTOR_PUSH(&p->attempt, syntax->symbols, symbol);
    VECTOR_PUSH(&p->attempt, syntax->scopes.items[scope]->symbols, symbol);
    if (!table_add(&syntax->names, &symbol->entry, kept, bytes) && !error_no_memory(p->attempt.err))
        attempt_rethrow(&p->attempt);
    return symbol;
}

int parser_open_scope(struct parser *p, bool is_function) {
    struct scope *scope = attempt_array(&p->attempt, 1, sizeof *scope);
    int outer = p->scope;
    *scope = (struct scope){outer, p->unit.scope,
                            is_function || (outer >= 0 && p->syntax->scopes.items[outer]->in_function)};
    p->scope = VECTOR_PUSH(&p->attempt, p->syntax->scopes, scope);
    return outer;
}

int parser_open_block(struct parser *p) {
    int outer = p->block;
    p->block = VECTOR_PUSH(&p->attempt, p->blocks, outer);
    return outer;
}

/* A name with dots is never local: it is the unit's, unless its first part turns out to hold a prefix. */
void parser_declare(struct parser *p, const char *name, bool is_quoted) {
    if (is_quoted || !strchr(name, '.')) parser_intern(p, p->scope, name, strlen(name))->assigned = true;
}

void parser_mark_use(struct parser *p, int first, enum term_use use) {
    struct term *terms = p->syntax->terms.items;
    bool is_name = first + 1 == p->syntax->terms.count && terms[first].code == TERM_NAME;
    if (use == USE_WATCHED && !is_name) {
        p->syntax->watches_indirectly |= !p->unit.is_plain;
        use = USE_PASSED;
    }
    for (int i = first; i < p->syntax->terms.count; i++) terms[i].use = GREATER(terms[i].use, use);
}

static bool is_assigned_for(const struct parser *p, const struct symbol *symbol, int block) {
    while (block >= symbol->assigned_in && block) block = p->blocks.items[block];
    return block + 1 == symbol->assigned_in;
}

struct symbol *parser_read(struct parser *p, int scope, const char *name, size_t length) {
    struct symbol *symbol = parser_intern(p, scope, name, length);
    if (symbol->operand < 0 && !is_assigned_for(p, symbol, p->block))
        symbol->operand = VECTOR_PUSH(&p->attempt, p->syntax->operands, symbol);
    return symbol;
}

bool syntax_is_attribute(const char *name, size_t length) {
    static const char *const names[] = {"T", "mT", "shape", "ndim", "size", "dtype", "real", "imag"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strlen(names[i]) == length && !memcmp(name, names[i], length)) return true;
    return false;
}

static struct symbol *find_variable(const struct parser *p, const struct term *term) {
    size_t length =
        term->is_quoted || term->code == TERM_CALL ? strlen(term->text) : strcspn(term->text, ".");
    for (int scope = term->scope; scope >= 0; scope = p->syntax->scopes.items[scope]->parent) {
        struct symbol *symbol = find(p, scope, term->text, length);
        if (symbol && symbol->assigned) return symbol;
    }
    return NULL;
}

/* Whether `w.T` is a tensor or the transpose of one is only known at run time, so both are listed. */
static void list_choices(struct parser *p, struct term *term, bool reads) {
    VECTOR(struct symbol *) choices = {0};
    size_t length = strlen(term->text);
    for (const char *dot;; length = (size_t)(dot - term->text)) {
        struct symbol *symbol = (reads ? parser_read : parser_intern)(p, p->unit.scope, term->text, length);
        VECTOR_PUSH(&p->attempt, choices, symbol);
        dot = reads && !term->is_quoted ? memrchr(term->text, '.', length) : NULL;
        if (!dot || is_assigned_for(p, symbol, term->block) ||
            !syntax_is_attribute(dot + 1, length - (size_t)(dot + 1 - term->text)))
            break;
    }
    choices.items[choices.count - 1]->may_be_prefix |= reads;
    term->choices = choices.items;
    term->choice_count = choices.count;
}

static void note_use(struct parser *p, const struct term *term, struct symbol *symbol) {
    symbol->is_read_in_function |=
        p->syntax->scopes.items[term->scope]->in_function && symbol->scope != term->scope;
    symbol->is_passed |= term->use >= USE_PASSED;
}

static void note_watched(struct parser *p, const struct term *term) {
    struct symbol *symbol = term->choice_count ? *term->choices : term->symbol;
    bool goes_through_prefix = term->symbol && strcmp(term->symbol->name, term->text) != 0;
    symbol->watched |= !goes_through_prefix || term->choice_count;
    p->syntax->watches_indirectly |= !p->unit.is_plain && (goes_through_prefix || symbol->is_bound);
}

static void resolve_name(struct parser *p, struct term *term) {
    bool reads = term->code == TERM_NAME || term->path;
    term->symbol = find_variable(p, term);
    if (!term->symbol || symbol_is_global(p->syntax, term->symbol)) list_choices(p, term, reads);
    if (term->symbol && (reads || strchr(term->text, '.'))) note_use(p, term, term->symbol);
    for (int i = 0; reads && i < term->choice_count; i++) note_use(p, term, term->choices[i]);
    if (term->code == TERM_NAME && term->use == USE_WATCHED) note_watched(p, term);
    if (term->code == TERM_NAME) return;
    struct symbol *assigned = term->choice_count ? *term->choices : term->symbol;
    assigned->is_bound |= term->is_binding;
    assigned->assigned |= !term->path;
    if (!term->path && !is_assigned_for(p, assigned, term->block)) assigned->assigned_in = term->block + 1;
}

static void find_closing(struct parser *p) {
    struct unit *unit = &p->unit;
    const struct term *first = p->syntax->terms.items + unit->closing_term,
                      *last = p->syntax->terms.items + p->syntax->terms.count - 2;
    if (unit->closing_term < 0 || last < first) return;
    unit->closes_with_expression = last->code == TERM_STATEMENT;
    for (const struct term *term = first; last->code == TERM_ASSIGN && term <= last; term++) {
        if (term->code != TERM_ASSIGN || term->is_binding) continue;
        if (term->path) return (void)(unit->closing.count = 0);
        VECTOR_PUSH(&p->attempt, unit->closing, *term->choices);
    }
}

/* An argument of the program's own function may be asked about under the parameter's name. */
static void pass_arguments(struct parser *p, int call) {
    const struct term *terms = p->syntax->terms.items;
    for (int i = call - 1;
         i >= p->unit.first_term && terms[i].code <= TERM_GATHERED && call - i < MAX_NESTING; i--) {
        if (terms[i].code != TERM_NAME) continue;
        if (terms[i].symbol) terms[i].symbol->is_passed = true;
        if (terms[i].choice_count) (*terms[i].choices)->is_passed = true;
    }
}

void parser_resolve(struct parser *p) {
    for (int i = p->unit.first_term; i < p->syntax->terms.count; i++) {
        struct term *term = &p->syntax->terms.items[i];
        p->attempt.at = term->at;
        p->block = term->block;
        if (term->code == TERM_NAME || term->code == TERM_ASSIGN) resolve_name(p, term);
        if (term->code != TERM_CALL || p->unit.is_plain || !(term->symbol = find_variable(p, term))) continue;
        note_use(p, term, term->symbol);
        pass_arguments(p, i);
    }
    p->block = 0;
    find_closing(p);
}
