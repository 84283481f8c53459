/* One thread of a load test: its connections on a libcurl multi handle, driven by epoll. */
#pragma once

#include "clients/c/library/exchange.h"
#include "clients/c/tensorctl/load/tally.h"

struct load {
    const tensord_client *client;
    const struct exchange *request; /* prepared, for its URL and headers */
    struct text body;
    int concurrency, threads;
    double rate; /* 0 for a closed loop */
    double duration, starts_at;
    int stop_descriptor; /* becomes readable on Ctrl-C */
};

struct worker;
struct worker *worker_create(const struct load *load, int index);
void worker_start(struct worker *worker);

/* Waits for its end, adds what it saw to the total, and destroys it. Returns when it ended. */
double worker_finish(struct worker *worker, struct tally *total);
