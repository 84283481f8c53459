#include "tests/unit/random/generator.h"

#include "kernels/trace/trace.h"

#include "tests/support/random.h"
#include "tests/unit/random/forms.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    DATA_BOUND = 4,
    MOST_STATEMENTS = 9,
    MOST_ELEMENTS = 1 << 21,
    MOST_SMOOTH_ELEMENTS = 4096,
    MOST_TERMS = 1 << 25
};

_Static_assert(1 + 3 * MOST_STATEMENTS <= MAX_VARIABLES, "a statement may bring two inputs");

struct generator {
    struct random_program *program;
    uint64_t state;
};

/* One statement as it is filled in. */
struct draft {
    struct text text;
    struct variable *x, *other, *indices;
    int axis;
};

static int64_t below(struct generator *g, int64_t limit) {
    return (int64_t)(random_next(&g->state) % (uint64_t)GREATER(limit, 1));
}
#define PICK(g, choices) ((choices)[below(g, COUNT(choices))])

static bool one_in(struct generator *g, int64_t odds) {
    return !below(g, odds);
}

static int64_t most_elements(const struct generator *g) {
    return g->program->smooth ? MOST_SMOOTH_ELEMENTS : MOST_ELEMENTS;
}

static int64_t short_extent(struct generator *g) {
    static const int64_t extents[] = {1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 31, 33, 64};
    return one_in(g, 50) ? 0 : PICK(g, extents);
}

static struct shape random_shape(struct generator *g) {
    /* On both sides of where a kernel changes its method. */
    static const int64_t long_extents[] = {127,  256,   257,   513,   1000,  1024,   2049,
                                           4096, 16384, 16385, 32769, 65537, 100003, 1000000};
    static const int64_t ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5};
    struct shape shape;
    do {
        shape = (struct shape){PICK(g, ranks)};
        for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = short_extent(g);
        if (shape.rank && one_in(g, 2)) shape.dim[below(g, shape.rank)] = PICK(g, long_extents);
    } while (shape_count(&shape) > most_elements(g));
    return shape;
}

static enum dtype random_dtype(struct generator *g) {
    return g->program->smooth ? DT_F64 : one_in(g, 3) ? DT_F32 : (enum dtype)below(g, DT_F64 + 1);
}

static struct variable *add_variable(struct generator *g, struct variable variable) {
    struct random_program *program = g->program;
    snprintf(variable.name, sizeof variable.name, "%c%d", variable.is_input ? 'x' : 'v',
             program->count % MAX_VARIABLES);
    program->variables[program->count] = variable;
    return &program->variables[program->count++];
}

static struct variable *add_input(struct generator *g, enum dtype dtype, struct shape shape) {
    return add_variable(g, (struct variable){.type = {dtype, shape},
                                             DATA_BOUND,
                                             .is_input = true,
                                             .stored = dtype != DT_NONE && one_in(g, 2)});
}

static bool is_operand(const struct variable *variable) {
    return variable->type.dtype != DT_NONE && !variable->index_range && !variable->unsized;
}

/* Mostly a recent one, so that chains grow. */
static struct variable *pick_variable(struct generator *g) {
    for (;;)
        for (int i = g->program->count; i--;)
            if (is_operand(&g->program->variables[i]) && !one_in(g, 3)) return &g->program->variables[i];
}

