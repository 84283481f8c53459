/* Reverse-mode gradients, as more nodes of the same graph. Composite ops are already primitives here, so only
 * those need a rule; a formula's is its row's derivative.
 *
 * A gradient of 0 does not say whether its element was discarded, and so must add nothing even if its
 * derivative is NaN, or just happens to be 0. So a mask of the elements that the loss uses flows back beside
 * it, through the same rules. There is none until something discards.
 *
 * A mask costs a routine several more passes over its operands. So it gets one only if the program itself
 * selected, and not for what a function such as relu happened to drop. */
#include "kernels/trace/trace.h"

#include <assert.h>
#include <string.h>

/* One pass back through the nodes from `first` on that were there before it. */
struct backward {
    struct trace *t;
    int first;
    struct notes {
        struct flow flow;
        bool leads_to_target, reads_target;
        bool is_selection; /* of the flow's mask */
        const struct shortcut *shortcut;
    } * notes;
    bool is_selection; /* of the masks that flow from the current node */
};

static struct notes *notes_on(const struct backward *b, const struct node *node) {
    return &b->notes[node->id - b->first];
}

static bool wants_gradient(const void *backward, const struct node *node) {
    const struct backward *b = backward;
    return node && node->id >= b->first && notes_on(b, node)->leads_to_target;
}

static void accumulate(struct backward *b, struct node *node, struct flow flow) {
    struct flow *sum = &notes_on(b, node)->flow;
    flow.gradient = graph_cast(view_reshape(flow.gradient, &node->is.shape), node->is.dtype);
    flow.used =
        flow.used && notes_on(b, node)->reads_target ? view_reshape(flow.used, &node->is.shape) : NULL;
    notes_on(b, node)->is_selection = b->is_selection && (!sum->gradient || notes_on(b, node)->is_selection);
    if (sum->gradient) {
        flow.gradient = graph_map(F_ADD, sum->gradient, flow.gradient, NULL);
        flow.used = flow.used && sum->used ? graph_map(F_LOGICAL_OR, sum->used, flow.used, NULL) : NULL;
    }
    *sum = flow;
}

static struct node *both(struct node *used, struct node *also) {
    return used && also ? graph_map(F_LOGICAL_AND, used, also, NULL) : used ? used : also;
}

/* What a rule gave for an operand, less what was discarded: after the op, or by a `where` that ends the rule.
 */
static struct flow flow_from_rule(struct node *part, struct node *used) {
    if (used) used = view_broadcast(used, &part->is.shape);
    struct flow flow = {graph_only_where(used, part), used};
    if (part->is.kind != NODE_MAP || part->is.formula != F_WHERE) return flow;
    struct node *condition = part->in[0];
    if (node_is_zero(part->in[2]))
        flow.used = both(used, condition);
    else if (node_is_zero(part->in[1]))
        flow.used = both(used, graph_map(F_LOGICAL_NOT, condition, NULL, NULL));
    return flow;
}

static bool is_from_bools(struct node *x) {
    return node_source(x)->is.kind == NODE_CAST && node_source(x)->in[0]->is.dtype == DT_BOOL;
}

/* A factor of bools discards the other, unless that spoils the product. Returns NULL for any other node. */
static struct node *used_by_product(struct node *node, int operand) {
    if (node->is.formula != F_MULTIPLY || !is_from_bools(node->in[!operand])) return NULL;
    return graph_map(F_LOGICAL_OR, graph_cast(node->in[!operand], DT_BOOL),
                     graph_map(F_ISNAN, node, NULL, NULL), NULL);
}

static bool selects(const struct node *node) {
    if (node->is.kind != NODE_MAP)
        return (node->is.kind == NODE_VIEW || node->is.kind == NODE_GATHER) && !movement_reads_all(node);
    return node->is.formula == F_WHERE ||
           (node->is.formula == F_MULTIPLY && (is_from_bools(node->in[0]) || is_from_bools(node->in[1])));
}

