/* Such a product is bound by reading the matrices, or by its launch if they are small. A block takes 16 or 32
 * columns, and its warps share the depth. Each element of a matrix is used once, so it goes straight from
 * memory to the registers that the tensor cores read. */
#include "kernels/cuda/rows/few_rows.h"

#include "kernels/cuda/rows/common.cuh"

namespace rows {
namespace {

/* A lane loads VECTOR neighbours along the depth, and four lanes side by side load a CHUNK. That is not the
 * order in which the tensor cores number their terms, but both operands have it, so the sums are the same. */
constexpr int VECTOR = 8, CHUNK = 4 * VECTOR;
constexpr int TILE_ROWS = 8, TILE_COLUMNS = FEW_ROWS_COLUMNS, MOST_WARPS = 16;
constexpr size_t MOST_SHARED_BYTES = 48 << 10; /* without asking for more */
constexpr int LONG_DEPTH = 4096;
constexpr int FULL_DEPTH = 1024; /* of all its blocks, that keeps a processor busy */
constexpr int OLDEST_ARCHITECTURE = 90;

/* What a block takes, in tiles, and how many chunks a warp asks for at once: as many as its registers hold.
 */
template <int DOWN, int ACROSS> struct Block {
    static constexpr int ROWS = DOWN * TILE_ROWS, COLUMNS = ACROSS * TILE_COLUMNS;
    static constexpr int CHUNKS = DOWN > 2 || ACROSS > 1 ? 4 : 8, STRETCH = CHUNKS * CHUNK;
    static constexpr int PITCH =
        COLUMNS + 4; /* of a warp's sums in shared memory, so that lanes use different banks */
};

#if __CUDA_ARCH__ >= 900
/* Matrices that pass through the cache must not push out the small tensors between them. */
DEVICE uint4 load_once(const void *address) {
    uint4 v;
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile("ld.global.L1::no_allocate.L2::cache_hint.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(address), "l"(policy));
    return v;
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

template <class T> DEVICE void add_chunk(float (&sums)[4], uint4 upper, uint4 lower, uint4 x) {
    add_products<T>(sums, {upper.x, upper.y}, {lower.x, lower.y}, {x.x, x.y});
    add_products<T>(sums, {upper.z, upper.w}, {lower.z, lower.w}, {x.z, x.w});
}

DEVICE float activated(const few_rows_matrix &matrix, float x) {
    if (matrix.gelu) return x / (1 + __expf(-1.59576912F * x * (1 + 0.044715F * x * x)));
    return matrix.relu && x < 0 ? 0 : x;
}
#endif

template <class T, int DOWN, int ACROSS>
__global__ void __launch_bounds__(MOST_WARPS *WARP) multiply(const __grid_constant__ few_rows_job job) {
#if __CUDA_ARCH__ >= 900
    using B = Block<DOWN, ACROSS>;
    extern __shared__ float shared[];
    auto *parts = reinterpret_cast<float(*)[B::ROWS][B::PITCH]>(shared);
    admit_next_kernel();
    int nth = 0, first_column = blockIdx.x * B::COLUMNS, first_row = blockIdx.y * B::ROWS;
    for (; first_column >= job.matrices[nth].columns; nth++)
        first_column -= ROUND_UP(job.matrices[nth].columns, B::COLUMNS);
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
    uint4 w[B::CHUNKS][2 * ACROSS];
    auto load_matrix = [&](int start) {
        UNROLL for (int i = 0; i < B::CHUNKS; i++) {
            int at = start + i * CHUNK + quarter * VECTOR;
            UNROLL for (int half = 0; half < 2 * ACROSS; half++) w[i][half] =
                at < job.depth ? load_once(column_at(half * TILE_COLUMNS / 2 + line) + at) : uint4{};
        }
    };
    int start = warp * B::STRETCH;
    load_matrix(start);
    await_earlier_kernels();
    const int column = first_column + threadIdx.x % B::COLUMNS;
    const T bias = matrix.bias && column < matrix.columns ? static_cast<const T *>(matrix.bias)[column] : T{};

    float sums[DOWN][ACROSS][4] = {};
    for (;; load_matrix(start)) {
        uint4 x[B::CHUNKS][DOWN];
        UNROLL for (int i = 0; i < B::CHUNKS; i++) {
            int at = start + i * CHUNK + quarter * VECTOR;
            UNROLL for (int t = 0; t < DOWN; t++) x[i][t] =
                at < job.depth ? *reinterpret_cast<const uint4 *>(row_at(t * TILE_ROWS + line) + at)
                               : uint4{};
        }
        UNROLL for (int i = 0; i < B::CHUNKS; i++) {
            UNROLL for (int t = 0; t < DOWN; t++) {
                UNROLL for (int u = 0; u < ACROSS; u++)
                    add_chunk<T>(sums[t][u], w[i][2 * u], w[i][2 * u + 1], x[i][t]);
            }
        }
        if ((start += warps * B::STRETCH) >= job.depth) break;
    }

    UNROLL for (int t = 0; t < DOWN; t++) {
        UNROLL for (int i = 0; i < 4 * ACROSS; i++)
            parts[warp][t * TILE_ROWS + 2 * quarter + i % 2][line + i / 2 * TILE_COLUMNS / 2] =
                sums[t][i / 4][i % 4];
    }
    __syncthreads();
    const int rows = column < matrix.columns ? min(B::ROWS, job.rows - first_row) : 0;
    for (int row = threadIdx.x / B::COLUMNS; row < rows; row += blockDim.x / B::COLUMNS) {
        float total = 0;
        for (int from = 0; from < warps; from++) total += parts[from][row][threadIdx.x % B::COLUMNS];
        static_cast<T *>(matrix.out)[(first_row + row) * matrix.out_stride + column] =
            static_cast<T>(activated(matrix, total + widened(bias)));
    }
#endif
}

unsigned blocks_across(const few_rows_job &job, int columns) {
    unsigned blocks = 0;
    for (const auto &matrix : job.matrices) blocks += CEIL_DIV(matrix.columns, columns);
    return blocks;
}

/* Few blocks need many warps to keep memory busy. */
template <int DOWN, int ACROSS> CUresult launch(const few_rows_job &job, CUstream stream) {
    using B = Block<DOWN, ACROSS>;
    constexpr size_t WARP_BYTES = sizeof(float) * B::ROWS * B::PITCH;
    constexpr int FITTING_WARPS = LESSER(MOST_SHARED_BYTES / WARP_BYTES, MOST_WARPS);
    unsigned blocks = blocks_across(job, B::COLUMNS);
    bool are_many = blocks > 2U * job.processors && job.depth < LONG_DEPTH;
    int warps = LESSER(CEIL_DIV(job.depth, B::STRETCH), are_many ? MOST_WARPS / 4 : FITTING_WARPS);
    return launch_in_turn(
        job.dtype == DT_F16 ? multiply<__half, DOWN, ACROSS> : multiply<__nv_bfloat16, DOWN, ACROSS>,
        {dim3(blocks, CEIL_DIV(job.rows, B::ROWS)), dim3(warps * WARP), warps * WARP_BYTES, stream},
        job.overlaps, job);
}

/* A block takes more rows only while the device stays full. */
bool suits_blocks_of(const few_rows_job &job, int rows) {
    return job.rows <= rows ||
           int64_t{CEIL_DIV(job.rows, rows)} * blocks_across(job, TILE_COLUMNS) * job.depth <=
               int64_t{job.processors} * FULL_DEPTH;
}

} // namespace

CUresult load_few_rows() {
    return load_module_of(reinterpret_cast<const void *>(multiply<__half, 1, 1>));
}

} // namespace rows

bool few_rows_can_run(void) {
    cudaFuncAttributes compiled;
    static const bool can = !cudaFuncGetAttributes(&compiled, rows::multiply<__half, 1, 1>) &&
                            compiled.ptxVersion >= rows::OLDEST_ARCHITECTURE;
    return can;
}

CUresult few_rows_multiply(const few_rows_job *job, CUstream stream) {
    using namespace rows;
    /* Wide blocks read x half as often. */
    bool is_wide = blocks_across(*job, TILE_COLUMNS) > static_cast<unsigned>(job->processors);
    if (suits_blocks_of(*job, TILE_ROWS)) return launch<1, 1>(*job, stream);
    if (suits_blocks_of(*job, 2 * TILE_ROWS)) return (is_wide ? launch<2, 2> : launch<2, 1>)(*job, stream);
    return (is_wide ? launch<4, 2> : launch<4, 1>)(*job, stream);
}
