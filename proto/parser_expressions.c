#include "proto/parser.h"

#include <string.h>

enum precedence { COMPARISON = 1, OR, XOR, AND, SHIFT, SUM, PRODUCT, UNARY, POWER };

static const struct infix {
    const char *mark, *op;
    enum precedence precedence;
} infixes[] = {
    {"+", "add", SUM},
    {"-", "subtract", SUM},
    {"*", "multiply", PRODUCT},
    {"/", "divide", PRODUCT},
    {"//", "floor_divide", PRODUCT},
    {"%", "remainder", PRODUCT},
    {"@", "matmul", PRODUCT},
    {"**", "pow", POWER},
    {"&", "bitwise_and", AND},
    {"^", "bitwise_xor", XOR},
    {"|", "bitwise_or", OR},
    {"<<", "bitwise_left_shift", SHIFT},
    {">>", "bitwise_right_shift", SHIFT},
    {"==", "equal", COMPARISON},
    {"!=", "not_equal", COMPARISON},
    {"<", "less", COMPARISON},
    {"<=", "less_equal", COMPARISON},
    {">", "greater", COMPARISON},
    {">=", "greater_equal", COMPARISON},
    {"is", NULL, COMPARISON},
};

static void parse_binary(struct parser *p, enum precedence least);

static void emit_number(struct parser *p, struct location at, struct number number) {
    struct number *kept = attempt_array(&p->attempt, 1, sizeof *kept);
    *kept = number;
    parser_emit(p, (struct term){TERM_NUMBER, .at = at, .number = kept});
}

static void emit_name(struct parser *p, const struct token *name) {
    parser_emit(p,
                (struct term){TERM_NAME, .at = name->at, .text = parser_name(p, name), *name->text == '`'});
}

static void parse_item(struct parser *p) {
    struct location at = p->at.token.at;
    if (p->unit.is_plain || !parser_accept(p, "*")) return parse_expression(p);
    parse_binary(p, OR);
    parser_emit(p, (struct term){TERM_STAR, 1, .at = at});
}

static bool is_for_or_comma(const struct token *token) {
    return token_is(token, "for") || token_is(token, ",");
}

static void parse_clauses(struct parser *p, const struct cursor *element, int loops) {
    struct location at = p->at.token.at;
    parser_descend(p);
    if (parser_accept(p, "if")) {
        parse_disjunction(p);
        int skip = parser_emit(p, (struct term){TERM_BRANCH, .at = at});
        parse_clauses(p, element, loops);
        parser_land(p, skip);
    } else if (parser_accept(p, "for")) {
        int head = parse_loop_head(p, at, true);
        parse_clauses(p, element, loops + 1);
        parser_emit(
            p, (struct term){TERM_REPEAT, .jump = head - p->syntax->terms.count, .at = at, .is_brief = true});
        parser_land(p, head);
        parser_emit(p, (struct term){TERM_DROP, 1, .at = at});
    } else {
        struct cursor end = p->at;
        p->at = *element;
        parse_expression(p);
        if (!parser_sees(p, "for")) parser_unexpected(p, "an operator or 'for'");
        parser_emit(p, (struct term){TERM_GATHER, 1, loops, .at = at});
        p->at = end;
    }
    p->depth--;
}

/* After an opening bracket, and up to the closing one. False if it is none. */
static bool parse_comprehension(struct parser *p) {
    struct cursor element = p->at, clauses = p->at;
    if (!p->last_for || p->at.token.text > p->last_for || !parser_look_for(&clauses, is_for_or_comma) ||
        !token_is(&clauses.token, "for"))
        return false;
    int scope = p->scope, block = p->block;
    parser_emit(p, (struct term){TERM_GATHERING, .at = element.token.at});
    p->at = clauses;
    parse_clauses(p, &element, 0);
    p->scope = scope;
    p->block = block;
    parser_emit(p, (struct term){TERM_GATHERED, 1, .at = element.token.at});
    return true;
}

bool syntax_is_builtin(const char *name, bool is_method) {
    static const char *const names[] = {"len", "int", "float", "bool", "range", "zip", "enumerate", "call"};
    for (size_t i = 0; !is_method && i < COUNT(names); i++)
        if (!strcmp(name, names[i])) return true;
    return !strcmp(name, "grad");
}

