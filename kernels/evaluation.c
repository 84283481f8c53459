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

static bool read_bytes(const struct evaluation *e, struct payload payload, int buffer, void *out,
                       size_t bytes, struct error *err) {
    struct backend *backend = e->engine->backend;
    size_t offset = payload_offset(&e->piece->plan, buffer);
    if (!payload.host && bytes)
        return backend->vtable->read(backend, out, payload.device + offset, bytes, err);
    if (bytes) memcpy(out, payload.host + offset, bytes);
    return true;
}

/* What is being made for the next piece, while the last one's is still in place. */
struct advance {
    struct evaluation *e;
    struct payload payload;
    const struct kept_tensor *kept;
    struct arena arena;
    struct error *err;
};

static void *allocate(struct advance *a, size_t count, size_t size) {
    void *items = arena_array(&a->arena, count, size);
    if (!items) (void)error_no_memory(a->err);
    return items;
}

static const void *copy_of(struct advance *a, const void *bytes, size_t length) {
    void *copy = allocate(a, length, 1);
    return copy ? memcpy(copy, bytes, length) : NULL;
}

static bool carry_result(struct advance *a, const struct result *result, struct operand *operand,
                         void **owner) {
    *operand = (struct operand){OPERAND_INLINE, cells_result_type(result, a->e->cells)};
    for (int axis = 0; axis < operand->type.shape.rank; axis++)
        operand->may_vary |= (unsigned)(result->lengths[axis] >= 0) << axis;
    if (result->kept < 0) {
        void *elements = allocate(a, tensor_type_bytes(&operand->type), 1);
        operand->bytes = elements;
        return elements && read_bytes(a->e, a->payload, result->data, elements,
                                      tensor_type_bytes(&operand->type), a->err);
    }
    const struct kept_tensor *kept = &a->kept[result->kept];
    const struct plan *plan = &a->e->piece->plan;
    for (int i = 0; i < plan->patches.count; i++)
        if (plan->patches.items[i].slices == result->kept)
            *operand = a->e->request.operands[plan->patches.items[i].operand];
    *operand = (struct operand){OPERAND_STORED, operand->type, .may_vary = operand->may_vary,
                                kept->address,  kept->room,    .is_own = true,
                                .stored_as = -1};
    *owner = kept->owner;
    return true;
}

static bool carry(struct advance *a, struct carry from, struct operand *operand, void **owner) {
    const struct evaluation *e = a->e;
    if (from.from == CARRY_RESULT)
        return carry_result(a, &e->piece->plan.results.items[from.index], operand, owner);
    if (from.from == CARRY_CELL) {
        *operand = (struct operand){OPERAND_NUMBER, {DT_NONE}, .number = &e->cells[from.index]};
    } else {
        *operand = e->request.operands[from.index];
        *owner = e->owners[from.index - program_operand_count(e->request.program)];
    }
    if (operand->number) return (operand->number = copy_of(a, operand->number, sizeof *operand->number));
    return !operand->bytes ||
           (operand->bytes = copy_of(a, operand->bytes, tensor_type_bytes(&operand->type)));
}

/* A scalar is shown in the dtype that an output would have. */
static bool show(struct advance *a, const struct operand *operand, struct yielded_tensor *shown) {
    shown->type = operand->type;
    shown->elements = operand->bytes;
    if (!operand->number) return true;
    enum number_kind kind = operand->number->kind;
    char *element = allocate(a, 1, sizeof(uint64_t));
    shown->type.dtype = kind == NUMBER_BOOL    ? DT_BOOL
                        : kind == NUMBER_WHOLE ? DT_I64
                                               : a->e->request.program->default_float;
    shown->elements = element;
    return element && number_store(operand->number, (struct reading){shown->type.dtype}, element, a->err);
}

/* Each count is the guess, unless that is negative. */
static bool add_answers(struct advance *a, int64_t guess, struct resolved_counts *known) {
    const struct plan *plan = &a->e->piece->plan;
    int64_t *counts = allocate(a, (size_t)known->count + (size_t)plan->cut.answers.count, sizeof *counts);
    if (!counts) return false;
    if (known->count) memcpy(counts, known->counts, (size_t)known->count * sizeof *counts);
    known->counts = counts;
    known->are_guesses = guess >= 0;
    for (int i = 0; i < plan->cut.answers.count; i++) {
        int result = plan->cut.answers.items[i];
        int64_t *count = &counts[known->count++];
        if (result < 0) continue;
        known->has_masks = true;
        *count = guess;
        if (!known->are_guesses &&
            !read_bytes(a->e, a->payload, plan->results.items[result].data, count, sizeof *count, a->err))
            return false;
    }
    return true;
}

