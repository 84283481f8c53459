/* The sessions of a tenant, by name. Threads: any. */
#pragma once

#include "server/sessions/session.h"
#include "server/sessions/unrestored.h"

enum { RANDOM_NAME_SIZE = 33 };

struct registry {
    pthread_mutex_t lock;
    struct table sessions;
    struct account *account; /* the tenant's */
    size_t most_sessions;
    struct unrestored unrestored;
};

/* False if memory ran out. Clearing a zeroed registry is harmless. */
bool registry_init(struct registry *registry, struct account *daemon, size_t memory_limit,
                   size_t most_sessions);
void registry_clear(struct registry *registry);

/* Both return a retained session, and restart its idle clock. One that has to be created has that base from
 * the start, or none for NULL. */
struct session *registry_find(struct registry *registry, const char *name, struct error *err);
struct session *registry_open(struct registry *registry, const char *name, const char *base, bool *created,
                              struct error *err);

/* At one stroke. NULL removes the base. */
bool registry_set_base(struct registry *registry, struct session *session, const char *base,
                       struct error *err);

/* Deleting has two steps, so that a save can go in between. The first fails for a base, and keeps any other
 * session from becoming one, until it is deleted or reinstated. */
bool registry_retire(struct registry *registry, struct session *session, struct error *err);
void registry_reinstate(struct registry *registry, struct session *session);
void registry_delete(struct registry *registry, struct session *session);

/* Calls `visit` for the sessions of one moment, oldest first. It holds no lock meanwhile, so `visit` may take
 * its time. False if memory ran out. */
bool registry_visit(struct registry *registry, void (*visit)(struct session *, void *context), void *context);

/* The same without needing memory, when no other thread is left to use the registry. */
void registry_visit_alone(struct registry *registry, void (*visit)(struct session *, void *context),
                          void *context);

/* Visits the saves that did not load, and that no session stands in for. */
void registry_visit_unrestored(struct registry *registry, unrestored_visitor *visit, void *context);

size_t registry_count(struct registry *registry);

/* Deletes the sessions that are no base, that no request holds and that have been idle past their time,
 * calling `gone` for each. */
void registry_expire(struct registry *registry, void (*gone)(struct session *, void *context), void *context);

/* 128 random bits in hexadecimal. */
void random_name(char name[RANDOM_NAME_SIZE]);
