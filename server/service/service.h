/* Everything that serves requests, short of the sockets. */
#pragma once

#include "kernels/engine.h"
#include "server/base/config.h"
#include "server/base/lookout.h"
#include "server/monitor/traffic.h"
#include "server/scheduler/scheduler.h"
#include "server/state/store.h"
#include "server/tenants/host_share.h"
#include "server/tenants/keys.h"
#include "server/tenants/seats.h"

struct service {
    struct config config;
    struct backend *backend;
    struct engine engine;
    struct cache stored_json, links;
    struct account *memory;
    struct tenants tenants;
    struct tenant *default_tenant; /* NULL with keys */
    struct keyring keys;
    struct seats seats;
    struct store *store; /* NULL without a state folder */
    struct scheduler *scheduler;
    struct workers *workers;
    struct lookout *lookout;
    struct warm_up *warm_up; /* or NULL */
    char instance[RANDOM_NAME_SIZE];
    atomic_ulong requests_numbered;
    atomic_int detached; /* requests that go on without a connection */
    atomic_bool restoring, draining;
    atomic_bool closing; /* the drain's time is up, so no more work starts */
    bool local_hosts_only;
    struct traffic traffic;
};

/* Opens the device that the configuration names. With "auto", `why_cpu` is set if the GPU failed. */
struct backend *service_open_device(const struct config *config, struct error *why_cpu, struct error *err);

/* Takes the back end, whatever the result. */
struct service *service_create(const struct config *config, struct backend *backend, struct error *err);

/* False, with the reason, while it starts or stops and once the device is lost. */
bool service_is_ready(const struct service *service, struct error *err);

/* No request may be left. */
void service_destroy(struct service *service);
