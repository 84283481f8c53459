#include "proto/onnx/rows.h"

#include "proto/embedded.h"

#include <ctype.h>
#include <string.h>

extern const struct embedded onnx_ops;

static size_t word_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_') length++;
    return length;
}

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

static void read_signature(struct attempt *attempt, struct onnx_row *row, const char *at) {
    row->name = attempt_string(attempt, at, word_length(at));
    const char *suffix = strrchr(row->name, '_');
    bool is_old = suffix && isdigit((unsigned char)suffix[1]);
    row->op_length = is_old ? (size_t)(suffix - row->name) : strlen(row->name);
    row->last_opset = is_old ? strtol(suffix + 1, NULL, 10) : INT64_MAX;
    for (at += strlen(row->name); *at != ')';) {
        at += strspn(at, "(, \n");
        struct onnx_parameter parameter = {attempt_string(attempt, at, word_length(at))};
        at += word_length(at);
        if (*at == '=') {
            size_t length = *++at == '[' ? strcspn(at, "]") + 1 : strcspn(at, ",)");
            parameter.fallback = attempt_string(attempt, at, length);
            at += length;
        }
        VECTOR_PUSH(attempt, row->parameters, parameter);
    }
}

onnx_rows onnx_rows_read(struct attempt *attempt) {
    onnx_rows rows = {0};
    for (int file = 0; file < onnx_ops.count; file++)
        for (const char *line = onnx_ops.texts[file], *start = line; *line;) {
            const char *end = next_line(line);
            if (!strncmp(line, "def ", 4)) {
                struct onnx_row row = {0};
                while (*end == ' ') end = next_line(end);
                row.text = attempt_string(attempt, start, (size_t)(end - start));
                read_signature(attempt, &row, line + 4);
                VECTOR_PUSH(attempt, rows, row);
            }
            if (*line != '#') start = end;
            line = end;
        }
    return rows;
}

struct onnx_row *onnx_rows_find(const onnx_rows *rows, const char *op, int64_t opset) {
    struct onnx_row *best = NULL;
    size_t length = strlen(op);
    for (struct onnx_row *row = rows->items; row < rows->items + rows->count; row++)
        if (row->op_length == length && !strncmp(row->name, op, length) && row->last_opset >= opset &&
            (!best || row->last_opset < best->last_opset))
            best = row;
    return best;
}

void onnx_row_use(const onnx_rows *rows, struct onnx_row *row) {
    if (row->is_used) return;
    row->is_used = true;
    for (const char *at = row->text; *at; at += GREATER(word_length(at), 1)) {
        size_t length = word_length(at);
        for (int i = 0; length && at[length] == '(' && i < rows->count; i++)
            if (!strncmp(rows->items[i].name, at, length) && !rows->items[i].name[length])
                onnx_row_use(rows, &rows->items[i]);
    }
}

int onnx_row_parameter(const struct onnx_row *row, const char *name) {
    for (int i = 0; i < row->parameters.count; i++)
        if (!strcmp(row->parameters.items[i].name, name)) return i;
    return -1;
}

const char *onnx_row_note(struct attempt *attempt, const struct onnx_row *row, const char *subject) {
    size_t length = strlen(subject);
    for (const char *line = row->text; *line == '#'; line = next_line(line))
        if (!strncmp(line + 2, subject, length) && line[2 + length] == ':')
            return attempt_string(attempt, line + length + 4, strcspn(line + length + 4, "\n"));
    return NULL;
}
