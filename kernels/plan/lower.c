/* From a group of nodes to a kernel's axes, accesses and instructions. */
#include "kernels/plan/planner.h"

#include "kernels/plan/cost.h"
#include "proto/half.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct lowered {
    const struct node *node;
    int instruction;
};

struct lowering {
    struct planner *p;
    const struct group *group;
    struct kernel kernel;
    int64_t axis_cut[KERNEL_RANK]; /* the position at which each axis begins; axis 0 is the batch */
    VECTOR(struct instruction) instructions;
    VECTOR(struct access) accesses;
    VECTOR(struct lowered) values;
};

static void lay_out_axes(struct lowering *l) {
    const struct space *space = &l->group->space;
    struct kernel *kernel = &l->kernel;
    kernel->dim[kernel->rank++] = 1;
    for (int reduced = 0; reduced < 2; reduced++) {
        kernel->row_rank = kernel->rank;
        for (int i = space->cut_count; i >= 0; i--) {
            int64_t cut = i ? space->cuts[i - 1] : 1,
                    end = i < space->cut_count ? space->cuts[i] : space->count;
            if (cut == end || reduced != (cut >= space->inner && cut < space->inner * space->extent))
                continue;
            l->axis_cut[kernel->rank] = cut;
            kernel->dim[kernel->rank++] = end / cut;
        }
    }
}

/* An access to elements that the runs describe: for all of the space, or for its rows. */
static int add_access(struct lowering *l, const struct node *in, struct runs runs, bool of_rows,
                      int64_t offset, int64_t step) {
    const struct space *space = &l->group->space;
    struct access access = {in ? l->p->notes[in->id].buffer : -1, offset, .step = step};
    if (in && l->p->plan->buffers.items[access.buffer].per_request) access.stride[0] = node_count(in);
    for (int axis = 1; axis < (of_rows ? l->kernel.row_rank : l->kernel.rank); axis++) {
        int64_t cut = l->axis_cut[axis];
        access.stride[axis] = runs_stride(&runs, of_rows && cut >= space->inner ? cut / space->extent : cut);
    }
    return TRACE_PUSH(l->p->t, l->accesses, access);
}

static int add_layout_access(struct lowering *l, const struct node *in, const struct shape *shape,
                             const struct layout *layout, int64_t step) {
    return add_access(l, in, layout_runs(shape, layout), shape_count(shape) != l->group->space.count,
                      layout->offset, step);
}

static struct instruction instruction(enum instruction_code code, enum dtype dtype, int arg, int access) {
    return (struct instruction){code, dtype, .arg = {arg, -1, -1}, .access = access};
}

static int push(struct lowering *l, struct instruction next) {
    for (int i = 0; i < FORMULA_ARITY && next.arg[i] >= 0; i++)
        next.depth = GREATER(next.depth, l->instructions.items[next.arg[i]].depth);
    next.depth += next.code == DO_REDUCE || next.code == DO_TOP;
    return TRACE_PUSH(l->p->t, l->instructions, next);
}

static int spread(struct lowering *l, int value) {
    if (l->instructions.items[value].full) return value;
    for (int i = value + 1; i < l->instructions.count; i++)
        if (l->instructions.items[i].code == DO_SPREAD && l->instructions.items[i].arg[0] == value) return i;
    struct instruction next = instruction(DO_SPREAD, l->instructions.items[value].dtype, value, -1);
    next.full = true;
    return push(l, next);
}

/* Whatever does not vary along the reduced axes is computed once for the row. */
static int emit(struct lowering *l, struct instruction next) {
    bool reduces = next.code == DO_REDUCE || next.code == DO_TOP, varies = reduces || next.code == DO_SCAN;
    for (int axis = l->kernel.row_rank; next.access >= 0 && axis < l->kernel.rank; axis++)
        varies |= l->accesses.items[next.access].stride[axis] != 0;
    for (int i = 0; i < FORMULA_ARITY && next.arg[i] >= 0; i++)
        varies |= l->instructions.items[next.arg[i]].full;
    for (int i = 0; varies && i < FORMULA_ARITY && next.arg[i] >= 0; i++)
        next.arg[i] = spread(l, next.arg[i]);
    next.full = varies && !reduces;
    return push(l, next);
}

