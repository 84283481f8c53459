#include "kernels/trace/scalars.h"

#include <string.h>

enum { DEEPEST_SUM = 8 }; /* that is looked into for what cancels */

struct known_cell {
    struct table_entry entry;
    int64_t key[4 + FORMULA_ARITY];
    struct scalar scalar;
};

struct value value_from_number(struct trace *t, struct number number) {
    struct scalar *scalar = TRACE_ARRAY(t, 1, struct scalar);
    *scalar = (struct scalar){number, -1, .is_from_loop = t->loops};
    return (struct value){VALUE_SCALAR, .scalar = scalar};
}

struct value value_from_int(struct trace *t, int64_t number) {
    return value_from_number(t, number_from_whole(number));
}

static struct value as_value(struct scalar *scalar) {
    return (struct value){VALUE_SCALAR, .scalar = scalar};
}

/* Equal cells are merged, and so are the nodes that read them. */
static struct scalar *add_cell(struct trace *t, struct cell cell) {
    struct known_cell wanted = {.key = {cell.kind, cell.operand, cell.detail, cell.count}};
    struct number arguments[FORMULA_ARITY] = {0};
    struct scalar *scalar = &wanted.scalar;
    scalar->is_shared = true;
    for (int i = 0; i < cell.count; i++) {
        const struct scalar *argument = t->scalars.items[wanted.key[4 + i] = cell.arguments[i]];
        arguments[i] = argument->number;
        scalar->varies |= argument->varies;
        scalar->is_shared &= argument->is_shared;
    }
    if (cell.kind == CELL_CONSTANT) {
        wanted.key[1] = cell.number.kind;
        memcpy(&wanted.key[2], &cell.number.imaginary, sizeof cell.number.imaginary);
        memcpy(&wanted.key[4], &cell.number.whole, sizeof cell.number.whole);
        memcpy(&wanted.key[6], &cell.number.real, sizeof cell.number.real);
    }
    struct table_entry *equal = table_find(&t->known_cells, wanted.key, sizeof wanted.key);
    if (equal) return &CONTAINER_OF(equal, struct known_cell, entry)->scalar;

    struct error *err = t->graph.attempt.err;
    if (!cell_evaluate(&cell, t->request->operands, arguments, &scalar->number, err))
        attempt_rethrow(&t->graph.attempt);
    cell.number = scalar->number;
    cell.at = t->graph.attempt.at;
    scalar->cell = TRACE_PUSH(t, t->cells, cell);
    struct known_cell *known = memcpy(TRACE_ARRAY(t, 1, struct known_cell), &wanted, sizeof wanted);
    TRACE_PUSH(t, t->scalars, &known->scalar);
    if (!table_add(&t->known_cells, &known->entry, known->key, sizeof known->key) && !error_no_memory(err))
        attempt_rethrow(&t->graph.attempt);
    return &known->scalar;
}

struct value scalar_of_operand(struct trace *t, struct cell cell, bool varies) {
    const struct operand *operand = &t->request->operands[cell.operand];
    struct scalar *scalar = add_cell(t, cell);
    scalar->varies = varies;
    scalar->is_shared = operand->kind == OPERAND_STORED && !operand->is_own;
    return as_value(scalar);
}

struct scalar *scalar_root(struct scalar *scalar) {
    while (scalar->same) scalar = scalar->same;
    return scalar;
}

int scalar_cell(struct trace *t, struct value scalar) {
    if (scalar.scalar->cell >= 0) return scalar_root(scalar.scalar)->cell;
    return add_cell(t, (struct cell){CELL_CONSTANT, .number = scalar.scalar->number})->cell;
}

static bool is_fixed(struct value scalar) {
    return scalar.scalar->cell < 0 || scalar_root(scalar.scalar)->is_guarded;
}

bool scalar_varies(struct value value) {
    return value.kind == VALUE_SCALAR && value.scalar->varies && value.scalar->number.kind == NUMBER_WHOLE &&
           !is_fixed(value);
}

