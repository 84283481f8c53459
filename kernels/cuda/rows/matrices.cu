/* What the libraries' calls lack: tables of pointers, V^H in place of V, and zeros beside a triangle. */
#include "kernels/cuda/rows/common.cuh"

using namespace rows;

namespace {

__global__ void __launch_bounds__(THREADS) point_at(const __grid_constant__ pointer_tables tables) {
    FOR_EACH_THREAD(i, tables.count)
    for (int nth = 0; nth < 2; nth++)
        tables.pointers[nth * tables.count + i] =
            static_cast<char *>(tables.starts[nth]) + i * tables.strides[nth];
}

/* An element has one part, or two if it is complex. */
template <class Part>
__global__ void __launch_bounds__(THREADS) adjoin(Part *matrices, int parts, int64_t n, int64_t count) {
    FOR_EACH_THREAD(i, count * n * n) {
        int64_t row = i / n % n, column = i % n, mirror = i + (column - row) * (n - 1);
        for (int part = 0; part < parts && column <= row; part++) {
            Part below = matrices[i * parts + part], above = matrices[mirror * parts + part];
            matrices[i * parts + part] = part ? -above : above;
            matrices[mirror * parts + part] = part ? -below : below;
        }
    }
}

/* An element has so many words. */
__global__ void __launch_bounds__(THREADS)
    keep_triangle(uint32_t *matrices, uint32_t words, uint32_t n, int64_t count, bool lower) {
    FOR_EACH_THREAD(i, count * n * n) {
        auto at = static_cast<uint32_t>(i % (n * n));
        for (uint32_t word = 0; word < words && (lower ? at % n < at / n : at % n > at / n); word++)
            matrices[i * words + word] = 0;
    }
}

} // namespace

CUresult rows::load_matrices() {
    return load_module_of(reinterpret_cast<const void *>(point_at));
}

CUresult rows_point_at(const pointer_tables *tables, CUstream stream) {
    point_at<<<blocks_for(tables->count), THREADS, 0, stream>>>(*tables);
    return launched();
}

CUresult rows_adjoint(void *matrices, enum dtype dtype, int64_t n, int64_t count, CUstream stream) {
    int parts = static_cast<int>(dtype_part_count(dtype));
    unsigned blocks = blocks_for(count * n * n);
    if (dtype_part(dtype) == DT_F32)
        adjoin<<<blocks, THREADS, 0, stream>>>(static_cast<float *>(matrices), parts, n, count);
    else
        adjoin<<<blocks, THREADS, 0, stream>>>(static_cast<double *>(matrices), parts, n, count);
    return launched();
}

CUresult rows_keep_triangle(void *matrices, enum dtype dtype, int64_t n, int64_t count, bool lower,
                            CUstream stream) {
    keep_triangle<<<blocks_for(count * n * n), THREADS, 0, stream>>>(
        static_cast<uint32_t *>(matrices), static_cast<uint32_t>(dtype_size(dtype) / sizeof(uint32_t)),
        static_cast<uint32_t>(n), count, lower);
    return launched();
}
