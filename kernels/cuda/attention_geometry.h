/* Which of attention's kernels serves a call, and with what tiles. It needs no GPU. */
#pragma once

#include "kernels/routines/attention.h"

enum { HOPPER_GROUP_WARPS = 4, HOPPER_PANEL = 64 };

struct attention_geometry {
    bool on_hopper; /* the templates of that name, and otherwise those that any GPU runs */
    bool tensor_cores;
    bool aligned;             /* every row starts and ends at a multiple of 16 bytes */
    int packed;               /* the heads in a pack */
    int row_tiles;            /* of 16 rows, in a warp */
    int row_warps, key_warps; /* one of them is 1 */
    int keys;                 /* that a warp takes at a time */
    int stages, own_stages;   /* of the tiles that pass, and on Hopper of those that a piece keeps */
    bool takes_turns;         /* on Hopper: whether the groups of warps start products by turns */
    bool merges_itself;       /* the last split of the keys to end joins them all, and not a second kernel */
    size_t shared_bytes;
    int64_t packs, rows, row_blocks; /* the packs of a request, and the rows and blocks of a pack */
};

bool attention_has_kernel(const struct target *target, const struct routine_call *call);
struct attention_geometry attention_geometry_choose(const struct target *target,
                                                    const struct routine_call *call);

/* How the keys are cut into stretches, so that few rows still fill the device. */
struct attention_cut {
    int64_t splits;                      /* of the padded keys; it falls as requests grow */
    int64_t unsplit_keys, least_stretch; /* a request with fewer real keys has fewer splits */
};

struct attention_cut attention_cut_keys(const struct target *target, const struct routine_call *call,
                                        const struct attention_geometry *g, int64_t requests);
size_t attention_record_bytes(const struct routine_call *call);

static inline int attention_block_rows(const struct attention_geometry *g) {
    return 16 * g->row_tiles * g->row_warps;
}
