#include "kernels/engine.h"

#include "kernels/plan/build.h"
#include "kernels/trace/trace.h"

#include <string.h>

#define QUICK_PROGRAM_TEXT (2 * KIB)
#define KERNEL_ALLOWANCE                                                              \
    (8 * KIB) /* a plan keeps its kernels loaded, so they count against its cache too \
               */

void engine_init(struct engine *engine, struct backend *backend, size_t cache_bytes) {
    *engine = (struct engine){backend, .verifies = TENSORD_VERIFIES};
    cache_init(&engine->programs, cache_bytes / 3);
    cache_init(&engine->plans, cache_bytes / 3 * 2);
}

void engine_clear(struct engine *engine) {
    cache_clear(&engine->plans);
    cache_clear(&engine->programs);
}

static void add_names(struct text *key, const struct name_list *list) {
    text_append(key, &list->count, sizeof list->count);
    for (int i = 0; i < list->count; i++) text_append(key, list->names[i], strlen(list->names[i]) + 1);
}

static void destroy_program(struct cached *cached) {
    struct known_program *known = CONTAINER_OF(cached, struct known_program, cached);
    program_clear(&known->program);
    free(known);
}

static struct cached *parse_program(struct engine *engine, const struct program_source *source,
                                    struct text *key, struct error *err) {
    struct known_program *known = host_zalloc(1, sizeof *known);
    if (!known) return (void)error_no_memory(err), NULL;
    struct arena *arena = &known->program.syntax.arena;
    if (!program_parse(&known->program, source, err) ||
        !((known->pinned =
               arena_array(arena, (size_t)program_operand_count(&known->program), sizeof *known->pinned)) ||
          error_no_memory(err))) {
        destroy_program(&known->cached);
        return NULL;
    }
    known->serial = ++engine->programs_parsed;
    known->cached =
        (struct cached){.key = *key, .bytes = sizeof *known + arena->bytes, .destroy = destroy_program};
    *key = (struct text){0};
    return cache_take(&engine->programs, &known->cached);
}

struct known_program *engine_program(struct engine *engine, const struct program_source *source,
                                     bool may_block, struct error *err) {
    struct text key = {0};
    text_append(&key, &source->default_outputs, sizeof source->default_outputs);
    add_names(&key, &source->outputs);
    add_names(&key, &source->stores);
    text_append(&key, source->text, LESSER(source->length, MAX_PROGRAM_TEXT + 1));
    err->code = ERR_NONE;
    struct cached *cached = key.failed ? NULL : cache_find(&engine->programs, &key);
    if (key.failed)
        (void)error_no_memory(err);
    else if (!cached && (may_block || key.length <= QUICK_PROGRAM_TEXT))
        cached = parse_program(engine, source, &key, err);
    text_clear(&key);
    return cached ? CONTAINER_OF(cached, struct known_program, cached) : NULL;
}

static bool add_operand(struct text *key, const struct operand *operand, bool pinned, struct error *err) {
    bool untyped = operand->kind == OPERAND_INLINE && operand->type.dtype == DT_NONE;
    const struct shape *shape = &operand->type.shape;
    pinned = pinned && untyped && shape_count(shape) <= MOST_PINNED;
    uint8_t head[] = {(uint8_t)operand->kind, (uint8_t)operand->type.dtype,
                      untyped ? (uint8_t)operand->span->kind : 0, (uint8_t)shape->rank, pinned};
    text_append(key, head, sizeof head);
    text_append(key, shape->dim, (size_t)shape->rank * sizeof *shape->dim);
    if (operand->kind == OPERAND_WORD) text_append(key, operand->word, strlen(operand->word) + 1);
    if (!pinned) return true;
    struct number numbers[MOST_PINNED];
    if (!span_numbers(operand->span, numbers, shape_count(shape), err)) return false;
    for (int i = 0; i < shape_count(shape); i++) {
        text_append(key, &numbers[i].whole, sizeof numbers[i].whole);
        text_append(key, &numbers[i].real, sizeof numbers[i].real);
        text_append(key, &numbers[i].kind, sizeof numbers[i].kind);
    }
    return true;
}

