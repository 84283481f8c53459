/* A GPU as a device. Every slot makes the context current first, since any thread may call. */
#include "kernels/cuda/generate.h"
#include "kernels/cuda/memory.h"
#include "kernels/cuda/rows/rows.h"
#include "kernels/cuda/stream.h"

enum { OLDEST_ARCHITECTURE = 75 };

#define AS_IMPLEMENTATION(name) &cuda_##name.is,
static const struct implementation *const implementations[] = {CUDA_ROUTINES(AS_IMPLEMENTATION) NULL};

struct cuda_backend {
    struct backend base;
    CUdevice device;
    CUcontext context;
    struct memory memory;
    struct modules modules;
    struct libraries libraries;
    struct replays replays;
    CUstream handles[MAX_STREAMS];
    struct cuda_stream streams[MAX_STREAMS];
};

/* If this fails, so does the call that follows, with the reason. */
static struct cuda_backend *enter(struct backend *backend) {
    struct cuda_backend *cuda = CONTAINER_OF(backend, struct cuda_backend, base);
    cuCtxSetCurrent(cuda->context);
    return cuda;
}

struct libraries *libraries_of(const struct target *target) {
    return &enter(CONTAINER_OF(target, struct backend, target))->libraries;
}

static bool allocated(CUresult result, size_t bytes, struct error *err) {
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return error_set(err, ERR_OUT_OF_MEMORY, "the device has no room for %zu more bytes", bytes);
    return driver_ok(result, "allocate memory", err);
}

static bool cuda_alloc(struct backend *backend, size_t bytes, void **address, struct error *err) {
    return allocated(memory_alloc(&enter(backend)->memory, bytes, address), bytes, err);
}

static void cuda_free(struct backend *backend, void *address) {
    memory_free(&enter(backend)->memory, address);
}

static bool cuda_write(struct backend *backend, void *address, const void *host, size_t bytes,
                       struct error *err) {
    return driver_ok(memory_write(&enter(backend)->memory, address, host, bytes), "take a tensor", err);
}

static bool cuda_read(struct backend *backend, void *host, const void *address, size_t bytes,
                      struct error *err) {
    return driver_ok(memory_read(&enter(backend)->memory, host, address, bytes), "return a tensor", err);
}

static bool cuda_copy(struct backend *backend, void *to, const void *from, size_t bytes, size_t zeros,
                      struct error *err) {
    return driver_ok(memory_copy(&enter(backend)->memory, to, from, bytes, zeros), "copy a tensor", err);
}

static bool cuda_change(struct backend *backend, const struct slice_change *change, struct error *err) {
    return driver_ok(memory_change(&enter(backend)->memory, change), "change a tensor", err);
}

static struct memory_range *cuda_open_range(struct backend *backend, size_t span, size_t bytes) {
    return memory_open_range(&enter(backend)->memory, span, bytes);
}

static bool cuda_resize_range(struct backend *backend, struct memory_range *range, size_t bytes,
                              struct error *err) {
    size_t added = bytes - LESSER(range->bytes, bytes);
    return allocated(memory_resize_range(&enter(backend)->memory, range, bytes), added, err);
}

static void cuda_close_range(struct backend *backend, struct memory_range *range) {
    memory_close_range(&enter(backend)->memory, range);
}

static void cuda_discard(struct backend *backend, void *prepared) {
    struct prepared_plan *plan = prepared;
    if (!plan) return;
    replays_forget(&enter(backend)->replays, plan);
    modules_unbind(plan->steps, plan->count);
    free(plan);
}

