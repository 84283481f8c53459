/* Tracing needs every extent, so each mask's count is guessed, and an extent that moves with the guess is
 * variable. */
#include "kernels/outline.h"

#include "kernels/trace/trace.h"

/* The whole mask first. The others suit programs that reshape or broadcast what a mask keeps. */
static const int64_t guesses[] = {INT64_MAX, 720720, 840, 60, 16, 12, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};

static bool begin(struct outline *outline, const struct trace *t, struct arena *arena, struct error *err) {
    outline->count = t->results.count;
    if (!(outline->results = arena_array(arena, (size_t)outline->count, sizeof *outline->results)))
        return error_no_memory(err);
    for (int i = 0; i < outline->count; i++) {
        const struct traced_result *result = &t->results.items[i];
        outline->results[i] = (struct outlined_result){result->name, result->type, result->store};
    }
    return true;
}

static void merge(struct outline *outline, const struct trace *t) {
    for (int i = 0; i < LESSER(outline->count, t->results.count); i++) {
        struct shape *known = &outline->results[i].type.shape, *seen = &t->results.items[i].type.shape;
        for (int axis = 0; axis < known->rank; axis++)
            if (known->rank != seen->rank || known->dim[axis] != seen->dim[axis]) known->dim[axis] = -1;
    }
}

static struct survey survey_for(int64_t guess, int trial) {
    enum { LARGEST_NUMBER = 1024 };
    return (struct survey){trial & 1, LESSER(guess, LARGEST_NUMBER), 1 + trial % 3};
}

/* `largest_mask` is in elements, or 0 without one, and is set even if the trace fails. */
static bool try_counts(struct outline *outline, const struct trace_request *request, struct arena *arena,
                       int64_t *largest_mask, bool *has_guessed, struct error *err) {
    struct arena scratch = {0};
    struct trace t;
    bool ok = trace_program(&t, request, NULL, &scratch, err);
    *largest_mask = 0;
    *has_guessed |= t.has_guessed;
    for (int i = 0; i < t.questions.count; i++)
        *largest_mask = GREATER(*largest_mask, node_count(t.questions.items[i].mask->mask));
    if (ok && outline->results)
        merge(outline, &t);
    else if (ok)
        ok = begin(outline, &t, arena, err);
    trace_clear(&t);
    arena_clear(&scratch);
    return ok;
}

static bool is_programs_fault(const struct error *err) {
    return err->code != ERR_OVERLOADED && err->code != ERR_INTERNAL;
}

bool outline_find(struct outline *outline, struct trace_request request, struct resolved_counts found,
                  struct arena *arena, struct error *err) {
    int64_t counts[MAX_QUESTIONS];
    struct error first = {0}, why;
    int64_t whole = INT64_MAX, largest_mask; /* a guess from `whole` up is the same as the first */
    *outline = (struct outline){0};
    request.resolved =
        (struct resolved_counts){counts, COUNT(counts), .are_guesses = true, .has_masks = true};
    struct survey survey;
    bool has_guessed = false;
    request.survey = &survey;
    for (int trial = found.count ? -1 : 0; (whole || has_guessed) && trial < (int)COUNT(guesses); trial++) {
        int64_t guess = guesses[GREATER(trial, 0)];
        if (trial > 0 && guess >= whole && !has_guessed) continue;
        survey = survey_for(guess, GREATER(trial, 0));
        for (int i = 0; i < MAX_QUESTIONS; i++)
            counts[i] = trial < 0 && i < found.count ? found.counts[i] : guess;
        if (!outline->results) outline->guess = guess, outline->survey = survey;
        bool traced = try_counts(outline, &request, arena, &largest_mask, &has_guessed, &why);
        if (!trial) whole = largest_mask;
        if (traced) continue;
        if (!is_programs_fault(&why)) return *err = why, false;
        if (!first.code) first = why;
    }
    if (outline->results) return true;
    *err = first;
    if (whole) error_prefix(err, "if masks keep all of their elements");
    return false;
}
