/* A program as a client asks for it: its text, and which variables it wants back and kept. */
#pragma once

#include "proto/shape.h"
#include "proto/syntax.h"

#include <stdatomic.h>

struct name_list {
    const char **names;
    int count;
};

/* What a stored program says of an input. */
struct declaration {
    enum dtype dtype; /* or DT_NONE */
    bool has_shape;
    struct shape shape; /* -1 is any extent */
    bool is_ignored;    /* it may be left out, and the text need not mention it */
};

bool declaration_check(const struct declaration *declared, const char *name, const struct tensor_type *type,
                       struct error *err);

struct declared_input {
    const char *name;
    struct declaration is;
};

/* A stored program that the text calls, or that one of those does. */
struct callee_source {
    const char *name, *text;
    size_t length;
    const struct declared_input *inputs;
    int input_count;
    struct name_list outputs;
    bool default_outputs, in_doubles;
};

/* A tensor or an input whose name the text reaches only through a prefix. */
struct member_source {
    int scope;
    const char *name;
};

struct program_source {
    const char *text; /* NUL-terminated */
    size_t length;
    struct name_list outputs, stores; /* a store may be a pattern, as cache.* is */
    bool default_outputs;
    struct meter *meter; /* pays for the parse; may be NULL */

    /* What the text alone does not tell. The program without them says what to look for. */
    const struct callee_source *callees;
    const struct member_source *members;
    int callee_count, member_count;

    bool in_doubles; /* its default float is float64 */

    atomic_ulong
        *ticket; /* kept with a text that lasts, so that the engine need not read it again; or NULL */
};

struct callee {
    const char *name;
    struct declared_input *inputs;
    int input_count;
    VECTOR(const struct symbol *) outputs;
    bool default_outputs;
    enum dtype default_float;
};

struct store_pattern {
    const char *prefix; /* with its dot */
    int store;
};

struct program {
    struct syntax syntax;
    VECTOR(const struct symbol *) outputs, stores; /* NULL for a pattern */
    bool default_outputs;
    enum dtype default_float;
    VECTOR(struct store_pattern) patterns;
    VECTOR(struct callee) callees; /* for each unit after the first */
    VECTOR(const char *) called;   /* the names that its units call, perhaps more than once */
    int last_grad;                 /* the last term of the first unit that may lead to a grad, or -1 */
};

/* The dtype of fractions that nothing gives one. */
static inline enum dtype default_float_of(bool in_doubles) {
    return in_doubles ? DT_F64 : DT_F32;
}

/* Checks the syntax, and that every op exists. Clear the program whatever the result. */
bool program_parse(struct program *program, const struct program_source *source, struct error *err);
void program_clear(struct program *program);

bool program_is_store_pattern(const char *store);
int program_store_pattern(const struct program *program,
                          const char *name); /* the store that matches, or -1 */

static inline int program_operand_count(const struct program *program) {
    return program->syntax.operands.count;
}

static inline const char *program_operand_name(const struct program *program, int operand) {
    return program->syntax.operands.items[operand]->name;
}
