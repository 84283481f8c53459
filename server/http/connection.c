#include "server/http/connection.h"

#include "proto/machine.h"

#include <linux/tcp.h>
#include <math.h>
#include <netinet/in.h>
#include <sys/socket.h>

#define GRACE_SECONDS 10.0
/* A reply pins its tensors, so a fast start does not buy its reader a longer stall than this. */
#define LONGEST_STALL_SECONDS 30.0

void connection_enter(struct connection *connection, enum connection_phase phase, double now) {
    static const double seconds_allowed[] = {
        [AWAITING_REQUEST] = IDLE_SECONDS, [READING_HEADERS] = GRACE_SECONDS, [READING_BODY] = GRACE_SECONDS,
        [BEING_SERVED] = INFINITY,         [SENDING_REPLY] = GRACE_SECONDS,
    };
    connection->phase = phase;
    connection->deadline = now + seconds_allowed[phase];
    connection->spared_until = 0;
    if (phase != READING_HEADERS) /* or trickling headers would keep a seat */
        atomic_store_explicit(&connection->seat.idle_since, phase == AWAITING_REQUEST ? now : INFINITY,
                              memory_order_relaxed);
}

void connection_send_until(struct connection *connection, double until) {
    if (connection->phase != SENDING_REPLY) connection_enter(connection, SENDING_REPLY, clock_now());
    connection->spared_until = until + GRACE_SECONDS;
}

void connection_credit(struct connection *connection, size_t bytes) {
    connection->deadline += (double)bytes / SLOWEST_BYTES_PER_SECOND;
}

/* What counts is what the client has taken, since our own socket's buffer holds minutes at the slowest rate.
 * A sandbox such as gVisor counts nothing, which leaves its readers to the idle timeout. */
static void credit_reader(struct connection *connection, double now) {
    struct tcp_info info = {0};
    getsockopt(connection->seat.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    connection_credit(connection, info.tcpi_bytes_acked - connection->bytes_acknowledged);
    connection->bytes_acknowledged = info.tcpi_bytes_acked;
    if (!info.tcpi_bytes_acked || connection->deadline > now + LONGEST_STALL_SECONDS)
        connection->deadline = now + LONGEST_STALL_SECONDS;
}

void connection_patrol(struct connection *connection, double now) {
    int fd = connection->seat.fd;
    if (connection->phase == SENDING_REPLY) credit_reader(connection, now);
    /* libmicrohttpd misses a hang-up that comes along with the last data, but it does see this. */
    if (connection->phase == READING_BODY && !recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT))
        shutdown(fd, SHUT_RD);
    if (now <= GREATER(connection->deadline, connection->spared_until)) return;
    if (connection->phase == SENDING_REPLY) /* or the system would go on offering what is unsent */
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(fd, SHUT_RDWR);
}
