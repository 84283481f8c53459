#include "server/sessions/tensor.h"

#include <assert.h>
#include <utlist.h>

/* The caller holds the storage's lock, or is alone in knowing of it. */
static struct tensor *become_longest(struct tensor *tensor, const struct tensor_type *type,
                                     struct storage *storage) {
    *tensor = (struct tensor){1, *type, storage->address, storage, storage->size};
    DL_APPEND(storage->headers, tensor);
    return tensor;
}

static const struct tensor *longest_of(const struct storage *storage) {
    return storage->headers->prev;
}

struct tensor *tensor_create_reserved(struct account *account, const struct tensor_type *type,
                                      struct error *err) {
    struct storage *storage = storage_create_reserved(account, tensor_type_bytes(type), err);
    if (!storage) return NULL;
    struct tensor *tensor = host_alloc(sizeof *tensor);
    if (tensor) return become_longest(tensor, type, storage);
    storage_destroy(storage);
    return (void)error_no_memory(err), NULL;
}

struct tensor *tensor_extend(struct tensor *old, struct purse *purse, const struct tensor_type *longer,
                             size_t wanted_room, bool may_block, struct error *err) {
    struct growth growth = {tensor_type_bytes(&old->type), tensor_type_bytes(longer), wanted_room, purse,
                            may_block};
    assert(growth.bytes >= growth.kept);
    err->code = ERR_NONE;
    purse->lacking = 0;
    struct tensor *tensor = host_alloc(sizeof *tensor);
    if (!tensor) return (void)error_no_memory(err), NULL;

    struct storage *storage = old->storage;
    enum growth_outcome outcome = MUST_MOVE;
    if (storage->account == purse->account) {
        pthread_mutex_lock(&storage->lock);
        if (tensor_type_bytes(&longest_of(storage)->type) == growth.kept) {
            growth.superseded = storage->size.charged;
            outcome = storage_grow(storage, &growth, err);
        }
        if (outcome == GROWN) become_longest(tensor, longer, storage);
        pthread_mutex_unlock(&storage->lock);
    }
    if (outcome == GROWN) return tensor;
    struct storage *copy =
        outcome == MUST_MOVE && may_block ? storage_create_copy(storage, &growth, err) : NULL;
    return copy ? become_longest(tensor, longer, copy) : (free(tensor), NULL);
}

struct tensor *tensor_retain(struct tensor *tensor) {
    tensor->references++;
    return tensor;
}

void tensor_release(struct tensor *tensor) {
    if (!tensor || --tensor->references) return;
    struct storage *storage = tensor->storage;
    pthread_mutex_lock(&storage->lock);
    DL_DELETE(storage->headers, tensor);
    bool was_last = !storage->headers;
    if (!was_last) storage_shrink(storage, longest_of(storage)->size);
    pthread_mutex_unlock(&storage->lock);
    if (was_last) storage_destroy(storage);
    free(tensor);
}

bool tensor_write(struct tensor *tensor, size_t offset, const void *bytes, size_t length, struct error *err) {
    struct backend *backend = tensor_account(tensor)->backend;
    return !length || backend->vtable->write(backend, tensor->address + offset, bytes, length, err);
}

bool tensor_read(const struct tensor *tensor, size_t offset, void *bytes, size_t length, struct error *err) {
    struct backend *backend = tensor_account(tensor)->backend;
    return !length || backend->vtable->read(backend, bytes, tensor->address + offset, length, err);
}
