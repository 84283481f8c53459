/* A parsed program: terms in postfix order for a stack machine, so nothing that reads them recurses. No
 * function calls itself, so each variable, a local one too, is one symbol. */
#pragma once

#include "proto/attempt.h"
#include "proto/names.h"
#include "proto/number.h"
#include "proto/table.h"

#define MAX_PROGRAM_TEXT (4 * MIB) /* which only a translated model reaches */
#define MAX_SENT_TEXT MIB
enum { MAX_NESTING = 200, MAX_BLOCK_NESTING = 100, MOST_CALLEES = 256 };

enum { LONGEST_NAME = MAX_TENSOR_NAME + 56 }; /* room for attributes and a method */

/* A table's key. */
struct scoped_name {
    int scope;
    char text[LONGEST_NAME + 1];
};
size_t syntax_scoped_name(struct scoped_name *key, int scope, const char *name,
                          size_t length); /* 0 if too long */

struct symbol {
    struct table_entry entry;
    const char *name;
    int scope;
    int index;          /* among all symbols */
    int operand;        /* among those that may be read before they are assigned, or -1 */
    int assigned_in;    /* while names are resolved: 1 + the block in which it has been */
    bool assigned;      /* somewhere in the program */
    bool watched;       /* grad is asked for its gradient */
    bool is_passed;     /* to a function or a loop, which may ask that under another name */
    bool is_bound;      /* it is such a name: a parameter, or a loop's variable */
    bool may_be_prefix; /* it is read, and no shorter name could stand in for it */
    bool is_read_in_function, is_read_late;
};

/* A text's own names, which make it a unit; or a function's, or a comprehension's. */
struct scope {
    int parent, unit; /* scopes; a unit has no parent */
    bool in_function;
    VECTOR(struct symbol *) symbols;
};

struct function {
    const char *name;
    int scope;
    struct symbol **parameters;
    int parameter_count, default_count;
};

enum term_code {
    /* These push a value, after they take `count`. */
    TERM_NUMBER,
    TERM_STRING,
    TERM_NONE,
    TERM_ELLIPSIS,
    TERM_NAME,
    TERM_ATTRIBUTE, /* `text`, which may have dots */
    TERM_OPERATOR,  /* the op `text` */
    TERM_CALL,      /* of the function in `symbol`, if there is one, or else of the op or builtin `text` */
    TERM_METHOD,    /* of the op, with the receiver first */
    TERM_LIST,
    TERM_TUPLE,
    TERM_SLICE,
    TERM_INDEX, /* a value, then its subscripts */
    TERM_STAR,  /* the items are to take its place */
    TERM_NOT,
    TERM_IS_NONE,
    TERM_GATHERING, /* an empty list for a comprehension to fill */
    TERM_GATHERED,
    TERM_ITERATE, /* a loop over a value; without one, a while */
    /* These only take. */
    TERM_GATHER, /* into the list that lies under `jump` loops */
    TERM_ASSIGN, /* to the name, or with a `path`, to what that leads to; its subscripts follow the value */
    TERM_STATEMENT,
    TERM_DROP,
    TERM_ASSERT, /* with the message `text` */
    TERM_YIELD,  /* under the names `keywords` */
    /* These are each their own. A jump is counted from the term itself. */
    TERM_DUPLICATE,
    TERM_UNPACK, /* into `jump` values, the first on top */
    TERM_JUMP,
    TERM_BRANCH, /* takes a condition, and jumps unless it holds */
    TERM_AND,    /* jumps with the value if that settles it, and else takes it */
    TERM_OR,
    TERM_NEXT,   /* pushes the loop's next item, if it is a for; jumps at its end */
    TERM_REPEAT, /* jumps back to that */
    TERM_DEFINE, /* makes a function of its defaults, and jumps over its body */
    TERM_RETURN,
    TERM_END, /* of a unit */
};

/* What follows the name in an assignment's target. */
struct path {
    struct path_step {
        const char *attribute; /* or else subscripts */
        int subscripts;
    } * steps;
    int count;
    const char *update; /* the op of += and its like, or NULL */
};

/* What becomes of the value that a term is part of. */
enum term_use { USE_PLAIN, USE_PASSED, USE_WATCHED };

struct term {
    enum term_code code;
    int count, jump;
    int scope, block;
    struct location at;
    const char *text;
    bool is_quoted;  /* the name is whole, whatever dots it has */
    bool is_binding; /* it only passes a value on to a loop's variable */
    bool is_brief;   /* the loop is a comprehension's */
    bool ends_loop;  /* the branch is a while's test */
    enum term_use use;
    /* Of a name: the variable that its first part is, if there is one. */
    struct symbol *symbol;
    /* Unless that is local: the name itself, and then the name with each attribute fewer. */
    struct symbol *const *choices;
    int choice_count;
    const char *callee; /* of a call whose first argument is a string */
    union {
        const struct number *number;
        const char *const *keywords; /* NULL, or a name or NULL for each argument */
        const struct path *path;
        const struct function *function;
    };
};

struct unit {
    int scope, first_term;
    bool is_plain; /* straight-line, as all programs once were */
    /* What gives the default outputs: a closing expression, or a closing assignment to these names. */
    int closing_term; /* the first of the last statement, or -1 if that is in a block */
    bool closes_with_expression;
    VECTOR(struct symbol *) closing;
    struct location closing_at;
};

struct syntax {
    VECTOR(struct term) terms; /* on the heap */
    VECTOR(struct symbol *) symbols, operands;
    VECTOR(struct scope *) scopes;
    VECTOR(struct unit) units; /* the program, and then the stored programs that it calls */
    bool yields;
    bool watches_indirectly; /* grad is asked about a parameter, a loop's variable or an expression */
    struct table names;
    struct arena arena;
};

/* The text is NUL-terminated and is not kept. The meter may be NULL. Clear the syntax whatever the result. */
bool syntax_parse(struct syntax *syntax, const char *text, size_t length, struct meter *meter,
                  struct error *err);
void syntax_clear(struct syntax *syntax);
size_t syntax_bytes(const struct syntax *syntax);

/* Adds a text with names of its own, of which those inputs are assigned before it begins. */
bool syntax_add_unit(struct syntax *syntax, const char *text, size_t length, const char *const *inputs,
                     int input_count, struct meter *meter, struct error *err);

const struct symbol *syntax_find_in(const struct syntax *syntax, int scope, const char *name, size_t length);
const struct symbol *syntax_find(const struct syntax *syntax, const char *name); /* in the program's own */

/* Declares that the name may be read in a unit's scope, as late as after its end. NULL if memory ran out. */
const struct symbol *syntax_read_late(struct syntax *syntax, int scope, const char *name, struct error *err);

/* Makes the name an operand of a unit, whatever the text does with it. False if memory ran out. */
bool syntax_add_operand(struct syntax *syntax, int scope, const char *name, struct error *err);

bool syntax_is_builtin(const char *name, bool is_method);  /* as len and grad are, which are no ops */
bool syntax_is_attribute(const char *name, size_t length); /* as T and shape are */

static inline bool symbol_is_global(const struct syntax *syntax, const struct symbol *symbol) {
    return syntax->scopes.items[symbol->scope]->parent < 0;
}
