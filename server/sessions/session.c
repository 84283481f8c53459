#include "server/sessions/session.h"

#include "proto/machine.h"
#include "server/sessions/gate.h"

#include <stdio.h>
#include <string.h>
#include <utlist.h>

struct named {
    struct table_entry entry;
    struct tensor *tensor;
    struct stored_program *program;
    bool is_weight, was_reshaped;
    struct named *next_retired;
    char name[];
};

static struct named *named_of(struct table_entry *entry) {
    return entry ? CONTAINER_OF(entry, struct named, entry) : NULL;
}

static struct named *find(const struct table *table, const char *name) {
    return named_of(table_find(table, name, strlen(name)));
}

static bool charge_records(struct session *session, size_t bytes, struct error *err) {
    return account_charge_records(session->account->parent, bytes, err);
}

static void refund_records(struct session *session, size_t bytes) {
    account_refund_records(session->account->parent, bytes);
}

static size_t record_bytes(const char *name) {
    return sizeof(struct named) + sizeof(struct tensor) + strlen(name);
}

static size_t text_bytes(const struct stored_program *program) {
    return program ? program->length : 0;
}

static struct stored_program *program_create(const char *name, const char *text) {
    size_t length = strlen(text);
    struct stored_program *program = host_alloc(sizeof *program + length + 1);
    if (!program) return NULL;
    *program = (struct stored_program){.references = 1, .length = length};
    memcpy(program->name, name, strnlen(name, MAX_LABEL));
    memcpy(program->text, text, length + 1);
    return program;
}

struct stored_program *stored_program_retain(struct stored_program *program) {
    program->references++;
    return program;
}

void stored_program_release(struct stored_program *program) {
    if (program && !--program->references) free(program);
}

void session_restamp(struct session *session) {
    static atomic_ulong stamps;
    session->stamp = ++stamps;
}

static struct named *find_or_add(struct session *session, struct table *table, const char *name,
                                 struct error *err) {
    struct named *named = find(table, name);
    if (named || !charge_records(session, record_bytes(name), err)) return named;
    size_t length = strlen(name);
    session_restamp(session);
    named = host_zalloc(1, sizeof *named + length + 1);
    if (named && table_add(table, &named->entry, memcpy(named->name, name, length + 1), length)) return named;
    refund_records(session, record_bytes(name));
    free(named);
    return (void)error_no_memory(err), NULL;
}

static void remove_record(struct session *session, struct table *table, struct named *named) {
    table_remove(table, &named->entry);
    refund_records(session, record_bytes(named->name) + text_bytes(named->program));
}

static void take_out(struct session *session, struct table *table, struct named *named) {
    session_restamp(session);
    remove_record(session, table, named);
}

static void named_destroy(struct named *named) {
    tensor_release(named->tensor);
    stored_program_release(named->program);
    free(named);
}

static void drop(struct session *session, struct table *table, struct named *named) {
    take_out(session, table, named);
    named_destroy(named);
}

static void drop_if_unbound(struct session *session, struct table *table, struct named *named) {
    if (named && !named->tensor && !named->program) drop(session, table, named);
}

/* Of a table that the session no longer has, so it needs no lock. */
static void drop_all(struct session *session, struct table *table) {
    TABLE_FOREACH (entry, table) {
        remove_record(session, table, named_of(entry));
        named_destroy(named_of(entry));
    }
}

