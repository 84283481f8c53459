/* A place is how a request's own tensor reaches a batch: a vector of int64 that holds a device address, and
 * then the true extents of the compact row-major tensor that lies there. Graphs have that tensor at a padded
 * shape, which no true extent exceeds. Nothing here touches memory outside the true extents.
 *
 * Only the daemon makes places, and no op leads to these routines. */
#pragma once

#include "kernels/graph/routine.h"

enum { PLACE_ADDRESS, PLACE_EXTENTS };

enum { FETCH_DTYPE, FETCH_SHAPE, FETCH_SHORT_AXES }; /* its settings */
enum { DEPOSIT_X, DEPOSIT_PLACE, DEPOSIT_THEN };     /* its inputs, of which an append has the first two */

extern const struct routine fetch_routine, deposit_routine;

/* The tensor at the place, with zeros in the padding. `short_axes` has a bit for each axis whose true extent
 * may be less than the padded one. The address is a multiple of 16, as an allocation's is, since attention
 * may read through it instead. */
struct node *place_fetch(struct node *place, const struct tensor_type *padded, unsigned short_axes);

/* Writes the true extents of the padded x at the place, which is aligned only to an element. Returns a copy
 * of the place `then`, so that whatever reads through that comes after the write. The place is a run of whole
 * rows of the tensor at `then`, along its first short axis.
 *
 * Make it a result, so that it always runs, but read nothing from that: where attention does the write, the
 * result becomes one that has no value. */
struct node *place_deposit(struct node *x, struct node *place, struct node *then);

/* The same write into its own result, whose other bytes it leaves as they are. In place of an address, the
 * place has an offset in bytes. */
struct node *place_append(struct node *x, struct node *place, const struct tensor_type *whole);

static inline char *place_address(const int64_t *place) {
    return (char *)(intptr_t)place[PLACE_ADDRESS]; // NOLINT(performance-no-int-to-ptr)
}

/* Kernels read a place where it lies, which may be in a table of them. */
static inline struct node *place_with_dense_row(struct node *place) {
    struct view view = view_of(place);
    return view_is_dense(&view) ? place : view_dense(place, false);
}

/* For a routine whose first settings are a dtype and a shape. */
static inline void place_infer_from_settings(struct routine_call *call) {
    call->outputs->type =
        (struct tensor_type){(enum dtype)call->settings[FETCH_DTYPE].dim[0], call->settings[FETCH_SHAPE]};
}
