#include "kernels/trace/program.h"

#include "kernels/trace/catalogue.h"

#include <string.h>

bool declaration_check(const struct declaration *declared, const char *name, const struct tensor_type *type,
                       struct error *err) {
    if (declared->dtype != DT_NONE && declared->dtype != type->dtype)
        return error_set(err, ERR_DTYPE, "'%s' is %s, but the program declares %s", name,
                         dtype_name(type->dtype), dtype_name(declared->dtype));
    bool fits = declared->shape.rank == type->shape.rank;
    for (int axis = 0; fits && axis < type->shape.rank; axis++)
        fits = declared->shape.dim[axis] < 0 || declared->shape.dim[axis] == type->shape.dim[axis];
    return fits || !declared->has_shape ||
           error_set(err, ERR_SHAPE, "'%s' has shape %s, but the program declares %s", name,
                     SHAPE_TEXT(&type->shape), SHAPE_TEXT(&declared->shape));
}

bool program_is_store_pattern(const char *store) {
    size_t length = strlen(store);
    return length > 2 && !strcmp(store + length - 2, ".*");
}

int program_store_pattern(const struct program *program, const char *name) {
    for (int i = 0; i < program->patterns.count; i++) {
        const struct store_pattern *pattern = &program->patterns.items[i];
        if (!strncmp(name, pattern->prefix, strlen(pattern->prefix))) return pattern->store;
    }
    return -1;
}

struct linking {
    struct attempt attempt;
    struct program *program;
    const struct program_source *source;
};

static const char *keep(struct linking *l, const char *text) {
    return attempt_string(&l->attempt, text, strlen(text));
}

static const struct symbol *read_late(struct linking *l, int scope, const char *name) {
    const struct symbol *symbol = syntax_read_late(&l->program->syntax, scope, name, l->attempt.err);
    if (!symbol) attempt_rethrow(&l->attempt);
    return symbol;
}

static void add_callee(struct linking *l, const struct callee_source *source) {
    struct syntax *syntax = &l->program->syntax;
    struct callee callee = {keep(l, source->name),
                            attempt_array(&l->attempt, (size_t)source->input_count, sizeof *callee.inputs),
                            source->input_count, .default_outputs = source->default_outputs,
                            default_float_of(source->in_doubles)};
    const char **names = attempt_array(&l->attempt, (size_t)source->input_count, sizeof *names);
    for (int i = 0; i < source->input_count; i++)
        callee.inputs[i] =
            (struct declared_input){names[i] = keep(l, source->inputs[i].name), source->inputs[i].is};
    if (!syntax_add_unit(syntax, source->text, source->length, names, source->input_count, l->source->meter,
                         l->attempt.err))
        attempt_rethrow(&l->attempt);
    for (int i = 0; i < source->outputs.count; i++) {
        const struct symbol *output =
            read_late(l, syntax->units.items[syntax->units.count - 1].scope, source->outputs.names[i]);
        VECTOR_PUSH(&l->attempt, callee.outputs, output);
    }
    VECTOR_PUSH(&l->attempt, l->program->callees, callee);
}

static bool is_call(const struct term *term, const char *name) {
    return (term->code == TERM_CALL || term->code == TERM_METHOD) && !strcmp(term->text, name);
}

static void check_calls(struct linking *l) {
    struct program *program = l->program;
    const struct syntax *syntax = &program->syntax;
    int last_call = -1;
    bool calls_lead_to_grad = false;
    for (int i = 0; i < syntax->terms.count; i++) {
        const struct term *term = &syntax->terms.items[i];
        const struct scope *scope = syntax->scopes.items[term->scope];
        if (term->code != TERM_CALL && term->code != TERM_METHOD) continue;
        if (is_call(term, "grad") && !scope->unit) program->last_grad = i;
        calls_lead_to_grad |= is_call(term, "grad") && (scope->unit || scope->in_function);
        if ((term->symbol || is_call(term, "call")) && !scope->unit) last_call = i;
        if (is_call(term, "call") && term->callee) VECTOR_PUSH(&l->attempt, program->called, term->callee);
        l->attempt.at = term->at;
        if (!term->symbol && !syntax_is_builtin(term->text, term->code == TERM_METHOD) &&
            !catalogue_find_public(term->text, ERR_UNKNOWN_NAME, l->attempt.err))
            attempt_rethrow(&l->attempt);
    }
    if (calls_lead_to_grad) program->last_grad = GREATER(GREATER(program->last_grad, last_call), 0);
    l->attempt.at = (struct location){0};
}

static void link_program(void *context) {
    struct linking *l = context;
    struct program *program = l->program;
    const struct program_source *source = l->source;
    for (int i = 0; i < source->callee_count; i++) add_callee(l, &source->callees[i]);
    check_calls(l);
    for (int i = 0; i < source->outputs.count; i++) {
        const struct symbol *output = read_late(l, 0, source->outputs.names[i]);
        VECTOR_PUSH(&l->attempt, program->outputs, output);
    }
    for (int i = 0; i < source->stores.count; i++) {
        const char *name = source->stores.names[i];
        const struct symbol *store = program_is_store_pattern(name) ? NULL : read_late(l, 0, name);
        VECTOR_PUSH(&l->attempt, program->stores, store);
        if (store) continue;
        struct store_pattern pattern = {attempt_string(&l->attempt, name, strlen(name) - 1), i};
        VECTOR_PUSH(&l->attempt, program->patterns, pattern);
    }
    for (int i = 0; i < source->member_count; i++) {
        const struct member_source *member = &source->members[i];
        if (!syntax_add_operand(&program->syntax, member->scope, member->name, l->attempt.err))
            attempt_rethrow(&l->attempt);
    }
}

bool program_parse(struct program *program, const struct program_source *source, struct error *err) {
    *program = (struct program){
        .default_outputs = source->default_outputs, default_float_of(source->in_doubles), .last_grad = -1};
    struct linking l = {{&program->syntax.arena, err, .meter = source->meter}, program, source};
    return syntax_parse(&program->syntax, source->text, source->length, source->meter, err) &&
           attempt_run(&l.attempt, link_program, &l);
}

void program_clear(struct program *program) {
    syntax_clear(&program->syntax);
}
