/* Products of [batch, m, k] by [batch, k, n], whose operands still have their own dtypes. */
#pragma once

#include "kernels/trace/trace.h"

struct node *widening_product(struct node *a, struct node *b, enum dtype dtype, bool allow_tf32);

/* It wraps around as the dtype does. */
struct node *integer_product(struct node *a, struct node *b, enum dtype dtype);

struct value build_einsum(struct trace *t, const struct value *args);