static void through_formula(struct backward *b, struct node *node, struct flow flow) {
    struct trace *t = b->t;
    struct node *gradient = graph_widen(flow.gradient);
    const struct op *op = catalogue_op((int)node->is.formula);
    struct value args[FORMULA_ARITY], extra[] = {value_of(gradient), value_of(graph_widen(node))};
    for (int i = 0; i < op->parameter_count; i++) args[i] = value_of(graph_widen(node->in[i]));
    struct value all = trace_definition(t, op, args, extra);
    for (int i = 0; i < op->parameter_count; i++) {
        struct value part = op->parameter_count > 1 ? all.list->items[i] : all;
        if (!wants_gradient(b, node->in[i]) || part.kind == VALUE_SCALAR) continue;
        if (part.kind == VALUE_NONE) {
            t->graph.attempt.at = node->at;
            trace_fail(t, ERR_ARGUMENT, "%s has no derivative in %s; wrap that operand in stop_gradient",
                       node->op, op->parameters[i].name);
        }
        struct node *given = value_tensor(t, part);
        accumulate(b, node->in[i],
                   given == gradient ? flow
                                     : flow_from_rule(given, both(flow.used, used_by_product(node, i))));
    }
}

/* What filled the padding may equal the extreme, and must take no share of its gradient. */
static struct node *real_elements(struct node *x) {
    struct node *real = NULL;
    for (; padding_is_filled(node_source(x)); x = view_with_source(x, node_source(x)->in[1]))
        real = both(real, view_with_source(x, node_source(x)->in[0]));
    return real;
}

static struct flow through_reduction(struct trace *t, struct node *node, struct flow flow) {
    struct node *x = node->unsplit;
    if (node->is.formula == F_ADD)
        return (struct flow){view_broadcast(flow.gradient, &x->is.shape),
                             flow.used ? view_broadcast(flow.used, &x->is.shape) : NULL};
    struct shape listed = {0};
    for (int axis = 0; axis < x->is.shape.rank; axis++)
        if (node->is.shape.dim[axis] != x->is.shape.dim[axis]) listed.dim[listed.rank++] = axis;
    struct value axes = value_from_shape(t, &listed);
    if (node->is.formula == F_MULTIPLY)
        return flow_from_rule(
            trace_product_of_others(x, flow.gradient, value_axes(t, axes, x->is.shape.rank)), flow.used);
    struct value hit = CALL(t, "_is_extreme", value_of(x), value_of(node));
    return flow_from_rule(CALL_NODE(t, "_share_among", value_of(both(hit.node, real_elements(x))),
                                    value_of(flow.gradient), axes),
                          flow.used);
}

static void through_shortcut(struct backward *b, const struct shortcut *shortcut, struct flow flow) {
    struct trace *t = b->t;
    struct node *x = shortcut->args[0].node;
    struct extents whole = value_extents(t, shortcut->args[0]), kept = whole;
    unsigned axes = value_axes(t, shortcut->args[1], kept.rank);
    for (int axis = 0; axis < kept.rank; axis++)
        if (axes >> axis & 1) kept.axis[axis] = (struct extent){1};
    struct shape rows = extents_shape(&kept);
    struct value args[1 + shortcut->op->parameter_count];
    args[0] = value_with(t, value_of(view_reshape(flow.gradient, &rows)), &kept);
    memcpy(args + 1, shortcut->args, sizeof args - sizeof *args);
    struct node *part = value_tensor(t, trace_call(t, catalogue_find(shortcut->op->row.gradient),
                                                   (struct call){args, 1 + shortcut->op->parameter_count}));
    struct node *used = flow.used ? view_broadcast(view_reshape(flow.used, &rows), &x->is.shape) : NULL;
    if (extents_padded_axes(&whole) & axes) {
        used =
            extents_clear(t, used ? used : graph_fill(&t->graph, DT_BOOL, true, &x->is.shape), &whole, axes);
        b->is_selection = true;
    }
    accumulate(b, x, flow_from_rule(part, used));
}

static void through_derivative(struct backward *b, const struct shortcut *shortcut, struct flow flow) {
    int count = 2 + shortcut->op->parameter_count;
    struct value args[count];
    args[0] = value_of(flow.gradient);
    args[1] = value_of(shortcut->result);
    memcpy(args + 2, shortcut->args, sizeof args - 2 * sizeof *args);
    const struct list *parts =
        trace_call(b->t, catalogue_find(shortcut->op->row.derivative), (struct call){args, count}).list;
    for (int i = 0; i < parts->count; i++)
        if (wants_gradient(b, shortcut->args[i].node))
            accumulate(b, shortcut->args[i].node, (struct flow){value_tensor(b->t, parts->items[i])});
}

