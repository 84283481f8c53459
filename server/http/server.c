#include "server/http/server.h"

#include "proto/machine.h"
#include "server/base/files.h"
#include "server/http/dispatch.h"
#include "server/http/listen.h"
#include "server/http/loop.h"
#include "server/monitor/log.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* libmicrohttpd clears this much after every request, so more of it slows small requests down. */
#define CONNECTION_MEMORY (32 * KIB)
enum { FILES_PER_HTTP_THREAD = 4, OTHER_FILES = 128 }; /* for saves, the kernel cache and the driver */

struct http_server {
    struct dispatcher dispatcher;
    struct listener *listener;
    char url[ENDPOINT_TEXT_SIZE + sizeof "https://"];
    struct text certificate, private_key;
    int loop_count;
    struct http_loop *loops[];
};

/* Decoding before the path is split would make %2F a separator, and %00 an end. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    return strlen(text);
}

/* Gives a new connection to the thread that has fewest. */
static void place_connection(void *context, int fd) {
    struct http_server *server = context;
    struct http_loop *least = server->loops[0];
    for (int i = 1; i < server->loop_count; i++)
        if (http_loop_connections(server->loops[i]) < http_loop_connections(least)) least = server->loops[i];
    http_loop_take(least, fd);
}

static void destroy(struct http_server *server) {
    listener_stop(server->listener);
    for (int i = 0; i < server->loop_count; i++) http_loop_stop(server->loops[i]);
    text_clear(&server->certificate);
    text_clear(&server->private_key);
    free(server);
}

static bool start_loops(struct http_server *server, struct error *err) {
    struct service *service = server->dispatcher.service;
    const struct config *config = &service->config;
    bool tls = config->tls_cert;
    if (tls && !(file_read_whole(config->tls_cert, &server->certificate, err) &&
                 file_read_whole(config->tls_key, &server->private_key, err)))
        return false;
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX}, /* the seats are the limit */
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)dispatch_completion, &server->dispatcher},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, server->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->private_key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END},
    };
    for (int i = 0; i < server->loop_count; i++) {
        server->loops[i] =
            http_loop_start(&service->seats, dispatch_request, &server->dispatcher, tls, options);
        if (server->loops[i]) continue;
        return tls ? error_set(err, ERR_ARGUMENT,
                               "%s and %s must be a PEM certificate and its unencrypted key",
                               config->tls_cert, config->tls_key)
                   : error_set(err, ERR_UNAVAILABLE, "an HTTP thread did not start");
    }
    return true;
}

static bool check_reach(struct service *service, bool on_loopback, struct error *err) {
    const struct config *config = &service->config;
    service->local_hosts_only = (on_loopback || config->local_hosts_only) && !config->keys_file;
    return on_loopback || config->keys_file || config->no_auth ||
           error_set(
               err, ERR_ARGUMENT,
               "--listen %s is beyond loopback, where anyone could use the device; give --keys-file, or --no-auth if that is meant",
               config->listen);
}

/* With no descriptor left, a newcomer could not even be accepted in order to take its share. */
static void open_seats(struct service *service) {
    struct config *config = &service->config;
    int most = seats_within(files_allow_most() - FILES_PER_HTTP_THREAD * config->http_threads - OTHER_FILES);
    if (most < config->max_connections) {
        char number[16];
        snprintf(number, sizeof number, "%d", most);
        LOG(LOG_WARNING, "the limit on open files lowers --max-connections", {"to", number, true});
        config->max_connections = most;
    }
    seats_init(&service->seats, &service->tenants, config->max_connections);
}

struct http_server *http_server_start(struct service *service, struct error *err) {
    const struct config *config = &service->config;
    struct http_server *server =
        host_zalloc(1, sizeof *server + (size_t)config->http_threads * sizeof(struct http_loop *));
    struct endpoint endpoint;
    if (!server) return (void)error_no_memory(err), NULL;
    server->dispatcher.service = service;
    server->loop_count = config->http_threads;
    open_seats(service);
    if (endpoint_parse(&endpoint, config->listen, err) &&
        check_reach(service, endpoint_is_loopback(&endpoint), err) && start_loops(server, err))
        server->listener = listener_start(&endpoint, place_connection, server, err);
    if (!server->listener) return destroy(server), NULL;
    snprintf(server->url, sizeof server->url, "%s://%s", config->tls_cert ? "https" : "http", endpoint.text);
    return server;
}

const char *http_server_url(const struct http_server *server) {
    return server->url;
}

static bool is_busy(const struct dispatcher *dispatcher) {
    return dispatcher->open_requests || dispatcher->service->detached;
}

static void await_requests(const struct dispatcher *dispatcher, double seconds) {
    for (double end = clock_now() + seconds; is_busy(dispatcher) && clock_now() < end;) usleep(2000);
}

void http_server_stop(struct http_server *server) {
    struct dispatcher *dispatcher = &server->dispatcher;
    struct service *service = dispatcher->service;
    service->draining = true;
    await_requests(dispatcher, service->config.drain_timeout);
    service->closing = true;
    scheduler_refuse(service->scheduler);
    while (dispatcher->handling || service->detached) usleep(2000);
    await_requests(dispatcher, 0.2); /* for those last refusals to be sent */
    destroy(server);
}
