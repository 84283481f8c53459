/* einsum: the operands are joined in pairs, each by one matrix product. */
#include "kernels/ops/products.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* A letter labels each axis. Those under an ellipsis have the codes 1, 2, ..., counted from its end. */
enum { LABELS = 128 };
enum { MOST_COMPARED = 16 }; /* terms, so that choosing stays linear in their number */

struct term_of_sum {
    struct value x;
    char labels[MAX_RANK + 1];
};

/* Reads up to a comma or an arrow. An ellipsis stands for `spare` axes, or if that is -1 for all that `rank`
 * leaves. */
static const char *read_labels(struct trace *t, const char *at, char *labels, int rank, int spare) {
    const char *end = at + strcspn(at, ",-");
    int letters = 0, count = 0;
    for (const char *c = at; c < end; c++) letters += !!isalpha((unsigned char)*c);
    if (spare < 0) spare = GREATER(rank - letters, 0);
    for (bool has_ellipsis = false; at < end; at++) {
        bool is_ellipsis = !has_ellipsis && !strncmp(at, "...", 3), is_letter = isalpha((unsigned char)*at);
        if (!is_ellipsis && !is_letter && *at != ' ')
            trace_fail(t, ERR_ARGUMENT, "a term of the subscripts may hold only letters and one ellipsis");
        if (count + (is_ellipsis ? spare : is_letter) > rank)
            trace_fail(t, ERR_SHAPE, "a term of the subscripts names more than %d axes", rank);
        if (is_letter) labels[count++] = *at;
        for (int code = spare; is_ellipsis && code; code--) labels[count++] = (char)code;
        has_ellipsis |= is_ellipsis;
        at += is_ellipsis ? 2 : 0;
    }
    return end;
}

/* With its axes in that order, and an axis of 1 for each label that it lacks. */
static struct value arranged(struct trace *t, struct term_of_sum term, const char *order) {
    struct shape axes = {0}, lacking = {0};
    for (int i = 0; order[i]; i++) {
        const char *own = strchr(term.labels, order[i]);
        if (own) axes.dim[axes.rank++] = own - term.labels;
        if (!own) lacking.dim[lacking.rank++] = i;
    }
    return CALL(t, "expand_dims", CALL(t, "transpose", term.x, value_from_shape(t, &axes)),
                value_from_shape(t, &lacking));
}

static struct value positions_along(struct trace *t, struct value x, int axis) {
    struct extents extents = value_extents(t, x);
    struct shape after = {0};
    for (; axis + 1 + after.rank < extents.rank; after.rank++) after.dim[after.rank] = after.rank + 1;
    return CALL(t, "expand_dims", CALL(t, "arange", extent_length(t, extents.axis[axis])),
                value_from_shape(t, &after));
}

/* Takes the diagonal of each repeated label, and sums over those that nothing else uses. */
static void simplify(struct trace *t, struct term_of_sum *term, int *uses) {
    for (int axis = (int)strlen(term->labels); axis--;) {
        char *label = &term->labels[axis];
        int twin = (int)(strchr(term->labels, *label) - term->labels);
        if (twin == axis && uses[(int)*label] > 1) continue;
        if (twin < axis) {
            struct extents extents = value_extents(t, term->x);
            if (!scalar_decide(t, extent_length(t, extents.axis[twin]), F_EQUAL,
                               extent_length(t, extents.axis[axis])))
                trace_fail(t, ERR_SHAPE, "the axes of '%c' differ in length", *label);
            term->x =
                CALL(t, "where",
                     CALL(t, "equal", positions_along(t, term->x, twin), positions_along(t, term->x, axis)),
                     term->x, value_from_number(t, number_from_bool(false)));
        }
        term->x = CALL(t, "sum", term->x, value_from_int(t, axis));
        uses[(int)*label]--;
        memmove(label, label + 1, strlen(label));
    }
}

static struct value as_matrices(struct trace *t, struct value x, int batch, int rows) {
    struct extents extents = value_extents(t, x);
    struct value shape[MAX_RANK + 2];
    for (int axis = 0; axis < batch; axis++) shape[axis] = extent_length(t, extents.axis[axis]);
    shape[batch] = extents_count(t, &extents, (1U << (batch + rows)) - (1U << batch));
    shape[batch + 1] = extents_count(t, &extents, (1U << extents.rank) - (1U << (batch + rows)));
    return CALL(t, "reshape", x, value_from_items(t, shape, batch + 2));
}

static void add_label(char *labels, char label) {
    labels[strlen(labels)] = label;
}

/* To merge an axis whose length varies into the one before it would take a gather, so that one broadcasts. */
static bool may_join(struct trace *t, const struct term_of_sum *term, const char *label, const char *group) {
    return !*group || !value_extents(t, term->x).axis[label - term->labels].length;
}

static struct term_of_sum joined(struct trace *t, struct term_of_sum a, struct term_of_sum b, int *uses) {
    char batch[2 * MAX_RANK + 1] = "", rows[MAX_RANK + 1] = "", inner[MAX_RANK + 1] = "",
                              columns[MAX_RANK + 1] = "", order[2 * MAX_RANK + 1];
    for (const char *label = a.labels; *label; label++)
        if (strchr(b.labels, *label))
            add_label(--uses[(int)*label] > 1 ? batch : inner, *label);
        else
            add_label(may_join(t, &a, label, rows) ? rows : batch, *label);
    for (const char *label = b.labels; *label; label++)
        if (!strchr(a.labels, *label)) add_label(may_join(t, &b, label, columns) ? columns : batch, *label);
    struct term_of_sum both = {0};
    int shared = (int)strlen(batch), height = (int)strlen(rows), depth = (int)strlen(inner), rank = 0;
    if (shared + height + (int)strlen(columns) > MAX_RANK)
        trace_fail(t, ERR_ARGUMENT, "a partial result would have more than %d axes", MAX_RANK);
    stpcpy(stpcpy(stpcpy(both.labels, batch), rows), columns);
    if (!depth)
        return both.x = CALL(t, "multiply", arranged(t, a, both.labels), arranged(t, b, both.labels)), both;

