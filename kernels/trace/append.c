/* `x = concat([x, new])`, stored as x. The request's new tensor begins with the old one's bytes, so only the
 * new rows are written. Whether the concatenation is what gets stored shows only at the end, and the trace is
 * revised if it is not. */
#include "kernels/routines/places.h"
#include "kernels/trace/trace.h"

/* A stored tensor, with the rows that the program has put after it so far. */
struct append {
    int operand;
    struct extents old;
    int axis;
    const struct append *before;
    int count;         /* of the appends before it */
    struct value tail; /* unset if there is none yet */
    struct value whole;
    struct node *written; /* once the tail is */
    bool in_kept_buffer;  /* then that is the whole tensor, at its capacity */
};

const struct append *append_begin(struct trace *t, int operand, struct value stored) {
    if (!t->request->operands[operand].stored_as || t->latitude->operands[operand].is_copied) return NULL;
    struct append *append = TRACE_ARRAY(t, 1, struct append);
    *append = (struct append){operand, value_extents(t, stored)};
    return t->appends[operand] = append;
}

static bool goes_on_at_the_end(const struct append *append, int axis) {
    for (int before = 0; before < axis; before++)
        if (append->old.axis[before].capacity != 1) return false;
    return !append->tail.kind || axis == append->axis;
}

static void revise(struct trace *t, bool *flag) {
    t->latitude->is_revised |= !*flag;
    *flag = true;
}

/* Each write has all of the tail, so none waits for another. */
static struct value write_tail(struct trace *t, struct append *append, struct extents whole) {
    const struct operand *operand = &t->request->operands[append->operand];
    const struct treatment *treatment = &t->latitude->operands[append->operand];
    struct place kept = {PLACE_OF_EXTENSION, append->operand};
    struct extents tail = value_extents(t, append->tail);
    struct value offset = scalar_combine(t, F_MULTIPLY, extents_count(t, &append->old, ALL_AXES),
                                         value_from_int(t, (int64_t)dtype_size(operand->type.dtype)));
    struct extent *rows = &whole.axis[append->axis];
    struct value length = scalar_combine(t, F_ADD, extent_length(t, append->old.axis[append->axis]),
                                         extent_length(t, tail.axis[append->axis]));
    *rows = operand_extent(t, length, treatment->stays ? GRAIN_COARSE : GRAIN_ROOMY, t->latitude->grain);
    append->in_kept_buffer = treatment->stays && extents_padded_axes(&whole) <= 1U << append->axis;
    if (append->in_kept_buffer) {
        struct node *place = trace_place(t, (struct place){PLACE_OFFSET_ONLY}, offset, &tail);
        append->written = place_append(append->tail.node, place,
                                       &(struct tensor_type){operand->type.dtype, extents_shape(&whole)});
        return value_with(t, value_of(append->written), &whole);
    }
    append->written = place_deposit(append->tail.node, trace_place(t, kept, offset, &tail),
                                    trace_place(t, kept, value_from_int(t, 0), &whole));
    return trace_fetch(t, append->written, operand->type.dtype, &whole);
}

static bool is_append(const struct trace *t, const struct append *before, const struct value *pieces,
                      int axis) {
    if (!before || before != t->appends[before->operand] || !goes_on_at_the_end(before, axis)) return false;
    struct shape row = pieces->node->is.shape;
    row.dim[axis] = 1;
    return pieces->node->is.dtype == t->request->operands[before->operand].type.dtype && shape_count(&row);
}

/* From now on its length is data, since the next request will bring another. */
static void note_append(struct trace *t, struct treatment *treatment, int axis) {
    unsigned varying = treatment->varying | (unsigned)!t->request->is_exact << axis;
    t->latitude->is_revised |= varying != treatment->varying;
    treatment->varying = (unsigned char)varying;
    revise(t, &treatment->is_appended);
}

/* A kept buffer has one writer, so only the last of several appends goes into it. */
static bool is_superseded(const struct trace *t, const struct append *append) {
    const struct treatment *treatment = &t->latitude->operands[append->operand];
    return treatment->stays && append->count < treatment->last_append;
}

