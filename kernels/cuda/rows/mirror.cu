/* The first and last columns of a real signal's half spectrum are their own conjugate mirror images. cuFFT's
 * result is undefined if they are not, so this takes from them what NumPy would ignore. */
#include "kernels/cuda/rows/common.cuh"

using namespace rows;

namespace {

template <class Pair> __global__ void mirror_columns(mirror_job job) {
    FOR_EACH_THREAD(i, 2 * job.count * job.planes * job.rows) {
        int64_t own = i / 2, row = own % job.rows, plane = own / job.rows % job.planes;
        int64_t other =
            own + ((job.planes - plane) % job.planes - plane) * job.rows + (job.rows - row) % job.rows - row;
        Pair *column = static_cast<Pair *>(job.spectra) + i % 2 * (job.half - 1);
        Pair &a = column[own * job.half], &b = column[other * job.half];
        if (own == other) a.y = 0;
        if (own >= other) continue;
        a = {(a.x + b.x) / 2, (a.y - b.y) / 2};
        b = {a.x, -a.y};
    }
}

} // namespace

CUresult rows::load_mirror() {
    return load_module_of(reinterpret_cast<const void *>(mirror_columns<float2>));
}

CUresult rows_mirror(const mirror_job *job, CUstream stream) {
    auto kernel = job->doubles ? mirror_columns<double2> : mirror_columns<float2>;
    kernel<<<blocks_for(2 * job->count * job->planes * job->rows), THREADS, 0, stream>>>(*job);
    return launched();
}