static int find_value(const struct lowering *l, const struct node *node) {
    for (int i = 0; i < l->values.count; i++)
        if (l->values.items[i].node == node) return l->values.items[i].instruction;
    return -1;
}

static int note_value(struct lowering *l, const struct node *node, int value) {
    TRACE_PUSH(l->p->t, l->values, (struct lowered){node, value});
    return value;
}

static bool is_member(const struct lowering *l, const struct node *node) {
    for (int i = 0; i < l->group->members.count; i++)
        if (l->group->members.items[i] == node) return true;
    return false;
}

static int emit_constant(struct lowering *l, enum dtype dtype, const char *element) {
    enum dtype part = dtype_part(dtype);
    struct instruction next = instruction(part == dtype ? DO_CONSTANT : DO_MAP, dtype, -1, -1);
    if (part != dtype) {
        next.formula = F_COMPLEX;
        next.arg[0] = emit_constant(l, part, element);
        next.arg[1] = emit_constant(l, part, element + dtype_size(part));
    } else if (dtype_widened(dtype) == dtype) {
        memcpy(&next.bits, element, dtype_size(dtype));
    } else {
        next.bits = float_bits((float)number_load(dtype, element).real);
    }
    return emit(l, next);
}

static int read_input(struct lowering *l, struct node *input) {
    struct view view = view_of(input);
    const struct node *source = view.source;
    enum dtype dtype = source->is.dtype;
    int known = find_value(l, is_member(l, source) || source->is.kind == NODE_CONSTANT ? source : input);
    if (known >= 0) return known;
    if (source->is.kind == NODE_CONSTANT)
        return note_value(l, source, emit_constant(l, dtype, (const char *)source->is.element));
    bool is_iota = source->is.kind == NODE_IOTA;
    int access = add_layout_access(l, is_iota ? NULL : source, &view.shape, &view.layout, 0);
    return note_value(l, input, emit(l, instruction(is_iota ? DO_POSITION : DO_LOAD, dtype, -1, access)));
}

static int round_if_half(struct lowering *l, int value, enum dtype dtype) {
    return dtype_widened(dtype) == dtype ? value : emit(l, instruction(DO_ROUND, dtype, value, -1));
}

/* Whether a result needs no more digits than its operands have. */
static bool keeps_precision(enum formula formula) {
    static const bool keeps[F_COUNT] = {
        [F_WHERE] = true,    [F_MAXIMUM] = true, [F_MINIMUM] = true, [F_ABS] = true,
        [F_NEGATIVE] = true, [F_RELU] = true,    [F_SIGN] = true,    [F_FLOOR] = true,
        [F_CEIL] = true,     [F_TRUNC] = true,   [F_ROUND] = true};
    return keeps[formula];
}

/* The reciprocal of a literal power of two, by which a product is the quotient; or 0. */
static double exact_reciprocal(struct node *divisor) {
    const struct node *constant = node_source(divisor);
    int exponent;
    if (constant->is.kind != NODE_CONSTANT || dtype_is_complex(constant->is.dtype)) return 0;
    double value = number_load(constant->is.dtype, &constant->is.bits).real;
    return fabs(frexp(value, &exponent)) == 0.5 && abs(exponent) < 100 ? 1 / value : 0;
}

static int lower_formula(struct lowering *l, const struct node *node) {
    struct instruction map = instruction(DO_MAP, node->is.dtype, -1, -1);
    map.formula = node->is.formula;
    double factor = map.formula == F_DIVIDE ? exact_reciprocal(node->in[1]) : 0;
    for (int i = 0; i < (factor != 0 ? 1 : node->input_count); i++) map.arg[i] = read_input(l, node->in[i]);
    if (factor != 0) {
        struct instruction constant = instruction(DO_CONSTANT, node->is.dtype, -1, -1);
        constant.bits = node->is.dtype == DT_F64 ? double_bits(factor) : float_bits((float)factor);
        map.formula = F_MULTIPLY;
        map.arg[1] = emit(l, constant);
    }
    if (map.formula == F_COPY || map.formula == F_STOP_GRADIENT) return map.arg[0];
    return keeps_precision(map.formula) ? emit(l, map) : round_if_half(l, emit(l, map), node->is.dtype);
}

