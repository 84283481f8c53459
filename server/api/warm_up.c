#include "server/api/warm_up.h"

#include "server/api/stored_programs.h"

#include <stdio.h>

enum { MOST_WAITING = 1024 }; /* programs that were just stored; any more are left to their first callers */
enum { MOST_SKETCHES = 16 };

struct warm_up {
    struct workers *thread;
    struct task_owner stored, restored, sketched; /* they take turns */
};

struct warming {
    struct task task;
    struct service *service;
    struct tenant *tenant;
    struct session *session;  /* retained */
    char name[MAX_LABEL + 1]; /* empty for all of the session's programs */
};

static bool is_scalar(const struct declaration *declared) {
    return declared->dtype == DT_NONE && declared->has_shape && !declared->shape.rank;
}

/* As its callers' will most likely be. A scalar's kind is part of a plan's key, so both kinds get a turn. */
static bool guess_operands(struct execution *x, const struct span *scalar, bool *has_scalars) {
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        struct operand *operand = inputs_operand(x, input);
        if (!declaration_is_fixed(input->declared)) return false;
        if (operand && is_scalar(input->declared)) operand->span = scalar, *has_scalars = true;
        if (operand && !operand->span && operand->type.dtype == DT_NONE)
            operand->type.dtype = default_float_of(x->source.in_doubles);
    }
    return true;
}

static void plan_program(struct execution *x) {
    static const char *const scalars[] = {"1", "0.5"};
    bool has_scalars = true;
    inputs_let_go(x); /* only their types matter */
    for (size_t i = 0; has_scalars && i < COUNT(scalars) && !x->req->service->draining; i++) {
        struct span scalar;
        has_scalars = false;
        if (!span_scan(scalars[i], &scalar) || !guess_operands(x, &scalar, &has_scalars)) return;
        struct trace_request request = execution_trace_request(x);
        request.offer_names = NULL;
        struct fitted_plan fitted = {0};
        engine_plan(&x->req->service->engine, x->program, &request, true, &fitted, &x->req->err);
        fitted_plan_clear(&fitted);
    }
}

/* A request that came from no client, so that a stored program is read as its calls read it. */
static void warm(const struct warming *w, struct stored_program *program) {
    struct request req = {w->service, .tenant = w->tenant, .session = w->session,
                          .allowance = GREATER(w->service->tenants.config->host_memory_limit / 8, 1)};
    struct execution *x = stored_program_open(&req, program);
    if (x && stored_program_bind(x)) plan_program(x);
    request_release_state(&req);
    arena_clear(&req.arena);
}

static void run_warming(struct task *task) {
    struct warming *w = CONTAINER_OF(task, struct warming, task);
    struct stored_program *programs[MAX_SESSION_PROGRAMS];
    size_t count = *w->name ? !!(*programs = session_read_program(w->session, w->name, &(struct error){0}))
                            : session_read_programs(w->session, programs);
    for (size_t i = 0; i < count; i++) {
        if (!w->service->draining && (*w->name || !cache_is_half_full(&w->service->engine.plans)))
            warm(w, programs[i]);
        stored_program_release(programs[i]);
    }
    session_release(w->session);
    free(w);
}

static void enqueue(struct warming wanted, struct task_owner *owner) {
    struct warming *w = host_alloc(sizeof *w);
    if (!w) return;
    *w = wanted;
    w->task.run = run_warming;
    session_retain(w->session);
    workers_submit(w->service->warm_up->thread, owner, &w->task);
}

void warm_up_program(struct service *service, struct tenant *tenant, struct session *session,
                     const char *name) {
    struct warming wanted = {.service = service, tenant, session};
    if (!service->warm_up || service->warm_up->stored.queued >= MOST_WAITING) return;
    snprintf(wanted.name, sizeof wanted.name, "%s", name);
    enqueue(wanted, &service->warm_up->stored);
}

void warm_up_session(struct service *service, struct tenant *tenant, struct session *session) {
    if (session_summarise(session).programs) warm_up_program(service, tenant, session, "");
}

static void enqueue_session(struct session *session, void *context) {
    struct warming *wanted = context;
    wanted->session = session;
    if (session_summarise(session).programs) enqueue(*wanted, &wanted->service->warm_up->restored);
}

void warm_up_all(struct service *service) {
    for (struct tenant *tenant = service->tenants.first; tenant; tenant = tenant->next)
        registry_visit(&tenant->sessions, enqueue_session, &(struct warming){.service = service, tenant});
}

struct compiling {
    struct task task;
    struct service *service;
    struct ready_plan *sketch;
};

static void compile(struct task *task) {
    struct compiling *c = CONTAINER_OF(task, struct compiling, task);
    struct backend *backend = c->sketch->backend;
    if (!c->service->draining)
        backend->vtable->prepare(backend, &c->sketch->plan, &c->sketch->prepared, &(struct error){0});
    cached_release(&c->sketch->cached);
    free(c);
}

void warm_up_kernels(struct service *service, struct ready_plan *sketch) {
    struct warm_up *warm_up = service->warm_up;
    struct compiling *c = warm_up && warm_up->sketched.queued < MOST_SKETCHES ? host_alloc(sizeof *c) : NULL;
    if (!c) return;
    *c = (struct compiling){{.run = compile}, service, sketch};
    sketch->cached.references++;
    workers_submit(warm_up->thread, &warm_up->sketched, &c->task);
}

bool warm_up_start(struct service *service, struct error *err) {
    struct warm_up *warm_up = host_zalloc(1, sizeof *warm_up);
    if (warm_up && (warm_up->thread = workers_create(1))) return service->warm_up = warm_up, true;
    free(warm_up);
    return error_no_memory(err);
}

void warm_up_stop(struct service *service) {
    if (service->warm_up) workers_destroy(service->warm_up->thread);
    free(service->warm_up);
    service->warm_up = NULL;
}
