/* The CPU as a device: its memory is the host's, and a stream is a thread that shares its loops with the
 * pool.
 */
#include "kernels/cpu/blocks.h"
#include "kernels/cpu/ranges.h"
#include "kernels/cpu/steps.h"

#include "kernels/plan/payload.h"
#include "proto/fault.h"
#include "proto/machine.h"

#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#define INLINE_SECONDS 100e-6 /* less work is done at once, and not handed to the stream's thread */

#define AS_IMPLEMENTATION(name) &cpu_##name.is,
static const struct implementation *const implementations[] = {CPU_ROUTINES(AS_IMPLEMENTATION) NULL};

struct cpu_stream {
    struct cpu_backend *cpu;
    pthread_t thread;
    sem_t submitted;
    const struct run *run; /* NULL asks the thread to end */
    int first, end;
    atomic_bool busy;
    bool ok;
};

struct cpu_backend {
    struct backend base;
    struct pool *pool;
    struct blocks blocks;
    struct cpu_stream streams[MAX_STREAMS];
};

static struct cpu_backend *cpu_of(struct backend *backend) {
    return CONTAINER_OF(backend, struct cpu_backend, base);
}

static const struct cpu_routine *routine_of(const struct step *step) {
    return CONTAINER_OF(step->implementation, struct cpu_routine, is);
}

static bool run_step(const struct cpu_context *context, const struct step *step) {
    if (!step->implementation) return cpu_run_kernel(context, step);
    return routine_of(step)->run(context, step);
}

static void run_slice(struct cpu_stream *stream) {
    const struct run *run = stream->run;
    char *staging = stream->cpu->base.staging[stream - stream->cpu->streams];
    struct cpu_context context = {stream->cpu->pool, loops_best(), run, run->block ? run->block : staging};
    for (int64_t nth = 0; run->payloads && !stream->first && nth < run->batch; nth++)
        payload_pack(run->plan, run->payloads[nth], run->block, run->batch, nth);
    stream->ok = true;
    for (int i = stream->first; stream->ok && i < stream->end; i++) {
        double start = run->step_seconds ? clock_now() : 0;
        stream->ok =
            (i == stream->first || !run_is_overdue(run)) && run_step(&context, &run->plan->steps.items[i]);
        if (run->step_seconds) run->step_seconds[i] += clock_now() - start;
    }
    bool is_whole = stream->ok && stream->end == run->plan->steps.count;
    for (int64_t nth = 0; run->payloads && is_whole && nth < run->batch; nth++)
        payload_unpack(run->plan, run->payloads[nth], run->block, run->batch, nth);
    if (run->block)
        memcpy(staging, run->block + plan_region_start(run->plan, REGION_FAULTS, run->batch),
               plan_region_bytes(run->plan, REGION_FAULTS, run->batch));
}

static void *serve_stream(void *context) {
    struct cpu_stream *stream = context;
    for (;;) {
        while (sem_wait(&stream->submitted)) {
        }
        if (!stream->run) return NULL;
        run_slice(stream);
        void (*wake)(void *) = stream->cpu->base.wake, *wake_context = stream->cpu->base.wake_context;
        stream->busy = false;
        if (wake) wake(wake_context);
    }
}

static bool cpu_submit(struct backend *backend, int index, const struct run *run, int first, int end,
                       struct error *err) {
    if (fault_fires(FAULT_LAUNCH)) return error_set(err, ERR_INTERNAL, "a launch failed");
    struct cpu_stream *stream = &cpu_of(backend)->streams[index];
    stream->run = run;
    stream->first = first;
    stream->end = end;
    stream->busy = cost_seconds(run->plan->cost, run->batch) > INLINE_SECONDS;
    if (stream->busy)
        sem_post(&stream->submitted);
    else
        run_slice(stream);
    return true;
}

static bool cpu_poll(struct backend *backend, int index, enum stream_state *state, struct error *err) {
    struct cpu_stream *stream = &cpu_of(backend)->streams[index];
    *state = stream->busy ? STREAM_WILL_WAKE : STREAM_DONE;
    return *state != STREAM_DONE || stream->ok || (run_is_in_time(stream->run, err) && error_no_memory(err));
}

static bool cpu_alloc(struct backend *backend, size_t bytes, void **address, struct error *err) {
    *address = fault_fires(FAULT_DEVICE_ALLOC) ? NULL : blocks_take(&cpu_of(backend)->blocks, bytes);
    return *address || error_set(err, ERR_OUT_OF_MEMORY, "the host has no room for %zu more bytes", bytes);
}

