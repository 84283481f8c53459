/* A warp for each row joins what the splits of the keys gave. */
#include "kernels/cuda/templates/attention_problem.cuh"

extern "C" __global__ void fused(const __grid_constant__ Arguments args) {
    take_turn();
    int nth = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP, pack = nth / args.rows,
        row = nth % args.rows;
    if (nth >= args.end) return;
    const Problem p(args, pack);
    const int splits = Splits(p).count;
    if (row < p.rows && splits > 1) merge_records(p, row, record_of(args, pack, row, 0), splits, nullptr);
}
