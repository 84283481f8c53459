/* A product of a few rows takes hardly longer than its launch. So those of one operand with stored matrices,
 * such as a layer's queries, keys and values, become one step. The matrices stay where they are. */
#include "kernels/routines/siblings.h"

#include "kernels/rewrite/rewrite.h"

/* What is stored cannot follow from a sibling's result, and no rewrite replaces it. */
static bool multiplies_by_stored(const struct node *call) {
    if (call->is.routine != &matmul_routine && call->is.routine != &linear_routine) return false;
    for (int i = 1; i < call->input_count; i++)
        if (call->in[i] && node_source(call->in[i])->is.kind != NODE_STORED) return false;
    return true;
}

/* Each of a family asks for the same call, and equal nodes are merged. */
struct node *rewrite_siblings(const struct rewriter *r, struct node *node) {
    const struct node *original = rewriter_original(r);
    if (original->is.kind != NODE_OUTPUT || node->is.kind != NODE_OUTPUT) return NULL;
    const struct node *own = original->in[0], *family[MOST_SIBLINGS];
    if (!multiplies_by_stored(own)) return NULL;
    int count = 0, place = -1;
    for (const struct node *call = rewriter_first_call(r, own->in[0]);
         call && (place < 0 || count < MOST_SIBLINGS); call = rewriter_next_call(r, call)) {
        if (!multiplies_by_stored(call)) continue;
        count %= MOST_SIBLINGS;
        if (call == own) place = count;
        family[count++] = call;
    }
    struct node **outputs = count > 1 ? siblings_if_implemented(node->in[0]->in[0], family, count) : NULL;
    return outputs ? outputs[place] : NULL;
}
