/* Payloads on their way into and out of a batch's block. */
#include "kernels/plan/payload.h"

#include "kernels/formulas/integer.h"

static size_t offset_in_region(const struct plan *plan, const struct buffer *buffer, int64_t batch,
                               int64_t nth) {
    return plan_buffer_start(plan, buffer, batch) + (buffer->per_request ? (size_t)nth * buffer->bytes : 0);
}

static size_t offset_in_block(const struct plan *plan, const struct buffer *buffer, int64_t batch,
                              int64_t nth) {
    return plan_region_start(plan, buffer->region, batch) + offset_in_region(plan, buffer, batch, nth);
}

bool payload_pack_with(struct copier copier, const struct plan *plan, const char *payload, char *block,
                       int64_t batch, int64_t nth) {
    for (int i = 0; i < plan->io_buffers; i++) {
        const struct buffer *buffer = &plan->buffers.items[i];
        if (buffer->region < REGION_OUT && (buffer->per_request || !nth) &&
            !copier.copy(copier.context, block + offset_in_block(plan, buffer, batch, nth),
                         payload + payload_offset(plan, i), buffer->bytes))
            return false;
    }
    return true;
}

bool payload_unpack_with(struct copier copier, const struct plan *plan, char *payload, const char *block,
                         int64_t batch, int64_t nth) {
    for (int i = 0; i < plan->io_buffers; i++) {
        const struct buffer *buffer = &plan->buffers.items[i];
        if (buffer->region == REGION_OUT &&
            !copier.copy(copier.context, payload + payload_offset(plan, i),
                         block + offset_in_block(plan, buffer, batch, nth), buffer->bytes))
            return false;
    }
    return true;
}

static bool copy_on_host(void *context, char *to, const char *from, size_t bytes) {
    (void)context;
    memcpy(to, from, bytes);
    return true;
}

void payload_pack(const struct plan *plan, const char *payload, char *block, int64_t batch, int64_t nth) {
    payload_pack_with((struct copier){copy_on_host}, plan, payload, block, batch, nth);
}

void payload_unpack(const struct plan *plan, char *payload, const char *block, int64_t batch, int64_t nth) {
    payload_unpack_with((struct copier){copy_on_host}, plan, payload, block, batch, nth);
}

bool plan_passed_checks(const struct plan *plan, const char *faults, int64_t batch, int64_t nth,
                        const struct number *cells, struct error *err) {
    uint64_t earliest = 0, word;
    for (int i = 0; plan->checks.count && i < plan->io_buffers; i++) {
        if (plan->buffers.items[i].region != REGION_FAULTS) continue;
        memcpy(&word, faults + offset_in_region(plan, &plan->buffers.items[i], batch, nth), sizeof word);
        earliest = GREATER(earliest, word);
    }
    if (!earliest) return true;
    const struct check *check = &plan->checks.items[(earliest >> FAULT_VALUE_BITS) - 1];
    long long value = (long long)(earliest & ((U(1) << FAULT_VALUE_BITS) - 1)) - FAULT_VALUE_LIMIT;
    const char *beyond = llabs(value) == FAULT_VALUE_LIMIT ? "beyond " : "";
    const char *calls = check->calls ? check->calls : "";
    if (check->ending)
        error_format(err, check->code, "%s %s%lld %s%lld%s%s", check->noun, beyond, value, check->complaint,
                     (long long)cells[check->bound].whole, check->ending, calls);
    else if (check->noun)
        error_format(err, check->code, "%s %s%lld %s%s", check->noun, beyond, value, check->complaint, calls);
    else
        error_format(err, check->code, "%.400s%s", check->message ? check->message : check->complaint, calls);
    if (check->op) error_prefix(err, check->op);
    err->at = check->at;
    return false;
}
