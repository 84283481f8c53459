#include "server/api/reorder.h"

static struct ready_plan *plan_transpose(struct request *req, const struct tensor_type *type) {
    static const char text[] = "x = transpose(x)";
    struct engine *engine = &req->service->engine;
    struct program_source source = {text, sizeof text - 1, .stores = {(const char *[]){"x"}, 1}};
    struct known_program *known = engine_program(engine, &source, true, &req->err);
    if (!known) return NULL;
    struct trace_request trace = {&known->program, &(struct operand){OPERAND_STORED, *type},
                                  .is_exact = true};
    struct fitted_plan fitted = {0}; /* which has no cells */
    engine_plan(engine, known, &trace, true, &fitted, &req->err);
    cached_release(&known->cached);
    return fitted.ready;
}

static bool job_abandoned(struct job *job) {
    return request_abandoned(CONTAINER_OF(job, struct reordering, job)->req);
}

static void job_done(struct job *job) {
    struct request *req = CONTAINER_OF(job, struct reordering, job)->req;
    request_continue(req, req->err.code ? NULL : req->next, false);
}

bool reorder_axes(struct request *req, struct reordering *reordering, const struct tensor *tensor,
                  stage_fn *next) {
    struct job *job = &reordering->job;
    reordering->req = req;
    if (!(reordering->ready = plan_transpose(req, &tensor->type))) return true;
    if (!job_init(job, &req->arena, reordering->ready, request_account(req), 1, 0))
        return !error_no_memory(&req->err);
    job->key->operands[0] = tensor->address;
    job->deadline = req->deadline;
    job->abandoned = job_abandoned;
    job->done = job_done;
    job->err = &req->err;
    req->next = next;
    scheduler_submit(req->service->scheduler, job);
    return false;
}

void reordering_clear(struct reordering *reordering) {
    if (reordering->job.kept) tensor_release(reordering->job.kept[0]);
    if (reordering->ready) cached_release(&reordering->ready->cached);
    *reordering = (struct reordering){0};
}
