/* Runs programs through the engine on a real back end, as the scheduler would, without a daemon. */
#pragma once

#include "kernels/engine.h"
#include "tests/support/tensor.h"

enum { MAX_TEST_INPUTS = 48, MAX_TEST_RESULTS = 24, MAX_TEST_ROUTINES = 128, EXIT_SKIPPED = 77 };

struct harness {
    struct backend *backend;
    struct engine engines[2]; /* fused and unfused */
    pthread_mutex_t stream_lock;
    const struct implementation *implementations[MAX_TEST_ROUTINES]; /* of one that lacks some */
};

struct test_request {
    struct test_input {
        char name[32];
        struct test_tensor tensor;
        bool stored;       /* a batch shares its first request's; it is uploaded for the run unless it has an
                              address */
        bool is_own;       /* it is stored, but not shared */
        unsigned may_vary; /* as an operand's */
    } inputs[MAX_TEST_INPUTS];
    int count;
};

struct test_program {
    const char *text;
    struct name_list outputs, stores; /* with no outputs, the default ones */
    bool unfused;
    bool
        is_served; /* as in the daemon, lengths are data and stores may append and batch; else all is exact */
    struct text *listing; /* if set, it gets each plan that runs, as printed */
    int most_pieces;      /* if set, a longer run is ERR_TOO_LARGE */
    bool leave_on_device; /* stored results get an address, which the test frees, and no elements */
};

struct test_reply {
    struct error err; /* ERR_NONE, or there are no results */
    struct test_result {
        char name[32];
        struct test_tensor tensor;
    } results[MAX_TEST_RESULTS];
    int count;
    int steps, pieces; /* that were run for it */
    int batch;         /* the requests that its last piece ran with */
};

/* Without a GPU, asking for one ends the program: as skipped, or as failed if TENSORD_REQUIRE_GPU is set. */
struct harness *harness_open(bool gpu);
/* A CPU that lacks the routines whose names hold this word, so that it runs what defines them. */
struct harness *harness_open_without(const char *word);
void harness_close(struct harness *harness);

/* Whether a test program's arguments ask for the GPU. A second argument picks tests by name. */
bool harness_wants_gpu(int argc, char **argv);

/* Neighbours that find one plan run as a batch, as far as it allows. Threads: any. */
void harness_run(struct harness *harness, const struct test_program *program,
                 const struct test_request *requests, int count, struct test_reply *replies);

/* Reads "x = int8 [1, 2]; w = stored float32 [3]; k = 2", which must outlive the request. */
struct test_request test_request_parse(const char *text);
void test_request_add(struct test_request *request, const char *name, struct test_tensor tensor,
                      bool stored); /* takes the tensor */
void test_request_clear(struct test_request *request);
void test_reply_clear(struct test_reply *reply);
