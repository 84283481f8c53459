/* A session's jobs, by name. What a job is, only server/jobs/ knows. Threads: any. */
#pragma once

#include "proto/names.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_SESSION_JOBS = 100 };

struct job_list {
    pthread_mutex_t lock;
    const char *session; /* its name */
    struct table table;
    atomic_bool closed;
};

struct listed_job {
    struct table_entry entry;
    atomic_int references;
    atomic_bool dropped; /* from the list, by itself or with its session */
    void (*destroy)(struct listed_job *);
    char name[MAX_LABEL + 1];
};

void listed_job_release(struct listed_job *job);

/* Retains it. Fails if the name is taken, or the list is full or closed. */
bool job_list_add(struct job_list *list, struct listed_job *job, struct error *err);

/* Retained, or NULL with the error set. */
struct listed_job *job_list_find(struct job_list *list, const char *name, struct error *err);

/* Retains all, oldest first. Returns their number. */
size_t job_list_read(struct job_list *list, struct listed_job *jobs[MAX_SESSION_JOBS]);

/* Harmless if it has been dropped already. */
void job_list_drop(struct job_list *list, struct listed_job *job);

/* Drops all, and takes no more. */
void job_list_close(struct job_list *list);
