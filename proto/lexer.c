#include "proto/lexer.h"

#include "proto/names.h"

#include <ctype.h>
#include <string.h>

struct lexer lexer_start(struct attempt *attempt, const char *text, size_t length, bool is_plain) {
    return (struct lexer){.attempt = attempt,
                          .next = text,
                          .end = text + length,
                          .line_start = text,
                          .line = 1,
                          .is_plain = is_plain};
}

bool lexer_is_keyword(const struct token *token) {
    static const char *const words[] = {"and",  "assert", "break",  "continue", "def",  "elif",
                                        "else", "for",    "if",     "in",       "is",   "not",
                                        "or",   "pass",   "return", "while",    "yield"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (token_is(token, words[i])) return true;
    return false;
}

static bool is_digit(char c) {
    return isdigit((unsigned char)c);
}

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static size_t newline_length(const char *at) {
    return *at == '\r' ? 1 + (at[1] == '\n') : *at == '\n';
}

static void start_line(struct lexer *lexer, const char *at) {
    lexer->next = lexer->line_start = at;
    lexer->line++;
}

static void skip_space(struct lexer *lexer) {
    for (;;) {
        const char *at = lexer->next;
        if (*at == ' ' || *at == '\t')
            lexer->next++;
        else if (*at == '#')
            lexer->next += strcspn(at, "\r\n");
        else if (*at == '\\' && newline_length(at + 1))
            start_line(lexer, at + 1 + newline_length(at + 1));
        else if (lexer->brackets && newline_length(at))
            start_line(lexer, at + newline_length(at));
        else
            return;
    }
}

static const char *skip_digits(const char *at) {
    while (is_digit(*at) || (*at == '_' && is_digit(at[-1]) && is_digit(at[1]))) at++;
    return at;
}

static const char *skip_number(struct lexer *lexer, const char *at) {
    at = skip_digits(at);
    if (*at == '.') at = skip_digits(at + 1);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent)) at = skip_digits(exponent);
    }
    at += (*at == 'j' || *at == 'J') && !is_word(at[1]);
    if (is_word(*at))
        attempt_fail(lexer->attempt, ERR_SYNTAX,
                     "a number runs into '%c'; put a name that starts with a digit in backquotes", *at);
    return at;
}

static const char *skip_name(const char *at) {
    while (is_word(*at) || (*at == '.' && is_word(at[1]))) at++;
    return at;
}

/* What is quoted over several lines must leave the count of lines right. */
static const char *pass_lines(struct lexer *lexer, const char *at, const char *end) {
    for (; at < end; at += GREATER(newline_length(at), 1))
        if (newline_length(at)) start_line(lexer, at + newline_length(at));
    return end;
}

static const char *skip_backquoted(struct lexer *lexer, const char *at) {
    const char *end = strchr(at + 1, '`');
    while (end && end[1] == '`') end = strchr(end + 2, '`');
    if (!end) attempt_fail(lexer->attempt, ERR_SYNTAX, "this name has no closing backquote");
    if (end == at + 1) attempt_fail(lexer->attempt, ERR_SYNTAX, "a name cannot be empty");
    if (!name_is_utf8(at, (size_t)(end - at)))
        attempt_fail(lexer->attempt, ERR_SYNTAX, "this name is not UTF-8");
    return pass_lines(lexer, at, end + 1);
}

static const char *skip_string(struct lexer *lexer, const char *at) {
    const char *triple = *at == '"' ? "\"\"\"" : "'''";
    bool is_long = !lexer->is_plain && !strncmp(at, triple, 3);
    const char *end =
        is_long ? strstr(at + 3, triple) : at + 1 + strcspn(at + 1, *at == '"' ? "\"\r\n" : "'\r\n");
    if (!end || *end != *at) attempt_fail(lexer->attempt, ERR_SYNTAX, "this string has no closing quote");
    return is_long ? pass_lines(lexer, at, end + 3) : end + 1;
}

static const char *skip_mark(struct lexer *lexer, const char *at) {
    if (!strncmp(at, "...", 3)) return at + 3;
    if (*at && strchr("+-*/%@&|^<>=!", *at)) {
        at += 1 + (strchr(lexer->is_plain ? "*/" : "*/<>", *at) && at[1] == *at);
        return at + (*at == '=');
    }
    if (*at == '(' || *at == '[') lexer->brackets++;
    if ((*at == ')' || *at == ']') && lexer->brackets) lexer->brackets--;
    if (*at && strchr("()[],:.~", *at)) return at + 1;
    if (isgraph((unsigned char)*at))
        attempt_fail(lexer->attempt, ERR_SYNTAX, "'%c' has no meaning here", *at);
    attempt_fail(lexer->attempt, ERR_SYNTAX,
                 "byte 0x%02x is not printable ASCII; look for curly quotes, long dashes or no-break spaces",
                 (unsigned char)*at);
}

struct token lexer_next(struct lexer *lexer) {
    skip_space(lexer);
    const char *at = lexer->next, *end;
    struct token token = {.text = at, .at = {lexer->line, (int)(at - lexer->line_start) + 1}};
    lexer->attempt->at = token.at;
    if (at == lexer->end) return token;
    if (*at == ';' || newline_length(at)) {
        token.kind = TOKEN_BREAK;
        end = at + GREATER(1, newline_length(at));
        if (*at != ';') start_line(lexer, end);
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        token.kind = TOKEN_NUMBER;
        end = skip_number(lexer, at);
    } else if (is_word(*at)) {
        token.kind = TOKEN_NAME;
        token.length = (size_t)((end = skip_name(at)) - at);
        if (!lexer->is_plain && !lexer->after_dot && lexer_is_keyword(&token)) token.kind = TOKEN_MARK;
    } else if (*at == '`' && !lexer->is_plain) {
        token.kind = TOKEN_NAME;
        end = skip_backquoted(lexer, at);
    } else if (*at == '"' || *at == '\'') {
        token.kind = TOKEN_STRING;
        end = skip_string(lexer, at);
    } else {
        token.kind = TOKEN_MARK;
        end = skip_mark(lexer, at);
    }
    token.length = (size_t)(end - at);
    lexer->next = end;
    lexer->after_dot = token_is(&token, ".");
    return token;
}
