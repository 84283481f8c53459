#include "kernels/engine.h"

#include "kernels/fitting.h"
#include "kernels/plan/cells.h"

#include <string.h>

#define QUICK_TO_PARSE (2 * KIB)
#define QUICK_TO_FIND (32 * KIB)
#define USUAL_OPERAND_KEY 24       /* bytes */
#define KERNEL_ALLOWANCE (8 * KIB) /* a plan keeps its kernels loaded, so they count against its cache */

void engine_init(struct engine *engine, struct backend *backend, size_t cache_bytes) {
    *engine = (struct engine){backend, .verifies = TENSORD_VERIFIES};
    cache_init(&engine->programs, cache_bytes / 4);
    cache_init(&engine->checkpoints, cache_bytes / 12);
    cache_init(&engine->plans, cache_bytes / 3 * 2);
}

void engine_clear(struct engine *engine) {
    cache_clear(&engine->plans);
    cache_clear(&engine->checkpoints);
    cache_clear(&engine->programs);
}

static void add_names(struct text *key, const struct name_list *list) {
    text_append(key, &list->count, sizeof list->count);
    for (int i = 0; i < list->count; i++) text_append(key, list->names[i], strlen(list->names[i]) + 1);
}

static void add_links(struct text *key, const struct program_source *source) {
    int counts[] = {source->callee_count, source->member_count};
    text_append(key, counts, sizeof counts);
    for (int i = 0; i < source->callee_count; i++) {
        const struct callee_source *callee = &source->callees[i];
        text_printf(key, "%s %d %d %d %zu ", callee->name, callee->default_outputs, callee->in_doubles,
                    callee->input_count, callee->length);
        text_append(key, callee->text, callee->length);
        add_names(key, &callee->outputs);
        for (int j = 0; j < callee->input_count; j++) {
            const struct declared_input *input = &callee->inputs[j];
            text_append(key, input->name, strlen(input->name) + 1);
            text_printf(key, "%d %d %d %s", input->is.dtype, input->is.is_ignored, input->is.has_shape,
                        SHAPE_TEXT(&input->is.shape));
        }
    }
    for (int i = 0; i < source->member_count; i++) {
        const struct member_source *member = &source->members[i];
        text_append(key, &member->scope, sizeof member->scope);
        text_append(key, member->name, strlen(member->name) + 1);
    }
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
        !(history_init(&known->origin.history, program_operand_count(&known->program), arena) ||
          error_no_memory(err))) {
        destroy_program(&known->cached);
        return NULL;
    }
    engine->programs_parsed++;
    known->origin.serial = ++engine->origins;
    known->cached = (struct cached){.key = *key,
                                    .bytes = sizeof *known + syntax_bytes(&known->program.syntax),
                                    .destroy = destroy_program};
    *key = (struct text){0};
    return cache_take(&engine->programs, &known->cached);
}

/* The ticket vouches for the text, which ends the key. The key's start must still be the same. */
static struct cached *recall_program(struct engine *engine, const struct program_source *source,
                                     const struct text *start) {
    struct cached *cached = source->ticket ? cache_recall(&engine->programs, *source->ticket) : NULL;
    if (!cached || (cached->key.length == start->length + source->length &&
                    !memcmp(cached->key.data, start->data, start->length)))
        return cached;
    cached_release(cached);
    return NULL;
}

static struct cached *find_program(struct engine *engine, const struct program_source *source,
                                   struct text *key, bool may_block, struct error *err) {
    text_append(key, source->text, LESSER(source->length, MAX_PROGRAM_TEXT + 1));
    if (key->failed) return (void)error_no_memory(err), NULL;
    struct cached *cached = cache_find(&engine->programs, key);
    if (!cached && (may_block || key->length <= QUICK_TO_PARSE))
        cached = parse_program(engine, source, key, err);
    if (cached && source->ticket) *source->ticket = cached->ticket;
    return cached;
}

struct known_program *engine_program(struct engine *engine, const struct program_source *source,
                                     bool may_block, struct error *err) {
    struct text key = {0};
    text_append(&key, &source->default_outputs, sizeof source->default_outputs);
    text_append(&key, &source->in_doubles, sizeof source->in_doubles);
    add_names(&key, &source->outputs);
    add_names(&key, &source->stores);
    add_links(&key, source);
    err->code = ERR_NONE;
    struct cached *cached = key.failed ? NULL : recall_program(engine, source, &key);
    if (!cached && (may_block || source->length <= QUICK_TO_FIND))
        cached = find_program(engine, source, &key, may_block, err);
    text_clear(&key);
    return cached ? CONTAINER_OF(cached, struct known_program, cached) : NULL;
}

static void add_number(struct text *key, const struct number *number) {
    text_append(key, &number->whole, sizeof number->whole);
    text_append(key, &number->real, sizeof number->real);
    text_append(key, &number->kind, sizeof number->kind);
}

