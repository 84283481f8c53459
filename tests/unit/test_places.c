/* Fetches, deposits and appends on seeded shapes, against copies that are made here element by element. */
#include "kernels/routines/places.h"
#include "tests/support/parallel.h"
#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

enum { REQUESTS = 3, SEEDS = 150, GUARD_BYTES = 64, GUARD = 0xa5 /* as the harness fills new memory */ };

static struct harness *harness;

struct place_case {
    uint64_t seed;
    struct tensor_type padded;
    struct shape extents[REQUESTS];
    struct test_request requests[REQUESTS];
    struct test_reply replies[REQUESTS];
    char *addresses[REQUESTS];
    struct text program;
};

static struct place_case *case_open(size_t seed) {
    static const enum dtype dtypes[] = {DT_U8, DT_I16, DT_I32, DT_I64};
    static const int64_t capacities[] = {1, 2, 3, 4, 8, 16, 21}, rows[] = {1, 7, 16, 64, 300, 100000};
    struct place_case *c = must_alloc(1, sizeof *c);
    struct shape *shape = &c->padded.shape;
    c->seed = seed;
    c->padded.dtype = RANDOM_ITEM(&c->seed, dtypes);
    shape->rank = random_between(&c->seed, 0, 4);
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dim[axis] = shape->rank == 1 ? RANDOM_ITEM(&c->seed, rows) : RANDOM_ITEM(&c->seed, capacities);
    for (struct shape *own = c->extents; own < c->extents + REQUESTS; own++) {
        *own = *shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (!random_between(&c->seed, 0, 2))
                own->dim[axis] = random_between(&c->seed, 0, shape->dim[axis]);
    }
    return c;
}

static void case_close(struct place_case *c, size_t seed, struct text *complaint) {
    if (complaint->length) text_printf(complaint, ": %s; seed %zu", c->program.data, seed);
    for (int i = 0; i < REQUESTS; i++) {
        test_request_clear(&c->requests[i]);
        test_reply_clear(&c->replies[i]);
        if (c->addresses[i]) harness->backend->vtable->free(harness->backend, c->addresses[i]);
    }
    text_clear(&c->program);
    free(c);
}

static bool case_run(struct place_case *c, struct name_list stores, int count, struct text *complaint) {
    harness_run(harness, &(struct test_program){c->program.data, .stores = stores}, c->requests, count,
                c->replies);
    if (c->replies->err.code)
        text_put(complaint, c->replies->err.message);
    else if (c->replies->batch != count)
        text_put(complaint, "the requests did not share a batch");
    return !complaint->length;
}

static struct test_tensor random_tensor(struct place_case *c, const struct shape *shape) {
    struct test_tensor tensor = test_tensor_create(c->padded.dtype, shape);
    for (size_t i = 0; i < tensor_type_bytes(&tensor.type); i++)
        ((uint8_t *)tensor.elements)[i] = (uint8_t)random_between(&c->seed, 1, 100);
    return tensor;
}

static size_t bytes_of(const struct place_case *c, const struct shape *shape) {
    return tensor_type_bytes(&(struct tensor_type){c->padded.dtype, *shape});
}

/* Of the element that is the nth of a compact tensor. */
static int64_t offset_in(const struct layout *layout, const struct shape *extents, int64_t nth) {
    int64_t offset = layout->offset;
    for (int64_t axis = extents->rank; axis--; nth /= extents->dim[axis])
        offset += nth % extents->dim[axis] * layout->stride[axis];
    return offset;
}

static void check_fetch(void *context, size_t seed, struct text *complaint) {
    struct place_case *c = case_open(seed);
    struct layout dense = layout_dense(&c->padded.shape);
    struct test_tensor want[REQUESTS];
    size_t size = dtype_size(c->padded.dtype);
    (void)context;
    text_printf(&c->program, "fetch(place, '%s', %s, 255)", dtype_name(c->padded.dtype),
                SHAPE_TEXT(&c->padded.shape));
    for (int i = 0; i < REQUESTS; i++) {
        struct test_tensor own = random_tensor(c, &c->extents[i]);
        c->addresses[i] = test_upload(harness, own.elements, tensor_type_bytes(&own.type));
        test_request_add(&c->requests[i], "place", test_place(c->addresses[i], &c->extents[i]), false);
        want[i] = test_tensor_create(c->padded.dtype, &c->padded.shape);
        for (int64_t at = 0; at < shape_count(&c->extents[i]); at++)
            memcpy((char *)want[i].elements + (size_t)offset_in(&dense, &c->extents[i], at) * size,
                   (char *)own.elements + (size_t)at * size, size);
        test_tensor_clear(&own);
    }
    case_run(c, (struct name_list){0}, REQUESTS, complaint);
    for (int i = 0; i < REQUESTS; i++) {
        if (!complaint->length)
            test_tensor_agrees(&c->replies[i].results->tensor, &want[i], (struct tolerance){0}, complaint);
        test_tensor_clear(&want[i]);
    }
    case_close(c, seed, complaint);
}

/* How a program sees the padded tensor in its operand x. */
struct storage {
    const char *text;
    struct shape shape;
    struct layout layout;
};

