#include "server/api/assets.h"

#include "asset_list.h" /* generated: ASSET_ROOT, and ASSETS(X) with an id and a path for each */

#include <string.h>

#define AS_BYTES(id, path)              \
    extern const char id[], id##_end[]; \
    __asm__(".pushsection .rodata\n" #id ": .incbin \"" ASSET_ROOT "/" path "\"\n" #id "_end: .popsection");
ASSETS(AS_BYTES)

#define AS_ROW(id, path) {path, id, id##_end},
static const struct asset assets[] = {ASSETS(AS_ROW)};

const struct asset *asset_find(const char *path) {
    for (size_t i = 0; i < COUNT(assets); i++)
        if (!strcmp(assets[i].path, path)) return &assets[i];
    return NULL;
}
