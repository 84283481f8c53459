/* The arguments of attention's kernels. NVRTC compiles this text too.
 *
 * A pack is the heads of q whose queries a kernel takes as one matrix, a query's heads in neighbouring rows.
 * So they share each read of k and v. Packs are numbered through heads, then the batch axis, then requests.
 */
#pragma once

#ifndef __CUDACC_RTC__
#include <stdalign.h>
#include <stdint.h>
#endif

enum { MOST_ROW_WARPS = 8, HOPPER_BARRIER_BYTES = 512 };

/* What some of the keys give for one row is a record of floats: these, and then the weighted sums. */
enum { RECORD_PEAK, RECORD_TOTAL, RECORD_SUMS = 4 };

/* Strides are in elements. */
struct attention_tensor {
    char *address;
    int64_t request, batch, head;
    int32_t row, column;
};

/* A count or a place for each request. */
struct attention_words {
    const int64_t *address;
    int64_t request;
};

struct attention_deposit {
    struct attention_tensor x; /* dense, in whole chunks of 16 bytes */
    struct attention_words place;
    int32_t rank, chunks;
};

struct attention_arguments {
    struct attention_tensor q, k, v, mask, scale, out;
    struct attention_words query_count, key_count;
    struct attention_words k_place, v_place; /* with one, the tensor's address counts from the place's */
    struct attention_deposit deposits[2];
    float *records;    /* [packs, rows, splits] of them */
    uint32_t *tickets; /* for each pack, how many of its splits have ended; 0 between launches */
    float factor, fill;
    float unseen; /* what a query that sees no key gives */
    int32_t batch, packs_in_batch, packs_per_key_head;
    int32_t rows, keys;                  /* of a pack, with its padding */
    int32_t row_blocks;                  /* of a pack */
    int32_t splits, stretch;             /* each split has a stretch of the keys */
    int32_t unsplit_keys, least_stretch; /* by which a kernel splits a count of keys for itself */
    int32_t packs, section; /* Hopper works on a section of packs at a time, so that their keys stay in L2 */
    int32_t first, end;     /* of the pieces of work that this launch does */
};

/* A row's weights are share * exp(score - base). */
struct attention_statistics {
    alignas(16) float base;
    float share, pull;
};

struct attention_gradient_arguments {
    struct attention_arguments common; /* its `out` is the gradient of q */
    struct attention_tensor flow, pull, dk, dv;
    struct attention_statistics *statistics;
    int32_t statistics_pitch; /* from pack to pack: the rows of whole blocks */
};

struct tensor_map {
    alignas(128) uint64_t opaque[16]; /* the driver's CUtensorMap */
};

enum { MAP_Q, MAP_K, MAP_V, MAP_RESULT, MAPS }; /* the last is of the result, or of the flow back to it */

struct attention_hopper_arguments {
    struct tensor_map maps[MAPS];
    struct attention_arguments common;
};

struct attention_hopper_gradient_arguments {
    struct tensor_map maps[MAPS];
    struct attention_gradient_arguments gradient;
};
