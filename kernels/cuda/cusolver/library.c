#include "kernels/cuda/cusolver/library.h"

#include "kernels/cuda/loader.h"
#include "proto/host.h"

#include <utlist.h>

#define SYMBOL(field, function) LOADER_SYMBOL(struct solver_library, field, function),
#define IN_FOUR_DTYPES(prefix, real, complex)   \
    SYMBOL(typed[DT_F32].real, prefix##S##real) \
    SYMBOL(typed[DT_F64].real, prefix##D##real) \
    SYMBOL(typed[DT_C64].real, prefix##C##complex) SYMBOL(typed[DT_C128].real, prefix##Z##complex)
#define AS_CUSOLVER_SYMBOL(name) SYMBOL(name, cusolverDn##name)
#define AS_CUBLAS_SYMBOL(name) SYMBOL(name, cublas##name)
#define AS_CUSOLVER_SYMBOLS(real, complex) IN_FOUR_DTYPES(cusolverDn, real, complex)
#define AS_CUBLAS_SYMBOLS(name) IN_FOUR_DTYPES(cublas, name, name)

static const struct loader_symbol cusolver_symbols[] = {CUSOLVER_FUNCTIONS(AS_CUSOLVER_SYMBOL)
                                                            TYPED_CUSOLVER_FUNCTIONS(AS_CUSOLVER_SYMBOLS){0}};
static const struct loader_symbol cublas_symbols[] = {CUBLAS_FUNCTIONS(AS_CUBLAS_SYMBOL)
                                                          TYPED_CUBLAS_FUNCTIONS(AS_CUBLAS_SYMBOLS){0}};

static void destroy_handles(struct solver_handles *handles) {
    if (!handles) return;
    const struct solver_library *library = handles->library;
    if (handles->svd_settings) library->DestroyGesvdjInfo(handles->svd_settings);
    if (handles->eigh_settings) library->DestroySyevjInfo(handles->eigh_settings);
    if (handles->parameters) library->DestroyParams(handles->parameters);
    if (handles->blas) library->Destroy_v2(handles->blas);
    if (handles->solver) library->Destroy(handles->solver);
    free(handles);
}

static struct solver_handles *create_handles(const struct solver_library *library) {
    struct solver_handles *handles = host_zalloc(1, sizeof *handles);
    if (!handles) return NULL;
    handles->library = library;
    if (!library->Create(&handles->solver) && !library->Create_v2(&handles->blas) &&
        !library->CreateParams(&handles->parameters) && !library->CreateSyevjInfo(&handles->eigh_settings) &&
        !library->CreateGesvdjInfo(&handles->svd_settings))
        return handles;
    destroy_handles(handles);
    return NULL;
}

void solver_init(struct solver *solver) {
    *solver = (struct solver){PTHREAD_MUTEX_INITIALIZER};
}

void solver_close(struct solver *solver) {
    struct solver_handles *handles, *next;
    LL_FOREACH_SAFE (solver->idle, handles, next) destroy_handles(handles);
    destroy_handles(solver->launching);
    free(solver->library);
}

static bool load(struct solver *solver, struct error *err) {
    if (!solver->library && !(solver->library = host_zalloc(1, sizeof *solver->library)))
        return error_no_memory(err);
    if (!loader_fill(solver->library, "libcublas.so.13", cublas_symbols) ||
        !loader_fill(solver->library, "libcusolver.so.12", cusolver_symbols))
        return error_set(
            err, ERR_UNSUPPORTED,
            "factorisations on a GPU need cuSOLVER 12 and cuBLAS 13, which did not load; install "
            "them, or use the image cuda in place of cuda-slim");
    solver->launching = create_handles(solver->library);
    return solver->launching || error_set(err, ERR_OUT_OF_MEMORY, "the device has no room to start cuSOLVER");
}

bool solver_load(struct solver *solver, struct error *err) {
    pthread_mutex_lock(&solver->lock);
    bool ok = solver->launching || load(solver, err);
    pthread_mutex_unlock(&solver->lock);
    return ok;
}

struct solver_handles *solver_take_handles(struct solver *solver) {
    pthread_mutex_lock(&solver->lock);
    struct solver_handles *handles = solver->idle;
    if (handles) solver->idle = handles->next;
    pthread_mutex_unlock(&solver->lock);
    return handles ? handles : create_handles(solver->library);
}

void solver_return_handles(struct solver *solver, struct solver_handles *handles) {
    pthread_mutex_lock(&solver->lock);
    LL_PREPEND(solver->idle, handles);
    pthread_mutex_unlock(&solver->lock);
}
