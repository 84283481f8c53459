/* A node becomes a call of its op's row. */
#include "proto/onnx/translation.h"
#include "proto/onnx/turning.h"

#include <string.h>

/* Inputs that definitions read as numbers, and attributes that hold a data type. */
static const char *const settings[] = {"shape", "axes", "axis",   "starts", "ends",    "steps", "pads",
                                       "split", "roi",  "scales", "sizes",  "repeats", "k",     "depth"};
static const char *const data_types[] = {
    "to", "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision"};

/* Follows references to the calls of the functions that it is in. NULL if they leave it out. */
static const struct onnx_attribute *resolved(const struct frame *frame,
                                             const struct onnx_attribute *attribute) {
    if (!*attribute->reference) return attribute;
    if (!frame->function) return NULL;
    for (int i = 0; i < frame->call->attributes.count; i++) {
        const struct onnx_attribute *given = &frame->call->attributes.items[i];
        if (strcmp(given->name, attribute->reference) != 0) continue;
        if ((given = resolved(frame->caller, given))) return given;
        break;
    }
    for (int i = 0; i < frame->function->defaults.count; i++) {
        const struct onnx_attribute *fallback = &frame->function->defaults.items[i];
        if (!strcmp(fallback->name, attribute->reference) && !*fallback->reference) return fallback;
    }
    return NULL;
}

const struct onnx_attribute *node_attribute(struct translation *t, const struct onnx_node *node,
                                            const char *name, enum onnx_attribute_kind kind) {
    for (int i = 0; i < node->attributes.count; i++) {
        if (strcmp(node->attributes.items[i].name, name) != 0) continue;
        const struct onnx_attribute *attribute = resolved(t->frame, &node->attributes.items[i]);
        if (attribute && attribute->kind != kind)
            refuse_broken(t, "the attribute %s has the wrong type", name);
        return attribute;
    }
    return NULL;
}

static const char *chosen(struct translation *t, const struct onnx_row *row, const char *name,
                          const char *word) {
    const char *choices = onnx_row_note(&t->attempt, row, name);
    if (choices && (strchr(word, '|') || !strstr(spell(t, "| %s |", choices), spell(t, "| %s |", word))))
        refuse_lacking(t, "%s cannot be '%.40s', only %s", name, word, choices);
    return word;
}

static const char *spell_word(struct translation *t, const struct onnx_row *row, const char *name,
                              const char *word) {
    for (const char *at = chosen(t, row, name, word); *at; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            refuse_broken(t, "the attribute %s holds a character that it may not", name);
    return spell(t, "\"%s\"", word);
}

static const char *spell_attribute(struct translation *t, const struct onnx_row *row, const char *name,
                                   const struct onnx_attribute *a) {
    int count = a->kind == ONNX_INTS     ? a->ints.count
                : a->kind == ONNX_FLOATS ? a->floats.count
                                         : a->strings.count;
    const char **items = TRANSLATION_ARRAY(t, count, const char *);
    switch (a->kind) {
    case ONNX_FLOAT: return spell_real(t, a->f);
    case ONNX_STRING: return spell_word(t, row, name, a->s);
    case ONNX_TENSOR: return spell_binding(t, (struct binding){.constant = a->t});
    case ONNX_INT:
        if (!is_among(name, data_types, COUNT(data_types)))
            return chosen(t, row, name, spell(t, "%lld", (long long)a->i));
        return a->i ? spell(t, "\"%s\"", dtype_name(spell_dtype(t, a->i))) : "None";
    case ONNX_INTS:
    case ONNX_FLOATS:
    case ONNX_STRINGS:
        for (int i = 0; i < count; i++)
            items[i] = a->kind == ONNX_INTS     ? spell(t, "%lld", (long long)a->ints.items[i])
                       : a->kind == ONNX_FLOATS ? spell_real(t, a->floats.items[i])
                                                : spell_word(t, row, name, a->strings.items[i]);
        return spell(t, "[%s]", spell_items(t, items, count));
    case ONNX_TYPE: return "None"; /* of an empty Optional, which needs none */
    default: refuse_lacking(t, "the attribute %s is of a type that is not supported", name);
    }
}

/* A tensor that is made here has no stored name, so it is always written out. */
static struct binding constant_of(struct translation *t, const struct onnx_node *node) {
    const struct onnx_attribute *a =
        node->attributes.count == 1 ? resolved(t->frame, node->attributes.items) : NULL;
    if (!a || node->outputs.count != 1) refuse_broken(t, "it needs one attribute and one output");
    if (a->kind == ONNX_TENSOR) return (struct binding){.constant = a->t};
    bool is_whole = a->kind == ONNX_INT || a->kind == ONNX_INTS;
    if (!is_whole && a->kind != ONNX_FLOAT && a->kind != ONNX_FLOATS)
        refuse_lacking(t, "only dense constants of numbers are supported");
    struct onnx_tensor *tensor = TRANSLATION_ARRAY(t, 1, struct onnx_tensor);
    tensor->type.dtype = is_whole ? DT_I64 : DT_F32;
    tensor->elements = is_whole ? (const void *)&a->i : &a->f;
    if (a->kind == ONNX_INTS || a->kind == ONNX_FLOATS) {
        tensor->type.shape = (struct shape){1, {is_whole ? a->ints.count : a->floats.count}};
        tensor->elements = is_whole ? (const void *)a->ints.items : a->floats.items;
    }
    return (struct binding){.constant = tensor};
}

/* The first op to read a weight decides how it lies. */
static void lay_out(struct translation *t, const struct onnx_row *row, const struct onnx_node *node,
                    const char *parameter, struct onnx_tensor *weight) {
    const char *note = onnx_row_note(&t->attempt, row, spell(t, "last axis of %s", parameter));
    if (!note && !weight->elements && (weight->stored_dtype == DT_F16 || weight->stored_dtype == DT_BF16))
        note = onnx_row_note(&t->attempt, row, spell(t, "last axis of half %s", parameter));
    if (!note || weight->is_wanted) return;
    const struct onnx_attribute *unless =
        strchr(note, ' ') ? node_attribute(t, node, strrchr(note, ' ') + 1, ONNX_INT) : NULL;
    if (!unless || !unless->i) onnx_tensor_turn(weight, (int)strtol(note, NULL, 10));
}

/* Returns how many parameters they take. */
static int pass_inputs(struct translation *t, const struct onnx_row *row, const struct onnx_node *node,
                       const char **args) {
    int count = node->inputs.count;
    if (!onnx_row_parameter(row, "inputs")) {
        const char **items = TRANSLATION_ARRAY(t, count, const char *);
        if (!count) refuse_broken(t, "it has no inputs");
        for (int i = 0; i < count; i++) items[i] = spell_value(t, node->inputs.items[i]);
        args[0] = spell(t, "[%s]", spell_items(t, items, count));
        return 1;
    }
    while (count && !*node->inputs.items[count - 1]) count--;
    if (count > row->parameters.count) refuse_broken(t, "it has too many inputs");
    for (int i = 0; i < count; i++) {
        const struct onnx_parameter *parameter = &row->parameters.items[i];
        struct binding input = scope_find(t, node->inputs.items[i]);
        if (!*node->inputs.items[i] && !parameter->fallback)
            refuse_broken(t, "%s is missing", parameter->name);
        if (input.constant) lay_out(t, row, node, parameter->name, input.constant);
        args[i] = is_among(parameter->name, settings, COUNT(settings)) ? spell_setting(t, input)
                                                                       : spell_binding(t, input);
        chosen(t, row, parameter->name, args[i]);
    }
    return count;
}

static void pass_attributes(struct translation *t, const struct onnx_row *row, const struct onnx_node *node,
                            const char **args) {
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.items[i].name;
        const struct onnx_attribute *attribute = resolved(t->frame, &node->attributes.items[i]);
        int at = onnx_row_parameter(row, name);
        if (!attribute) continue;
        if (at < 0) refuse_lacking(t, "the attribute '%.60s' is not supported", name);
        if (args[at]) refuse_broken(t, "%s is given twice", name);
        args[at] = spell_attribute(t, row, name, attribute);
    }
}

