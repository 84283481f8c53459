#include "kernels/trace/operand.h"

#include <string.h>

bool operand_number(const struct operand *operand, struct number *number, struct error *err) {
    enum dtype dtype = operand->type.dtype;
    uint64_t element = 0;
    if (operand->number) return *number = *operand->number, true;
    if (dtype == DT_NONE) return span_numbers(operand->span, number, 1, err);
    if (operand->span && !span_store(operand->span, (struct reading){dtype}, &element, err)) return false;
    if (operand->bytes) memcpy(&element, operand->bytes, dtype_size(dtype));
    *number = dtype == DT_BOOL ? number_from_bool(element) : number_load(dtype, &element);
    return true;
}
