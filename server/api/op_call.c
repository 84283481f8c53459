/* An op call becomes a program of one call, whose inputs are named after the parameters. The text is made of
 * the op table's words alone, so all calls with the same keys share a program. */
#include "server/api/default_float.h"
#include "server/api/execution.h"
#include "server/api/handlers.h"

#include <string.h>

enum { MOST_JOINED = 10000 };

static size_t count_items(const struct document *document, json_t *value) {
    const struct span *list = document_span(document, value);
    if (json_is_array(value)) return json_array_size(value);
    if (!list || *list->text != '[') return 1;
    size_t count = 0;
    for (struct span item = {0}; count <= MOST_JOINED && span_next_item(list, &item);) count++;
    return count;
}

static bool add_items(struct execution *x, const char *parameter, json_t *value, size_t count) {
    const struct span *list = document_span(&x->body.document, value);
    struct span *items = request_array(x->req, count + 1, sizeof *items);
    char(*names)[24] = items ? request_array(x->req, count, sizeof *names) : NULL;
    text_put(&x->built_text, "[");
    for (size_t i = 0; names && i < count; i++) {
        snprintf(names[i], sizeof *names, "%.12s_%u", parameter, (unsigned)i);
        text_printf(&x->built_text, "%s,", names[i]);
        items[i + 1] = items[i];
        bool is_data = list && *list->text == '[' && span_next_item(list, &items[i + 1]);
        if (!(is_data ? call_add_data(x, names[i], &items[i + 1])
                      : call_add_input(x, names[i], json_is_array(value) ? json_array_get(value, i) : value)))
            return false;
    }
    text_put(&x->built_text, "]");
    return names;
}

static bool takes_word(const struct parameter *parameter, const json_t *value) {
    if (parameter->type == PARAMETER_NUMBER_OR_WORD)
        return document_string(value) && !strstr(document_string(value), "Infinity");
    return parameter->type == PARAMETER_DTYPE || parameter->type == PARAMETER_WORD;
}

static bool add_argument(struct execution *x, const struct parameter *parameter, json_t *value,
                         size_t items) {
    const char *name = parameter->name;
    text_put(&x->built_text, name);
    text_put(&x->built_text, "=");
    if (parameter->type == PARAMETER_TENSORS && value) return add_items(x, name, value, items);
    text_put(&x->built_text, name);
    if (!value) return true; /* it came in the safetensors */
    if (takes_word(parameter, value)) {
        x->inputs[x->input_count++] = (struct input){name, {OPERAND_WORD, .word = document_string(value)}};
        return document_string(value) || error_set(&x->req->err, ERR_ARGUMENT, "%s must be a string", name);
    }
    if (parameter->type >= PARAMETER_INT && !json_is_integer(value))
        return error_set(&x->req->err, ERR_ARGUMENT, "%s must be %s", name,
                         parameter->type == PARAMETER_FLAG
                             ? "true or false, without quotes"
                             : "written as plain whole numbers, without quotes");
    return call_add_input(x, name, value);
}

static bool in_safetensors(const struct execution *x, const char *name) {
    for (size_t i = 0; i < x->body.tensors.count; i++)
        if (!strcmp(x->body.tensors.entries[i].name, name)) return true;
    return false;
}

static bool read_arguments(struct execution *x, const struct op *op) {
    const struct document *document = &x->body.document;
    const char *keys[op->parameter_count + 4];
    size_t items = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        keys[i] = op->parameters[i].name;
        if (op->parameters[i].type == PARAMETER_TENSORS)
            items = count_items(document, json_object_get(document->root, keys[i]));
    }
    keys[op->parameter_count] = "store";
    keys[op->parameter_count + 1] = "batch";
    keys[op->parameter_count + 2] = DEFAULT_FLOAT_KEY;
    keys[op->parameter_count + 3] = NULL;
    if (items > MOST_JOINED)
        return error_set(&x->req->err, ERR_TOO_LARGE, "the list is past the limit of %d tensors",
                         MOST_JOINED);
    if (!document_check_keys(document->root, keys, ERR_ARGUMENT, &x->req->err) ||
        !default_float_read(document->root, &x->source.in_doubles, &x->req->err) ||
        !call_expect_inputs(x, json_object_size(document->root) + items))
        return false;
    text_put(&x->built_text, op->row.name);
    text_put(&x->built_text, "(");
    for (int i = 0; i < op->parameter_count; i++) {
        json_t *value = json_object_get(document->root, keys[i]);
        if (json_is_null(value)) value = NULL;
        if (!value && !in_safetensors(x, keys[i])) continue;
        if (!add_argument(x, &op->parameters[i], value, items)) return false;
        text_put(&x->built_text, ",");
    }
    text_put(&x->built_text, ")");
    x->source = (struct program_source){x->built_text.data, x->built_text.length, .default_outputs = true,
                                        x->source.meter, .in_doubles = x->source.in_doubles};
    return !x->built_text.failed || error_no_memory(&x->req->err);
}

static bool read_store(struct execution *x, const struct op *op) {
    struct name_list names, *variables = &x->source.stores;
    if (!call_read_names(x->req, &x->body.document, json_object_get(x->body.document.root, "store"), "store",
                         &names))
        return false;
    if (!names.count) return true;
    if (names.count != op->output_count && !op->row.is_numbered)
        return error_set(&x->req->err, ERR_ARGUMENT,
                         "store needs a name for each of the %d outputs of %s, but has %d", op->output_count,
                         op->row.name, names.count);
    *variables = (struct name_list){request_array(x->req, (size_t)names.count, sizeof(char *)), names.count};
    char(*numbered)[24] = request_array(x->req, (size_t)names.count, sizeof *numbered);
    if (!variables->names || !numbered) return false;
    for (int i = 0; i < names.count; i++) {
        snprintf(numbered[i], sizeof *numbered, NUMBERED_PREFIX "%d", i);
        variables->names[i] = op->row.is_numbered ? numbered[i] : op->outputs[i];
    }
    x->store_names = names.names;
    return call_check_store_names(x);
}

static bool decode_op_call(struct request *req) {
    const struct op *op = catalogue_find_public(req->name, ERR_NOT_FOUND, &req->err);
    struct execution *x = op ? execution_create(req) : NULL;
    if (!x || !call_read_body(x, false) || !read_arguments(x, op) || !read_store(x, op) ||
        !call_read_batch_flag(x, &x->body.document))
        return true;
    x->is_op_call = true;
    return execution_start(req);
}

bool run_op(struct request *req) {
    return request_then(req, decode_op_call, request_body_weight(req) > QUICK_BYTES);
}
