#include "kernels/cuda/loader.h"

#include <dlfcn.h>
#include <string.h>

bool loader_fill(void *table, const char *file, const struct loader_symbol *symbols) {
    void *code = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (; code && symbols->name; symbols++) {
        void *function = dlsym(code, symbols->name);
        if (!function) return false;
        memcpy((char *)table + symbols->offset, &function, sizeof function);
    }
    return code;
}