static const char *implied_argument(struct translation *t, const struct onnx_parameter *parameter,
                                    int outputs) {
    if (!strcmp(parameter->name, "outputs")) return spell(t, "%d", outputs);
    if (!strcmp(parameter->name, "stream")) return spell(t, "%d", t->nodes);
    if (!parameter->fallback) refuse_broken(t, "%s is missing", parameter->name);
    bool is_converted = t->as != DT_NONE && !strcmp(parameter->fallback, "\"float32\"");
    return is_converted ? spell(t, "\"%s\"", dtype_name(t->as)) : NULL;
}

static void call_row(struct translation *t, struct onnx_row *row, const struct onnx_node *node) {
    int outputs = node->outputs.count, has_many = onnx_row_parameter(row, "outputs") >= 0;
    while (outputs > 1 && !*node->outputs.items[outputs - 1] && onnx_row_parameter(row, "split") < 0)
        outputs--;
    if (!outputs || (outputs > 1 && !has_many)) refuse_broken(t, "it cannot have %d outputs", outputs);
    const char **args = TRANSLATION_ARRAY(t, row->parameters.count, const char *),
               **targets = TRANSLATION_ARRAY(t, outputs, const char *);
    struct binding result = precision_of_result(t, node);
    t->keeps_precision = result.is_from_shapes || result.is_from_squares;
    int count = pass_inputs(t, row, node, args);
    if (result.is_from_squares && !strcmp(node->op, "Pow"))
        args[0] = spell(t, "%s(%s)", spell_helper(t, "wide"), args[0]);
    pass_attributes(t, row, node, args);
    t->keeps_precision = false;
    for (int i = count; i < row->parameters.count; i++) {
        const struct onnx_parameter *parameter = &row->parameters.items[i];
        const char *arg = args[i] ? args[i] : implied_argument(t, parameter, outputs);
        if (arg && !(parameter->fallback && !strcmp(arg, parameter->fallback)))
            args[count++] = spell(t, "%s=%s", parameter->name, arg);
    }
    for (int i = 0; i < outputs; i++) targets[i] = scope_define(t, node->outputs.items[i], result);
    onnx_row_use(&t->rows, row);
    write_line(t, "%s = %s(%s)%s", spell_items(t, targets, outputs), row->name, spell_items(t, args, count),
               has_many && outputs == 1 ? "[0]" : "");
}

static bool copies_constant(struct translation *t, const struct onnx_node *node) {
    return !strcmp(node->op, "Identity") && node->inputs.count == 1 && node->outputs.count == 1 &&
           scope_find(t, *node->inputs.items).constant;
}

void node_translate(struct translation *t, const struct onnx_node *node) {
    const char *outer = t->attempt.subject;
    t->attempt.subject = spell(t, *node->name ? "%.40s '%.80s'" : "%.40s", node->op, node->name);
    t->nodes++;
    if (!functions_translate(t, node) && !flow_translate(t, node)) {
        if (!strcmp(node->op, "Constant")) {
            struct binding constant = constant_of(t, node);
            scope_bind(t, *node->outputs.items, constant);
        } else if (copies_constant(t, node)) {
            scope_bind(t, *node->outputs.items, scope_find(t, *node->inputs.items));
        } else {
            call_row(t, functions_row(t, node, t->frame->opset), node);
        }
    }
    t->attempt.subject = outer;
}
