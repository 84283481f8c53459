/* Plans and runs a call's pieces in turn. Between two that are ready, the request stays on the scheduler's
 * thread, so a round of a loop wakes nobody. */
#include "kernels/plan/payload.h"
#include "proto/machine.h"
#include "server/api/execution.h"

/* A loop of scalars alone never meets the scheduler, so it goes to the back of the workers' queue instead. */
enum { MOST_IN_A_ROW = 64 };
#define SECONDS_BETWEEN_LOOKS 0.02

/* Over a batch. Past that, workers side by side ready the next pieces sooner than the scheduler's thread. */
enum { MOST_OPERANDS_HERE = 512 };

static stage_fn find_plan, submit_piece;

void pieces_release(struct execution *x) {
    for (int i = 0; x->job.kept && i < x->job.kept_count; i++) tensor_release(x->job.kept[i]);
    tensor_release(x->job.block);
    x->job = (struct job){0};
    arena_clear(&x->piece_arena);
    if (x->piece_charge) request_refund(x->req, x->piece_charge);
    x->piece_charge = 0;
}

static void *piece_array(struct execution *x, size_t count, size_t size) {
    void *items = arena_array(&x->piece_arena, count, size);
    if (!items) (void)error_no_memory(&x->req->err);
    return items;
}

static bool piece_charge(struct execution *x, size_t bytes) {
    if (!request_charge(x->req, bytes)) return false;
    x->piece_charge += bytes;
    return true;
}

bool execution_resume(struct request *req) {
    struct execution *x = req->state;
    if (x->evaluation.checkpoint && req->session && req->session->deleted)
        return request_fail(req, ERR_NOT_FOUND, DELETED_MEANWHILE, req->session->name);
    double now = clock_now();
    bool is_due = now - x->looked_up_at > SECONDS_BETWEEN_LOOKS;
    if (is_due) x->looked_up_at = now;
    if (is_due && request_abandoned(req)) return request_fail(req, ERR_UNAVAILABLE, CLIENT_LEFT);
    if (x->pieces_in_a_row < (is_due ? 2 : MOST_IN_A_ROW)) return find_plan(req);
    x->pieces_in_a_row = 0;
    request_suspend(req);
    request_continue(req, find_plan, true);
    return false;
}

static bool pass_on_yield(struct execution *x) {
    const struct evaluation *e = &x->evaluation;
    struct bundle *bundle = piece_array(x, 1, sizeof *bundle);
    if (!bundle || !(bundle->items = piece_array(x, (size_t)e->yield_count, sizeof *bundle->items)))
        return true;
    for (const struct yielded_tensor *y = e->yields; y < e->yields + e->yield_count; y++)
        bundle->items[bundle->count++] = (struct shown_tensor){y->name, y->type, true, y->elements, y->owner};
    return x->form->take_yield(x, bundle);
}

bool execution_next_piece(struct request *req) {
    const struct execution *x = req->state;
    return x->evaluation.piece->plan.patches.count ? request_then(req, overwrite_carried, true)
                                                   : pieces_advance(req);
}

bool pieces_advance(struct request *req) {
    struct execution *x = req->state;
    struct kept_tensor *kept = piece_array(x, (size_t)x->job.kept_count, sizeof *kept);
    for (int i = 0; kept && i < x->job.kept_count; i++)
        if (x->job.kept[i])
            kept[i] =
                (struct kept_tensor){x->job.kept[i]->address, tensor_room(x->job.kept[i]), x->job.kept[i]};
    if (!kept || !evaluation_advance(&x->evaluation, execution_payload(x), kept, &req->err)) return true;
    pieces_release(x);
    return x->evaluation.yield_count && x->form->take_yield ? pass_on_yield(x) : execution_resume(req);
}

bool execution_repeat_piece(struct request *req) {
    pieces_release(req->state);
    return submit_piece(req);
}

/* Padding must never be why a request fails. */
static bool can_do_without_padding(struct execution *x) {
    if (!evaluation_give_up_padding(&x->evaluation)) return false;
    pieces_release(x);
    x->req->err.code = ERR_NONE;
    return true;
}

static bool take_results(struct request *req) {
    struct execution *x = req->state;
    x->queue_seconds += x->job.started_at - x->job.queued_at;
    x->device_seconds += x->job.ended_at - x->job.started_at;
    if (req->err.code == ERR_OUT_OF_MEMORY && can_do_without_padding(x)) return find_plan(req);
    if (req->err.code) return execution_failed(x);
    if (x->rehearsal) return x->rehearsal->end_piece(req);
    return evaluation_is_at_end(&x->evaluation) ? execution_finish(req) : execution_next_piece(req);
}

static void job_done(struct job *job) {
    struct execution *x = CONTAINER_OF(job, struct execution, job);
    if (evaluation_is_at_end(&x->evaluation) || x->rehearsal || x->req->err.code)
        request_continue(x->req, take_results, false);
    else if (job->block /* reading it blocks */ || job->batch * x->operand_count > MOST_OPERANDS_HERE)
        request_continue(x->req, take_results, true);
    else
        request_continue_here(x->req, take_results);
}

static bool job_abandoned(struct job *job) {
    return request_abandoned(CONTAINER_OF(job, struct execution, job)->req);
}

