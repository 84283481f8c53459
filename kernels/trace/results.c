/* From the values that a program ends with to the nodes that its plan must write. */
#include "kernels/routines/places.h"
#include "kernels/trace/trace.h"

/* A deposit is one more copy, which only a small result can afford. */
#define LARGEST_BATCHED_STORE (4 * MIB)
#define LARGEST_PADDED_STORE (64 * MIB) /* beyond it, planning for each length costs less than that copy */

struct traced_result result_begin(struct trace *t, const char *name, struct value value) {
    struct traced_result result = {name, value, .kept = -1, .store = -1, .extends = -1};
    if (value.uncounted)
        result.count = value.uncounted->count;
    else if (value.kind != VALUE_TENSOR)
        result.value = value_as_tensor(t, value);
    result.type = (struct tensor_type){result.value.node->is.dtype, result.value.node->is.shape};
    for (int axis = 0; axis < result.type.shape.rank; axis++) {
        struct scalar *length = result.value.padded ? result.value.padded->axis[axis].length : NULL;
        result.lengths[axis] = length ? length->cell : -1;
    }
    return result;
}

void result_show(struct trace *t, struct traced_result *result) {
    result->node = result->value.padded ? lengths_flatten(t, result->value).node : result->value.node;
}

struct traced_result result_kept_as_it_is(struct trace *t, const char *name, struct node *x, int kept) {
    struct traced_result result = result_begin(t, name, value_of(x));
    result.kept = kept;
    result.keeps = x;
    return result;
}

static void keep(struct trace *t, struct traced_result *result) {
    struct node *x = result->value.node;
    size_t bytes = tensor_type_bytes(&result->type);
    if (append_keep(t, result->value, result)) return;
    if (result->value.padded && bytes > LARGEST_PADDED_STORE) trace_without_padding(t);
    result->is_deposited = result->value.padded || (t->batchable && bytes <= LARGEST_BATCHED_STORE);
    result->keeps = bytes ? x : NULL;
    if (!result->is_deposited || !bytes) return;
    struct extents extents = value_extents(t, result->value);
    struct node *place =
        trace_place(t, (struct place){PLACE_OF_KEPT, result->kept}, value_from_int(t, 0), &extents);
    result->keeps = place_deposit(x, place, place);
}

void results_note_rewritten(struct trace *t) {
    if (t->latitude->is_revised) return; /* a patch may yet be found */
    for (int i = 0; i < program_operand_count(t->request->program); i++) {
        const struct operand *operand = &t->request->operands[i];
        struct treatment *treatment = &t->latitude->operands[i];
        if (!operand->stored_as || !treatment->varying || treatment->is_rewritten || treatment->is_appended ||
            tensor_type_bytes(&operand->type) > LARGEST_PADDED_STORE || trace_patches(t, i))
            continue;
        treatment->is_rewritten = true;
        t->latitude->is_revised |=
            t->operands[i].kind == VALUE_TENSOR && t->operands[i].node->is.kind == NODE_STORED;
    }
}

void results_keep(struct trace *t) {
    for (int i = 0; i < t->results.count; i++) {
        struct traced_result *result = &t->results.items[i];
        if (result->kept >= 0 && !result->keeps) keep(t, result);
    }
}
