/* A tensor's name in the session is the model's, a dot, and its own as far as a tensor's name allows. */
#include "proto/names.h"
#include "proto/onnx/decoding.h"

#include <ctype.h>
#include <stdio.h>

enum { SUFFIX_ROOM = sizeof ":4294967295" - 1 };

struct candidate {
    char *name;
    int place; /* in the file */
};

static int by_name_then_place(const void *a, const void *b) {
    const struct candidate *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : first->place - second->place;
}

/* Only a suffix has a colon, so a name with one cannot meet a name without. */
static char *spell(struct attempt *attempt, const char *model_name, const char *own_name) {
    char name[MAX_TENSOR_NAME - SUFFIX_ROOM + 1];
    snprintf(name, sizeof name, "%s.%s", model_name, *own_name ? own_name : "constant");
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-./", *c)) *c = '_';
    return memcpy(attempt_array(attempt, strlen(name) + SUFFIX_ROOM + 1, 1), name, strlen(name) + 1);
}

void onnx_name_tensors(struct attempt *attempt, const struct onnx_model *model, const char *model_name) {
    int count = model->tensors.count;
    struct candidate *candidates = attempt_array(attempt, (size_t)count, sizeof *candidates);
    for (int i = 0; i < count; i++) {
        candidates[i] = (struct candidate){spell(attempt, model_name, model->tensors.items[i]->name), i};
        model->tensors.items[i]->stored_name = candidates[i].name;
    }
    qsort(candidates, (size_t)count, sizeof *candidates, by_name_then_place);
    for (int i = 1, first = 0; i < count; i++) {
        char *name = candidates[i].name;
        if (strcmp(name, candidates[first].name) != 0)
            first = i;
        else
            snprintf(name + strlen(name), SUFFIX_ROOM + 1, ":%u", (unsigned)(i - first + 1));
    }
}
