/* A target comes first in the text and is assigned last, so the parser goes back to it. */
#include "proto/parser.h"

#include <string.h>

static bool ends_targets(const struct token *token) {
    return token_is(token, "=") || token_is(token, "in") || parser_update_of(*token);
}

static bool is_comma_or_end(const struct token *token) {
    return token_is(token, ",") || ends_targets(token);
}

static void parse_path(struct parser *p, struct term *assign, struct path *path) {
    VECTOR(struct path_step) steps = {0};
    while (!p->unit.is_plain && (parser_sees(p, "[") || parser_sees(p, "."))) {
        struct path_step step = {0};
        if (steps.count == MAX_NESTING)
            attempt_fail(&p->attempt, ERR_TOO_LARGE, "the program is past the limit of %d on nesting",
                         MAX_NESTING);
        if (*parser_advance(p).text == '[') {
            assign->count += step.subscripts = parse_subscripts(p);
        } else {
            if (p->at.token.kind != TOKEN_NAME) parser_unexpected(p, "a name");
            step.attribute = parser_name(p, &p->at.token);
            parser_advance(p);
        }
        VECTOR_PUSH(&p->attempt, steps, step);
    }
    path->steps = steps.items;
    path->count = steps.count;
}

static void parse_target(struct parser *p, bool is_binding, const char *update) {
    struct token first = p->at.token;
    if (!p->unit.is_plain && !update && (parser_accept(p, "(") || parser_accept(p, "["))) {
        parse_targets(p, is_binding);
        return parser_expect(p, *first.text == '(' ? ")" : "]", "',' or a closing bracket");
    }
    if (first.kind != TOKEN_NAME) parser_unexpected(p, "a name to assign to");
    parser_advance(p);
    struct term assign = {TERM_ASSIGN,        1,         .at = first.at, .text = parser_name(p, &first),
                          *first.text == '`', is_binding};
    struct path path = {.update = update};
    parse_path(p, &assign, &path);
    p->attempt.at = first.at;
    if (path.count)
        assign.path = memcpy(attempt_array(&p->attempt, 1, sizeof path), &path, sizeof path);
    else
        parser_declare(p, assign.text, assign.is_quoted);
    parser_emit(p, assign);
}

/* 0 if there is one without a comma. */
static int count_targets(const struct parser *p) {
    struct cursor ahead = p->at;
    int commas = 0;
    bool trails = false;
    while (parser_look_for(&ahead, is_comma_or_end) && token_is(&ahead.token, ",")) {
        commas++;
        ahead.token = lexer_next(&ahead.lexer);
        trails = ends_targets(&ahead.token) || token_is(&ahead.token, ")") || token_is(&ahead.token, "]");
        trails &= ahead.token.kind == TOKEN_MARK && !p->unit.is_plain;
    }
    return commas ? commas + !trails : 0;
}

void parse_targets(struct parser *p, bool is_binding) {
    int count = count_targets(p);
    parser_descend(p);
    if (count) parser_emit(p, (struct term){TERM_UNPACK, .jump = count, .at = p->at.token.at});
    for (int i = 0; i < GREATER(count, 1); i++) {
        parse_target(p, is_binding, NULL);
        if (count && !parser_accept(p, ",") && i < count - 1) parser_unexpected(p, "','");
    }
    p->depth--;
}

static void parse_update(struct parser *p, struct cursor mark) {
    struct cursor target = p->at;
    const char *op = parser_update_of(mark.token);
    bool is_name = target.token.kind == TOKEN_NAME && parser_peek(p).text == mark.token.text;
    if (is_name)
        parser_emit(p, (struct term){TERM_NAME, .at = target.token.at, .text = parser_name(p, &target.token),
                                     *target.token.text == '`'});
    p->at = mark;
    parser_advance(p);
    parse_tuple(p);
    if (is_name) parser_emit(p, (struct term){TERM_OPERATOR, 2, .at = mark.token.at, .text = op});
    struct cursor end = p->at;
    p->at = target;
    parse_target(p, false, op);
    if (p->at.token.text != mark.token.text) parser_unexpected(p, "one name or element to update");
    p->at = end;
}

static bool is_assigning(const struct token *token) {
    return token_is(token, "=") || parser_update_of(*token);
}

bool parse_assignment(struct parser *p) {
    struct cursor targets = p->at, value = p->at, mark = p->at;
    int count = 0;
    while ((!count || !p->unit.is_plain) && parser_look_for(&mark, is_assigning) &&
           (!count || token_is(&mark.token, "="))) {
        if (parser_update_of(mark.token)) return parse_update(p, mark), true;
        mark.token = lexer_next(&mark.lexer);
        value = mark;
        count++;
    }
    if (!count) return false;
    p->at = value;
    parse_tuple(p);
    struct cursor end = p->at;
    for (p->at = targets; count--; parser_expect(p, "=", "'='")) {
        if (count) parser_emit(p, (struct term){TERM_DUPLICATE, .at = p->at.token.at});
        parse_targets(p, false);
    }
    p->at = end;
    return true;
}

static bool is_in(const struct token *token) {
    return token_is(token, "in");
}

int parse_loop_head(struct parser *p, struct location at, bool is_brief) {
    struct cursor targets = p->at;
    if (!parser_look_for(&p->at, is_in)) parser_unexpected(p, "'in'");
    parser_advance(p);
    int first = p->syntax->terms.count;
    (is_brief ? parse_disjunction : parse_tuple)(p);
    parser_mark_use(p, first, USE_PASSED);
    parser_emit(p, (struct term){TERM_ITERATE, 1, .at = at, .is_brief = is_brief});
    int head = parser_emit(p, (struct term){TERM_NEXT, .at = at, .is_brief = is_brief});
    struct cursor end = p->at;
    p->at = targets;
    if (is_brief) parser_open_scope(p, false);
    parser_open_block(p);
    parse_targets(p, true);
    if (!parser_sees(p, "in")) parser_unexpected(p, "',' or 'in'");
    p->at = end;
    return head;
}
