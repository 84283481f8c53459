/* How an operand enters the graph: from the payload, from where it is stored, or through a place. */
#include "kernels/routines/places.h"
#include "kernels/trace/trace.h"

#define LARGEST_SHARED_FETCH MIB /* a tensor that varies is copied up to this size, and so needs no room */

static struct value length_of(struct trace *t, int operand, int axis) {
    return scalar_of_operand(t, (struct cell){CELL_EXTENT, operand, axis}, true);
}

/* Guards go from coarse to fine, so that the plans for like lengths are found by one path. */
struct extent operand_extent(struct trace *t, struct value length, enum grain coarsest, enum grain finest) {
    int64_t capacity = 0;
    for (enum grain grain = coarsest; grain <= GREATER(finest, coarsest); grain++)
        if ((capacity = scalar_bucket(t, length, grain)) < 2) scalar_guard(t, length);
    return (struct extent){capacity, scalar_varies(length) ? length.scalar : NULL};
}

static struct extents extents_of(struct trace *t, int index, unsigned tied, enum grain coarsest) {
    const struct treatment *treatment = &t->latitude->operands[index];
    struct extents extents = extents_exact(&t->request->operands[index].type.shape);
    for (int axis = 0; axis < extents.rank; axis++)
        if (treatment->varying >> axis & 1)
            extents.axis[axis] =
                operand_extent(t, length_of(t, index, axis), coarsest,
                               (tied | treatment->tied) >> axis & 1 ? GRAIN_EXACT : t->latitude->grain);
    return extents;
}

struct node *trace_place(struct trace *t, struct place place, struct value offset,
                         const struct extents *extents) {
    const struct operand *operand =
        place.kind == PLACE_OF_OPERAND ? &t->request->operands[place.index] : NULL;
    place.offset = scalar_cell(t, offset);
    for (; place.rank < extents->rank; place.rank++)
        place.extents[place.rank] = scalar_cell(t, extent_length(t, extents->axis[place.rank]));
    struct slot slot = {-1, -1, {DT_I64}, *SHAPE(PLACE_EXTENTS + place.rank), place};
    return trace_slot(t, slot, t->batchable && (!operand || operand->is_own));
}

struct value trace_fetch(struct trace *t, struct node *place, enum dtype dtype,
                         const struct extents *extents) {
    struct tensor_type type = {dtype, extents_shape(extents)};
    graph_check_shape(&t->graph, &type.shape);
    struct node *x = shape_count(&type.shape) ? place_fetch(place, &type, extents_padded_axes(extents))
                                              : graph_fill(&t->graph, dtype, 0, &type.shape);
    return value_with(t, value_of(x), extents);
}

static struct value fetched(struct trace *t, int index) {
    unsigned varying = t->latitude->operands[index].varying;
    struct extents extents = extents_of(t, index, 0, varying & (varying - 1) ? GRAIN_COARSE : GRAIN_ROOMY);
    struct node *place =
        trace_place(t, (struct place){PLACE_OF_OPERAND, index}, value_from_int(t, 0), &extents);
    return trace_fetch(t, place, t->request->operands[index].type.dtype, &extents);
}

/* Only the outermost axis can run on into the storage's spare room. With none, the plan could serve no other
 * length, so it spares itself the masks and copies of padding. */
static struct value where_it_lies(struct trace *t, int index) {
    const struct tensor_type *type = &t->request->operands[index].type;
    int outer = shape_outer_axis(&type->shape);
    struct extents extents =
        extents_of(t, index, tensor_type_bytes(type) ? ~(1U << outer) : ALL_AXES, GRAIN_COARSE);
    struct extent *rows = &extents.axis[outer];
    if (rows->length) {
        struct value room = scalar_of_operand(t, (struct cell){CELL_ROOM, index}, true),
                     row = value_from_int(t, (int64_t)tensor_type_bytes(type) / type->shape.dim[outer]);
        rows->capacity = scalar_guard(t, scalar_combine(t, F_MINIMUM, value_from_int(t, rows->capacity),
                                                        scalar_combine(t, F_FLOOR_DIVIDE, room, row)));
        if (t->request->operands[index].room == tensor_type_bytes(type))
            *rows = (struct extent){scalar_guard(t, length_of(t, index, outer))};
    }
    struct node_identity is = {NODE_STORED, type->dtype, .shape = extents_shape(&extents), .index = index};
    return value_with(t, value_of(graph_add(&t->graph, is, NO_INPUTS)), &extents);
}

static struct value stored_value(struct trace *t, int index) {
    const struct operand *operand = &t->request->operands[index];
    const struct treatment *treatment = &t->latitude->operands[index];
    bool is_small = tensor_type_bytes(&operand->type) <= LARGEST_SHARED_FETCH;
    bool by_place = !treatment->stays && ((operand->is_own && t->batchable) ||
                                          (treatment->varying && (is_small || treatment->is_appended)));
    by_place |= treatment->is_rewritten && t->latitude->grain != GRAIN_EXACT;
    struct value value = by_place ? fetched(t, index) : where_it_lies(t, index);
    if (by_place && t->has_grad && dtype_is_float(operand->type.dtype))
        value.node = graph_distinct_copy(value.node, false);
    value.append = append_begin(t, index, value);
    return value;
}

static struct value inline_value(struct trace *t, int index) {
    const struct operand *operand = &t->request->operands[index];
    const struct syntax *syntax = &t->request->program->syntax;
    bool is_watched = index < syntax->operands.count && syntax->operands.items[index]->watched;
    if (operand_is_scalar(operand) && !is_watched) /* grad cannot see the host's arithmetic */
        return scalar_of_operand(t, (struct cell){CELL_OPERAND, index},
                                 t->latitude->operands[index].varying && t->latitude->grain != GRAIN_EXACT);
    struct extents extents = extents_of(t, index, 0, GRAIN_COARSE);
    t->capacities[index] = extents_shape(&extents);
    graph_check_shape(&t->graph, &t->capacities[index]);
    enum dtype dtype = operand->type.dtype;
    return value_with(t,
                      dtype == DT_NONE ? (struct value){VALUE_DATA, .operand = index}
                                       : value_of(value_read_operand(t, index, (struct reading){dtype})),
                      &extents);
}

struct value operand_value(struct trace *t, int index) {
    const struct operand *operand = &t->request->operands[index];
    struct value *value = &t->operands[index];
    if (value->kind || !operand->kind) return *value;
    return *value = operand->kind == OPERAND_WORD     ? (struct value){VALUE_STRING, .text = operand->word}
                    : operand->kind == OPERAND_STORED ? stored_value(t, index)
                                                      : inline_value(t, index);
}

/* Empty tensors share their nodes, so a stored one is told by what may be appended to it. */
int operand_behind(const struct trace *t, struct value tensor) {
    for (int i = t->operand_count; i--;) {
        const struct value *own = &t->operands[i];
        if (own->kind == VALUE_TENSOR && own->node == tensor.node && own->padded == tensor.padded &&
            (own->append == tensor.append || node_count(tensor.node)))
            return i;
    }
    return -1;
}
