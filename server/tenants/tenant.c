#include "server/tenants/tenant.h"

#include <string.h>

#define LEAST_RECORD_LIMIT (64 * MIB) /* a session that is full of tensors always fits */

/* What sessions keep on the host lasts, so it has a limit of its own, as large as that of requests. */
static void divide_records(const struct tenants *tenants) {
    const struct config *config = tenants->config;
    size_t each = config->host_memory_limit / (config->keys_file ? tenants->count : 1);
    for (struct tenant *tenant = tenants->first; tenant; tenant = tenant->next)
        tenant->sessions.account->record_limit = GREATER(each, LEAST_RECORD_LIMIT);
}

struct tenant *tenants_open(struct tenants *tenants, const char *name) {
    struct tenant *tenant = tenants->first;
    while (tenant && strcmp(tenant->name, name) != 0) tenant = tenant->next;
    if (tenant) return tenant;
    tenant = host_zalloc(1, sizeof *tenant);
    if (!tenant || !registry_init(&tenant->sessions, tenants->memory, tenants->config->tenant_memory_limit,
                                  (size_t)tenants->config->max_sessions))
        return free(tenant), NULL;
    /* Without keys or a limit of its own, the tenant is nothing that a client has heard of. */
    if (!tenants->config->keys_file && tenant->sessions.account->limit == tenants->memory->limit)
        tenant->sessions.account->owner = tenants->memory->owner;
    memcpy(tenant->name, name, strnlen(name, MAX_LABEL));
    tenant->next = tenants->first;
    tenants->first = tenant;
    tenants->count++;
    divide_records(tenants);
    return tenant;
}

void tenants_clear(struct tenants *tenants) {
    for (struct tenant *tenant = atomic_exchange(&tenants->first, NULL), *next; tenant; tenant = next) {
        next = tenant->next;
        registry_clear(&tenant->sessions);
        free(tenant);
    }
}
