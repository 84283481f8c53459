#include "server/http/loop.h"

#include "proto/host.h"
#include "proto/machine.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <utlist.h>

/* A core that has gone idle takes 0.1 ms or more to wake, which a lone short request would notice. */
#define SPIN_SECONDS 3e-3
#define PATROL_SECONDS 0.5
enum { JUST_WAKE = -1, ASKED_TO_END = -2 };

struct http_loop {
    struct MHD_Daemon *daemon;
    pthread_t thread;
    int mail[2]; /* a pipe of ints: sockets, or one of the two messages */
    _Atomic(struct suspension *) resumed;
    atomic_bool asleep;
    atomic_int connections, resumers;
    int suspended;
    struct seats *seats;
    struct connection *patrolled;
    double next_patrol;
};

static _Thread_local struct http_loop *own_loop;

static bool post(struct http_loop *loop, int message) {
    return write(loop->mail[1], &message, sizeof message) == sizeof message;
}

void http_loop_take(struct http_loop *loop, int fd) {
    loop->connections++;
    if (post(loop, fd)) return;
    loop->connections--;
    close(fd);
}

int http_loop_connections(const struct http_loop *loop) {
    return loop->connections;
}

void http_loop_suspend(struct suspension *suspension, struct MHD_Connection *connection) {
    *suspension = (struct suspension){NULL, connection, own_loop};
    own_loop->suspended++;
    MHD_suspend_connection(connection);
}

void http_loop_resume(struct suspension *suspension) {
    struct http_loop *loop = suspension->loop;
    struct suspension *newest = loop->resumed;
    loop->resumers++; /* the request may end, and the loop be stopped, before this returns */
    do suspension->next = newest;
    while (!atomic_compare_exchange_weak(&loop->resumed, &newest, suspension));
    if (loop->asleep && atomic_exchange(&loop->asleep, false)) post(loop, JUST_WAKE);
    loop->resumers--;
}

static void resume_connections(struct http_loop *loop) {
    struct suspension *suspension, *next;
    LL_FOREACH_SAFE (atomic_exchange(&loop->resumed, NULL), suspension, next) {
        loop->suspended--;
        MHD_resume_connection(suspension->connection);
    }
}

static struct connection *add_connection(struct http_loop *loop, int fd) {
    struct connection *connection = host_zalloc(1, sizeof *connection);
    if (!connection) return shutdown(fd, SHUT_RDWR), NULL;
    seats_arrive(loop->seats, &connection->seat, fd);
    connection_enter(connection, AWAITING_REQUEST, clock_now());
    DL_APPEND(loop->patrolled, connection);
    return connection;
}

static void remove_connection(struct http_loop *loop, struct connection *connection) {
    if (!connection) return;
    DL_DELETE(loop->patrolled, connection);
    seats_leave(loop->seats, &connection->seat);
    free(connection);
}

/* The library closes the socket only after it has told us. */
static void note_connection(void *context, struct MHD_Connection *connection, void **slot,
                            enum MHD_ConnectionNotificationCode event) {
    struct http_loop *loop = context;
    bool started = event == MHD_CONNECTION_NOTIFY_STARTED;
    loop->connections += started ? 1 : -1;
    if (started)
        *slot = add_connection(
            loop, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        remove_connection(loop, *slot);
}

struct connection *http_loop_connection(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The first that the library tells us of a request. */
static void *note_request_line(void *context, const char *uri, struct MHD_Connection *connection) {
    struct connection *own = http_loop_connection(connection);
    (void)context, (void)uri;
    if (own) connection_enter(own, READING_HEADERS, clock_now());
    return NULL;
}

/* Returns the milliseconds until it is due again. */
static unsigned patrol_if_due(struct http_loop *loop) {
    struct connection *connection;
    double now = clock_now();
    if (now >= loop->next_patrol) {
        DL_FOREACH (loop->patrolled, connection) connection_patrol(connection, now);
        loop->next_patrol = now + PATROL_SECONDS;
    }
    return 1 + (unsigned)(1000 * (loop->patrolled ? loop->next_patrol - now : IDLE_SECONDS));
}

/* Returns false when asked to end. */
static bool read_mail(struct http_loop *loop) {
    int messages[64];
    ssize_t bytes = read(loop->mail[0], messages, sizeof messages);
    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(int); i++) {
        struct sockaddr_storage peer = {0};
        socklen_t length = sizeof peer;
        if (messages[i] == ASKED_TO_END) return false;
        if (messages[i] == JUST_WAKE) continue;
        if (getpeername(messages[i], (struct sockaddr *)&peer, &length))
            close(messages[i]);
        else
            MHD_add_connection(loop->daemon, messages[i], (struct sockaddr *)&peer,
                               length); /* closes it on failure */
        loop->connections--;
    }
    return true;
}

static void *serve_connections(void *context) {
    struct http_loop *loop = own_loop = context;
    struct pollfd watched[] = {
        {loop->mail[0], POLLIN},
        {MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN}};
    bool cores_to_spare = machine_has_cores_to_spin();
    do {
        bool answers = loop->resumed;
        resume_connections(loop);
        MHD_run(loop->daemon);
        MHD_UNSIGNED_LONG_LONG milliseconds = patrol_if_due(loop), wanted;
        if (MHD_get_timeout(loop->daemon, &wanted)) milliseconds = LESSER(milliseconds, wanted);
        double spin = loop->suspended == 1 ? SPIN_SECONDS : answers && !loop->suspended ? LINGER_SECONDS : 0;
        if (cores_to_spare && milliseconds && spin > 0 && loop->connections <= 2)
            for (double end = clock_now() + spin;
                 !loop->resumed && clock_now() < end && !poll(watched, COUNT(watched), 0);) {
            }
        loop->asleep = true;
        poll(watched, COUNT(watched), loop->resumed ? 0 : (int)milliseconds);
        loop->asleep = false;
    } while (!watched[0].revents || read_mail(loop));
    resume_connections(loop);
    return NULL;
}

static void destroy(struct http_loop *loop) {
    if (loop->daemon) MHD_stop_daemon(loop->daemon);
    close(loop->mail[0]);
    close(loop->mail[1]);
    free(loop);
}

struct http_loop *http_loop_start(struct seats *seats, MHD_AccessHandlerCallback handler, void *context,
                                  bool tls, const struct MHD_OptionItem *options) {
    struct http_loop *loop = host_zalloc(1, sizeof *loop);
    if (!loop || pipe2(loop->mail, O_CLOEXEC)) return free(loop), NULL;
    loop->seats = seats;
    loop->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0,
        NULL, NULL, handler, context, MHD_OPTION_NOTIFY_CONNECTION, note_connection, loop,
        MHD_OPTION_URI_LOG_CALLBACK, note_request_line, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return loop->daemon && !pthread_create(&loop->thread, NULL, serve_connections, loop)
               ? loop
               : (destroy(loop), NULL);
}

void http_loop_stop(struct http_loop *loop) {
    if (!loop) return;
    post(loop, ASKED_TO_END);
    pthread_join(loop->thread, NULL);
    while (loop->resumers) usleep(100);
    destroy(loop);
}