static bool prepare_step(struct cuda_backend *cuda, const struct step *step, struct bound_step *bound,
                         struct build_queue *queue) {
    struct text sources[MOST_STEP_KERNELS] = {0};
    if (step->implementation) {
        const struct cuda_routine *routine = cuda_routine_of(step);
        if (routine->prepare && !routine->prepare(&cuda->libraries, &step->call, queue->err)) return false;
        if (routine->generate) routine->generate(&cuda->base.target, &step->call, sources);
    } else {
        bound->geometry = geometry_choose(&step->kernel);
        generate_source(sources, &step->kernel, &bound->geometry);
    }
    bool ok = true;
    for (int i = 0; i < MOST_STEP_KERNELS; i++) {
        if (ok && (sources[i].length || sources[i].failed))
            ok = modules_bind(queue, &sources[i], &bound->kernels[i]);
        text_clear(&sources[i]);
    }
    return ok;
}

static bool cuda_prepare(struct backend *backend, const struct plan *plan, void **prepared,
                         struct error *err) {
    struct cuda_backend *cuda = enter(backend);
    struct prepared_plan *fresh =
        host_zalloc(1, sizeof *fresh + (size_t)plan->steps.count * sizeof *fresh->steps);
    if (!fresh) return error_no_memory(err);
    fresh->count = plan->steps.count;
    cuda_stream_measure_traffic(fresh, plan);
    struct build_queue queue = {&cuda->modules, err, plan->is_stored ? MAX_STORED_KERNELS : MAX_NEW_KERNELS};
    bool ok = true;
    for (int i = 0; ok && i < plan->steps.count; i++)
        ok = prepare_step(cuda, &plan->steps.items[i], &fresh->steps[i], &queue);
    if (ok && modules_build(&queue)) {
        *prepared = fresh;
        return true;
    }
    cuda_discard(backend, fresh);
    return false;
}

static bool cuda_submit(struct backend *backend, int stream, const struct run *run, int first, int end,
                        struct error *err) {
    struct cuda_backend *cuda = enter(backend);
    return driver_ok(memory_settle(&cuda->memory), "allocate memory", err) &&
           cuda_stream_submit(&cuda->streams[stream], run, first, end, err);
}

static bool cuda_poll(struct backend *backend, int stream, enum stream_state *state, struct error *err) {
    return cuda_stream_poll(&enter(backend)->streams[stream], state, err);
}

static void cuda_destroy(struct backend *backend) {
    struct cuda_backend *cuda = enter(backend);
    for (int i = 0; i < MAX_STREAMS; i++) cuda_stream_close(&cuda->streams[i]);
    for (int i = 0; i < MAX_STREAMS && cuda->handles[i]; i++) cuStreamDestroy(cuda->handles[i]);
    replays_clear(&cuda->replays);
    fft_close(&cuda->libraries.fft);
    solver_close(&cuda->libraries.solver);
    dnn_close(&cuda->libraries.dnn);
    blas_close(&cuda->libraries.blas);
    modules_close(&cuda->modules);
    memory_close(&cuda->memory);
    if (cuda->context) cuDevicePrimaryCtxRelease(cuda->device);
    free(cuda);
}

static const struct backend_vtable vtable = {
    cuda_destroy, cuda_alloc,   cuda_free,       cuda_write,        cuda_read,
    cuda_copy,    cuda_change,  cuda_open_range, cuda_resize_range, cuda_close_range,
    cuda_prepare, cuda_discard, cuda_submit,     cuda_poll};

static int attribute(CUdevice device, CUdevice_attribute which) {
    int value = 0;
    cuDeviceGetAttribute(&value, which, device);
    return value;
}