void evaluation_drop_carried(struct evaluation *e) {
    for (; e->carried_count; e->carried_count--)
        if (e->release && e->owners[e->carried_count - 1]) e->release(e->owners[e->carried_count - 1]);
}

static void go_on(struct evaluation *e, struct advance *a, struct resolved_counts known) {
    struct known_checkpoint *next = e->piece->next;
    arena_clear(&e->arena);
    e->arena = a->arena;
    e->request.resolved = known;
    e->request.is_exact = known.has_masks; /* as the piece that counted was */
    if (next) {
        next->cached.references++;
        if (e->checkpoint) cached_release(&e->checkpoint->cached);
        e->checkpoint = next;
        e->request.checkpoint = &next->checkpoint;
    }
    if (e->before) cached_release(&e->before->cached);
    e->before = e->piece;
    e->piece = NULL;
    drop_piece(e);
}

bool evaluation_advance(struct evaluation *e, struct payload payload, const struct kept_tensor *kept,
                        struct error *err) {
    const struct cut *cut = &e->piece->plan.cut;
    struct advance a = {e, payload, kept, .err = err};
    size_t own = (size_t)program_operand_count(e->request.program), count = (size_t)cut->carries.count;
    struct operand *operands = allocate(&a, own + count, sizeof *operands);
    void **owners = allocate(&a, count, sizeof *owners);
    struct yielded_tensor *yields = allocate(&a, (size_t)cut->yields.count, sizeof *yields);
    struct resolved_counts known = cut->state ? (struct resolved_counts){0} : e->request.resolved;
    bool ok = operands && owners && yields && (cut->state || add_answers(&a, -1, &known));
    for (size_t i = 0; ok && i < count; i++)
        ok = carry(&a, cut->carries.items[i], &operands[own + i], &owners[i]);
    for (int i = 0; ok && i < cut->yields.count; i++) {
        const struct yielded *yielded = &cut->yields.items[i];
        yields[i] = (struct yielded_tensor){yielded->name, .owner = owners[yielded->carry]};
        ok = show(&a, &operands[own + (size_t)yielded->carry], &yields[i]);
    }
    if (!ok) return arena_clear(&a.arena), false;

    if (own) memcpy(operands, e->request.operands, own * sizeof *operands);
    for (int i = 0; i < cut->dropped.count; i++)
        operands[cut->dropped.items[i]] = (struct operand){OPERAND_ABSENT};
    for (size_t i = 0; e->retain && i < count; i++)
        if (owners[i]) e->retain(owners[i]);
    evaluation_drop_carried(e);
    if (!cut->state) known.operands = (int)own + cut->lasting - trace_operand_count(&e->request);
    e->request.operands = operands;
    e->owners = owners;
    e->carried_count = (int)count;
    e->yields = yields;
    e->yield_count = cut->yields.count;
    go_on(e, &a, known);
    return true;
}

bool evaluation_assume(struct evaluation *e, int64_t guess, struct error *err) {
    struct advance a = {e, .err = err};
    struct resolved_counts known = e->request.resolved;
    if (!add_answers(&a, guess, &known)) return arena_clear(&a.arena), false;
    go_on(e, &a, known);
    return true;
}

bool evaluation_result_type(const struct evaluation *e, struct payload payload, const struct result *result,
                            struct tensor_type *type, struct error *err) {
    *type = cells_result_type(result, e->cells);
    return result->count < 0 ||
           read_bytes(e, payload, result->count, type->shape.dim, sizeof *type->shape.dim, err);
}

void evaluation_clear(struct evaluation *e) {
    drop_piece(e);
    evaluation_drop_carried(e);
    if (e->before) cached_release(&e->before->cached);
    if (e->checkpoint) cached_release(&e->checkpoint->cached);
    arena_clear(&e->arena);
    *e = (struct evaluation){0};
}
