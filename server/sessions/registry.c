#include "server/sessions/registry.h"

#include "proto/machine.h"
#include "server/sessions/lineage.h"

#include <stdio.h>
#include <string.h>

static struct session *session_of(struct table_entry *entry) {
    return entry ? CONTAINER_OF(entry, struct session, entry) : NULL;
}

void random_name(char name[RANDOM_NAME_SIZE]) {
    unsigned long long bits[2];
    arc4random_buf(bits, sizeof bits);
    snprintf(name, RANDOM_NAME_SIZE, "%016llx%016llx", bits[0], bits[1]);
}

bool registry_init(struct registry *registry, struct account *daemon, size_t memory_limit,
                   size_t most_sessions) {
    *registry = (struct registry){PTHREAD_MUTEX_INITIALIZER,
                                  .account = account_create(daemon, "tenant", memory_limit),
                                  .most_sessions = most_sessions};
    return registry->account;
}

void registry_clear(struct registry *registry) {
    TABLE_FOREACH (entry, &registry->sessions) lineage_link(session_of(entry), NULL);
    TABLE_FOREACH (entry, &registry->sessions) registry_delete(registry, session_of(entry));
    unrestored_clear(&registry->unrestored);
    account_release(registry->account);
}

static struct session *find_locked(struct registry *registry, const char *name) {
    return session_of(table_find(&registry->sessions, name, strlen(name)));
}

static struct session *use_locked(struct registry *registry, const char *name) {
    struct session *session = find_locked(registry, name);
    if (!session) return NULL;
    session->last_used = clock_now();
    return session_retain(session);
}

struct session *registry_find(struct registry *registry, const char *name, struct error *err) {
    pthread_mutex_lock(&registry->lock);
    struct session *session = use_locked(registry, name);
    pthread_mutex_unlock(&registry->lock);
    if (session) return session;
    const char *warning = unrestored_warning(&registry->unrestored, name);
    if (warning)
        error_format(err, ERR_NOT_FOUND, "there is no session '%s': %s", name, warning);
    else
        error_format(err, ERR_NOT_FOUND, "there is no session '%s'; create it with PUT /v1/sessions/%s", name,
                     name);
    return NULL;
}

/* Finds the base that a session, or a new one for NULL, is to have. Without a name that is none. */
static bool choose_base_locked(struct registry *registry, const struct session *session, const char *name,
                               struct session **base, struct error *err) {
    *base = name ? find_locked(registry, name) : NULL;
    if (!name) return true;
    if (*base && !(*base)->retired) return lineage_check(session, *base, err);
    return error_set(err, ERR_ARGUMENT, "there is no session '%s' to be the base%s", name,
                     unrestored_warning(&registry->unrestored, name) ? ": its save did not load" : "");
}

static bool add_locked(struct registry *registry, const char *name, const char *base_name,
                       struct error *err) {
    struct session *base;
    if (!choose_base_locked(registry, NULL, base_name, &base, err)) return false;
    if (table_count(&registry->sessions) >= registry->most_sessions)
        return error_set(err, ERR_OVERLOADED, "there are %zu sessions, which is the limit; delete one",
                         registry->most_sessions);
    struct session *session = session_create(registry->account, name);
    if (!session || !table_add(&registry->sessions, &session->entry, session->name, strlen(name))) {
        session_release(session);
        return error_no_memory(err);
    }
    session->warning = unrestored_warning(&registry->unrestored, name);
    lineage_link(session, base);
    return true;
}

struct session *registry_open(struct registry *registry, const char *name, const char *base, bool *created,
                              struct error *err) {
    pthread_mutex_lock(&registry->lock);
    struct session *session = use_locked(registry, name);
    *created = !session && add_locked(registry, name, base, err);
    if (*created) session = use_locked(registry, name);
    pthread_mutex_unlock(&registry->lock);
    return session;
}

/* The session's lock comes first, so that the tenant's other requests never wait for its readers. */
static void lock_link(struct registry *registry, struct session *session) {
    pthread_rwlock_wrlock(&session->lock);
    pthread_mutex_lock(&registry->lock);
}

static void unlock_link(struct registry *registry, struct session *session) {
    pthread_mutex_unlock(&registry->lock);
    pthread_rwlock_unlock(&session->lock);
}

