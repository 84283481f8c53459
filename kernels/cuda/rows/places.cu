/* Copies between a padded tensor and the compact one at a place. Only the device knows a request's address
 * and extents, so each block finds for itself how many bytes a thread can move at a time. */
#include "kernels/cuda/rows/common.cuh"

using namespace rows;

namespace {

constexpr int WIDEST = sizeof(uint4), MOST_REQUEST_BLOCKS = 65535;

template <class T> DEVICE T *of_request(const each_request &x, int64_t request) {
    return reinterpret_cast<T *>(x.address + request * x.stride);
}

/* One request's two tensors. */
struct Pair {
    char *padded, *compact;
    const int64_t *extents;
};

/* The most bytes that every row of the padded tensor is a whole number of, at an address that is too. */
int widest_unit(const place_job &job) {
    int64_t last = job.shape.rank - 1;
    if (last < 0 || job.stride[last] != job.element_size) return static_cast<int>(job.element_size);
    int64_t all = WIDEST | reinterpret_cast<int64_t>(job.padded.address) | job.padded.stride |
                  job.shape.dim[last] * job.element_size;
    for (int axis = 0; axis < last; axis++) all |= job.stride[axis];
    return static_cast<int>(all & -all);
}

template <bool FETCHES, class Unit> DEVICE void move_units(const place_job &job, const Pair &pair) {
    const int last = static_cast<int>(job.shape.rank) - 1,
              shift = __ffs(sizeof(Unit)) - __ffsll(job.element_size);
    int64_t count = 1;
    for (int axis = 0; axis <= last; axis++) count *= job.shape.dim[axis];
    FOR_EACH_THREAD(i, count >> shift) {
        int64_t position = i << shift, padded = 0, compact = 0, step = job.element_size;
        bool is_real = true;
        _Pragma("unroll 1") for (int axis = last; axis >= 0; axis--) {
            int64_t outer = axis ? position / job.shape.dim[axis] : 0,
                    index = position - outer * job.shape.dim[axis];
            is_real &= index < pair.extents[axis];
            padded += index * job.stride[axis];
            compact += index * step;
            step *= pair.extents[axis];
            position = outer;
        }
        Unit *there = reinterpret_cast<Unit *>(pair.compact + compact),
             *here = reinterpret_cast<Unit *>(pair.padded + padded);
        if (FETCHES)
            *here = is_real ? *there : Unit{};
        else if (is_real)
            *there = *here;
    }
}

template <bool FETCHES>
__global__ void __launch_bounds__(THREADS) move(const __grid_constant__ place_job job, int widest) {
    take_turn();
    for (int64_t request = blockIdx.y; request < job.requests; request += gridDim.y) {
        const int64_t *place = of_request<const int64_t>(job.place, request);
        Pair pair = {of_request<char>(job.padded, request), of_request<char>(job.origin, request) + *place,
                     place + 1};
        int64_t all = widest | reinterpret_cast<int64_t>(pair.compact) |
                      (job.shape.rank ? pair.extents[job.shape.rank - 1] * job.element_size : 0);
        if (!blockIdx.x && threadIdx.x < job.then_length)
            of_request<int64_t>(job.then_copy, request)[threadIdx.x] =
                of_request<const int64_t>(job.then, request)[threadIdx.x];
        if (all % WIDEST == 0)
            move_units<FETCHES, uint4>(job, pair);
        else
            with_bits(all & -all, [&](auto bits) { move_units<FETCHES, decltype(bits)>(job, pair); });
    }
}

template <bool FETCHES> CUresult launch(const place_job &job, CUstream stream) {
    int widest = widest_unit(job);
    int64_t units = job.element_size;
    for (int axis = 0; axis < job.shape.rank; axis++) units *= job.shape.dim[axis];
    if (!units) return CUDA_SUCCESS;
    dim3 grid(blocks_for(units / widest), static_cast<unsigned>(LESSER(job.requests, MOST_REQUEST_BLOCKS)));
    return launch_in_turn(move<FETCHES>, {grid, THREADS, 0, stream}, job.overlaps, job, widest);
}

} // namespace

CUresult rows::load_places() {
    return load_module_of(reinterpret_cast<const void *>(move<true>));
}

CUresult rows_fetch(const place_job *job, CUstream stream) {
    return launch<true>(*job, stream);
}

CUresult rows_deposit(const place_job *job, CUstream stream) {
    return launch<false>(*job, stream);
}
