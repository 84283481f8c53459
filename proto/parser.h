/* What the parser's files share. Every function unwinds the attempt on bad text. */
#pragma once

#include "proto/lexer.h"
#include "proto/syntax.h"

struct open_loop {
    VECTOR(int) breaks, continues;
};

/* Where a parser is in the text. */
struct cursor {
    struct lexer lexer;
    struct token token;
};

struct parser {
    struct attempt attempt;
    struct syntax *syntax;
    struct cursor at;
    struct unit unit;
    int depth, nesting, scope, block;
    VECTOR(int) blocks;     /* the parent of each */
    struct open_loop *loop; /* the innermost, or NULL */
    const char *last_for;   /* in the text, or NULL; no comprehension begins after it */
};

/* parser.c */
struct token parser_advance(struct parser *p);
struct token parser_peek(const struct parser *p);
bool parser_sees(const struct parser *p, const char *mark);
bool parser_accept(struct parser *p, const char *mark);
void parser_expect(struct parser *p, const char *mark, const char *wanted);
noreturn void parser_unexpected(struct parser *p, const char *wanted);
bool parser_at_statement_end(const struct parser *p);
void parser_descend(struct parser *p); /* with p->depth-- on the way back */

/* The next of those marks or words that is in no further bracket, before the statement or the bracket ends.
 */
bool parser_look_for(struct cursor *cursor, bool (*is_wanted)(const struct token *));

int parser_emit(struct parser *p, struct term term);
void parser_land(struct parser *p, int jump);                         /* that term is to jump to the next */
const char *parser_name(struct parser *p, const struct token *token); /* kept, and without backquotes */

/* parser_expressions.c */
void parse_expression(struct parser *p);
void parse_disjunction(struct parser *p); /* one that an `if` may follow */
void parse_tuple(struct parser *p);       /* or one expression, without brackets */
int parse_subscripts(struct parser *p);   /* after the [ */
const char *parser_string(struct parser *p);
const char *parser_update_of(struct token mark); /* the op of a mark such as +=, or NULL */

/* parser_targets.c: these assign the value that is on the stack. */
void parse_targets(struct parser *p, bool is_binding);
/* From after the `for`. It opens a block, and for a comprehension a scope. Returns the TERM_NEXT. */
int parse_loop_head(struct parser *p, struct location at, bool is_brief);
bool parse_assignment(struct parser *p); /* if the statement is one */

/* parser_statements.c */
void parse_statements(struct parser *p);

/* parser_scopes.c */
int parser_open_scope(struct parser *p, bool is_function); /* returns the one to go back to */
int parser_open_block(struct parser *p);                   /* likewise */
struct symbol *parser_intern(struct parser *p, int scope, const char *name, size_t length);
void parser_mark_use(struct parser *p, int first_term, enum term_use use);
void parser_declare(struct parser *p, const char *name, bool is_quoted); /* as assigned here */
struct symbol *parser_read(struct parser *p, int scope, const char *name, size_t length);
void parser_resolve(struct parser *p); /* the names of the unit's terms */
