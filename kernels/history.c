#include "kernels/history.h"

/* A model's weights may be replaced by those of another, and should not be padded for that. */
enum { CHANGES_OF_SHARED = 4 };
/* The repeats after which lengths count as steady. Each time that proves wrong, it takes more. */
enum { FIRST_PATIENCE = 64, MOST_SETTLINGS = 10 };

bool history_init(struct history *history, int operands, struct arena *arena) {
    *history = (struct history){PTHREAD_MUTEX_INITIALIZER,
                                arena_array(arena, (size_t)operands, sizeof *history->operands), operands};
    return history->operands;
}

/* Its plan will be used again, and its batch has no other in its place, so padding would gain nothing. */
static bool is_steady(const struct operand *operand) {
    return operand->keeps_shape && !operand->is_own;
}

unsigned history_varying(const struct history *history, const struct trace_request *request, int index) {
    const struct operand *operand = &request->operands[index];
    if (request->is_exact || !operand->kind) return 0;
    if (is_steady(operand) || (request->is_lone && index < program_operand_count(request->program)))
        return history->operands[index].appended;
    int64_t bits = operand_is_scalar(operand) ? 1 : operand->type.shape.rank;
    return (history->operands[index].varying | history->operands[index].appended |
            (history->times_settled ? 0 : operand->may_vary)) &
           ((1U << bits) - 1);
}

static unsigned changed_since(struct operand_history *known, const struct operand *operand) {
    const struct shape *shape = &operand->type.shape;
    struct number number = {0};
    unsigned changed = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        changed |= (unsigned)(shape->dim[axis] != known->shape.dim[axis]) << axis;
    if (operand_is_scalar(operand) && operand_number(operand, &number, &(struct error){0}))
        changed = known->pinned && number.real != known->number;
    if (!known->is_seen || known->shape.rank != shape->rank) changed = 0;
    known->is_seen = true;
    known->shape = *shape;
    known->number = number.real;
    return changed;
}

void history_note_miss(struct history *history, const struct operand *operands) {
    pthread_mutex_lock(&history->lock);
    for (int i = 0; i < history->count; i++) {
        struct operand_history *known = &history->operands[i];
        const struct operand *operand = &operands[i];
        unsigned changed = operand->kind == OPERAND_ABSENT ? 0 : changed_since(known, operand);
        if (is_steady(operand)) continue;
        known->changed |= (unsigned char)changed;
        known->changes = (unsigned char)LESSER(known->changes + !!changed, CHANGES_OF_SHARED);
        bool is_shared = operand->kind == OPERAND_STORED && !operand->is_own;
        if (!is_shared || operand->room > tensor_type_bytes(&operand->type) ||
            known->changes == CHANGES_OF_SHARED)
            known->varying |= known->changed;
    }
    pthread_mutex_unlock(&history->lock);
}

void history_note_trace(struct history *history, const struct trace *t) {
    for (int i = 0; i < history->count; i++) {
        const struct treatment *treatment = &t->latitude->operands[i];
        if (t->pinned[i].is_set) history->operands[i].pinned = true;
        if (!treatment->is_appended) continue;
        history->operands[i].appended |= treatment->varying;
    }
}

static void settle(struct history *history, const struct operand *operands) {
    pthread_mutex_lock(&history->lock);
    history->times_settled++;
    for (int i = 0; i < history->count; i++) {
        changed_since(&history->operands[i], &operands[i]);
        history->operands[i].varying = history->operands[i].changed = 0;
    }
    pthread_mutex_unlock(&history->lock);
}

void history_note_padded(struct history *history, const struct trace_request *request, bool copies_much) {
    const struct operand *operands = request->operands;
    uint64_t lengths = 0;
    bool is_wasteful = copies_much;
    for (int i = 0; i < history->count; i++) {
        unsigned varying = history_varying(history, request, i);
        if (varying && operand_is_scalar(&operands[i])) return;
        for (int axis = 0; varying && axis < operands[i].type.shape.rank; axis++) {
            int64_t length = operands[i].type.shape.dim[axis];
            lengths = lengths * 1000003 + (uint64_t)length;
            is_wasteful |= varying >> axis & 1 && length_bucket(length, GRAIN_COARSE) > length + length / 8;
        }
    }
    if (atomic_exchange_explicit(&history->last_lengths, lengths, memory_order_relaxed) != lengths)
        history->repeats = 0;
    else if (is_wasteful && history->times_settled < MOST_SETTLINGS &&
             ++history->repeats == FIRST_PATIENCE << 2 * history->times_settled)
        settle(history, operands);
}
