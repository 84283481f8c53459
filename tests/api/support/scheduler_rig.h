/* The scheduler, on a device whose streams finish when and how the test says. */
#pragma once

#include "server/service/service.h"
#include "tests/api/support/await.h"
#include "tests/api/support/puppet.h"

/* Each program triples its input, and fails unless that is from 0 to 999. */
#define LOOKUP "take(arange(1000) * 3, i)"
#define SORTED_LOOKUP "take(sort(arange(1000) * 3 + i * 0), i)" /* in several steps, with working memory */
enum { OUT_OF_RANGE = 1000, MOST_JOBS = 400, SESSIONS = 12 };

/* The first stream only takes short work, and a long plan is submitted in slices. */
#define SHORT_STEP 1e-6
#define LONG_STEP 0.1

struct test_job {
    struct job job;
    int64_t input;
    struct error err;
    atomic_int completions;
    atomic_bool abandoned;
};

struct rig {
    struct service *service;
    struct backend *device;
    struct known_program *program;
    struct ready_plan *ready, *large; /* the second, if any, needs far more working memory */
    struct account *sessions[SESSIONS];
    struct arena arena;
    struct test_job jobs[MOST_JOBS];
    int count;
};

extern struct rig rig;

struct order {
    int64_t input;
    int session;
    bool alone, overdue, large;
    char shared;
    int64_t keeps; /* bytes, if the plan keeps a result */
    struct tensor *kept;
};

struct operand rig_input(const int64_t *input);
void rig_start(const char *program, int streams, double step_seconds, int max_batch, int max_queue);
int rig_stop(void **state);
void rig_note_done(struct job *job);
struct test_job *rig_prepare(struct order order);
struct test_job *rig_submit(struct order order);
#define SUBMIT(...) rig_submit((struct order){__VA_ARGS__})

/* Submits a job that is to start at once, after which that many streams are busy. */
struct test_job *rig_occupy(int streams, struct order order);

void rig_expect_end(const struct test_job *test, enum error_code code);
void rig_expect_answers(int first);
size_t rig_working_bytes(int64_t batch);