static bool add_operand(struct text *key, const struct operand *operand, unsigned varying, bool pinned,
                        struct error *err) {
    bool untyped = operand->kind == OPERAND_INLINE && operand->type.dtype == DT_NONE;
    const struct shape *shape = &operand->type.shape;
    pinned = pinned && untyped && shape->rank && shape_count(shape) <= MOST_PINNED;
    enum number_kind kind = untyped ? operand->span->kind : operand->number ? operand->number->kind : 0;
    uint8_t head[] = {(uint8_t)operand->kind,
                      (uint8_t)operand->type.dtype,
                      (uint8_t)kind,
                      (uint8_t)shape->rank,
                      pinned,
                      (uint8_t)varying,
                      operand->is_own,
                      operand->stored_as != 0};
    text_append(key, head, sizeof head);
    if (operand->stored_as) text_append(key, &operand->stored_as, sizeof operand->stored_as);
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(varying >> axis & 1)) text_append(key, &shape->dim[axis], sizeof *shape->dim);
    if (operand->kind == OPERAND_WORD) text_append(key, operand->word, strlen(operand->word) + 1);
    if (!pinned) return true;
    struct number numbers[MOST_PINNED];
    int64_t count = shape_count(shape);
    if (!span_numbers(operand->span, numbers, count, err)) return false;
    text_append(key, &count, sizeof count);
    for (int i = 0; i < count; i++) add_number(key, &numbers[i]);
    return true;
}

/* All that a trace can depend on, but for scalars and varying lengths, which are left to its guards. So a new
 * learning rate finds the old plan. Without treatments, the program's history says what varies. */
static bool write_plan_key(struct text *key, const struct origin *known, const struct trace_request *request,
                           const struct treatment *treatments, struct error *err) {
    bool flags[] = {request->takes_patches, request->batches_stores, request->is_exact};
    key->length = 0;
    text_reserve(key, (size_t)known->history.count * USUAL_OPERAND_KEY);
    text_append(key, &known->serial, sizeof known->serial);
    text_append(key, flags, sizeof flags);
    text_append(key, &request->resolved.count, sizeof request->resolved.count);
    text_append(key, request->resolved.counts, (size_t)request->resolved.count * sizeof(int64_t));
    for (int i = 0; i < known->history.count; i++) {
        unsigned varying = treatments ? treatments[i].varying : history_varying(&known->history, request, i);
        if (!add_operand(key, &request->operands[i], varying, known->history.operands[i].pinned, err))
            return false;
    }
    return !key->failed || error_no_memory(err);
}

void fitted_plan_clear(struct fitted_plan *fitted) {
    if (fitted->ready) cached_release(&fitted->ready->cached);
    free(fitted->cells);
    *fitted = (struct fitted_plan){0};
}

/* Takes the plan. If it does not fit, it goes, and unless that is for an error, the key is extended by the
 * guard that failed and what was found there. So the plans of one key form a tree. */
static bool try_plan(struct cached *cached, const struct trace_request *request, struct text *key,
                     struct fitted_plan *fitted, struct error *err) {
    fitted->ready = CONTAINER_OF(cached, struct ready_plan, cached);
    const struct plan *plan = &fitted->ready->plan;
    int failed;
    if (!plan->cells.count) return true;
    if (((fitted->cells = host_alloc((size_t)plan->cells.count * sizeof *fitted->cells)) ||
         error_no_memory(err)) &&
        cells_evaluate(plan, request->operands, fitted->cells, &failed, err)) {
        if (failed < 0) return true;
        text_append(key, &failed, sizeof failed);
        add_number(key, &fitted->cells[plan->guards.items[failed]]);
        if (key->failed) (void)error_no_memory(err);
    }
    fitted_plan_clear(fitted);
    return false;
}

/* If there is none, it leaves the key of the place for one. */
static bool find_plan(struct engine *engine, const struct trace_request *request, struct text *key,
                      struct fitted_plan *fitted, struct error *err) {
    for (struct cached *cached; !err->code && (cached = cache_find(&engine->plans, key));)
        if (try_plan(cached, request, key, fitted, err)) return true;
    return false;
}

static void destroy_plan(struct cached *cached) {
    struct ready_plan *ready = CONTAINER_OF(cached, struct ready_plan, cached);
    if (ready->prepared) ready->backend->vtable->discard(ready->backend, ready->prepared);
    if (ready->next) cached_release(&ready->next->cached);
    plan_clear(&ready->plan);
    free(ready);
}

static struct origin *origin_of(struct known_program *program, const struct trace_request *request) {
    return request->checkpoint
               ? &CONTAINER_OF(request->checkpoint, struct known_checkpoint, checkpoint)->origin
               : &program->origin;
}

static void destroy_checkpoint(struct cached *cached) {
    struct known_checkpoint *known = CONTAINER_OF(cached, struct known_checkpoint, cached);
    arena_clear(&known->arena);
    free(known);
}

