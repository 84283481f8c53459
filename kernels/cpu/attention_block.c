#include "kernels/cpu/attention_block.h"

#include "kernels/routines/places.h"

enum { FEWEST_BLOCK_ROWS = 32, WIDEST = 2048, FLOPS_PER_WEIGHT = 128 };

bool attention_fits_blocks(const struct target *target, const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    (void)target;
    return GREATER(n.width, n.value_width) <= WIDEST;
}

static struct block_tensor tensor_of(const struct cpu_context *cpu, const struct argument *x,
                                     bool interleaved) {
    return (struct block_tensor){cpu_argument(cpu, x), attention_strides_of(x, interleaved), x->type.dtype};
}

static struct block_tensor input_of(const struct cpu_context *cpu, const struct routine_call *call,
                                    int which) {
    if (!attention_is_placed(call, which)) return tensor_of(cpu, &call->inputs[which], false);
    struct argument x = attention_operand(call, which);
    x.request_stride = call->inputs[which].request_stride;
    return (struct block_tensor){cpu_argument(cpu, &call->inputs[which]), attention_strides_of(&x, false),
                                 x.type.dtype, true, x.layout.offset};
}

struct attention_work attention_work_of(const struct cpu_context *cpu, const struct step *step,
                                        int64_t threads) {
    const struct routine_call *call = &step->call;
    struct attention_work work = {cpu, attention_sizes_of(call), attention_form_of(call->settings)};
    for (int i = 0; i < call->input_count; i++) work.inputs[i] = input_of(cpu, call, i);
    for (int i = 0; i < call->output_count; i++)
        work.outputs[i] = tensor_of(cpu, &call->outputs[i], work.form.interleaved);
    work.wide = dtype_widened(work.inputs->dtype);
    work.loops = work.wide == DT_F64 ? &rows_of_double : &rows_of_float;
    work.heads = work.n.batch * work.n.key_heads * run_requests(cpu->run, step);
    work.rows = work.n.queries * work.n.group;
    int64_t most_rows =
        LESSER(GREATER(CEIL_DIV(work.rows, CEIL_DIV(threads, work.heads)), FEWEST_BLOCK_ROWS), BLOCK_ROWS);
    work.block_rows = CEIL_DIV(work.rows, CEIL_DIV(work.rows, most_rows));
    work.row_blocks = CEIL_DIV(work.rows, work.block_rows);
    work.stretch = LESSER(ROUND_UP(work.n.keys, LOOP_LANES), STRETCH);
    return work;
}

int64_t attention_blocks_per_thread(const struct attention_work *work) {
    int64_t rows = GREATER(work->block_rows, 8); /* fewer are bound by memory */
    int64_t each_key = rows * (2 * (work->n.width + work->n.value_width) + FLOPS_PER_WEIGHT);
    return CEIL_DIV(CEIL_DIV((int64_t)flops_per_thread(work->cpu), each_key), work->n.keys);
}

bool block_open(struct block *b, const struct attention_work *work, int64_t spare_elements) {
    const struct attention_sizes *n = &work->n;
    char **buffers[] = {&b->q, &b->scores, &b->keys, &b->line, &b->spare_line, &b->spare};
    int64_t counts[] = {work->block_rows * n->width,
                        work->block_rows * work->stretch,
                        work->stretch * GREATER(n->width, n->value_width),
                        work->stretch,
                        work->stretch,
                        spare_elements},
            total = 0;
    for (size_t i = 0; i < COUNT(counts); i++) total += counts[i];
    b->work = work;
    b->q = host_alloc((size_t)total * dtype_size(work->wide));
    if (!b->q) return false;
    for (size_t i = 1; i < COUNT(counts); i++) *buffers[i] = block_advance(b, *buffers[i - 1], counts[i - 1]);
    cpu_blas_enter();
    return true;
}

void block_close(struct block *b) {
    cpu_blas_leave();
    free(b->q);
}

static char *element_at(const struct block *b, const struct block_tensor *x, int64_t head, int64_t row,
                        int64_t column) {
    const struct attention_strides *s = &x->stride;
    int64_t size = (int64_t)dtype_size(x->dtype), own = b->request * s->request;
    char *start = x->is_placed ? place_address((const int64_t *)x->address + own) : x->address + own * size;
    return start +
           (x->offset + b->batch * s->batch + head * s->head + row * s->row + column * s->column) * size;
}

char *block_key_at(const struct block *b, const struct block_tensor *x, int64_t key) {
    return element_at(b, x, b->key_head, key, 0);
}

char *block_row_at(const struct block *b, const struct block_tensor *x, int64_t row, int64_t column) {
    int64_t group = b->work->n.group;
    row += b->first_row;
    return element_at(b, x, b->key_head * group + row % group, row / group, column);
}

void block_widen(const struct block *b, char *to, const char *from, enum dtype dtype, int64_t count) {
    if (dtype == b->work->wide)
        memcpy(to, from, (size_t)count * dtype_size(dtype));
    else
        b->work->cpu->loops->widen[dtype]((size_t)count, to, from, from, from);
}

void block_store(const struct block *b, char *to, char *row, int64_t count, double factor) {
    enum dtype dtype = b->work->outputs->dtype;
    b->work->loops->scale(row, count, factor);
    if (dtype == b->work->wide)
        memcpy(to, row, (size_t)count * dtype_size(dtype));
    else
        b->work->cpu->loops->narrow[dtype]((size_t)count, to, row, row, row);
}

