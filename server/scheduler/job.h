/* One request's run of one plan, or its wait for memory or for other requests. */
#pragma once

#include "kernels/engine.h"
#include "server/sessions/tensor.h"

/* A larger payload goes to the device before the job is queued, since the scheduler would take too long over
 * it. */
#define LARGEST_STAGED_PAYLOAD (512 * KIB)

/* A batch copies such payloads into one block, which may be this large. */
#define LARGEST_GATHERED_BLOCK (64 * MIB)
enum { MOST_GATHERED = LARGEST_GATHERED_BLOCK / LARGEST_STAGED_PAYLOAD };

struct job {
    struct job *prev, *next;

    /* Jobs with equal keys may run as one. Their owner keeps what the key points to alive. */
    struct job_key {
        const struct ready_plan *ready; /* NULL if the job is only to reserve `wanted` */
        struct account *tenant;
        size_t most_together;
        void *operands[]; /* device addresses; NULL for the others */
    } * key;
    size_t key_bytes;
    char *shared; /* the key's last bytes: whatever else a batch must agree in */
    struct account *account;

    const struct number *cells; /* of the plan, for the messages of its checks */
    char *payload;              /* with the inputs; it gets the outputs */
    struct tensor *block;       /* or the payload is on the device */

    /* For each of the plan's kept results. Those that the owner leaves NULL are made as the batch starts, and
     * are the owner's to release whatever the result. */
    struct tensor **kept;
    struct tensor_type *kept_types; /* the plan's, unless the owner knows them to be smaller */
    void **kept_addresses;
    int kept_count;

    size_t wanted;                /* bytes of lasting memory */
    bool (*is_due)(struct job *); /* without a plan, it waits for this too; may be NULL */
    bool is_promised;             /* its client has been told that it will run, so no long queue refuses it */
    double deadline;
    double *step_seconds;            /* as a run's; then the job runs alone */
    bool (*abandoned)(struct job *); /* may be NULL */
    void (*placed)(struct job *);    /* once all of `kept` exist, before the payload is read; may be NULL */
    void (*done)(struct job *);

    struct error *err; /* its code is ERR_NONE after a success */
    size_t working;    /* the bytes of its batch's scratch that its account gets back through it */
    int64_t batch;
    double queued_at, started_at, ended_at;
};

/* Sets the key, the payload's place and the arrays of kept results, in the arena; the caller then fills in
 * the operands and `shared`. `payload` is left NULL if it is too large to stage. False if memory ran out. */
bool job_init(struct job *job, struct arena *arena, const struct ready_plan *ready, struct account *account,
              int operand_count, size_t shared_bytes);

/* The working memory of that many jobs as a batch: the plan's scratch, and then the block, if their payloads
 * are on the device and must be gathered. */
size_t job_working_bytes(const struct job *job, int64_t count);

/* Of the kept results that are still to be made. */
size_t job_unmade_bytes(const struct job *job);

/* Makes them, and takes over a lasting charge of that size whatever the result. Failure is in job->err. */
bool job_make_kept(struct job *job);