/* After the opening bracket. A method's receiver is already on the stack. */
static void parse_call(struct parser *p, enum term_code code, const struct token *name) {
    VECTOR(const char *) keywords = {0};
    struct term call = {code, .at = name->at, .text = parser_name(p, name)};
    bool named = false;
    bool is_grad = !strcmp(call.text, "grad");
    if (p->unit.is_plain && !is_grad && (lexer_is_keyword(name) || syntax_is_builtin(call.text, false)))
        parser_unexpected(p, "an op");
    if (code == TERM_METHOD) VECTOR_PUSH(&p->attempt, keywords, NULL);
    if (code == TERM_CALL && parse_comprehension(p)) VECTOR_PUSH(&p->attempt, keywords, NULL);
    while (!parser_sees(p, ")")) {
        struct token after = p->at.token.kind == TOKEN_NAME ? parser_peek(p) : p->at.token;
        const char *keyword = NULL;
        int first = p->syntax->terms.count;
        if (p->at.token.kind == TOKEN_NAME && token_is(&after, "=")) {
            keyword = parser_name(p, &p->at.token);
            named = true;
            parser_advance(p);
            parser_advance(p);
        } else if (named) {
            parser_unexpected(p, "another keyword argument");
        }
        (keyword ? parse_expression : parse_item)(p);
        const struct term *argument = &p->syntax->terms.items[first];
        if (!keywords.count && first + 1 == p->syntax->terms.count && argument->code == TERM_STRING)
            call.callee = argument->text;
        if (keywords.count && is_grad) parser_mark_use(p, first, USE_WATCHED);
        VECTOR_PUSH(&p->attempt, keywords, keyword);
        if (!parser_accept(p, ",")) break;
    }
    parser_expect(p, ")", "',' or ')'");
    call.count = keywords.count;
    call.keywords = named ? keywords.items : NULL;
    parser_emit(p, call);
}

/* Splits off what follows the last dot of a name. False if it has no dot. */
static bool split_name(struct token *name, struct token *last) {
    const char *dot = *name->text == '`' ? NULL : memrchr(name->text, '.', name->length);
    if (!dot) return false;
    size_t kept = (size_t)(dot - name->text);
    *last = (struct token){TOKEN_NAME, dot + 1, name->length - kept - 1, name->at};
    last->at.column += (int)kept + 1;
    name->length = kept;
    return true;
}

static void parse_name(struct parser *p) {
    struct token name = parser_advance(p), method;
    if (token_is(&name, "True") || token_is(&name, "true")) {
        emit_number(p, name.at, number_from_bool(true));
    } else if (token_is(&name, "False") || token_is(&name, "false")) {
        emit_number(p, name.at, number_from_bool(false));
    } else if (token_is(&name, "None") || token_is(&name, "null")) {
        parser_emit(p, (struct term){TERM_NONE, .at = name.at});
    } else if (!parser_accept(p, "(")) {
        emit_name(p, &name);
    } else if (split_name(&name, &method)) {
        emit_name(p, &name);
        parse_call(p, TERM_METHOD, &method);
    } else {
        parse_call(p, TERM_CALL, &name);
    }
}

static void parse_number(struct parser *p, struct location at, bool negative) {
    const struct token *token = &p->at.token;
    char *digits = attempt_array(&p->attempt, token->length + 1, 1), *end = digits;
    for (size_t i = 0; i < token->length; i++)
        if (token->text[i] != '_') *end++ = token->text[i];
    struct number number;
    p->attempt.at = at;
    bool is_imaginary = end[-1] == 'j' || end[-1] == 'J';
    if (!number_parse(digits, end - is_imaginary, &number, p->attempt.err)) attempt_rethrow(&p->attempt);
    if (is_imaginary) {
        number = negative ? number_from_complex(-0.0, -number.real) : number_from_complex(0, number.real);
    } else if (negative) {
        number.whole = -number.whole;
        number.real = number.kind == NUMBER_REAL ? -number.real : 0 - number.real;
    }
    emit_number(p, at, number);
    parser_advance(p);
}

/* Items up to and with the closing bracket. Returns their number; `comma` says whether one came. */
static int parse_items(struct parser *p, void (*parse_one)(struct parser *), const char *closing,
                       bool *comma) {
    int count = 0;
    *comma = false;
    while (!parser_sees(p, closing)) {
        parse_one(p);
        count++;
        if (!parser_accept(p, ",")) break;
        *comma = true;
    }
    parser_expect(p, closing, *closing == ')' ? "',' or ')'" : "',' or ']'");
    return count;
}

