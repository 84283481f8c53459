#include "server/sessions/job_list.h"

#include <string.h>

static struct listed_job *retain(struct table_entry *entry) {
    struct listed_job *job = CONTAINER_OF(entry, struct listed_job, entry);
    job->references++;
    return job;
}

void listed_job_release(struct listed_job *job) {
    if (job && !--job->references) job->destroy(job);
}

static bool add_locked(struct job_list *list, struct listed_job *job, struct error *err) {
    size_t length = strlen(job->name);
    if (list->closed) return error_set(err, ERR_NOT_FOUND, "session '%s' has been deleted", list->session);
    if (table_find(&list->table, job->name, length))
        return error_set(err, ERR_CONFLICT,
                         "session '%s' has a job '%s' already; delete it, or choose another name",
                         list->session, job->name);
    if (table_count(&list->table) == MAX_SESSION_JOBS)
        return error_set(err, ERR_TOO_LARGE,
                         "the session is at its limit of %d jobs; delete one that has ended",
                         MAX_SESSION_JOBS);
    return table_add(&list->table, &job->entry, job->name, length) || error_no_memory(err);
}

bool job_list_add(struct job_list *list, struct listed_job *job, struct error *err) {
    pthread_mutex_lock(&list->lock);
    bool added = add_locked(list, job, err);
    job->references += added;
    pthread_mutex_unlock(&list->lock);
    return added;
}

struct listed_job *job_list_find(struct job_list *list, const char *name, struct error *err) {
    pthread_mutex_lock(&list->lock);
    struct table_entry *entry = table_find(&list->table, name, strlen(name));
    struct listed_job *job = entry ? retain(entry) : NULL;
    if (!job) {
        struct hint hint = {.wanted = name};
        hint_offer_keys(&hint, &list->table);
        error_format(err, ERR_NOT_FOUND, "session '%s' has no job '%s'%s", list->session, name, hint.advice);
    }
    pthread_mutex_unlock(&list->lock);
    return job;
}

size_t job_list_read(struct job_list *list, struct listed_job *jobs[MAX_SESSION_JOBS]) {
    size_t count = 0;
    pthread_mutex_lock(&list->lock);
    TABLE_FOREACH (entry, &list->table) jobs[count++] = retain(entry);
    pthread_mutex_unlock(&list->lock);
    return count;
}

void job_list_drop(struct job_list *list, struct listed_job *job) {
    pthread_mutex_lock(&list->lock);
    bool was_listed = !atomic_exchange(&job->dropped, true);
    if (was_listed) table_remove(&list->table, &job->entry);
    pthread_mutex_unlock(&list->lock);
    if (was_listed) listed_job_release(job);
}

void job_list_close(struct job_list *list) {
    struct listed_job *jobs[MAX_SESSION_JOBS];
    list->closed = true;
    for (size_t i = 0, count = job_list_read(list, jobs); i < count; i++) {
        job_list_drop(list, jobs[i]);
        listed_job_release(jobs[i]);
    }
}
