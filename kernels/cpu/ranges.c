#include "kernels/cpu/ranges.h"

#include "proto/fault.h"

#include <sys/mman.h>

struct memory_range *cpu_open_range(struct backend *backend, size_t span, size_t bytes) {
    struct memory_range *range = host_alloc(sizeof *range);
    /* With a granule to spare, the start can be that of a huge page. */
    char *mapping =
        range ? mmap(NULL, span + RANGE_GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (mapping == MAP_FAILED) return free(range), NULL;
    size_t lead = -(uintptr_t)mapping % RANGE_GRANULE;
    if (lead) munmap(mapping, lead);
    munmap(mapping + lead + span, RANGE_GRANULE - lead);
    *range = (struct memory_range){mapping + lead, span};
    if (bytes >= RANGE_GRANULE) madvise(range->address, span, MADV_HUGEPAGE);
    if (cpu_resize_range(backend, range, bytes, &(struct error){0})) return range;
    cpu_close_range(backend, range);
    return NULL;
}

bool cpu_resize_range(struct backend *backend, struct memory_range *range, size_t bytes, struct error *err) {
    size_t before = ROUND_UP(range->bytes, RANGE_GRANULE), after = ROUND_UP(bytes, RANGE_GRANULE);
    (void)backend;
    if (after > before && (fault_fires(FAULT_DEVICE_ALLOC) ||
                           mprotect(range->address + before, after - before, PROT_READ | PROT_WRITE)))
        return error_set(err, ERR_OUT_OF_MEMORY, "the host has no room for %zu more bytes", after - before);
    if (after < before) {
        madvise(range->address + after, before - after, MADV_DONTNEED);
        mprotect(range->address + after, before - after, PROT_NONE);
    }
    range->bytes = bytes;
    return true;
}

void cpu_close_range(struct backend *backend, struct memory_range *range) {
    (void)backend;
    munmap(range->address, range->span);
    free(range);
}
