#include "tests/api/support/wire.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

int wire_connect(void) {
    uint16_t port = (uint16_t)strtol(strrchr(client_url(), ':') + 1, NULL, 10);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {PATIENCE_SECONDS};
    int wire = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(wire, 0);
    setsockopt(wire, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(wire, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    assert_return_code(connect(wire, (struct sockaddr *)&address, sizeof address), 0);
    return wire;
}

static void send_head(int wire, const char *line, const char *header_lines) {
    const char *key = client_key_header();
    char head[512];
    snprintf(head, sizeof head, "%s HTTP/1.1\r\nHost: localhost\r\n%s%s%s\r\n", line, key, *key ? "\r\n" : "",
             header_lines);
    wire_send(wire, head, strlen(head));
}

int wire_open_with(const char *line, size_t length, const char *header_lines) {
    int wire = wire_connect();
    char framing[48] = "Transfer-Encoding: chunked", all[256];
    if (length != WIRE_CHUNKED) snprintf(framing, sizeof framing, "Content-Length: %zu", length);
    snprintf(all, sizeof all, "Connection: close\r\n%s\r\n%s", framing, header_lines);
    send_head(wire, line, all);
    return wire;
}

int wire_open(const char *line, size_t length) {
    return wire_open_with(line, length, "");
}

void wire_send(int wire, const void *bytes, size_t length) {
    assert_int_equal(send(wire, bytes, length, MSG_NOSIGNAL), length);
}

int wire_request(const char *line, const char *body) {
    struct text text = {0};
    put_unquoted(&text, body);
    int wire = wire_open(line, text.length);
    wire_send(wire, text.data, text.length);
    text_clear(&text);
    return wire;
}

void wire_await(int wire, const char *pattern) {
    char reply[4 * KIB] = "";
    for (size_t length = 0; !pattern_matches(pattern, reply);) {
        ssize_t got = read(wire, reply + length, sizeof reply - 1 - length);
        EXPECT(reply, got > 0);
        length += (size_t)got;
    }
}

void wire_ask(int wire, const char *line) {
    send_head(wire, line, "");
    wire_await(wire, "HTTP/1.1 200 *}\n");
}

int wire_keep_alive(const char *line) {
    int wire = wire_connect();
    wire_ask(wire, line);
    return wire;
}

bool wire_was_cut(int wire) {
    return poll(&(struct pollfd){wire, POLLRDHUP}, 1, 0) > 0;
}

size_t wire_count_cut(const int *wires, size_t count) {
    size_t cut = 0;
    while (count--) cut += wire_was_cut(wires[count]);
    return cut;
}

bool wire_has_reply(int wire) {
    return poll(&(struct pollfd){wire, POLLIN}, 1, 0) > 0;
}

static void join_chunks(struct text *out, const char *chunks, const char *end) {
    text_put(out, "");
    for (char *data; chunks < end;) {
        size_t length = strtoul(chunks, &data, 16);
        data += strlen("\r\n");
        if (data + length > end) return;
        text_append(out, data, length);
        chunks = data + length + strlen("\r\n");
    }
}

struct reply wire_finish(int wire) {
    struct text all = {0};
    char block[16 * KIB];
    text_put(&all, "");
    for (ssize_t got; (got = read(wire, block, sizeof block)) > 0;) text_append(&all, block, (size_t)got);
    close(wire);
    const char *gap = strstr(all.data, "\r\n\r\n");
    size_t head_length = gap ? (size_t)(gap - all.data) + 4 : 0;
    struct reply reply = {gap ? strtol(all.data + strlen("HTTP/1.1"), NULL, 10) : 0};
    text_append(&reply.head, all.data, head_length);
    if (strstr(reply.head.data, "Transfer-Encoding: chunked"))
        join_chunks(&reply.body, all.data + head_length, all.data + all.length);
    else
        text_append(&reply.body, all.data + head_length, all.length - head_length);
    text_clear(&all);
    return reply;
}

void wire_expect(int wire, long status, const char *pattern) {
    struct reply reply = wire_finish(wire);
    bool ok = reply_is(&reply, &(struct exchange){"on the wire", "", NULL, status, pattern});
    reply_clear(&reply);
    assert_true(ok);
}
