/* What clients call a job: a run whose request has left its connection, and what remains when it has ended.
 * The scheduler's jobs are something else. Threads: any. */
#pragma once

#include "server/jobs/kept_bundle.h"
#include "server/sessions/job_list.h"

enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED };

struct session_job {
    struct listed_job listed;
    struct patron patron;
    struct account *tenant; /* whose records it counts among */
    char session[MAX_SESSION_NAME + 1];
    _Atomic(enum job_state) state;

    pthread_mutex_t lock;
    struct kept_bundle *progress; /* under the lock; or NULL */

    /* Others may read these once it has ended. */
    struct kept_bundle *result;
    struct error err;
};

/* A job as it was at one moment. */
struct job_report {
    struct session_job *job; /* retained */
    enum job_state state;
    struct kept_bundle *progress; /* retained, or NULL */
};

static inline struct session_job *session_job_of(struct listed_job *listed) {
    return CONTAINER_OF(listed, struct session_job, listed);
}

/* Named as the request says, and not yet listed. NULL with the request's error set. */
struct session_job *session_job_create(struct request *req);

/* Takes the bundle. */
void session_job_note_progress(struct session_job *job, struct kept_bundle *progress);

static inline bool session_job_has_ended(const struct session_job *job) {
    return job->state >= JOB_DONE;
}

/* Brings the report on its job up to date. */
void job_report_renew(struct job_report *report);
void job_report_clear(struct job_report *report);

/* As JSON. False with the request's error set. */
bool job_report_write(struct request *req, struct text *out, const struct job_report *report);
