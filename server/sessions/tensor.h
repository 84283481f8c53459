/* A compact buffer on the device. Once others can see it, it never changes, so readers need no lock; it is
 * charged until its last reference goes. Threads: any. */
#pragma once

#include "server/sessions/account.h"

struct tensor {
    atomic_int references;
    struct tensor_type type;
    char *address; /* NULL if it is empty */
    struct account *account;
    /* A bit for each axis: its extent differs from that of the tensor which this one replaced; and, under
     * this name, it has once done so twice in a row. session_commit sets them. */
    unsigned char changed_axes, varying_axes;
};

/* Takes over a lasting charge of its size, whatever the result. Its elements are not set. */
struct tensor *tensor_create_reserved(struct account *account, const struct tensor_type *type,
                                      struct error *err);

struct tensor *tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);

bool tensor_write(struct tensor *tensor, size_t offset, const void *bytes, size_t length, struct error *err);
bool tensor_read(const struct tensor *tensor, size_t offset, void *bytes, size_t length, struct error *err);
