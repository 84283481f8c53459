#include "server/jobs/kept_bundle.h"

#include <stdalign.h>
#include <string.h>

static size_t data_bytes(const struct shown_tensor *item) {
    return item->with_data ? tensor_type_bytes(&item->type) : 0;
}

static size_t aligned(size_t bytes) {
    return (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

/* One block has the items, then room for their elements, and then their names. Returns that room. */
static char *create(struct request *req, const struct bundle *bundle, size_t room, struct kept_bundle **out) {
    struct account *tenant = req->tenant->sessions.account;
    size_t head = aligned(sizeof **out + bundle->count * sizeof *bundle->items), bytes = head + room;
    for (size_t i = 0; i < bundle->count; i++) bytes += strlen(bundle->items[i].name) + 1;
    if (!account_charge_records(tenant, bytes, &req->err)) return NULL;
    struct kept_bundle *kept = *out = host_alloc(bytes);
    if (!kept) return account_refund_records(tenant, bytes), (void)error_no_memory(&req->err), NULL;
    *kept = (struct kept_bundle){1, tenant, bytes, {kept->items, bundle->count}};
    char *name = (char *)kept + head + room;
    for (size_t i = 0; i < bundle->count; i++) {
        kept->items[i] = (struct shown_tensor){name, bundle->items[i].type, bundle->items[i].with_data};
        name = stpcpy(name, bundle->items[i].name) + 1;
    }
    return (char *)kept + head;
}

struct kept_bundle *kept_bundle_on_host(struct request *req, const struct bundle *bundle) {
    struct kept_bundle *kept;
    size_t bytes = 0;
    for (size_t i = 0; i < bundle->count; i++) bytes += aligned(data_bytes(&bundle->items[i]));
    char *room = create(req, bundle, bytes, &kept);
    if (!room) return NULL;
    for (size_t i = 0; i < bundle->count; room += aligned(data_bytes(&bundle->items[i++]))) {
        const struct shown_tensor *item = &bundle->items[i];
        if (item->with_data) kept->items[i].elements = room;
        if (!data_bytes(item)) continue;
        if (item->elements)
            memcpy(room, item->elements, data_bytes(item));
        else if (!tensor_read(item->tensor, item->offset, room, data_bytes(item), &req->err))
            return kept_bundle_release(kept), NULL;
    }
    return kept;
}

/* Whether it is most of the tensor that it lies in, so that keeping that one wastes less than a copy needs.
 */
static bool stays_in_place(const struct shown_tensor *item) {
    return !item->elements && item->tensor && 2 * data_bytes(item) > tensor_type_bytes(&item->tensor->type);
}

size_t kept_bundle_device_bytes(const struct bundle *bundle) {
    size_t bytes = 0;
    for (const struct shown_tensor *item = bundle->items; item < bundle->items + bundle->count; item++)
        bytes += stays_in_place(item) ? 0 : data_bytes(item);
    return bytes;
}

static bool keep_on_device(struct request *req, const struct shown_tensor *item, struct shown_tensor *kept) {
    struct backend *backend = req->service->backend;
    if (stays_in_place(item)) {
        kept->tensor = tensor_retain((struct tensor *)item->tensor);
        kept->offset = item->offset;
        return true;
    }
    struct tensor *copy = request_create_tensor(req, &item->type);
    if (!(kept->tensor = copy)) return false;
    if (!data_bytes(item)) return true;
    return item->elements
               ? tensor_write(copy, 0, item->elements, data_bytes(item), &req->err)
               : backend->vtable->copy(backend, copy->address, item->tensor->address + item->offset,
                                       data_bytes(item), 0, &req->err);
}

struct kept_bundle *kept_bundle_on_device(struct request *req, const struct bundle *bundle) {
    struct kept_bundle *kept;
    if (!create(req, bundle, 0, &kept)) return NULL;
    for (size_t i = 0; i < bundle->count; i++)
        if (bundle->items[i].with_data && !keep_on_device(req, &bundle->items[i], &kept->items[i]))
            return kept_bundle_release(kept), NULL;
    return kept;
}

void kept_bundle_release(struct kept_bundle *kept) {
    if (!kept || --kept->references) return;
    for (size_t i = 0; i < kept->bundle.count; i++) tensor_release((struct tensor *)kept->items[i].tensor);
    account_refund_records(kept->tenant, kept->bytes);
    free(kept);
}