struct value append_concat(struct trace *t, const struct append *before, const struct value *pieces,
                           int count, int axis) {
    if (!is_append(t, before, pieces, axis)) return lengths_concat(t, pieces, count, axis);
    struct treatment *treatment = &t->latitude->operands[before->operand];
    note_append(t, treatment, axis);

    struct append *append = TRACE_ARRAY(t, 1, struct append);
    struct extents whole = value_extents(t, *pieces);
    struct value *tails = memcpy(TRACE_ARRAY(t, count, struct value), pieces, (size_t)count * sizeof *pieces);
    whole.axis[axis] = before->tail.kind ? value_extents(t, before->tail).axis[axis] : (struct extent){0};
    *tails = value_with(t, before->tail.kind ? before->tail : *pieces, &whole);
    bool is_first = !node_count(tails->node) && count > 1;
    struct value tail = lengths_concat(t, tails + is_first, count - is_first, axis);
    *append = (struct append){
        before->operand, before->old, axis, before, before->count + !!before->tail.kind, tail};
    t->latitude->is_revised |= append->count > treatment->last_append && treatment->stays;
    treatment->last_append = GREATER(treatment->last_append, append->count);

    /* A loop is cut by its operations, and must be cut at the same round however its appends are written. */
    int operations = t->operations;
    bool is_skipped = is_superseded(t, append);
    append->whole = node_count(tail.node) && !is_skipped ? write_tail(t, append, whole) : *pieces;
    if (is_skipped || treatment->passes_gradient) append->whole = lengths_concat(t, pieces, count, axis);
    t->operations = operations;
    append->whole.append = t->appends[append->operand] = append;
    return append->whole;
}

/* No gradient passes through a place, so readers then get a copy. */
void appends_note_gradient(struct trace *t, bool (*wants_gradient)(const void *, const struct node *),
                           const void *context) {
    for (int i = 0; i < t->operand_count; i++)
        for (const struct append *append = t->appends[i]; append && append->before; append = append->before)
            if (wants_gradient(context, append->tail.node) || wants_gradient(context, t->operands[i].node))
                revise(t, &t->latitude->operands[i].passes_gradient);
}

static void keep(struct trace *t, const struct append *append, struct traced_result *result) {
    t->appends[append->operand] = NULL;
    result->extends = append->operand;
    result->keeps = append->written;
    result->is_deposited = !append->in_kept_buffer;
}

bool append_has_tail(struct value value) {
    return value.append && value.append->tail.kind;
}

/* A tensor that an earlier piece made can be stored as it is. */
bool append_keep(struct trace *t, struct value value, struct traced_result *result) {
    const struct append *append = value.append;
    if (!append || append != t->appends[append->operand] || is_superseded(t, append)) return false;
    int stored_as = t->request->operands[append->operand].stored_as;
    if (stored_as > 0 && (!t->latitude->operands[append->operand].is_appended ||
                          (result->store >= 0 && stored_as != result->store + 1)))
        return false;
    keep(t, append, result);
    return true;
}

static bool is_read(const struct append *append, const bool *needed) {
    if (append && append->before && !node_count(append->tail.node)) return needed[append->whole.node->id];
    for (; append; append = append->before)
        if (append->written && needed[append->written->id]) return true;
    return false;
}

void appends_keep_for_question(struct trace *t) {
    bool *needed = TRACE_ARRAY(t, t->graph.nodes.count, bool);
    for (int i = 0; i < t->results.count; i++) needed[t->results.items[i].value.node->id] = true;
    for (int i = 0; i < t->effects.count; i++) needed[t->effects.items[i]->id] = true;
    graph_mark_inputs(&t->graph, needed);
    for (int i = 0; i < t->operand_count; i++) {
        if (!is_read(t->appends[i], needed)) continue;
        struct traced_result result = result_begin(t, "longer", t->appends[i]->whole);
        result.kept = t->kept_count++;
        keep(t, t->appends[i], &result);
        TRACE_PUSH(t, t->results, result);
    }
}

void appends_finish(struct trace *t) {
    int *kept = TRACE_ARRAY(t, t->operand_count, int);
    for (int i = 0; i < t->results.count; i++)
        if (t->results.items[i].extends >= 0) kept[t->results.items[i].extends] = t->results.items[i].kept;
    for (int i = 0; i < t->slots.count; i++) {
        struct place *place = &t->slots.items[i].place;
        if (place->kind != PLACE_OF_EXTENSION) continue;
        place->kind = PLACE_OF_KEPT;
        place->index = kept[place->index];
    }
    for (int i = 0; i < t->operand_count; i++)
        if (t->appends[i] && t->latitude->operands[i].is_appended) {
            revise(t, &t->latitude->operands[i].is_copied);
            t->latitude->operands[i].is_appended = false;
        }
}