bool registry_set_base(struct registry *registry, struct session *session, const char *base_name,
                       struct error *err) {
    struct session *base;
    lock_link(registry, session);
    bool ok = choose_base_locked(registry, session, base_name, &base, err);
    if (ok && !session->deleted) lineage_link(session, base); /* or else as if just before the deletion */
    unlock_link(registry, session);
    return ok;
}

bool registry_retire(struct registry *registry, struct session *session, struct error *err) {
    pthread_mutex_lock(&registry->lock);
    int heirs = lineage_heirs(session);
    session->retired = !heirs;
    pthread_mutex_unlock(&registry->lock);
    return !heirs || error_set(err, ERR_CONFLICT,
                               "session '%s' is the base of %d other%s; delete %s or change the base first",
                               session->name, heirs, heirs > 1 ? "s" : "", heirs > 1 ? "those" : "that");
}

void registry_reinstate(struct registry *registry, struct session *session) {
    pthread_mutex_lock(&registry->lock);
    session->retired = false;
    pthread_mutex_unlock(&registry->lock);
}

static void unlist_locked(struct registry *registry, struct session *session) {
    table_remove(&registry->sessions, &session->entry);
    lineage_link(session, NULL);
    session->deleted = true;
}

void registry_delete(struct registry *registry, struct session *session) {
    lock_link(registry, session);
    bool listed = !session->deleted;
    if (listed) unlist_locked(registry, session);
    unlock_link(registry, session);
    session_close(session);
    if (listed) session_release(session);
}

bool registry_visit(struct registry *registry, void (*visit)(struct session *, void *), void *context) {
    size_t count = 0;
    pthread_mutex_lock(&registry->lock);
    struct session **sessions = host_zalloc(table_count(&registry->sessions) + 1, sizeof(struct session *));
    if (sessions)
        TABLE_FOREACH (entry, &registry->sessions) sessions[count++] = session_retain(session_of(entry));
    pthread_mutex_unlock(&registry->lock);
    if (!sessions) return false;
    for (size_t i = 0; i < count; i++) {
        if (!sessions[i]->deleted) visit(sessions[i], context);
        session_release(sessions[i]);
    }
    free((void *)sessions);
    return true;
}

void registry_visit_alone(struct registry *registry, void (*visit)(struct session *, void *), void *context) {
    TABLE_FOREACH (entry, &registry->sessions) visit(session_of(entry), context);
}

struct unrestored_walk {
    struct registry *registry;
    unrestored_visitor *visit;
    void *context;
};

static void visit_if_absent(const char *name, const char *warning, void *context) {
    const struct unrestored_walk *walk = context;
    pthread_mutex_lock(&walk->registry->lock);
    bool absent = !find_locked(walk->registry, name);
    pthread_mutex_unlock(&walk->registry->lock);
    if (absent) walk->visit(name, warning, walk->context);
}

void registry_visit_unrestored(struct registry *registry, unrestored_visitor *visit, void *context) {
    unrestored_visit(&registry->unrestored, visit_if_absent,
                     &(struct unrestored_walk){registry, visit, context});
}

size_t registry_count(struct registry *registry) {
    pthread_mutex_lock(&registry->lock);
    size_t count = table_count(&registry->sessions);
    pthread_mutex_unlock(&registry->lock);
    return count;
}

static bool has_expired_locked(const struct session *session, double now) {
    return session->references == 1 && !lineage_heirs(session) && session->ttl > 0 &&
           now - session->last_used >= session->ttl;
}

void registry_expire(struct registry *registry, void (*gone)(struct session *, void *), void *context) {
    struct session *expired[256];
    size_t count;
    do { /* freeing their memory takes a while, so it is done outside the lock */
        double now = clock_now();
        count = 0;
        pthread_mutex_lock(&registry->lock);
        TABLE_FOREACH (entry, &registry->sessions) {
            struct session *session = session_of(entry);
            if (count == COUNT(expired)) break;
            if (!has_expired_locked(session, now)) continue;
            unlist_locked(registry, session);
            expired[count++] = session;
        }
        pthread_mutex_unlock(&registry->lock);
        for (size_t i = 0; i < count; i++) {
            gone(expired[i], context);
            session_release(expired[i]);
        }
    } while (count == COUNT(expired));
}