static struct variable *pick_partner(struct generator *g, const struct variable *x) {
    struct shape shape = x->type.shape, both;
    for (int tries = 0; tries < 2; tries++) {
        struct variable *known = &g->program->variables[below(g, g->program->count)];
        if (is_operand(known) && shape_broadcast(&shape, &known->type.shape, &both)) return known;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        if (one_in(g, 4)) shape.dim[axis] = shape.dim[axis] == 1 ? 3 : 1;
    return add_input(g, one_in(g, 3) ? random_dtype(g) : x->type.dtype, shape);
}

static struct variable *add_factor(struct generator *g, const struct variable *x) {
    const struct shape *rows = &x->type.shape;
    int64_t k = rows->rank ? rows->dim[rows->rank - 1] : 1, n = short_extent(g);
    struct shape shape = {one_in(g, 4) || k * n > most_elements(g) ? 1 : 2, {k, n}};
    return add_input(g, one_in(g, 4) ? random_dtype(g) : x->type.dtype, shape);
}

static struct variable *add_indices(struct generator *g, int64_t extent, struct shape shape) {
    static const enum dtype dtypes[] = {DT_I64, DT_I64, DT_I32, DT_U32, DT_F32};
    struct variable *indices = add_input(g, PICK(g, dtypes), shape);
    indices->index_range = GREATER(extent, 1);
    return indices;
}

static void write_subscript(struct generator *g, const struct shape *shape, struct text *out) {
    static const int steps[] = {1, 1, 1, 2, 3, -1, -2};
    for (int axis = 0; axis < shape->rank && !one_in(g, 8); axis++) {
        long long extent = shape->dim[axis], first = below(g, extent / 3 + 2),
                  last = extent - below(g, extent / 3 + 2);
        int step = PICK(g, steps);
        if (one_in(g, 10)) text_put(out, "None, ");
        if (one_in(g, 6))
            text_printf(out, "%lld, ", (long long)below(g, 2 * extent) - extent);
        else if (one_in(g, 2))
            text_printf(out, "::%d, ", step);
        else
            text_printf(out, "%lld:%lld:%d, ", step > 0 ? first : last, step > 0 ? last : first, step);
    }
    text_put(out, "...");
}

static struct shape random_factors(struct generator *g, int64_t count) {
    struct shape shape = {0};
    for (int tries = 0; tries < 12 && shape.rank < 3; tries++) {
        int64_t factor = short_extent(g);
        if (!factor || count % factor) continue;
        shape.dim[shape.rank++] = factor;
        count /= factor;
    }
    int64_t at = below(g, ++shape.rank);
    shape.dim[shape.rank - 1] = shape.dim[at];
    shape.dim[at] = count;
    return shape;
}

/* A list of numbers for the letters A, p, r and b. */
static struct shape random_list(struct generator *g, char letter, const struct shape *of) {
    struct shape list = {0};
    if (letter == 'r') return random_factors(g, shape_count(of));
    if (letter == 'b' && of->rank < MAX_RANK) list.dim[list.rank++] = short_extent(g);
    for (int axis = 0; axis < of->rank; axis++) {
        if (letter == 'A' && one_in(g, 2)) continue;
        int64_t at = letter == 'b' ? list.rank : below(g, list.rank + 1);
        list.dim[list.rank++] = list.dim[at];
        list.dim[at] = letter != 'b' ? axis : of->dim[axis] == 1 ? short_extent(g) : of->dim[axis];
    }
    return list;
}

static void fill_blank(struct generator *g, struct draft *draft, char letter) {
    const struct shape *shape = &draft->x->type.shape;
    int64_t extent = shape->rank ? shape->dim[draft->axis] : 0;
    struct text *out = &draft->text;
    struct shape list;
    switch (letter) {
    case 'x': text_put(out, draft->x->name); return;
    case 'y':
    case 'w':
    case 'n':
        if (!draft->other)
            draft->other = letter == 'y'   ? pick_partner(g, draft->x)
                           : letter == 'w' ? add_factor(g, draft->x)
                                           : add_input(g, DT_NONE, (struct shape){0});
        text_put(out, draft->other->name);
        return;
    case 'i':
    case 'j':
        list = draft->indices ? draft->indices->type.shape
                              : (struct shape){1, {one_in(g, 3) ? extent + 1 : short_extent(g)}};
        draft->indices = add_indices(g, extent, list);
        text_put(out, draft->indices->name);
        return;
    case 'a': text_printf(out, "%d", draft->axis); return;
    case 'k': text_printf(out, "%d", (int)below(g, 1 + LESSER(extent, (one_in(g, 3) ? 300 : 12)))); return;
    case 'd': text_printf(out, "'%s'", dtype_name(random_dtype(g))); return;
    case 'f': text_put(out, one_in(g, 2) ? "True" : "False"); return;
    case 's': write_subscript(g, shape, out); return;
    default:
        list = random_list(g, letter, shape);
        text_put(out, letter == 'A' && !list.rank ? "None" : SHAPE_TEXT(&list));
    }
}

/* Asks the tracer for the expression's type, which also tells whether it is valid. */
static bool find_type(const struct random_program *program, const struct text *expression,
                      struct variable *result) {
    static struct span scalar = {"1", .kind = NUMBER_WHOLE};
    struct program parsed;
    struct operand operands[MAX_VARIABLES] = {0};
    struct error err;
    struct arena arena = {0};
    struct trace trace = {0};
    bool ok = program_parse(
        &parsed, &(struct program_source){expression->data, expression->length, .default_outputs = true},
        &err);
    for (const struct variable *variable = program->variables;
         ok && variable < program->variables + program->count; variable++) {
        const struct symbol *symbol = syntax_find(&parsed.syntax, variable->name);
        if (symbol)
            operands[symbol->operand] = (struct operand){
                variable->type.dtype == DT_NONE ? OPERAND_INLINE : OPERAND_STORED, variable->type, &scalar};
    }
    ok = ok && trace_program(&trace, &(struct trace_request){&parsed, operands}, NULL, &arena, &err);
    for (int i = 0; ok && i < trace.graph.nodes.count; i++)
        ok = node_count(trace.graph.nodes.items[i]) <= MOST_TERMS;
    if (ok) {
        const struct traced_result *first = trace.results.items;
        *result = (struct variable){.type = first->type, .unsized = trace.cut.is_made || first->count};
    }
    trace_clear(&trace);
    arena_clear(&arena);
    program_clear(&parsed);
    return ok;
}

static double unit_roundoff(enum dtype dtype) {
    return dtype == DT_F64 ? 0x1p-53 : dtype == DT_F32 ? 0x1p-24 : dtype == DT_F16 ? 0x1p-11 : 0x1p-8;
}

/* How many terms an element of the result adds up. */
static double term_count(enum effect effect, const struct draft *draft, const struct variable *result) {
    const struct shape *x = &draft->x->type.shape;
    int64_t terms = 1;
    if (effect == SUMS || effect == AVERAGES)
        terms = shape_count(x) / GREATER(shape_count(&result->type.shape), 1);
    if (effect == GATHERS_UP)
        terms = 1 + (draft->indices ? draft->indices->type.shape.dim[0] : x->dim[draft->axis]);
    if (effect == CONTRACTS) terms = x->dim[x->rank - 1];
    return (double)GREATER(terms, 1);
}

/* False if the result could overflow, jump with its operands' errors, or be too uncertain to be worth
 * comparing. */
static bool find_bounds(enum effect effect, const struct draft *draft, struct variable *result) {
    const struct variable *x = draft->x, *y = draft->other ? draft->other : x;
    double terms = term_count(effect, draft, result), bound = fmax(x->bound, y->bound),
           error = fmax(x->error, y->error);
    if (effect >= ORDERS && error) return false;
    if (effect == MULTIPLIES || effect == CONTRACTS) {
        bound = fmax(bound, x->bound * y->bound);
        error = x->error * y->bound + y->error * x->bound + x->error * y->error;
    }
    double growth = effect == ADDS || effect == SHIFTS ? 2 : effect == AVERAGES ? 1 : terms;
    bound = effect == DECIDES ? (double)shape_count(&x->type.shape) + 1
                              : bound * growth + (effect == SHIFTS ? log(MOST_ELEMENTS) : 0);
    error *= effect == SQUASHES ? 2 : growth;

    enum dtype dtype = result->type.dtype;
    if (!dtype_is_float(dtype)) { /* integers wrap alike everywhere */
        double range = dtype == DT_BOOL ? 1 : ldexp(1, 8 * (int)dtype_size(dtype));
        result->bound = dtype_table[dtype].kind == KIND_SIGNED ? fmin(bound, range) : range;
        return !error;
    }
    bool rounds = error || (effect >= AVERAGES && effect <= SHIFTS) || bound > 1 / unit_roundoff(dtype);
    double within = unit_roundoff(dtype_widened(dtype)) * (8 + sqrt(terms)) * (bound + 1);
    result->bound = effect == SQUASHES ? 1 : bound;
    result->error = error + (rounds ? within + unit_roundoff(dtype) * result->bound : 0);
    return bound < (dtype == DT_F16 ? 6e4 : 1e30) && result->error < result->bound / 50;
}

static bool try_statement(struct generator *g) {
    struct random_program *program = g->program;
    const struct form *form = &forms[below(g, (int64_t)form_count)];
    int count = program->count;
    struct draft draft = {.x = pick_variable(g)};
    draft.axis = (int)below(g, draft.x->type.shape.rank);
    for (const char *at = form->text; *at; at++)
        if (*at == '$')
            fill_blank(g, &draft, *++at);
        else
            text_append(&draft.text, at, 1);

    struct variable result;
    bool is_nan = form->effect == AVERAGES && !shape_count(&draft.x->type.shape);
    bool ok = !is_nan && find_type(program, &draft.text, &result) &&
              shape_count(&result.type.shape) <= most_elements(g) &&
              (program->smooth ? !form->rough : find_bounds(form->effect, &draft, &result));
    if (ok) {
        draft.x->used = true;
        if (draft.other) draft.other->used = true;
        text_printf(&program->text, "%s = %s\n", add_variable(g, result)->name, draft.text.data);
    } else {
        program->count = count;
    }
    text_clear(&draft.text);
    return ok;
}

void random_program_generate(struct random_program *program, uint64_t seed, bool smooth) {
    *program = (struct random_program){seed, smooth};
    struct generator g = {program, seed};
    enum dtype dtype = random_dtype(&g);
    add_input(&g, dtype, random_shape(&g));
    for (int64_t left = 1 + below(&g, MOST_STATEMENTS); left;) left -= try_statement(&g);
    for (const struct variable *variable = program->variables; variable < program->variables + program->count;
         variable++) {
        if (variable->is_input || (variable->used && !one_in(&g, 6))) continue;
        program->outputs[program->output_count] = variable->name;
        /* Either side may be off by the error. A sum or a maximum of zeros has no certain sign. */
        program->tolerances[program->output_count++] = 2 * variable->error + DBL_MIN;
    }
}

static struct number random_element(const struct random_program *program, const struct variable *input,
                                    uint64_t *state) {
    enum dtype_kind kind = dtype_table[input->type.dtype].kind;
    if (program->smooth && !input->index_range) return number_from_real(random_real(state));
    int64_t end = input->index_range ? input->index_range : kind == KIND_BOOL ? 2 : DATA_BOUND;
    int64_t least = kind == KIND_BOOL || kind == KIND_UNSIGNED ? 0 : -end;
    return number_from_whole(least + (int64_t)(random_next(state) % (uint64_t)(end - least)));
}

struct test_request random_program_request(const struct random_program *program, int nth) {
    static const char *const scalars[] = {"1", "2", "3"};
    struct test_request request = {0};
    for (int i = 0; i < program->count; i++) {
        const struct variable *input = &program->variables[i];
        if (!input->is_input) continue;
        uint64_t state = program->seed ^ (uint64_t)i << 40 ^ (uint64_t)(input->stored ? 0 : nth) << 48;
        struct test_tensor tensor;
        if (input->type.dtype == DT_NONE) {
            test_tensor_parse(scalars[random_next(&state) % COUNT(scalars)], &tensor);
        } else {
            tensor = test_tensor_create(input->type.dtype, &input->type.shape);
            for (int64_t at = shape_count(&input->type.shape); at--;)
                test_tensor_set(&tensor, at, random_element(program, input, &state));
        }
        test_request_add(&request, input->name, tensor, input->stored);
    }
    return request;
}

void random_program_describe(const struct random_program *program, struct text *out) {
    text_printf(out, "\nTENSORD_TEST_SEED=%llu TENSORD_TEST_COUNT=1 runs this program again:\n",
                (unsigned long long)program->seed);
    for (const struct variable *v = program->variables; v < program->variables + program->count; v++)
        text_printf(out, "# %s: %s%s %s\n", v->name, v->stored ? "stored " : "",
                    v->type.dtype == DT_NONE ? "scalar" : dtype_name(v->type.dtype),
                    SHAPE_TEXT(&v->type.shape));
    text_put(out, program->text.data);
}
