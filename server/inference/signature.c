/* Tracing needs concrete shapes, so a signature is found by trial. Whatever a request is free to choose is a
 * knob. First some setting of the knobs must trace; then they are turned, and any extent of an output that
 * moves is variable. Nothing is compiled or run. */
#include "server/inference/signature.h"

#include "kernels/trace/trace.h"
#include "server/inference/readiness.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_KNOBS = 256,
    MOST_GUESSES = 32,
    FIRST_GUESS = 8,
    FAR = 509 /* a factor that shows x[100:] to vary */
};

struct knob {
    enum { KNOB_LEADING = 1, KNOB_EXTENT = 2, KNOB_SCALAR = 4 } kind; /* a leading extent has both bits */
    int64_t *extent;
    struct port *port; /* these three are a scalar's */
    struct span span;
    char digits[32];
    bool turned;
};

struct search {
    struct execution *x;
    struct signature *signature;
    struct knob *knobs;
    size_t knob_count;
    int64_t extent, scalar; /* the setting that traces */
    int64_t mask_count;
    struct port *seen; /* the outputs of the last trial that traced */
    struct error why;  /* the last that did not */
};

static void set_scalar(struct knob *knob, int64_t whole, const char *fraction) {
    snprintf(knob->digits, sizeof knob->digits, "%" PRId64 "%s", whole, fraction);
    span_scan(knob->digits, &knob->span);
}

static void reset(struct search *s) {
    for (struct knob *knob = s->knobs; knob < s->knobs + s->knob_count; knob++)
        if (knob->extent)
            *knob->extent = s->extent;
        else
            set_scalar(knob, s->scalar, "");
}

static bool add_knob(struct search *s, struct knob knob) {
    if (s->knob_count < MOST_KNOBS) return s->knobs[s->knob_count++] = knob, true;
    return error_set(&s->x->req->err, ERR_TOO_LARGE,
                     "a model's metadata is limited to %d scalars and extents of -1", MOST_KNOBS - 1);
}

static bool add_input(struct search *s, const struct input *input, struct port *port) {
    const struct declaration *declared = input->declared;
    struct operand *operand = inputs_operand(s->x, input);
    bool is_scalar = declared->dtype == DT_NONE && !declared->shape.rank;
    *port = (struct port){
        input->name,
        {declared->dtype == DT_NONE ? default_float_of(s->x->source.in_doubles) : declared->dtype,
         declared->has_shape ? declared->shape : *SHAPE(-1)}};
    if (operand && !is_scalar) operand->type = port->type;
    if (!port->type.shape.rank) port->type.shape = *SHAPE(1); /* perf_analyzer refuses [] */
    if (!operand) return true;
    if (is_scalar) {
        operand->span = &s->knobs[s->knob_count].span;
        return add_knob(s, (struct knob){KNOB_SCALAR, .port = port});
    }
    struct shape *shape = &operand->type.shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dim[axis] < 0 &&
            !add_knob(s, (struct knob){KNOB_EXTENT | (axis ? 0 : KNOB_LEADING), &shape->dim[axis]}))
            return false;
    return true;
}

static bool note_outputs(struct search *s, const struct trace *t) {
    if (!s->seen && !(s->seen = request_array(s->x->req, (size_t)t->results.count, sizeof *s->seen)))
        return false;
    size_t count = 0;
    for (const struct traced_result *result = t->results.items; result < t->results.items + t->results.count;
         result++)
        if (result->node)
            s->seen[count++] =
                (struct port){execution_name_of(s->x, result->name, result->store), result->type};
    s->signature->output_count = count;
    return true;
}

/* Whether the program traces as the knobs stand. A failure that is not the setting's ends the search. */
static bool traces(struct search *s) {
    struct execution *x = s->x;
    struct error *err = &x->req->err;
    if (err->code || !request_goes_on(x->req)) return false;
    for (int i = 0; i < x->operand_count; i++)
        if (!shape_check(&x->operands[i].type.shape, &s->why)) return false;
    int64_t counts[MAX_QUESTIONS];
    for (size_t i = 0; i < COUNT(counts); i++) counts[i] = s->mask_count;
    struct trace_request request = execution_trace_request(x);
    request.resolved = (struct resolved_counts){counts, COUNT(counts), .has_masks = true};
    request.survey = &(struct survey){true, LESSER(s->mask_count, FAR), 1};
    struct arena arena = {0};
    struct trace t;
    bool traced = trace_program(&t, &request, NULL, &arena, &s->why), ok = traced && note_outputs(s, &t);
    if (!traced && error_table[s->why.code].status >= MHD_HTTP_INTERNAL_SERVER_ERROR) *err = s->why;
    trace_clear(&t);
    arena_clear(&arena);
    return ok;
}

/* A variable extent often has to match another operand's, as q's does in w @ q. */
static size_t guess_extents(const struct search *s, int64_t guesses[MOST_GUESSES]) {
    size_t count = 0;
    guesses[count++] = FIRST_GUESS;
    guesses[count++] = 1;
    for (const struct operand *operand = s->x->operands; operand < s->x->operands + s->x->operand_count;
         operand++)
        for (int axis = 0; axis < operand->type.shape.rank && count < MOST_GUESSES; axis++) {
            size_t i = 0;
            guesses[count] = operand->type.shape.dim[axis];
            while (guesses[i] != guesses[count]) i++;
            count += i == count && guesses[i] > 0 && guesses[i] <= MAX_ELEMENTS / FAR;
        }
    return count;
}

