/* The stages of a call: find the program, bind its operands, find the plan, run it, and reply.
 * All of it happens on the HTTP thread when the caches have what is needed and the data is small. */
#include "server/api/execution.h"

#include "kernels/plan/cells.h"
#include "kernels/plan/payload.h"
#include "proto/charconv.h"
#include "proto/machine.h"

#include <string.h>

static stage_fn bind_operands, find_plan, submit_piece;

static void release_job(struct execution *x) {
    for (int i = 0; x->job.kept && i < x->job.kept_count; i++) tensor_release(x->job.kept[i]);
    tensor_release(x->job.block);
    x->job = (struct job){0};
}

static void release_operands(struct execution *x) {
    inputs_let_go(x);
    evaluation_drop_carried(&x->evaluation);
}

static void release_execution(void *state) {
    struct execution *x = state;
    if (x->rehearsal) x->rehearsal->release(x);
    overwrite_release(x);
    release_job(x);
    release_operands(x);
    evaluation_clear(&x->evaluation);
    if (x->is_storing) x->program->storing--;
    if (x->program) cached_release(&x->program->cached);
    document_clear(&x->body.document);
    safetensors_header_clear(&x->body.tensors);
    json_decref(x->unmatched);
    if (x->stored_json) cached_release(&x->stored_json->cached);
    stored_program_release(x->stored);
    text_clear(&x->built_text);
}

static bool check_bundle(struct execution *x) {
    return bundle_check(x->req, &x->reply);
}

static bool is_slow_bundle(const struct execution *x) {
    return bundle_is_slow(x->req, &x->reply);
}

static void write_bundle(struct execution *x) {
    bundle_reply(x->req, MHD_HTTP_OK, &x->reply);
}

struct execution *execution_create(struct request *req) {
    static const struct reply_form as_bundle = {check_bundle, is_slow_bundle, write_bundle};
    struct execution *x = request_keep_state(req, sizeof *x, release_execution);
    if (!x) return NULL;
    x->req = req;
    x->form = &as_bundle;
    x->source.meter = request_meter(req);
    return x;
}

/* Ends a stage with the error that is set. */
static bool failed(struct execution *x) {
    if (x->is_op_call) x->req->err.at = (struct location){0};
    return true;
}

static char *print_milliseconds(char *out, const char *label, double seconds) {
    int64_t microseconds = (int64_t)(seconds * 1e6);
    out = print_int64(stpcpy(out, label), microseconds / 1000);
    char *end = print_int64(out, 1000 + microseconds % 1000);
    *out = '.';
    *end = '\0';
    return end;
}

static void add_run_headers(struct execution *x) {
    char text[4 * MAX_NUMBER_TEXT];
    *print_int64(text, x->job.batch) = '\0';
    reply_add_header(x->req, "Tensord-Batch-Size", text);
    print_milliseconds(print_milliseconds(text, "queue;dur=", x->queue_seconds),
                       ", device;dur=", x->device_seconds);
    reply_add_header(x->req, "Server-Timing", text);
}

bool execution_commit(struct execution *x) {
    size_t count = (size_t)x->source.stores.count;
    struct binding *bindings = request_array(x->req, count, sizeof *bindings);
    for (size_t i = 0; bindings && i < count; i++)
        bindings[i] = (struct binding){x->store_names[i], x->job.kept[i]};
    if (!bindings || !request_commit(x->req, bindings, count)) return false;
    for (size_t i = 0; i < count; i++) {
        tensor_release(bindings[i].tensor);
        x->job.kept[i] = NULL;
    }
    return true;
}

/* The reply is made before anything is stored, so that an error reply always means that nothing was. */
static bool send_results(struct request *req) {
    struct execution *x = req->state;
    x->form->write(x);
    add_run_headers(x);
    if (!req->err.code && x->overwrites) return overwrite_commit(req);
    if (!req->err.code && x->source.stores.count) execution_commit(x);
    return true;
}

static bool reserve_and_send(struct request *req) {
    const struct execution *x = req->state;
    return x->form->kept_bytes ? request_then_with_memory(req, x->form->kept_bytes(x), send_results)
                               : send_results(req);
}

static struct payload payload_of(const struct job *job) {
    return (struct payload){job->payload, job->block ? job->block->address : NULL};
}