/* Takes the key. What has varied so far will vary from there on too. */
static struct cached *add_checkpoint(struct engine *engine, const struct known_program *program,
                                     const struct origin *before, const struct cut *cut, struct text *key) {
    struct known_checkpoint *known = host_zalloc(1, sizeof *known);
    int operands = program_operand_count(&program->program);
    if (!known) return NULL;
    if (!history_init(&known->origin.history, operands + cut->lasting, &known->arena))
        return free(known), NULL;
    for (int i = 0; i < operands; i++)
        known->origin.history.operands[i].varying = before->history.operands[i].varying;
    known->origin.serial = ++engine->origins;
    known->checkpoint = (struct checkpoint){key->data + key->length - cut->state_bytes, cut->lasting};
    known->cached = (struct cached){
        .key = *key, .bytes = sizeof *known + known->arena.bytes, .destroy = destroy_checkpoint};
    *key = (struct text){0};
    return cache_take(&engine->checkpoints, &known->cached);
}

static bool find_checkpoint(struct engine *engine, const struct known_program *program,
                            const struct origin *before, struct ready_plan *ready, struct error *err) {
    const struct cut *cut = &ready->plan.cut;
    struct text key = {0};
    if (!cut->state) return true;
    text_append(&key, &program->origin.serial, sizeof program->origin.serial);
    text_append(&key, cut->state, cut->state_bytes);
    struct cached *cached = key.failed ? NULL : cache_find(&engine->checkpoints, &key);
    if (!cached && !key.failed) cached = add_checkpoint(engine, program, before, cut, &key);
    text_clear(&key);
    ready->next = cached ? CONTAINER_OF(cached, struct known_checkpoint, cached) : NULL;
    return cached || error_no_memory(err);
}

/* It also writes the plan's key. */
static struct ready_plan *make_plan(struct engine *engine, struct known_program *program,
                                    const struct trace_request *request, struct text *key,
                                    struct error *err) {
    struct origin *known = origin_of(program, request);
    struct treatment *treatments = host_zalloc((size_t)known->history.count + 1, sizeof *treatments);
    struct ready_plan *ready = treatments ? host_zalloc(1, sizeof *ready) : NULL;
    if (!ready) return free(treatments), (void)error_no_memory(err), NULL;
    *ready = (struct ready_plan){{.references = 1, .destroy = destroy_plan}, .backend = engine->backend};
    for (int i = 0; i < known->history.count; i++)
        treatments[i].varying = (unsigned char)history_varying(&known->history, request, i);
    struct plan_options options = {&engine->backend->speed, engine->unfused, engine->verifies};
    bool ok = fitting_plan(&ready->plan, request, treatments, &known->history, &engine->backend->target,
                           &options, err) &&
              write_plan_key(key, known, request, treatments, err) &&
              find_checkpoint(engine, program, known, ready, err);
    free(treatments);
    ready->plan.is_stored = request->is_stored;
    ready->copies_much = ok && fitting_copies_much(&ready->plan);
    if (!ok) cached_release(&ready->cached);
    return ok ? ready : NULL;
}

bool engine_sketch(struct engine *engine, struct known_program *program, const struct trace_request *request,
                   struct fitted_plan *fitted, struct error *err) {
    struct text key = {0};
    struct ready_plan *ready = make_plan(engine, program, request, &key, err);
    bool ok = ready && try_plan(&ready->cached, request, &key, fitted, err);
    text_clear(&key);
    return ok;
}

/* Takes the plan. Fails with no error if another thread has just put a different one at its key. */
static bool add_plan(struct engine *engine, struct ready_plan *ready, const struct trace_request *request,
                     struct text *key, struct fitted_plan *fitted, struct error *err) {
    struct backend *backend = engine->backend;
    bool is_new = backend->vtable->prepare(backend, &ready->plan, &ready->prepared, err) &&
                  !find_plan(engine, request, key, fitted, err) && !err->code;
    if (!is_new) return cached_release(&ready->cached), fitted->ready;
    size_t bytes =
        sizeof *ready + ready->plan.arena.bytes + (size_t)ready->plan.steps.count * KERNEL_ALLOWANCE;
    ready->cached = (struct cached){.key = *key, .bytes = bytes, .destroy = destroy_plan};
    *key = (struct text){0};
    return try_plan(cache_take(&engine->plans, &ready->cached), request, key, fitted, err);
}

static bool look_up(struct engine *engine, struct known_program *known, const struct trace_request *request,
                    struct text *key, struct fitted_plan *fitted, struct error *err) {
    return write_plan_key(key, origin_of(known, request), request, NULL, err) &&
           find_plan(engine, request, key, fitted, err);
}

bool engine_plan(struct engine *engine, struct known_program *program, const struct trace_request *request,
                 bool may_block, struct fitted_plan *fitted, struct error *err) {
    struct text key = {0};
    err->code = ERR_NONE;
    if (look_up(engine, program, request, &key, fitted, err) && fitted->ready->plan.is_padded)
        history_note_padded(&origin_of(program, request)->history, request, fitted->ready->copies_much);
    if (may_block && !fitted->ready && !err->code && !request->is_exact)
        history_note_miss(&origin_of(program, request)->history, request->operands);
    while (may_block && !fitted->ready && !err->code &&
           !look_up(engine, program, request, &key, fitted, err)) {
        struct ready_plan *ready = err->code ? NULL : make_plan(engine, program, request, &key, err);
        if (ready) add_plan(engine, ready, request, &key, fitted, err);
    }
    text_clear(&key);
    return fitted->ready;
}