struct session *session_create(struct account *tenant, const char *name) {
    struct session *session = host_alloc(sizeof *session);
    struct account *account = session ? account_create(tenant, "session", tenant->limit) : NULL;
    if (!account) return free(session), NULL;
    *session = (struct session){.references = 1,
                                .version = 1,
                                .account = account,
                                {PTHREAD_MUTEX_INITIALIZER, session->name},
                                .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                .turn_lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(session->name, name, strnlen(name, MAX_SESSION_NAME));
    return session;
}

struct session *session_retain(struct session *session) {
    session->references++;
    return session;
}

void session_close(struct session *session) {
    pthread_rwlock_wrlock(&session->lock);
    struct table tensors = session->tensors, programs = session->programs;
    session->tensors = session->programs = (struct table){0};
    session->bytes = 0;
    session->deleted = true;
    session_restamp(session);
    pthread_rwlock_unlock(&session->lock);
    drop_all(session, &tensors);
    drop_all(session, &programs);
    job_list_close(&session->jobs);
}

void session_release(struct session *session) {
    if (!session || --session->references) return;
    session_close(session);
    account_release(session->account);
    free(session);
}

static void name_base_locked(const struct session *session, char name[MAX_SESSION_NAME + 1]) {
    if (session->base) memcpy(name, session->base->name, sizeof session->base->name);
}

struct session_summary session_summarise(struct session *session) {
    pthread_rwlock_rdlock(&session->lock);
    struct session_summary summary = {session->bytes, table_count(&session->tensors),
                                      table_count(&session->programs)};
    name_base_locked(session, summary.base);
    pthread_rwlock_unlock(&session->lock);
    return summary;
}

bool session_has_base(struct session *session) {
    pthread_rwlock_rdlock(&session->lock);
    bool has = session->base;
    pthread_rwlock_unlock(&session->lock);
    return has;
}

static struct session_settings settings_locked(const struct session *session) {
    return (struct session_settings){
        session->ttl, session->has_own_limit ? (double)session->account->limit : -1, session->in_doubles};
}

void session_configure(struct session *session, struct session_settings settings) {
    pthread_rwlock_wrlock(&session->lock);
    struct session_settings before = settings_locked(session);
    if (settings.ttl >= 0) session->ttl = settings.ttl;
    if (settings.memory_limit >= 0) session->account->limit = (size_t)settings.memory_limit;
    if (settings.in_doubles >= 0) session->in_doubles = settings.in_doubles;
    session->has_own_limit |= settings.memory_limit >= 0;
    struct session_settings after = settings_locked(session);
    session->version += after.ttl != before.ttl || after.memory_limit != before.memory_limit ||
                        after.in_doubles != before.in_doubles;
    pthread_rwlock_unlock(&session->lock);
}

const char *session_set_warning(struct session *session, const char *warning) {
    pthread_rwlock_wrlock(&session->lock);
    const char *earlier = atomic_exchange(&session->warning, warning);
    session->version += earlier != warning;
    pthread_rwlock_unlock(&session->lock);
    return earlier;
}

bool session_try_turn(struct session *session, struct backlog *ahead) {
    pthread_mutex_lock(&session->turn_lock);
    bool was_free = !session->turn_taken;
    session->turn_taken = true;
    *ahead = (struct backlog){session->waiting_count, session->waiting_count * session->seconds_per_turn};
    pthread_mutex_unlock(&session->turn_lock);
    return was_free;
}

void session_await_turn(struct session *session, struct turn *turn) {
    pthread_mutex_lock(&session->turn_lock);
    bool was_free = !session->turn_taken;
    session->turn_taken = true;
    if (!was_free) DL_APPEND(session->waiting, turn);
    turn->is_waiting = !was_free;
    session->waiting_count += !was_free;
    pthread_mutex_unlock(&session->turn_lock);
    if (was_free) turn->granted(turn);
}

static void leave_line_locked(struct session *session, struct turn *turn) {
    DL_DELETE(session->waiting, turn);
    turn->is_waiting = false;
    session->waiting_count--;
}

bool session_withdraw_turn(struct session *session, struct turn *turn) {
    pthread_mutex_lock(&session->turn_lock);
    bool was_waiting = turn->is_waiting;
    if (was_waiting) leave_line_locked(session, turn);
    pthread_mutex_unlock(&session->turn_lock);
    return was_waiting;
}

static void pass_turn_locked(struct session *session, struct turn *next) {
    double now = clock_now();
    if (session->turn_passed_at)
        session->seconds_per_turn = backlog_learn(session->seconds_per_turn, now - session->turn_passed_at);
    session->turn_passed_at = now;
    leave_line_locked(session, next);
}

void session_end_turn(struct session *session) {
    pthread_mutex_lock(&session->turn_lock);
    struct turn *next = session->waiting;
    if (next)
        pass_turn_locked(session, next);
    else
        session->turn_passed_at = session->seconds_per_turn = 0;
    session->turn_taken = next;
    pthread_mutex_unlock(&session->turn_lock);
    if (next) next->granted(next);
}

static bool still_exists(const struct session *session, struct error *err) {
    return !session->deleted || error_set(err, ERR_NOT_FOUND, DELETED_MEANWHILE, session->name);
}

/* A session and its bases, nearest first, all locked for reading. */
struct chain {
    struct session *sessions[MAX_CHAIN];
    int length;
};

/* Each lock holds the next link still, and links make no circle, so readers never wait for each other. */
static struct chain lock_chain(struct session *session) {
    struct chain chain = {0};
    do {
        pthread_rwlock_rdlock(&session->lock);
        chain.sessions[chain.length++] = session;
    } while ((session = session->base));
    return chain;
}

/* From the far end, since only a link keeps its base alive. */
static void unlock_chain(struct chain *chain) {
    while (chain->length) pthread_rwlock_unlock(&chain->sessions[--chain->length]->lock);
}

static struct binding bind_locked(const struct session *session, const char *name) {
    if (!name) return (struct binding){0};
    size_t length = strlen(name);
    unsigned hash = table_hash(name, length);
    for (const struct session *owner = session; owner; owner = owner->base) {
        const struct named *named = named_of(table_find_hashed(&owner->tensors, name, length, hash));
        if (named)
            return (struct binding){name, tensor_retain(named->tensor), owner != session,
                                    .was_reshaped = named->was_reshaped};
    }
    return (struct binding){name};
}

static struct stored_program *find_program_locked(const struct session *session, const char *name) {
    for (const struct session *owner = session; owner; owner = owner->base) {
        const struct named *named = find(&owner->programs, name);
        if (named) return named->program;
    }
    return NULL;
}

static bool is_current_locked(const struct session *session, const struct stored_program *program) {
    const struct stored_program *current = find_program_locked(session, program->name);
    return current == program || (current && !strcmp(current->text, program->text));
}

bool session_read_for(struct session *session, const struct stored_program *program, struct binding *bindings,
                      size_t count, struct error *err) {
    struct chain chain = lock_chain(session);
    bool ok = still_exists(session, err) && (!program || is_current_locked(session, program));
    for (size_t i = 0; i < count; i++)
        bindings[i] = ok ? bind_locked(session, bindings[i].name) : (struct binding){bindings[i].name};
    unlock_chain(&chain);
    return ok;
}

bool session_read(struct session *session, struct binding *bindings, size_t count, struct error *err) {
    return session_read_for(session, NULL, bindings, count, err);
}

struct chain_stamp session_stamp(struct session *session) {
    struct chain chain = lock_chain(session);
    struct chain_stamp stamp = {session->stamp};
    for (int i = 0; i < chain.length; i++) stamp.newest = GREATER(stamp.newest, chain.sessions[i]->stamp);
    unlock_chain(&chain);
    return stamp;
}

void session_visit_names(struct session *session, void (*visit)(void *, const char *), void *context) {
    struct chain chain = lock_chain(session);
    for (int i = 0; i < chain.length; i++)
        TABLE_FOREACH (entry, &chain.sessions[i]->tensors) visit(context, named_of(entry)->name);
    unlock_chain(&chain);
}

static struct binding *read_all_locked(struct session *session, struct arena *arena, size_t *count) {
    struct binding *bindings = arena_array(arena, table_count(&session->tensors), sizeof *bindings);
    bool ok = bindings;
    *count = 0;
    TABLE_FOREACH (entry, &session->tensors) {
        struct named *named = named_of(entry);
        const char *name = ok ? arena_string(arena, named->name, strlen(named->name)) : NULL;
        ok = name;
        if (ok)
            bindings[(*count)++] =
                (struct binding){name, tensor_retain(named->tensor), .is_weight = named->is_weight};
    }
    while (!ok && *count) tensor_release(bindings[--*count].tensor);
    return ok ? bindings : NULL;
}

struct binding *session_read_all(struct session *session, struct arena *arena, size_t *count) {
    pthread_rwlock_rdlock(&session->lock);
    struct binding *bindings = read_all_locked(session, arena, count);
    pthread_rwlock_unlock(&session->lock);
    return bindings;
}

static size_t read_programs_locked(struct session *session, struct stored_program **programs) {
    size_t count = 0;
    TABLE_FOREACH (entry, &session->programs)
        programs[count++] = stored_program_retain(named_of(entry)->program);
    return count;
}

bool session_snapshot(struct session *session, struct session_snapshot *snapshot, struct error *err) {
    pthread_rwlock_rdlock(&session->lock);
    *snapshot =
        (struct session_snapshot){session->version, settings_locked(session), session->warning != NULL};
    name_base_locked(session, snapshot->base);
    struct arena *arena = &snapshot->arena;
    bool ok = (snapshot->tensors = read_all_locked(session, arena, &snapshot->tensor_count)) &&
              (snapshot->programs =
                   arena_array(arena, table_count(&session->programs), sizeof(struct stored_program *)));
    if (ok) snapshot->program_count = read_programs_locked(session, snapshot->programs);
    ok = ok ? still_exists(session, err) : error_no_memory(err);
    pthread_rwlock_unlock(&session->lock);
    for (size_t i = 0; snapshot->tensors && i < snapshot->tensor_count; i++) {
        gate_begin_export(snapshot->tensors[i].tensor);
        gate_await_writing(snapshot->tensors[i].tensor);
    }
    return ok;
}

void session_snapshot_clear(struct session_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->tensor_count; i++) {
        gate_end_export(snapshot->tensors[i].tensor);
        tensor_release(snapshot->tensors[i].tensor);
    }
    for (size_t i = 0; i < snapshot->program_count; i++) stored_program_release(snapshot->programs[i]);
    arena_clear(&snapshot->arena);
}

