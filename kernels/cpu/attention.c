/* Threads take blocks of rows, and need the same memory at any length. A block's spare buffer holds its sums.
 */
#include "kernels/cpu/attention_block.h"

/* A product takes in a hidden key's values with a weight of 0, which does not stop a NaN. This leaves them
 * out. */
static void add_seen_values(const struct block *b, char *sums, const char *scores, const char *weights,
                            struct gemm_operand v, int64_t count) {
    const struct row_loops *loops = b->work->loops;
    for (int64_t key = 0; key < count; key++)
        if (loops->at(scores, key) != -INFINITY)
            loops->add_scaled(sums, block_advance(b, v.address, key * v.leading), b->work->n.value_width,
                              loops->at(weights, key));
}

static void add_stretch(struct block *b, struct stretch s, bool key_by_key) {
    int64_t width = b->work->n.value_width;
    block_score(b, s);
    struct gemm_operand v = block_keys(b, ATTENTION_V, s);
    for (int64_t row = 0; row < b->rows; row++) {
        char *scores = block_advance(b, b->scores, row * s.pitch),
             *sums = block_advance(b, b->spare, row * width);
        double kept = block_weigh(b, row, key_by_key ? b->spare_line : scores, s);
        if (kept != 1) b->work->loops->scale(sums, width, kept);
        if (key_by_key) add_seen_values(b, sums, scores, b->spare_line, v, s.count);
    }
    if (key_by_key) return;
    block_multiply(b, (int64_t[]){b->rows, width, s.count}, (struct gemm_operand){b->scores, s.pitch}, v,
                   (struct gemm_operand){b->spare, width}, true);
}

static void sum_block(struct block *b, int64_t item, bool key_by_key, struct watch *watch) {
    const struct attention_work *work = b->work;
    block_begin(b, item / work->row_blocks, item % work->row_blocks);
    work->loops->fill(b->spare, b->rows * work->n.value_width, 0);
    for (struct stretch s = {0}; block_next_stretch(b, &s, watch);) add_stretch(b, s, key_by_key);
}

static bool run_blocks(void *context, int64_t first, int64_t end) {
    const struct attention_work *work = context;
    int64_t width = work->n.value_width;
    bool hides = work->form.causal || work->inputs[ATTENTION_MASK].address;
    struct watch watch = {work->cpu->run};
    struct block b;
    if (!block_open(&b, work, work->block_rows * width)) return false;
    for (int64_t item = first; !watch.overdue && item < end; item++) {
        sum_block(&b, item, false, &watch);
        if (hides && work->loops->has_nan(b.spare, b.rows * width)) sum_block(&b, item, true, &watch);
        for (int64_t row = 0; row < b.rows; row++)
            block_store(&b, block_row_at(&b, work->outputs, row, 0), block_advance(&b, b.spare, row * width),
                        width,
                        b.total[row] != 0   ? 1 / b.total[row]
                        : work->form.strict ? NAN
                                            : 0);
        for (int64_t row = b.rows; row < b.padded_rows; row++) /* stray denormals would slow later steps */
            memset(block_row_at(&b, work->outputs, row, 0), 0,
                   (size_t)width * dtype_size(work->outputs->dtype));
    }
    block_close(&b);
    return !watch.overdue;
}

static bool run_attention(const struct cpu_context *cpu, const struct step *step) {
    struct attention_work work = attention_work_of(cpu, step, pool_threads(cpu->pool));
    return pool_run(cpu->pool, work.heads * work.row_blocks, attention_blocks_per_thread(&work), run_blocks,
                    &work);
}

static bool run_placed(const struct cpu_context *cpu, const struct step *step) {
    for (int i = ATTENTION_K; i <= ATTENTION_V; i++) {
        const struct argument *x = attention_deposit_of(&step->call, i);
        if (x && !cpu_write_at_places(cpu, step, x, x + 1)) return false;
    }
    return run_attention(cpu, step);
}

const struct cpu_routine cpu_attention = {{"attention", attention_fits_blocks}, run_attention};
const struct cpu_routine cpu_placed_attention = {{"placed_attention", attention_fits_blocks}, run_placed};
