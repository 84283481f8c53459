/* A client's connection, and how long it may take over each part of a request. A request only notes the
 * phase that it enters; its HTTP thread patrols now and then, and ends what is overdue. Threads: that one. */
#pragma once

#include "server/tenants/seats.h"

#define SLOWEST_BYTES_PER_SECOND (16.0 * KIB)
enum { IDLE_SECONDS = 120 };

enum connection_phase { AWAITING_REQUEST, READING_HEADERS, READING_BODY, BEING_SERVED, SENDING_REPLY };

struct connection {
    struct connection *prev, *next; /* among its thread's */
    struct request *request;        /* the one in hand */
    struct seat seat;
    bool seated;
    enum connection_phase phase;
    double deadline;
    double spared_until;         /* however slow it is */
    uint64_t bytes_acknowledged; /* of all its replies, when last patrolled */
};

void connection_enter(struct connection *connection, enum connection_phase phase, double now);

/* Enters SENDING_REPLY, for a reader that may take its time until then. */
void connection_send_until(struct connection *connection, double until);

/* Bytes that have moved put the deadline off, by the time that they would take at the slowest rate. */
void connection_credit(struct connection *connection, size_t bytes);

/* Shuts the socket down if the client is overdue or has gone. */
void connection_patrol(struct connection *connection, double now);