static size_t bytes_of(const struct tensor *tensor) {
    return tensor ? tensor_type_bytes(&tensor->type) : 0;
}

/* All that can fail in a commit. It leaves names without tensors, which settle_names_locked binds or drops.
 */
static bool add_names_locked(struct session *session, const struct binding *bindings, size_t count,
                             size_t leaving, struct error *err) {
    for (size_t i = 0; i < count; i++)
        if (bindings[i].tensor && !find_or_add(session, &session->tensors, bindings[i].name, err))
            return false;
    return table_count(&session->tensors) - leaving <= MAX_SESSION_TENSORS ||
           error_set(err, ERR_TOO_LARGE, "the session would be past its limit of %d tensors",
                     MAX_SESSION_TENSORS);
}

static void settle_names_locked(struct session *session, struct binding *bindings, size_t count, bool binds) {
    for (size_t i = 0; i < count; i++) {
        struct named *named = find(&session->tensors, bindings[i].name);
        if (binds && named) {
            struct tensor *replaced = named->tensor;
            session->bytes += bytes_of(bindings[i].tensor) - bytes_of(replaced);
            named->tensor = bindings[i].tensor;
            named->was_reshaped |=
                replaced && named->tensor && !shape_equal(&replaced->type.shape, &named->tensor->type.shape);
            bindings[i].tensor = replaced;
            session->version++;
        }
        drop_if_unbound(session, &session->tensors, named);
    }
}