static int architecture_of(CUdevice device) {
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/* The data sheet's rates, less what real kernels lose. */
static struct speed estimate_speed(CUdevice device) {
    int architecture = architecture_of(device);
    double cycles = 1e3 * attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
                    attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    double transfers = 2e3 * attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    double bytes = 0.85 * transfers * attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    double instructions = cycles * (architecture > 80 ? 128 : 64), floats = 0.75 * 2 * instructions;
    double halves = 0.7 * cycles *
                    (architecture / 10 == 9 || architecture / 10 == 10 ? 4096
                     : architecture == 80                              ? 2048
                                                                       : 512);
    double doubles =
        floats / GREATER(attribute(device, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO), 1);
    return (struct speed){
        GREATER(bytes, 50e9),
        instructions / 5,
        250e3,
        {[DT_I8] = 2 * halves, [DT_F16] = halves, [DT_BF16] = halves, [DT_F32] = floats, [DT_F64] = doubles}};
}

static bool open_device(struct cuda_backend *cuda, int ordinal, int streams, struct error *err) {
    /* Streams that share one of the driver's 8 queues would wait for each other. All processes on a device
     * draw their queues from one stock, so no more are asked for than needed. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", streams + COPY_SLOTS < 16 ? "16" : "32", false);
    CUresult result = cuInit(0);
    if (!result) result = cuDeviceGet(&cuda->device, ordinal);
    if (!result) result = cuDeviceGetName(cuda->base.name, sizeof cuda->base.name, cuda->device);
    if (!result && architecture_of(cuda->device) < OLDEST_ARCHITECTURE)
        return error_set(err, ERR_UNAVAILABLE, "the %s is older than compute capability 7.5",
                         cuda->base.name);
    if (!result) result = cuDevicePrimaryCtxRetain(&cuda->context, cuda->device);
    if (!result) result = cuCtxSetCurrent(cuda->context);
    return driver_ok(result, "open", err);
}

/* Where products would spoil each other, all work takes turns on the first of the driver's streams. */
static CUresult open_streams(struct cuda_backend *cuda, int count) {
    int ordinary, urgent;
    CUresult result = cuCtxGetStreamPriorityRange(&ordinary, &urgent);
    for (int i = 0; !result && i < count; i++) {
        int own = cuda->libraries.blas.defects.concurrent_streams ? 0 : i;
        if (own == i)
            result =
                cuStreamCreateWithPriority(&cuda->handles[i], CU_STREAM_NON_BLOCKING, i ? ordinary : urgent);
        if (!result)
            result =
                cuda_stream_open(&cuda->streams[i], cuda->handles[own], &cuda->libraries, &cuda->replays);
        cuda->base.staging[cuda->base.streams++] = cuda->streams[i].staging;
    }
    return result;
}

static bool start(struct cuda_backend *cuda, const struct backend_options *options, struct error *err) {
    if (!open_device(cuda, options->device, options->streams, err)) return false;
    int architecture = architecture_of(cuda->device);
    bool has_pools = attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
    size_t total_memory;
    cuda->base.speed = estimate_speed(cuda->device);
    cuda->base.target = (struct target){
        implementations, architecture, attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        (size_t)attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .compiles_kernels = true};
    cuda->libraries.target = &cuda->base.target;
    modules_open(&cuda->modules, &cuda->base, cuda->context, architecture, options);
    return compiler_probe(&cuda->modules.compiler, err) &&
           blas_open(&cuda->libraries.blas, architecture, err) &&
           driver_ok(memory_open(&cuda->memory, options->device, has_pools), "set up its memory", err) &&
           driver_ok(open_streams(cuda, options->streams), "set up its streams", err) &&
           driver_ok(rows_load_kernels(), "load kernels", err) &&
           driver_ok(cuMemGetInfo(&cuda->base.free_memory, &total_memory), "report its memory", err);
}

__attribute__((visibility("default"))) struct backend *
cuda_backend_open(const struct backend_options *options, struct error *err) {
    struct cuda_backend *cuda = host_zalloc(1, sizeof *cuda);
    if (!cuda) return (void)error_no_memory(err), NULL;
    cuda->base.vtable = &vtable;
    cuda->base.kind = "cuda";
    cuda->base.slow_to_move = GIB;
    cuda->base.replays = true;
    replays_init(&cuda->replays);
    fft_init(&cuda->libraries.fft);
    solver_init(&cuda->libraries.solver);
    dnn_init(&cuda->libraries.dnn);
    if (start(cuda, options, err)) return &cuda->base;
    cuda_destroy(&cuda->base);
    err->code = ERR_UNAVAILABLE;
    return NULL;
}
