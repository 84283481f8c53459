/* Running sums. The order of adding depends only on one request's shape, so results repeat. Floats add up in
 * double precision, and integers in 64 bits. Running products are sums of a type whose + multiplies. */
#include "kernels/cuda/rows/products.cuh"

#include <cub/block/block_exchange.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

using namespace rows;

namespace {

/* A kernel holds elements as a Value: float for the halves too, and uint64_t for all integers. */
template <class Value> using SumOf = std::conditional_t<std::is_integral_v<Value>, uint64_t, double>;
template <class Value>
using ProductOf = std::conditional_t<std::is_integral_v<Value>, WholeProduct, RealProduct>;
template <class Value> constexpr int ROW_ITEMS = 128 / sizeof(Value);
template <class Value> constexpr int COLUMN_ITEMS = 64 / sizeof(Value);

/* The sum of no terms. */
template <class Sum> DEVICE Sum nothing() {
    if constexpr (std::is_class_v<Sum>)
        return Sum(1);
    else
        return -Sum{0};
}

/* Calls `use` with a zero of the elements' type. */
template <class Value, class Use> DEVICE void with_input(dtype type, Use use) {
    if constexpr (std::is_same_v<Value, float>) {
        type == DT_F16 ? use(__half{}) : type == DT_BF16 ? use(__nv_bfloat16{}) : use(float{});
    } else if constexpr (std::is_integral_v<Value>) {
        switch (type) {
        case DT_I8: return use(int8_t{});
        case DT_I16: return use(int16_t{});
        case DT_I32: return use(int32_t{});
        case DT_BOOL:
        case DT_U8: return use(uint8_t{});
        case DT_U16: return use(uint16_t{});
        case DT_U32: return use(uint32_t{});
        default: return use(Value{});
        }
    } else {
        use(Value{});
    }
}

/* Up to `count` elements, `step` apart. Zeros stand for the rest. */
template <class Value, int N>
DEVICE void load(const scan_job &job, int64_t first, int64_t step, int count, Value (&values)[N]) {
    with_input<Value>(job.dtype, [&](auto zero) {
        using T = decltype(zero);
        const T *x = static_cast<const T *>(job.x) + first;
        T elements[N];
        UNROLL for (int i = 0; i < N; i++, x += step) elements[i] = i < count ? *x : zero;
        UNROLL for (int i = 0; i < N; i++) values[i] = static_cast<Value>(widened(elements[i]));
    });
}

template <class Value, int N>
DEVICE void store(const scan_job &job, int64_t first, int64_t step, int count, const Value (&values)[N]) {
    with_input<Value>(std::is_integral_v<Value> ? DT_U64 : job.dtype, [&](auto zero) {
        auto *out = static_cast<decltype(zero) *>(job.out) + first;
        UNROLL for (int i = 0; i < N; i++, out += step) if (i < count) *out =
            narrowed<decltype(zero)>(values[i]);
    });
}

/* Converts a value again, where the compiler would spend registers on keeping its double. */
template <class Value> DEVICE Value afresh(Value value) {
    if constexpr (std::is_same_v<Value, float>) asm("" : "+f"(value));
    return value;
}

/* Along rows, in one pass. All of a request's rows are one sequence, whose sum restarts at each. A block
 * takes a tile of it, and gets the sum before that from a tree with a warp's width of children to a node: at
 * each level, it adds up the earlier siblings. Unlike the usual look-back, that takes the same terms every
 * time. */

constexpr int LEVEL_BITS = 5, LEVELS = 6;

template <class Sum> struct Run {
    Sum sum;
    int restarted; /* the sum begins within the run */

    static DEVICE Run empty() {
        return {nothing<Sum>(), false};
    }
};

struct Join {
    template <class Sum> DEVICE Run<Sum> operator()(Run<Sum> left, Run<Sum> right) const {
        return {right.restarted ? right.sum : left.sum + right.sum, left.restarted | right.restarted};
    }
};

/* A run, for other blocks. Each half is written at once, and says whether it has been. The bits that are
 * left beside those flags hold a sum's second word, if it has one. */
struct alignas(16) Post {
    uint64_t halves[2];
    static constexpr uint64_t WRITTEN = uint64_t{1} << 32, RESTARTED = 2 * WRITTEN;
    static constexpr int SECOND_WORD_SHIFT = 34;

