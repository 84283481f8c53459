#include "proto/parser.h"

#include <string.h>

enum { TAB_STOP = 8 };

static void parse_lines(struct parser *p, int indent);

static noreturn void refuse(struct parser *p, struct location at, const char *why) {
    p->attempt.at = at;
    attempt_fail(&p->attempt, ERR_SYNTAX, "%s", why);
}

/* Goes on to the next line's first token, and returns its indentation; -1 at the end. */
static int next_indent(struct parser *p) {
    while (p->at.token.kind == TOKEN_BREAK) parser_advance(p);
    const struct token *token = &p->at.token;
    int width = 0;
    for (const char *at = token->text - token->at.column + 1; *at == ' ' || *at == '\t'; at++)
        width = *at == ' ' ? width + 1 : ROUND_UP(width + 1, TAB_STOP);
    return token->kind == TOKEN_END ? -1 : width;
}

static void parse_yield(struct parser *p, struct location at) {
    VECTOR(const char *) names = {0};
    if (p->syntax->scopes.items[p->scope]->in_function) refuse(p, at, "'yield' belongs outside functions");
    bool bracketed = parser_accept(p, "(");
    do {
        int first = p->syntax->terms.count;
        parse_expression(p);
        const struct term *name = &p->syntax->terms.items[first];
        if (name->code != TERM_NAME || first + 1 < p->syntax->terms.count)
            refuse(p, name->at, "'yield' takes names; assign the expression to one first");
        VECTOR_PUSH(&p->attempt, names, name->text);
    } while (parser_accept(p, ",") && !parser_at_statement_end(p) && !parser_sees(p, ")"));
    if (bracketed) parser_expect(p, ")", "',' or ')'");
    parser_emit(p, (struct term){TERM_YIELD, names.count, .at = at, .keywords = names.items});
    p->syntax->yields |= !p->unit.scope;
}

static void parse_assert(struct parser *p, struct location at) {
    struct term term = {TERM_ASSERT, 1, .at = at, .text = "the assertion does not hold"};
    parse_expression(p);
    if (parser_accept(p, ",")) {
        if (p->at.token.kind != TOKEN_STRING) parser_unexpected(p, "a message in quotes");
        term.text = parser_string(p);
    }
    parser_emit(p, term);
}

static void parse_return(struct parser *p, struct location at) {
    if (!p->syntax->scopes.items[p->scope]->in_function) refuse(p, at, "'return' belongs in a function");
    if (parser_at_statement_end(p))
        parser_emit(p, (struct term){TERM_NONE, .at = at});
    else
        parse_tuple(p);
    parser_emit(p, (struct term){TERM_RETURN, .at = at});
}

static void parse_leap(struct parser *p, const struct token *word) {
    if (!p->loop) refuse(p, word->at, "'break' and 'continue' belong in a loop");
    int jump = parser_emit(p, (struct term){TERM_JUMP, .at = word->at});
    if (token_is(word, "break"))
        VECTOR_PUSH(&p->attempt, p->loop->breaks, jump);
    else
        VECTOR_PUSH(&p->attempt, p->loop->continues, jump);
}

static void parse_simple(struct parser *p) {
    struct token first = p->at.token;
    p->unit.closing_term = p->block ? -1 : p->syntax->terms.count;
    p->unit.closing_at = first.at;
    if (parser_accept(p, "yield")) {
        parse_yield(p, first.at);
    } else if (parser_accept(p, "assert")) {
        parse_assert(p, first.at);
    } else if (parser_accept(p, "return")) {
        parse_return(p, first.at);
    } else if (parser_accept(p, "break") || parser_accept(p, "continue")) {
        parse_leap(p, &first);
    } else if (!parser_accept(p, "pass") && !parse_assignment(p)) {
        parse_tuple(p);
        parser_emit(p, (struct term){TERM_STATEMENT, 1, .at = first.at});
    }
    if (!parser_at_statement_end(p)) parser_unexpected(p, "an operator or the end of the statement");
}

static void parse_simple_line(struct parser *p) {
    do {
        parse_simple(p);
        while (token_is(&p->at.token, ";")) parser_advance(p);
    } while (!parser_at_statement_end(p));
}

/* From the colon on. */
static void parse_block(struct parser *p, int outer_indent) {
    parser_expect(p, ":", "':'");
    int outer = parser_open_block(p);
    if (++p->nesting > MAX_BLOCK_NESTING)
        attempt_fail(&p->attempt, ERR_TOO_LARGE, "the program is past the limit of %d on nested blocks",
                     MAX_BLOCK_NESTING);
    if (!parser_at_statement_end(p)) {
        parse_simple_line(p);
    } else {
        int indent = next_indent(p);
        if (indent <= outer_indent) refuse(p, p->at.token.at, "expected an indented block");
        parse_lines(p, indent);
    }
    p->nesting--;
    p->block = outer;
}