static void through_rule(struct backward *b, const struct shortcut *shortcut, struct flow flow) {
    accumulate(b, shortcut->x,
               (struct flow){shortcut->rule(b->t, shortcut->x, flow.gradient, shortcut->context)});
}

struct node *trace_with_gradient(struct trace *t, struct node *result, struct node *x, gradient_rule *rule,
                                 const void *context) {
    if (result == x || !node_count(result) || !dtype_is_float(x->is.dtype)) return result;
    if (result->is.kind != NODE_INSERT)
        result = graph_distinct_copy(result, false); /* an insertion has no equal */
    TRACE_PUSH(t, t->shortcuts, (struct shortcut){result, .x = x, rule, context});
    return result;
}

static struct node *inserted_part(const struct node *insert, struct node *whole) {
    return view_node(&(struct view){node_source(whole), insert->in[1]->is.shape, insert->is.layout});
}

static struct node *without_part(const struct node *insert, struct node *whole) {
    return graph_insert(graph_distinct_copy(whole, false), &insert->is.layout,
                        graph_fill(whole->graph, whole->is.dtype, 0, &insert->in[1]->is.shape));
}

static void through_insertion(struct backward *b, struct node *node, struct flow flow) {
    struct node *before = node->in[0], *piece = node->in[1];
    flow = (struct flow){view_dense(flow.gradient, false), flow.used ? view_dense(flow.used, false) : NULL};
    if (wants_gradient(b, before) && node->is.index) { /* the pieces of a blank do not overlap */
        accumulate(b, before, flow);
    } else if (wants_gradient(b, before)) {
        struct node *used = flow.used ? flow.used : graph_fill(node->graph, DT_BOOL, true, &node->is.shape);
        b->is_selection = true;
        accumulate(b, before, (struct flow){without_part(node, flow.gradient), without_part(node, used)});
    }
    if (wants_gradient(b, piece))
        accumulate(b, piece,
                   (struct flow){inserted_part(node, flow.gradient),
                                 flow.used ? inserted_part(node, flow.used) : NULL});
}

static void through_movement(struct backward *b, struct node *node, struct flow flow) {
    struct node *source = node->in[0], *used = NULL;
    if (notes_on(b, source)->reads_target && (flow.used || !movement_reads_all(node))) {
        used = flow.used ? flow.used : graph_fill(node->graph, DT_BOOL, true, &node->is.shape);
        used = graph_cast(movement_reverse(b->t, node, used), DT_BOOL);
    }
    accumulate(b, source, (struct flow){movement_reverse(b->t, node, flow.gradient), used});
}

static struct backward backward_begin(struct trace *t, int first) {
    struct backward b = {t, first, TRACE_ARRAY(t, t->graph.nodes.count - first, struct notes), true};
    for (int i = 0; i < t->shortcuts.count; i++)
        if (t->shortcuts.items[i].result->id >= first)
            notes_on(&b, t->shortcuts.items[i].result)->shortcut = &t->shortcuts.items[i];
    return b;
}

/* Once the targets are marked: finds the nodes up to `last` that lead to them. */
static void backward_mark(struct backward *b, int last) {
    for (int id = b->first; id <= last; id++) {
        const struct node *node = b->t->graph.nodes.items[id];
        struct notes *notes = notes_on(b, node);
        bool passes = node->is.kind == NODE_CALL || dtype_is_float(node->is.dtype) ||
                      (dtype_is_complex(node->is.dtype) && node->is.formula != F_STOP_GRADIENT);
        for (int i = 0; passes && i < node->input_count; i++)
            notes->reads_target |= wants_gradient(b, node->in[i]);
        notes->leads_to_target |= notes->reads_target;
    }
}

static void backward_run(struct backward *b, int last);

static void refuse_complex_inputs(struct backward *b, const struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (wants_gradient(b, node->in[i]) && dtype_is_complex(node->in[i]->is.dtype))
            trace_fail(b->t, ERR_UNSUPPORTED, "cannot pass through complex numbers, as on line %d",
                       node->at.line);
}

