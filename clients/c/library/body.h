/* A request's body: some text and then tensors' data, which is sent from where it lies; or a file. */
#pragma once

#include "clients/c/library/failure.h"

struct body {
    struct text head;
    const struct tensord_tensor *tensors;
    size_t count;
    FILE *file;
    const char *media_type; /* with NULL, the daemon tells by the first bytes */
    size_t piece, offset;   /* how far it has been read; piece 0 is the head */
};

/* Makes it a safetensors file of the tensors, which it borrows. `metadata` is a JSON object, or NULL. */
bool body_of_tensors(struct body *body, const struct tensord_tensor *tensors, size_t count,
                     const char *metadata, struct failure *failure);

int64_t body_length(const struct body *body); /* -1 if unknown, as for a pipe */

/* Returns how many bytes it gave; 0 at the end, or when the file has failed. */
size_t body_read(struct body *body, char *out, size_t room);
