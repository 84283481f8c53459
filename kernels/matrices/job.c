#include "kernels/matrices/job.h"

#include <string.h>

#define AS_NAME(id, routine) #routine,
static const char *const names[] = {FACTORISATIONS(AS_NAME)};

static const struct argument *argument_behind(const struct routine_call *call, int array) {
    if (array && array < call->input_count) return &call->inputs[array];
    int output = array ? array - call->input_count + 1 : 0;
    return output < call->output_count - 1 ? &call->outputs[output] : NULL;
}

/* By its name in the signature, where a colon follows each setting's. */
static bool setting(const struct routine_call *call, const char *name) {
    const char *signature = call->routine->signature, *found = strstr(signature, name);
    int nth = 0;
    for (; found && signature < found; signature++) nth += *signature == ':';
    return found && call->settings[nth].dim[0];
}

struct matrix_job matrix_job_of(const struct routine_call *call) {
    struct matrix_job job = {.dtype = call->inputs->type.dtype,
                             .rows = (int)matrices_rows(call),
                             .columns = (int)matrices_columns(call),
                             .count = matrices_count(call)};
    while (strcmp(names[job.kind], call->routine->name) != 0) job.kind++;
    job.wants_vectors = setting(call, "wants_vectors");
    job.transposed = setting(call, "transposed");
    job.lower = setting(call, "lower");
    job.unit_diagonal = setting(call, "unit_diagonal");
    if (job.kind == MATRIX_REFLECTIONS) job.reflections = (int)argument_row_length(&call->inputs[1]);
    for (int i = 0; i < MOST_JOB_ARRAYS && argument_behind(call, i); i++) {
        const struct argument *argument = argument_behind(call, i);
        job.arrays[i] = (struct job_array){.bytes = argument_bytes(argument) / (size_t)job.count,
                                           .is_input = i && i < call->input_count,
                                           .is_shared = call->per_request && !argument->request_stride};
    }
    return job;
}

struct matrix_job matrix_job_of_run(const struct run *run, const struct step *step,
                                    char *(*address)(const void *, const struct argument *),
                                    const void *context) {
    const struct routine_call *call = &step->call;
    struct matrix_job job = matrix_job_of(call);
    job.count *= run_requests(run, step);
    job.source = address(context, call->inputs);
    job.status = (int *)address(context, &call->outputs[call->output_count - 1]);
    for (int i = 0; i < MOST_JOB_ARRAYS && argument_behind(call, i); i++)
        job.arrays[i].address = address(context, argument_behind(call, i));
    bool solves = job.kind == MATRIX_LU_SOLVE || job.kind == MATRIX_TRIANGULAR_SOLVE;
    if (solves && job.arrays[1].is_shared && job.count * job.columns * job.rows <= MOST_MATRIX_ELEMENTS) {
        job.columns *= (int)job.count;
        job.arrays->bytes *= (size_t)job.count;
        job.count = 1;
    }
    return job;
}

struct matrix_job matrix_job_part(const struct matrix_job *job, int64_t first, int64_t count) {
    struct matrix_job part = *job;
    part.count = count;
    part.source += (size_t)first * job->arrays->bytes;
    part.status += first;
    for (struct job_array *array = part.arrays; array < part.arrays + MOST_JOB_ARRAYS; array++)
        if (array->bytes && !array->is_shared) array->address += (size_t)first * array->bytes;
    return part;
}
