/* Reads what a program did between the product of queries and keys and the weights of the values: the scale,
 * the masks and the softmax. */
#pragma once

#include "kernels/rewrite/rewrite.h"
#include "kernels/routines/attention.h"

struct scores {
    const struct node *product; /* the call of matmul */
    struct shape shape;         /* [..., queries, keys] */
    struct attention_form form;
    struct node *scale;   /* of rank 0, or NULL */
    struct node *mask;    /* or NULL; it broadcasts to the shape */
    struct node *cleared; /* or NULL; for each query, whether its weights are then made 0 */
    struct node *query_count,
        *key_count; /* as attention takes them; the first is known only with the second */
};

/* False unless the weights are a softmax of such scores along rows, and nothing else reads any step of that.
 */
bool scores_behind(const struct rewriter *r, struct node *weights, struct scores *scores);

/* If the node is some input times or over a constant, multiplies the factor by that and returns the input. */
struct node *scaled_input(const struct node *node, double *factor);

/* With extent 1 along each axis that only repeats. */
struct node *without_repeats(struct node *x);
