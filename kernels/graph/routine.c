#include "kernels/graph/routine.h"

#include <assert.h>
#include <string.h>

int routine_output_count(const struct routine *routine) {
    int count = 1;
    for (const char *c = routine->outputs; c && *c; c++) count += *c == ',';
    return count;
}

static bool any_per_request(struct inputs inputs) {
    bool any = false;
    for (int i = 0; i < inputs.count; i++) any |= inputs.items[i] && inputs.items[i]->is.per_request;
    return any;
}

/* The first complex input that the routine cannot take, or NULL. */
static const struct node *unwanted_complex(const struct routine *routine, struct inputs inputs) {
    for (int i = 0; !routine->takes_complex && i < inputs.count; i++)
        if (inputs.items[i] && dtype_is_complex(inputs.items[i]->is.dtype)) return inputs.items[i];
    return NULL;
}

static struct inputs arranged(struct graph *g, const struct routine *routine, struct inputs given) {
    struct node **inputs = GRAPH_ARRAY(g, given.count, struct node *);
    memcpy(inputs, given.items, (size_t)given.count * sizeof(struct node *));
    if (routine->arrange) routine->arrange(inputs);
    for (int i = 0; !routine->arrange && i < given.count; i++)
        if (inputs[i]) inputs[i] = view_dense(inputs[i], any_per_request(given));
    return (struct inputs){inputs, given.count};
}

static struct argument argument_of(struct node *input) {
    if (!input) return (struct argument){{DT_NONE}, .buffer = -1};
    struct view view = view_of(input);
    return (struct argument){
        {input->is.dtype, view.shape}, view.layout, input->is.per_request ? node_count(view.source) : 0, -1};
}

static struct routine_call *describe(struct graph *g, const struct routine *routine, struct inputs inputs,
                                     struct settings settings) {
    struct routine_call *call = GRAPH_ARRAY(g, 1, struct routine_call);
    int output_count = routine_output_count(routine);
    *call = (struct routine_call){routine,
                                  settings.items,
                                  GRAPH_ARRAY(g, inputs.count, struct argument),
                                  GRAPH_ARRAY(g, output_count, struct argument),
                                  settings.count,
                                  inputs.count,
                                  output_count,
                                  any_per_request(inputs)};
    for (int i = 0; i < inputs.count; i++) call->inputs[i] = argument_of(inputs.items[i]);
    routine->infer(call);
    for (struct argument *output = call->outputs; output < call->outputs + output_count; output++) {
        graph_check_shape(g, &output->type.shape);
        *output = (struct argument){output->type, layout_dense(&output->type.shape),
                                    call->per_request ? argument_count(output) : 0, -1};
    }
    return call;
}

static const struct implementation *choose(const struct target *target, const struct routine_call *call) {
    for (const struct implementation *const *row = target->implementations; *row; row++)
        if (!strcmp((*row)->routine, call->routine->name) &&
            (!(*row)->supports || (*row)->supports(target, call)))
            return *row;
    return NULL;
}

static void remark_on_definition(struct graph *g, const char *name, enum dtype dtype) {
    const char *library = NULL;
    for (const struct implementation *const *row = g->target->implementations; *row && !library; row++)
        if (!strcmp((*row)->routine, name) && (*row)->missing) library = (*row)->missing(g->target);
    if (library)
        graph_remark(g, "%s runs as plainer steps, which is slow, for want of %s", name, library);
    else
        graph_remark(g, "this device has no fast path for this %s of %s, so it runs as plainer steps", name,
                     dtype_name(dtype));
}

struct node **routine_define(struct graph *g, const struct routine *routine, struct inputs inputs,
                             struct settings settings) {
    assert(routine->definition);
    return g->define(g, routine, inputs, settings.items);
}

static struct node **zero_outputs(struct graph *g, const struct routine_call *call) {
    struct node **outputs = GRAPH_ARRAY(g, call->output_count, struct node *);
    for (int i = 0; i < call->output_count; i++)
        outputs[i] = graph_fill(g, call->outputs[i].type.dtype, 0, &call->outputs[i].type.shape);
    return outputs;
}

struct node **routine_try(struct graph *g, const struct routine *routine, struct inputs inputs,
                          struct settings settings) {
    if (unwanted_complex(routine, inputs)) return NULL;
    inputs = arranged(g, routine, inputs);
    struct routine_call *call = describe(g, routine, inputs, settings);
    if (routine->takes_empty && !argument_count(call->inputs)) return zero_outputs(g, call);
    const struct implementation *implementation = g->target ? choose(g->target, call) : NULL;
    if (g->target && !implementation) return NULL;
    struct node *node = graph_add_with_settings(g, (struct node_identity){NODE_CALL, .routine = routine},
                                                inputs, settings.items, settings.count);
    if (node->call) return node->outputs;
    call->settings = node_settings(node);
    node->call = call;
    node->implementation = implementation;
    node->outputs = GRAPH_ARRAY(g, call->output_count, struct node *);
    for (int i = 0; i < call->output_count; i++) {
        const struct tensor_type *type = &call->outputs[i].type;
        node->outputs[i] =
            graph_add(g, (struct node_identity){NODE_OUTPUT, type->dtype, .shape = type->shape, .index = i},
                      INPUTS(node));
    }
    return node->outputs;
}

struct node **routine_call(struct graph *g, const struct routine *routine, struct inputs inputs,
                           struct settings settings) {
    if (unwanted_complex(routine, inputs)) graph_refuse_complex(unwanted_complex(routine, inputs));
    struct node **outputs = routine_try(g, routine, inputs, settings);
    if (outputs) return outputs;
    remark_on_definition(g, routine->name, inputs.items[0]->is.dtype);
    return routine_define(g, routine, inputs, settings);
}

void routine_summarise(struct text *out, const struct routine_call *call) {
    if (call->routine->summarise) {
        call->routine->summarise(out, call);
        return;
    }
    for (int i = 0; i < call->input_count; i++) {
        if (!argument_is_given(&call->inputs[i])) continue;
        text_put(out, i ? ", " : "");
        tensor_type_print(out, &call->inputs[i].type);
    }
}
