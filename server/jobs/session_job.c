#include "server/jobs/session_job.h"

#include "server/api/bundle.h"
#include "server/http/router.h"

#include <string.h>

static void destroy(struct listed_job *listed) {
    struct session_job *job = session_job_of(listed);
    kept_bundle_release(job->progress);
    kept_bundle_release(job->result);
    account_refund_records(job->tenant, sizeof *job);
    free(job);
}

static bool is_dropped(struct patron *patron) {
    return CONTAINER_OF(patron, struct session_job, patron)->listed.dropped;
}

static void end(struct patron *patron, const struct request *run) {
    struct session_job *job = CONTAINER_OF(patron, struct session_job, patron);
    job->err = run->err;
    if (job->listed.dropped && (run->err.code == ERR_UNAVAILABLE || run->err.code == ERR_TIMEOUT))
        error_format(&job->err, ERR_NOT_FOUND, "the job was deleted");
    if (job->err.code) { /* the result is made before the commit, which can still fail */
        kept_bundle_release(job->result);
        job->result = NULL;
    }
    journal_close_job(run, job->session, job->listed.name, &job->err);
    run->tenant->unfinished_jobs--;
    job->state = job->err.code ? JOB_FAILED : JOB_DONE;
    listed_job_release(&job->listed);
    lookout_alert(run->service->lookout);
}

struct session_job *session_job_create(struct request *req) {
    struct account *tenant = req->tenant->sessions.account;
    struct session_job *job;
    if (!account_charge_records(tenant, sizeof *job, &req->err)) return NULL;
    if (!(job = host_alloc(sizeof *job)))
        return account_refund_records(tenant, sizeof *job), (void)error_no_memory(&req->err), NULL;
    *job = (struct session_job){
        {.references = 1, .destroy = destroy}, {is_dropped, end}, tenant, .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(job->listed.name, req->name, strlen(req->name));
    memcpy(job->session, req->session->name, sizeof job->session);
    return job;
}

void session_job_note_progress(struct session_job *job, struct kept_bundle *progress) {
    pthread_mutex_lock(&job->lock);
    struct kept_bundle *earlier = job->progress;
    job->progress = progress;
    pthread_mutex_unlock(&job->lock);
    kept_bundle_release(earlier);
}

void job_report_renew(struct job_report *report) {
    struct session_job *job = report->job;
    kept_bundle_release(report->progress);
    pthread_mutex_lock(&job->lock);
    report->state = job->state;
    if ((report->progress = job->progress)) report->progress->references++;
    pthread_mutex_unlock(&job->lock);
}

void job_report_clear(struct job_report *report) {
    kept_bundle_release(report->progress);
    if (report->job) listed_job_release(&report->job->listed);
    *report = (struct job_report){0};
}

bool job_report_write(struct request *req, struct text *out, const struct job_report *report) {
    static const char *const states[] = {"queued", "running", "done", "failed"};
    const struct bundle *progress = report->progress ? &report->progress->bundle : NULL;
    struct error_body problem = {.text = "null"};
    text_printf(out, "{\"name\":\"%s\",\"state\":\"%s\",\"progress\":%s", report->job->listed.name,
                states[report->state], progress ? "" : "null");
    if (progress &&
        !(request_charge(req, bundle_json_bytes(progress)) && bundle_write_json(req, out, progress)))
        return false;
    if (report->state == JOB_FAILED) reply_describe_problem(&report->job->err, &problem);
    text_printf(out, ",\"error\":%.*s}", (int)strcspn(problem.text, "\n"), problem.text);
    return true;
}
