#include "tests/api/support/embedded.h"

#include "server/http/server.h"
#include "tests/api/support/exchange.h"

#include <signal.h>

static struct service *service;
static struct http_server *server;
static pthread_t drainer;
static bool draining;

struct service *embedded_start(struct backend *backend, char *flag) {
    struct config config;
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    EXPECT(err.message, config_read(&config, 3, (char *[]){"tensord", "--listen=127.0.0.1:0", flag}, &err));
    service = service_create(&config, backend, &err);
    server = service ? http_server_start(service, &err) : NULL;
    EXPECT(err.message, server);
    client_aim(http_server_url(server));
    return service;
}

static void *drain(void *unused) {
    http_server_stop(server);
    return unused;
}

void embedded_drain(void) {
    draining = !pthread_create(&drainer, NULL, drain, NULL);
    assert_true(draining);
}

void embedded_stop(void) {
    client_close();
    if (!draining) embedded_drain();
    pthread_join(drainer, NULL);
    draining = false;
    for (struct tenant *tenant = service->tenants.first; tenant; tenant = tenant->next) {
        registry_clear(&tenant->sessions); /* the tenant itself must outlive the workers */
        tenant->sessions.account = NULL;
    }
    size_t device_bytes = service->memory->used, host_bytes = host_share_total(&service->tenants);
    service_destroy(service);
    assert_int_equal(device_bytes, 0);
    assert_int_equal(host_bytes, 0);
}