static struct storage random_storage(struct place_case *c) {
    const struct shape *padded = &c->padded.shape;
    struct storage s = {"x", *padded, layout_dense(padded)};
    int64_t last = padded->rank - 1;
    switch (padded->rank ? random_between(&c->seed, 0, 4) : 0) {
    case 1:
        s.text = "x[..., 16:]";
        s.shape.dim[last] += 16;
        s.layout = layout_dense(&s.shape);
        s.layout.offset = 16;
        break;
    case 2:
        s.text = "x[::-1]";
        s.layout.offset = (padded->dim[0] - 1) * s.layout.stride[0];
        s.layout.stride[0] *= -1;
        break;
    case 3:
        s.text = "transpose(x)";
        for (int axis = 0; axis <= last; axis++) {
            s.shape.dim[last - axis] = padded->dim[axis];
            s.layout.stride[axis] = shape_product(padded, 0, axis);
        }
        break;
    default: break;
    }
    return s;
}

/* Guard bytes, with what a write from x puts `start` bytes into them. */
static char *written_memory(const struct test_tensor *x, const struct storage *storage,
                            const struct shape *extents, size_t start, size_t bytes) {
    size_t size = dtype_size(x->type.dtype);
    char *memory = memset(must_alloc(bytes, 1), GUARD, bytes);
    for (int64_t at = 0; at < shape_count(extents); at++)
        memcpy(memory + start + (size_t)at * size,
               (char *)x->elements + (size_t)offset_in(&storage->layout, extents, at) * size, size);
    return memory;
}

static size_t random_start(struct place_case *c) {
    return GUARD_BYTES + dtype_size(c->padded.dtype) *
                             (size_t)(random_between(&c->seed, 0, 5) / 3 * random_between(&c->seed, 1, 8));
}

/* The whole memory is fetched through the deposit's result, which must therefore come after the write. */
static void check_deposit(void *context, size_t seed, struct text *complaint) {
    struct place_case *c = case_open(seed);
    struct storage storage = random_storage(c);
    bool is_shared = !random_between(&c->seed, 0, 3);
    size_t bytes = bytes_of(c, &c->padded.shape) + 3 * (size_t)GUARD_BYTES;
    char *want[REQUESTS], *guards = memset(must_alloc(bytes, 1), GUARD, bytes);
    (void)context;
    text_printf(&c->program, "fetch(deposit(%s, tail, whole), 'uint8', [%zu])", storage.text, bytes);
    for (int i = 0; i < REQUESTS; i++) {
        size_t start = random_start(c);
        c->addresses[i] = test_upload(harness, guards, bytes);
        test_request_add(&c->requests[i], "x", random_tensor(c, &storage.shape), is_shared);
        test_request_add(&c->requests[i], "tail", test_place(c->addresses[i] + start, &c->extents[i]), false);
        test_request_add(&c->requests[i], "whole", test_place(c->addresses[i], SHAPE((int64_t)bytes)), false);
        want[i] = written_memory(&c->requests[is_shared ? 0 : i].inputs->tensor, &storage, &c->extents[i],
                                 start, bytes);
    }
    case_run(c, (struct name_list){0}, REQUESTS, complaint);
    for (int i = 0; i < REQUESTS; i++) {
        if (!complaint->length && memcmp(c->replies[i].results->tensor.elements, want[i], bytes) != 0)
            text_printf(complaint, "request %d has other bytes", i);
        free(want[i]);
    }
    free(guards);
    case_close(c, seed, complaint);
}

static void check_append(void *context, size_t seed, struct text *complaint) {
    struct place_case *c = case_open(seed);
    struct storage storage = random_storage(c);
    size_t bytes = bytes_of(c, &c->padded.shape) + 3 * (size_t)GUARD_BYTES, start = random_start(c);
    struct test_tensor x = random_tensor(c, &storage.shape), place = test_place(NULL, c->extents);
    char *want = written_memory(&x, &storage, c->extents, start, bytes);
    (void)context;
    ((int64_t *)place.elements)[PLACE_ADDRESS] = (int64_t)start;
    text_printf(&c->program, "db = append_to(%s, place, [%zu])", storage.text,
                bytes / dtype_size(x.type.dtype));
    test_request_add(c->requests, "x", x, false);
    test_request_add(c->requests, "place", place, false);
    if (case_run(c, (struct name_list){(const char *[]){"db"}, 1}, 1, complaint) &&
        memcmp(c->replies->results->tensor.elements, want, bytes) != 0)
        text_put(complaint, "the result has other bytes");
    free(want);
    case_close(c, seed, complaint);
}

static void fetches_pad_with_zeros(void **state) {
    (void)state;
    check_in_parallel(check_fetch, NULL, SEEDS);
}

static void deposits_write_only_their_extents(void **state) {
    (void)state;
    check_in_parallel(check_deposit, NULL, SEEDS);
}

static void appends_leave_the_rest(void **state) {
    (void)state;
    check_in_parallel(check_append, NULL, SEEDS);
}

static void programs_cannot_name_the_routines(void **state) {
    static const char *const programs[] = {"_fetch(p, 0, [1], 0)", "p._deposit(p, p)",
                                           "_append(p, p, 0, [1])"};
    (void)state;
    EACH_ROW (program, programs) {
        struct test_request request = test_request_parse("p = int64 [0, 0]");
        struct test_reply reply;
        harness_run(harness, &(struct test_program){*program}, &request, 1, &reply);
        EXPECT(*program, reply.err.code == ERR_UNKNOWN_NAME);
        test_request_clear(&request);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fetches_pad_with_zeros), cmocka_unit_test(deposits_write_only_their_extents),
        cmocka_unit_test(appends_leave_the_rest), cmocka_unit_test(programs_cannot_name_the_routines)};
    harness = harness_open(harness_wants_gpu(argc, argv));
    test_places_add_ops();
    int failed = cmocka_run_group_tests_name("places", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
