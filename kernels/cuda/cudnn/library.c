#include "kernels/cuda/cudnn/library.h"

#include "kernels/cuda/loader.h"
#include "proto/host.h"

#include <assert.h>

struct cudnn_library *library_open(void) {
#define AS_CUDNN_SYMBOL(name) LOADER_SYMBOL(struct cudnn_library, name, cudnn##name),
    static const struct loader_symbol symbols[] = {CUDNN_FUNCTIONS(AS_CUDNN_SYMBOL){0}};
    struct cudnn_library *library = calloc(1, sizeof *library);
    bool ok = library && loader_fill(library, "libcudnn.so.9", symbols);
    if (ok && !library->Create(&library->planning) && !library->Create(&library->launching)) return library;
    library_close(library);
    return NULL;
}

void library_close(struct cudnn_library *library) {
    if (library && library->planning) library->Destroy(library->planning);
    if (library && library->launching) library->Destroy(library->launching);
    free(library);
}

cudnnBackendDescriptor_t descriptors_add(struct descriptors *d, cudnnBackendDescriptorType_t type,
                                         const struct attribute *attributes, size_t count) {
    cudnnBackendDescriptor_t made = NULL;
    assert(d->count < MOST_DESCRIPTORS);
    if (!d->status) d->status = d->library->BackendCreateDescriptor(type, &made);
    if (d->status) return NULL;
    d->items[d->count++] = made;
    for (size_t i = 0; !d->status && i < count; i++) {
        const struct attribute *a = &attributes[i];
        if (a->count)
            d->status = d->library->BackendSetAttribute(made, a->name, a->type, a->count, a->values);
    }
    if (!d->status && count) d->status = d->library->BackendFinalize(made);
    return made;
}

void descriptors_drop(struct descriptors *d, int kept) {
    while (d->count > kept) d->library->BackendDestroyDescriptor(d->items[--d->count]);
    d->status = CUDNN_STATUS_SUCCESS;
}
