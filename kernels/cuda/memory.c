#include "kernels/cuda/memory.h"

#include "kernels/cuda/rows/rows.h"
#include "proto/fault.h"

#include <string.h>

#define PIECE (2 * MIB)

static CUresult open_slot(struct copy_slot *slot, char *pinned) {
    CUresult result = cuStreamCreate(&slot->stream, CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; !result && i < 2; i++) {
        slot->pieces[i] = pinned + i * PIECE;
        result = cuEventCreate(&slot->copied[i], CU_EVENT_DISABLE_TIMING);
    }
    return result;
}

static CUresult open_pool(struct memory *memory, int ordinal) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    cuuint64_t keep_everything = UINT64_MAX; /* by default, each wait hands idle memory back */
    CUresult result = cuMemPoolCreate(&memory->pool, &properties);
    if (!result)
        result = cuMemPoolSetAttribute(memory->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_everything);
    return result ? result : cuStreamCreate(&memory->housekeeping, CU_STREAM_NON_BLOCKING);
}

CUresult memory_open(struct memory *memory, int ordinal, bool has_pools) {
    *memory = (struct memory){.ranges = {ordinal, PTHREAD_MUTEX_INITIALIZER},
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .slot_freed = PTHREAD_COND_INITIALIZER};
    CUresult result = cuMemGetInfo(&(size_t){0}, &memory->device_bytes);
    if (!result && has_pools) result = open_pool(memory, ordinal);
    if (!result) result = cuMemHostAlloc(&memory->pinned, 2 * PIECE * COPY_SLOTS, 0);
    for (size_t i = 0; !result && i < COPY_SLOTS; i++) {
        result = open_slot(&memory->slots[i], (char *)memory->pinned + i * 2 * PIECE);
        memory->slots[i].next_free = memory->free_slots;
        memory->free_slots = &memory->slots[i];
    }
    return result;
}

void memory_close(struct memory *memory) {
    for (struct copy_slot *slot = memory->slots; slot < memory->slots + COPY_SLOTS; slot++) {
        for (int i = 0; i < 2; i++)
            if (slot->copied[i]) cuEventDestroy(slot->copied[i]);
        if (slot->stream) cuStreamDestroy(slot->stream);
    }
    ranges_shed(&memory->ranges, SIZE_MAX);
    if (memory->pinned) cuMemFreeHost(memory->pinned);
    if (memory->housekeeping) {
        cuStreamSynchronize(memory->housekeeping);
        cuStreamDestroy(memory->housekeeping);
    }
    if (memory->pool) cuMemPoolDestroy(memory->pool);
}