/* An integer of up to 16 bits is exact in float32, and one of 8 bits in the half types too. */
static int lower_cast(struct lowering *l, const struct node *node) {
    enum dtype from = node->in[0]->is.dtype, to = node->is.dtype;
    int value = read_input(l, node->in[0]);
    if (dtype_widened(from) != dtype_widened(to))
        value = emit(l, instruction(DO_CAST, dtype_size(from) <= 2 ? dtype_widened(to) : to, value, -1));
    return dtype_size(from) == 1 ? value : round_if_half(l, value, to);
}

static int lower_check(struct lowering *l, const struct node *node) {
    struct access slot = {l->p->faults[l->kernel.per_request], .stride = {l->kernel.per_request}};
    struct instruction check = instruction(DO_CHECK, node->is.dtype, read_input(l, node->in[0]), -1);
    check.arg[1] = read_input(l, node->in[1]);
    check.access = TRACE_PUSH(l->p->t, l->accesses, slot);
    check.bits = (uint64_t)l->p->notes[node->id].check_rank;
    return emit(l, check);
}

/* A chunked root writes [outer, chunks, each] for its rows [outer, inner]. */
static int chunked_access(struct lowering *l, const struct node *root, int64_t each) {
    struct runs runs = {2, {1, root->is.inner}, {1, l->kernel.chunks * each}};
    return add_access(l, root, runs, true, 0, each);
}

static int lower_value(struct lowering *l, struct node *node) {
    struct instruction next;
    switch (node->is.kind) {
    case NODE_MAP: return lower_formula(l, node);
    case NODE_CAST: return lower_cast(l, node);
    case NODE_CHECK: return lower_check(l, node);
    case NODE_INSERT: return read_input(l, node->in[1]);
    case NODE_GATHER:
    case NODE_SEARCH:
        next = instruction(node->is.kind == NODE_GATHER ? DO_GATHER : DO_SEARCH, node->is.dtype,
                           read_input(l, node->in[1]), -1);
        next.access = add_layout_access(l, node->in[0], &node->is.shape, &node->is.layout, node->is.step);
        return emit(l, next);
    case NODE_SCAN: return emit(l, instruction(DO_SCAN, node->is.dtype, read_input(l, node->in[0]), -1));
    case NODE_REDUCE:
    case NODE_TOP:
        next = instruction(node->is.kind == NODE_TOP ? DO_TOP : DO_REDUCE, node->is.dtype,
                           read_input(l, node->in[0]), -1);
        next.formula = node->is.formula;
        if (next.code == DO_TOP) next.access = chunked_access(l, node, node->is.step);
        return emit(l, next);
    default: return read_input(l, node);
    }
}

static void lower_member(struct lowering *l, struct node *node) {
    int value = note_value(l, node, lower_value(l, node)), access;
    if (l->p->notes[node->id].writer != l->group || node->is.kind == NODE_TOP) return;
    struct layout dense = layout_dense(&node->is.shape);
    if (node->is.kind == NODE_INSERT)
        access = add_layout_access(l, node, &node->in[1]->is.shape, &node->is.layout, 0);
    else if (node_is_chunked(node))
        access = chunked_access(l, node, node->is.inner);
    else
        access = add_layout_access(l, node, &node->is.shape, &dense, 0);
    const struct instruction *last = &l->instructions.items[value];
    if (last->code == DO_ROUND && last->dtype == node->is.dtype) value = last->arg[0]; /* a store rounds */
    emit(l, instruction(DO_STORE, node->is.dtype, value, access));
}

