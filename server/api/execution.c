/* The stages of a call: find the program, bind its operands, run its pieces, and reply.
 * All of it happens on the HTTP thread when the caches have what is needed and the data is small. */
#include "server/api/execution.h"

#include "server/api/default_float.h"

#include "kernels/plan/cells.h"
#include "kernels/plan/payload.h"
#include "proto/charconv.h"
#include "proto/machine.h"

#include <string.h>

static void release_operands(struct execution *x) {
    inputs_let_go(x);
    evaluation_drop_carried(&x->evaluation);
}

static void release_execution(void *state) {
    struct execution *x = state;
    if (x->rehearsal) x->rehearsal->release(x);
    overwrite_release(x);
    pieces_release(x);
    release_operands(x);
    evaluation_clear(&x->evaluation);
    if (x->is_storing) x->parsed->storing--;
    if (x->program != x->parsed) cached_release(&x->program->cached);
    if (x->parsed) cached_release(&x->parsed->cached);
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
    static const struct reply_form as_bundle = {check_bundle, is_slow_bundle, write_bundle, streamed_begin};
    struct execution *x = request_keep_state(req, sizeof *x, release_execution);
    if (!x) return NULL;
    x->req = req;
    x->form = &as_bundle;
    x->source.meter = request_meter(req);
    x->source.in_doubles = default_float_is_double(req);
    return x;
}

bool execution_failed(struct execution *x) {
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

/* The stored results come first, and are kept in the same order. */
bool execution_commit(struct execution *x) {
    const struct result *results = x->evaluation.piece->plan.results.items;
    size_t count = 0;
    while (count < x->reply.count && results[count].store >= 0) count++;
    struct binding *bindings = request_array(x->req, count, sizeof *bindings);
    for (size_t i = 0; bindings && i < count; i++)
        bindings[i] =
            (struct binding){execution_name_of(x, results[i].name, results[i].store), x->job.kept[i]};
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
        if (!evaluation_result_type(&x->evaluation, execution_payload(x), result, &shown->type, &x->req->err))
            return false;
    }
    return true;
}

bool execution_finish(struct request *req) {
    struct execution *x = req->state;
    if (!overwrite_begin(x)) return true;
    release_operands(x);
    return !locate_outputs(x) || request_then(req, reserve_and_send, x->form->is_slow(x));
}

const char *execution_name_of(const struct execution *x, const char *variable, int store) {
    return store < 0 || !x->program->program.stores.items[store] ? variable : x->store_names[store];
}

/* A variable stored under another name has that name in the reply, where it must not meet its like. */
static bool check_renaming(struct execution *x, const char *name) {
    const struct plan *plan = &x->evaluation.piece->plan;
    for (int i = x->source.stores.count - x->program->program.patterns.count; i < plan->results.count; i++)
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
        const char *name = execution_name_of(x, result->name, result->store);
        if (strcmp(name, result->name) != 0 && !check_renaming(x, name)) return false;
        if (result->store >= 0 && name == result->name && !name_check_tensor(name, &x->req->err))
            return false;
        x->reply.items[i] =
            (struct shown_tensor){name, cells_result_type(result, x->evaluation.cells), result->data >= 0};
        if (result->count >= 0) x->reply.items[i].type.shape.dim[0] = 0;
    }
    for (int i = 0; x->reply.items && i < plan->patches.count; i++)
        x->reply.items[plan->patches.items[i].slices].type = x->operands[plan->patches.items[i].operand].type;
    return x->reply.items;
}

static void offer_names(void *session, struct hint *hint) {
    session_offer_tensors(session, hint);
}

struct trace_request execution_trace_request(const struct execution *x) {
    struct session *session = x->req->session;
    return (struct trace_request){&x->program->program,
                                  x->operands,
                                  {0},
                                  session ? offer_names : NULL,
                                  session,
                                  x->source.meter,
                                  .takes_patches = true,
                                  x->batches_stores,
                                  x->alone,
                                  .is_stored = x->stored || x->program->program.callees.count};
}

static void retain_carried(void *tensor) {
    tensor_retain(tensor);
}

static void release_carried(void *tensor) {
    tensor_release(tensor);
}

bool execution_bind(struct request *req) {
    struct execution *x = req->state;
    enum link_outcome outcome = link_and_hold(x, request_may_block(req));
    if (outcome == LINK_MUST_BLOCK) return request_then(req, execution_bind, true);
    if (outcome == LINK_FAILED) return req->err.code || request_start_over(req);
    if (overwrite_bars(x)) return overwrite_then_bind_again(x, execution_bind);
    if (!inputs_check(x)) return true;
    x->evaluation = (struct evaluation){&req->service->engine, x->program, execution_trace_request(x),
                                        retain_carried, release_carried};
    return (x->rehearsal && x->rehearsal->begin ? x->rehearsal->begin : pieces_begin)(req);
}

bool execution_start(struct request *req) {
    struct execution *x = req->state;
    if (!link_parse(x, request_may_block(req)))
        return req->err.code ? execution_failed(x) : request_then(req, execution_start, true);
    return !inputs_assign(x) || (x->form->begin ? x->form->begin : execution_run)(req);
}

bool execution_run(struct request *req) {
    const struct execution *x = req->state;
    return x->source.stores.count && !x->rehearsal ? request_then_with_turn(req, execution_bind)
                                                   : execution_bind(req);
}
