/* A graph as text, a line for each node. */
#pragma once

#include "kernels/graph/graph.h"

void graph_print(struct text *out, const struct graph *g);

/* Without a line end. */
void node_print(struct text *out, const struct node *node);
void layout_print(struct text *out, int64_t offset, const int64_t *strides, int64_t rank);
void constant_print(struct text *out, enum dtype dtype, const void *element);
