/* The elements at given ranks, by radix. A pass counts the next digit of the keys that begin as a rank's key
 * is known to, which tells that digit. Nothing is moved, and a few ranks share each reading of a row. */
#include "kernels/cuda/rows/select.cuh"

using namespace rows;

namespace {

constexpr int RANK_THREADS = 512, ITEMS = 8, STRETCH = RANK_THREADS * ITEMS;
constexpr int DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, GROUP = 4;
constexpr int64_t LEAST_CHUNK = 4 * STRETCH, ENOUGH_BLOCKS = 1024;

/* Of a group of a row's ranks. All zeros at first. */
struct Search {
    struct Known {
        uint64_t least[GROUP];  /* the digits so far, and zeros */
        uint32_t before[GROUP]; /* the keys that are less than that */
    } known;
    uint32_t arrived; /* the blocks that have ended this pass */
    uint32_t counts[GROUP][DIGITS];
};

/* A block's part of a search. */
template <class Key> struct Part {
    const rank_job &job;
    const key_rule &rule;
    Search &shared;
    int64_t request, row, first_rank; /* the row counts through all requests */

    /* Ranks that agree so far share the counts of the first of them. */
    DEVICE int leader(int nth) const {
        int first = 0;
        while (shared.known.least[first] != shared.known.least[nth]) first++;
        return first;
    }

    DEVICE void count(int64_t first, int64_t end, int unknown_bits) const {
        const Key *x = static_cast<const Key *>(job.x) + request * job.x_stride + row % job.rows * job.extent;
        int shift = GREATER(unknown_bits - DIGIT_BITS, 0);
        Key span = ~Key{0} >> (8 * sizeof(Key) - unknown_bits), least[GROUP];
        bool leads[GROUP];
        UNROLL for (int g = 0; g < GROUP; g++) least[g] = shared.known.least[g], leads[g] = leader(g) == g;
        for (int i = threadIdx.x; i < GROUP * DIGITS; i += RANK_THREADS)
            shared.counts[i / DIGITS][i % DIGITS] = 0;
        __syncthreads();
        for (int64_t at = first + threadIdx.x; at < end; at += STRETCH) {
            int left = static_cast<int>(LESSER(end - at, STRETCH));
            Key bits[ITEMS];
            UNROLL for (int i = 0; i < ITEMS; i++) bits[i] =
                i * RANK_THREADS < left ? x[at + i * RANK_THREADS] : 0;
            UNROLL for (int i = 0; i < ITEMS; i++) {
                Key key = key_from_bits(&rule, bits[i]);
                UNROLL for (int g = 0; g < GROUP; g++) {
                    if (i * RANK_THREADS < left && leads[g] && key - least[g] <= span)
                        atomicAdd(&shared.counts[g][(key - least[g]) >> shift], 1);
                }
            }
        }
        __syncthreads();
    }

    /* Adds the counts to the whole search's. The last block to do so takes the sums, and returns true. */
    DEVICE bool pool(Search &whole, uint32_t chunks) const {
        uint32_t *own = shared.counts[0], *pooled = whole.counts[0];
        for (int i = threadIdx.x; i < GROUP * DIGITS; i += RANK_THREADS)
            if (own[i]) atomicAdd(&pooled[i], own[i]);
        __threadfence();
        __syncthreads();
        if (!__syncthreads_or(!threadIdx.x && atomicInc(&whole.arrived, chunks - 1) == chunks - 1))
            return false;
        __threadfence();
        UNROLL for (int i = 0; i < GROUP * DIGITS; i += RANK_THREADS) own[i + threadIdx.x] =
            __ldcg(&pooled[i + threadIdx.x]);
        for (int i = threadIdx.x; i < GROUP * DIGITS; i += RANK_THREADS) pooled[i] = 0;
        __syncthreads();
        return true;
    }

    /* A warp takes a rank, and each lane a run of the digits. Spare ranks repeat the last. */
    DEVICE void learn_digit(int unknown_bits) const {
        constexpr int RUN = DIGITS / WARP;
        int g = threadIdx.x / WARP, lane = threadIdx.x % WARP, digit = -1;
        uint32_t before = 0;
        if (g < GROUP) {
            const uint32_t *counts = shared.counts[leader(g)];
            int64_t rank = job.ranks[request * job.ranks_stride + LESSER(first_rank + g, job.count - 1)];
            uint32_t own = 0;
            for (int i = 0; i < RUN; i++)
                own += counts[lane * RUN + (i + lane) % RUN]; /* each in its own bank */
            uint32_t through = own;
            for (int step = 1; step < WARP; step *= 2) {
                uint32_t earlier = __shfl_up_sync(WHOLE_WARP, through, step);
                if (lane >= step) through += earlier;
            }
            before = shared.known.before[g] + through - own;
            if (before <= rank && rank < before + own)
                for (digit = lane * RUN; before + counts[digit] <= rank;) before += counts[digit++];
        }
        __syncthreads();
        if (digit >= 0) {
            shared.known.least[g] += static_cast<uint64_t>(digit) << GREATER(unknown_bits - DIGIT_BITS, 0);
            shared.known.before[g] = before;
        }
        __syncthreads();
    }

    DEVICE void store() const {
        if (threadIdx.x < GROUP && first_rank + threadIdx.x < job.count)
            static_cast<Key *>(job.out)[row * job.count + first_rank + threadIdx.x] =
                key_to_bits(&rule, static_cast<Key>(shared.known.least[threadIdx.x]));
    }
};

/* A block that has a whole row makes every pass. Otherwise each pass is a launch. */
template <class Key>
__global__ void __launch_bounds__(RANK_THREADS, 2)
    find_ranks(const __grid_constant__ rank_job job, const __grid_constant__ key_rule rule, Search *searches,
               int64_t chunk, int unknown_bits) {
    __shared__ Search shared;
    auto chunks = static_cast<uint32_t>(CEIL_DIV(job.extent, chunk)),
         groups = static_cast<uint32_t>(CEIL_DIV(job.count, GROUP));
    uint32_t group = blockIdx.x % groups, row = blockIdx.x / groups / chunks;
    int64_t first = blockIdx.x / groups % chunks * chunk;
    Search *whole = chunks > 1 ? &searches[row * groups + group] : nullptr;
    Part<Key> part = {job, rule, shared, row / job.rows, row, group * GROUP};
    if (!threadIdx.x) shared.known = whole ? whole->known : Search::Known{};
    __syncthreads();
    do {
        part.count(first, LESSER(first + chunk, job.extent), unknown_bits);
        if (whole && !part.pool(*whole, chunks)) return;
        part.learn_digit(unknown_bits);
        unknown_bits -= DIGIT_BITS;
    } while (!whole && unknown_bits > 0);
    if (whole && !threadIdx.x) whole->known = shared.known;
    if (unknown_bits <= 0) part.store();
}

int64_t search_count(const rank_job &job) {
    return job.rows * CEIL_DIV(job.count, GROUP);
}

bool may_split(const rank_job &job) {
    return job.extent >= 2 * LEAST_CHUNK && search_count(job) < ENOUGH_BLOCKS / 2;
}

} // namespace

