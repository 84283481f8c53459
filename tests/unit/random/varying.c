#include "tests/unit/random/varying.h"

#include "kernels/trace/trace.h"
#include "tests/support/random.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = -1, M = -2, SHARED_LENGTH = 19, MOST_STATEMENTS = 5, MOST_ELEMENTS = 20000, FLOAT_INPUTS = 9 };

/* The first ones may be any statement's operands. */
static const struct input {
    const char *name;
    struct tensor_type type;
    enum { INLINE, OWN, SHARED } source;
} inputs[] = {
    {"a", {DT_F64, {1, {N}}}},
    {"b", {DT_F64, {2, {N, 4}}}},
    {"c", {DT_F64, {2, {M, N}}}},
    {"d", {DT_F64, {3, {2, N, 4}}}},
    {"e", {DT_F64, {3, {M, N, 4}}}},
    {"f", {DT_F64, {2, {M, 4}}}, OWN},
    {"g", {DT_F64, {2, {3, N}}}, OWN},
    {"h", {DT_F64, {2, {SHARED_LENGTH, 4}}}, SHARED},
    {"w", {DT_F64, {2, {3, 4}}}, SHARED},
    {"i", {DT_I32, {1, {M}}}},
    {"live", {DT_BOOL, {1, {N}}}},
    {"u", {DT_NONE, {1, {N}}}},
    {"k", {DT_NONE}},
};

static const char *const unary[] = {"exp",      "tanh", "sigmoid", "sin", "square",
                                    "negative", "silu", "erf",     "atan"},
                         *const binary[] = {"subtract", "hypot", "logaddexp", "maximum", "multiply"};

static struct tensor_type type_at(const struct input *input, struct lengths lengths) {
    struct tensor_type type = input->type;
    for (int64_t *extent = type.shape.dim; extent < type.shape.dim + type.shape.rank; extent++)
        *extent = *extent == N ? lengths.n : *extent == M ? lengths.m : *extent;
    return type;
}

static bool is_mentioned(const struct varying_program *program, const char *name) {
    struct syntax syntax = {0};
    syntax_parse(&syntax, program->text.data, program->text.length, NULL, &(struct error){0});
    bool found = syntax_find(&syntax, name);
    syntax_clear(&syntax);
    return found;
}

/* A span needs text that outlives it. */
static void parse_untyped(struct test_tensor *tensor, struct lengths lengths, bool is_scalar) {
    enum { LONGEST = 400 };
    static _Thread_local char lists[LONGEST + 1][2 * LONGEST + 2], scalars[LONGEST + 1][16];
    char *text = is_scalar ? scalars[lengths.n] : lists[lengths.n], *at = text;
    if (is_scalar) snprintf(text, sizeof *scalars, "%d", (int)lengths.n + 1);
    for (int64_t i = 0; !is_scalar && i < lengths.n; i++)
        at += sprintf(at, "%c%d", i ? ',' : '[', (int)(i * 7 % 5));
    if (!is_scalar) memcpy(at, lengths.n ? "]\0" : "[]", 3);
    test_tensor_parse(text, tensor);
}

struct test_request varying_program_request(const struct varying_program *program, struct lengths lengths,
                                            bool spoiled) {
    struct test_request request = {0};
    for (const struct input *input = inputs; input < inputs + COUNT(inputs); input++) {
        if (!is_mentioned(program, input->name)) continue;
        struct tensor_type type = type_at(input, lengths);
        struct test_tensor tensor;
        uint64_t state = program->seed << 32 ^ (uint64_t)(input - inputs) << 20 ^
                         (uint64_t)(input->source == SHARED ? 0 : lengths.n << 10 ^ lengths.m);
        if (type.dtype == DT_NONE)
            parse_untyped(&tensor, lengths, !type.shape.rank);
        else
            tensor = test_tensor_create(type.dtype, &type.shape);
        for (int64_t at = type.dtype == DT_NONE ? 0 : shape_count(&type.shape); at--;) {
            double real = spoiled && input->source != SHARED ? NAN : random_real(&state);
            int whole = (int)(random_next(&state) % 4);
            test_tensor_set(&tensor, at,
                            type.dtype == DT_F64
                                ? number_from_real(real)
                                : number_from_whole(type.dtype == DT_BOOL ? !at || whole : whole - 2));
        }
        test_request_add(&request, input->name, tensor, input->source != INLINE);
        struct test_input *added = &request.inputs[request.count - 1];
        added->is_own = input->source == OWN;
        added->may_vary = !type.shape.rank;
        for (int axis = 0; axis < type.shape.rank; axis++)
            added->may_vary |=
                (unsigned)(input->type.shape.dim[axis] < 0 || type.shape.dim[axis] == SHARED_LENGTH) << axis;
    }
    return request;
}

