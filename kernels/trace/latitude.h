/* What a trace may leave to each request. The engine starts with the most, and takes back what a trace cannot
 * use, or what makes its plan slow. */
#pragma once

#include "kernels/trace/cell.h"

struct treatment {
    unsigned char varying; /* a bit for each axis whose length is data; bit 0 for a scalar's value */
    unsigned char tied;    /* of those, the ones that the plan turned out to depend on */
    bool is_appended;      /* the program stores it with more rows */
    bool is_copied;        /* it is neither appended to nor patched */
    bool is_rewritten;     /* the program stores all of it anew, so one more copy matters little */
    bool passes_gradient;  /* to what it was before an append, or to the new rows */
    bool stays;            /* it is too large to be fetched, so kernels read it where it lies */
    int last_append;       /* counted from 0, among those that the program makes to it */
};

struct latitude {
    enum grain grain;
    struct treatment *operands;
    enum {
        UNROLL_FREELY,
        UNROLL_SELECTING,
        UNROLL_NEVER
    } unrolling;              /* the second is for loops over layers */
    bool cuts_at_assignments; /* to large tensors that are carried, so that they change in place */
    bool is_revised;          /* by the trace, whose graph is then of no use */
};
