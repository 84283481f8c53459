/* The tensors that a call's job keeps: their true types, and the longer headers of those that it appends to.
 */
#include "kernels/plan/cells.h"
#include "kernels/plan/payload.h"
#include "server/api/execution.h"

/* So that the plans which read it in place serve until it has grown by a bucket. */
static size_t room_for_readers(const struct tensor_type *type) {
    struct tensor_type roomy = *type;
    int outer = shape_outer_axis(&roomy.shape);
    roomy.shape.dim[outer] = length_bucket(roomy.shape.dim[outer], GRAIN_COARSE);
    return tensor_type_bytes(&roomy);
}

/* What an earlier piece made is the request's alone, so it can be kept as it is. */
static struct tensor *extended(struct execution *x, const struct result *result,
                               const struct tensor_type *type) {
    int carried = result->extends - x->operand_count;
    struct tensor *old = carried < 0 ? x->held[result->extends].tensor : x->evaluation.owners[carried];
    if (carried >= 0 && shape_equal(&old->type.shape, &type->shape) && tensor_room(old) >= result->room)
        return tensor_retain(old);
    return request_extend_tensor(x->req, old, type, GREATER(result->room, room_for_readers(type)));
}

enum stores_outcome stores_prepare(struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    struct job *job = &x->job;
    for (const struct result *result = plan->results.items;
         result < plan->results.items + plan->results.count; result++) {
        if (result->kept < 0 || job->kept[result->kept]) continue;
        const struct tensor_type *type = &job->kept_types[result->kept];
        job->kept_types[result->kept] = cells_result_type(result, x->evaluation.cells);
        if (result->extends < 0) continue;
        struct tensor *longer = job->kept[result->kept] = extended(x, result, type);
        if (!longer) return STORES_NOT_YET;
        if (tensor_room(longer) < result->room) return STORES_LACK_ROOM;
    }
    return STORES_PREPARED;
}

static void place(struct job *job) {
    struct execution *x = CONTAINER_OF(job, struct execution, job);
    payload_place_kept(&x->evaluation.piece->plan, job->kept_addresses, job->cells, job->payload);
}

/* What only appends is placed here, which spares the scheduler's thread. */
void stores_place_soon(struct job *job) {
    int made = 0;
    for (; made < job->kept_count && job->kept[made]; made++)
        job->kept_addresses[made] = job->kept[made]->address;
    if (made == job->kept_count)
        place(job);
    else
        job->placed = place;
}

bool stores_place_now(struct execution *x, char *payload) {
    struct job *job = &x->job;
    for (int i = 0; i < job->kept_count; i++) {
        if (!job->kept[i] && !(job->kept[i] = request_create_tensor(x->req, &job->kept_types[i])))
            return false;
        job->kept_addresses[i] = job->kept[i]->address;
    }
    payload_place_kept(&x->evaluation.piece->plan, job->kept_addresses, job->cells, payload);
    return true;
}

bool stores_may_append(const struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    bool may = plan->cut.is_made;
    for (int i = 0; i < plan->results.count; i++) may |= plan->results.items[i].extends >= 0;
    return may && x->source.stores.count;
}

size_t stores_new_bytes(const struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    size_t bytes = 0;
    for (const struct result *result = plan->results.items;
         result < plan->results.items + plan->results.count; result++) {
        struct tensor_type type = cells_result_type(result, x->evaluation.cells);
        if (result->kept >= 0) bytes += tensor_type_bytes(&type);
        if (result->extends >= x->operand_count ||
            (result->extends >= 0 && !x->held[result->extends].inherited))
            bytes -= tensor_type_bytes(&x->evaluation.request.operands[result->extends].type);
    }
    return bytes;
}
