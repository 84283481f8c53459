/* The tokens of the program language. */
#pragma once

#include "proto/attempt.h"

#include <string.h>

enum token_kind { TOKEN_END, TOKEN_BREAK, TOKEN_NUMBER, TOKEN_STRING, TOKEN_NAME, TOKEN_MARK };

struct token {
    enum token_kind kind;
    const char *text; /* a name has its dots or its backquotes, a string its quotes; a keyword is a mark */
    size_t length;
    struct location at;
};

/* A copy of a lexer looks ahead without moving the original. */
struct lexer {
    struct attempt *attempt;
    const char *next, *end, *line_start; /* *end is a NUL */
    int line;
    int brackets; /* open ones, inside which a newline is only space */
    bool after_dot;
    bool is_plain; /* as a unit is */
};

struct lexer lexer_start(struct attempt *attempt, const char *text, size_t length, bool is_plain);
struct token lexer_next(struct lexer *lexer);
static inline bool token_is(const struct token *token, const char *text) {
    return *token->text == *text && token->length == strlen(text) &&
           !memcmp(token->text, text, token->length);
}

bool lexer_is_keyword(const struct token *token);
