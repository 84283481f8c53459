/* The messages of onnx.proto, but for TensorProto, from the innermost out. Each case is a field's number. */
#include "proto/half.h"
#include "proto/onnx/decoding.h"

static struct onnx_graph *take_graph(struct onnx_decoder *d);

static void add_name(struct onnx_decoder *d, onnx_strings *names) {
    *DECODER_APPEND(d, *names) = decoder_take_name(d);
}

static float take_float(struct onnx_decoder *d) {
    return float_from_bits((uint32_t)decoder_take_bits(d, PB_WT_32BIT));
}

static const char *plain_domain(const char *domain) {
    return strcmp(domain, "ai.onnx") ? domain : "";
}

static void read_extent(struct onnx_decoder *d, void *target) {
    struct onnx_extent *extent = target;
    if (d->field.number == 1) extent->value = GREATER(decoder_take_int(d), -1);
    if (d->field.number == 2) extent->symbol = decoder_take_name(d);
}

static void read_shape(struct onnx_decoder *d, void *target) {
    static const struct message extent_message = {"Dimension", read_extent};
    struct onnx_value *value = target;
    if (d->field.number != 1) return;
    struct onnx_extent *extent = DECODER_APPEND(d, value->extents);
    *extent = (struct onnx_extent){-1, ""};
    decoder_enter(d, &extent_message, extent);
}

static void read_tensor_type(struct onnx_decoder *d, void *target) {
    static const struct message shape_message = {"TensorShapeProto", read_shape};
    struct onnx_value *value = target;
    if (d->field.number == 1) value->data_type = decoder_take_int(d);
    if (d->field.number != 2) return;
    value->has_shape = true;
    decoder_enter(d, &shape_message, value);
}

static void read_type(struct onnx_decoder *d, void *target) {
    static const struct message tensor_type_message = {"TypeProto.Tensor", read_tensor_type};
    struct onnx_value *value = target;
    switch (d->field.number) {
    case 1:
        value->kind = ONNX_DENSE;
        decoder_enter(d, &tensor_type_message, value);
        break;
    case 4: value->kind = ONNX_SEQUENCE; break;
    case 5: value->kind = ONNX_MAP; break;
    case 8: value->kind = ONNX_SPARSE; break;
    case 9: value->kind = ONNX_OPTIONAL; break;
    }
}

static void read_value(struct onnx_decoder *d, void *target) {
    static const struct message type_message = {"TypeProto", read_type};
    struct onnx_value *value = target;
    if (d->field.number == 1) value->name = decoder_take_name(d);
    if (d->field.number == 2) decoder_enter(d, &type_message, value);
}

static void take_value(struct onnx_decoder *d, struct onnx_value *value) {
    static const struct message message = {"ValueInfoProto", read_value};
    value->name = "";
    decoder_enter(d, &message, value);
}

static void read_attribute(struct onnx_decoder *d, void *target) {
    struct onnx_attribute *attribute = target;
    switch (d->field.number) {
    case 1: attribute->name = decoder_take_name(d); break;
    case 2: attribute->f = take_float(d); break;
    case 3: attribute->i = decoder_take_int(d); break;
    case 4: attribute->s = decoder_take_string(d); break;
    case 5: attribute->t = decoder_take_tensor(d); break;
    case 6: attribute->g = take_graph(d); break;
    case 7:
        if (!decoder_unpack(d, PB_WT_32BIT)) *DECODER_APPEND(d, attribute->floats) = take_float(d);
        break;
    case 8:
        if (!decoder_unpack(d, PB_WT_VARINT)) *DECODER_APPEND(d, attribute->ints) = decoder_take_int(d);
        break;
    case 9: *DECODER_APPEND(d, attribute->strings) = decoder_take_string(d); break;
    case 10: *DECODER_APPEND(d, attribute->tensors) = decoder_take_tensor(d); break;
    case 11: *DECODER_APPEND(d, attribute->graphs) = take_graph(d); break;
    case 20: attribute->kind = decoder_take_int(d); break;
    case 21: attribute->reference = decoder_take_name(d); break;
    }
}

static void finish_attribute(struct onnx_decoder *d, void *target) {
    const struct onnx_attribute *attribute = target;
    if (*attribute->reference) return;
    if (attribute->kind <= ONNX_UNDEFINED || attribute->kind > ONNX_TYPES)
        decoder_refuse(d, "the attribute '%.80s' has no known type", attribute->name);
    if ((attribute->kind == ONNX_TENSOR && !attribute->t) || (attribute->kind == ONNX_GRAPH && !attribute->g))
        decoder_refuse(d, "the attribute '%.80s' has no value", attribute->name);
}

static void take_attribute(struct onnx_decoder *d, struct onnx_attribute *attribute) {
    static const struct message message = {"AttributeProto", read_attribute, finish_attribute};
    attribute->name = attribute->reference = attribute->s = "";
    decoder_enter(d, &message, attribute);
}

