/* The end of a call whose plan has patches, and the wait of other calls meanwhile. server/sessions/gate.h has
 * the protocol. */
#include "proto/machine.h"
#include "server/api/execution.h"
#include "server/sessions/gate.h"

#include <math.h>
#include <string.h>

/* Runs that hold the tensor are waited for as long as so many copies of it would take. New ones wait too, so
 * after that a copy is made if there is room. */
enum { COPIES_OF_PATIENCE = 8 };

struct overwrite {
    struct tensor **target; /* the kept result: first the tensor that was read, and perhaps then a copy */
    struct tensor *slices;
    const struct tensor *indices;
    enum { IN_PLACE, TO_BE_COPIED, COPIED } way;
    struct tensor *closed; /* the target, while its gate is not open; a bystander's reference */
};

struct overwrites {
    double patient_until;
    int count;
    struct overwrite items[];
};

#define EACH_OVERWRITE(o, all) for (struct overwrite *o = (all)->items; o < (all)->items + (all)->count; o++)

static stage_fn attempt;

bool overwrite_keeps_name(const struct execution *x, const struct patch *patch) {
    const struct binding *read = &x->held[patch->operand];
    const struct result *result = &x->evaluation.piece->plan.results.items[patch->slices];
    return !read->inherited && !strcmp(read->name, execution_name_of(x, result->name, result->store));
}

bool overwrite_begin(struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    if (!plan->patches.count) return true;
    struct overwrites *all = x->overwrites =
        request_array(x->req, 1, sizeof *all + (size_t)plan->patches.count * sizeof *all->items);
    if (!all) return false;
    for (; all->count < plan->patches.count; all->count++) {
        const struct patch *patch = &plan->patches.items[all->count];
        struct tensor **kept = &x->job.kept[patch->slices];
        all->items[all->count] = (struct overwrite){kept, *kept, x->job.kept[patch->indices],
                                                    overwrite_keeps_name(x, patch) ? IN_PLACE : TO_BE_COPIED};
        *kept = tensor_retain(x->held[patch->operand].tensor);
    }
    return true;
}

static size_t target_bytes(const struct overwrite *o) {
    return tensor_type_bytes(&(*o->target)->type);
}

static bool write_slices(const struct overwrite *o, const struct tensor *target, struct error *err) {
    struct backend *backend = tensor_account(target)->backend;
    const int64_t *dim = o->slices->type.shape.dim;
    struct slice_change change = {target->address,
                                  o->slices->address,
                                  (const uint64_t *)o->indices->address,
                                  dim[0],
                                  shape_count(&target->type.shape) / (dim[0] * dim[2]),
                                  dim[1],
                                  dim[2] * (int64_t)dtype_size(target->type.dtype)};
    return backend->vtable->change(backend, &change, err);
}

static bool copy_target(struct request *req, struct overwrite *o) {
    struct backend *backend = req->service->backend;
    struct tensor *original = *o->target, *copy = request_create_tensor(req, &original->type);
    if (!copy) return false;
    *o->target = copy;
    o->way = COPIED;
    bool ok = backend->vtable->copy(backend, copy->address, original->address, target_bytes(o), 0, &req->err);
    tensor_release(original);
    return ok && write_slices(o, copy, &req->err);
}

bool overwrite_carried(struct request *req) {
    struct execution *x = req->state;
    const struct plan *plan = &x->evaluation.piece->plan;
    for (const struct patch *patch = plan->patches.items; patch < plan->patches.items + plan->patches.count;
         patch++) {
        struct tensor **kept = &x->job.kept[patch->slices], **indices = &x->job.kept[patch->indices];
        if (!*indices) continue; /* it was applied before a wait for memory */
        struct tensor *old = tensor_retain(x->evaluation.owners[patch->operand - x->operand_count]);
        size_t to_copy = gate_is_clear(old) ? 0 : tensor_type_bytes(&old->type);
        if (to_copy > req->purse.reserved)
            return tensor_release(old), request_then_with_memory(req, to_copy, overwrite_carried);
        struct overwrite o = {kept, *kept, *indices};
        *kept = old;
        bool ok = to_copy ? copy_target(req, &o) : write_slices(&o, old, &req->err);
        tensor_release(o.slices);
        tensor_release(*indices);
        *indices = NULL;
        if (!ok) return true;
    }
    return pieces_advance(req);
}

static bool make_copies(struct request *req) {
    EACH_OVERWRITE (o, ((struct execution *)req->state)->overwrites)
        if (o->way == TO_BE_COPIED && !(request_goes_on(req) && copy_target(req, o))) return true;
    return attempt(req);
}

