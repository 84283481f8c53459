/* A tenant has its own sessions, and its own share of whatever is limited. Once known, it stays until the
 * daemon ends, so that taking its keys away loses nothing. Threads: any. */
#pragma once

#include "server/base/config.h"
#include "server/base/workers.h"
#include "server/sessions/registry.h"
#include "server/tenants/seat.h"

#define DEFAULT_TENANT "default" /* everyone's, without keys */

struct tenant {
    struct tenant *next;
    char name[MAX_LABEL + 1];
    struct registry sessions;
    struct task_owner tasks;
    struct seat_row seats;
    atomic_size_t host_bytes; /* that its requests hold */
    atomic_int waiting_turns; /* its requests behind another that stores */
    atomic_int unfinished_jobs;
};

struct tenants {
    _Atomic(struct tenant *) first; /* a list that only grows, so it can be walked without a lock */
    atomic_size_t count, common_host_bytes;
    struct account *memory;
    const struct config *config;
};

/* Finds or adds the tenant. NULL if memory ran out. Threads: one at a time. */
struct tenant *tenants_open(struct tenants *tenants, const char *name);
void tenants_clear(struct tenants *tenants);