static bool enqueue(struct request *req) {
    struct execution *x = req->state;
    struct job *job = &x->job;
    const struct plan *plan = &x->evaluation.piece->plan;
    for (const int *operand = plan->operands.items; operand < plan->operands.items + plan->operands.count;
         operand++)
        job->key->operands[*operand] = x->evaluation.request.operands[*operand].address;
    if (x->alone || x->rehearsal) job->key->most_together = 1;
    if (x->rehearsal &&
        !(job->step_seconds = x->step_seconds = piece_array(x, (size_t)plan->steps.count, sizeof(double))))
        return true;
    x->pieces_in_a_row = 0;
    job->is_promised = req->patron || x->evaluation.before;
    job->deadline = req->deadline;
    job->abandoned = job_abandoned;
    job->done = job_done;
    job->err = &req->err;
    request_suspend(req);
    scheduler_submit(req->service->scheduler, job);
    return false;
}

static bool write_payload(struct execution *x, char *payload) {
    const struct plan *plan = &x->evaluation.piece->plan;
    if (!payload_write_inputs(plan, x->evaluation.request.operands, x->job.cells, payload, &x->req->err))
        return false;
    payload_copy_shared(plan, payload, x->job.shared);
    return true;
}

/* Inputs and outputs too large for a stream's staging get a block of their own, which the reply then streams
 * from. */
static bool upload_payload(struct request *req) {
    struct execution *x = req->state;
    const struct plan *plan = &x->evaluation.piece->plan;
    size_t inward = plan_region_start(plan, REGION_OUT, 1);
    struct tensor_type type = {DT_U8, *SHAPE((int64_t)payload_bytes(plan))};
    if (!request_charge(req, inward)) return execution_failed(x);
    char *payload =
        host_zalloc(1, inward); /* freed at once, so that this thread's next one finds it in cache */
    bool ok = (payload || error_no_memory(&req->err)) && write_payload(x, payload) &&
              stores_place_now(x, payload) && (x->job.block = request_create_tensor(req, &type)) &&
              tensor_write(x->job.block, 0, payload, inward, &req->err);
    free(payload);
    request_refund(req, inward);
    return ok ? enqueue(req) : execution_failed(x);
}

static bool fill_job(struct request *req) {
    struct execution *x = req->state;
    struct job *job = &x->job;
    size_t bytes = payload_bytes(&x->evaluation.piece->plan);
    enum stores_outcome stores = job->kept_count ? stores_prepare(x) : STORES_PREPARED;
    if (stores == STORES_NOT_YET) return request_then_extend_again(req, fill_job);
    size_t lasting = job->payload ? 0 : bytes + job_unmade_bytes(job);
    if (stores == STORES_LACK_ROOM || (lasting && !request_check_memory(req, lasting)))
        return !can_do_without_padding(x) || find_plan(req);
    if (lasting) return request_then_with_memory(req, lasting, upload_payload);
    if (!piece_charge(x, bytes) || !write_payload(x, job->payload)) return execution_failed(x);
    if (job->kept_count) stores_place_soon(job);
    return enqueue(req);
}

static bool submit_piece(struct request *req) {
    struct execution *x = req->state;
    if (!job_init(&x->job, &x->piece_arena, x->evaluation.piece, request_account(req),
                  trace_operand_total(&x->evaluation.request), x->evaluation.piece->plan.shared_bytes))
        return !error_no_memory(&req->err);
    x->job.cells = x->evaluation.cells;
    return fill_job(req);
}

/* The session's other stores go on while this one compiles. If they change its shapes, it plans again, and
 * then keeps the turn. */
static bool plan_ahead(struct request *req) {
    struct execution *x = req->state;
    if (!request_goes_on(req) || !evaluation_plan(&x->evaluation, true, &req->err))
        return execution_failed(x);
    evaluation_clear(&x->evaluation);
    return request_then_with_turn(req, execution_bind);
}

static bool give_way_to_plan(struct execution *x) {
    x->has_planned_ahead = true;
    inputs_let_go(x);
    request_end_turn(x->req);
    return request_then(x->req, plan_ahead, true);
}

/* Although it stores nothing, it writes into the spare room of the session's tensors. */
static bool rehearse_in_turn(struct execution *x) {
    evaluation_clear(&x->evaluation);
    inputs_let_go(x);
    return request_then_with_turn(x->req, execution_bind);
}

/* What cannot be sent is refused before it is computed. */
static bool describe_reply(struct execution *x) {
    return execution_describe_results(x) && x->form->check(x);
}

static bool find_plan(struct request *req) {
    struct execution *x = req->state;
    struct evaluation *e = &x->evaluation;
    if (req->service->closing) return request_fail(req, ERR_UNAVAILABLE, "the daemon is stopping");
    if (clock_now() > req->deadline)
        return request_fail(req, ERR_TIMEOUT, "the request %s past its timeout",
                            e->before ? "ran" : "waited");
    bool gives_way = req->holds_turn && !x->has_planned_ahead && !e->request.is_exact && !e->before;
    if (!evaluation_plan(e, request_may_block(req) && !gives_way, &req->err))
        return req->err.code ? execution_failed(x)
               : gives_way   ? give_way_to_plan(x)
                             : request_then(req, find_plan, true);
    const struct plan *plan = &e->piece->plan;
    if (request_may_block(req)) growth_anticipate(x);
    if (x->rehearsal && !req->holds_turn && stores_may_append(x)) return rehearse_in_turn(x);
    if (evaluation_needs_no_device(e)) return x->pieces_in_a_row++, execution_next_piece(req);
    if (!x->rehearsal && evaluation_is_at_end(e) && !describe_reply(x)) return true;
    return request_then(req, submit_piece,
                        payload_bytes(plan) > LARGEST_STAGED_PAYLOAD ||
                            plan_region_bytes(plan, REGION_IN, 1) > QUICK_BYTES);
}

bool pieces_begin(struct request *req) {
    struct execution *x = req->state;
    x->looked_up_at = req->arrived_at;
    return find_plan(req);
}