static int64_t real_count(const struct block *b, enum attention_input which, int64_t padded) {
    const struct block_tensor *count = &b->work->inputs[which];
    return count->address ? *(const int64_t *)element_at(b, count, 0, 0, 0) : padded;
}

void block_begin(struct block *b, int64_t head, int64_t nth) {
    const struct attention_work *work = b->work;
    const struct attention_sizes *n = &work->n;
    const struct block_tensor *q = &work->inputs[ATTENTION_Q], *scale = &work->inputs[ATTENTION_SCALE];
    b->request = head / n->key_heads / n->batch;
    b->batch = head / n->key_heads % n->batch;
    b->key_head = head % n->key_heads;
    b->first_row = (work->row_blocks - 1 - nth) * work->block_rows; /* the last rows see the most keys */
    b->real_queries = real_count(b, ATTENTION_QUERY_COUNT, n->queries);
    b->real_keys = real_count(b, ATTENTION_KEY_COUNT, n->keys);
    b->padded_rows = LESSER(work->block_rows, work->rows - b->first_row);
    b->rows = LESSER(b->padded_rows, GREATER(b->real_queries * n->group - b->first_row, 0));
    b->scale = work->form.factor * (scale->address ? work->loops->at(element_at(b, scale, 0, 0, 0), 0) : 1);
    for (int64_t row = 0; row < b->rows; row++) {
        block_widen(b, block_advance(b, b->q, row * n->width), block_row_at(b, q, row, 0), q->dtype,
                    n->width);
        b->peak[row] = -INFINITY;
        b->total[row] = 0;
    }
}

/* The row sees no key from this one on. */
static int64_t key_end(const struct block *b, int64_t row) {
    int64_t query = (b->first_row + row) / b->work->n.group;
    return b->real_keys - (b->work->form.causal ? b->real_queries - 1 - query : 0);
}

bool block_next_stretch(const struct block *b, struct stretch *s, struct watch *watch) {
    s->first += s->count;
    s->count = LESSER(b->work->stretch, key_end(b, b->rows - 1) - s->first);
    s->pitch = ROUND_UP(s->count, LOOP_LANES);
    return b->rows && s->count > 0 && watch_allows(watch, b->rows * s->count);
}

struct gemm_operand block_keys(const struct block *b, enum attention_input which, struct stretch s) {
    const struct block_tensor *x = &b->work->inputs[which];
    int64_t width = which == ATTENTION_K ? b->work->n.width : b->work->n.value_width;
    if (x->dtype == b->work->wide && x->stride.row >= width && x->stride.row <= INT32_MAX / STRETCH)
        return (struct gemm_operand){block_key_at(b, x, s.first), x->stride.row};
    for (int64_t i = 0; i < s.count; i++)
        block_widen(b, block_advance(b, b->keys, i * width), block_key_at(b, x, s.first + i), x->dtype,
                    width);
    return (struct gemm_operand){b->keys, width};
}

static void apply_mask(const struct block *b, char *scores, int64_t row, int64_t first, int64_t count) {
    const struct attention_work *work = b->work;
    const struct block_tensor *mask = &work->inputs[ATTENTION_MASK];
    const char *elements = block_row_at(b, mask, row, first);
    int64_t size = (int64_t)dtype_size(mask->dtype);
    if (mask->stride.column != 1) {
        for (int64_t i = 0; i < count; i++)
            memcpy(b->spare_line + i * size, elements + i * mask->stride.column * size, (size_t)size);
        elements = b->spare_line;
    }
    if (mask->dtype == DT_BOOL) {
        work->loops->keep(scores, (const uint8_t *)elements, count, work->form.fill);
    } else {
        block_widen(b, b->line, elements, mask->dtype, count);
        work->loops->add_mask(scores, b->line, count);
    }
}

struct gemm_operand block_score(const struct block *b, struct stretch s) {
    const struct attention_work *work = b->work;
    struct gemm_operand q = {b->q, work->n.width}, k = block_keys(b, ATTENTION_K, s);
    block_multiply(b, (int64_t[]){b->rows, s.count, work->n.width}, q, transposed(k),
                   (struct gemm_operand){b->scores, s.pitch}, false);
    for (int64_t row = 0; row < b->rows; row++) {
        char *scores = block_advance(b, b->scores, row * s.pitch);
        int64_t seen = GREATER(LESSER(key_end(b, row) - s.first, s.count), 0);
        work->loops->scale(scores, seen, b->scale);
        if (work->inputs[ATTENTION_MASK].address) apply_mask(b, scores, row, s.first, seen);
        work->loops->fill(block_advance(b, scores, seen), s.pitch - seen, -INFINITY);
    }
    return k;
}

double block_weigh(struct block *b, int64_t row, char *weights, struct stretch s) {
    const struct attention_work *work = b->work;
    const char *scores = block_advance(b, b->scores, row * s.pitch);
    double before = b->peak[row], peak = fmax(before, work->loops->greatest(scores, s.pitch));
    double kept = peak > before && before > -INFINITY ? exp(before - peak) : 1;
    work->loops->exponents(b->line, scores, s.pitch, peak == -INFINITY ? 0 : peak);
    work->cpu->loops->map[F_EXP][work->wide]((size_t)s.pitch, weights, b->line, b->line, b->line);
    b->total[row] = b->total[row] * kept + work->loops->clear_least_and_sum(weights, b->line, s.pitch);
    b->peak[row] = peak;
    return kept;
}
