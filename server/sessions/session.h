/* A session binds names to tensors and to stored programs. Where it has no such name it sees that of its
 * base, and so on along a chain. Threads: any. */
#pragma once

#include "proto/names.h"
#include "server/sessions/job_list.h"
#include "server/sessions/tensor.h"

#include <pthread.h>
#include <sys/types.h>

enum { MAX_SESSION_TENSORS = 100000, MAX_SESSION_PROGRAMS = 1000, MAX_CHAIN = 4 };

#define DELETED_MEANWHILE "session '%s' was deleted meanwhile"
#define ONLY_INHERITED "session '%s' has no %s '%s' of its own to delete: that one is a base's"

/* Whoever changes a session's tensors holds its turn from before reading them until after the commit, so
 * such requests run as if one after another. Readers do not wait for it. */
struct turn {
    struct turn *prev, *next;
    void (*granted)(struct turn *);
    bool is_waiting;
};

/* A negative one is not set. */
struct session_settings {
    double ttl, memory_limit;
    int in_doubles; /* 1 if the default float is float64 */
};

/* What the store knows a file by. All zero for none. */
struct save_mark {
    uint64_t checksum;
    off_t bytes;
    ino_t inode;
    struct timespec modified;
};

struct session {
    struct table_entry entry;
    atomic_int references;
    char name[MAX_SESSION_NAME + 1];
    struct account *account;
    struct job_list jobs;
    _Atomic double ttl, last_used;
    atomic_bool in_doubles;
    _Atomic(const char *) warning; /* NULL, or that it stands in for a save which did not load */
    atomic_ulong version;          /* goes up with every change */
    unsigned long saved_version;   /* these three are the store's */
    struct save_mark saved_file;
    bool removed;

    /* The registry's lock guards these two. */
    int descendants[MAX_CHAIN - 1]; /* at each distance, from those whose base it is */
    bool retired;                   /* it is being deleted, and so cannot become a base */

    /* HTTP threads take this. Readers share it, so a long listing holds up none of them, and a writer goes
     * ahead of new readers, so it waits for one listing at most. Who holds it may take the base's for
     * reading, or the registry's. */
    pthread_rwlock_t lock;
    struct session *base; /* changes under both this lock and the registry's, and lives while it is a base */
    struct table tensors, programs;
    size_t bytes;
    unsigned long stamp; /* see session_stamp */
    bool has_own_limit;
    atomic_bool deleted;

    pthread_mutex_t turn_lock; /* for what follows */
    bool turn_taken;
    struct turn *waiting;
    int waiting_count;
    double turn_passed_at, seconds_per_turn; /* since the turn was last free */
};

struct binding {
    const char *name;
    struct tensor *tensor;
    bool inherited;    /* from a base */
    bool is_weight;    /* a model owns it; only the reading of all a session's tensors tells */
    bool was_reshaped; /* the name has had a tensor of another shape */
};

/* Its text never changes, so whoever retains it reads that without a lock. */
struct stored_program {
    atomic_int references;
    atomic_ulong json_ticket; /* of its parse */
    char name[MAX_LABEL + 1];
    size_t length;
    char text[]; /* its JSON */
};

struct session_summary {
    size_t bytes, tensors, programs; /* its own */
    char base[MAX_SESSION_NAME + 1]; /* or empty */
};

struct session *session_create(struct account *tenant, const char *name);
struct session *session_retain(struct session *session);
void session_release(struct session *session);

/* Drops everything at once. Running requests keep what they have read, and can no longer store. */
void session_close(struct session *session);

struct session_summary session_summarise(struct session *session);
bool session_has_base(struct session *session);

/* Applies the settings that are set. */
void session_configure(struct session *session, struct session_settings settings);

/* Returns the earlier one. The text must outlive the session. */
const char *session_set_warning(struct session *session, const char *warning);

