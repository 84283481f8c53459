/* What the files of this folder share. */
#pragma once

#include "kernels/cuda/rows/overlap.cuh"
#include "kernels/cuda/rows/rows.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

enum { WARP = 32 };

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

namespace rows {

constexpr int THREADS = 256;
constexpr unsigned WHOLE_WARP = ~0U;

/* The runtime numbers its errors as the driver does. */
inline CUresult launched() {
    return static_cast<CUresult>(cudaGetLastError());
}

/* For a kernel that keeps the rules of rows/overlap.cuh. A processor cannot change its split of on-chip
 * memory while a block is on it, so one that waits there asks for enough shared memory to let attention in.
 */
template <class Kernel, class... Arguments>
CUresult launch_in_turn(Kernel kernel, cudaLaunchConfig_t config, bool overlaps, Arguments... arguments) {
    cudaLaunchAttribute overlap[] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                     {cudaLaunchAttributePreferredSharedMemoryCarveout}};
    overlap[0].val.programmaticStreamSerializationAllowed = 1;
    overlap[1].val.sharedMemCarveout = 60; /* percent */
    config.attrs = overlap;
    config.numAttrs = overlaps ? COUNT(overlap) : 0;
    cudaLaunchKernelEx(&config, kernel, arguments...);
    return launched();
}

inline CUresult clear(void *memory, size_t bytes, CUstream stream) {
    return static_cast<CUresult>(cudaMemsetAsync(memory, 0, bytes, stream));
}

inline int bit_width(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* For kernels whose threads stride over `count` elements. */
inline unsigned blocks_for(int64_t count) {
    return static_cast<unsigned>(LESSER(CEIL_DIV(count, THREADS), 1 << 16));
}

#define FOR_EACH_THREAD(i, count)                                              \
    for (int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x; i < (count); \
         i += int64_t{gridDim.x} * THREADS)

/* Hands out a workspace's arrays. One that starts at NULL measures what they need. */
class Workspace {
    static constexpr size_t ALIGNMENT = 256;
    uintptr_t next;

  public:
    explicit Workspace(void *start = nullptr) : next(reinterpret_cast<uintptr_t>(start)) {
    }

    template <class T> T *take(size_t count) {
        uintptr_t start = ROUND_UP(next, ALIGNMENT);
        next = start + count * sizeof(T);
        return reinterpret_cast<T *>(start);
    }

    size_t measured() const {
        return next ? ROUND_UP(next, ALIGNMENT) + ALIGNMENT : 0;
    }
};

/* Calls `use` with a zero of the unsigned type of that size, which is at most Widest's. A kernel that
 * branches so, around a whole tile's loads, serves many dtypes. */
#pragma nv_exec_check_disable
template <class Widest = uint64_t, class Use> __host__ DEVICE auto with_bits(size_t size, Use use) {
    if (size == 1) return use(uint8_t{});
    if (size == 2) return use(uint16_t{});
    if (size == 4) return use(uint32_t{});
    return use(Widest{});
}

/* A half becomes a float, and anything else stays. */
template <class T> DEVICE auto widened(T value) {
    if constexpr (std::is_class_v<T>)
        return static_cast<float>(value);
    else
        return value;
}

template <class T, class Wide> DEVICE T narrowed(Wide value) {
    return static_cast<T>(static_cast<decltype(widened(T{}))>(value));
}

/* Each file is a module. These load all the kernels of one. */
CUresult load_module_of(const void *kernel);
CUresult load_bins(), load_change(), load_expand(), load_few_rows(), load_matrices(), load_mirror(),
    load_places(), load_ranks(), load_scan(), load_scatter(), load_select(), load_sort(), load_tally();

} // namespace rows
