/* The generated kernels that are loaded on the device. Threads: any, with the context current. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cache.h"
#include "kernels/cuda/compiler.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/geometry.h"

#include <semaphore.h>

struct modules {
    struct backend *counters;
    CUcontext context;
    struct compiler compiler;
    struct cache kernels;
    int threads;
    sem_t idle_compilers; /* all plans together compile on at most `threads` */
};

struct loaded_kernel {
    struct cached cached; /* the key is the source */
    CUcontext context;
    pthread_mutex_t building; /* whoever else wants the kernel waits here */
    atomic_bool ready;
    CUmodule module;
    CUfunction function;
};

/* The kernels that one plan lacks. Threads take them in turn. */
struct build_queue {
    struct modules *modules;
    struct error *err; /* the first failure's */
    int most;
    struct loaded_kernel *kernels[MAX_STORED_KERNELS];
    int count;
    atomic_int next;
    atomic_bool failed;
};

enum { MOST_STEP_KERNELS = 4 };

/* The generated kernels that a step launches: a fused kernel is one, and a routine may have several. */
struct bound_step {
    struct geometry geometry; /* of a fused kernel */
    struct loaded_kernel *kernels[MOST_STEP_KERNELS];
};

void modules_open(struct modules *modules, struct backend *counters, CUcontext context, int architecture,
                  const struct backend_options *options);
void modules_close(struct modules *modules);

/* Takes the source, and gives its kernel, which is queued unless it is ready. Unbind it whatever the result.
 */
bool modules_bind(struct build_queue *queue, struct text *source, struct loaded_kernel **kernel);
bool modules_build(struct build_queue *queue);
void modules_unbind(struct bound_step *bound, int count);
