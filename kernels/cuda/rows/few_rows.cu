/* Such a product is bound by reading the matrices, or by its launch if they are small. A block takes 16
 * columns, and its warps share the depth. Each element of a matrix is used once, so it goes straight from
 * memory to the registers that the tensor cores read. */
#include "kernels/cuda/rows/few_rows.h"

#include "kernels/cuda/rows/common.cuh"

namespace rows {
namespace {

/* A lane loads VECTOR neighbours along the depth, and four lanes side by side load a CHUNK. That is not the
 * order in which the tensor cores number their terms, but both operands have it, so the sums are the same. */
constexpr int VECTOR = 8, CHUNK = 4 * VECTOR;
constexpr int CHUNKS = 4, STRETCH = CHUNKS * CHUNK; /* that a warp asks for at once */
constexpr int COLUMNS = FEW_ROWS_COLUMNS, TILE_ROWS = 8, MOST_TILES = 4, MOST_WARPS = 16;
constexpr int PITCH = COLUMNS + 4; /* of a warp's sums in shared memory, so that lanes use different banks */
constexpr int LONG_DEPTH = 4096;
constexpr int FULL_DEPTH = 1024;         /* of all its blocks, that keeps a processor busy */
constexpr int MOST_PREFETCHED = 8 << 20; /* elements, which the second-level cache can keep */
constexpr int OLDEST_ARCHITECTURE = 90;

#if __CUDA_ARCH__ >= 900
DEVICE uint4 load_once(const void *address) {
    uint4 v;
    asm volatile("ld.global.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(address));
    return v;
}

DEVICE void prefetch(const void *address, unsigned bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

#define MULTIPLY(type)                                                    \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "    \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])      \
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(x.x), "r"(x.y))

template <class T> DEVICE void add_products(float (&sums)[4], uint2 upper, uint2 lower, uint2 x) {
    if constexpr (std::is_same_v<T, __half>)
        MULTIPLY("f16");
    else
        MULTIPLY("bf16");
}

DEVICE float activated(const few_rows_matrix &matrix, float x) {
    if (matrix.gelu) return x / (1 + __expf(-1.59576912F * x * (1 + 0.044715F * x * x)));
    return matrix.relu && x < 0 ? 0 : x;
}
#endif

template <class T, int TILES>
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    multiply(const __grid_constant__ few_rows_job job, int prefetched_depth) {
#if __CUDA_ARCH__ >= 900
    extern __shared__ float shared[];
    auto *parts = reinterpret_cast<float(*)[TILES * TILE_ROWS][PITCH]>(shared);
    int nth = 0, first_column = blockIdx.x * COLUMNS, first_row = blockIdx.y * TILES * TILE_ROWS;
    for (; first_column >= job.matrices[nth].columns; nth++)
        first_column -= ROUND_UP(job.matrices[nth].columns, COLUMNS);
    const few_rows_matrix &matrix = job.matrices[nth];
    const int warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const int line = threadIdx.x % WARP / 4, quarter = threadIdx.x % 4;
    /* Lines past an edge repeat the last, and are not stored. */
    auto column_at = [&](int n) {
        return static_cast<const T *>(matrix.elements) +
               min(first_column + n, matrix.columns - 1) * matrix.stride;
    };
    auto row_at = [&](int n) {
        return static_cast<const T *>(job.x) + min(first_row + n, job.rows - 1) * job.x_stride;
    };
    const T *upper = column_at(line), *lower = column_at(line + COLUMNS / 2);
    /* The cache stays coherent, so this is right even if an earlier kernel is still writing the matrix. */
    if (prefetched_depth && threadIdx.x < COLUMNS && !blockIdx.y)
        prefetch(column_at(threadIdx.x), prefetched_depth * sizeof(T));
    await_earlier_kernels();
    admit_next_kernel(); /* only now, so that one product at a time fills the cache */
    const int column = first_column + threadIdx.x % COLUMNS;
    const T bias = matrix.bias && column < matrix.columns ? static_cast<const T *>(matrix.bias)[column] : T{};

    float sums[TILES][4] = {};
    for (int start = warp * STRETCH; start < job.depth; start += warps * STRETCH) {
        uint4 w[CHUNKS][2], x[CHUNKS][TILES];
        UNROLL for (int i = 0; i < CHUNKS; i++) {
            int at = start + i * CHUNK + quarter * VECTOR;
            w[i][0] = at < job.depth ? load_once(upper + at) : uint4{};
            w[i][1] = at < job.depth ? load_once(lower + at) : uint4{};
            UNROLL for (int t = 0; t < TILES; t++) x[i][t] =
                at < job.depth ? *reinterpret_cast<const uint4 *>(row_at(t * TILE_ROWS + line) + at)
                               : uint4{};
        }
        UNROLL for (int i = 0; i < CHUNKS; i++) {
            UNROLL for (int t = 0; t < TILES; t++) {
                add_products<T>(sums[t], {w[i][0].x, w[i][0].y}, {w[i][1].x, w[i][1].y},
                                {x[i][t].x, x[i][t].y});
                add_products<T>(sums[t], {w[i][0].z, w[i][0].w}, {w[i][1].z, w[i][1].w},
                                {x[i][t].z, x[i][t].w});
            }
        }
    }

    UNROLL for (int t = 0; t < TILES; t++) {
        UNROLL for (int i = 0; i < 4; i++)
            parts[warp][t * TILE_ROWS + 2 * quarter + i % 2][line + i / 2 * COLUMNS / 2] = sums[t][i];
    }
    __syncthreads();
    const int rows = column < matrix.columns ? min(TILES * TILE_ROWS, job.rows - first_row) : 0;
    for (int row = threadIdx.x / COLUMNS; row < rows; row += blockDim.x / COLUMNS) {
        float total = 0;
        for (int from = 0; from < warps; from++) total += parts[from][row][threadIdx.x % COLUMNS];
        static_cast<T *>(matrix.out)[(first_row + row) * matrix.out_stride + column] =
            static_cast<T>(activated(matrix, total + widened(bias)));
    }
#endif
}

template <class T> auto kernel_for(int tiles) {
    return tiles == 1 ? multiply<T, 1> : tiles == 2 ? multiply<T, 2> : multiply<T, MOST_TILES>;
}

/* A block takes more rows only while the device stays full. */
int tiles_for(const few_rows_job &job, int64_t blocks) {
    int tiles = 1;
    while (tiles < MOST_TILES && tiles * TILE_ROWS < job.rows &&
           blocks * CEIL_DIV(job.rows, tiles * TILE_ROWS) * job.depth > job.processors * FULL_DEPTH)
        tiles *= 2;
    return tiles;
}

/* Few blocks need many warps to keep memory busy. */
int warps_for(const few_rows_job &job, int64_t blocks) {
    int most = job.depth >= LONG_DEPTH       ? MOST_WARPS
               : blocks > 2 * job.processors ? MOST_WARPS / 4
                                             : MOST_WARPS / 2;
    return LESSER(CEIL_DIV(job.depth, STRETCH), most);
}

} // namespace

CUresult load_few_rows() {
    return load_module_of(reinterpret_cast<const void *>(multiply<__half, 1>));
}

} // namespace rows

bool few_rows_can_run(void) {
    cudaFuncAttributes compiled;
    static const bool can = !cudaFuncGetAttributes(&compiled, rows::multiply<__half, 1>) &&
                            compiled.ptxVersion >= rows::OLDEST_ARCHITECTURE;
    return can;
}

CUresult few_rows_multiply(const few_rows_job *job, CUstream stream) {
    using namespace rows;
    unsigned blocks = 0;
    for (const auto &matrix : job->matrices) blocks += CEIL_DIV(matrix.columns, COLUMNS);
    int tiles = tiles_for(*job, blocks), warps = warps_for(*job, blocks), block_rows = tiles * TILE_ROWS;
    int prefetched_depth = static_cast<int>(MOST_PREFETCHED / COLUMNS / blocks) / STRETCH * STRETCH;
    return launch_in_turn(job->dtype == DT_F16 ? kernel_for<__half>(tiles) : kernel_for<__nv_bfloat16>(tiles),
                          {dim3(blocks, CEIL_DIV(job->rows, block_rows)), dim3(warps * WARP),
                           sizeof(float) * warps * block_rows * PITCH, stream},
                          job->overlaps, *job, job->overlaps ? LESSER(prefetched_depth, job->depth) : 0);
}
