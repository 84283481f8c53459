/* Device memory is charged to a session, its tenant and the daemon at once, and each has a limit.
 * An account lives until the last tensor charged to it has gone. Threads: any. */
#pragma once

#include "kernels/backend.h"
#include "server/base/backlog.h"

struct account {
    atomic_int references;
    struct account *parent;
    struct backend *backend;
    const char *owner; /* "session", "tenant" or "daemon" */
    atomic_size_t limit, used;
    atomic_size_t excused; /* beyond the limit, while a tensor moves */
    size_t working;        /* the part of `used` that running work will give back */
    size_t claimed;        /* by whoever has waited longest for that */
    /* Seconds of the device that it has had as a tenant, and among its tenant's sessions. The scheduler's
     * alone. */
    double served, share;
    int long_batches;                                 /* of a tenant, on the device; likewise */
    struct backlog backlog;                           /* of its own long jobs; likewise */
    struct account *busy, *previous_busy, *next_busy; /* a tenant's list of those with a backlog; likewise */
    struct line *lines;                               /* of its own waiting jobs; likewise */
    atomic_int jobs;                                  /* of a tenant, waiting or running */
    atomic_size_t records,
        record_limit; /* host memory of a tenant's stored programs, jobs and tensors' names */
};

/* Work without a session is charged to its tenant directly. */
static inline struct account *account_tenant(struct account *account) {
    return account->parent->parent ? account->parent : account;
}

struct charge {
    size_t lasting, working;
    size_t alongside; /* working memory that the same batch has reserved already */
};

enum reservation { RESERVED, FITS_LATER, NEVER_FITS };

/* NULL if memory ran out. */
struct account *account_create_root(struct backend *backend, size_t limit);
struct account *account_create(struct account *parent, const char *owner, size_t limit);
struct account *account_retain(struct account *account);
void account_release(struct account *account);

/* Of its own and those above it. */
size_t account_tightest_limit(const struct account *account);

/* An account is near a limit once less than this part of it is free. */
enum { NEAR_LIMIT_DIVISOR = 8 };

/* How far it would be from coming near a limit, with a charge added and one removed. It may be out of date.
 */
size_t account_leeway(const struct account *account, size_t added, size_t removed);

/* All or nothing. FITS_LATER means once running work has ended; `err` is set for that too. */
enum reservation account_reserve(struct account *account, struct charge charge, struct error *err);

/* Keeps room for one who waits: later reservations wait too, unless they leave that many bytes free once the
 * work that is now running has ended. There is one claim at a time, and 0 bytes lift it. */
void account_claim(struct account *account, size_t bytes);

void account_refund(struct account *account, struct charge charge);

/* Adds to a tenant's `records`, unless that would pass their limit. */
bool account_charge_records(struct account *tenant, size_t bytes, struct error *err);
void account_refund_records(struct account *tenant, size_t bytes);