    stpcpy(stpcpy(stpcpy(order, batch), rows), inner);
    struct value left = arranged(t, a, order);
    stpcpy(stpcpy(stpcpy(order, batch), inner), columns);
    struct value right = arranged(t, b, order), shape[MAX_RANK];
    struct extents of_left = value_extents(t, left), of_right = value_extents(t, right);
    for (int i = 0; i < depth; i++)
        if (!scalar_decide(t, extent_length(t, of_left.axis[shared + height + i]), F_EQUAL,
                           extent_length(t, of_right.axis[shared + i])))
            trace_fail(t, ERR_SHAPE, "the axes that are summed over differ in length");
    struct value product =
        CALL(t, "matmul", as_matrices(t, left, shared, height), as_matrices(t, right, shared, depth));
    struct extents of_product = value_extents(t, product);
    for (; both.labels[rank]; rank++)
        shape[rank] = extent_length(t, rank < shared            ? of_product.axis[rank]
                                       : rank < shared + height ? of_left.axis[rank]
                                                                : of_right.axis[rank - height + depth]);
    both.x = CALL(t, "reshape", product, value_from_items(t, shape, rank));
    return both;
}

/* How many more elements the join of a and b has than the two of them. */
static double growth(struct trace *t, const struct term_of_sum *a, const struct term_of_sum *b,
                     const int *uses) {
    struct extents of_a = value_extents(t, a->x), of_b = value_extents(t, b->x);
    double in_a = 1, in_b = 1, in_join = 1;
    int rank = 0;
    for (int axis = 0; axis < of_a.rank; axis++) {
        in_a *= (double)of_a.axis[axis].capacity;
        if (strchr(b->labels, a->labels[axis]) && uses[(int)a->labels[axis]] == 2) continue;
        in_join *= (double)of_a.axis[axis].capacity;
        rank++;
    }
    for (int axis = 0; axis < of_b.rank; axis++) {
        in_b *= (double)of_b.axis[axis].capacity;
        if (strchr(a->labels, b->labels[axis])) continue;
        in_join *= (double)of_b.axis[axis].capacity;
        rank++;
    }
    return rank > MAX_RANK ? INFINITY : in_join - in_a - in_b;
}

/* Joins the pair that grows least, of those near the front, so that one term fewer begins at terms + 1. */
static void join_best_pair(struct trace *t, struct term_of_sum *terms, int count, int *uses) {
    int first = 0, second = 1;
    double least = INFINITY;
    for (int j = 1; j < LESSER(count, MOST_COMPARED); j++)
        for (int i = 0; i < j; i++) {
            double grown = growth(t, &terms[i], &terms[j], uses);
            if (grown < least) least = grown, first = i, second = j;
        }
    terms[second] = joined(t, terms[first], terms[second], uses);
    memmove(terms + 1, terms, (size_t)first * sizeof *terms);
}

/* Without an arrow, it has the labels that occur once, in the order of their codes. */
static void read_result(struct trace *t, const char *at, char *labels, const int *uses) {
    int spare = 0, count = 0;
    while (uses[spare + 1]) spare++;
    if (*at && (strncmp(at, "->", 2) != 0 || *read_labels(t, at + 2, labels, MAX_RANK, spare)))
        trace_fail(t, ERR_ARGUMENT, "the subscripts need one term for each operand, as in \"ij,jk->ik\"");
    for (int code = spare; !*at && code; code--) labels[count++] = (char)code;
    for (int code = 'A'; !*at && code < LABELS; code++) {
        if (uses[code] != 1) continue;
        if (count == MAX_RANK)
            trace_fail(t, ERR_ARGUMENT, "the result would have more than %d axes", MAX_RANK);
        labels[count++] = (char)code;
    }
    for (const char *label = labels; *label; label++)
        if (!uses[(int)*label] || strchr(label + 1, *label))
            trace_fail(t, ERR_ARGUMENT, "the result's '%c' must be an operand's, and stand once", *label);
}

struct value build_einsum(struct trace *t, const struct value *args) {
    const struct list *operands = args[1].list;
    struct term_of_sum *terms = TRACE_ARRAY(t, operands->count, struct term_of_sum);
    struct reading as = value_common(t, operands->items, operands->count);
    const char *at = args[0].text;
    char result[MAX_RANK + 1] = "";
    int uses[LABELS] = {0};
    for (int i = 0; i < operands->count; i++) {
        int rank = value_extents(t, operands->items[i]).rank;
        if (i && *at++ != ',')
            trace_fail(t, ERR_ARGUMENT, "the subscripts have fewer terms than there are operands");
        at = read_labels(t, at, terms[i].labels, rank, -1);
        if ((int)strlen(terms[i].labels) != rank)
            trace_fail(t, ERR_SHAPE, "operand %d has %d axes, and its term names fewer", i, rank);
        terms[i].x = value_like(t, value_cast(t, operands->items[i], as), operands->items[i]);
        for (const char *label = terms[i].labels; *label; label++) uses[(int)*label]++;
    }
    read_result(t, at, result, uses);
    for (const char *label = result; *label; label++) uses[(int)*label]++;
    for (int i = 0; i < operands->count; i++) simplify(t, &terms[i], uses);
    for (int left = operands->count; left > 1; left--) join_best_pair(t, terms++, left, uses);
    struct value total = arranged(t, *terms, result);
    return value_like(t, graph_cast(value_tensor(t, total), as.dtype), total);
}
