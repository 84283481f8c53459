#include "proto/parser.h"

#include <string.h>

struct token parser_advance(struct parser *p) {
    struct token passed = p->at.token;
    p->at.token = lexer_next(&p->at.lexer);
    return passed;
}

struct token parser_peek(const struct parser *p) {
    struct lexer ahead = p->at.lexer;
    return lexer_next(&ahead);
}

bool parser_sees(const struct parser *p, const char *mark) {
    return p->at.token.kind == TOKEN_MARK && token_is(&p->at.token, mark);
}

bool parser_accept(struct parser *p, const char *mark) {
    return parser_sees(p, mark) && (parser_advance(p), true);
}

bool parser_at_statement_end(const struct parser *p) {
    return p->at.token.kind == TOKEN_END || p->at.token.kind == TOKEN_BREAK;
}

void parser_unexpected(struct parser *p, const char *wanted) {
    const struct token *token = &p->at.token;
    p->attempt.at = token->at;
    if (parser_at_statement_end(p))
        attempt_fail(&p->attempt, ERR_SYNTAX, "expected %s, but the statement ends", wanted);
    attempt_fail(&p->attempt, ERR_SYNTAX, "expected %s, but found '%.*s'%s", wanted,
                 (int)LESSER(token->length, 40), token->text,
                 token->kind == TOKEN_MARK && lexer_is_keyword(token)
                     ? "; to use that word as a name, put it in backquotes"
                     : "");
}

void parser_expect(struct parser *p, const char *mark, const char *wanted) {
    if (!parser_accept(p, mark)) parser_unexpected(p, wanted);
}

/* Between two brackets the parser descends at most once for each precedence, unless signs pile up. */
void parser_descend(struct parser *p) {
    enum { LEVELS = 12 };
    if (p->at.lexer.brackets > MAX_NESTING || ++p->depth > (MAX_NESTING + 1) * LEVELS)
        attempt_fail(&p->attempt, ERR_TOO_LARGE, "the program is past the limit of %d on nesting",
                     MAX_NESTING);
}

bool parser_look_for(struct cursor *cursor, bool (*is_wanted)(const struct token *)) {
    const struct token *token = &cursor->token;
    for (int depth = 0; token->kind != TOKEN_END && token->kind != TOKEN_BREAK && depth >= 0;
         cursor->token = lexer_next(&cursor->lexer)) {
        if (token->kind != TOKEN_MARK) continue;
        if (!depth && is_wanted(token)) return true;
        depth += token_is(token, "(") + token_is(token, "[") - token_is(token, ")") - token_is(token, "]");
    }
    return false;
}

int parser_emit(struct parser *p, struct term term) {
    term.scope = p->scope;
    term.block = p->block;
    struct syntax *s = p->syntax;
    if (s->terms.count == s->terms.capacity)
        s->terms.items = attempt_double(&p->attempt, s->terms.items, &s->terms.capacity, sizeof term);
    s->terms.items[s->terms.count] = term;
    return s->terms.count++;
}

void parser_land(struct parser *p, int jump) {
    p->syntax->terms.items[jump].jump = p->syntax->terms.count - jump;
}

const char *parser_name(struct parser *p, const struct token *token) {
    if (*token->text != '`') return attempt_string(&p->attempt, token->text, token->length);
    char *name = attempt_array(&p->attempt, token->length, 1), *end = name;
    for (size_t i = 1; i < token->length - 1; i += 1 + (token->text[i] == '`')) *end++ = token->text[i];
    return name;
}
