/* Requests on a bare socket, for tests that pause, hang up or keep several open. */
#pragma once

#include "tests/api/support/exchange.h"

#include <sys/socket.h>

#define WIRE_CHUNKED SIZE_MAX /* as a length; the test then frames the chunks itself */

int wire_connect(void); /* and sends nothing */

/* Connects to the client's daemon, and sends the head of a request whose body will have `length` bytes. */
int wire_open(const char *line, size_t length);
int wire_open_with(const char *line, size_t length, const char *header_lines);
void wire_send(int wire, const void *bytes, size_t length);

/* Sends a whole request, with a body quoted as an exchange's is. */
int wire_request(const char *line, const char *body);

/* A request without a body that leaves the connection open. It must get a 200 with a short JSON object. */
void wire_ask(int wire, const char *line);
int wire_keep_alive(const char *line); /* the same on a new connection */

/* Reads until what has come matches the pattern. */
void wire_await(int wire, const char *pattern);

bool wire_has_reply(int wire);

/* Whether the daemon has closed the connection, whatever is still unread. */
bool wire_was_cut(int wire);
size_t wire_count_cut(const int *wires, size_t count);

/* Both read the reply and close the socket. */
struct reply wire_finish(int wire);
void wire_expect(int wire, long status, const char *pattern);
