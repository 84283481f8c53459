/* Graphs, and the ops that hold them: If, Loop and Scan become `if` and `for`. */
#include "proto/onnx/translation.h"

#include <string.h>

void flow_graph(struct translation *t, const struct onnx_graph *graph) {
    for (int i = 0; i < graph->initializers.count; i++) {
        struct onnx_tensor *tensor = graph->initializers.items[i];
        scope_bind(t, tensor->name, (struct binding){.constant = tensor, .is_weight = true});
    }
    for (int i = 0; i < graph->nodes.count; i++) node_translate(t, &graph->nodes.items[i]);
}

static const struct onnx_graph *subgraph(struct translation *t, const struct onnx_node *node,
                                         const char *name) {
    const struct onnx_attribute *attribute = node_attribute(t, node, name, ONNX_GRAPH);
    if (!attribute) refuse_broken(t, "%s is missing", name);
    return attribute->g;
}

static const char **variables_for(struct translation *t, const struct onnx_value *values, int count) {
    const char **variables = TRANSLATION_ARRAY(t, count, const char *);
    for (int i = 0; i < count; i++) variables[i] = scope_variable(t, values[i].name);
    return variables;
}

/* All at once, since a round may swap what it carries. */
static void write_assignments(struct translation *t, const char **variables, const struct onnx_value *values,
                              int count) {
    const char **given = TRANSLATION_ARRAY(t, count, const char *);
    for (int i = 0; i < count; i++) given[i] = spell_value(t, values[i].name);
    if (count) write_line(t, "%s = %s", spell_items(t, variables, count), spell_items(t, given, count));
    if (!count) write_line(t, "pass");
}

static void write_branch(struct translation *t, const struct onnx_graph *branch, const char **results,
                         int count) {
    if (branch->outputs.count != count) refuse_broken(t, "a branch must have the node's %d outputs", count);
    int entered = scope_enter(t);
    t->indent++;
    flow_graph(t, branch);
    write_assignments(t, results, branch->outputs.items, count);
    t->indent--;
    scope_leave(t, entered);
}

static void translate_if(struct translation *t, const struct onnx_node *node) {
    int count = node->outputs.count;
    const char **results = TRANSLATION_ARRAY(t, count, const char *);
    if (node->inputs.count != 1) refuse_broken(t, "it needs one input");
    for (int i = 0; i < count; i++) results[i] = scope_variable(t, node->outputs.items[i]);
    write_line(t, "if %s:", spell_value(t, *node->inputs.items));
    write_branch(t, subgraph(t, node, "then_branch"), results, count);
    write_line(t, "else:");
    write_branch(t, subgraph(t, node, "else_branch"), results, count);
    for (int i = 0; i < count; i++) scope_bind(t, node->outputs.items[i], (struct binding){results[i]});
}

/* A loop's body, with a variable for each of its inputs, and for each output that is gathered over rounds. */
struct rounds {
    const struct onnx_graph *body;
    const char **inputs, **gathered;
    int first_carried, carried; /* among its inputs; as many outputs come first */
};

static struct rounds rounds_of(struct translation *t, const struct onnx_graph *body, int first_carried,
                               int carried) {
    int count = body->outputs.count - carried;
    struct rounds rounds = {body, variables_for(t, body->inputs.items, body->inputs.count),
                            TRANSLATION_ARRAY(t, count, const char *), first_carried, carried};
    for (int i = 0; i < count; i++)
        write_line(t, "%s = None", rounds.gathered[i] = scope_variable(t, "so_far"));
    return rounds;
}

static void write_round(struct translation *t, const struct rounds *rounds) {
    const struct onnx_graph *body = rounds->body;
    int entered = scope_enter(t);
    for (int i = 0; i < body->inputs.count; i++)
        scope_bind(t, body->inputs.items[i].name, (struct binding){rounds->inputs[i]});
    flow_graph(t, body);
    for (int i = rounds->carried; i < body->outputs.count; i++) {
        const char *all = rounds->gathered[i - rounds->carried];
        write_line(t, "%s = %s(%s, %s)", all, spell_helper(t, "with_row"), all,
                   spell_value(t, body->outputs.items[i].name));
    }
    write_assignments(t, rounds->inputs + rounds->first_carried, body->outputs.items, rounds->carried);
    scope_leave(t, entered);
}

/* If there was no round, only the body's declaration tells what it would have given. */
static const char *spell_gathered(struct translation *t, const struct rounds *rounds, int index) {
    const struct onnx_value *row = &rounds->body->outputs.items[rounds->carried + index];
    const char **extents = TRANSLATION_ARRAY(t, row->extents.count + 1, const char *);
    extents[0] = "0";
    for (int i = 0; i < row->extents.count; i++)
        extents[i + 1] = spell(t, "%lld", (long long)GREATER(row->extents.items[i].value, 0));
    return spell(t, "%s(%s, [%s], \"%s\")", spell_helper(t, "or_empty"), rounds->gathered[index],
                 spell_items(t, extents, row->extents.count + 1),
                 dtype_name(spell_dtype(t, row->data_type ? row->data_type : 1)));
}

