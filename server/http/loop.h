/* An HTTP thread: a libmicrohttpd daemon of its own, which we poll and hand connections to.
 *
 * The library's own thread pool would not do. It spreads connections unevenly, and when epoll gives it
 * exactly 128 events it waits for more before serving those, which stalls a burst until the connections time
 * out. */
#pragma once

#include "server/http/connection.h"

#include <microhttpd.h>

struct http_loop;

/* A suspended connection on its way back to its thread. */
struct suspension {
    struct suspension *next;
    struct MHD_Connection *connection;
    struct http_loop *loop;
};

/* The options end with MHD_OPTION_END. NULL on failure. */
struct http_loop *http_loop_start(struct seats *seats, MHD_AccessHandlerCallback handler, void *context,
                                  bool tls, const struct MHD_OptionItem *options);

/* Each connection that was suspended must have been resumed, and none may become so. */
void http_loop_stop(struct http_loop *loop);

/* Takes a connected socket. Threads: any. */
void http_loop_take(struct http_loop *loop, int fd);
int http_loop_connections(const struct http_loop *loop);

/* Our record of the library's connection. NULL if there was no memory for one, and it is being closed. */
struct connection *http_loop_connection(struct MHD_Connection *connection);

/* The connection's handler suspends it. Any thread may resume it, and must not touch it afterwards. */
void http_loop_suspend(struct suspension *suspension, struct MHD_Connection *connection);
void http_loop_resume(struct suspension *suspension);
