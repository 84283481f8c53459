#include "kernels/plan/payload.h"

#include "kernels/formulas/integer.h"
#include "kernels/routines/places.h"

/* Poison is NaN in a float, true in a bool, and out of range as an index. */
static int padding_byte(const struct plan *plan, enum dtype dtype) {
    return !plan->poisons_padding ? 0 : dtype_is_inexact(dtype) ? 0xff : dtype == DT_BOOL ? 1 : 0x7f;
}

/* Moves compact elements apart to where the padded shape has them, the last first. */
static void spread_out(char *to, const char *from, const struct tensor_type *real, const struct shape *padded,
                       int axis, int filler) {
    size_t size = dtype_size(real->dtype), rows = (size_t)real->shape.dim[axis],
           row = size * (size_t)shape_product(&real->shape, axis + 1, padded->rank),
           padded_row = size * (size_t)shape_product(padded, axis + 1, padded->rank);
    if (row == padded_row && to != from) memmove(to, from, rows * row);
    for (size_t i = rows; row != padded_row && i--;)
        spread_out(to + i * padded_row, from + i * row, real, padded, axis + 1, filler);
    memset(to + rows * padded_row, filler, ((size_t)padded->dim[axis] - rows) * padded_row);
}

static bool write_elements(const struct operand *operand, struct reading as, char *out, struct error *err) {
    if (operand->span)
        return (operand->type.dtype == DT_NONE ? span_store_numbers : span_store)(operand->span, as, out,
                                                                                  err);
    size_t bytes = tensor_type_bytes(&operand->type);
    if (!operand->bytes) return memset(out, 0, bytes), true;
    memcpy(out, operand->bytes, bytes);
    for (size_t i = 0; as.dtype == DT_BOOL && i < bytes; i++) out[i] = (char)(out[i] != 0);
    return true;
}

static void write_place(const struct place *place, const void *address, const struct number *cells,
                        char *out) {
    int64_t words[PLACE_EXTENTS + MAX_RANK] = {(intptr_t)address + (int64_t)cells[place->offset].whole};
    for (int axis = 0; axis < place->rank; axis++)
        words[PLACE_EXTENTS + axis] = (int64_t)cells[place->extents[axis]].whole;
    memcpy(out, words, (size_t)(PLACE_EXTENTS + place->rank) * sizeof *words);
}

static bool write_slot(const struct plan *plan, const struct slot *slot, const struct operand *operands,
                       const struct number *cells, char *out, struct error *err) {
    const struct place *place = &slot->place;
    if (place->kind) {
        write_place(place, place->kind == PLACE_OF_OPERAND ? operands[place->index].address : NULL, cells,
                    out);
        return true;
    }
    if (slot->operand < 0) return number_store(&cells[slot->cell], slot->as, out, err);
    struct tensor_type real = {slot->as.dtype, operands[slot->operand].type.shape};
    if (!write_elements(&operands[slot->operand], slot->as, out, err)) return false;
    if (!shape_equal(&real.shape, &slot->shape))
        spread_out(out, out, &real, &slot->shape, 0, padding_byte(plan, real.dtype));
    return true;
}

void payload_place_kept(const struct plan *plan, void *const *kept, const struct number *cells,
                        char *payload) {
    for (const struct slot *slot = plan->slots.items; slot < plan->slots.items + plan->slots.count; slot++)
        if (slot->place.kind == PLACE_OF_KEPT)
            write_place(&slot->place, kept[slot->place.index], cells,
                        payload + payload_offset(plan, slot->buffer));
}

void payload_copy_shared(const struct plan *plan, const char *payload, char *out) {
    for (int i = 0; plan->shared_bytes && i < plan->slots.count; i++) {
        int buffer = plan->slots.items[i].buffer;
        if (!plan->buffers.items[buffer].per_request)
            out = mempcpy(out, payload + payload_offset(plan, buffer), plan->buffers.items[buffer].bytes);
    }
}

bool payload_write_inputs(const struct plan *plan, const struct operand *operands, const struct number *cells,
                          char *payload, struct error *err) {
    bool ok = true;
    for (int i = 0; ok && i < plan->slots.count; i++) {
        const struct slot *slot = &plan->slots.items[i];
        ok = write_slot(plan, slot, operands, cells, payload + payload_offset(plan, slot->buffer), err);
        if (!ok) err->at = slot->at;
    }
    for (int i = 0; i < plan->literals.count; i++) {
        const struct literal *literal = &plan->literals.items[i];
        memcpy(payload + payload_offset(plan, literal->buffer), literal->elements,
               plan->buffers.items[literal->buffer].bytes);
    }
    memset(payload + plan_region_start(plan, REGION_FAULTS, 1), 0, plan_region_bytes(plan, REGION_FAULTS, 1));
    return ok;
}