/* Traces the definition on copies of the inputs, and goes back through that. */
static void through_definition(struct trace *t, const struct node *call, const struct flow *outputs,
                               const bool *wanted, struct flow *inputs) {
    int first = t->graph.nodes.count, count = (int)call->input_count;
    struct node **copies = TRACE_ARRAY(t, count, struct node *);
    for (int i = 0; i < count; i++)
        copies[i] = wanted[i] ? graph_distinct_copy(call->in[i], false) : call->in[i];
    struct node **defined = routine_define(&t->graph, call->is.routine, (struct inputs){copies, count},
                                           (struct settings){node_settings(call), call->call->setting_count});
    int last = t->graph.nodes.count - 1;
    struct backward inner = backward_begin(t, first);
    for (int i = 0; i < count; i++)
        if (wanted[i]) notes_on(&inner, copies[i])->leads_to_target = true;
    backward_mark(&inner, last);
    for (int i = 0; i < count; i++) /* so that they get masks too */
        if (wanted[i]) notes_on(&inner, copies[i])->reads_target = true;
    for (int i = 0; i < call->call->output_count; i++)
        if (outputs[i].gradient && wants_gradient(&inner, defined[i]))
            accumulate(&inner, defined[i], outputs[i]);
    backward_run(&inner, last);
    for (int i = 0; i < count; i++)
        if (wanted[i]) inputs[i] = notes_on(&inner, copies[i])->flow;
}

static void through_call(struct backward *b, const struct node *call) {
    int output_count = call->call->output_count, input_count = (int)call->input_count;
    assert(output_count > 0 && input_count > 0);
    struct flow outputs[output_count], inputs[input_count];
    bool wanted[input_count], reached = false;
    memset(outputs, 0, sizeof outputs);
    memset(inputs, 0, sizeof inputs);
    memset(wanted, 0, sizeof wanted);
    for (int i = 0; i < output_count; i++) {
        struct notes notes =
            wants_gradient(b, call->outputs[i]) ? *notes_on(b, call->outputs[i]) : (struct notes){0};
        outputs[i] = (struct flow){notes.flow.gradient, notes.is_selection ? notes.flow.used : NULL};
        reached |= outputs[i].gradient != NULL;
    }
    if (!reached) return;
    refuse_complex_inputs(b, call);
    for (int i = 0; i < input_count; i++) wanted[i] = wants_gradient(b, call->in[i]);
    if (call->is.routine->derivative) call->is.routine->derivative(call, outputs, wanted, inputs);
    bool answered = false;
    for (int i = 0; i < input_count; i++) answered |= inputs[i].gradient != NULL;
    if (!answered && call->is.routine->definition) through_definition(b->t, call, outputs, wanted, inputs);
    for (int i = 0; i < input_count; i++)
        if (inputs[i].gradient) accumulate(b, call->in[i], inputs[i]);
}

static void propagate(struct backward *b, struct node *node, const struct notes *notes) {
    switch (node->is.kind) {
    case NODE_MAP:
        if (notes->shortcut)
            (notes->shortcut->op->row.derivative ? through_derivative : through_shortcut)(b, notes->shortcut,
                                                                                          notes->flow);
        else
            through_formula(b, node, notes->flow);
        break;
    case NODE_INSERT: through_insertion(b, node, notes->flow); break;
    case NODE_CAST: accumulate(b, node->in[0], notes->flow); break;
    case NODE_REDUCE: accumulate(b, node->unsplit, through_reduction(b->t, node, notes->flow)); break;
    case NODE_SCAN: accumulate(b, node->in[0], scan_reverse(notes->flow, NULL)); break;
    case NODE_VIEW:
    case NODE_GATHER: through_movement(b, node, notes->flow); break;
    default: break;
    }
}

static void backward_run(struct backward *b, int last) {
    for (int id = last; id >= b->first; id--) {
        struct node *node = b->t->graph.nodes.items[id];
        const struct notes *notes = notes_on(b, node);
        b->is_selection = node->is.kind == NODE_CALL || (notes->flow.used && notes->is_selection) ||
                          (notes->reads_target && selects(node));
        if (notes->flow.gradient) refuse_complex_inputs(b, node);
        if (notes->reads_target && node->is.kind == NODE_CALL)
            through_call(b, node);
        else if (notes->reads_target && notes->flow.gradient && notes->shortcut && notes->shortcut->rule)
            through_rule(b, notes->shortcut, notes->flow);
        else if (notes->reads_target && notes->flow.gradient)
            propagate(b, node, notes);
    }
}