    template <class Sum> DEVICE void write(Run<Sum> run) {
        uint64_t words[2] = {};
        memcpy(words, &run.sum, sizeof run.sum);
        uint64_t bits = words[0],
                 flags = words[1] << SECOND_WORD_SHIFT | (run.restarted ? WRITTEN | RESTARTED : WRITTEN);
        asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(this), "l"(flags | (bits & ~0U)),
                     "l"(flags | bits >> 32)
                     : "memory");
    }

    template <class Sum> DEVICE Run<Sum> await() const {
        uint64_t low, high;
        do
            asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
                         : "=l"(low), "=l"(high)
                         : "l"(this)
                         : "memory");
        while (!(low & high & WRITTEN));
        uint64_t words[] = {(low & ~0U) | high << 32,
                            static_cast<uint64_t>(static_cast<int64_t>(low) >> SECOND_WORD_SHIFT)};
        Run<Sum> run = {{}, (low & RESTARTED) != 0};
        memcpy(&run.sum, words, sizeof run.sum);
        return run;
    }
};

struct Tiling {
    uint32_t length, tiles; /* of a tile, and for a request */
    int levels;             /* none if no row spans two tiles */
    uint32_t posts, level_start[LEVELS];

    Tiling(const scan_job &job, int64_t most) : levels(0), posts(0) {
        int64_t count = job.outer * job.extent, whole_rows = most / job.extent * job.extent;
        bool apart = count <= most || whole_rows >= most * 3 / 4;
        length = static_cast<uint32_t>(apart ? whole_rows : most);
        tiles = static_cast<uint32_t>(CEIL_DIV(count, length));
        for (uint32_t last = tiles - 1; !apart && last; last >>= LEVEL_BITS) {
            level_start[levels++] = posts;
            posts += last + 1;
        }
    }
};

/* Posts the tile's run, and the nodes that end with it. Each of the first warps then has one level's earlier
 * siblings in `siblings`. Blocks start in order, so those that are awaited are running. */
template <class Sum>
DEVICE void look_back(const Tiling &tiling, Post *posts, uint32_t tile, Run<Sum> own, Run<Sum> *siblings) {
    using WarpReduce = cub::WarpReduce<Run<Sum>>;
    __shared__ typename WarpReduce::TempStorage reducing[THREADS / WARP];
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int ended = LESSER((__ffs(~tile) - 1) / LEVEL_BITS, tiling.levels - 1); /* the top level that ends here */
    auto earlier = [&](int level) {
        uint32_t node = tile >> level * LEVEL_BITS;
        const Post *first = posts + tiling.level_start[level] + node / WARP * WARP;
        Run<Sum> run = lane < node % WARP ? first[lane].template await<Sum>() : Run<Sum>::empty();
        __syncwarp();
        return WarpReduce(reducing[warp]).Reduce(run, Join());
    };
    if (warp ==
        THREADS / WARP - 1) { /* it waits for no level above what it posts, or tiles would go in turn */
        for (int level = 0;; level++) {
            if (!lane) posts[tiling.level_start[level] + (tile >> level * LEVEL_BITS)].write(own);
            if (level == ended) break;
            own = Join()(earlier(level), own);
        }
    } else if (warp < tiling.levels) {
        Run<Sum> run = earlier(warp);
        if (!lane) siblings[warp] = run;
    }
}

/* A bit for each of a thread's N elements from that column on, where the sum restarts. */
template <int N> DEVICE uint32_t find_restarts(const scan_job &job, int64_t request, int64_t column) {
    uint32_t restarts = 0;
    for (int64_t at = column ? job.extent - column : 0; at < N; at += job.extent) restarts |= 1U << at;
    if (!job.segments) return restarts;
    const int64_t *segments = job.segments + request * job.extent;
    for (int i = 0; i < N; i++, column = column + 1 < job.extent ? column + 1 : 0)
        restarts |= (column && segments[column] != segments[column - 1]) << i;
    return restarts;
}