/* All that a trace can depend on. Scalars that were only computed with are left out, so a new learning rate
 * finds the old plan. */
static bool write_plan_key(struct text *key, const struct known_program *known,
                           const struct trace_request *request, struct error *err) {
    key->length = 0;
    text_append(key, &known->serial, sizeof known->serial);
    text_append(key, &request->takes_patches, sizeof request->takes_patches);
    for (int i = 0; i < program_operand_count(&known->program); i++)
        if (!add_operand(key, &request->operands[i], known->pinned[i], err)) return false;
    text_append(key, request->resolved.counts, (size_t)request->resolved.count * sizeof(int64_t));
    return !key->failed || error_no_memory(err);
}

static void destroy_plan(struct cached *cached) {
    struct ready_plan *ready = CONTAINER_OF(cached, struct ready_plan, cached);
    if (ready->prepared) ready->backend->vtable->discard(ready->backend, ready->prepared);
    plan_clear(&ready->plan);
    free(ready);
}

struct planning {
    struct trace trace;
    struct plan *plan;
    struct plan_options options;
};

static void build_plan(void *context) {
    struct planning *planning = context;
    plan_build(planning->plan, &planning->trace, &planning->options);
}

static bool trace_and_plan(struct engine *engine, struct known_program *known,
                           const struct trace_request *request, struct plan *plan, struct error *err) {
    struct arena arena = {0};
    struct planning planning = {.plan = plan,
                                .options = {&engine->backend->speed, engine->unfused, engine->verifies}};
    bool ok = trace_program(&planning.trace, request, &engine->backend->target, &arena, err) &&
              attempt_run(&planning.trace.graph.attempt, build_plan, &planning);
    for (int i = 0; ok && i < program_operand_count(&known->program); i++)
        if (planning.trace.pinned[i].is_set) known->pinned[i] = true;
    bool was_charged = planning.trace.graph.attempt.charged;
    trace_clear(&planning.trace);
    arena_clear(&arena);
    /* Its maker goes on paying for a large plan, which the cache may not keep. */
    return ok && (!was_charged || request->meter->charge(request->meter, plan->arena.bytes, err));
}

struct ready_plan *engine_sketch(struct engine *engine, struct known_program *program,
                                 const struct trace_request *request, struct error *err) {
    struct ready_plan *ready = host_zalloc(1, sizeof *ready);
    if (!ready) return (void)error_no_memory(err), NULL;
    *ready = (struct ready_plan){{.references = 1, .destroy = destroy_plan}, .backend = engine->backend};
    if (trace_and_plan(engine, program, request, &ready->plan, err)) return ready;
    cached_release(&ready->cached);
    return NULL;
}

static struct cached *make_plan(struct engine *engine, struct known_program *known,
                                const struct trace_request *request, struct text *key, struct error *err) {
    struct backend *backend = engine->backend;
    struct ready_plan *ready = engine_sketch(engine, known, request, err);
    if (!ready) return NULL;
    if (!write_plan_key(key, known, request, err) ||
        !backend->vtable->prepare(backend, &ready->plan, &ready->prepared, err)) {
        cached_release(&ready->cached);
        return NULL;
    }
    size_t bytes =
        sizeof *ready + ready->plan.arena.bytes + (size_t)ready->plan.steps.count * KERNEL_ALLOWANCE;
    ready->cached = (struct cached){.key = *key, .bytes = bytes, .destroy = destroy_plan};
    *key = (struct text){0};
    return cache_take(&engine->plans, &ready->cached);
}

struct ready_plan *engine_plan(struct engine *engine, struct known_program *program,
                               const struct trace_request *request, bool may_block, struct error *err) {
    struct text key = {0};
    struct cached *cached = NULL;
    err->code = ERR_NONE;
    if (write_plan_key(&key, program, request, err) && !(cached = cache_find(&engine->plans, &key)) &&
        may_block)
        cached = make_plan(engine, program, request, &key, err);
    text_clear(&key);
    return cached ? CONTAINER_OF(cached, struct ready_plan, cached) : NULL;
}