/* Points the reply at the outputs. Their types were set when the plan was found. */
static bool locate_outputs(struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    for (int i = 0; i < plan->results.count; i++) {
        const struct result *result = &plan->results.items[i];
        struct shown_tensor *shown = &x->reply.items[i];
        if (result->data < 0) continue;
        shown->tensor = x->job.block;
        shown->offset = payload_offset(plan, result->data);
        shown->elements = x->job.payload ? x->job.payload + shown->offset : NULL;
        if (!evaluation_result_type(&x->evaluation, payload_of(&x->job), result, &shown->type, &x->req->err))
            return false;
    }
    return true;
}

static void release_carried(void *tensor) {
    tensor_release(tensor);
}

bool execution_next_piece(struct request *req) {
    struct execution *x = req->state;
    bool ok = true;
    struct tensor **end = x->job.kept + evaluation_count_to_carry(&x->evaluation);
    for (struct tensor **kept = x->job.kept; ok && kept < end; *kept++ = NULL)
        ok = evaluation_carry(&x->evaluation, (struct carried){(*kept)->address, *kept}, &x->req->err);
    ok = ok && evaluation_advance(&x->evaluation, payload_of(&x->job), &x->req->err);
    release_job(x);
    return !ok || find_plan(req);
}

bool execution_repeat_piece(struct request *req) {
    release_job(req->state);
    return submit_piece(req);
}

/* Padding must never be why a request fails. */
static bool can_do_without_padding(struct execution *x) {
    if (!evaluation_give_up_padding(&x->evaluation)) return false;
    release_job(x);
    x->req->err.code = ERR_NONE;
    return true;
}

static bool take_results(struct request *req) {
    struct execution *x = req->state;
    x->queue_seconds += x->job.started_at - x->job.queued_at;
    x->device_seconds += x->job.ended_at - x->job.started_at;
    if (req->err.code == ERR_OUT_OF_MEMORY && can_do_without_padding(x)) return find_plan(req);
    if (req->err.code) return failed(x);
    if (x->rehearsal) return x->rehearsal->end_piece(req);
    if (!evaluation_is_at_end(&x->evaluation)) return execution_next_piece(req);
    if (!overwrite_begin(x)) return true;
    release_operands(x);
    return !locate_outputs(x) || request_then(req, reserve_and_send, x->form->is_slow(x));
}

static void job_done(struct job *job) {
    request_continue(CONTAINER_OF(job, struct execution, job)->req, take_results, false);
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
        job->key->operands[*operand] = *operand < x->operand_count
                                           ? x->operands[*operand].address
                                           : x->evaluation.carried[*operand - x->operand_count].address;
    if (x->alone || x->rehearsal) job->key->most_together = 1;
    if (x->rehearsal && !(job->step_seconds = x->step_seconds =
                              request_array(req, (size_t)plan->steps.count, sizeof(double))))
        return true;
    job->is_promised = req->patron;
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
    if (!payload_write_inputs(plan, x->operands, x->job.cells, payload, &x->req->err)) return false;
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
    char *payload = request_charge(req, inward) ? request_array(req, inward, 1) : NULL;
    bool ok = payload && write_payload(x, payload) && stores_place_now(x, payload) &&
              (x->job.block = request_create_tensor(req, &type)) &&
              tensor_write(x->job.block, 0, payload, inward, &req->err);
    return ok ? enqueue(req) : failed(x);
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
    if (job->kept_count) job->placed = stores_place;
    return request_charge(req, bytes) && write_payload(x, job->payload) ? enqueue(req) : failed(x);
}

static bool submit_piece(struct request *req) {
    struct execution *x = req->state;
    if (!job_init(&x->job, &req->arena, x->evaluation.piece, request_account(req),
                  x->operand_count + x->evaluation.carried_count, x->evaluation.piece->plan.shared_bytes))
        return !error_no_memory(&req->err);
    x->job.cells = x->evaluation.cells;
    return fill_job(req);
}

/* A variable stored under another name has that name in the reply, where it must not meet its like. */
static bool check_renaming(struct execution *x, const char *name) {
    const struct plan *plan = &x->evaluation.piece->plan;
    for (int i = x->source.stores.count; i < plan->results.count; i++) /* the stored results come first */
        if (!strcmp(plan->results.items[i].name, name))
            return error_set(&x->req->err, ERR_ARGUMENT,
                             "'%s' would name both an output and another, stored variable in the reply",
                             name);
    return true;
}

