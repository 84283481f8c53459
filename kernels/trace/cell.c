#include "kernels/trace/cell.h"

#include <math.h>

/* Few buckets make large batches, and many make little padding. Long axes have more to lose by it. */
static int64_t buckets_per_doubling(int64_t length, enum grain grain) {
    if (length > 1 << 20) return 64;
    if (length > 1 << 16) return 32;
    int64_t coarse = length > 4096 ? 8 : length > 256 ? 4 : 2;
    return grain == GRAIN_FINE && length > 32 ? 2 * coarse : coarse;
}

int64_t length_bucket(int64_t length, enum grain grain) {
    if (length < 2 || length > MAX_ELEMENTS || grain == GRAIN_EXACT) return length;
    int64_t below = (int64_t)1 << (63 - __builtin_clzll((uint64_t)length - 1));
    if (grain == GRAIN_ROOMY) {
        int64_t bucket = 8192;
        while (bucket < length) bucket *= 16;
        return bucket;
    }
    return ROUND_UP(length,
                    GREATER(below / buckets_per_doubling(length, grain), grain == GRAIN_COARSE ? 16 : 2));
}

static bool convert(const struct number *number, enum number_kind kind, struct number *value,
                    struct error *err) {
    if (kind == NUMBER_REAL) return *value = number_from_real(number->real), true;
    if (number->kind != NUMBER_REAL) return *value = number_from_whole(number->whole), true;
    if (!(fabs(number->real) < 0x1p63))
        return error_set(err, ERR_ARGUMENT, "%g is no integer of 64 bits", number->real);
    return *value = number_from_whole((int64_t)number->real), true;
}

bool cell_evaluate(const struct cell *cell, const struct operand *operands, const struct number *arguments,
                   struct number *value, struct error *err) {
    int64_t whole;
    switch (cell->kind) {
    case CELL_CONSTANT: return *value = cell->number, true;
    case CELL_OPERAND:
    case CELL_ELEMENT: return operand_element(&operands[cell->operand], cell->detail, value, err);
    case CELL_SINGLE: return *value = number_from_real((float)arguments->real), true;
    case CELL_CONVERTED: return convert(arguments, (enum number_kind)cell->detail, value, err);
    case CELL_FORMULA: return formula_apply((enum formula)cell->detail, arguments, cell->count, value, err);
    case CELL_EXTENT: whole = operands[cell->operand].type.shape.dim[cell->detail]; break;
    case CELL_ROOM:
        whole =
            (int64_t)GREATER(operands[cell->operand].room, tensor_type_bytes(&operands[cell->operand].type));
        break;
    default:
        whole = number_fits_int64(arguments)
                    ? length_bucket((int64_t)arguments->whole, (enum grain)cell->detail)
                    : -1;
    }
    *value = number_from_whole(whole);
    return true;
}