struct value scalar_apply(struct trace *t, enum formula formula, const struct value *args, int count) {
    struct number numbers[FORMULA_ARITY] = {0}, result;
    bool all_fixed = true;
    for (int i = 0; i < count; i++) {
        numbers[i] = args[i].scalar->number;
        all_fixed &= is_fixed(args[i]);
    }
    /* The exponent's sign decides whether a power of whole numbers is whole. */
    if (formula == F_POW && numbers[0].kind < NUMBER_REAL && numbers[1].kind < NUMBER_REAL)
        scalar_decide(t, args[1], F_LESS, value_from_int(t, 0));
    if (all_fixed && !formula_apply(formula, numbers, count, &result, t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    if (all_fixed) return value_from_number(t, result);
    struct cell cell = {CELL_FORMULA, .detail = (int)formula, .count = count};
    for (int i = 0; i < count; i++) cell.arguments[i] = scalar_cell(t, args[i]);
    return as_value(add_cell(t, cell));
}

struct value scalar_convert(struct trace *t, struct value scalar, enum number_kind kind) {
    struct cell cell = {CELL_CONVERTED, .detail = (int)kind, .count = 1};
    struct number number;
    if (scalar.scalar->number.kind == kind) return scalar;
    if (scalar.scalar->cell >= 0)
        return *cell.arguments = scalar_cell(t, scalar), as_value(add_cell(t, cell));
    if (!cell_evaluate(&cell, NULL, &scalar.scalar->number, &number, t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    return value_from_number(t, number);
}

struct value scalar_as_single(struct trace *t, struct value scalar) {
    if (scalar.scalar->cell < 0)
        return value_from_number(t, number_from_real((float)scalar.scalar->number.real));
    return as_value(add_cell(t, (struct cell){CELL_SINGLE, .arguments = {scalar_cell(t, scalar)}, 1}));
}

struct line { /* scale * base + offset */
    const struct scalar *base;
    double scale, offset;
};

static struct line line_of(const struct trace *t, struct scalar *scalar, int depth) {
    scalar = scalar_root(scalar);
    const struct cell *cell = scalar->cell < 0 ? NULL : &t->cells.items[scalar->cell];
    if (!cell || cell->kind == CELL_CONSTANT || scalar->is_guarded)
        return (struct line){.offset = scalar->number.real};
    struct line itself = {scalar, 1};
    int formula = cell->kind == CELL_FORMULA && depth < DEEPEST_SUM ? cell->detail : F_COUNT;
    if (formula != F_ADD && formula != F_SUBTRACT && formula != F_MULTIPLY) return itself;
    struct line a = line_of(t, t->scalars.items[cell->arguments[0]], depth + 1),
                b = line_of(t, t->scalars.items[cell->arguments[1]], depth + 1);
    const struct scalar *base = a.base ? a.base : b.base;
    double sign = formula == F_SUBTRACT ? -1 : 1;
    if (a.base && b.base && (a.base != b.base || formula == F_MULTIPLY)) return itself;
    struct line line = formula == F_MULTIPLY
                           ? (struct line){base, a.scale * b.offset + b.scale * a.offset, a.offset * b.offset}
                           : (struct line){base, a.scale + sign * b.scale, a.offset + sign * b.offset};
    return GREATER(line.scale * line.scale, line.offset * line.offset) < 0x1p80 ? line : itself;
}

static bool differ_by_constant(const struct trace *t, struct value a, struct value b) {
    struct line first = line_of(t, a.scalar, 0), second = line_of(t, b.scalar, 0);
    return first.scale == second.scale && (first.base == second.base || first.scale == 0);
}

static bool is_constant(struct value scalar, int64_t number) {
    return is_fixed(scalar) && scalar.scalar->number.whole == number;
}

struct value scalar_combine(struct trace *t, enum formula formula, struct value a, struct value b) {
    bool is_sum = formula == F_ADD || formula == F_SUBTRACT;
    if ((is_sum || formula == F_MULTIPLY || formula == F_FLOOR_DIVIDE) && is_constant(b, !is_sum)) return a;
    if ((formula == F_ADD || formula == F_MULTIPLY) && is_constant(a, !is_sum)) return b;
    if ((formula == F_SUBTRACT || formula_relations(formula)) && differ_by_constant(t, a, b)) {
        a = value_from_number(t, a.scalar->number);
        b = value_from_number(t, b.scalar->number);
    }
    return scalar_apply(t, formula, (struct value[]){a, b}, 2);
}

int64_t scalar_guard(struct trace *t, struct value scalar) {
    if (!is_fixed(scalar)) {
        TRACE_PUSH(t, t->guards, scalar_cell(t, scalar));
        scalar_root(scalar.scalar)->is_guarded = true;
    }
    return (int64_t)scalar.scalar->number.whole;
}

bool scalar_decide(struct trace *t, struct value a, enum formula relation, struct value b) {
    bool holds = scalar_guard(t, scalar_combine(t, relation, a, b));
    if (holds && relation == F_EQUAL && !is_fixed(a) && !is_fixed(b)) {
        struct scalar *first = scalar_root(a.scalar), *second = scalar_root(b.scalar);
        if (first->cell < second->cell) second->same = first;
        if (second->cell < first->cell) first->same = second;
    }
    return holds;
}

int64_t scalar_bucket(struct trace *t, struct value length, enum grain grain) {
    if (is_fixed(length) || grain == GRAIN_EXACT) return scalar_guard(t, length);
    struct cell bucket = {CELL_BUCKET, .detail = (int)grain, {scalar_cell(t, length)}, 1};
    return scalar_guard(t, as_value(add_cell(t, bucket)));
}

void scalar_pin(struct trace *t, struct scalar *scalar) {
    if (is_fixed(as_value(scalar))) return;
    scalar_root(scalar)->pinned = (struct pin){true, t->graph.attempt.at, t->graph.attempt.subject};
    scalar_guard(t, as_value(scalar));
}

static void tie_axis(struct latitude *latitude, const struct cell *extent) {
    struct treatment *treatment = &latitude->operands[extent->operand];
    latitude->is_revised |= !(treatment->tied >> extent->detail & 1);
    treatment->tied |= (unsigned char)(1U << extent->detail);
}

void scalars_finish(struct trace *t) {
    struct scalar **scalars = t->scalars.items;
    for (int i = 0; i < t->scalars.count; i++)
        if (!scalars[i]->pinned.is_set) scalars[i]->pinned = scalar_root(scalars[i])->pinned;
    for (int i = t->scalars.count; i--;) {
        const struct cell *cell = &t->cells.items[i];
        if (!scalars[i]->pinned.is_set) continue;
        if (cell->kind == CELL_OPERAND) t->pinned[cell->operand] = scalars[i]->pinned;
        if (cell->kind == CELL_EXTENT) tie_axis(t->latitude, cell);
        for (int j = 0; j < cell->count; j++)
            if (!scalars[cell->arguments[j]]->pinned.is_set)
                scalars[cell->arguments[j]]->pinned = scalars[i]->pinned;
    }
}