static void read_node(struct onnx_decoder *d, void *target) {
    struct onnx_node *node = target;
    switch (d->field.number) {
    case 1: add_name(d, &node->inputs); break;
    case 2: add_name(d, &node->outputs); break;
    case 3: node->name = decoder_take_name(d); break;
    case 4: node->op = decoder_take_name(d); break;
    case 5: take_attribute(d, DECODER_APPEND(d, node->attributes)); break;
    case 7: node->domain = decoder_take_name(d); break;
    case 8: node->overload = decoder_take_name(d); break;
    }
}

static void finish_node(struct onnx_decoder *d, void *target) {
    struct onnx_node *node = target;
    if (!*node->op) decoder_refuse(d, "the node '%.80s' has no op", node->name);
    node->domain = plain_domain(node->domain);
    for (int i = 0; node->outputs.count && i < node->attributes.count; i++) {
        struct onnx_tensor *constant = node->attributes.items[i].t;
        if (constant && !*constant->name) constant->name = node->outputs.items[0];
    }
}

static void take_node(struct onnx_decoder *d, struct onnx_node *node) {
    static const struct message message = {"NodeProto", read_node, finish_node};
    node->name = node->op = node->domain = node->overload = "";
    decoder_enter(d, &message, node);
}

static void read_graph(struct onnx_decoder *d, void *target) {
    struct onnx_graph *graph = target;
    switch (d->field.number) {
    case 1: take_node(d, DECODER_APPEND(d, graph->nodes)); break;
    case 2: graph->name = decoder_take_name(d); break;
    case 5: *DECODER_APPEND(d, graph->initializers) = decoder_take_tensor(d); break;
    case 11: take_value(d, DECODER_APPEND(d, graph->inputs)); break;
    case 12: take_value(d, DECODER_APPEND(d, graph->outputs)); break;
    case 13: take_value(d, DECODER_APPEND(d, graph->values)); break;
    case 15: attempt_fail(d->attempt, ERR_UNSUPPORTED, "the model has sparse initializers; make them dense");
    }
}

static struct onnx_graph *enter_graph(struct onnx_decoder *d, const struct message *message) {
    struct onnx_graph *graph = attempt_array(d->attempt, 1, sizeof *graph);
    graph->name = "";
    decoder_enter(d, message, graph);
    return graph;
}

static void finish_subgraph(struct onnx_decoder *d, void *target) {
    (void)target;
    d->nesting--;
}

static struct onnx_graph *take_graph(struct onnx_decoder *d) {
    static const struct message message = {"GraphProto", read_graph, finish_subgraph};
    if (++d->nesting > ONNX_MAX_NESTING)
        attempt_fail(d->attempt, ERR_INVALID_REQUEST, "the model's subgraphs nest more than %d deep",
                     ONNX_MAX_NESTING);
    return enter_graph(d, &message);
}

static void read_opset(struct onnx_decoder *d, void *target) {
    struct onnx_opset *opset = target;
    if (d->field.number == 1) opset->domain = decoder_take_name(d);
    if (d->field.number == 2) opset->version = decoder_take_int(d);
}

static void finish_opset(struct onnx_decoder *d, void *target) {
    struct onnx_opset *opset = target;
    (void)d;
    opset->domain = plain_domain(opset->domain);
}

static void take_opset(struct onnx_decoder *d, struct onnx_opset *opset) {
    static const struct message message = {"OperatorSetIdProto", read_opset, finish_opset};
    opset->domain = "";
    decoder_enter(d, &message, opset);
}

static void read_function(struct onnx_decoder *d, void *target) {
    struct onnx_function *function = target;
    switch (d->field.number) {
    case 1: function->name = decoder_take_name(d); break;
    case 4: add_name(d, &function->inputs); break;
    case 5: add_name(d, &function->outputs); break;
    case 6: add_name(d, &function->attributes); break;
    case 7: take_node(d, DECODER_APPEND(d, function->nodes)); break;
    case 9: take_opset(d, DECODER_APPEND(d, function->opsets)); break;
    case 10: function->domain = decoder_take_name(d); break;
    case 11: take_attribute(d, DECODER_APPEND(d, function->defaults)); break;
    case 13: function->overload = decoder_take_name(d); break;
    }
}

static void finish_function(struct onnx_decoder *d, void *target) {
    struct onnx_function *function = target;
    (void)d;
    function->domain = plain_domain(function->domain);
}

static void take_function(struct onnx_decoder *d, struct onnx_function *function) {
    static const struct message message = {"FunctionProto", read_function, finish_function};
    function->name = function->domain = function->overload = "";
    decoder_enter(d, &message, function);
}

static void read_model(struct onnx_decoder *d, void *target) {
    static const struct message main_graph_message = {"GraphProto", read_graph};
    struct onnx_model *model = target;
    switch (d->field.number) {
    case 1: model->ir_version = decoder_take_int(d); break;
    case 2: model->producer = decoder_take_name(d); break;
    case 7:
        if (model->graph) decoder_refuse(d, "it has two graphs");
        model->graph = enter_graph(d, &main_graph_message);
        break;
    case 8: take_opset(d, DECODER_APPEND(d, model->opsets)); break;
    case 25: take_function(d, DECODER_APPEND(d, model->functions)); break;
    }
}

const struct message onnx_model_message = {"ModelProto", read_model};