/* An operand, or a variable's own copy. Any other node may stand for several equal expressions, or be
 * bypassed. */
bool grad_may_target(const struct node *node) {
    const struct node_identity *is = &node->is;
    return is->kind == NODE_STORED || is->kind == NODE_INPUT || (is->kind == NODE_MAP && is->serial) ||
           !node_count(node);
}

/* The float nodes that a target stands for: untyped data has one for each dtype that it was read in. */
static int target_nodes(struct trace *t, struct value target, struct node **nodes) {
    int count = 0;
    const struct reading_node *reading = target.kind == VALUE_DATA ? t->readings[target.operand] : NULL;
    for (; reading; reading = reading->next)
        if (dtype_is_inexact(reading->as.dtype) && !reading->as.end) nodes[count++] = reading->node;
    if (count) return count;
    if (target.kind != VALUE_TENSOR && target.kind != VALUE_DATA)
        trace_fail(t, ERR_ARGUMENT, "each argument after the loss must name a tensor, not %s",
                   value_kind_name(target));
    nodes[0] = value_read(t, target, (struct reading){t->default_float});
    if (!grad_may_target(nodes[0]))
        trace_fail(t, ERR_ARGUMENT,
                   "each argument after the loss must be a name; assign the expression to one first");
    if (dtype_is_complex(nodes[0]->is.dtype))
        trace_fail(t, ERR_UNSUPPORTED, "complex numbers have no gradients; use their parts as two tensors");
    if (!dtype_is_float(nodes[0]->is.dtype))
        trace_fail(t, ERR_DTYPE, "only floats have gradients, not %s", dtype_name(nodes[0]->is.dtype));
    return 1;
}

static struct value gradient_of(struct backward *b, struct value target) {
    struct node *nodes[DT_COUNT];
    struct value sum = {0};
    for (int i = 0, count = target_nodes(b->t, target, nodes); i < count; i++) {
        struct node *gradient = notes_on(b, nodes[i])->flow.gradient;
        struct value part = value_of(gradient ? gradient : graph_whole(nodes[i], 0));
        sum = i ? CALL(b->t, "add", sum, part) : part;
    }
    return value_like(b->t, sum.node, target);
}

struct value trace_grad(struct trace *t, const struct value *args, int count) {
    t->graph.attempt.subject = "grad";
    if (count < 2) trace_fail(t, ERR_ARGUMENT, "needs a loss and at least one tensor, as in grad(loss, w)");
    struct node *loss = value_tensor(t, args[0]), *nodes[DT_COUNT];
    if (loss->is.shape.rank)
        trace_fail(t, ERR_SHAPE, "the loss must have rank 0, not shape %s; reduce it with sum or mean",
                   SHAPE_TEXT(&loss->is.shape));
    if (!dtype_is_float(loss->is.dtype))
        trace_fail(t, ERR_DTYPE, "the loss must be a float, not %s", dtype_name(loss->is.dtype));
    for (int i = 1; i < count; i++) {
        target_nodes(t, args[i], nodes);
        trace_check_unsevered(t, loss, args[i]);
    }

    int node_total = t->graph.nodes.count;
    trace_charge(t, node_total / 64); /* each grad walks the whole graph */
    struct backward b = backward_begin(t, 0);
    for (int i = 1; i < count; i++)
        for (int found = target_nodes(t, args[i], nodes); found--;)
            notes_on(&b, nodes[found])->leads_to_target = true;
    backward_mark(&b, loss->id);
    appends_note_gradient(t, wants_gradient, &b);
    notes_on(&b, loss)->flow.gradient = graph_whole(loss, 1);
    backward_run(&b, loss->id);

    struct value *gradients = TRACE_ARRAY(t, count - 1, struct value);
    for (int i = 1; i < count; i++) gradients[i - 1] = gradient_of(&b, args[i]);
    t->graph.attempt.subject = NULL;
    if (count == 2) return gradients[0];
    struct value all = value_from_items(t, gradients, count - 1);
    all.list->is_tuple = true;
    return all;
}
