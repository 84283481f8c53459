#include "server/sessions/tensor.h"

struct tensor *tensor_create_reserved(struct account *account, const struct tensor_type *type,
                                      struct error *err) {
    struct backend *backend = account->backend;
    size_t bytes = tensor_type_bytes(type);
    void *address = NULL;
    struct tensor *tensor = host_alloc(sizeof *tensor);
    if ((tensor || error_no_memory(err)) &&
        (!bytes || backend->vtable->alloc(backend, bytes, &address, err))) {
        *tensor = (struct tensor){1, *type, address, account_retain(account)};
        return tensor;
    }
    account_refund(account, (struct charge){bytes});
    free(tensor);
    return NULL;
}

struct tensor *tensor_retain(struct tensor *tensor) {
    tensor->references++;
    return tensor;
}

void tensor_release(struct tensor *tensor) {
    if (!tensor || --tensor->references) return;
    struct backend *backend = tensor->account->backend;
    if (tensor->address) backend->vtable->free(backend, tensor->address);
    account_refund(tensor->account, (struct charge){tensor_type_bytes(&tensor->type)});
    account_release(tensor->account);
    free(tensor);
}

bool tensor_write(struct tensor *tensor, size_t offset, const void *bytes, size_t length, struct error *err) {
    struct backend *backend = tensor->account->backend;
    return !length || backend->vtable->write(backend, tensor->address + offset, bytes, length, err);
}

bool tensor_read(const struct tensor *tensor, size_t offset, void *bytes, size_t length, struct error *err) {
    struct backend *backend = tensor->account->backend;
    return !length || backend->vtable->read(backend, bytes, tensor->address + offset, length, err);
}