/* Whether it traces at lengths that are equal only where they must be, and stays small. */
static bool runs_at(const struct text *text, struct lengths lengths) {
    struct program parsed;
    struct operand operands[COUNT(inputs) + 2] = {0};
    struct test_tensor untyped[2];
    struct error err;
    struct arena arena = {0};
    struct trace t = {0};
    bool ok = program_parse(
        &parsed, &(struct program_source){text->data, text->length, .default_outputs = true}, &err);
    for (const struct input *input = inputs; ok && input < inputs + COUNT(inputs); input++) {
        const struct symbol *symbol = syntax_find(&parsed.syntax, input->name);
        struct test_tensor *data = &untyped[!input->type.shape.rank];
        if (input->type.dtype == DT_NONE) parse_untyped(data, lengths, !input->type.shape.rank);
        if (symbol)
            operands[symbol->operand] =
                (struct operand){OPERAND_INLINE, type_at(input, lengths), &data->span};
    }
    struct trace_request request = {&parsed, operands, {(int64_t[8]){3, 3, 3, 3, 3, 3, 3, 3}, 8, true}};
    ok = ok && trace_program(&t, &request, NULL, &arena, &err) && t.results.items->type.shape.rank <= 4;
    for (int i = 0; ok && i < t.graph.nodes.count; i++)
        ok = node_count(t.graph.nodes.items[i]) <= MOST_ELEMENTS;
    trace_clear(&t);
    arena_clear(&arena);
    program_clear(&parsed);
    return ok;
}

static void fill_blank(struct text *out, char blank, uint64_t choice, int variables) {
    static const char *const axes[] = {"0", "-1", "1", "None", "[0, 1]", "[0, -1]"};
    if (blank == 'a' || blank == 'A') text_put(out, axes[choice % (blank == 'a' ? 3 : COUNT(axes))]);
    if (blank == 'f') text_put(out, choice % 2 ? "True" : "False");
    if (blank == 'k') text_printf(out, "%d", (int)(choice % 5) - 2);
    if (blank == 'v') text_printf(out, "v%d", variables % MOST_VARYING_OUTPUTS);
    if (blank == 'u') text_put(out, unary[choice % COUNT(unary)]);
    if (blank == 'b') text_put(out, binary[choice % COUNT(binary)]);
    if (blank >= 'x' && variables && choice % 3)
        text_printf(out, "v%d", blank == 'x' ? variables - 1 : (int)(choice / 3 % (uint64_t)variables));
    else if (blank >= 'x')
        text_put(out, inputs[choice / 3 % FLOAT_INPUTS].name);
}

/* Keeps the statement, and makes its variable an output, if the program still runs. */
static bool try_statement(struct varying_program *program, const char *form, uint64_t *state) {
    struct text *text = &program->text;
    size_t before = text->length;
    uint64_t choices = random_next(state);
    char *name = program->names[program->output_count];
    snprintf(name, sizeof *program->names, "v%d", program->output_count % MOST_VARYING_OUTPUTS);
    text_printf(text, "%s = ", name);
    for (const char *at = form; *at; at++)
        if (*at == '$' && ++at)
            fill_blank(text, *at, random_next(&(uint64_t){choices + (uint64_t)*at}), program->output_count);
        else
            text_append(text, at, 1);
    text_put(text, "\n");
    if (runs_at(text, (struct lengths){7, 5}) && runs_at(text, (struct lengths){10, 13}))
        return (program->outputs[program->output_count++] = name);
    text->data[text->length = before] = '\0';
    return false;
}

static void add_gradients(struct varying_program *program, uint64_t *state) {
    for (int order = 1 + (random_next(state) % 3 == 0); order--;) {
        int last = program->output_count - 1;
        for (int tries = 0, found = 0; tries < 12 && found < 1 + !order; tries++) {
            const char *target = inputs[random_next(state) % FLOAT_INPUTS].name;
            char form[64];
            snprintf(form, sizeof form, "grad(sum(atan(v%d)), %s)", last, target);
            found += is_mentioned(program, target) && try_statement(program, form, state);
        }
    }
}

void varying_program_generate(struct varying_program *program, uint64_t seed) {
    *program = (struct varying_program){seed};
    uint64_t state = seed;
    for (uint64_t wanted = 1 + random_next(&state) % MOST_STATEMENTS;
         (uint64_t)program->output_count < wanted;) {
        const char *form = varying_forms[random_next(&state) % varying_form_count].text;
        for (int tries = 0; tries < 8 && !try_statement(program, form, &state);) tries++;
    }
    if (random_next(&state) % 4 == 0) {
        text_put(&program->text, "f = concat([f, b * 2])\n");
        program->stores[program->store_count++] = "f";
        while (!try_statement(program, "$x.sum() + f @ f.T", &state)) {
        }
    }
    if (random_next(&state) % 2) add_gradients(program, &state);
    if (random_next(&state) % 4 == 0) program->stores[program->store_count++] = program->outputs[0];
}

void varying_program_of_form(struct varying_program *program, uint64_t seed,
                             const struct varying_form *form) {
    *program = (struct varying_program){seed};
    for (int tries = 0; tries < 2000 && !try_statement(program, form->text, &seed);) tries++;
}