/* Drops the roundings that only stores wanted. */
static void drop_unread_roundings(struct lowering *l) {
    struct instruction *instructions = l->instructions.items;
    int count = l->instructions.count;
    assert(count > 0);
    int moved_to[count];
    bool is_read[count];
    memset(is_read, 0, sizeof is_read);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < FORMULA_ARITY && instructions[i].arg[j] >= 0; j++)
            is_read[instructions[i].arg[j]] = true;
    l->instructions.count = 0;
    for (int i = 0; i < count; i++) {
        struct instruction kept = instructions[i];
        if (kept.code == DO_ROUND && !is_read[i]) continue;
        for (int j = 0; j < FORMULA_ARITY && kept.arg[j] >= 0; j++) kept.arg[j] = moved_to[kept.arg[j]];
        instructions[moved_to[i] = l->instructions.count++] = kept;
    }
}

static void remove_axis(struct kernel *kernel, int axis) {
    size_t after = (size_t)(--kernel->rank - axis) * sizeof *kernel->dim;
    kernel->row_rank -= axis < kernel->row_rank;
    memmove(&kernel->dim[axis], &kernel->dim[axis + 1], after);
    for (int i = 0; i < kernel->access_count; i++)
        memmove(&kernel->accesses[i].stride[axis], &kernel->accesses[i].stride[axis + 1], after);
}

/* Fewer axes mean fewer divisions for each element, and fewer distinct kernels. */
static void merge_axes(struct kernel *kernel) {
    for (int axis = kernel->rank - 1; axis > 0; axis--) {
        bool contiguous = true;
        for (int i = 0; i < kernel->access_count; i++) {
            const int64_t *stride = kernel->accesses[i].stride;
            contiguous &= stride[axis - 1] == stride[axis] * kernel->dim[axis];
        }
        if (axis == kernel->row_rank || !(contiguous || (axis == 1 && !kernel->per_request))) continue;
        kernel->dim[axis] *= kernel->dim[axis - 1];
        remove_axis(kernel, axis - 1);
    }
}

static enum kernel_form choose_form(const struct kernel *kernel, const struct space *space) {
    if (space->extent == 1) return FORM_MAP;
    if (kernel->k) return FORM_TOP;
    double along = 0, across = 0; /* the elements that are loaded contiguously each way */
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *load = &kernel->instructions[i];
        if (load->code != DO_LOAD || !load->full) continue;
        const int64_t *stride = kernel->accesses[load->access].stride;
        if (llabs(stride[kernel->rank - 1]) == 1) along += instruction_elements(kernel, load);
        if (llabs(stride[kernel->row_rank - 1]) == 1) across += instruction_elements(kernel, load);
    }
    bool by_columns =
        across > 2 * along ||
        (2 * across >= along &&
         (space->inner > 1 || (across && kernel->dim[kernel->row_rank - 1] > 16 * kernel->extent)));
    if (!space->phased && by_columns) return FORM_COLUMNS;
    return space->phased || (space->extent <= RESIDENT_EXTENT && kernel->chunks == 1) ? FORM_RESIDENT
                                                                                      : FORM_ROWS;
}

struct kernel planner_lower(struct planner *p, const struct group *group) {
    const struct node *root = group->members.items[0];
    const struct space *space = &group->space;
    if (!p->lowering) p->lowering = TRACE_ARRAY(p->t, 1, struct lowering);
    struct lowering *l = p->lowering;
    struct kernel *kernel = &l->kernel;
    l->p = p;
    l->group = group;
    l->instructions.count = l->accesses.count = l->values.count = 0;
    *kernel = (struct kernel){.rows = space->count / space->extent,
                              .extent = space->extent,
                              .chunk = space->extent,
                              .chunks = 1,
                              .per_request = root->is.per_request};
    if (space->chunk) {
        kernel->k = root->is.kind == NODE_TOP ? root->is.step : 0;
        kernel->chunk = space->chunk;
        kernel->chunks =
            kernel->k ? node_count(root) / kernel->rows / kernel->k : CEIL_DIV(space->extent, space->chunk);
    }
    lay_out_axes(l);
    for (int i = group->members.count; i--;) lower_member(l, group->members.items[i]);
    drop_unread_roundings(l);
    kernel->instructions = l->instructions.items;
    kernel->instruction_count = l->instructions.count;
    kernel->accesses = l->accesses.items;
    kernel->access_count = l->accesses.count;
    merge_axes(kernel);
    kernel->form = choose_form(kernel, space);
    return *kernel;
}
