/* Streams the data of a binary upload onto the device, through a block of host memory. */
#pragma once

#include "proto/safetensors.h"
#include "server/sessions/session.h"

struct intake_block {
    char *bytes, *converted; /* the second has room for as many of the widest elements */
    size_t size;
};

struct intake {
    const struct safetensors_entry *entries; /* as they come, with their types in the body */
    struct binding *bindings;                /* their tensors, perhaps of other dtypes */
    size_t count;
    size_t data_bytes; /* those that no entry covers are passed over */
    bool big_endian;
    struct intake_block block;
    bool saturates;        /* a finite float that is too large becomes the largest, and is no error */
    size_t position;       /* in the data */
    size_t current, taken; /* the entry that is coming, and how many of its bytes have gone to the device */
    size_t filled;         /* of the block */
};

/* False if the device failed, an element does not fit its tensor's dtype, or too many bytes came. */
bool intake_feed(struct intake *intake, const char *bytes, size_t length, struct error *err);

/* False if too few came. */
bool intake_finish(struct intake *intake, struct error *err);
