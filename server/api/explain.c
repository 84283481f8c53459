/* What a program would do, and what that costs. Its pieces are only planned or, for a profile, run with
 * nothing stored. */
#include "kernels/outline.h"
#include "kernels/plan/cost.h"
#include "kernels/plan/print.h"
#include "kernels/ties.h"
#include "server/api/handlers.h"
#include "server/api/stored_programs.h"

#include <math.h>
#include <string.h>

#define JSON_BYTES_PER_STEP (2 * KIB)
#define LONGEST_REPEATED_SECONDS 0.5
enum { MOST_TIMED = 1024 };

struct explanation {
    json_t *steps, *notes;
    size_t memory_bytes, carried_bytes;
    bool batches, failed;                 /* `failed` is for want of memory, and sticks */
    bool is_warm;                         /* the piece in hand has run once before */
    struct ready_plan *timed[MOST_TIMED]; /* retained; the rounds of a loop are listed once */
    int timed_count;
};

static void release_explanation(struct execution *x) {
    struct explanation *e = x->context;
    while (e->timed_count) cached_release(&e->timed[--e->timed_count]->cached);
    json_decref(e->steps);
    json_decref(e->notes);
}

static PRINTF_LIKE(3) void note(struct explanation *e, int line, const char *format, ...) {
    struct error words;
    va_list args;
    va_start(args, format);
    error_vformat(&words, ERR_NONE, format, args);
    va_end(args);
    json_t *text = line ? json_sprintf("line %d: %s", line, words.message) : json_string(words.message),
           *earlier;
    size_t i;
    json_array_foreach (e->notes, i, earlier)
        if (json_equal(earlier, text)) return json_decref(text);
    e->failed |= json_array_append_new(e->notes, text) != 0;
}

static json_t *lines_of(const struct step *step) {
    json_t *lines = json_array();
    for (int last = 0, next = INT32_MAX;; last = next, next = INT32_MAX) {
        for (int i = 0; i < step->source_count; i++)
            if (step->sources[i].line > last) next = LESSER(next, step->sources[i].line);
        if (next == INT32_MAX) return lines;
        if (json_array_append_new(lines, json_integer(next))) return json_decref(lines), NULL;
    }
}

static json_t *describe_step(const struct step *step, const double *seconds) {
    struct work work = step_work(step);
    struct text summary = {0};
    step_summarise(&summary, step);
    json_t *object =
        json_pack("{ss so ss so so}", "kind", step_kind(step), "lines", lines_of(step), "summary",
                  summary.failed ? NULL : summary.data, "bytes",
                  json_plain_number(work.bytes + work.shared_bytes), "flops", json_plain_number(work.flops));
    text_clear(&summary);
    /* To a tenth of a microsecond. */
    if (seconds && json_object_set_new(object, "ms", json_real(round(*seconds * 1e7) / 1e4)))
        return json_decref(object), NULL;
    return object;
}