/* All that is a session's own, at one moment. */
struct session_snapshot {
    unsigned long version;
    struct session_settings settings;
    bool has_warning;
    char base[MAX_SESSION_NAME + 1];  /* or empty */
    struct binding *tensors;          /* retained */
    struct stored_program **programs; /* retained */
    size_t tensor_count, program_count;
    struct arena arena;
};

/* Clear the snapshot whatever the result. It blocks while rows are being written in place. */
bool session_snapshot(struct session *session, struct session_snapshot *snapshot, struct error *err);
void session_snapshot_clear(struct session_snapshot *snapshot);

/* Takes the turn if it is free, and otherwise tells what waits for it. */
bool session_try_turn(struct session *session, struct backlog *ahead);

/* Calls turn->granted, perhaps at once and on any thread, when the turn has passed to it. */
void session_await_turn(struct session *session, struct turn *turn);
void session_end_turn(struct session *session);

/* True if it was still waiting, and so will never be granted. */
bool session_withdraw_turn(struct session *session, struct turn *turn);

/* Retains what each name is bound to, or NULL, all in one state of the chain. A NULL name is skipped. Fails
 * if the session has been deleted. Before their elements are read, see gate.h. */
bool session_read(struct session *session, struct binding *bindings, size_t count, struct error *err);

/* The same for the run of a stored program, unless that is NULL. If the program's name has come to mean
 * something else in that state, it retains nothing, and is false with no error. */
bool session_read_for(struct session *session, const struct stored_program *program, struct binding *bindings,
                      size_t count, struct error *err);

/* No other chain has the same, nor this one once a name has come or gone, or a program has changed. */
struct chain_stamp {
    unsigned long own, newest;
};
struct chain_stamp session_stamp(struct session *session);
void session_restamp(struct session *session); /* with its lock held for writing */

/* Shows `visit` each tensor's name along the chain, under the locks. */
void session_visit_names(struct session *session, void (*visit)(void *, const char *), void *context);

/* Retains every tensor of its own. The array and the names are the arena's; NULL if memory ran out. */
struct binding *session_read_all(struct session *session, struct arena *arena, size_t *count);

/* With the turn held: binds all the names, which differ, or none. Each binding's tensor is exchanged for the
 * one that it replaced, or NULL. Binding to NULL deletes. It is false with no error if a tensor that is about
 * to be overwritten has a reader. */
bool session_commit(struct session *session, struct binding *bindings, size_t count, struct error *err);

/* The advice also tells of a save that did not load, so offer these last. */
void session_offer_tensors(struct session *session, struct hint *hint);

bool session_put_program(struct session *session, const char *name, const char *text, bool *existed,
                         struct error *err);

/* A model is a program that owns the tensors which its import made. Their names begin with its own and a dot.
 * It owns one until that is deleted, whatever is stored over either of them. */
struct model_parts {
    const char *name, *text;
    struct binding *weights;
    size_t weight_count;
};

/* With the turn held: stores all the parts or none, and drops the earlier model's other weights. Tensors are
 * exchanged as by session_commit. A name that is taken by a tensor which is not a weight is an ERR_CONFLICT.
 */
bool session_put_model(struct session *session, const struct model_parts *parts, bool *existed,
                       struct error *err);

/* For restoring a save. False if there is no such tensor. */
bool session_mark_weight(struct session *session, const char *name);

/* Its weights go with it. If it has any and the turn is not held, this is false with no error. */
bool session_delete_program(struct session *session, const char *name, bool holds_turn, struct error *err);

/* Its own or a base's. Retained, or NULL with the error set. */
struct stored_program *session_read_program(struct session *session, const char *name, struct error *err);
struct stored_program *stored_program_retain(struct stored_program *program);
void stored_program_release(struct stored_program *program);

/* Retains all its own, oldest first, in an array of MAX_SESSION_PROGRAMS. Returns their number. */
size_t session_read_programs(struct session *session, struct stored_program **programs);
