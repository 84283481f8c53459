/* What goes between a request and a plan. Each request has a payload: the block of the regions IN, FAULTS and
 * OUT as it is for a batch of one. */
#pragma once

#include "kernels/plan/plan.h"

static inline size_t payload_bytes(const struct plan *plan) {
    return plan_region_start(plan, REGION_SCRATCH, 1);
}

/* Fills REGION_IN from the operands and the values of the cells, and clears the faults. */
bool payload_write_inputs(const struct plan *plan, const struct operand *operands, const struct number *cells,
                          char *payload, struct error *err);

/* Completes it, once the kept results have their addresses. */
void payload_place_kept(const struct plan *plan, void *const *kept, const struct number *cells,
                        char *payload);

/* Copies the plan's `shared_bytes`. */
void payload_copy_shared(const struct plan *plan, const char *payload, char *out);

/* Copy the inputs and cleared faults of a batch's nth request into its block, and its outputs out of it. */
void payload_pack(const struct plan *plan, const char *payload, char *block, int64_t batch, int64_t nth);
void payload_unpack(const struct plan *plan, char *payload, const char *block, int64_t batch, int64_t nth);

/* The same in memory that the host cannot reach. They stop at a copy that fails. */
struct copier {
    bool (*copy)(void *context, char *to, const char *from, size_t bytes);
    void *context;
};
bool payload_pack_with(struct copier copier, const struct plan *plan, const char *payload, char *block,
                       int64_t batch, int64_t nth);
bool payload_unpack_with(struct copier copier, const struct plan *plan, char *payload, const char *block,
                         int64_t batch, int64_t nth);

/* Given a batch's REGION_FAULTS: false, with the error, if a check failed for its nth request. */
bool plan_passed_checks(const struct plan *plan, const char *faults, int64_t batch, int64_t nth,
                        const struct number *cells, struct error *err);

static inline size_t payload_offset(const struct plan *plan, int buffer) {
    const struct buffer *b = &plan->buffers.items[buffer];
    return plan_region_start(plan, b->region, 1) + plan_buffer_start(plan, b, 1);
}