CUresult rows::load_ranks() {
    return load_module_of(reinterpret_cast<const void *>(find_ranks<uint32_t>));
}

size_t rows_ranks_workspace(const rank_job *job) {
    Workspace workspace;
    workspace.take<Search>(may_split(*job) ? search_count(*job) : 0);
    return workspace.measured();
}

CUresult rows_ranks(const rank_job *job, CUstream stream) {
    int64_t searches = job->requests * search_count(*job),
            wanted = may_split(*job) ? GREATER(ENOUGH_BLOCKS / searches, 1) : 1;
    int64_t chunk = ROUND_UP(GREATER(CEIL_DIV(job->extent, wanted), LEAST_CHUNK), STRETCH),
            chunks = CEIL_DIV(job->extent, chunk);
    int bits = 8 * static_cast<int>(dtype_size(job->dtype));
    auto kernel = bits == 64 ? find_ranks<uint64_t> : find_ranks<uint32_t>;
    Search *whole = Workspace(job->workspace).take<Search>(0);
    if (CUresult result = chunks > 1 ? clear(whole, searches * sizeof *whole, stream) : CUDA_SUCCESS)
        return result;
    for (; bits > 0; bits = chunks > 1 ? bits - DIGIT_BITS : 0)
        kernel<<<static_cast<unsigned>(searches * chunks), RANK_THREADS, 0, stream>>>(
            *job, key_rule_of(job->dtype, false), whole, chunk, bits);
    return launched();
}
