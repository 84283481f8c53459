/* Parsing a model's stored program takes longer than all else that the host does for a run. So the parse is
 * cached by its text, and requests share it without changing it. */
#pragma once

#include "server/http/request.h"

struct stored_json {
    struct cached cached;
    struct document document;
    atomic_ulong program_ticket;
};

/* Retained, or NULL if finding it would take reading the text. */
struct stored_json *stored_json_recall(struct request *req, const struct stored_program *program);

/* Retained, or NULL with the request's error set. The request pays for a parse that it has to make. */
struct stored_json *stored_json_find(struct request *req, struct stored_program *program);
