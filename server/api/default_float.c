#include "server/api/default_float.h"

#include <string.h>

bool default_float_read(const json_t *object, bool *in_doubles, struct error *err) {
    const json_t *given = json_object_get(object, DEFAULT_FLOAT_KEY);
    const char *name = document_string(given);
    if (!given || json_is_null(given)) return true;
    if (!name || (strcmp(name, "float32") != 0 && strcmp(name, "float64") != 0))
        return error_set(err, ERR_ARGUMENT, DEFAULT_FLOAT_KEY " must be \"float32\" or \"float64\"");
    *in_doubles = !strcmp(name, "float64");
    return true;
}
