/* The engine turns program text into plans that a back end has prepared, and remembers both. Threads: any. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cache.h"
#include "kernels/history.h"

#define MAX_CACHE_BYTES (384 * MIB)

struct engine {
    struct backend *backend;
    struct cache programs, checkpoints, plans;
    atomic_ulong programs_parsed, origins;
    bool unfused, verifies; /* see plan_options */
};

/* Where a piece starts: at the top of a program, or at a checkpoint. */
struct origin {
    unsigned long serial;
    struct history history;
};

struct known_program {
    struct cached cached;
    struct program program;
    struct origin origin;
    atomic_int storing; /* for its users: the requests that are running it with a session's turn */
};

struct known_checkpoint {
    struct cached cached; /* its key ends with the state */
    struct checkpoint checkpoint;
    struct origin origin;
    struct arena arena;
};

struct ready_plan {
    struct cached cached;
    struct plan plan;
    struct backend *backend;
    void *prepared;
    struct known_checkpoint *next; /* retained, if it ends at one */
    bool copies_much;
    atomic_bool is_anticipated; /* for its users: what may take its place has been compiled */
};

/* The catalogue must be loaded. The back end outlives the engine and every plan. */
void engine_init(struct engine *engine, struct backend *backend, size_t cache_bytes);
void engine_clear(struct engine *engine);

/* A plan that a request passes the guards of. */
struct fitted_plan {
    struct ready_plan *ready; /* retained */
    struct number *cells;     /* as they are for the request; NULL if the plan has none */
};
void fitted_plan_clear(struct fitted_plan *fitted);

/* Returns it retained, to be given to cached_release. Unless `may_block`, this and engine_plan fail with
 * ERR_NONE rather than do what takes long. */
struct known_program *engine_program(struct engine *engine, const struct program_source *source,
                                     bool may_block, struct error *err);

/* `fitted` is empty before, and after a failure. */
bool engine_plan(struct engine *engine, struct known_program *program, const struct trace_request *request,
                 bool may_block, struct fitted_plan *fitted, struct error *err);

/* A plan that is only to be looked at: it is neither prepared nor cached. It blocks. */
bool engine_sketch(struct engine *engine, struct known_program *program, const struct trace_request *request,
                   struct fitted_plan *fitted, struct error *err);
