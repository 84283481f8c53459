/* A whole text, and what is added to its syntax afterwards. */
#include "proto/parser.h"

#include <string.h>

struct parsing {
    struct parser parser;
    const char *text;
    size_t length;
    const char *const *inputs;
    int input_count;
};

static void parse_unit(void *context) {
    struct parsing *parsing = context;
    struct parser *p = &parsing->parser;
    p->unit.scope = p->syntax->scopes.count;
    p->unit.first_term = p->syntax->terms.count;
    p->scope = -1;
    parser_open_scope(p, false);
    parser_open_block(p);
    for (int i = 0; i < parsing->input_count; i++) {
        struct symbol *input = parser_intern(p, p->scope, parsing->inputs[i], strlen(parsing->inputs[i]));
        input->assigned = input->is_bound = true;
        input->assigned_in = 1;
    }
    for (const char *at = parsing->text; !p->unit.is_plain && (at = strstr(at, "for")); at++)
        p->last_for = at;
    p->at.lexer = lexer_start(&p->attempt, parsing->text, parsing->length, p->unit.is_plain);
    parser_advance(p);
    parse_statements(p);
    parser_resolve(p);
    VECTOR_PUSH(&p->attempt, p->syntax->units, p->unit);
}

/* Takes back all that a failed unit added. Its memory stays in the arena. */
static void go_back(struct syntax *syntax, const struct syntax *before) {
    for (int i = before->symbols.count; i < syntax->symbols.count; i++)
        table_remove(&syntax->names, &syntax->symbols.items[i]->entry);
    syntax->terms.count = before->terms.count;
    syntax->symbols.count = before->symbols.count;
    syntax->operands.count = before->operands.count;
    syntax->scopes.count = before->scopes.count;
}

/* A text that can be read as plain is read so: its indentation is free, and no word is reserved. */
bool syntax_add_unit(struct syntax *syntax, const char *text, size_t length, const char *const *inputs,
                     int input_count, struct meter *meter, struct error *err) {
    struct syntax before = *syntax;
    struct error as_plain;
    if (length > MAX_PROGRAM_TEXT)
        return error_set(err, ERR_TOO_LARGE, "the program's text is past the limit of %zu MiB",
                         MAX_PROGRAM_TEXT / MIB);
    struct parsing parsing = {{{&syntax->arena, &as_plain, .meter = meter}, syntax, .unit.is_plain = true},
                              text,
                              length,
                              inputs,
                              input_count};
    if (attempt_run(&parsing.parser.attempt, parse_unit, &parsing)) return true;
    if (as_plain.code != ERR_SYNTAX) return *err = as_plain, false;
    go_back(syntax, &before);
    parsing.parser = (struct parser){{&syntax->arena, err, .meter = meter}, syntax};
    if (attempt_run(&parsing.parser.attempt, parse_unit, &parsing)) return true;
    if (err->code == ERR_SYNTAX && as_plain.at.line > err->at.line && parsing.parser.blocks.count == 1)
        *err = as_plain; /* it looks plain, and got further so */
    return false;
}

bool syntax_parse(struct syntax *syntax, const char *text, size_t length, struct meter *meter,
                  struct error *err) {
    *syntax = (struct syntax){0};
    return syntax_add_unit(syntax, text, length, NULL, 0, meter, err);
}

void syntax_clear(struct syntax *syntax) {
    table_clear(&syntax->names);
    arena_clear(&syntax->arena);
    free(syntax->terms.items);
    *syntax = (struct syntax){0};
}

size_t syntax_bytes(const struct syntax *syntax) {
    return syntax->arena.bytes + (size_t)syntax->terms.capacity * sizeof(struct term);
}

const struct symbol *syntax_find(const struct syntax *syntax, const char *name) {
    return syntax_find_in(syntax, 0, name, strlen(name));
}

struct late_read {
    struct parser parser;
    const char *name;
    bool is_operand;
};

static void read_late(void *context) {
    struct late_read *late = context;
    struct parser *p = &late->parser;
    struct symbol *symbol = parser_read(p, p->scope, late->name, strlen(late->name));
    symbol->is_read_late |= !late->is_operand;
    if (late->is_operand && symbol->operand < 0)
        symbol->operand = VECTOR_PUSH(&p->attempt, p->syntax->operands, symbol);
}

const struct symbol *syntax_read_late(struct syntax *syntax, int scope, const char *name, struct error *err) {
    struct late_read late = {{{&syntax->arena, err}, syntax, .scope = scope}, name};
    return attempt_run(&late.parser.attempt, read_late, &late)
               ? syntax_find_in(syntax, scope, name, strlen(name))
               : NULL;
}

bool syntax_add_operand(struct syntax *syntax, int scope, const char *name, struct error *err) {
    struct late_read late = {{{&syntax->arena, err}, syntax, .scope = scope}, name, true};
    return attempt_run(&late.parser.attempt, read_late, &late);
}
