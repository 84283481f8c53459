#include "kernels/cuda/modules.h"

enum { MOST_KERNELS = 4096, MOST_COMPILERS = 16 };
#define KERNEL_BYTES (64 * KIB) /* a guess, since a kernel enters the cache before it is built */

void modules_open(struct modules *modules, struct backend *counters, CUcontext context, int architecture,
                  const struct backend_options *options) {
    *modules =
        (struct modules){counters, context, .threads = GREATER(LESSER(options->threads, MOST_COMPILERS), 1)};
    compiler_open(&modules->compiler, architecture, options->kernel_cache);
    cache_init(&modules->kernels, MOST_KERNELS * KERNEL_BYTES);
    sem_init(&modules->idle_compilers, 0, (unsigned)modules->threads);
}

void modules_close(struct modules *modules) {
    if (!modules->context) return;
    cache_clear(&modules->kernels);
    compiler_close(&modules->compiler);
    sem_destroy(&modules->idle_compilers);
}

static void unload(struct cached *cached) {
    struct loaded_kernel *kernel = CONTAINER_OF(cached, struct loaded_kernel, cached);
    if (kernel->module && !cuCtxSetCurrent(kernel->context)) cuModuleUnload(kernel->module);
    free(kernel);
}

/* Retained, but perhaps not built yet; NULL if memory ran out. */
static struct loaded_kernel *find_or_add(struct modules *modules, struct text source) {
    struct cached *found = source.failed ? NULL : cache_find(&modules->kernels, &source);
    struct loaded_kernel *fresh = source.failed || found ? NULL : host_alloc(sizeof *fresh);
    if (fresh) {
        *fresh = (struct loaded_kernel){
            {.key = source, KERNEL_BYTES, unload}, modules->context, PTHREAD_MUTEX_INITIALIZER};
        found = cache_take(&modules->kernels, &fresh->cached);
    } else {
        text_clear(&source);
    }
    return found ? CONTAINER_OF(found, struct loaded_kernel, cached) : NULL;
}

/* A launch gets more than 48 KiB of shared memory only if its function allows that. */
static CUresult allow_all_shared_memory(CUfunction function, size_t most) {
    int fixed;
    CUresult result = cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    if (result) return result;
    return cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)most - fixed);
}

static CUresult load(struct loaded_kernel *kernel, const struct text *code, const struct target *target) {
    CUresult result = cuCtxSetCurrent(kernel->context);
    if (!result && !kernel->module) result = cuModuleLoadData(&kernel->module, code->data);
    if (!result) result = cuModuleGetFunction(&kernel->function, kernel->module, KERNEL_NAME);
    if (!result) result = allow_all_shared_memory(kernel->function, target->shared_bytes);
    return result ? result : cuFuncLoad(kernel->function);
}

static bool build_locked(struct modules *modules, struct loaded_kernel *kernel, struct error *err) {
    if (kernel->ready) {
        modules->counters->kernels_from_memory++;
        return true;
    }
    struct text code = {0};
    bool from_disk;
    while (sem_wait(&modules->idle_compilers)) {
    }
    bool ok = compiler_build(&modules->compiler, &kernel->cached.key, &code, &from_disk, err);
    sem_post(&modules->idle_compilers);
    kernel->ready = ok =
        ok && driver_ok(load(kernel, &code, &modules->counters->target), "load a kernel", err);
    if (ok) ++*(from_disk ? &modules->counters->kernels_from_disk : &modules->counters->kernels_compiled);
    text_clear(&code);
    return ok;
}

static void *build_queued(void *context) {
    struct build_queue *queue = context;
    for (int i; !queue->failed && (i = queue->next++) < queue->count;) {
        struct loaded_kernel *kernel = queue->kernels[i];
        struct error err;
        pthread_mutex_lock(&kernel->building);
        bool ok = build_locked(queue->modules, kernel, &err);
        pthread_mutex_unlock(&kernel->building);
        if (!ok && !atomic_exchange(&queue->failed, true)) *queue->err = err;
    }
    return NULL;
}

/* The caller builds too, so a helper that does not start only slows it. */
bool modules_build(struct build_queue *queue) {
    pthread_t helpers[MOST_COMPILERS];
    int started = 0, wanted = LESSER(queue->count, queue->modules->threads) - 1;
    while (started < wanted && !pthread_create(&helpers[started], NULL, build_queued, queue)) started++;
    build_queued(queue);
    while (started) pthread_join(helpers[--started], NULL);
    return !queue->failed;
}

static bool enqueue(struct build_queue *queue, struct loaded_kernel *kernel) {
    for (int i = 0; i < queue->count; i++)
        if (queue->kernels[i] == kernel) return true;
    if (queue->count == queue->most)
        return error_set(queue->err, ERR_TOO_LARGE,
                         "the program is past the limit of %d new kernels for one request; split it",
                         queue->most);
    queue->kernels[queue->count++] = kernel;
    return true;
}

bool modules_bind(struct build_queue *queue, struct text *source, struct loaded_kernel **kernel) {
    *kernel = find_or_add(queue->modules, *source);
    *source = (struct text){0};
    if (!*kernel) return error_no_memory(queue->err);
    if (!(*kernel)->ready) return enqueue(queue, *kernel);
    queue->modules->counters->kernels_from_memory++;
    return true;
}

void modules_unbind(struct bound_step *bound, int count) {
    for (int i = 0; i < count; i++)
        for (int nth = 0; nth < MOST_STEP_KERNELS; nth++)
            if (bound[i].kernels[nth]) cached_release(&bound[i].kernels[nth]->cached);
}
