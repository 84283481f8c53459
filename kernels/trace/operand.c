#include "kernels/trace/operand.h"

#include <string.h>

static bool read_element(const struct operand *operand, int at, char *element, struct error *err) {
    struct number numbers[2 * MOST_READ_ELEMENTS];
    int64_t parts = (int64_t)dtype_part_count(operand->type.dtype);
    if (!span_numbers(operand->span, numbers, (at + 1) * parts, err)) return false;
    struct number *own = &numbers[at * parts];
    if (parts > 1) *own = number_from_complex(own[0].real, own[1].real);
    return number_store(own, (struct reading){operand->type.dtype}, element, err);
}

bool operand_element(const struct operand *operand, int at, struct number *number, struct error *err) {
    enum dtype dtype = operand->type.dtype;
    char element[WIDEST_ELEMENT] = {0};
    if (operand->number) return *number = *operand->number, true;
    if (dtype == DT_NONE) return span_numbers(operand->span, number, 1, err);
    if (at < shape_count(&operand->type.shape)) {
        if (operand->span && !read_element(operand, at, element, err)) return false;
        if (operand->bytes)
            memcpy(element, (const char *)operand->bytes + (size_t)at * dtype_size(dtype), dtype_size(dtype));
    }
    *number = number_load(dtype, element);
    return true;
}

bool operand_number(const struct operand *operand, struct number *number, struct error *err) {
    return operand_element(operand, 0, number, err);
}