static bool find_setting(struct search *s) {
    int64_t guesses[MOST_GUESSES];
    size_t count = guess_extents(s, guesses);
    struct error *err = &s->x->req->err, first = {0};
    for (s->scalar = 1; s->scalar >= 0; s->scalar--)
        for (size_t i = 0; i < count; i++) {
            s->extent = guesses[i];
            reset(s);
            if (traces(s)) return true;
            if (err->code) return false;
            if (!first.code || s->why.code == ERR_UNKNOWN_NAME) first = s->why;
        }
    *err = first;
    if (first.code != ERR_UNKNOWN_NAME && model_check_ready(s->x, true))
        error_prefix(
            err,
            "the declared inputs do not tell the model's outputs; declare their dtypes and fixed extents");
    return false;
}

static void merge_seen(struct search *s) {
    for (size_t i = 0; i < s->signature->output_count; i++) {
        struct shape *known = &s->signature->outputs[i].type.shape, *seen = &s->seen[i].type.shape;
        for (int axis = 0; axis < known->rank; axis++)
            if (known->rank != seen->rank || known->dim[axis] != seen->dim[axis]) known->dim[axis] = -1;
    }
}

/* Tries the value in those of the knobs from `first` to `end` that are of that kind. */
static bool turn(struct search *s, struct knob *first, const struct knob *end, unsigned kind, int64_t value) {
    reset(s);
    for (struct knob *knob = first; knob < end; knob++)
        if (knob->kind & kind) knob->extent ? (void)(*knob->extent = value) : set_scalar(knob, value, "");
    if (!traces(s)) return false;
    for (struct knob *knob = first; knob < end; knob++) knob->turned |= (knob->kind & kind) != 0;
    merge_seen(s);
    return true;
}

static bool has_doubles(const struct search *s) {
    bool has = false;
    for (int i = 0; i < s->x->operand_count; i++) has |= s->x->operands[i].type.dtype == DT_F64;
    for (size_t i = 0; i < s->signature->output_count; i++)
        has |= s->signature->outputs[i].type.dtype == DT_F64;
    return has;
}

/* A scalar is real unless a fraction is refused, or changes an output's dtype. It is no wider than it
 * need be, since load generators fill it with random bits that float32 must then hold. */
static enum dtype scalar_dtype(struct search *s, struct knob *knob) {
    reset(s);
    set_scalar(knob, s->scalar, ".5");
    bool real = traces(s);
    for (size_t i = 0; real && i < s->signature->output_count; i++)
        real = s->seen[i].type.dtype == s->signature->outputs[i].type.dtype;
    return !real ? DT_I64 : has_doubles(s) ? DT_F64 : DT_F32;
}

static bool has_batch_axis(struct search *s) {
    const struct signature *signature = s->signature;
    int64_t batch = 3 * s->extent;
    bool has = turn(s, s->knobs, s->knobs + s->knob_count, KNOB_LEADING, batch) && signature->input_count;
    for (size_t i = 0; has && i < signature->input_count; i++)
        has = signature->inputs[i].type.shape.rank > 1 && signature->inputs[i].type.shape.dim[0] < 0;
    for (size_t i = 0; has && i < signature->output_count; i++)
        has = signature->outputs[i].type.shape.rank && signature->outputs[i].type.shape.dim[0] < 0 &&
              s->seen[i].type.shape.dim[0] == batch;
    return has;
}

/* An extent that would not turn may yet do so with another, so what it could have set is variable. */
static void doubt_multiples(struct search *s) {
    for (size_t i = 0; i < s->signature->output_count; i++) {
        struct shape *shape = &s->signature->outputs[i].type.shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dim[axis] % s->extent == 0) shape->dim[axis] = -1;
    }
}

static void turn_knobs(struct search *s) {
    struct knob *end = s->knobs + s->knob_count;
    const int64_t extents[] = {2 * s->extent, FAR * s->extent}, scalars[] = {!s->scalar, 2, FAR};
    s->signature->has_batch_axis = has_batch_axis(s);
    for (size_t i = 0; i < COUNT(extents); i++) turn(s, s->knobs, end, KNOB_EXTENT, extents[i]);
    for (struct knob *knob = s->knobs; knob < end; knob++) {
        for (size_t i = 0; i < (knob->extent ? COUNT(extents) : COUNT(scalars)); i++)
            turn(s, knob, knob + 1, knob->kind, knob->extent ? extents[i] : scalars[i]);
        if (!knob->extent) knob->port->type.dtype = scalar_dtype(s, knob);
        if (knob->extent && !knob->turned) doubt_multiples(s);
    }
}

bool signature_find(struct execution *x, struct signature *signature) {
    struct request *req = x->req;
    struct search s = {x, signature};
    *signature = (struct signature){0};
    if (!request_goes_on(req) || !stored_program_bind(x) ||
        !(s.knobs = request_array(req, MOST_KNOBS, sizeof *s.knobs)) ||
        !(signature->inputs = request_array(req, x->input_count, sizeof *signature->inputs)))
        return false;
    add_knob(&s, (struct knob){KNOB_EXTENT, &s.mask_count});
    for (; signature->input_count < x->input_count; signature->input_count++)
        if (!add_input(&s, &x->inputs[signature->input_count], &signature->inputs[signature->input_count]))
            return false;
    if (!find_setting(&s)) return false;
    signature->outputs = s.seen;
    s.seen = NULL;
    turn_knobs(&s);
    return !req->err.code;
}