static void translate_loop(struct translation *t, const struct onnx_node *node) {
    const struct onnx_graph *body = subgraph(t, node, "body");
    const char *const *inputs = node->inputs.items;
    int given = node->inputs.count, states = GREATER(given - 2, 0);
    if (body->inputs.count != states + 2 || body->outputs.count <= states ||
        node->outputs.count >= body->outputs.count)
        refuse_broken(t, "its inputs and outputs do not match its body's");
    struct rounds rounds = rounds_of(t, body, 1, states + 1);
    const char *round = scope_variable(t, "round"), *going = rounds.inputs[1];
    write_line(t, "%s = %s", going, given > 1 && *inputs[1] ? spell_value(t, inputs[1]) : "True");
    for (int i = 2; i < given; i++) write_line(t, "%s = %s", rounds.inputs[i], spell_value(t, inputs[i]));
    write_line(t, "for %s in range(%s(%s)):", round, spell_helper(t, "most_rounds"),
               spell_value(t, given ? inputs[0] : ""));
    t->indent++;
    write_line(t, "if not %s: break", going);
    write_line(t, "%s = %s(%s)", rounds.inputs[0], spell_helper(t, "int64"), round);
    write_round(t, &rounds);
    t->indent--;
    for (int i = 0; i < node->outputs.count; i++)
        write_line(t, "%s = %s", scope_define(t, node->outputs.items[i], (struct binding){0}),
                   i < states ? rounds.inputs[i + 2] : spell_gathered(t, &rounds, i - states));
}

static long long listed(struct translation *t, const struct onnx_node *node, const char *name, int index) {
    const struct onnx_attribute *attribute = node_attribute(t, node, name, ONNX_INTS);
    if (attribute && index >= attribute->ints.count) refuse_broken(t, "%s is too short", name);
    return attribute ? attribute->ints.items[index] : 0;
}

static void translate_scan(struct translation *t, const struct onnx_node *node) {
    if (t->frame->opset < 9) refuse_lacking(t, "it is supported from opset 9 on");
    const struct onnx_graph *body = subgraph(t, node, "body");
    const struct onnx_attribute *scanned = node_attribute(t, node, "num_scan_inputs", ONNX_INT);
    int given = node->inputs.count;
    if (!scanned || scanned->i < 1 || scanned->i > given)
        refuse_broken(t, "num_scan_inputs is missing or wrong");
    int states = given - (int)scanned->i;
    if (body->inputs.count != given || body->outputs.count < GREATER(states, node->outputs.count))
        refuse_broken(t, "its inputs and outputs do not match its body's");
    struct rounds rounds = rounds_of(t, body, 0, states);
    const char **sources = TRANSLATION_ARRAY(t, given, const char *), *round = scope_variable(t, "round");
    for (int i = 0; i < given; i++) {
        const char *input = spell_value(t, node->inputs.items[i]);
        if (i < states)
            write_line(t, "%s = %s", rounds.inputs[i], input);
        else
            write_line(t, "%s = %s(%s, %lld, %lld)", sources[i] = scope_variable(t, "rows"),
                       spell_helper(t, "rows_along"), input, listed(t, node, "scan_input_axes", i - states),
                       listed(t, node, "scan_input_directions", i - states));
    }
    write_line(t, "for %s in range(len(%s)):", round, sources[states]);
    t->indent++;
    for (int i = states; i < given; i++) write_line(t, "%s = %s[%s]", rounds.inputs[i], sources[i], round);
    write_round(t, &rounds);
    t->indent--;
    for (int i = 0; i < node->outputs.count; i++)
        write_line(t, "%s = %s", scope_define(t, node->outputs.items[i], (struct binding){0}),
                   i < states ? rounds.inputs[i]
                              : spell(t, "%s(%s, %lld, %lld)", spell_helper(t, "laid_along"),
                                      spell_gathered(t, &rounds, i - states),
                                      listed(t, node, "scan_output_axes", i - states),
                                      listed(t, node, "scan_output_directions", i - states)));
}

static const struct flow {
    const char *op;
    void (*translate)(struct translation *t, const struct onnx_node *node);
} flows[] = {{"If", translate_if}, {"Loop", translate_loop}, {"Scan", translate_scan}};

static const struct flow *find_flow(const char *op) {
    for (size_t i = 0; i < COUNT(flows); i++)
        if (!strcmp(op, flows[i].op)) return &flows[i];
    return NULL;
}

bool flow_knows(const char *op) {
    return find_flow(op);
}

bool flow_translate(struct translation *t, const struct onnx_node *node) {
    const struct flow *flow = find_flow(node->op);
    if (flow) flow->translate(t, node);
    return flow;
}
