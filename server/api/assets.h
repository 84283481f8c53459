/* The files that the build puts in the executable. CMakeLists.txt chooses them. */
#pragma once

#include "proto/base.h"

struct asset {
    const char *path; /* from the project's root */
    const char *bytes, *end;
};

const struct asset *asset_find(const char *path);

static inline size_t asset_length(const struct asset *asset) {
    return (size_t)(asset->end - asset->bytes);
}
