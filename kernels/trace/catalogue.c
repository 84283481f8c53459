#include "kernels/trace/catalogue.h"

#include <stdio.h>
#include <string.h>

#define AS_TYPE_NAMES(id, annotation, name) {annotation, name},
static const struct { const char *annotation, *name; } parameter_types[] = {PARAMETER_TYPES(AS_TYPE_NAMES)};

static struct {
    VECTOR(struct op *) ops;
    struct table names;
    struct arena arena;
} catalogue;

const char *parameter_type_name(enum parameter_type type) {
    return parameter_types[type].name;
}

/* Cuts the text at the separator and returns what follows it, or NULL. */
static char *cut(char *text, const char *separator) {
    char *at = strstr(text, separator);
    if (at) *at = '\0';
    return at ? at + strlen(separator) : NULL;
}

/* Splits a copy of the list at its commas. */
static int split(struct attempt *attempt, const char *list, char ***items) {
    VECTOR(char *) found = {0};
    for (char *item = attempt_string(attempt, list, strlen(list)); item; item = cut(item, ", "))
        VECTOR_PUSH(attempt, found, item);
    *items = found.items;
    return found.count;
}

static void read_signature(struct attempt *attempt, struct op *op) {
    char **items;
    int count = split(attempt, op->row.signature, &items);
    bool named_only = false;
    op->parameters = attempt_array(attempt, (size_t)count, sizeof *op->parameters);
    for (char **item = items; item < items + count; item++) {
        if (!strcmp(*item, "*")) {
            named_only = true;
            continue;
        }
        const char *fallback = cut(*item, " = "), *annotation = cut(*item, ": ");
        enum parameter_type type = PARAMETER_TENSOR;
        while (annotation && type < PARAMETER_WORD &&
               strcmp(annotation, parameter_types[type].annotation) != 0)
            type++;
        bool is_variadic = **item == '*';
        op->parameters[op->parameter_count++] =
            (struct parameter){*item + is_variadic, type, fallback, named_only, is_variadic};
    }
}

struct addition {
    struct attempt attempt;
    struct op op;
};

static void register_op(void *context) {
    struct addition *addition = context;
    struct attempt *attempt = &addition->attempt;
    struct op *op = memcpy(attempt_array(attempt, 1, sizeof *op), &addition->op, sizeof *op);
    char **outputs;
    attempt->subject = op->row.name = attempt_string(attempt, op->row.name, strlen(op->row.name));
    read_signature(attempt, op);
    op->output_count = split(attempt, op->row.outputs ? op->row.outputs : "result", &outputs);
    op->outputs = (const char **)outputs;
    const char *text = op->formula < F_COUNT ? formula_table[op->formula].derivative : op->row.definition;
    if ((text && *text && !syntax_parse(&op->syntax, text, strlen(text), NULL, attempt->err)) ||
        !(table_add(&catalogue.names, &op->entry, op->row.name, strlen(op->row.name)) ||
          error_no_memory(attempt->err)))
        attempt_rethrow(attempt);
    VECTOR_PUSH(attempt, catalogue.ops, op);
}

static bool add_op(struct op op, struct error *err) {
    struct addition addition = {{&catalogue.arena, err}, op};
    return attempt_run(&addition.attempt, register_op, &addition);
}

static const char *formula_example(enum formula formula) {
    const struct formula_info *info = &formula_table[formula];
    bool unary = !strchr(info->operands, ',');
    if (formula == F_WHERE) return "{\"condition\": [true, false], \"x\": [1, 2], \"y\": 0}";
    if (formula == F_COMPLEX) return "{\"real\": [1, 0], \"imag\": [2, -1]}";
    if (formula >= F_REAL && formula <= F_ANGLE)
        return "{\"x\": {\"dtype\": \"complex64\", \"data\": [[1, 1], [0, -2]]}}";
    if (formula == F_ZETA) return "{\"x\": [2, 3], \"q\": [1, 0.5]}";
    if (formula == F_ACOSH) return "{\"x\": [1, 2]}";
    if (formula == F_ATANH) return "{\"x\": [0, 0.5]}";
    if (info->typing == TYPING_BITS || info->typing == TYPING_LOGIC)
        return unary ? "{\"x\": [true, false]}" : "{\"x\": [true, false], \"y\": [true, true]}";
    if (info->typing == TYPING_INTEGER)
        return "{\"x\": {\"dtype\": \"int32\", \"data\": [12, -5]}, \"y\": 2}";
    if (!unary) return "{\"x\": [2, 3], \"y\": [2, 0.5]}";
    return info->typing == TYPING_FLOAT ? "{\"x\": [0.5, 1]}" : "{\"x\": [-1.5, 0, 2.5]}";
}

bool catalogue_add_formulas(struct error *err) {
    for (enum formula formula = 0; formula < F_COUNT; formula++) {
        const struct formula_info *info = &formula_table[formula];
        struct op_row row = {info->name, info->operands, info->summary, formula_example(formula)};
        if (!add_op((struct op){.row = row, "Elementwise", formula}, err)) return false;
    }
    return true;
}

bool catalogue_add_group(const char *title, const struct op_row *rows, struct error *err) {
    for (const struct op_row *row = rows; row->name; row++)
        if (!add_op((struct op){.row = *row, title, F_COUNT}, err)) return false;
    return true;
}

struct op_name {
    char text[64];
};

static struct op_name name_of(const struct routine *routine) {
    struct op_name name;
    snprintf(name.text, sizeof name.text, "_%s", routine->name);
    return name;
}

bool catalogue_add_routine(const struct routine *routine, struct error *err) {
    struct op_name name = name_of(routine);
    struct op_row row = {name.text, routine->signature, .definition = routine->definition,
                         .outputs = routine->outputs};
    return add_op((struct op){.row = row, "Routines", F_COUNT, routine}, err);
}

int catalogue_count(void) {
    return catalogue.ops.count;
}

const struct op *catalogue_op(int index) {
    return catalogue.ops.items[index];
}

const struct op *catalogue_routine(const struct routine *routine) {
    return catalogue_find(name_of(routine).text);
}

const struct op *catalogue_find(const char *name) {
    struct table_entry *entry = table_find(&catalogue.names, name, strlen(name));
    return entry ? CONTAINER_OF(entry, struct op, entry) : NULL;
}

/* What a writer of Python may reach for, where the nearest op's name would mislead. */
static const struct {
    const char *name, *advice;
} habits[] = {
    {"append", "extend a list as a = [*a, x], or a tensor with concat"},
    {"item", "use int(x) or float(x)"},
    {"list", "write [*items]"},
    {"print", "send a variable with yield"},
    {"reversed", "use [::-1], or a range with a negative step"},
    {"tuple", "write (*items,)"},
};

const struct op *catalogue_find_public(const char *name, enum error_code code, struct error *err) {
    const struct op *op = catalogue_find(name);
    if (op && op_is_public(op)) return op;
    if (!strcmp(name, "grad"))
        return error_format(err, code, "grad exists only in programs, as in gw = grad(loss, w)"), NULL;
    for (size_t i = 0; i < COUNT(habits); i++)
        if (!strcmp(name, habits[i].name))
            return error_format(err, code, "there is no op '%s'; %s", name, habits[i].advice), NULL;
    struct hint hint = {.wanted = name};
    for (int i = 0; i < catalogue_count(); i++)
        if (op_is_public(catalogue_op(i))) hint_offer(&hint, catalogue_op(i)->row.name);
    error_format(err, code, "there is no op '%.60s'%s", name,
                 hint.advice[0] ? hint.advice : "; GET /v1/ops lists them");
    return NULL;
}
