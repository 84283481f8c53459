#include "server/sessions/gate.h"

/* Exports seldom meet a write, so one pair serves all tensors. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void gate_set(struct tensor *tensor, enum gate gate) {
    pthread_mutex_lock(&lock);
    tensor->gate = gate;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
}

void gate_await_writing(const struct tensor *tensor) {
    if (!gate_is_writing(tensor)) return;
    pthread_mutex_lock(&lock);
    while (gate_is_writing(tensor)) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

struct tensor *gate_stand_by(struct tensor *tensor) {
    tensor->references += BYSTANDER;
    return tensor;
}

void gate_leave(struct tensor *tensor) {
    if (!tensor) return;
    tensor->references -= BYSTANDER - 1;
    tensor_release(tensor);
}

bool gate_is_clear(const struct tensor *tensor) {
    struct storage *storage = tensor->storage;
    int64_t holders = 0;
    pthread_mutex_lock(&storage->list_lock);
    for (const struct tensor *header = storage->headers; header; header = header->next)
        holders += header->references % BYSTANDER;
    pthread_mutex_unlock(&storage->list_lock);
    return holders == 2;
}

void gate_begin_export(struct tensor *tensor) {
    tensor->storage->exports++;
}

void gate_end_export(struct tensor *tensor) {
    tensor->storage->exports--;
}
