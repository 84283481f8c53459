/* Where the outputs of a run or a job go: to stdout as text, or to the file of --to. */
#pragma once

#include "clients/c/library/exchange.h"
#include "clients/c/tensorctl/commands/call_line.h"
#include "clients/c/tensorctl/print/tensors.h"

struct destination {
    const char *path, *format; /* NULL for text */
    FILE *file;
    struct tensor_style style;
};

/* It comes before the work, so that a mistake in the flags costs none. */
struct destination destination_open(const struct invocation *in);

/* Each ends the command if the request fails, or with `outputs` NULL has failed. */
void outputs_download(struct invocation *in, const struct call_line *line, struct exchange *x,
                      const struct destination *destination);
void outputs_print_take(const struct invocation *in, const struct call_line *line, tensord_bundle *outputs,
                        const struct tensor_style *style);