static void parse_if(struct parser *p, struct location at, int indent) {
    VECTOR(int) ends = {0};
    bool goes_on;
    do {
        parse_expression(p);
        int branch = parser_emit(p, (struct term){TERM_BRANCH, .at = at});
        parse_block(p, indent);
        goes_on = next_indent(p) == indent && (parser_sees(p, "elif") || parser_sees(p, "else"));
        if (goes_on) VECTOR_PUSH(&p->attempt, ends, parser_emit(p, (struct term){TERM_JUMP, .at = at}));
        parser_land(p, branch);
        at = p->at.token.at;
    } while (goes_on && parser_accept(p, "elif"));
    if (goes_on && parser_accept(p, "else")) parse_block(p, indent);
    for (int i = 0; i < ends.count; i++) parser_land(p, ends.items[i]);
}

static void parse_loop(struct parser *p, const struct token *word, int indent) {
    struct open_loop loop = {0}, *outer = p->loop;
    int block = p->block, head, test = -1;
    if (token_is(word, "for")) {
        head = parse_loop_head(p, word->at, false);
    } else {
        parser_emit(p, (struct term){TERM_ITERATE, .at = word->at});
        head = parser_emit(p, (struct term){TERM_NEXT, .at = word->at});
        parse_expression(p);
        test = parser_emit(p, (struct term){TERM_BRANCH, .at = word->at, .ends_loop = true});
    }
    p->loop = &loop;
    parse_block(p, indent);
    p->loop = outer;
    p->block = block;
    for (int i = 0; i < loop.continues.count; i++) parser_land(p, loop.continues.items[i]);
    parser_emit(p, (struct term){TERM_REPEAT, .jump = head - p->syntax->terms.count, .at = word->at});
    parser_land(p, head);
    if (test >= 0) parser_land(p, test);
    if (next_indent(p) == indent && parser_sees(p, "else"))
        refuse(p, p->at.token.at, "a loop has no 'else' here; set a variable before its 'break'");
    for (int i = 0; i < loop.breaks.count; i++) parser_land(p, loop.breaks.items[i]);
    parser_emit(p, (struct term){TERM_DROP, 1, .at = word->at});
}

static struct token expect_plain_name(struct parser *p, const char *wanted) {
    const struct token *token = &p->at.token;
    if (token->kind != TOKEN_NAME || (*token->text != '`' && memchr(token->text, '.', token->length)))
        parser_unexpected(p, wanted);
    return parser_advance(p);
}

/* The defaults are computed outside the function. */
static void parse_parameters(struct parser *p, struct function *function) {
    VECTOR(struct symbol *) parameters = {0};
    parser_expect(p, "(", "'('");
    while (!parser_sees(p, ")")) {
        struct token token = expect_plain_name(p, "a parameter's name");
        const char *name = parser_name(p, &token);
        struct symbol *symbol = parser_intern(p, function->scope, name, strlen(name));
        if (symbol->assigned) refuse(p, token.at, "two parameters have this name");
        symbol->assigned = symbol->is_bound = true;
        VECTOR_PUSH(&p->attempt, parameters, symbol);
        if (parser_accept(p, "=")) {
            parse_expression(p);
            function->default_count++;
        } else if (function->default_count) {
            refuse(p, token.at, "a parameter without a default follows one that has one");
        }
        if (!parser_accept(p, ",")) break;
    }
    parser_expect(p, ")", "',' or ')'");
    function->parameters = parameters.items;
    function->parameter_count = parameters.count;
}

static void parse_def(struct parser *p, struct location at, int indent) {
    struct token name = expect_plain_name(p, "the function's name");
    struct function *function = attempt_array(&p->attempt, 1, sizeof *function);
    struct open_loop *loop = p->loop;
    int outer = parser_open_scope(p, true);
    *function = (struct function){parser_name(p, &name), p->scope};
    p->scope = outer;
    parse_parameters(p, function);
    int define =
        parser_emit(p, (struct term){TERM_DEFINE, function->default_count, .at = at, .function = function});
    p->scope = function->scope;
    p->loop = NULL;
    parse_block(p, indent);
    parser_emit(p, (struct term){TERM_NONE, .at = at});
    parser_emit(p, (struct term){TERM_RETURN, .at = at});
    parser_land(p, define);
    p->scope = outer;
    p->loop = loop;
    parser_declare(p, function->name, true);
    parser_emit(p, (struct term){TERM_ASSIGN, 1, .at = name.at, .text = function->name, true});
}

static void parse_lines(struct parser *p, int indent) {
    for (int own; (own = next_indent(p)) >= indent;) {
        struct token first = p->at.token;
        if (own > indent) refuse(p, first.at, "this line's indentation is that of no block around it");
        if (parser_accept(p, "if"))
            parse_if(p, first.at, indent);
        else if (parser_accept(p, "for") || parser_accept(p, "while"))
            parse_loop(p, &first, indent);
        else if (parser_accept(p, "def"))
            parse_def(p, first.at, indent);
        else
            parse_simple_line(p);
    }
}

void parse_statements(struct parser *p) {
    int indent = next_indent(p);
    if (indent < 0) attempt_fail(&p->attempt, ERR_SYNTAX, "the program has no statement");
    while (p->unit.is_plain && next_indent(p) >= 0) parse_simple(p);
    parse_lines(p, indent);
    if (p->at.token.kind != TOKEN_END) refuse(p, p->at.token.at, "this line is indented less than the first");
    parser_emit(p, (struct term){TERM_END, .at = p->unit.closing_at});
}
