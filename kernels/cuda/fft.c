/* A plan holds its kernels and tables, but no workspace, so every stream can use it at once. */
#include "kernels/cuda/fft.h"

#include "kernels/cuda/loader.h"
#include "proto/host.h"

#include <cufftXt.h>
#include <utlist.h>

#define CUFFT_FILE "libcufft.so.12"
#define MOST_CACHED_BYTES (512 * MIB)
#define MOST_RECORDED_BYTES (128 * MIB)
#define PLAN_BYTES (256 * KIB)

enum { LARGEST_CUFFT_RADIX = 127, CHIRP_ELEMENTS = 5 /* for each point of a length with a larger factor */ };

#define CUFFT_FUNCTIONS(X) \
    X(Create) X(Destroy) X(SetAutoAllocation) X(MakePlanMany64) X(SetStream) X(SetWorkArea) X(XtExec)

struct cufft_library {
#define AS_CUFFT_POINTER(name) __typeof__(cufft##name) *(name);
    CUFFT_FUNCTIONS(AS_CUFFT_POINTER)
};

struct fft_plan {
    struct cached cached;
    const struct cufft_library *library;
    cufftHandle handle;
    size_t workspace;
    bool is_recorded;
    struct fft_plan *next; /* that is */
};

void fft_init(struct fft *fft) {
    pthread_mutex_init(&fft->lock, NULL);
    cache_init(&fft->plans, MOST_CACHED_BYTES);
}

void fft_close(struct fft *fft) {
    struct fft_plan *plan, *next;
    LL_FOREACH_SAFE (fft->recorded, plan, next) cached_release(&plan->cached);
    cache_clear(&fft->plans);
    free(fft->library);
}

static struct cufft_library *open_library(void) {
#define AS_CUFFT_SYMBOL(name) LOADER_SYMBOL(struct cufft_library, name, cufft##name),
    static const struct loader_symbol symbols[] = {CUFFT_FUNCTIONS(AS_CUFFT_SYMBOL){0}};
    struct cufft_library *library = malloc(sizeof *library);
    if (library && loader_fill(library, CUFFT_FILE, symbols)) return library;
    free(library);
    return NULL;
}

const char *fft_missing(struct fft *fft) {
    pthread_mutex_lock(&fft->lock);
    if (!fft->was_tried) fft->library = open_library();
    fft->was_tried = true;
    pthread_mutex_unlock(&fft->lock);
    return fft->library ? NULL : "cuFFT: " CUFFT_FILE " did not load";
}

static bool cufft_ok(cufftResult result, const char *what, struct error *err) {
    if (result == CUFFT_ALLOC_FAILED)
        return error_set(err, ERR_OUT_OF_MEMORY, "the device has no room to %s", what);
    if (result == CUFFT_INVALID_SIZE)
        return error_set(err, ERR_TOO_LARGE, "cuFFT cannot %s of this size", what);
    return !result || error_set(err, ERR_INTERNAL, "the device failed to %s: cuFFT's error %d", what, result);
}

/* About what it keeps on the device. */
static size_t plan_bytes(const struct fft_problem *problem) {
    size_t bytes = PLAN_BYTES;
    for (int axis = 0; axis < problem->rank; axis++)
        if (!fourier_is_smooth(problem->lengths[axis], LARGEST_CUFFT_RADIX))
            bytes += CHIRP_ELEMENTS * (size_t)problem->lengths[axis] *
                     (problem->doubles ? sizeof(cufftDoubleComplex) : sizeof(cufftComplex));
    return bytes;
}

bool fft_is_modest(const struct fft_problem *problem) {
    return plan_bytes(problem) <= MOST_CACHED_BYTES / 3;
}

static cufftType type_of(const struct fft_problem *problem) {
    if (problem->kind == FOURIER_FROM_REAL) return problem->doubles ? CUFFT_D2Z : CUFFT_R2C;
    if (problem->kind == FOURIER_TO_REAL) return problem->doubles ? CUFFT_Z2D : CUFFT_C2R;
    return problem->doubles ? CUFFT_Z2Z : CUFFT_C2C;
}

