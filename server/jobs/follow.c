/* The requests that ask after jobs, wait for them, and delete them. */
#include "proto/machine.h"
#include "server/api/bundle.h"
#include "server/api/handlers.h"
#include "server/jobs/session_job.h"

#include <ctype.h>
#include <math.h>

struct reports {
    size_t count;
    struct job_report items[];
};

static void release_reports(void *state) {
    struct reports *reports = state;
    for (size_t i = 0; i < reports->count; i++) job_report_clear(&reports->items[i]);
}

static struct reports *expect_reports(struct request *req, size_t most) {
    return request_keep_state(req, sizeof(struct reports) + most * sizeof(struct job_report),
                              release_reports);
}

/* The one that the request names. */
static struct session_job *named_job(const struct request *req) {
    return ((const struct reports *)req->state)->items->job;
}

static bool hold_named_job(struct request *req) {
    struct reports *reports = expect_reports(req, 1);
    struct listed_job *listed = reports ? job_list_find(&req->session->jobs, req->name, &req->err) : NULL;
    if (listed) reports->items[reports->count++].job = session_job_of(listed);
    return listed;
}

static bool has_ended(const struct request *req) {
    return session_job_has_ended(named_job(req));
}

/* Ends a stage. */
static bool wait_as_asked(struct request *req, stage_fn *next) {
    const char *text = req->query[QUERY_WAIT] ? req->query[QUERY_WAIT] : "0";
    char *end;
    double seconds = strtod(text, &end);
    if (!(isdigit((unsigned char)*text) || *text == '.') || *end)
        return request_fail(req, ERR_INVALID_REQUEST, "wait must be a number of seconds, not '%.40s'", text);
    if (!hold_named_job(req)) return true;
    return seconds > 0 && !has_ended(req) ? request_rest(req, has_ended, clock_now() + seconds, next)
                                          : next(req);
}

static bool is_still_listed(struct request *req) {
    return !named_job(req)->listed.dropped ||
           error_set(&req->err, ERR_NOT_FOUND, "job '%s' was deleted meanwhile", req->name);
}

static bool write_reports(struct request *req) {
    const struct reports *reports = req->state;
    struct text out = {0};
    if (!req->name) text_put(&out, "{\"jobs\":[");
    for (size_t i = 0; i < reports->count; i++) {
        if (i) text_put(&out, ",");
        if (!job_report_write(req, &out, &reports->items[i])) return text_clear(&out), true;
    }
    if (!req->name) text_put(&out, "]}");
    request_release_state(req);
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

static bool send_reports(struct request *req) {
    struct reports *reports = req->state;
    size_t bytes = 0;
    for (struct job_report *report = reports->items; report < reports->items + reports->count; report++) {
        job_report_renew(report);
        if (report->progress) bytes += bundle_json_bytes(&report->progress->bundle);
    }
    return request_then(req, write_reports, bytes > QUICK_REPLY_BYTES);
}

static bool send_report(struct request *req) {
    return !is_still_listed(req) || send_reports(req);
}

bool get_job(struct request *req) {
    return wait_as_asked(req, send_report);
}

bool list_jobs(struct request *req) {
    struct listed_job *jobs[MAX_SESSION_JOBS];
    struct reports *reports = expect_reports(req, COUNT(jobs));
    if (!reports) return true;
    reports->count = job_list_read(&req->session->jobs, jobs);
    for (size_t i = 0; i < reports->count; i++) reports->items[i].job = session_job_of(jobs[i]);
    return send_reports(req);
}

static bool write_result(struct request *req) {
    return bundle_reply(req, MHD_HTTP_OK, &named_job(req)->result->bundle);
}

static bool send_result(struct request *req) {
    const struct session_job *job = named_job(req);
    if (!is_still_listed(req)) return true;
    if (!has_ended(req))
        return request_fail(req, ERR_CONFLICT, "job '%s' has not ended; wait for it with ?wait=SECONDS",
                            req->name);
    if (job->err.code) return req->err = job->err, true;
    const struct bundle *result = &job->result->bundle;
    return !bundle_check(req, result) || request_then(req, write_result, bundle_is_slow(req, result));
}

bool get_job_result(struct request *req) {
    return wait_as_asked(req, send_result);
}

/* So that the memory is back before the client hears of it. */
static bool let_go(struct request *req) {
    request_release_state(req);
    return true;
}

bool delete_job(struct request *req) {
    if (!hold_named_job(req) || (reply_no_content(req) && req->err.code)) return true;
    job_list_drop(&req->session->jobs, &named_job(req)->listed);
    return has_ended(req) ? let_go(req) : request_rest(req, has_ended, INFINITY, let_go);
}
