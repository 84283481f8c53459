#include "kernels/formulas/formula.h"

#include "kernels/formulas/helpers.h"

#define AS_INFO(id, name, operands, typing, cost, on_floats, on_integers, derivative, summary) \
    [F_##id] = {name, operands, TYPING_##typing, cost, #on_floats, #on_integers, derivative, summary},
const struct formula_info formula_table[F_COUNT] = {FORMULAS(AS_INFO)};

#define AS_COMPLEX_INFO(id, result, cost, text) [F_##id] = {RESULT_##result, cost, #text},
const struct complex_formula_info complex_formula_table[F_COUNT] = {COMPLEX_FORMULAS(AS_COMPLEX_INFO)};

bool refuse_complex(struct error *err) {
    return error_set(err, ERR_DTYPE, "does not take complex numbers; " COMPLEX_ADVICE);
}

bool formula_check_complex(enum formula formula, struct error *err) {
    return complex_formula_table[formula].text || refuse_complex(err);
}

enum dtype formula_result_dtype(enum formula formula, enum dtype operands) {
    enum typing typing = formula_table[formula].typing;
    if (typing == TYPING_PAIR) return dtype_complex(operands);
    if (complex_formula_table[formula].result == RESULT_PART) return dtype_part(operands);
    return typing == TYPING_TEST ? DT_BOOL : typing == TYPING_KEY ? DT_U64 : operands;
}

unsigned formula_relations(enum formula formula) {
    static const unsigned char relations[F_COUNT] = {
        [F_LESS] = RELATION_BELOW,    [F_LESS_EQUAL] = RELATION_BELOW | RELATION_AT,
        [F_EQUAL] = RELATION_AT,      [F_NOT_EQUAL] = RELATION_BELOW | RELATION_ABOVE,
        [F_GREATER] = RELATION_ABOVE, [F_GREATER_EQUAL] = RELATION_ABOVE | RELATION_AT};
    return relations[formula];
}

// NOLINTBEGIN(bugprone-branch-clone): the cases come from a table
static double apply_to_reals(enum formula formula, double a, double b, double c) {
    typedef double T;
#define AS_REAL_CASE(id, name, operands, typing, cost, on_floats, ...) \
    case F_##id: return (double)(on_floats);
    switch (formula) {
        FORMULAS(AS_REAL_CASE)
    default: return 0;
    }
}

static int64_t apply_to_wholes(enum formula formula, int64_t a, int64_t b, int64_t c) {
    typedef int64_t T;
#define AS_WHOLE_CASE(id, name, operands, typing, cost, on_floats, on_integers, ...) \
    TYPES_##typing(, , , case F_##id : return (int64_t)(on_integers);)
    switch (formula) {
        FORMULAS(AS_WHOLE_CASE)
    default: return 0;
    }
}

static bool apply_to_bools(enum formula formula, bool a, bool b, bool c) {
    typedef bool T;
#define AS_BOOL_CASE(id, name, operands, typing, cost, on_floats, on_integers, ...) \
    TYPES_##typing(, case F_##id : return (on_integers) != 0;, , )
    switch (formula) {
        FORMULAS(AS_BOOL_CASE)
    default: return false;
    }
}

static Complex apply_to_complex(enum formula formula, Complex a, Complex b, Complex c) {
    typedef double T;
#define AS_COMPLEX_CASE(id, result, cost, text) \
    case F_##id: return (text);
    switch (formula) {
        COMPLEX_FORMULAS(AS_COMPLEX_CASE)
    default: return 0;
    }
}
// NOLINTEND(bugprone-branch-clone)

static Complex as_complex(const struct number *number) {
    return complex_of(number->real, number->imaginary);
}

static bool is_true(const struct number *number) {
    return as_complex(number) != 0;
}

static struct number complex_result(enum formula formula, Complex value) {
    switch (complex_formula_table[formula].result) {
    case RESULT_BOOL: return number_from_bool(value != 0);
    case RESULT_PART: return number_from_real(RE(value));
    default: return number_from_complex(RE(value), IM(value));
    }
}

static enum number_kind computing_kind(enum formula formula, const struct number *operands, int count) {
    enum typing typing = formula_table[formula].typing;
    enum number_kind kind = NUMBER_BOOL;
    for (int i = 0; i < count; i++) kind = GREATER(kind, operands[i].kind);
    if (typing == TYPING_LOGIC) return NUMBER_BOOL;
    if (typing == TYPING_FLOAT || (formula == F_POW && operands[1].real < 0)) return NUMBER_REAL;
    return typing == TYPING_BITS ? kind : GREATER(kind, NUMBER_WHOLE); /* True + True is 2, as in Python */
}

static bool overflows(enum formula formula, const struct number *a, const struct number *b, double real,
                      int64_t whole) {
    switch (formula) {
    case F_BITWISE_LEFT_SHIFT:
        return apply_to_wholes(F_BITWISE_RIGHT_SHIFT, whole, (int64_t)b->whole, 0) != a->whole;
    case F_BITWISE_RIGHT_SHIFT:
    case F_REMAINDER: return false;
    default: /* wrapping moves a result by a multiple of 2^64, which the float64 result shows */
        return formula_table[formula].typing != TYPING_BITS && (formula != F_FLOOR_DIVIDE || b->whole) &&
               fabs(real - (double)whole) > 0x1p62;
    }
}

bool formula_apply(enum formula formula, const struct number *operands, int count, struct number *result,
                   struct error *err) {
    const struct number *a = &operands[0], *b = &operands[LESSER(1, count - 1)], *c = &operands[count - 1];
    enum typing typing = formula_table[formula].typing;
    bool is_complex = b->kind == NUMBER_COMPLEX || c->kind == NUMBER_COMPLEX ||
                      (a->kind == NUMBER_COMPLEX && typing != TYPING_SELECT);
    if (is_complex && typing != TYPING_LOGIC) {
        *result =
            complex_result(formula, apply_to_complex(formula, as_complex(a), as_complex(b), as_complex(c)));
        return formula_check_complex(formula, err);
    }
    if (typing == TYPING_PAIR) return *result = number_from_complex(a->real, b->real), true;
    if (typing == TYPING_SELECT) {
        enum number_kind kind = GREATER(b->kind, c->kind);
        *result = is_true(a) ? *b : *c;
        result->kind = kind;
        return true;
    }
    if (formula_relations(formula)) { /* whole numbers may differ by less than float64 shows */
        double holds = a->real == b->real ? apply_to_reals(formula, (double)(a->whole - b->whole), 0, 0)
                                          : apply_to_reals(formula, a->real, b->real, 0);
        *result = number_from_bool(holds != 0);
        return true;
    }
    enum number_kind kind = computing_kind(formula, operands, count);
    double real = apply_to_reals(formula, a->real, b->real, c->real);
    if (kind == NUMBER_BOOL) {
        *result = number_from_bool(apply_to_bools(formula, is_true(a), is_true(b), is_true(c)));
    } else if (kind == NUMBER_REAL) {
        if (typing == TYPING_BITS || typing == TYPING_INTEGER)
            return error_set(err, ERR_DTYPE, "needs integers or bools, not floats");
        *result = number_from_real(real);
    } else {
        int64_t whole = apply_to_wholes(formula, (int64_t)a->whole, (int64_t)b->whole, (int64_t)c->whole);
        if (typing == TYPING_INTEGER && b->whole < 0)
            return error_set(err, ERR_ARGUMENT, "a scalar cannot be shifted by a negative count");
        if (overflows(formula, a, b, real, whole) || !number_fits_int64(a) || !number_fits_int64(b) ||
            !number_fits_int64(c))
            return error_set(err, ERR_ARGUMENT,
                             "whole scalars overflow int64; write one with a point to use floats");
        *result = number_from_whole(whole);
    }
    if (typing == TYPING_TEST) result->kind = NUMBER_BOOL;
    return true;
}
