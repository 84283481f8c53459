/* A row, or a band of neighbouring columns, to a thread. */
#include "kernels/cpu/steps.h"
#include "kernels/cpu/sums.h"

struct scanning {
    const struct run *run;
    enum dtype dtype;
    bool multiplies;
    const void *in;
    void *out;
    const int64_t *segments;
    int64_t outer, extent, inner; /* of one request */
    int64_t band, bands;
};

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse) */
#define DEFINE_SCAN(name, combine, start, Sum, Element, widen, narrow, Result)                              \
    static void name(const struct scanning *s, int64_t first, int64_t width, const int64_t *segments,       \
                     struct watch *watch) {                                                                 \
        const Element *in = (const Element *)s->in + first;                                                 \
        Result *out = (Result *)s->out + first;                                                             \
        int64_t extent = s->extent, inner = s->inner;                                                       \
        Sum sum = start, sums[BAND];                                                                        \
        if (inner == 1) {                                                                                   \
            WATCHED_FOR (i, extent, watch) {                                                                \
                if (segments && i && segments[i] != segments[i - 1]) sum = start;                           \
                out[i] = (Result)narrow(sum combine(Sum) widen(in[i]));                                     \
            }                                                                                               \
            return;                                                                                         \
        }                                                                                                   \
        for (int64_t i = 0; i < width; i++) sums[i] = sum;                                                  \
        for (int64_t row = 0; row < extent && watch_allows(watch, width); row++, in += inner, out += inner) \
            for (int64_t i = 0; i < width; i++) out[i] = (Result)narrow(sums[i] combine(Sum) widen(in[i])); \
    }
/* Products soon reach infinity, on which long double is very slow. */
#define PRODUCT_FOR(Sum) __typeof__(_Generic((Sum)0, long double : 0.0, default : (Sum)0))
#define DEFINE_SCANS(id, Element, Sum, ...)                        \
    DEFINE_SCAN(sums_##id, +=, -(Sum)0, Sum, Element, __VA_ARGS__) \
    DEFINE_SCAN(products_##id, *=, 1, PRODUCT_FOR(Sum), Element, __VA_ARGS__)
SUMMED_DTYPES(DEFINE_SCANS)
/* NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse) */

#define AS_SCANS(id, ...) [DT_##id] = {sums_##id, products_##id},
static void (*const scans[DT_COUNT][2])(const struct scanning *, int64_t, int64_t, const int64_t *,
                                        struct watch *) = {SUMMED_DTYPES(AS_SCANS)};

static bool scan_bands(void *context, int64_t first, int64_t end) {
    const struct scanning *s = context;
    struct watch watch = {s->run};
    for (int64_t plane = first / s->bands, column = first % s->bands * s->band; !watch.overdue && first < end;
         first++) {
        scans[s->dtype][s->multiplies](
            s, plane * s->extent * s->inner + column, LESSER(s->band, s->inner - column),
            s->segments ? s->segments + plane / s->outer * s->extent : NULL, &watch);
        column += s->band;
        if (column >= s->inner) column = 0, plane++;
    }
    return !watch.overdue;
}

static bool run_scan(const struct cpu_context *cpu, const struct step *step) {
    enum { NARROWEST_BAND = 32 }; /* so that threads share few cache lines */
    const struct argument *x = &step->call.inputs[0];
    const int64_t *dim = x->type.shape.dim;
    int64_t planes = dim[0] * run_requests(cpu->run, step),
            threads_each = CEIL_DIV(pool_threads(cpu->pool), planes);
    int64_t band = LESSER(ROUND_UP(CEIL_DIV(dim[2], threads_each), NARROWEST_BAND), BAND);
    struct scanning s = {cpu->run,
                         x->type.dtype,
                         step->call.settings->dim[0],
                         cpu_argument(cpu, x),
                         cpu_argument(cpu, step->call.outputs),
                         (const int64_t *)cpu_argument(cpu, &step->call.inputs[1]),
                         dim[0],
                         dim[1],
                         dim[2],
                         band,
                         CEIL_DIV(dim[2], band)};
    return pool_run(cpu->pool, planes * s.bands,
                    CEIL_DIV(ELEMENTS_PER_THREAD, s.extent * LESSER(band, s.inner)), scan_bands, &s);
}

const struct cpu_routine cpu_scan = {{"scan"}, run_scan};