static void parse_display(struct parser *p, struct location at, const char *closing) {
    bool comma, is_list = *closing == ']';
    if (parse_comprehension(p)) return parser_expect(p, closing, is_list ? "']'" : "')'");
    int count = parse_items(p, parse_item, closing, &comma);
    if (is_list || count != 1 || comma ||
        p->syntax->terms.items[p->syntax->terms.count - 1].code == TERM_STAR)
        parser_emit(p, (struct term){is_list ? TERM_LIST : TERM_TUPLE, count, .at = at});
}

const char *parser_string(struct parser *p) {
    struct token token = parser_advance(p);
    size_t quotes = token.length >= 6 && token.text[1] == *token.text ? 3 : 1;
    return attempt_string(&p->attempt, token.text + quotes, token.length - 2 * quotes);
}

static void parse_atom(struct parser *p) {
    struct token first = p->at.token;
    if (first.kind == TOKEN_NAME)
        parse_name(p);
    else if (first.kind == TOKEN_NUMBER)
        parse_number(p, first.at, false);
    else if (first.kind == TOKEN_STRING)
        parser_emit(p, (struct term){TERM_STRING, .at = first.at, .text = parser_string(p)});
    else if (parser_accept(p, "..."))
        parser_emit(p, (struct term){TERM_ELLIPSIS, .at = first.at});
    else if (parser_accept(p, "[") || parser_accept(p, "("))
        parse_display(p, first.at, *first.text == '[' ? "]" : ")");
    else
        parser_unexpected(p, "a value");
}

static void parse_slice_bound(struct parser *p) {
    if (parser_sees(p, ":") || parser_sees(p, ",") || parser_sees(p, "]"))
        parser_emit(p, (struct term){TERM_NONE, .at = p->at.token.at});
    else
        parse_expression(p);
}

static void parse_subscript(struct parser *p) {
    struct location at = p->at.token.at;
    if (parser_sees(p, ",")) parser_unexpected(p, "an index");
    parse_slice_bound(p);
    if (!parser_accept(p, ":")) return;
    parse_slice_bound(p);
    if (parser_accept(p, ":"))
        parse_slice_bound(p);
    else
        parser_emit(p, (struct term){TERM_NONE, .at = at});
    parser_emit(p, (struct term){TERM_SLICE, 3, .at = at});
}

int parse_subscripts(struct parser *p) {
    bool comma;
    if (parser_sees(p, "]")) parser_unexpected(p, "an index");
    return parse_items(p, parse_subscript, "]", &comma);
}

static void parse_member(struct parser *p) {
    struct token name = p->at.token, method;
    if (name.kind != TOKEN_NAME) parser_unexpected(p, "an attribute or a method");
    parser_advance(p);
    bool is_call = parser_accept(p, "("), has_attributes = !is_call || split_name(&name, &method);
    const char *attributes = has_attributes ? parser_name(p, &name) : NULL;
    for (const char *at = attributes; p->unit.is_plain && at; at = strchr(at + 1, '.')) {
        struct token part = {TOKEN_NAME, at + (*at == '.'), strcspn(at + (*at == '.'), ".")};
        if (!token_is(&part, "T") && !token_is(&part, "mT") && !token_is(&part, "shape"))
            parser_unexpected(p, "T, mT or shape");
    }
    if (has_attributes) parser_emit(p, (struct term){TERM_ATTRIBUTE, 1, .at = name.at, .text = attributes});
    if (is_call) parse_call(p, TERM_METHOD, has_attributes ? &method : &name);
}

static void parse_postfix(struct parser *p) {
    parse_atom(p);
    for (;;) {
        struct location at = p->at.token.at;
        if (parser_accept(p, "["))
            parser_emit(p, (struct term){TERM_INDEX, 1 + parse_subscripts(p), .at = at});
        else if (parser_accept(p, "."))
            parse_member(p);
        else
            return;
    }
}

static void parse_unary(struct parser *p) {
    struct location at = p->at.token.at;
    if (parser_accept(p, "-")) {
        struct token after = p->at.token.kind == TOKEN_NUMBER ? parser_peek(p) : p->at.token;
        if (p->at.token.kind == TOKEN_NUMBER && !token_is(&after, "**")) /* so that -2^63 can be written */
            return parse_number(p, at, true);
        parse_binary(p, UNARY);
        parser_emit(p, (struct term){TERM_OPERATOR, 1, .at = at, .text = "negative"});
    } else if (parser_accept(p, "~")) {
        parse_binary(p, UNARY);
        parser_emit(p, (struct term){TERM_OPERATOR, 1, .at = at, .text = "bitwise_invert"});
    } else if (parser_accept(p, "+")) {
        parse_binary(p, UNARY);
    } else {
        parse_postfix(p);
    }
}

