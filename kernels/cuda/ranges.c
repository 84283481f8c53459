#include "kernels/cuda/ranges.h"

#include "proto/host.h"

#include <utlist.h>

/* No mapping crosses a multiple of this. So a spare can be cut back in small steps, and no one call keeps the
 * driver from other threads for long. */
#define SECTION (256 * MIB)
enum { MOST_SPARES = 16 };

static size_t section_start(size_t offset) {
    return offset - offset % SECTION;
}

static CUresult map_once(CUmemLocation device, CUdeviceptr start, size_t bytes) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemGenericAllocationHandle handle;
    CUresult result = cuMemCreate(&handle, bytes, &properties, 0);
    if (result) return result;
    result = cuMemMap(start, bytes, 0, handle, 0);
    cuMemRelease(handle); /* the mapping keeps it */
    if (result) return result;
    result = cuMemSetAccess(start, bytes, &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    if (result) cuMemUnmap(start, bytes);
    return result;
}

CUresult range_map(const struct ranges *ranges, struct cuda_range *range, size_t end) {
    while (range->mapped < end) {
        size_t bytes = LESSER(end, section_start(range->mapped) + SECTION) - range->mapped;
        CUresult result = map_once((CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, ranges->ordinal},
                                   device_pointer(range->is.address) + range->mapped, bytes);
        if (result) return result;
        range->mapped += bytes;
    }
    return CUDA_SUCCESS;
}

void range_unmap(struct cuda_range *range, size_t end) {
    while (range->mapped > end) {
        size_t start = GREATER(end, section_start(range->mapped - 1));
        cuMemUnmap(device_pointer(range->is.address) + start, range->mapped - start);
        range->mapped = start;
    }
}

static struct cuda_range *range_create(size_t span) {
    struct cuda_range *range = host_alloc(sizeof *range);
    CUdeviceptr start;
    if (!range || cuMemAddressReserve(&start, span, RANGE_GRANULE, 0, 0)) return free(range), NULL;
    *range = (struct cuda_range){{device_address(start), span}};
    return range;
}

static void range_destroy(struct cuda_range *range) {
    if (!range) return;
    range_unmap(range, 0);
    cuMemAddressFree(device_pointer(range->is.address), range->is.span);
    free(range);
}

static struct cuda_range *remove_locked(struct ranges *ranges, struct cuda_range *spare) {
    if (!spare) return NULL;
    DL_DELETE(ranges->spares, spare);
    ranges->spare_count--;
    return spare;
}

static struct cuda_range *take_oldest(struct ranges *ranges, int beyond) {
    pthread_mutex_lock(&ranges->lock);
    struct cuda_range *oldest = remove_locked(ranges, ranges->spare_count > beyond ? ranges->spares : NULL);
    pthread_mutex_unlock(&ranges->lock);
    return oldest;
}

struct cuda_range *ranges_take(struct ranges *ranges, size_t span, size_t bytes) {
    size_t end = ROUND_UP(bytes, RANGE_GRANULE);
    struct cuda_range *best = NULL;
    pthread_mutex_lock(&ranges->lock);
    for (struct cuda_range *spare = ranges->spares; spare; spare = spare->next)
        if (spare->is.span == span && spare->mapped <= end && (!best || spare->mapped > best->mapped))
            best = spare;
    remove_locked(ranges, best);
    pthread_mutex_unlock(&ranges->lock);
    return best ? best : range_create(span);
}

void ranges_keep_spare(struct ranges *ranges, struct cuda_range *range) {
    if (!range->mapped) {
        range_destroy(range);
        return;
    }
    pthread_mutex_lock(&ranges->lock);
    DL_APPEND(ranges->spares, range);
    ranges->spare_count++;
    pthread_mutex_unlock(&ranges->lock);
    range_destroy(take_oldest(ranges, MOST_SPARES));
}

size_t ranges_shed(struct ranges *ranges, size_t bytes) {
    for (struct cuda_range *spare; bytes && (spare = take_oldest(ranges, 0));) {
        size_t before = spare->mapped;
        range_unmap(spare, section_start(before - LESSER(bytes, before)));
        bytes -= LESSER(bytes, before - spare->mapped);
        ranges_keep_spare(ranges, spare);
    }
    return bytes;
}
