#include "kernels/cuda/aside.h"

#include "proto/machine.h"

static void *serve(void *context) {
    struct aside *aside = context;
    const struct launch *launch = aside->launch;
    const struct run *run = launch->run;
    libraries_of(launch->libraries->target); /* for the context */
    if (run->step_seconds) cuStreamSynchronize(launch->stream);
    double start = clock_now();
    aside->ok = aside->launch_step(launch, aside->step, &aside->err);
    aside->ok &= driver_ok(cuStreamSynchronize(launch->stream), "finish its work", &aside->err);
    if (run->step_seconds) run->step_seconds[aside->step - run->plan->steps.items] += clock_now() - start;
    aside->has_returned = true;
    return NULL;
}

bool aside_begin(struct aside *aside,
                 bool (*launch_step)(const struct launch *, const struct step *, struct error *),
                 const struct launch *launch, const struct step *step, struct error *err) {
    *aside = (struct aside){.launch_step = launch_step, launch, step};
    if (pthread_create(&aside->thread, NULL, serve, aside)) return error_no_memory(err);
    aside->state = ASIDE_RUNNING;
    return true;
}

static void join(struct aside *aside) {
    if (aside->state == ASIDE_RUNNING) pthread_join(aside->thread, NULL);
    aside->state = ASIDE_ENDED;
}

bool aside_is_running(struct aside *aside) {
    if (aside->state == ASIDE_RUNNING && aside->has_returned) join(aside);
    return aside->state == ASIDE_RUNNING;
}

bool aside_collect(struct aside *aside, struct error *err) {
    join(aside);
    aside->state = ASIDE_IDLE;
    if (!aside->ok) *err = aside->err;
    return aside->ok;
}
