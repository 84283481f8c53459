/* A tensor is a header: a type over the first bytes of a storage. Once others can see it, those bytes change
 * only while nobody reads them (gate.h), so readers need no lock. An append writes past them, under a longer
 * header. Threads: any. */
#pragma once

#include "server/sessions/storage.h"

#define BYSTANDER ((int64_t)1 << 32)

struct tensor {
    _Atomic int64_t references; /* a bystander's counts that much, so that one load tells both kinds */
    struct tensor *prev, *next; /* among the storage's headers */
    struct storage *storage;
    char gap[32]; /* all readers change the count, so what they only read is in other cache lines */
    struct tensor_type type;
    char *address;            /* NULL if it has no room */
    struct storage_size size; /* what it needs the storage to keep */
    atomic_int gate;
};

/* Takes over a lasting charge of its size, whatever the result. Its elements are not set. */
struct tensor *tensor_create_reserved(struct account *account, const struct tensor_type *type,
                                      struct error *err);

/* How a request appends, with its session's turn held:
 *  1. For each tensor, it calls this (in the daemon, request_extend_tensor) until it has the longer header.
 *     Most calls take no driver call and do not block. Headers that it has got stay valid over a retry.
 *  2. It has the new rows written from `address` + old's bytes on. The address need not be old's. A job takes
 *     the header in `kept`, so that the scheduler makes none. It may drop `old` at any time from here.
 *  3. It commits the header, or releases it. Then it empties the purse, as request_release_state does.
 *
 * A header whose first bytes are old's, and whose others are not set. It shares old's storage if that is the
 * purse's account's, has no longer header, and has or can get the room. Otherwise it gets a copy. Releasing
 * it undoes all that. Do so before the turn passes on, or the session's next append will copy.
 *
 * It has `wanted_room` bytes if the rules for spare room allow: see tensor_room. NULL with ERR_NONE asks for
 * another call: once the purse has what it is `lacking`, or if that is 0, with `may_block`. */
struct tensor *tensor_extend(struct tensor *old, struct purse *purse, const struct tensor_type *longer,
                             size_t wanted_room, bool may_block, struct error *err);

struct tensor *tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);

/* The bytes from its address on that kernels may read, its own included. The others hold zeros or what its
 * session appended, and may be changing. */
static inline size_t tensor_room(const struct tensor *tensor) {
    return tensor->size.room;
}

static inline struct account *tensor_account(const struct tensor *tensor) {
    return tensor->storage->account;
}

bool tensor_write(struct tensor *tensor, size_t offset, const void *bytes, size_t length, struct error *err);
bool tensor_read(const struct tensor *tensor, size_t offset, void *bytes, size_t length, struct error *err);
