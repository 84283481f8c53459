/* A block counts a run of the elements in shared memory, beside a copy of the edges. If those do not fit,
 * both stay in the device's memory. */
#include "kernels/cuda/rows/common.cuh"
#include "kernels/routines/bins.h"

using namespace rows;

namespace {

constexpr int BIN_THREADS = 512, ITEMS = 8, STRETCH = BIN_THREADS * ITEMS, MOST_CACHED_BINS = 4000;
using Wide = unsigned long long;

DEFINE_BIN_FUNCTIONS(DEVICE, int32_t)

template <class T, bool CACHED>
__global__ void __launch_bounds__(BIN_THREADS) count_runs(const __grid_constant__ bin_job job, int64_t run) {
    extern __shared__ double cached_edges[];
    auto *cached_counts = reinterpret_cast<uint32_t *>(cached_edges + job.bins + 1);
    auto runs = static_cast<uint32_t>(CEIL_DIV(job.count, run));
    int64_t request = blockIdx.x / runs, first = blockIdx.x % runs * run,
            end = LESSER(first + run, job.count);
    const T *x = static_cast<const T *>(job.x) + request * job.x_stride;
    const double *edges = job.edges + request * job.edges_stride;
    Wide *counts = reinterpret_cast<Wide *>(job.counts) + request * job.bins;
    for (int i = threadIdx.x; CACHED && i <= job.bins; i += BIN_THREADS)
        cached_edges[i] = edges[i], cached_counts[i] = 0;
    __syncthreads();
    bins among = bins_between(CACHED ? cached_edges : edges, job.bins);
    for (int64_t at = first + threadIdx.x; at < end; at += STRETCH) {
        int left = static_cast<int>(LESSER(end - at, STRETCH));
        T elements[ITEMS];
        UNROLL for (int i = 0; i < ITEMS; i++) elements[i] =
            i * BIN_THREADS < left ? x[at + i * BIN_THREADS] : T{};
        UNROLL for (int i = 0; i < ITEMS; i++) {
            int bin =
                i * BIN_THREADS < left ? bins_find(&among, static_cast<double>(widened(elements[i]))) : -1;
            if (bin >= 0 && CACHED) atomicAdd(&cached_counts[bin], 1);
            if (bin >= 0 && !CACHED) atomicAdd(&counts[bin], 1);
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; CACHED && i < job.bins; i += BIN_THREADS)
        if (cached_counts[i]) atomicAdd(&counts[i], cached_counts[i]);
}

template <bool CACHED> auto kernel_for(dtype type) {
    switch (type) {
    case DT_BOOL:
    case DT_U8: return &count_runs<uint8_t, CACHED>;
    case DT_U16: return &count_runs<uint16_t, CACHED>;
    case DT_U32: return &count_runs<uint32_t, CACHED>;
    case DT_U64: return &count_runs<uint64_t, CACHED>;
    case DT_I8: return &count_runs<int8_t, CACHED>;
    case DT_I16: return &count_runs<int16_t, CACHED>;
    case DT_I32: return &count_runs<int32_t, CACHED>;
    case DT_I64: return &count_runs<int64_t, CACHED>;
    case DT_F16: return &count_runs<__half, CACHED>;
    case DT_BF16: return &count_runs<__nv_bfloat16, CACHED>;
    case DT_F32: return &count_runs<float, CACHED>;
    default: return &count_runs<double, CACHED>;
    }
}

} // namespace

CUresult rows::load_bins() {
    return load_module_of(reinterpret_cast<const void *>(count_runs<float, true>));
}

CUresult rows_count_bins(const bin_job *job, CUstream stream) {
    constexpr int64_t ENOUGH_BLOCKS = 2048, LONGEST_RUN = 1 << 20;
    bool cached = job->bins <= MOST_CACHED_BINS;
    int64_t run = LESSER(ROUND_UP(CEIL_DIV(job->count * job->requests, ENOUGH_BLOCKS), STRETCH), LONGEST_RUN);
    size_t shared_bytes = cached ? (job->bins + 1) * (sizeof(double) + sizeof(uint32_t)) : 0;
    auto kernel = cached ? kernel_for<true>(job->dtype) : kernel_for<false>(job->dtype);
    if (CUresult result = clear(job->counts, job->requests * job->bins * sizeof *job->counts, stream))
        return result;
    kernel<<<static_cast<unsigned>(job->requests * CEIL_DIV(job->count, run)), BIN_THREADS, shared_bytes,
             stream>>>(*job, run);
    return launched();
}
