/* Copies between a padded tensor and the compact one at a place. Threads share out the padded elements of all
 * requests. */
#include "kernels/routines/places.h"
#include "kernels/cpu/steps.h"

#include <string.h>

/* Another stream may be reading the spare room that a write fills, as the padding of a shorter tensor. It
 * masks what it finds, so that race is harmless, and ThreadSanitizer is told not to watch it. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define UNWATCHED(...) \
    (AnnotateIgnoreWritesBegin(__FILE__, __LINE__), __VA_ARGS__, AnnotateIgnoreWritesEnd(__FILE__, __LINE__))
#else
#define UNWATCHED(...) (__VA_ARGS__)
#endif

enum { COPIED_PER_THREAD = 8 * ELEMENTS_PER_THREAD };

struct transfer {
    const struct cpu_context *cpu;
    const struct argument *padded, *place;
    const struct argument *origin; /* from which the place's address counts, or NULL */
    bool fetches;
    int64_t each; /* the padded elements of a request */
};

/* One request's two tensors. Their axes are merged as far as they go, and the innermost comes first. */
struct pair {
    char *padded, *compact;
    int64_t size;
    int rank;
    struct axis {
        int64_t capacity, extent, stride; /* the stride is the padded tensor's, in bytes */
    } axes[MAX_RANK + 1];
};

static char *of_request(const struct cpu_context *cpu, const struct argument *x, int64_t request) {
    return cpu_argument(cpu, x) + request * x->request_stride * (int64_t)dtype_size(x->type.dtype);
}

static struct pair pair_of(const struct transfer *t, int64_t request) {
    const struct shape *shape = &t->padded->type.shape;
    const int64_t *place = (const int64_t *)of_request(t->cpu, t->place, request);
    int64_t size = (int64_t)dtype_size(t->padded->type.dtype);
    struct pair pair = {of_request(t->cpu, t->padded, request),
                        t->origin ? of_request(t->cpu, t->origin, request) + place[PLACE_ADDRESS]
                                  : place_address(place),
                        size,
                        1,
                        {{1, 1, size}}};
    for (int64_t axis = shape->rank; axis--;) {
        struct axis own = {shape->dim[axis], place[PLACE_EXTENTS + axis],
                           t->padded->layout.stride[axis] * size},
                    *inner = &pair.axes[pair.rank - 1];
        if (inner->capacity == 1 && inner->extent == 1)
            *inner = own;
        else if (inner->extent == inner->capacity && own.stride == inner->capacity * inner->stride)
            *inner = (struct axis){own.capacity * inner->capacity, own.extent * inner->extent, inner->stride};
        else
            pair.axes[pair.rank++] = own;
    }
    return pair;
}

static void gather(char *to, const char *from, int64_t count, int64_t size, int64_t stride) {
    if (stride == size)
        memcpy(to, from, (size_t)(count * size));
    else
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from + i * stride, (size_t)size);
}

/* Moves at most so many padded elements from a position on, within one row, and returns how many. */
static int64_t move_row(const struct pair *pair, bool fetches, int64_t position, int64_t most) {
    const struct axis *row = pair->axes;
    int64_t column = position % row->capacity, count = LESSER(row->capacity - column, most);
    int64_t real = LESSER(GREATER(row->extent - column, 0), count), compact = 0, step = pair->size;
    char *padded = pair->padded;
    for (const struct axis *axis = row; axis < row + pair->rank; axis++) {
        int64_t index = position % axis->capacity;
        if (index >= axis->extent) real = 0;
        padded += index * axis->stride;
        compact += index * step;
        position /= axis->capacity;
        step *= axis->extent;
    }
    if (real && fetches) memcpy(padded, pair->compact + compact, (size_t)(real * pair->size));
    if (real && !fetches) UNWATCHED(gather(pair->compact + compact, padded, real, pair->size, row->stride));
    if (fetches) memset(padded + real * pair->size, 0, (size_t)((count - real) * pair->size));
    return count;
}

static bool move_elements(void *context, int64_t first, int64_t end) {
    const struct transfer *t = context;
    int64_t each = t->each;
    struct watch watch = {t->cpu->run};
    for (int64_t request = first / each; request * each < end; request++) {
        struct pair pair = pair_of(t, request);
        int64_t own_end = LESSER(end - request * each, each);
        for (int64_t at = GREATER(first - request * each, 0), moved; at < own_end; at += moved) {
            moved = move_row(&pair, t->fetches, at, own_end - at);
            if (!watch_allows(&watch, moved)) return false;
        }
    }
    return true;
}

static bool transfer(const struct step *step, struct transfer t) {
    t.each = argument_count(t.padded);
    return !t.each || pool_run(t.cpu->pool, run_requests(t.cpu->run, step) * t.each, COPIED_PER_THREAD,
                               move_elements, &t);
}

static bool run_fetch(const struct cpu_context *cpu, const struct step *step) {
    return transfer(step, (struct transfer){cpu, step->call.outputs, step->call.inputs, .fetches = true});
}

bool cpu_write_at_places(const struct cpu_context *cpu, const struct step *step, const struct argument *x,
                         const struct argument *place) {
    return transfer(step, (struct transfer){cpu, x, place});
}

static bool run_deposit(const struct cpu_context *cpu, const struct step *step) {
    const struct argument *in = step->call.inputs, *out = step->call.outputs;
    for (int64_t request = 0; request < run_requests(cpu->run, step); request++)
        memcpy(of_request(cpu, out, request), of_request(cpu, &in[DEPOSIT_THEN], request),
               argument_bytes(out));
    return cpu_write_at_places(cpu, step, &in[DEPOSIT_X], &in[DEPOSIT_PLACE]);
}

static bool run_append(const struct cpu_context *cpu, const struct step *step) {
    const struct argument *in = step->call.inputs;
    return transfer(step, (struct transfer){cpu, &in[DEPOSIT_X], &in[DEPOSIT_PLACE], step->call.outputs});
}

const struct cpu_routine cpu_fetch = {{"fetch"}, run_fetch};
const struct cpu_routine cpu_deposit = {{"deposit"}, run_deposit};
const struct cpu_routine cpu_append = {{"append"}, run_append};