static const struct infix *find_infix(const struct token *token) {
    for (size_t i = 0; token->kind == TOKEN_MARK && i < COUNT(infixes); i++)
        if (token_is(token, infixes[i].mark)) return &infixes[i];
    return NULL;
}

const char *parser_update_of(struct token mark) {
    if (mark.kind != TOKEN_MARK || mark.text[mark.length - 1] != '=' || find_infix(&mark)) return NULL;
    mark.length--;
    return find_infix(&mark) ? find_infix(&mark)->op : NULL;
}

static void parse_is_none(struct parser *p, struct location at) {
    bool is_not = parser_accept(p, "not");
    if (!token_is(&p->at.token, "None") && !token_is(&p->at.token, "null"))
        parser_unexpected(p, "None after 'is'");
    parser_advance(p);
    parser_emit(p, (struct term){TERM_IS_NONE, 1, .at = at});
    if (is_not) parser_emit(p, (struct term){TERM_NOT, 1, .at = at});
}

static void parse_binary(struct parser *p, enum precedence least) {
    parser_descend(p);
    parse_unary(p);
    bool compared = false;
    for (const struct infix *infix; (infix = find_infix(&p->at.token)) && infix->precedence >= least;) {
        if (compared) parser_unexpected(p, "one comparison at a time, as in (a < b) & (b < c)");
        compared = infix->precedence == COMPARISON;
        struct location at = parser_advance(p).at;
        if (!infix->op) {
            parse_is_none(p, at);
            continue;
        }
        parse_binary(p, infix->precedence == POWER ? UNARY : infix->precedence + 1);
        parser_emit(p, (struct term){TERM_OPERATOR, 2, .at = at, .text = infix->op});
    }
    p->depth--;
}

static void parse_negation(struct parser *p) {
    struct location at = p->at.token.at;
    int count = 0;
    while (parser_accept(p, "not")) count++;
    parse_binary(p, COMPARISON);
    while (count--) parser_emit(p, (struct term){TERM_NOT, 1, .at = at});
}

static void parse_chain(struct parser *p, const char *word, enum term_code code,
                        void (*parse_one)(struct parser *)) {
    parse_one(p);
    for (struct location at; at = p->at.token.at, parser_accept(p, word);) {
        int settled = parser_emit(p, (struct term){code, .at = at});
        parse_one(p);
        parser_land(p, settled);
    }
}

static void parse_conjunction(struct parser *p) {
    parse_chain(p, "and", TERM_AND, parse_negation);
}

void parse_disjunction(struct parser *p) {
    parse_chain(p, "or", TERM_OR, parse_conjunction);
}

static void reverse(struct term *first, struct term *end) {
    for (; first < --end; first++) {
        struct term term = *first;
        *first = *end;
        *end = term;
    }
}

void parse_expression(struct parser *p) {
    int first = p->syntax->terms.count;
    parse_disjunction(p);
    struct location at = p->at.token.at;
    if (!parser_accept(p, "if")) return;
    int length = p->syntax->terms.count - first;
    parser_descend(p);
    parse_disjunction(p);
    int branch = parser_emit(p, (struct term){TERM_BRANCH, .at = at}) - length;
    struct term *terms = p->syntax->terms.items, *end = terms + p->syntax->terms.count;
    reverse(terms + first, terms + first + length); /* the condition goes first */
    reverse(terms + first + length, end);
    reverse(terms + first, end);
    int skip = parser_emit(p, (struct term){TERM_JUMP, .at = at});
    parser_land(p, branch);
    parser_expect(p, "else", "'else'");
    parse_expression(p);
    parser_land(p, skip);
    p->depth--;
}

void parse_tuple(struct parser *p) {
    struct term tuple = {TERM_TUPLE, 1, .at = p->at.token.at};
    bool is_starred = parser_sees(p, "*");
    parse_item(p);
    if (!parser_sees(p, ",") && !is_starred) return;
    for (; parser_accept(p, ",") && !parser_at_statement_end(p) && !parser_sees(p, ":"); tuple.count++)
        parse_item(p);
    parser_emit(p, tuple);
}
