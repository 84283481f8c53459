/* The request that starts a job. It is read and checked as any run is, replies with a 202, and then goes on
 * without its connection. */
#include "proto/machine.h"
#include "server/api/handlers.h"
#include "server/api/stored_programs.h"
#include "server/jobs/session_job.h"

#include <stdio.h>

static struct session_job *job_of(const struct request *req) {
    return CONTAINER_OF(req->patron, struct session_job, patron);
}

/* The format is chosen when the result is fetched. */
static bool takes_any_result(struct execution *x) {
    (void)x;
    return true;
}

static bool is_slow(const struct execution *x) {
    (void)x;
    return true;
}

static size_t result_bytes(const struct execution *x) {
    return kept_bundle_device_bytes(&x->reply);
}

static void keep_result(struct execution *x) {
    job_of(x->req)->result = kept_bundle_on_device(x->req, &x->reply);
}

static bool note_progress(struct request *req) {
    const struct execution *x = req->state;
    struct kept_bundle *progress =
        bundle_check_as_item(req, x->context) ? kept_bundle_on_host(req, x->context) : NULL;
    if (progress) session_job_note_progress(job_of(req), progress);
    return !progress || execution_resume(req);
}

static bool take_yield(struct execution *x, const struct bundle *bundle) {
    x->context = (void *)bundle;
    return request_then(x->req, note_progress, !bundle_is_tiny(bundle));
}

static bool run(struct request *req) {
    job_of(req)->state = JOB_RUNNING;
    return execution_run(req);
}

static bool queue_up(struct request *req) {
    struct execution *x = req->state;
    x->has_planned_ahead = true; /* so that it keeps the turn, and no later store comes before it */
    return x->source.stores.count ? request_then_with_turn(req, run) : run(req);
}

static bool make_acceptance(struct request *req, struct session_job *job) {
    char location[MAX_SESSION_NAME + MAX_LABEL + 32];
    struct text out = {0};
    snprintf(location, sizeof location, "/v1/sessions/%s/jobs/%s", req->session->name, req->name);
    job_report_write(req, &out, &(struct job_report){job, JOB_QUEUED});
    reply_take_json_text(req, MHD_HTTP_ACCEPTED, &out);
    reply_add_header(req, MHD_HTTP_HEADER_LOCATION, location);
    return !req->err.code;
}

/* Returns what is to carry the 202, or NULL with the error set and no job left. */
static struct request *part_from_client(struct request *req) {
    struct session_job *job = session_job_create(req);
    if (!job) return NULL;
    if (make_acceptance(req, job) && job_list_add(&req->session->jobs, &job->listed, &req->err)) {
        struct request *acceptance = request_detach(req, &job->patron);
        if (acceptance) return acceptance;
        job_list_drop(&req->session->jobs, &job->listed);
        job->err = req->err; /* for whoever has found it meanwhile */
        job->state = JOB_FAILED;
    }
    listed_job_release(&job->listed);
    return NULL;
}

/* Linking is slow only the first time. A job that stores needs no haste, since the turn keeps the session
 * still. */
static bool link_ahead(struct execution *x) {
    if (!x->source.stores.count) link_and_hold(x, true);
    inputs_let_go(x);
    return !x->req->err.code;
}

static bool begin(struct request *req) {
    const struct config *config = &req->service->config;
    if (req->patron) return queue_up(req); /* it has started over */
    struct request *acceptance = NULL;
    if (++req->tenant->unfinished_jobs <= config->max_queue)
        acceptance = part_from_client(req);
    else
        error_format(&req->err, ERR_OVERLOADED,
                     "%d jobs are queued or running, which is the limit; try again", config->max_queue);
    if (!acceptance) {
        req->tenant->unfinished_jobs--;
        return true;
    }
    /* By the 202 it has read the session or joined the line for its turn, but has planned nothing. */
    req->deadline = clock_now() + config->job_timeout;
    if (link_ahead(req->state))
        request_continue_here(req, queue_up);
    else
        request_continue(req, NULL, false);
    request_continue(acceptance, NULL, false);
    return false;
}

static bool decode_stored(struct execution *x, json_t *stored) {
    struct request *req = x->req;
    json_t *body = x->body.document.root;
    const char *name = document_string(stored);
    if (!name) return error_set(&req->err, ERR_ARGUMENT, "stored must be the name of a stored program");
    if (json_object_get(body, "program"))
        return error_set(&req->err, ERR_ARGUMENT, "a job has \"program\" or \"stored\", but not both");
    if (!name_check_label("program", name, &req->err) || !stored_program_choose(x, name)) return false;
    json_object_del(body, "stored");
    return stored_program_read(x) && stored_program_read_call(x);
}

static bool decode(struct execution *x) {
    if (!call_read_body(x, true)) return false;
    json_t *stored = json_object_get(x->body.document.root, "stored");
    if (stored && !json_is_null(stored)) return decode_stored(x, stored);
    json_object_del(x->body.document.root, "stored");
    return call_read_program(x, &x->body.document) && call_read_inputs(x);
}

static bool start_job(struct request *req) {
    static const struct reply_form as_job = {
        takes_any_result,        is_slow, keep_result, .begin = begin, .kept_bytes = result_bytes,
        .take_yield = take_yield};
    struct execution *x = execution_create(req);
    if (!x) return true;
    x->form = &as_job;
    return !decode(x) || execution_start(req);
}

bool put_job(struct request *req) {
    return request_then(req, start_job, true);
}
