/* Masks, whose counts set shapes. A mask is packed into words, with a running count of their bits.
 * A small one gets space for the worst case, which serves if its result goes straight into the reply.
 * Otherwise a first piece leaves the words on the device and reads the count back, and the program is traced
 * again with it. */
#include "kernels/routines/mask_words.h"
#include "kernels/trace/trace.h"

enum { MOST_UNCOUNTED = 65536 };

/* A vector as rows of that length, with zeros after its end. */
static struct node *in_rows(struct node *x, int64_t length) {
    int64_t count = node_count(x), rows = CEIL_DIV(count, length);
    struct node *pieces[] = {x, graph_fill(x->graph, x->is.dtype, 0, SHAPE(rows * length - count))};
    return view_reshape(graph_concat(pieces, count % length ? 2 : 1, 0), SHAPE(rows, length));
}

static struct node *row_sums(struct node *rows) {
    return view_flatten(graph_reduce(F_ADD, rows, 1U << 1));
}

static struct node *pack(struct node *mask) {
    struct node *bits = in_rows(mask, MASK_WORD_BITS);
    struct node *shifts = graph_cast(graph_positions(mask->graph, &bits->is.shape, 1), DT_U64);
    return row_sums(graph_map(F_SHIFT_LEFT, graph_cast(bits, DT_U64), shifts, NULL));
}

static struct node *count_groups(struct node *words) {
    struct node *groups = in_rows(words, LESSER(node_count(words), MASK_GROUP_WORDS));
    return scan_along(row_sums(graph_cast(graph_map(F_COUNT_ONES, groups, NULL, NULL), DT_I64)), 0, NULL);
}

static struct node *carried(struct trace *t, int operand, enum dtype dtype, int64_t count) {
    return graph_add(&t->graph,
                     (struct node_identity){NODE_STORED, dtype, .shape = *SHAPE(count), .index = operand},
                     NO_INPUTS);
}

static const struct compaction *compaction_of(struct trace *t, struct node *mask) {
    for (int i = 0; i < t->questions.count; i++)
        if (t->questions.items[i].mask && t->questions.items[i].mask->mask == mask)
            return t->questions.items[i].mask;
    struct compaction *c = TRACE_ARRAY(t, 1, struct compaction);
    c->mask = mask; /* which is read even if the trace fails from here on */
    int ordinal = t->questions.count, operand = trace_ask(t, (struct question){c}, OPERANDS_PER_COUNT);
    int64_t words = CEIL_DIV(node_count(mask), MASK_WORD_BITS), groups = CEIL_DIV(words, MASK_GROUP_WORDS);
    if (ordinal < t->request->resolved.count) {
        *c = (struct compaction){mask, carried(t, operand, DT_U64, words),
                                 carried(t, operand + 1, DT_I64, groups),
                                 .known = t->request->resolved.counts[ordinal]};
        if (t->request->resolved.are_guesses) c->known = LESSER(c->known, node_count(mask));
    } else {
        *c = (struct compaction){mask, pack(mask), .known = -1};
        c->ends = count_groups(c->words);
        c->count = view_slice(c->ends, 0, groups - 1, 1, 1);
    }
    return c;
}

struct value trace_nonzero(struct trace *t, struct node *mask) {
    if (!node_count(mask)) return value_of(graph_iota(&t->graph, 0));
    const struct compaction *c = compaction_of(t, view_flatten(mask));
    if (c->known < 0 && node_count(mask) > MOST_UNCOUNTED) trace_await_counts(t);
    struct node *positions = expand_positions(c->words, c->ends, c->known < 0 ? node_count(mask) : c->known);
    return (struct value){VALUE_TENSOR, .node = positions, c->known < 0 ? c : NULL};
}
