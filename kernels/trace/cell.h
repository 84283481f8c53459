/* The arithmetic that each request's scalars and lengths go through on the host. */
#pragma once

#include "kernels/formulas/formula.h"
#include "kernels/trace/operand.h"

/* How far a length is rounded up, from the most to not at all. */
enum grain { GRAIN_ROOMY, GRAIN_COARSE, GRAIN_FINE, GRAIN_EXACT };

/* 0 and 1 stay as they are, since they change what broadcasts. */
int64_t length_bucket(int64_t length, enum grain grain);

struct cell {
    enum cell_kind {
        CELL_CONSTANT,
        CELL_OPERAND,   /* a scalar input */
        CELL_ELEMENT,   /* at the position `detail`, of a tensor on the host */
        CELL_CONVERTED, /* to the kind `detail` */
        CELL_SINGLE,    /* rounded to float32 */
        CELL_EXTENT,    /* of the operand, along the axis `detail` */
        CELL_ROOM,      /* of the operand */
        CELL_BUCKET,    /* of its argument, at the grain `detail` */
        CELL_FORMULA,   /* `detail` */
    } kind;
    int operand, detail;
    int arguments[FORMULA_ARITY], count;
    struct location at;
    struct number number; /* in the request that was traced */
};

/* Arguments are earlier cells, whose values are given. */
bool cell_evaluate(const struct cell *cell, const struct operand *operands, const struct number *arguments,
                   struct number *value, struct error *err);

/* A place's address, and the cells of its extents. */
struct place {
    enum place_kind { PLACE_OF_OPERAND = 1, PLACE_OF_KEPT, PLACE_OF_EXTENSION, PLACE_OFFSET_ONLY } kind;
    int index;  /* of the operand or the kept result. A plan has the kept one in place of an extension. */
    int offset; /* the cell of the bytes to add */
    int rank, extents[MAX_RANK];
};
