#include "tests/api/support/puppet.h"

#include "kernels/cpu/ranges.h"
#include "proto/host.h"
#include "tests/api/support/await.h"

struct held_stream {
    _Atomic enum { IDLE, HELD, RELEASED, RUNNING } phase;
    const struct run *run;
    int first, end;
    enum error_code outcome;
    atomic_long batch, polls, endings;
};

struct puppet {
    struct backend base, *cpu;
    struct held_stream streams[MAX_STREAMS];
    atomic_bool loose, holds_plans;
    atomic_int held_plans;
};

static struct puppet *puppet_of(struct backend *backend) {
    return CONTAINER_OF(backend, struct puppet, base);
}

#define ON_CPU(backend, slot, ...) puppet_of(backend)->cpu->vtable->slot(puppet_of(backend)->cpu, __VA_ARGS__)

static void puppet_destroy(struct backend *backend) {
    struct puppet *puppet = puppet_of(backend);
    puppet->cpu->vtable->destroy(puppet->cpu);
    free(puppet);
}

static bool puppet_alloc(struct backend *backend, size_t bytes, void **address, struct error *err) {
    return ON_CPU(backend, alloc, bytes, address, err);
}

static void puppet_free(struct backend *backend, void *address) {
    ON_CPU(backend, free, address);
}

static bool puppet_write(struct backend *backend, void *to, const void *from, size_t bytes,
                         struct error *err) {
    return ON_CPU(backend, write, to, from, bytes, err);
}

static bool puppet_read(struct backend *backend, void *to, const void *from, size_t bytes,
                        struct error *err) {
    return ON_CPU(backend, read, to, from, bytes, err);
}

static bool puppet_copy(struct backend *backend, void *to, const void *from, size_t bytes, size_t zeros,
                        struct error *err) {
    return ON_CPU(backend, copy, to, from, bytes, zeros, err);
}

static bool puppet_change(struct backend *backend, const struct slice_change *change, struct error *err) {
    return ON_CPU(backend, change, change, err);
}

static bool puppet_prepare(struct backend *backend, const struct plan *plan, void **prepared,
                           struct error *err) {
    struct puppet *puppet = puppet_of(backend);
    if (puppet->holds_plans) {
        puppet->held_plans++;
        while (puppet->holds_plans) usleep(1000);
        puppet->held_plans--;
    }
    return ON_CPU(backend, prepare, plan, prepared, err);
}

static void puppet_discard(struct backend *backend, void *prepared) {
    ON_CPU(backend, discard, prepared);
}

static bool puppet_submit(struct backend *backend, int index, const struct run *run, int first, int end,
                          struct error *err) {
    struct held_stream *stream = &puppet_of(backend)->streams[index];
    if (stream->phase != IDLE) return error_set(err, ERR_INTERNAL, "stream %d is in use", index);
    stream->run = run;
    stream->first = first;
    stream->end = end;
    stream->outcome = ERR_NONE;
    stream->batch = run->batch;
    stream->phase = HELD;
    return true;
}

static bool puppet_poll(struct backend *backend, int index, enum stream_state *state, struct error *err) {
    struct held_stream *stream = &puppet_of(backend)->streams[index];
    bool ok = true;
    *state = STREAM_WILL_WAKE;
    stream->polls++;
    if (stream->phase == HELD && !puppet_of(backend)->loose) return true;
    if (stream->phase != RUNNING)
        ok = stream->outcome ? error_set(err, stream->outcome, "an injected failure")
                             : ON_CPU(backend, submit, index, stream->run, stream->first, stream->end, err);
    ok = ok && ON_CPU(backend, poll, index, state, err);
    stream->phase = ok && *state != STREAM_DONE ? RUNNING : IDLE;
    stream->endings += stream->phase == IDLE;
    return ok;
}

static void wake(void *context) {
    struct backend *backend = context;
    backend->wake(backend->wake_context);
}

struct backend *puppet_open(int streams, double step_seconds) {
    static const struct backend_vtable vtable = {
        puppet_destroy, puppet_alloc,   puppet_free,    puppet_write,     puppet_read,
        puppet_copy,    puppet_change,  cpu_open_range, cpu_resize_range, cpu_close_range,
        puppet_prepare, puppet_discard, puppet_submit,  puppet_poll};
    struct error err;
    struct puppet *puppet = host_zalloc(1, sizeof *puppet);
    struct backend *cpu = cpu_backend_open(&(struct backend_options){streams, 1}, &err);
    puppet->cpu = cpu;
    puppet->base = *cpu;
    puppet->base.vtable = &vtable;
    puppet->base.speed.launches = 1 / step_seconds;
    cpu->wake = wake;
    cpu->wake_context = &puppet->base;
    return &puppet->base;
}

int64_t puppet_batch(struct backend *puppet, int stream) {
    const struct held_stream *held = &puppet_of(puppet)->streams[stream];
    return held->phase == HELD ? held->batch : 0;
}

static int count_held(struct backend *puppet) {
    int held = 0;
    for (int stream = 0; stream < puppet->streams; stream++) held += puppet_batch(puppet, stream) > 0;
    return held;
}

/* The scheduler polls each busy stream once in a round, so a whole round lies between two polls. */
static void await_round(struct backend *puppet) {
    int stream = 0;
    while (!puppet_batch(puppet, stream)) stream++;
    const atomic_long *polls = &puppet_of(puppet)->streams[stream].polls;
    long before = *polls;
    AWAIT((wake(puppet), *polls >= before + 2));
}

void puppet_expect_held(struct backend *puppet, int streams) {
    AWAIT(count_held(puppet) >= streams);
    await_round(puppet);
    assert_int_equal(count_held(puppet), streams);
}

void puppet_release(struct backend *puppet, int stream, enum error_code outcome) {
    struct held_stream *held = &puppet_of(puppet)->streams[stream];
    long before = held->endings;
    assert_int_equal(held->phase, HELD);
    held->outcome = outcome;
    held->phase = RELEASED;
    wake(puppet);
    AWAIT(held->endings > before);
}

void puppet_hold_plans(struct backend *puppet, bool holds) {
    puppet_of(puppet)->holds_plans = holds;
}

int puppet_held_plans(struct backend *puppet) {
    return puppet_of(puppet)->held_plans;
}

void puppet_hold_again(struct backend *puppet) {
    puppet_of(puppet)->loose = false;
}

void puppet_let_go(struct backend *puppet) {
    puppet_of(puppet)->loose = true;
    wake(puppet);
}
