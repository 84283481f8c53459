#include "kernels/evaluation.h"

#include "kernels/plan/cells.h"
#include "kernels/plan/payload.h"

#include <string.h>

static bool take_piece(struct evaluation *e, const struct fitted_plan *fitted) {
    e->cells = fitted->cells;
    return (e->piece = fitted->ready);
}

bool evaluation_plan(struct evaluation *e, bool may_block, struct error *err) {
    struct fitted_plan fitted = {0};
    return engine_plan(e->engine, e->program, &e->request, may_block, &fitted, err) && take_piece(e, &fitted);
}

bool evaluation_sketch(struct evaluation *e, struct error *err) {
    struct fitted_plan fitted = {0};
    return engine_sketch(e->engine, e->program, &e->request, &fitted, err) && take_piece(e, &fitted);
}

static void drop_piece(struct evaluation *e) {
    fitted_plan_clear(&(struct fitted_plan){e->piece, e->cells});
    take_piece(e, &(struct fitted_plan){0});
}

bool evaluation_give_up_padding(struct evaluation *e) {
    if (!e->piece->plan.is_padded) return false;
    drop_piece(e);
    return e->request.is_exact = true;
}

int evaluation_count_to_carry(const struct evaluation *e) {
    const struct plan *plan = &e->piece->plan;
    int count = plan->kept_count;
    for (int i = 0; i < plan->results.count; i++) count -= plan->results.items[i].extends >= 0;
    return count;
}

bool evaluation_carry(struct evaluation *e, struct carried kept, struct error *err) {
    struct carried *grown = host_resize(e->carried, ((size_t)e->carried_count + 1) * sizeof *grown);
    if (!grown && e->release) e->release(kept.owner);
    if (!grown) return error_no_memory(err);
    e->carried = grown;
    e->carried[e->carried_count++] = kept;
    return true;
}

static bool read_value(const struct evaluation *e, struct payload payload, int buffer, int64_t *value,
                       struct error *err) {
    struct backend *backend = e->engine->backend;
    size_t offset = payload_offset(&e->piece->plan, buffer);
    if (!payload.host)
        return backend->vtable->read(backend, value, payload.device + offset, sizeof *value, err);
    memcpy(value, payload.host + offset, sizeof *value);
    return true;
}

/* Each result that a cut piece shows is a value for the pieces after it. Without a payload, it is the guess.
 */
static bool take_values(struct evaluation *e, const struct payload *payload, int64_t guess,
                        struct error *err) {
    const struct plan *plan = &e->piece->plan;
    struct resolved_counts *known = &e->request.resolved;
    int64_t *values = host_resize(e->values, (size_t)(known->count + plan->results.count) * sizeof *values);
    if (!values) return error_no_memory(err);
    *known = (struct resolved_counts){e->values = values, known->count, .are_guesses = !payload};
    for (const struct result *result = plan->results.items;
         result < plan->results.items + plan->results.count; result++) {
        if (result->data < 0) continue;
        values[known->count++] = guess;
        if (payload && !read_value(e, *payload, result->data, &values[known->count - 1], err)) return false;
    }
    drop_piece(e);
    e->request.is_exact = true; /* as the piece before it was */
    return true;
}

bool evaluation_advance(struct evaluation *e, struct payload payload, struct error *err) {
    return take_values(e, &payload, 0, err);
}

bool evaluation_assume(struct evaluation *e, int64_t guess, struct error *err) {
    return take_values(e, NULL, guess, err);
}

bool evaluation_result_type(const struct evaluation *e, struct payload payload, const struct result *result,
                            struct tensor_type *type, struct error *err) {
    *type = cells_result_type(result, e->cells);
    return result->count < 0 || read_value(e, payload, result->count, &type->shape.dim[0], err);
}

void evaluation_drop_carried(struct evaluation *e) {
    for (; e->carried_count; e->carried_count--)
        if (e->release) e->release(e->carried[e->carried_count - 1].owner);
}

void evaluation_clear(struct evaluation *e) {
    drop_piece(e);
    evaluation_drop_carried(e);
    free(e->carried);
    free(e->values);
    e->carried = NULL;
    e->values = NULL;
    e->request.resolved = (struct resolved_counts){0};
}