bool execution_describe_results(struct execution *x) {
    const struct plan *plan = &x->evaluation.piece->plan;
    x->reply = (struct bundle){request_array(x->req, (size_t)plan->results.count, sizeof *x->reply.items),
                               (size_t)(plan->results.count - plan->patches.count)};
    for (size_t i = 0; x->reply.items && i < x->reply.count; i++) {
        const struct result *result = &plan->results.items[i];
        const char *name = result->kept < 0 ? result->name : x->store_names[result->kept];
        if (result->kept >= 0 && strcmp(name, result->name) != 0 && !check_renaming(x, name)) return false;
        x->reply.items[i] =
            (struct shown_tensor){name, cells_result_type(result, x->evaluation.cells), result->data >= 0};
        if (result->count >= 0) x->reply.items[i].type.shape.dim[0] = 0;
    }
    for (int i = 0; x->reply.items && i < plan->patches.count; i++)
        x->reply.items[plan->patches.items[i].slices].type = x->operands[plan->patches.items[i].operand].type;
    return x->reply.items;
}

/* What cannot be sent is refused before it is computed. */
static bool describe_reply(struct execution *x) {
    return execution_describe_results(x) && x->form->check(x);
}

static void offer_names(void *session, struct hint *hint) {
    session_offer_tensors(session, hint);
}

struct trace_request execution_trace_request(const struct execution *x) {
    struct session *session = x->req->session;
    return (struct trace_request){&x->program->program,         x->operands,       {0},
                                  session ? offer_names : NULL, session,           x->source.meter,
                                  .takes_patches = true,        x->batches_stores, x->alone};
}

/* The session's other stores go on while this one compiles. If they change its shapes, it plans again, and
 * then keeps the turn. */
static bool plan_ahead(struct request *req) {
    struct execution *x = req->state;
    if (!request_goes_on(req) || !evaluation_plan(&x->evaluation, true, &req->err)) return failed(x);
    evaluation_clear(&x->evaluation);
    return request_then_with_turn(req, bind_operands);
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
    return request_then_with_turn(x->req, bind_operands);
}

static bool find_plan(struct request *req) {
    struct execution *x = req->state;
    if (req->service->closing) return request_fail(req, ERR_UNAVAILABLE, "the daemon is stopping");
    if (clock_now() > req->deadline)
        return request_fail(req, ERR_TIMEOUT, "the request waited past its timeout");
    bool gives_way = req->holds_turn && !x->has_planned_ahead && !x->evaluation.request.is_exact;
    if (!evaluation_plan(&x->evaluation, req->suspended && !gives_way, &req->err))
        return req->err.code ? failed(x)
               : gives_way   ? give_way_to_plan(x)
                             : request_then(req, find_plan, true);
    const struct plan *plan = &x->evaluation.piece->plan;
    if (req->suspended) growth_anticipate(x);
    if (x->rehearsal && !req->holds_turn && stores_may_append(x)) return rehearse_in_turn(x);
    if (!x->rehearsal && evaluation_is_at_end(&x->evaluation) && !describe_reply(x)) return true;
    return request_then(req, submit_piece,
                        payload_bytes(plan) > LARGEST_STAGED_PAYLOAD ||
                            plan_region_bytes(plan, REGION_IN, 1) > QUICK_BYTES);
}

static bool bind_operands(struct request *req) {
    struct execution *x = req->state;
    if (!inputs_hold_stored(x)) return req->err.code || request_start_over(req);
    if (overwrite_bars(x)) return overwrite_then_bind_again(x, bind_operands);
    if (!inputs_check(x)) return true;
    x->evaluation =
        (struct evaluation){&req->service->engine, x->program, execution_trace_request(x), release_carried};
    return x->rehearsal && x->rehearsal->begin ? x->rehearsal->begin(req) : find_plan(req);
}

bool execution_start(struct request *req) {
    struct execution *x = req->state;
    x->program = engine_program(&req->service->engine, &x->source, req->suspended, &req->err);
    if (!x->program) return req->err.code ? failed(x) : request_then(req, execution_start, true);
    return !inputs_assign(x) || (x->form->begin ? x->form->begin : execution_run)(req);
}

bool execution_run(struct request *req) {
    const struct execution *x = req->state;
    return x->source.stores.count && !x->rehearsal ? request_then_with_turn(req, bind_operands)
                                                   : bind_operands(req);
}
