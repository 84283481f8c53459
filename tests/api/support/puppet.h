/* A back end that wraps the CPU's, and holds whatever is submitted to a stream until the test lets it go. */
#pragma once

#include "kernels/backend.h"

/* Plans made for it expect each step to take `step_seconds`. */
struct backend *puppet_open(int streams, double step_seconds);

/* Waits until that many streams are held and the scheduler has started all that it will. Fails on more. */
void puppet_expect_held(struct backend *puppet, int streams);

/* The batch size on a held stream, or 0. */
int64_t puppet_batch(struct backend *puppet, int stream);

/* Lets a held stream run, or fail with any code but ERR_NONE. Returns once the scheduler has seen that. */
void puppet_release(struct backend *puppet, int stream, enum error_code outcome);

/* From now on no stream is held, until puppet_hold_again. */
void puppet_let_go(struct backend *puppet);
void puppet_hold_again(struct backend *puppet);

/* While it holds plans, preparing one blocks, as if it were compiling. */
void puppet_hold_plans(struct backend *puppet, bool holds);
int puppet_held_plans(struct backend *puppet);