template <class Value, class Sum>
__global__ void __launch_bounds__(THREADS)
    scan_rows(const __grid_constant__ scan_job job, const __grid_constant__ Tiling tiling, Post *posts) {
    constexpr int N = ROW_ITEMS<Value>;
    using Exchange = cub::BlockExchange<Value, THREADS, N>;
    using BlockScan = cub::BlockScan<Run<Sum>, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Exchange::TempStorage exchanging;
    __shared__ typename BlockScan::TempStorage scanning;
    __shared__ Run<Sum> siblings[LEVELS];

    uint32_t request = blockIdx.x / tiling.tiles, tile = blockIdx.x % tiling.tiles;
    int64_t count = job.outer * job.extent, first = int64_t{tile} * tiling.length;
    int striped = threadIdx.x / WARP * WARP * N + threadIdx.x % WARP;
    int held = CEIL_DIV(static_cast<int>(LESSER(count - first, tiling.length)) - striped, int{WARP});
    Value values[N];
    load(job, request * count + first + striped, WARP, held, values);
    uint32_t restarts = find_restarts<N>(job, request, (first + threadIdx.x * N) % job.extent);
    Exchange(exchanging).WarpStripedToBlocked(values, values);

    Run<Sum> own = Run<Sum>::empty(), before, whole;
    UNROLL for (int i = 0; i < N; i++) own.sum = restarts >> i & 1 ? Sum(values[i]) : own.sum + values[i];
    own.restarted = restarts != 0;
    BlockScan(scanning).ExclusiveScan(own, before, Run<Sum>::empty(), Join(), whole);
    if (tiling.levels) look_back(tiling, posts + size_t{request} * tiling.posts, tile, whole, siblings);
    __syncthreads();
    for (int level = 0; level < tiling.levels; level++) before = Join()(siblings[level], before);

    Sum sum = before.sum;
    UNROLL for (int i = 0; i < N; i++) {
        Sum term = afresh(values[i]);
        values[i] = static_cast<Value>(sum = restarts >> i & 1 ? term : sum + term);
    }
    Exchange(exchanging).BlockedToWarpStriped(values, values);
    store(job, request * count + first + striped, WARP, held, values);
}

/* Down columns. A block takes a band of neighbouring columns, with several threads to each if they are few.
 * If that would still leave the device idle, columns are cut into chunks, which a first pass sums. */

constexpr int BAND_THREADS = 512;

struct Banding {
    int64_t columns, bands, chunk, chunks; /* for a request */
    int width;                             /* a power of two */

    Banding(const scan_job &job, int items) : columns(job.outer * job.inner), width(BAND_THREADS) {
        constexpr int64_t ENOUGH_BLOCKS = 256;
        while (width / 2 >= columns && width > 1) width /= 2;
        while (width > WARP && columns < width * ENOUGH_BLOCKS && BAND_THREADS / width * items < job.extent)
            width /= 2;
        bands = CEIL_DIV(columns, width);
        int64_t round = BAND_THREADS / width * items,
                wanted =
                    2 * bands >= ENOUGH_BLOCKS || job.extent <= 4 * round ? 1 : 2 * ENOUGH_BLOCKS / bands;
        chunk = ROUND_UP(CEIL_DIV(job.extent, wanted), round);
        chunks = CEIL_DIV(job.extent, chunk);
    }
};

template <class Sum, class Value, int N> DEVICE Sum sum_of(const Value (&values)[N]) {
    Sum sum = values[0];
    UNROLL for (int i = 1; i < N; i++) sum += values[i];
    return sum;
}

/* Returns the sum of `own` over the threads above this one in its column, and sets `whole` to that of all. */
template <class Sum> DEVICE Sum sum_above(Sum own, int width, Sum &whole) {
    __shared__ Sum sums[BAND_THREADS];
    Sum above = whole = nothing<Sum>();
    int lane = threadIdx.x % WARP, span = GREATER(width, int{WARP});
    for (int step = width; step < WARP; step *= 2) {
        Sum other = cub::ShuffleUp<WARP>(own, step, 0, WHOLE_WARP);
        if (lane >= step) above = other + above, own = other + own;
    }
    __syncthreads();
    sums[threadIdx.x] = own;
    __syncthreads();
    Sum earlier = whole;
    for (int at = span - width + (threadIdx.x & (width - 1)); at < BAND_THREADS; at += span) {
        if ((at ^ threadIdx.x) < span) earlier = whole;
        whole += sums[at];
    }
    return earlier + above;
}

