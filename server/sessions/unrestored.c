#include "server/sessions/unrestored.h"

#include <stdio.h>
#include <string.h>

struct save {
    struct table_entry entry;
    atomic_bool superseded;
    char session[MAX_SESSION_NAME + 1];
    char warning[];
};

static struct save *save_of(struct table_entry *entry) {
    return entry ? CONTAINER_OF(entry, struct save, entry) : NULL;
}

static struct save *find(const struct unrestored *saves, const char *session) {
    return save_of(table_find(&saves->by_name, session, strlen(session)));
}

bool unrestored_add(struct unrestored *saves, const char *session, const char *reason) {
    size_t size = sizeof UNRESTORED_WARNING " ()" + strlen(reason);
    struct save *save = arena_array(&saves->arena, 1, sizeof *save + size);
    if (!save) return false;
    memcpy(save->session, session, strnlen(session, MAX_SESSION_NAME));
    snprintf(save->warning, size, UNRESTORED_WARNING " (%s)", reason);
    return table_add(&saves->by_name, &save->entry, save->session, strlen(save->session));
}

void unrestored_clear(struct unrestored *saves) {
    table_clear(&saves->by_name);
    arena_clear(&saves->arena);
}

const char *unrestored_warning(const struct unrestored *saves, const char *session) {
    const struct save *save = find(saves, session);
    return save && !save->superseded ? save->warning : NULL;
}

void unrestored_supersede(struct unrestored *saves, const char *session) {
    struct save *save = find(saves, session);
    if (save) save->superseded = true;
}

void unrestored_visit(const struct unrestored *saves, unrestored_visitor *visit, void *context) {
    TABLE_FOREACH (entry, &saves->by_name) {
        const struct save *save = save_of(entry);
        if (!save->superseded) visit(save->session, save->warning, context);
    }
}
