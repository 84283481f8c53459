/* The device memory under tensors, and the rules for its spare room. It is either a plain allocation, which
 * has to move when it is full, or a range, which grows where it is. */
#pragma once

#include "server/sessions/purse.h"

#include <pthread.h>

struct storage_size {
    size_t charged; /* its bytes and the spare ones */
    size_t room;    /* the same, or for a range that has grown, up to the end of that granule */
};

struct storage {
    struct account *account;
    char *address;
    struct memory_range *range; /* or NULL */

    /* Reading the memory needs no lock. This one is held while the longest header changes, which may wait
     * for the device, and so is apart from the list's. It is taken first. */
    pthread_mutex_t size_lock;
    struct storage_size size; /* that of the longest */

    pthread_mutex_t list_lock;
    struct tensor *headers; /* all that are alive, the shortest first. Nothing else holds a storage. */

    atomic_int exports; /* the downloads and saves that hold one of them */
};

/* What an append asks for. */
struct growth {
    size_t kept, bytes; /* before and after */
    size_t wanted_room;
    struct purse *purse;
    bool may_block;
    size_t superseded; /* the charge that should end soon after a move, with the old storage */
};

enum growth_outcome { GROWN, MUST_MOVE, NOT_GROWN /* with an error, or to be tried again */ };

/* Takes over a lasting charge of that size, whatever the result. It has no spare room. */
struct storage *storage_create_reserved(struct account *account, size_t bytes, struct error *err);

/* Blocks. NULL with no error if the purse is lacking. */
struct storage *storage_create_copy(const struct storage *source, const struct growth *growth,
                                    struct error *err);
void storage_destroy(struct storage *storage);

/* Both need the size's lock. Shrinking is to a size that it has had. */
enum growth_outcome storage_grow(struct storage *storage, const struct growth *growth, struct error *err);
void storage_shrink(struct storage *storage, struct storage_size size);
