/* What a stored program takes and gives, as the protocol's metadata shows it. */
#pragma once

#include "server/api/execution.h"

/* An extent of -1 may vary. */
struct port {
    const char *name;
    struct tensor_type type;
};

/* In the request's arena. */
struct signature {
    struct port *inputs, *outputs;
    size_t input_count, output_count;
    bool has_batch_axis; /* every input and output starts with the same variable extent */
};

/* For an execution that stored_program_find made. It traces, and so belongs on a worker.
 * It fails as stored_program_bind does. */
bool signature_find(struct execution *x, struct signature *signature);
