#include "kernels/cuda/replay.h"

#include "proto/fault.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FEWEST_STEPS = 4, REPEATS_BEFORE_RECORDING = 3 };

/* About what the driver keeps of a graph, on the host and the device together. */
#define GRAPH_BYTES (64 * KIB)
#define STEP_BYTES (8 * KIB)
#define MOST_GRAPH_BYTES (256 * MIB)

struct recording {
    struct cached cached;
    const void *prepared;
    CUgraphExec graph; /* NULL if the driver would not record it */
};

void replays_init(struct replays *replays) {
    cache_init(&replays->graphs, MOST_GRAPH_BYTES);
}

void replays_clear(struct replays *replays) {
    cache_clear(&replays->graphs);
}

/* A lone request's large block lies somewhere new each time. */
static bool is_worth_replaying(const struct slice *slice) {
    return slice->end - slice->first >= FEWEST_STEPS && (!slice->run->block || slice->run->payloads);
}

/* A graph holds sizes and addresses, so it serves only the runs that have the same. */
static void write_key(struct text *key, const struct slice *slice) {
    const struct run *run = slice->run;
    const int64_t sizes[] = {run->batch, slice->first, slice->end};
    const void *const places[] = {run->prepared, slice->context, run->block, run->scratch};
    text_append(key, sizes, sizeof sizes);
    text_append(key, places, sizeof places);
    for (int i = 0; i < run->plan->io_buffers; i++)
        if (run->plan->buffers.items[i].region >= REGION_OPERAND)
            text_append(key, &(char *){run_address(run, NULL, i)}, sizeof(char *));
}

/* The count then starts again, so graphs that crowd each other out are recorded only now and then. */
static bool is_seen_often(struct replays *replays, const struct text *key) {
    uint64_t hash = XXH3_64bits(key->data, key->length);
    struct sighting *seen = &replays->sightings[hash % SIGHTING_SLOTS];
    uint16_t tag = (uint16_t)(hash / SIGHTING_SLOTS);
    if (seen->tag != tag) *seen = (struct sighting){tag};
    if (seen->count++ < REPEATS_BEFORE_RECORDING) return false;
    seen->count = 0;
    return true;
}

/* Nothing runs meanwhile. */
static CUgraphExec capture(const struct slice *slice) {
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    if (cuStreamBeginCapture(slice->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) return NULL;
    bool whole = slice->enqueue(slice->context, &(struct error){0});
    if (cuStreamEndCapture(slice->stream, &graph) || !whole || cuGraphInstantiate(&executable, graph, 0))
        executable = NULL;
    if (graph) cuGraphDestroy(graph);
    return executable;
}

/* The driver lets a graph that is in flight end first. */
static void destroy_recording(struct cached *cached) {
    struct recording *recording = CONTAINER_OF(cached, struct recording, cached);
    if (recording->graph) cuGraphExecDestroy(recording->graph);
    free(recording);
}

/* Retained, and it then has taken the key; or NULL. */
static struct cached *record(struct replays *replays, const struct slice *slice, struct text *key) {
    struct recording *recording = host_alloc(sizeof *recording);
    if (!recording) return NULL;
    size_t bytes = GRAPH_BYTES + (size_t)(slice->end - slice->first) * STEP_BYTES;
    *recording = (struct recording){
        {.key = *key, .bytes = bytes, .destroy = destroy_recording}, slice->run->prepared, capture(slice)};
    *key = (struct text){0};
    return cache_take(&replays->graphs, &recording->cached);
}

/* Retained, or NULL. */
static struct cached *find_recording(struct replays *replays, const struct slice *slice) {
    struct text key = {0};
    write_key(&key, slice);
    struct cached *found = key.failed ? NULL : cache_find(&replays->graphs, &key);
    if (!found && !key.failed && is_seen_often(replays, &key)) found = record(replays, slice, &key);
    text_clear(&key);
    return found;
}

static bool launch_graph(CUgraphExec graph, CUstream stream, struct error *err) {
    if (fault_fires(FAULT_LAUNCH)) return error_set(err, ERR_INTERNAL, "a launch failed");
    return driver_ok(cuGraphLaunch(graph, stream), "launch a graph", err);
}

bool replay_or_enqueue(struct replays *replays, const struct slice *slice, struct error *err) {
    struct cached *found = is_worth_replaying(slice) ? find_recording(replays, slice) : NULL;
    CUgraphExec graph = found ? CONTAINER_OF(found, struct recording, cached)->graph : NULL;
    bool ok = graph ? launch_graph(graph, slice->stream, err) : slice->enqueue(slice->context, err);
    cached_release(found);
    return ok;
}

static bool is_of_plan(const struct cached *cached, const void *prepared) {
    return CONTAINER_OF(cached, const struct recording, cached)->prepared == prepared;
}

void replays_forget(struct replays *replays, const void *prepared) {
    cache_forget_those(&replays->graphs, is_of_plan, prepared);
}