static void cpu_free(struct backend *backend, void *address) {
    if (address) blocks_return(&cpu_of(backend)->blocks, address);
}

static bool cpu_transfer(struct backend *backend, void *to, const void *from, size_t bytes,
                         struct error *err) {
    (void)backend, (void)err;
    memcpy(to, from, bytes);
    return true;
}

static bool cpu_copy(struct backend *backend, void *to, const void *from, size_t bytes, size_t zeros,
                     struct error *err) {
    memset((char *)to + bytes, 0, zeros);
    return !bytes || cpu_transfer(backend, to, from, bytes, err);
}

static bool cpu_change(struct backend *backend, const struct slice_change *c, struct error *err) {
    (void)backend, (void)err;
    for (int64_t outer = 0; outer < c->outer; outer++)
        for (int64_t i = 0; i < c->count; i++)
            memcpy(c->tensor + (outer * c->targets + (int64_t)c->indices[i]) * c->slice_bytes,
                   c->slices + (outer * c->count + i) * c->slice_bytes, (size_t)c->slice_bytes);
    return true;
}

static bool cpu_prepare(struct backend *backend, const struct plan *plan, void **prepared,
                        struct error *err) {
    (void)backend;
    *prepared = NULL; /* kernels are interpreted */
    for (const struct step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (step->implementation && routine_of(step)->prepare && !routine_of(step)->prepare(step, err))
            return false;
    return !fault_fires(FAULT_COMPILE) || error_set(err, ERR_INTERNAL, "a kernel did not compile");
}

static void cpu_discard(struct backend *backend, void *prepared) {
    (void)backend, (void)prepared;
}

static void cpu_destroy(struct backend *backend) {
    struct cpu_backend *cpu = cpu_of(backend);
    for (int i = 0; i < backend->streams; i++) {
        cpu->streams[i].run = NULL;
        sem_post(&cpu->streams[i].submitted);
        pthread_join(cpu->streams[i].thread, NULL);
    }
    for (int i = 0; i < MAX_STREAMS; i++) free(backend->staging[i]);
    pool_destroy(cpu->pool);
    blocks_clear(&cpu->blocks);
    free(cpu);
}

static const struct backend_vtable vtable = {
    cpu_destroy,    cpu_alloc,        cpu_free,        cpu_transfer, cpu_transfer, cpu_copy,   cpu_change,
    cpu_open_range, cpu_resize_range, cpu_close_range, cpu_prepare,  cpu_discard,  cpu_submit, cpu_poll};

static bool start_stream(struct cpu_backend *cpu, int index) {
    struct cpu_stream *stream = &cpu->streams[index];
    stream->cpu = cpu;
    cpu->base.staging[index] = aligned_alloc(256, STAGING_BYTES);
    return cpu->base.staging[index] && !sem_init(&stream->submitted, 0, 0) &&
           !pthread_create(&stream->thread, NULL, serve_stream, stream);
}

struct backend *cpu_backend_open(const struct backend_options *options, struct error *err) {
    struct cpu_backend *cpu = host_zalloc(1, sizeof *cpu);
    if (!cpu) return (void)error_no_memory(err), NULL;
    int threads = options->threads;
    double flops = 40e9 * threads;
    struct backend *base = &cpu->base;
    *base = (struct backend){
        &vtable,
        "cpu",
        .free_memory = machine_memory() / 2,
        .slow_to_move = LARGEST_SPARE + 1,
        .speed = {8e9 * LESSER(threads, 8),
                  2e9 * threads,
                  1e6,
                  {[DT_F16] = flops / 2, [DT_BF16] = flops / 2, [DT_F32] = flops, [DT_F64] = flops / 2}},
        .target = {implementations}};
    snprintf(base->name, sizeof base->name, "%d threads, %s kernels of OpenBLAS", threads,
             openblas_get_corename());
    openblas_set_num_threads(1);
    blocks_init(&cpu->blocks);
    cpu->pool = pool_create(threads);
    while (cpu->pool && base->streams < options->streams && start_stream(cpu, base->streams)) base->streams++;
    if (base->streams == options->streams) return base;
    cpu_destroy(base);
    error_format(err, ERR_UNAVAILABLE, "the CPU back end's threads did not start");
    return NULL;
}
