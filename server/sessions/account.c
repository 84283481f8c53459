#include "server/sessions/account.h"

#include <pthread.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER; /* a charge moves several accounts together */

struct account *account_create_root(struct backend *backend, size_t limit) {
    struct account *account = host_alloc(sizeof *account);
    if (account) *account = (struct account){1, NULL, backend, "daemon", limit};
    return account;
}

struct account *account_create(struct account *parent, const char *owner, size_t limit) {
    struct account *account = host_alloc(sizeof *account);
    if (account) *account = (struct account){1, account_retain(parent), parent->backend, owner, limit};
    return account;
}

struct account *account_retain(struct account *account) {
    account->references++;
    return account;
}

void account_release(struct account *account) {
    for (struct account *parent; account && !--account->references; account = parent) {
        parent = account->parent;
        free(account);
    }
}

size_t account_tightest_limit(const struct account *account) {
    size_t tightest = SIZE_MAX;
    for (; account; account = account->parent) tightest = LESSER(tightest, account->limit);
    return tightest;
}

size_t account_leeway(const struct account *account, size_t added, size_t removed) {
    size_t leeway = SIZE_MAX;
    for (; account; account = account->parent) {
        size_t limit = account->limit, near = limit - limit / NEAR_LIMIT_DIVISOR,
               used = account->used + added - removed;
        leeway = LESSER(leeway, near - LESSER(used, near));
    }
    return leeway;
}

/* Raising a session's limit would not help unless it is the tighter one, so a refusal names the tenant's. */
static bool defers_to_tenant(const struct account *account) {
    return account->parent && account->parent->parent && account->limit >= account->parent->limit;
}

/* Every stream might come to hold as much working memory as this charge, and the claim must fit even then. */
static bool crosses_claim(const struct account *account, struct charge charge) {
    size_t overtaking =
        charge.lasting + (charge.working + charge.alongside) * (size_t)account->backend->streams;
    return account->claimed && account->used - account->working + account->claimed + overtaking >
                                   account->limit + account->excused;
}

enum reservation account_reserve(struct account *account, struct charge charge, struct error *err) {
    size_t wanted = charge.lasting + charge.working;
    enum reservation outcome = RESERVED;
    pthread_mutex_lock(&ledger);
    for (const struct account *a = account; wanted && a && outcome != NEVER_FITS; a = a->parent) {
        size_t limit = a->limit, used = a->used - LESSER(a->excused, a->used);
        if ((used + wanted <= limit && !crosses_claim(a, charge)) || defers_to_tenant(a)) continue;
        outcome = used + wanted <= limit + a->working ? FITS_LATER : NEVER_FITS;
        error_format(
            err, ERR_OUT_OF_MEMORY,
            "%zu bytes are wanted, but %zu of the %s's limit of %zu are free; delete tensors or use a smaller dtype",
            wanted, limit - LESSER(used, limit), a->owner, limit);
    }
    for (struct account *a = account; a && outcome == RESERVED; a = a->parent) {
        a->used += wanted;
        a->working += charge.working;
    }
    pthread_mutex_unlock(&ledger);
    return outcome;
}

void account_claim(struct account *account, size_t bytes) {
    pthread_mutex_lock(&ledger);
    for (; account; account = account->parent) account->claimed = bytes;
    pthread_mutex_unlock(&ledger);
}

void account_refund(struct account *account, struct charge charge) {
    pthread_mutex_lock(&ledger);
    for (; account; account = account->parent) {
        account->used -= charge.lasting + charge.working;
        account->working -= charge.working;
    }
    pthread_mutex_unlock(&ledger);
}

bool account_charge_records(struct account *tenant, size_t bytes, struct error *err) {
    size_t limit = tenant->record_limit;
    if (atomic_fetch_add(&tenant->records, bytes) + bytes <= limit) return true;
    tenant->records -= bytes;
    return error_set(
        err, ERR_OVERLOADED,
        "jobs, stored programs and tensors' names hold their limit of %zu bytes of host memory; delete some",
        limit);
}

void account_refund_records(struct account *tenant, size_t bytes) {
    tenant->records -= bytes;
}
