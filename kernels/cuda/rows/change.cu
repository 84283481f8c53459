/* Writes slices into a tensor where it lies, in the widest units that a slice is a whole number of. */
#include "kernels/cuda/rows/common.cuh"

using namespace rows;

namespace {

template <class Unit> DEVICE void write_units(const slice_change &c) {
    const int64_t width = c.slice_bytes / static_cast<int64_t>(sizeof(Unit));
    FOR_EACH_THREAD(i, c.outer * c.count * width) {
        int64_t slice = i / width, outer = slice / c.count, nth = slice - outer * c.count;
        if (nth + 1 < c.count && c.indices[nth + 1] == c.indices[nth]) continue;
        int64_t target = outer * c.targets + static_cast<int64_t>(c.indices[nth]);
        reinterpret_cast<Unit *>(c.tensor)[(target - slice) * width + i] =
            reinterpret_cast<const Unit *>(c.slices)[i];
    }
}

__global__ void __launch_bounds__(THREADS)
    write_slices(const __grid_constant__ slice_change c, int64_t unit) {
    if (unit == sizeof(uint4))
        write_units<uint4>(c);
    else
        with_bits(unit, [&](auto bits) { write_units<decltype(bits)>(c); });
}

} // namespace

CUresult rows::load_change() {
    return load_module_of(reinterpret_cast<const void *>(write_slices));
}

CUresult rows_change(const slice_change *change, CUstream stream) {
    int64_t all = change->slice_bytes | static_cast<int64_t>(sizeof(uint4)), unit = all & -all;
    int64_t units = change->outer * change->count * (change->slice_bytes / unit);
    write_slices<<<blocks_for(units), THREADS, 0, stream>>>(*change, unit);
    return launched();
}