static void set_gates(struct overwrites *all, enum gate gate) {
    EACH_OVERWRITE (o, all) {
        if (o->way == IN_PLACE && gate != GATE_OPEN && !o->closed) o->closed = gate_stand_by(*o->target);
        if (o->closed) gate_set(o->closed, gate);
        if (gate != GATE_OPEN) continue;
        gate_leave(o->closed);
        o->closed = NULL;
    }
}

/* Those who waited for the last overwrite go first, or a row of overwrites could keep them out for ever. */
static bool earlier_readers_have_passed(void *context) {
    EACH_OVERWRITE (o, (struct overwrites *)context)
        if (o->way == IN_PLACE && !o->closed && gate_has_bystanders(*o->target)) return false;
    return true;
}

static bool is_worth_another_attempt(void *context) {
    struct overwrites *all = context;
    bool clear = true;
    EACH_OVERWRITE (o, all) {
        if (o->way != IN_PLACE) continue;
        if (gate_has_exports(*o->target)) return true;
        clear &= gate_is_clear(*o->target);
    }
    return clear || clock_now() > all->patient_until;
}

static bool is_held(const struct overwrite *o) {
    return o->way == IN_PLACE && !gate_is_clear(*o->target);
}

/* Returns whether any is now to be copied. */
static bool give_up_on_holders(struct request *req, struct overwrites *all) {
    size_t bytes = 0, held = 0;
    EACH_OVERWRITE (o, all) {
        bytes += target_bytes(o);
        held += is_held(o) ? target_bytes(o) : 0;
    }
    double now = clock_now(), copy_seconds = 2 * (double)bytes / req->service->backend->speed.bytes;
    if (!all->patient_until) all->patient_until = now + COPIES_OF_PATIENCE * copy_seconds;
    bool copies_all = now > all->patient_until, any = false;
    if (copies_all && !request_check_memory(req, held)) {
        req->err.code = ERR_NONE;
        all->patient_until = INFINITY;
        copies_all = false;
    }
    EACH_OVERWRITE (o, all) {
        if (!is_held(o) || !(copies_all || gate_has_exports(*o->target))) continue;
        o->way = TO_BE_COPIED;
        any = true;
    }
    return any;
}

/* Nothing is written before the commit, and after it only a lost device can fail. Returns whether the request
 * has ended. */
static bool commit_and_write(struct execution *x) {
    set_gates(x->overwrites, GATE_WRITING);
    bool committed = execution_commit(x);
    EACH_OVERWRITE (o, x->overwrites)
        if (committed && o->closed) write_slices(o, o->closed, &x->req->err);
    bool ended = committed || x->req->err.code;
    set_gates(x->overwrites, ended ? GATE_OPEN : GATE_CLOSED);
    if (ended) overwrite_release(x); /* so that the memory is back before the client hears of it */
    return ended;
}

static bool attempt(struct request *req) {
    struct execution *x = req->state;
    struct overwrites *all = x->overwrites;
    size_t to_copy = 0;
    EACH_OVERWRITE (o, all) to_copy += o->way == TO_BE_COPIED ? target_bytes(o) : 0;
    if (to_copy) {
        set_gates(all, GATE_OPEN);
        return request_then_with_memory(req, to_copy, make_copies);
    }
    if (!earlier_readers_have_passed(all))
        return request_then_when(req, earlier_readers_have_passed, all, attempt, true);
    if (commit_and_write(x)) return true;
    return give_up_on_holders(req, all)
               ? attempt(req)
               : request_then_when(req, is_worth_another_attempt, all, attempt, true);
}

bool overwrite_commit(struct request *req) {
    return request_then(req, attempt, true);
}

bool overwrite_bars(struct execution *x) {
    gate_leave(x->awaited);
    x->awaited = NULL;
    for (int i = 0; !x->awaited && i < x->operand_count; i++)
        if (x->held[i].tensor && !gate_is_open(x->held[i].tensor))
            x->awaited = gate_stand_by(x->held[i].tensor);
    if (x->awaited) inputs_let_go(x);
    return x->awaited;
}

static bool has_opened(void *tensor) {
    return gate_is_open(tensor);
}

bool overwrite_then_bind_again(struct execution *x, stage_fn *bind) {
    return request_then_when(x->req, has_opened, x->awaited, bind, x->req->body.length > QUICK_BYTES);
}

void overwrite_release(struct execution *x) {
    gate_leave(x->awaited);
    x->awaited = NULL;
    if (!x->overwrites) return;
    set_gates(x->overwrites, GATE_OPEN);
    EACH_OVERWRITE (o, x->overwrites) tensor_release(o->slices);
    x->overwrites = NULL;
}
