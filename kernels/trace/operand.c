#include "kernels/trace/operand.h"

#include <string.h>

bool operand_element(const struct operand *operand, int at, struct number *number, struct error *err) {
    enum dtype dtype = operand->type.dtype;
    struct number numbers[MOST_READ_ELEMENTS];
    uint64_t element = 0;
    if (operand->number) return *number = *operand->number, true;
    if (dtype == DT_NONE) return span_numbers(operand->span, number, 1, err);
    if (at < shape_count(&operand->type.shape)) {
        if (operand->span && (!span_numbers(operand->span, numbers, at + 1, err) ||
                              !number_store(&numbers[at], (struct reading){dtype}, &element, err)))
            return false;
        if (operand->bytes)
            memcpy(&element, (const char *)operand->bytes + (size_t)at * dtype_size(dtype),
                   dtype_size(dtype));
    }
    *number = dtype == DT_BOOL ? number_from_bool(element) : number_load(dtype, &element);
    return true;
}

bool operand_number(const struct operand *operand, struct number *number, struct error *err) {
    return operand_element(operand, 0, number, err);
}