/* Leaves each chunk's sum or, if FINAL, the results. */
template <class Value, class Sum, bool FINAL>
__global__ void __launch_bounds__(BAND_THREADS, 2)
    scan_columns(const __grid_constant__ scan_job job, Banding b, Sum *chunk_sums) {
    constexpr int N = COLUMN_ITEMS<Value>;
    auto bands = static_cast<uint32_t>(b.bands), chunks = static_cast<uint32_t>(b.chunks);
    uint32_t band = blockIdx.x % bands, chunk = blockIdx.x / bands % chunks,
             request = blockIdx.x / bands / chunks;
    int depth = BAND_THREADS / b.width, level = threadIdx.x / b.width;
    int64_t column = int64_t{band} * b.width + threadIdx.x % b.width;
    bool live = column < b.columns;
    int64_t top = (request * job.outer + column / job.inner) * job.extent * job.inner + column % job.inner;
    int64_t end = LESSER((chunk + 1) * b.chunk, job.extent);
    Sum carry = nothing<Sum>(), whole;
    chunk_sums += request * b.chunks * b.columns + column;
    if (FINAL && chunk) {
        for (uint32_t other = level; live && other < chunk; other += depth)
            carry += chunk_sums[other * b.columns];
        sum_above(carry, b.width, whole);
        carry = whole;
    }
    for (int64_t round = chunk * b.chunk; round < end; round += depth * N) {
        int64_t row = round + level * N;
        int held = live ? static_cast<int>(LESSER(end - row, N)) : 0;
        Value values[N];
        load(job, top + row * job.inner, job.inner, held, values);
        if constexpr (FINAL) {
            Sum sum = depth > 1 ? carry + sum_above(sum_of<Sum>(values), b.width, whole) : carry;
            UNROLL for (Value &value : values) value = static_cast<Value>(sum += afresh(value));
            carry = depth > 1 ? carry + whole : sum;
            store(job, top + row * job.inner, job.inner, held, values);
        } else {
            carry += sum_of<Sum>(values);
        }
    }
    if constexpr (!FINAL) {
        sum_above(carry, b.width, whole);
        if (live && !level) chunk_sums[chunk * b.columns] = whole;
    }
}

template <class Value, class Sum> CUresult scan_along_rows(const scan_job &job, CUstream stream) {
    Tiling tiling(job, THREADS * ROW_ITEMS<Value>);
    Post *posts = Workspace(job.workspace).take<Post>(0);
    if (CUresult result =
            tiling.levels ? clear(posts, job.requests * tiling.posts * sizeof *posts, stream) : CUDA_SUCCESS)
        return result;
    scan_rows<Value, Sum>
        <<<static_cast<unsigned>(job.requests * tiling.tiles), THREADS, 0, stream>>>(job, tiling, posts);
    return launched();
}

template <class Value, class Sum> CUresult scan_down_columns(const scan_job &job, CUstream stream) {
    Banding b(job, COLUMN_ITEMS<Value>);
    auto *sums = Workspace(job.workspace).take<Sum>(0);
    auto blocks = static_cast<unsigned>(job.requests * b.bands * b.chunks);
    if (b.chunks > 1) scan_columns<Value, Sum, false><<<blocks, BAND_THREADS, 0, stream>>>(job, b, sums);
    scan_columns<Value, Sum, true><<<blocks, BAND_THREADS, 0, stream>>>(job, b, sums);
    return launched();
}

/* Calls `use` with a Value and a Sum. */
template <class Use> auto with_types(const scan_job &job, Use use) {
    auto with_sum = [&](auto value) {
        return job.multiplies ? use(value, ProductOf<decltype(value)>{})
                              : use(value, SumOf<decltype(value)>{});
    };
    return job.dtype == DT_F64         ? with_sum(double{})
           : dtype_is_float(job.dtype) ? with_sum(float{})
                                       : with_sum(uint64_t{});
}

} // namespace

CUresult rows::load_scan() {
    return load_module_of(reinterpret_cast<const void *>(scan_columns<float, double, true>));
}

size_t rows_scan_workspace(const scan_job *job) {
    Workspace workspace;
    with_types(*job, [&](auto value, auto sum) {
        using Value = decltype(value);
        if (job->inner == 1)
            workspace.take<Post>(Tiling(*job, THREADS * ROW_ITEMS<Value>).posts);
        else if (Banding b(*job, COLUMN_ITEMS<Value>); b.chunks > 1)
            workspace.take<decltype(sum)>(b.chunks * b.columns);
    });
    return workspace.measured();
}

CUresult rows_scan(const scan_job *job, CUstream stream) {
    return with_types(*job, [&](auto value, auto sum) {
        using Value = decltype(value);
        using Sum = decltype(sum);
        return (job->inner == 1 ? scan_along_rows<Value, Sum> : scan_down_columns<Value, Sum>)(*job, stream);
    });
}
