/* Rewrites find in a finished graph what users wrote out in full, and put a faster form in its place. The
 * result must agree to within rounding. Gradients are already part of the graph by then. */
#pragma once

#include "kernels/graph/graph.h"

struct rewriter;

/* A rule sees each node that a result needs, inputs first. It returns an equal of the same dtype and shape,
 * which may be a view, or NULL. */
typedef struct node *rewrite_rule(const struct rewriter *r, struct node *node);

/* Each makes one pass, in this order. `places` is last, since what it makes depends on how its inputs lie. */
#define REWRITES(X)  \
    X(depthwise)     \
    X(conv_epilogue) \
    X(attention)     \
    X(small_product) \
    X(thin_product)  \
    X(gelu)          \
    X(epilogue)      \
    X(values_alone)  \
    X(siblings)      \
    X(places)
#define AS_RULE_DECLARATION(name) rewrite_rule rewrite_##name;
REWRITES(AS_RULE_DECLARATION)

/* How many inputs of other nodes are this node's source, or views of it. A result counts as one more. */
int rewriter_readers(const struct rewriter *r, struct node *node);

/* Whether it is a result or a routine's input, and so has to be written out whatever is fused. */
bool rewriter_needs_memory(const struct rewriter *r, struct node *node);

/* For a result that is wanted only for what it does, as a deposit is: whether the node is one, and a way to
 * name another that does the same. Only the last pass may do that. */
bool rewriter_is_result(const struct rewriter *r, struct node *node);
void rewriter_stand_in(const struct rewriter *r, struct node *result, struct node *other);

/* The node that a rule sees, as it was before this pass replaced any of its inputs. */
const struct node *rewriter_original(const struct rewriter *r);

/* The calls that had this first input when the pass began, in order. NULL follows the last. */
const struct node *rewriter_first_call(const struct rewriter *r, const struct node *input);
const struct node *rewriter_next_call(const struct rewriter *r, const struct node *call);

/* Replaces each of the results that a rule changes. Some may be NULL. */
void rewrite_graph(struct graph *g, struct node **results, int count);
