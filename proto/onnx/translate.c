/* The program as a whole: its inputs, the definitions that it uses, the graph, and its outputs. */
#include "proto/onnx/translate.h"

#include "proto/onnx/translation.h"

#include <string.h>

/* What definitions read from outside, and how to get it back if an input has its name. */
static const struct {
    const char *name, *value;
} constants[] = {{"pi", "acos(-1.0)"}, {"inf", "exp(1000.0)"}, {"nan", "acos(2.0)"}};

struct program_parts {
    struct translation t;
    struct frame frame;
    struct text text;
    json_t *inputs, *outputs;
};

static void keep(struct translation *t, int failure) {
    if (failure && !error_no_memory(t->attempt.err)) attempt_rethrow(&t->attempt);
}

static enum dtype declared_dtype(struct translation *t, const struct onnx_value *value, const char *what) {
    if (!*value->name) refuse_broken(t, "an %s has no name", what);
    if (value->kind == ONNX_UNTYPED || (value->kind == ONNX_DENSE && !value->data_type)) return DT_NONE;
    t->attempt.subject = spell(t, "the %s '%.100s'", what, value->name);
    if (value->kind != ONNX_DENSE) refuse_lacking(t, "only dense tensors can be sent and returned");
    if (value->extents.count > MAX_RANK) refuse_lacking(t, "a tensor has at most %d axes", MAX_RANK);
    spell_dtype(t, value->data_type);
    t->attempt.subject = NULL;
    return onnx_dtype(value->data_type);
}

static bool is_converted(const struct translation *t, enum dtype dtype) {
    return t->as != DT_NONE && dtype != DT_NONE && dtype != t->as && dtype_is_float(dtype);
}

static void declare(struct program_parts *p, const struct onnx_value *input, enum dtype dtype) {
    struct translation *t = &p->t;
    json_t *declaration = json_pack("{ss}", "dtype", dtype_name(dtype));
    keep(t, json_object_set_new(p->inputs, input->name, declaration));
    if (!input->has_shape) return;
    json_t *shape = json_array();
    keep(t, json_object_set_new(declaration, "shape", shape));
    for (int axis = 0; axis < input->extents.count; axis++)
        keep(t, json_array_append_new(shape, json_integer(GREATER(input->extents.items[axis].value, -1))));
}

/* An input that has the name of a definition moves aside before that is defined. */
static void bind_input(struct program_parts *p, const struct onnx_value *input) {
    struct translation *t = &p->t;
    enum dtype dtype = declared_dtype(t, input, "input");
    if (dtype == DT_NONE) refuse_broken(t, "the input '%.100s' has no type", input->name);
    declare(p, input, dtype);
    const char *given = spell_name(t, input->name), *variable = given;
    if (scope_name(t, input->name)->is_taken) {
        text_printf(&p->text, "%s = %s\n", variable = scope_variable(t, input->name), given);
        for (size_t i = 0; i < COUNT(constants); i++)
            if (!strcmp(input->name, constants[i].name))
                text_printf(&p->text, "%s = %s\n", constants[i].name, constants[i].value);
    }
    scope_name(t, input->name)->is_taken = true;
    if (is_converted(t, dtype)) variable = spell(t, "astype(%s, \"%s\")", variable, dtype_name(t->as));
    scope_bind(t, input->name, (struct binding){variable});
}

static void bind_inputs(struct program_parts *p) {
    struct translation *t = &p->t;
    const struct onnx_graph *graph = t->model->graph;
    for (int i = 0; i < graph->initializers.count; i++)
        scope_name(t, graph->initializers.items[i]->name)->is_initializer = true;
    for (int i = 0; i < graph->inputs.count; i++)
        scope_name(t, graph->inputs.items[i].name)->is_interface = true;
    for (int i = 0; i < graph->inputs.count; i++)
        if (!scope_name(t, graph->inputs.items[i].name)->is_initializer)
            bind_input(p, &graph->inputs.items[i]);
    for (int i = 0; i < t->model->tensors.count; i++) {
        const char *stored = t->model->tensors.items[i]->stored_name;
        if (json_object_get(p->inputs, stored))
            refuse_lacking(t, "the input '%s' has the name of a weight; give the model another name", stored);
        scope_name(t, stored)->is_taken = true;
    }
}

/* All at once and last, since they may take the names of definitions. */
static void write_outputs(struct program_parts *p) {
    struct translation *t = &p->t;
    const struct onnx_graph *graph = t->model->graph;
    onnx_strings names = {0}, values = {0};
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct onnx_value *output = &graph->outputs.items[i];
        enum dtype dtype = declared_dtype(t, output, "output");
        const char *name = spell_name(t, output->name), *value = spell_value(t, output->name);
        if (scope_name(t, output->name)->is_returned) continue;
        scope_name(t, output->name)->is_returned = true;
        keep(t, json_array_append_new(p->outputs, json_string(output->name)));
        if (is_converted(t, dtype)) value = spell(t, "astype(%s, \"%s\")", value, dtype_name(dtype));
        if (!strcmp(name, value) && !json_object_get(p->inputs, output->name)) continue;
        VECTOR_PUSH(&t->attempt, names, name);
        VECTOR_PUSH(&t->attempt, values, value);
    }
    if (names.count)
        write_line(t, "%s = %s", spell_items(t, names.items, names.count),
                   spell_items(t, values.items, values.count));
}

static void translate(void *context) {
    struct program_parts *p = context;
    struct translation *t = &p->t;
    const struct onnx_graph *graph = t->model->graph;
    keep(t, !p->inputs || !p->outputs);
    t->rows = onnx_rows_read(&t->attempt);
    p->frame.opset = functions_opset(t, t->model->opsets.items, t->model->opsets.count);
    t->frame = &p->frame;
    functions_check_ops(t);
    if (!graph->outputs.count) refuse_broken(t, "the model has no outputs");

    for (int i = 0; i < t->rows.count; i++) scope_name(t, t->rows.items[i].name)->is_taken = true;
    for (size_t i = 0; i < COUNT(constants); i++) scope_name(t, constants[i].name)->is_taken = true;
    for (int i = 0; i < graph->outputs.count; i++)
        scope_name(t, graph->outputs.items[i].name)->is_interface = true;
    bind_inputs(p);
    flow_graph(t, graph);
    write_outputs(p);

    for (int i = 0; i < t->rows.count; i++)
        if (t->rows.items[i].is_used) text_put(&p->text, t->rows.items[i].text);
    text_put(&p->text, "\n");
    keep(t, t->body.failed);
    text_append(&p->text, t->body.data, t->body.length);
    keep(t, p->text.failed);
}

json_t *onnx_translate(struct onnx_model *model, const char *name, enum dtype as, struct error *err) {
    struct arena arena = {0};
    struct program_parts p = {{{&arena, err}, model, as}, .inputs = json_object(), .outputs = json_array()};
    json_t *program = NULL;
    text_printf(&p.text, "# The ONNX model %s: the ops that it uses, and then its graph.\n", name);
    if (attempt_run(&p.t.attempt, translate, &p) &&
        !(program = json_pack("{ss%sOsO}", "program", p.text.data, p.text.length, "inputs", p.inputs,
                              "outputs", p.outputs)))
        (void)error_no_memory(err);
    json_decref(p.inputs);
    json_decref(p.outputs);
    text_clear(&p.text);
    text_clear(&p.t.body);
    table_clear(&p.t.names);
    table_clear(&p.t.functions);
    arena_clear(&arena);
    return program;
}
