#include "server/sessions/tensor.h"

#include <assert.h>
#include <utlist.h>

/* The caller holds the size's lock, or is alone in knowing of it. */
static struct tensor *become_longest(struct tensor *tensor, const struct tensor_type *type,
                                     struct storage *storage) {
    *tensor = (struct tensor){1, .storage = storage, .type = *type, storage->address, storage->size};
    pthread_mutex_lock(&storage->list_lock);
    DL_APPEND(storage->headers, tensor);
    pthread_mutex_unlock(&storage->list_lock);
    return tensor;
}

/* Or NULL. It stays the longest while the size's lock is held. */
static const struct tensor *longest_of(struct storage *storage) {
    pthread_mutex_lock(&storage->list_lock);
    const struct tensor *longest = storage->headers ? storage->headers->prev : NULL;
    pthread_mutex_unlock(&storage->list_lock);
    return longest;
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
        pthread_mutex_lock(&storage->size_lock);
        if (tensor_type_bytes(&longest_of(storage)->type) == growth.kept) {
            growth.superseded = storage->size.charged;
            outcome = storage_grow(storage, &growth, err);
        }
        if (outcome == GROWN) become_longest(tensor, longer, storage);
        pthread_mutex_unlock(&storage->size_lock);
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

static bool remove_header(struct tensor *tensor, bool even_longest) {
    struct storage *storage = tensor->storage;
    pthread_mutex_lock(&storage->list_lock);
    bool removes = even_longest || tensor->next;
    if (removes) DL_DELETE(storage->headers, tensor);
    pthread_mutex_unlock(&storage->list_lock);
    return removes;
}

static void remove_longest(struct tensor *tensor) {
    struct storage *storage = tensor->storage;
    pthread_mutex_lock(&storage->size_lock);
    remove_header(tensor, true);
    const struct tensor *longest = longest_of(storage);
    if (longest) storage_shrink(storage, longest->size);
    pthread_mutex_unlock(&storage->size_lock);
    if (!longest) storage_destroy(storage);
}

void tensor_release(struct tensor *tensor) {
    if (!tensor || --tensor->references) return;
    if (!remove_header(tensor, false)) remove_longest(tensor);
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
