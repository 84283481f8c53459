/* What attention and its gradient share on the CPU. A block is some rows of one head of keys, which go
 * through the keys a stretch at a time with a running softmax. A row is one head's query, and a group's heads
 * are neighbours. */
#pragma once

#include "kernels/cpu/attention_loops.h"
#include "kernels/cpu/blas.h"
#include "kernels/cpu/steps.h"
#include "kernels/routines/attention.h"

enum { BLOCK_ROWS = 128, STRETCH = 512 };

struct block_tensor {
    char *address;
    struct attention_strides stride;
    enum dtype dtype;
    bool is_placed; /* then the address and the request's stride are those of places */
    int64_t offset; /* from a place's address */
};

struct attention_work {
    const struct cpu_context *cpu;
    struct attention_sizes n;
    struct attention_form form;
    struct block_tensor inputs[PLACED_ATTENTION_INPUTS], outputs[ATTENTION_V + 1];
    enum dtype wide; /* of all buffers */
    const struct row_loops *loops;
    int64_t heads, rows; /* the heads of keys in all requests, and the rows of each */
    int64_t block_rows, row_blocks, stretch;
};

struct block {
    const struct attention_work *work;
    int64_t request, batch, key_head, first_row;
    int64_t real_queries, real_keys; /* of the request */
    int64_t rows, padded_rows;       /* the block's real ones, of which there may be none, and all of them */
    double scale, peak[BLOCK_ROWS], total[BLOCK_ROWS];
    char *q, *scores, *keys, *line, *spare_line;
    char *spare; /* the caller's own */
};

/* The keys that a block is at. */
struct stretch {
    int64_t first, count;
    int64_t pitch; /* of the scores, which go on as -inf to a multiple of LOOP_LANES */
};

bool attention_fits_blocks(const struct target *target, const struct routine_call *call);

/* It cuts blocks small enough that so many threads have one each. */
struct attention_work attention_work_of(const struct cpu_context *cpu, const struct step *step,
                                        int64_t threads);
int64_t attention_blocks_per_thread(const struct attention_work *work); /* fewer are not worth waking one */

/* A block may multiply while it is open. Opening fails for want of memory, and then needs no closing. */
bool block_open(struct block *b, const struct attention_work *work, int64_t spare_elements);
void block_close(struct block *b);

/* Moves to the nth block of a head, and loads its queries. */
void block_begin(struct block *b, int64_t head, int64_t nth);

/* Moves a zeroed stretch through the keys that the block sees. False at their end, or at the deadline. */
bool block_next_stretch(const struct block *b, struct stretch *s, struct watch *watch);

char *block_key_at(const struct block *b, const struct block_tensor *x, int64_t key);
char *block_row_at(const struct block *b, const struct block_tensor *x, int64_t row, int64_t column);
void block_widen(const struct block *b, char *to, const char *from, enum dtype dtype, int64_t count);
void block_store(const struct block *b, char *to, char *row, int64_t count,
                 double factor); /* scales it in place */

/* The stretch of k or of v. It lasts until the next is asked for. */
struct gemm_operand block_keys(const struct block *b, enum attention_input which, struct stretch s);

/* Fills in the scores, and returns the stretch of k. */
struct gemm_operand block_score(const struct block *b, struct stretch s);

/* Adds a row's scores to its peak and total, and gives their weights under that peak, which may take their
 * place. Returns what is left of earlier weights. */
double block_weigh(struct block *b, int64_t row, char *weights, struct stretch s);

static inline char *block_advance(const struct block *b, char *buffer, int64_t elements) {
    return buffer + elements * (int64_t)dtype_size(b->work->wide);
}

static inline struct gemm_operand transposed(struct gemm_operand x) {
    x.transposed = true;
    return x;
}

/* c = x y or c += x y, where c is m by n. */
static inline void block_multiply(const struct block *b, const int64_t mnk[3], struct gemm_operand x,
                                  struct gemm_operand y, struct gemm_operand c, bool adds) {
    cpu_blas_multiply(&(struct gemm){b->work->wide, mnk[0], mnk[1], mnk[2], .a = x, y, c}, adds);
}
