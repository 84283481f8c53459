/* What the table in formulas.h says at run time. */
#pragma once

#include "kernels/formulas/formulas.h"
#include "proto/number.h"

#define AS_FORMULA_ID(id, ...) F_##id,
enum formula { FORMULAS(AS_FORMULA_ID) F_COUNT };

enum { FORMULA_ARITY = 3 }; /* at most: a, b and c */

/* Operands are promoted to one dtype, which is the result's too unless this says otherwise. */
enum typing {
    TYPING_ANY,
    TYPING_NO_BOOL,  /* bools are refused */
    TYPING_COUNTING, /* bools become int8 */
    TYPING_FLOAT,    /* integers and bools become float32 */
    TYPING_BITS,     /* floats are refused */
    TYPING_INTEGER,  /* floats are refused, and bools become int8 */
    TYPING_TEST,     /* the result is bool */
    TYPING_LOGIC,    /* everything becomes bool */
    TYPING_SELECT,   /* the first operand becomes bool */
    TYPING_KEY,      /* the result is uint64 */
    TYPING_WORD,     /* everything becomes uint64 */
    TYPING_PAIR,     /* as for FLOAT, and the result is complex */
};

/* TYPES_<typing>(floats, bools, words, integers) keeps the arguments for the types that a typing computes in:
 * float and double, bool, uint64_t, and the other integers. */
#define TYPES_ANY(floats, bools, words, integers) floats bools words integers
#define TYPES_NO_BOOL(floats, bools, words, integers) floats words integers
#define TYPES_COUNTING TYPES_NO_BOOL
#define TYPES_FLOAT(floats, bools, words, integers) floats
#define TYPES_BITS(floats, bools, words, integers) bools words integers
#define TYPES_INTEGER(floats, bools, words, integers) words integers
#define TYPES_TEST TYPES_ANY
#define TYPES_LOGIC(floats, bools, words, integers) bools
#define TYPES_SELECT TYPES_ANY
#define TYPES_KEY TYPES_ANY
#define TYPES_WORD(floats, bools, words, integers) words
#define TYPES_PAIR TYPES_FLOAT

struct formula_info {
    const char *name, *operands;
    enum typing typing;
    int cost; /* roughly, in tens of instructions */
    const char *float_text, *integer_text, *derivative, *summary;
};
extern const struct formula_info formula_table[F_COUNT];

struct complex_formula_info {
    enum { RESULT_COMPLEX, RESULT_PART, RESULT_BOOL } result;
    int cost;
    const char *text; /* NULL if the formula takes no complex numbers */
};
extern const struct complex_formula_info complex_formula_table[F_COUNT];

/* Fails with ERR_DTYPE. */
bool formula_check_complex(enum formula formula, struct error *err);
bool refuse_complex(struct error *err); /* as that does */

static inline int formula_cost(enum formula formula, enum dtype operands) {
    return dtype_is_complex(operands) ? complex_formula_table[formula].cost : formula_table[formula].cost;
}

/* Whether it calls special.h. */
static inline bool formula_is_special(enum formula formula) {
    return formula >= F_ERF && formula <= F_ZETA;
}

enum dtype formula_result_dtype(enum formula formula, enum dtype operands);

/* For a comparison, the relations of x to y under which it holds; else 0. */
unsigned formula_relations(enum formula formula);

/* Arithmetic among scalars, in int64, float64 or complex128. Integer overflow is an error. */
bool formula_apply(enum formula formula, const struct number *operands, int count, struct number *result,
                   struct error *err);
