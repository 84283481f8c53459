/* The scheduler's thread takes whatever has gathered, and launches it in batches on the streams that are
 * free. An idle device starts a lone job at once, and batches grow while the streams are busy. */
#pragma once

#include "server/monitor/histogram.h"
#include "server/scheduler/job.h"

struct scheduler;

struct scheduler_limits {
    int largest_batch;
    int longest_queue;   /* of each tenant */
    double longest_wait; /* that a newcomer may be expected to have, or 0 for any */
    bool among_tenants;  /* then one that has long work running leaves the last free stream to the others */
    size_t memory;       /* of all tenants together */
};

struct scheduler *scheduler_create(struct backend *backend, struct scheduler_limits limits,
                                   struct error *err);

/* For the metrics. Threads: any. */
int scheduler_depth(const struct scheduler *scheduler);
const struct histogram *scheduler_batch_sizes(const struct scheduler *scheduler);

/* Queues the job, which stays in place until job->done has run. That happens exactly once: on the scheduler's
 * thread, or before this returns if the job is refused. Threads: any. Does not wait for the device. */
void scheduler_submit(struct scheduler *scheduler, struct job *job);

/* From now on, jobs that have not started fail with ERR_UNAVAILABLE. Threads: any. */
void scheduler_refuse(struct scheduler *scheduler);

/* Finds a loss that no batch has met, as when the daemon is idle or only copies. Threads: any. Blocks. */
void scheduler_probe_device(struct scheduler *scheduler);

/* Why the device was lost, or NULL. Threads: any. */
const struct error *scheduler_lost(const struct scheduler *scheduler);

/* Stopping ends the thread and needs the back end; no job may be left. Destroying comes after the back end's
 * end. */
void scheduler_stop(struct scheduler *scheduler);
void scheduler_destroy(struct scheduler *scheduler);
