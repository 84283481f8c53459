/* What `as` spares, until something else reads it. Half precision would round an extent, and the squares in a
 * norm that is written out would overflow it. */
#include "proto/number.h"
#include "proto/onnx/translation.h"

#include <math.h>
#include <string.h>

/* What exporters compute shapes with, besides Shape and Size. */
static const char *const shape_ops[] = {
    "Gather",   "Slice",      "Concat", "Squeeze", "Unsqueeze", "Reshape", "Identity", "Cast",
    "CastLike", "Add",        "Sub",    "Mul",     "Div",       "Mod",     "Neg",      "Pow",
    "Sqrt",     "Reciprocal", "Floor",  "Ceil",    "Round",     "Min",     "Max",      "ReduceProd"};

/* What leads from squares to the divisor of a norm. */
static const char *const norm_ops[] = {"ReduceMean", "ReduceSum", "Add", "Sqrt", "Reciprocal"};

/* Large floats are not, but stand for infinity in a mask, and must be clamped. */
static bool may_be_extents(const struct onnx_tensor *constant) {
    if (!constant || shape_count(&constant->type.shape) > MAX_RANK) return false;
    enum dtype dtype = constant->type.dtype;
    for (size_t at = 0; dtype_is_float(dtype) && at < tensor_type_bytes(&constant->type);
         at += dtype_size(dtype))
        if (fabs(number_load(dtype, (const char *)constant->elements + at).real) > LARGEST_HALF) return false;
    return true;
}

static struct binding shape_result(struct translation *t, const struct onnx_node *node) {
    struct binding result = {.is_from_shapes = true}, other = {0};
    if (!strcmp(node->op, "Shape") || !strcmp(node->op, "Size")) return result;
    if (!is_among(node->op, shape_ops, COUNT(shape_ops))) return other;
    for (int i = 0; i < node->inputs.count; i++) {
        struct binding input = scope_find(t, node->inputs.items[i]);
        if (!input.is_from_shapes && !may_be_extents(input.constant)) return other;
        result.has_own_floats |=
            input.constant ? dtype_is_float(input.constant->type.dtype) : input.has_own_floats;
    }
    const struct onnx_attribute *to = node_attribute(t, node, "to", ONNX_INT);
    if (to) result.has_own_floats = dtype_is_float(spell_dtype(t, to->i));
    return result;
}

static bool is_two(const struct onnx_tensor *constant) {
    return constant && shape_count(&constant->type.shape) == 1 &&
           number_load(constant->type.dtype, constant->elements).real == 2;
}

static bool is_from_squares(struct translation *t, const struct onnx_node *node) {
    if (!strcmp(node->op, "Pow"))
        return node->inputs.count == 2 && is_two(scope_find(t, node->inputs.items[1]).constant);
    bool any = false, all = is_among(node->op, norm_ops, COUNT(norm_ops));
    for (int i = 0; all && i < node->inputs.count; i++) {
        struct binding input = scope_find(t, node->inputs.items[i]);
        any |= input.is_from_squares;
        all = input.is_from_squares || may_be_extents(input.constant);
    }
    return any && all;
}

struct binding precision_of_result(struct translation *t, const struct onnx_node *node) {
    if (t->as == DT_NONE) return (struct binding){0};
    struct binding result = shape_result(t, node);
    if (!result.is_from_shapes && is_from_squares(t, node))
        result.is_from_squares = result.has_own_floats = true;
    return result;
}