static size_t pool_bytes(const struct memory *memory) {
    cuuint64_t bytes = 0;
    if (memory->pool) cuMemPoolGetAttribute(memory->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return bytes;
}

/* The pool and the spare ranges both keep what has been freed. Whichever takes more from the driver first has
 * the other give as much back, so that together they hold no more than was once in use. */
static void give_back_idle(struct memory *memory, size_t bytes) {
    bytes = ranges_shed(&memory->ranges, bytes);
    if (!bytes || !memory->pool) return;
    size_t held = pool_bytes(memory);
    cuStreamSynchronize(memory->housekeeping); /* only then does the pool know of the latest frees */
    cuMemPoolTrimTo(memory->pool, held - LESSER(bytes, held));
}

static CUresult allocate(struct memory *memory, size_t bytes, CUdeviceptr *pointer) {
    CUresult result = memory->pool
                          ? cuMemAllocFromPoolAsync(pointer, bytes, memory->pool, memory->housekeeping)
                          : cuMemAlloc(pointer, bytes);
    if (!result && memory->pool) memory->allocated++;
    /* The pool keeps all that it gathered for a failed allocation, which would leave none to load kernels in.
     */
    if (result == CUDA_ERROR_OUT_OF_MEMORY) give_back_idle(memory, SIZE_MAX);
    return result;
}

static CUresult allocate_beside_spares(struct memory *memory, size_t bytes, CUdeviceptr *pointer) {
    size_t before = pool_bytes(memory);
    CUresult result = allocate(memory, bytes, pointer);
    size_t after = memory->pool ? pool_bytes(memory) : bytes;
    ranges_shed(&memory->ranges, after - LESSER(before, after));
    return result == CUDA_ERROR_OUT_OF_MEMORY ? allocate(memory, bytes, pointer) : result;
}

CUresult memory_alloc(struct memory *memory, size_t bytes, void **address) {
    if (fault_fires(FAULT_DEVICE_ALLOC) || bytes > memory->device_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    CUdeviceptr pointer = 0;
    CUresult result =
        (memory->ranges.spare_count ? allocate_beside_spares : allocate)(memory, bytes, &pointer);
    if (!result) *address = device_address(pointer);
    return result;
}

CUresult memory_settle(struct memory *memory) {
    unsigned long allocated = memory->allocated;
    if (memory->settled >= allocated) return CUDA_SUCCESS;
    CUresult result = cuStreamSynchronize(memory->housekeeping);
    if (!result) memory->settled = allocated; /* a race can only set it back, which costs a wait */
    return result;
}

void memory_free(struct memory *memory, void *address) {
    if (!address) return;
    if (memory->pool)
        cuMemFreeAsync(device_pointer(address), memory->housekeeping);
    else
        cuMemFree(device_pointer(address));
}

static struct cuda_range *cuda_range_of(struct memory_range *range) {
    return CONTAINER_OF(range, struct cuda_range, is);
}

static CUresult map_range(struct memory *memory, struct cuda_range *range, size_t bytes) {
    size_t end = ROUND_UP(bytes, RANGE_GRANULE);
    if (fault_fires(FAULT_DEVICE_ALLOC) || end > memory->device_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    give_back_idle(memory, end - range->mapped);
    CUresult result = range_map(&memory->ranges, range, end);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
    give_back_idle(memory, SIZE_MAX);
    return range_map(&memory->ranges, range, end);
}

struct memory_range *memory_open_range(struct memory *memory, size_t span, size_t bytes) {
    struct cuda_range *range = ranges_take(&memory->ranges, span, bytes);
    if (!range) return NULL;
    range->is.bytes = bytes;
    if (!map_range(memory, range, bytes)) return &range->is;
    range_unmap(range, 0);
    ranges_keep_spare(&memory->ranges, range);
    return NULL;
}

CUresult memory_resize_range(struct memory *memory, struct memory_range *range, size_t bytes) {
    CUresult result = CUDA_SUCCESS;
    if (bytes > range->bytes) {
        result = map_range(memory, cuda_range_of(range), bytes);
        if (!result)
            result = memory_copy(memory, range->address + range->bytes, NULL, 0, bytes - range->bytes);
    }
    if (!result) range->bytes = bytes;
    range_unmap(cuda_range_of(range), ROUND_UP(range->bytes, RANGE_GRANULE));
    return result;
}

void memory_close_range(struct memory *memory, struct memory_range *range) {
    ranges_keep_spare(&memory->ranges, cuda_range_of(range));
}

static struct copy_slot *take_slot(struct memory *memory) {
    pthread_mutex_lock(&memory->lock);
    while (!memory->free_slots) pthread_cond_wait(&memory->slot_freed, &memory->lock);
    struct copy_slot *slot = memory->free_slots;
    memory->free_slots = slot->next_free;
    pthread_mutex_unlock(&memory->lock);
    return slot;
}

/* Waits for the slot's copies first. Returns the earlier failure, if there are two. */
static CUresult return_slot(struct memory *memory, struct copy_slot *slot, CUresult result) {
    CUresult finished = cuStreamSynchronize(slot->stream);
    pthread_mutex_lock(&memory->lock);
    slot->next_free = memory->free_slots;
    memory->free_slots = slot;
    pthread_mutex_unlock(&memory->lock);
    pthread_cond_signal(&memory->slot_freed);
    return result ? result : finished;
}

static CUresult send_piece(struct copy_slot *slot, void *address, const char *host, size_t bytes,
                           size_t start) {
    size_t turn = start / PIECE % 2, length = LESSER(PIECE, bytes - start);
    CUresult result = start >= 2 * PIECE ? cuEventSynchronize(slot->copied[turn]) : CUDA_SUCCESS;
    if (result) return result;
    memcpy(slot->pieces[turn], host + start, length);
    result = cuMemcpyHtoDAsync(device_pointer(address) + start, slot->pieces[turn], length, slot->stream);
    return result ? result : cuEventRecord(slot->copied[turn], slot->stream);
}

CUresult memory_write(struct memory *memory, void *address, const void *host, size_t bytes) {
    struct copy_slot *slot = take_slot(memory);
    CUresult result = memory_settle(memory);
    for (size_t start = 0; !result && start < bytes; start += PIECE)
        result = send_piece(slot, address, host, bytes, start);
    return return_slot(memory, slot, result);
}

static CUresult fetch_piece(struct copy_slot *slot, const void *address, size_t bytes, size_t start) {
    size_t turn = start / PIECE % 2;
    CUresult result = cuMemcpyDtoHAsync(slot->pieces[turn], device_pointer(address) + start,
                                        LESSER(PIECE, bytes - start), slot->stream);
    return result ? result : cuEventRecord(slot->copied[turn], slot->stream);
}

CUresult memory_read(struct memory *memory, void *host, const void *address, size_t bytes) {
    struct copy_slot *slot = take_slot(memory);
    CUresult result = memory_settle(memory);
    if (!result) result = fetch_piece(slot, address, bytes, 0);
    for (size_t start = 0; !result && start < bytes; start += PIECE) {
        size_t turn = start / PIECE % 2;
        if (start + PIECE < bytes) result = fetch_piece(slot, address, bytes, start + PIECE);
        if (!result) result = cuEventSynchronize(slot->copied[turn]);
        if (!result) memcpy((char *)host + start, slot->pieces[turn], LESSER(PIECE, bytes - start));
    }
    return return_slot(memory, slot, result);
}

CUresult memory_copy(struct memory *memory, void *to, const void *from, size_t bytes, size_t zeros) {
    struct copy_slot *slot = take_slot(memory);
    CUresult result = memory_settle(memory);
    if (!result && bytes)
        result = cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, slot->stream);
    if (!result && zeros) result = cuMemsetD8Async(device_pointer(to) + bytes, 0, zeros, slot->stream);
    return return_slot(memory, slot, result);
}

CUresult memory_change(struct memory *memory, const struct slice_change *change) {
    struct copy_slot *slot = take_slot(memory);
    CUresult result = memory_settle(memory);
    return return_slot(memory, slot, result ? result : rows_change(change, slot->stream));
}
