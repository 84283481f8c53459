#include "kernels/plan/payload.h"

#include "kernels/formulas/integer.h"

static bool evaluate_cells(const struct plan *plan, const struct operand *operands, struct number *values,
                           struct error *err) {
    for (int i = 0; i < plan->cells.count; i++) {
        const struct cell *cell = &plan->cells.items[i];
        struct number arguments[FORMULA_ARITY];
        for (int j = 0; j < cell->count; j++) arguments[j] = values[cell->arguments[j]];
        values[i] = cell->number;
        bool ok = cell->kind == CELL_OPERAND ? span_numbers(operands[cell->operand].span, &values[i], 1, err)
                  : cell->kind == CELL_FORMULA
                      ? formula_apply(cell->formula, arguments, cell->count, &values[i], err)
                      : true;
        if (!ok) return err->at = cell->at, false;
    }
    return true;
}

static bool write_slot(const struct slot *slot, const struct operand *operands, const struct number *values,
                       char *out, struct error *err) {
    if (slot->operand < 0) return number_store(&values[slot->cell], slot->as, out, err);
    const struct operand *operand = &operands[slot->operand];
    if (operand->span) return span_store(operand->span, slot->as, out, err);
    size_t bytes = tensor_type_bytes(&operand->type);
    if (!operand->bytes) return memset(out, 0, bytes), true;
    memcpy(out, operand->bytes, bytes);
    for (size_t i = 0; slot->as.dtype == DT_BOOL && i < bytes; i++) out[i] = (char)(out[i] != 0);
    return true;
}

bool payload_write_inputs(const struct plan *plan, const struct operand *operands, char *payload,
                          struct error *err) {
    struct number *values = NULL;
    if (plan->cells.count && !(values = host_zalloc((size_t)plan->cells.count, sizeof *values)))
        return error_no_memory(err);
    bool ok = !values || evaluate_cells(plan, operands, values, err);
    for (int i = 0; ok && i < plan->slots.count; i++) {
        const struct slot *slot = &plan->slots.items[i];
        ok = write_slot(slot, operands, values, payload + payload_offset(plan, slot->buffer), err);
        if (!ok) err->at = slot->at;
    }
    free(values);
    for (int i = 0; i < plan->literals.count; i++) {
        const struct literal *literal = &plan->literals.items[i];
        memcpy(payload + payload_offset(plan, literal->buffer), literal->elements,
               plan->buffers.items[literal->buffer].bytes);
    }
    memset(payload + plan_region_start(plan, REGION_FAULTS, 1), 0, plan_region_bytes(plan, REGION_FAULTS, 1));
    return ok;
}
