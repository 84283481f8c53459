#include "server/http/listen.h"

#include "proto/host.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct listener {
    int fd;
    pthread_t thread;
    void (*take)(void *, int);
    void *context;
};

bool endpoint_parse(struct endpoint *endpoint, const char *text, struct error *err) {
    const char *colon = strrchr(text, ':');
    bool bracketed = *text == '[';
    char host[256];
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    snprintf(host, sizeof host, "%.*s", colon ? (int)(colon - text) - 2 * bracketed : 0, text + bracketed);
    if (!colon || !colon[1] || strtoul(colon + 1, NULL, 10) > UINT16_MAX ||
        getaddrinfo(host, colon + 1, &hints, &found))
        return error_set(err, ERR_ARGUMENT, "--listen needs HOST:PORT, as in 127.0.0.1:8642, not '%s'", text);
    *endpoint = (struct endpoint){.length = found->ai_addrlen};
    memcpy(&endpoint->v6, found->ai_addr, found->ai_addrlen);
    snprintf(endpoint->text, sizeof endpoint->text, "%s", text);
    freeaddrinfo(found);
    return true;
}

bool endpoint_is_loopback(const struct endpoint *endpoint) {
    if (endpoint->any.sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&endpoint->v6.sin6_addr);
    return ntohl(endpoint->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int listen_on(struct endpoint *at, struct error *err) {
    char host[64], port[8];
    int fd = socket(at->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, &at->any, at->length) || listen(fd, SOMAXCONN) || getsockname(fd, &at->any, &at->length) ||
        getnameinfo(&at->any, at->length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV)) {
        error_format(err, ERR_UNAVAILABLE, "cannot listen on %s: %s", at->text, strerror(errno));
        if (fd >= 0) close(fd);
        return -1;
    }
    snprintf(at->text, sizeof at->text, at->any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return fd;
}

static void *accept_connections(void *context) {
    const struct listener *listener = context;
    for (;;) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            listener->take(listener->context, fd);
        else if (errno == EINVAL) /* the socket was shut down */
            return NULL;
        else
            usleep(1000); /* out of descriptors, perhaps; clients wait in the backlog */
    }
}

struct listener *listener_start(struct endpoint *endpoint, void (*take)(void *, int), void *context,
                                struct error *err) {
    int fd = listen_on(endpoint, err);
    if (fd < 0) return NULL;
    struct listener *listener = host_alloc(sizeof *listener);
    if (listener) *listener = (struct listener){fd, .take = take, .context = context};
    if (listener && !pthread_create(&listener->thread, NULL, accept_connections, listener)) return listener;
    close(fd);
    free(listener);
    return (void)error_no_memory(err), NULL;
}

void listener_stop(struct listener *listener) {
    if (!listener) return;
    shutdown(listener->fd, SHUT_RDWR);
    pthread_join(listener->thread, NULL);
    close(listener->fd);
    free(listener);
}