bool session_commit(struct session *session, struct binding *bindings, size_t count, struct error *err) {
    pthread_rwlock_wrlock(&session->lock);
    bool ok = still_exists(session, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = !bindings[i].tensor || !gate_is_writing(bindings[i].tensor) || gate_is_clear(bindings[i].tensor);
    ok = ok && add_names_locked(session, bindings, count, 0, err);
    settle_names_locked(session, bindings, count, ok);
    pthread_rwlock_unlock(&session->lock);
    return ok;
}

static void mention_lost_save(const struct chain *chain, struct hint *hint) {
    int lost = 0;
    while (lost < chain->length && !chain->sessions[lost]->warning) lost++;
    size_t length = strlen(hint->advice);
    if (lost < chain->length)
        snprintf(hint->advice + length, sizeof hint->advice - length, " (%s earlier save did not load)",
                 lost ? "a base's" : "the session's");
}

void session_offer_tensors(struct session *session, struct hint *hint) {
    struct chain chain = lock_chain(session);
    for (int i = 0; i < chain.length; i++) hint_offer_keys(hint, &chain.sessions[i]->tensors);
    mention_lost_save(&chain, hint);
    unlock_chain(&chain);
}

/* Exchanges `*program` for the one that it replaces, or NULL. */
static bool put_program_locked(struct session *session, struct stored_program **program, bool *existed,
                               struct error *err) {
    struct named *named = find_or_add(session, &session->programs, (*program)->name, err);
    bool ok = named && (table_count(&session->programs) <= MAX_SESSION_PROGRAMS ||
                        error_set(err, ERR_TOO_LARGE, "the session is at its limit of %d programs",
                                  MAX_SESSION_PROGRAMS));
    size_t before = named ? text_bytes(named->program) : 0, after = text_bytes(*program);
    ok = ok && (after <= before || charge_records(session, after - before, err));
    if (ok) {
        struct stored_program *replaced = named->program;
        if (after < before) refund_records(session, before - after);
        *existed = replaced;
        named->program = *program;
        *program = replaced;
        session_restamp(session);
        session->version++;
    }
    drop_if_unbound(session, &session->programs, named);
    return ok;
}

bool session_put_program(struct session *session, const char *name, const char *text, bool *existed,
                         struct error *err) {
    struct stored_program *copy = program_create(name, text);
    if (!copy) return error_no_memory(err);
    pthread_rwlock_wrlock(&session->lock);
    bool ok = still_exists(session, err) && put_program_locked(session, &copy, existed, err);
    pthread_rwlock_unlock(&session->lock);
    stored_program_release(copy);
    return ok;
}

static bool is_weight_of(const struct named *named, const char *model) {
    return named->is_weight && !strncmp(named->name, model, strlen(model)) &&
           named->name[strlen(model)] == '.';
}

static size_t count_weights_locked(const struct session *session, const char *model) {
    size_t count = 0;
    TABLE_FOREACH (entry, &session->tensors) count += is_weight_of(named_of(entry), model);
    return count;
}

/* Returns a list for destroy_retired, since freeing device memory is too slow for under the lock. */
static struct named *retire_weights_locked(struct session *session, const char *model) {
    struct named *retired = NULL;
    TABLE_FOREACH (entry, &session->tensors) {
        struct named *named = named_of(entry);
        if (!is_weight_of(named, model)) continue;
        session->bytes -= bytes_of(named->tensor);
        take_out(session, &session->tensors, named);
        LL_PREPEND2(retired, named, next_retired);
    }
    return retired;
}

static void destroy_retired(struct named *retired) {
    struct named *named, *next;
    LL_FOREACH_SAFE2(retired, named, next, next_retired) named_destroy(named);
}

static void mark_weights_locked(struct session *session, const struct model_parts *parts, bool is_weight) {
    for (size_t i = 0; i < parts->weight_count; i++)
        find(&session->tensors, parts->weights[i].name)->is_weight = is_weight;
}

static bool add_weights_locked(struct session *session, const struct model_parts *parts, struct error *err) {
    size_t leaving = count_weights_locked(session, parts->name);
    for (size_t i = 0; i < parts->weight_count; i++) {
        const struct named *named = find(&session->tensors, parts->weights[i].name);
        if (named && !named->is_weight)
            return error_set(
                err, ERR_CONFLICT,
                "the model needs the name '%s', which a tensor of yours has; delete that, or give "
                "the model another name",
                named->name);
        leaving -= named != NULL;
    }
    return add_names_locked(session, parts->weights, parts->weight_count, leaving, err);
}

bool session_put_model(struct session *session, const struct model_parts *parts, bool *existed,
                       struct error *err) {
    struct stored_program *copy = program_create(parts->name, parts->text);
    struct named *retired = NULL;
    if (!copy) return error_no_memory(err);
    pthread_rwlock_wrlock(&session->lock);
    bool ok = still_exists(session, err) && add_weights_locked(session, parts, err) &&
              put_program_locked(session, &copy, existed, err);
    settle_names_locked(session, parts->weights, parts->weight_count, ok);
    if (ok) {
        mark_weights_locked(session, parts, false); /* so that only the earlier model's others retire */
        retired = retire_weights_locked(session, parts->name);
        mark_weights_locked(session, parts, true);
    }
    pthread_rwlock_unlock(&session->lock);
    destroy_retired(retired);
    stored_program_release(copy);
    return ok;
}

bool session_mark_weight(struct session *session, const char *name) {
    pthread_rwlock_wrlock(&session->lock);
    struct named *named = find(&session->tensors, name);
    if (named) named->is_weight = true;
    pthread_rwlock_unlock(&session->lock);
    return named;
}

struct stored_program *session_read_program(struct session *session, const char *name, struct error *err) {
    struct chain chain = lock_chain(session);
    struct stored_program *program = find_program_locked(session, name);
    if (program) {
        stored_program_retain(program);
    } else {
        struct hint hint = {.wanted = name};
        for (int i = 0; i < chain.length; i++) hint_offer_keys(&hint, &chain.sessions[i]->programs);
        mention_lost_save(&chain, &hint);
        error_format(err, ERR_NOT_FOUND, "session '%s' has no program '%s'%s", session->name, name,
                     hint.advice);
    }
    unlock_chain(&chain);
    return program;
}

bool session_delete_program(struct session *session, const char *name, bool holds_turn, struct error *err) {
    pthread_rwlock_wrlock(&session->lock);
    struct named *named = find(&session->programs, name);
    bool owned = named, deletes = owned && (holds_turn || !count_weights_locked(session, name));
    struct named *retired = deletes && holds_turn ? retire_weights_locked(session, name) : NULL;
    if (deletes) drop(session, &session->programs, named);
    session->version += deletes;
    pthread_rwlock_unlock(&session->lock);
    destroy_retired(retired);
    if (owned) return deletes;
    struct stored_program *inherited = session_read_program(session, name, err);
    if (inherited) error_format(err, ERR_NOT_FOUND, ONLY_INHERITED, session->name, "program", name);
    stored_program_release(inherited);
    return false;
}

size_t session_read_programs(struct session *session, struct stored_program **programs) {
    pthread_rwlock_rdlock(&session->lock);
    size_t count = read_programs_locked(session, programs);
    pthread_rwlock_unlock(&session->lock);
    return count;
}