/* Work that reads no input is the same in every run. */
static void note_shared_work(struct explanation *e, const struct plan *plan, double launch_seconds) {
    const struct step *dearest = NULL;
    for (const struct step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (!step->per_request && (!dearest || step->cost.fixed > dearest->cost.fixed)) dearest = step;
    if (plan->cost.each > 0 && dearest &&
        dearest->cost.fixed > GREATER(cost_seconds(plan->cost, 1) / 5, 5 * launch_seconds))
        note(e, dearest->sources[dearest->source_count - 1].line,
             "this %s reads no input, yet it is computed in each batch; compute it once, and store it",
             dearest->sources[dearest->source_count - 1].op);
}

/* Returns whether nothing keeps it from batching. */
static bool note_obstacles(struct execution *x, const struct plan *plan) {
    struct explanation *e = x->context;
    size_t before = json_array_size(e->notes);
    if (x->source.stores.count && !x->alone && plan->largest_batch == 1 && !plan->fills_device)
        note(
            e, 0,
            "it stores, so it takes turns in its session; to batch with other sessions, take large tensors from a "
            "base, and store only appends and small results");
    if (x->alone) note(e, 0, "it does not batch, since the request says \"batch\": false");
    if (x->req->service->config.max_batch == 1) note(e, 0, "it does not batch, since --max-batch is 1");
    bool was_cut = x->evaluation.request.resolved.has_masks; /* a remark has said so */
    if (before == json_array_size(e->notes) && !was_cut && plan->largest_batch == 1)
        note(e, 0, "it does not batch, since one request is enough work to fill the device");
    return before == json_array_size(e->notes) && !was_cut;
}

/* Those of an input that nothing is declared of may all vary, and so may those that have been seen to. */
static unsigned char *possible_axes(struct execution *x, const struct trace_request *request) {
    unsigned char *axes = request_array(x->req, (size_t)x->operand_count, 1);
    for (int i = 0; axes && i < x->operand_count; i++)
        axes[i] = (unsigned char)(x->operands[i].kind == OPERAND_INLINE
                                      ? ALL_AXES
                                      : history_varying(&x->program->origin.history, request, i));
    for (const struct input *input = x->inputs; axes && input < x->inputs + x->input_count; input++) {
        const struct operand *operand = inputs_operand(x, input);
        if (operand && input->declared && input->declared->has_shape && input->declared->shape.rank)
            axes[operand - x->operands] = (unsigned char)operand->may_vary;
    }
    return axes;
}

static bool note_ties(struct execution *x, const struct outline *outline) {
    struct trace_request request = execution_trace_request(x);
    request.survey = &outline->survey;
    struct ties *ties = request_array(x->req, (size_t)x->operand_count, sizeof *ties);
    const unsigned char *axes = ties ? possible_axes(x, &request) : NULL;
    if (!axes || !ties_find(ties, request, axes, outline->guess, &x->req->err)) return false;
    for (int i = 0; i < x->operand_count; i++) {
        const char *name = program_operand_name(&x->program->program, i);
        if (ties[i].value.is_set)
            note(
                x->context, ties[i].value.at.line,
                "the value of the input '%.60s' shapes the plan, so each new value is planned anew, and only "
                "requests with equal values batch",
                name);
        for (int axis = 0; axis < MAX_RANK; axis++) {
            const struct pin *tie = &ties[i].lengths[axis];
            if (tie->is_set && !tie->is_inherent)
                note(
                    x->context, tie->at.line,
                    "%s ties the plan to the length of '%.60s' along axis %d, so each new length is planned anew, "
                    "and only requests with equal lengths batch",
                    tie->op        ? tie->op
                    : tie->at.line ? "a subscript"
                                   : "the program",
                    name, axis);
        }
    }
    return true;
}

static void note_memory(struct execution *x) {
    struct explanation *e = x->context;
    for (const struct account *account = request_account(x->req); account; account = account->parent)
        if (e->memory_bytes > account->limit) {
            e->batches = false;
            return note(e, 0, "it cannot run, since it needs %zu bytes and the %s's memory limit is %zu",
                        e->memory_bytes, account->owner, (size_t)account->limit);
        }
}

static void note_copied_patches(struct execution *x, const struct plan *plan) {
    struct explanation *e = x->context;
    for (int i = 0; i < plan->patches.count; i++) {
        const struct patch *patch = &plan->patches.items[i];
        if (overwrite_keeps_name(x, patch)) continue;
        size_t bytes = tensor_type_bytes(&x->operands[patch->operand].type);
        e->carried_bytes += bytes;
        note(e, patch->line,
             "the stored tensor '%.60s' is copied whole, which is %zu bytes; rows change in place only in a "
             "tensor of the session's own that keeps its name",
             x->held[patch->operand].name, bytes);
    }
}

/* A plan that reads a tensor where it lies has its address in the batch's key, and cannot read past its room.
 */
static void note_tensors_in_place(struct execution *x, const struct plan *plan) {
    for (int i = 0; i < plan->operands.count; i++) {
        int index = plan->operands.items[i];
        if (index >= x->operand_count || x->operands[index].stored_as) continue;
        const struct operand *operand = &x->operands[index];
        if (operand->is_own)
            note(
                x->context, 0,
                "it batches only within its session, whose own tensor '%.60s' is too large to gather; keep that in a base",
                x->held[index].name);
        if (operand->room == tensor_type_bytes(&operand->type) &&
            history_varying(&x->program->origin.history, &x->evaluation.request, index))
            note(
                x->context, 0,
                "the stored tensor '%.60s' has no spare room, so each new length is planned anew; let it grow by concat",
                x->held[index].name);
    }
}

static bool add_piece(struct execution *x) {
    struct explanation *e = x->context;
    const struct plan *plan = &x->evaluation.piece->plan;
    if (!request_charge(x->req, (size_t)plan->steps.count * JSON_BYTES_PER_STEP)) return false;
    for (int i = 0; i < plan->steps.count; i++)
        e->failed |=
            json_array_append_new(e->steps, describe_step(&plan->steps.items[i],
                                                          x->step_seconds ? &x->step_seconds[i] : NULL)) != 0;
    for (int i = 0; i < plan->remarks.count; i++)
        note(e, plan->remarks.items[i].at.line, "%s", plan->remarks.items[i].text);
    note_tensors_in_place(x, plan);
    note_shared_work(e, plan, 1 / x->req->service->backend->speed.launches);
    if (evaluation_is_at_end(&x->evaluation)) note_copied_patches(x, plan);
    e->carried_bytes += stores_new_bytes(x);
    e->memory_bytes = GREATER(e->memory_bytes, e->carried_bytes + plan_region_start(plan, REGION_OPERAND, 1));
    if (evaluation_is_at_end(&x->evaluation)) e->batches = note_obstacles(x, plan);
    return true;
}

static json_t *describe_outputs(const struct execution *x, const struct outline *outline) {
    json_t *outputs = json_object();
    for (const struct outlined_result *result = outline->results; result < outline->results + outline->count;
         result++) {
        json_t *shape = json_array();
        bool ok = true;
        for (int axis = 0; axis < result->type.shape.rank; axis++)
            ok &= !json_array_append_new(shape, json_integer(result->type.shape.dim[axis]));
        json_t *type = json_pack("{ss so}", "dtype", dtype_name(result->type.dtype), "shape", shape);
        if (json_object_set_new(outputs, execution_name_of(x, result->name, result->store), type) || !ok)
            return json_decref(outputs), NULL;
    }
    return outputs;
}

static bool reply(struct execution *x, const struct outline *outline) {
    struct explanation *e = x->context;
    if (!execution_describe_results(x) || !note_ties(x, outline)) return true;
    note_memory(x);
    if (e->failed) return !error_no_memory(&x->req->err);
    return reply_take_json(x->req, MHD_HTTP_OK,
                           json_pack("{so sI sb sO sO}", "outputs", describe_outputs(x, outline),
                                     "memory_bytes", (json_int_t)e->memory_bytes, "batches", e->batches,
                                     "steps", e->steps, "notes", e->notes));
}

static bool find_outline(struct execution *x, struct outline *outline) {
    const struct trace_request *request = &x->evaluation.request;
    return outline_find(outline, *request, request->resolved, &x->req->arena, &x->req->err);
}

static bool sketch(struct request *req) {
    struct execution *x = req->state;
    struct evaluation *evaluation = &x->evaluation;
    struct outline outline;
    bool ok = find_outline(x, &outline);
    evaluation->request.survey = &outline.survey;
    while (ok && (ok = request_goes_on(req) && evaluation_sketch(evaluation, &req->err) && add_piece(x)) &&
           !evaluation_is_at_end(evaluation))
        ok = evaluation_assume(evaluation, outline.guess, &req->err);
    return !ok || reply(x, &outline);
}

static bool begin_sketch(struct request *req) {
    return request_then(req, sketch, true);
}

static bool has_timed(const struct explanation *e, const struct ready_plan *piece) {
    for (int i = 0; i < e->timed_count; i++)
        if (e->timed[i] == piece) return true;
    return false;
}

/* A first run pays for loading code and touching memory, so a short piece runs again. */
static bool take_times(struct request *req) {
    struct execution *x = req->state;
    struct explanation *e = x->context;
    struct outline outline;
    if (has_timed(e, x->evaluation.piece)) return execution_next_piece(req);
    e->is_warm = !e->is_warm && x->job.ended_at - x->job.started_at < LONGEST_REPEATED_SECONDS;
    if (e->is_warm) return execution_repeat_piece(req);
    if (!add_piece(x)) return true;
    if (e->timed_count == MOST_TIMED)
        return request_fail(req, ERR_TOO_LARGE, "a profile is past its limit of %d different pieces",
                            MOST_TIMED);
    e->timed[e->timed_count++] = x->evaluation.piece;
    x->evaluation.piece->cached.references++;
    if (!evaluation_is_at_end(&x->evaluation)) return execution_next_piece(req);
    return !find_outline(x, &outline) || reply(x, &outline);
}

static bool end_timed_piece(struct request *req) {
    return request_then(req, take_times, true);
}

static bool read_profile_flag(struct request *req, bool *profile) {
    const char *word = req->query[QUERY_PROFILE];
    *profile = word && (!*word || !strcasecmp(word, "true") || !strcmp(word, "1"));
    return !word || *profile || !strcasecmp(word, "false") || !strcmp(word, "0") ||
           error_set(&req->err, ERR_INVALID_REQUEST, "profile must be true or false, not '%.40s'", word);
}

static bool make_explanation(struct execution *x) {
    static const struct rehearsal sketched = {.begin = begin_sketch, .release = release_explanation},
                                  profiled = {.end_piece = end_timed_piece, release_explanation};
    struct explanation *e = x->context = request_array(x->req, 1, sizeof *e);
    bool profile;
    if (!e || !read_profile_flag(x->req, &profile)) return false;
    x->rehearsal = profile ? &profiled : &sketched;
    return ((e->steps = json_array()) && (e->notes = json_array())) || error_no_memory(&x->req->err);
}

static bool decode_program(struct request *req) {
    struct execution *x = execution_create(req);
    return !x || !make_explanation(x) || !call_decode_program(x) || execution_start(req);
}

bool explain_program(struct request *req) {
    return request_then(req, decode_program, true);
}

static bool decode_stored_program(struct request *req) {
    struct execution *x = stored_program_find(req);
    return !x || !make_explanation(x) || !stored_program_decode_call(x) || execution_start(req);
}

bool explain_stored_program(struct request *req) {
    return request_then(req, decode_stored_program, true);
}
