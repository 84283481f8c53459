/* Bundles on stdout. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"
#include "clients/c/tensorctl/print/array.h"

struct tensor_style {
    bool json;
    bool always_named; /* otherwise a lone tensor has no heading */
    struct array_style array;
};

struct tensor_style tensors_style(const struct invocation *in);

void tensors_print(const tensord_bundle *bundle, const struct tensor_style *style);
void tensors_print_yield(const tensord_bundle *bundle,
                         const struct tensor_style *style); /* scalars share a line */
void tensors_print_json(const tensord_bundle *bundle);
void tensors_print_list(const tensord_bundle *bundle); /* a table, without data */

/* As in "step=3 loss=0.25 w=float32[64,10]". It is printable ASCII. */
struct text tensors_in_brief(const tensord_bundle *bundle);

double tensors_scalar_value(const struct tensord_tensor *scalar);