static cufftResult make(struct fft_plan *plan, const struct fft_problem *problem) {
    const struct cufft_library *library = plan->library;
    long long lengths[] = {problem->lengths[0], problem->lengths[1], problem->lengths[2]};
    cufftResult result = library->Create(&plan->handle);
    if (result) return result;
    result = library->SetAutoAllocation(plan->handle, false);
    if (!result)
        result = library->MakePlanMany64(plan->handle, (int)problem->rank, lengths, NULL, 1, 0, NULL, 1, 0,
                                         type_of(problem), problem->count, &plan->workspace);
    if (result) library->Destroy(plan->handle);
    return result;
}

/* The driver lets kernels that are in flight end before it frees their code and tables. */
static void destroy_plan(struct cached *cached) {
    struct fft_plan *plan = CONTAINER_OF(cached, struct fft_plan, cached);
    plan->library->Destroy(plan->handle);
    free(plan);
}

/* These two return it retained, or NULL. */

static struct fft_plan *find(struct fft *fft, const struct fft_problem *problem) {
    struct cached *known = cache_find(&fft->plans, &(struct text){(char *)problem, sizeof *problem});
    return known ? CONTAINER_OF(known, struct fft_plan, cached) : NULL;
}

static struct fft_plan *find_or_make(struct fft *fft, const struct fft_problem *problem, struct error *err) {
    struct fft_plan *plan = find(fft, problem);
    if (plan) return plan;
    const char *missing = fft_missing(fft);
    if (missing)
        return (void)error_set(err, ERR_UNSUPPORTED, "Fourier transforms on a GPU need %s", missing), NULL;
    if (!(plan = host_alloc(sizeof *plan))) return (void)error_no_memory(err), NULL;
    *plan = (struct fft_plan){{.references = 1, .bytes = plan_bytes(problem), destroy_plan}, fft->library};
    if (!cufft_ok(make(plan, problem), "plan a transform", err)) return free(plan), NULL;
    text_append(&plan->cached.key, problem, sizeof *problem);
    if (plan->cached.key.failed) return cached_release(&plan->cached), (void)error_no_memory(err), NULL;
    return CONTAINER_OF(cache_take(&fft->plans, &plan->cached), struct fft_plan, cached);
}

static int64_t release_for_workspace(struct fft_plan *plan) {
    int64_t workspace = plan ? (int64_t)plan->workspace : -1;
    if (plan) cached_release(&plan->cached);
    return workspace;
}

int64_t fft_plan(struct fft *fft, const struct fft_problem *problem, struct error *err) {
    return release_for_workspace(find_or_make(fft, problem, err));
}

int64_t fft_planned(struct fft *fft, const struct fft_problem *problem) {
    return release_for_workspace(find(fft, problem));
}

/* A graph holds the addresses of a plan's tables. Returns the plan retained, or NULL if it cannot be kept. */
static struct fft_plan *find_for_good(struct fft *fft, const struct fft_problem *problem, struct error *err) {
    struct fft_plan *plan = find(fft, problem);
    if (plan && !plan->is_recorded && fft->recorded_bytes + plan->cached.bytes <= MOST_RECORDED_BYTES) {
        plan->is_recorded = true;
        plan->cached.references++;
        fft->recorded_bytes += plan->cached.bytes;
        LL_PREPEND(fft->recorded, plan);
    }
    if (plan && plan->is_recorded) return plan;
    if (plan) cached_release(&plan->cached);
    return (void)error_set(err, ERR_UNSUPPORTED, "this transform cannot be part of a graph"), NULL;
}

/* A plan that the cache has forgotten is made again, to the same effect. */
bool fft_launch(struct fft *fft, const struct fft_problem *problem, struct fft_addresses at, CUstream stream,
                struct error *err) {
    CUstreamCaptureStatus recording;
    if (!driver_ok(cuStreamIsCapturing(stream, &recording), "launch a transform", err)) return false;
    struct fft_plan *plan = (recording ? find_for_good : find_or_make)(fft, problem, err);
    if (!plan) return false;
    bool is_inverse = fourier_is_inverse((enum fourier_kind)problem->kind);
    /* There is less only if the device had no room for the plan when the workspace was sized. */
    cufftResult result =
        plan->workspace > at.room ? CUFFT_ALLOC_FAILED : plan->library->SetStream(plan->handle, stream);
    if (!result) result = plan->library->SetWorkArea(plan->handle, at.workspace);
    if (!result)
        result =
            plan->library->XtExec(plan->handle, at.in, at.out, is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
    cached_release(&plan->cached);
    return cufft_ok(result, "launch a transform", err);
}
