/* How rows of a stored tensor change in place, though its readers take no lock. The writer holds the
 * session's turn. It closes the tensor's gate, so that new runs wait, and lets those that hold the tensor
 * end. Then it commits the tensor to the name that it has, writes the rows, and opens the gate. Threads: any.
 */
#pragma once

#include "server/sessions/tensor.h"

enum gate {
    GATE_OPEN,
    GATE_CLOSED,
    GATE_WRITING, /* from just before the commit; the thread that sets this waits for no other until it is
                     over */
};

void gate_set(struct tensor *tensor, enum gate gate);

/* Whoever has retained a tensor by its name and then finds this true may read it until they release it. */
static inline bool gate_is_open(const struct tensor *tensor) {
    return tensor->gate == GATE_OPEN;
}

/* Retains it for one who does not read it, and so is in no writer's way. */
struct tensor *gate_stand_by(struct tensor *tensor);
void gate_leave(struct tensor *tensor); /* may be NULL */

static inline bool gate_has_bystanders(const struct tensor *tensor) {
    return tensor->references >= BYSTANDER;
}

/* Whether only its name and the writer hold its storage. That is certain only under the session's lock. */
bool gate_is_clear(const struct tensor *tensor);

/* A download or a save does not wait at a closed gate, and is not waited for: the writer copies the tensor.
 * It marks a tensor that it has retained, and calls gate_await_writing before it reads. That blocks only if
 * gate_is_writing was true after the tensor was retained. */
void gate_begin_export(struct tensor *tensor);
void gate_end_export(struct tensor *tensor);
void gate_await_writing(const struct tensor *tensor);

static inline bool gate_is_writing(const struct tensor *tensor) {
    return tensor->gate == GATE_WRITING;
}

static inline bool gate_has_exports(const struct tensor *tensor) {
    return tensor->storage->exports;
}
