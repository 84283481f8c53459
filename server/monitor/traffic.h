/* How many requests each route has answered with each status, and how fast. Threads: any. */
#pragma once

#include "proto/error.h"
#include "server/monitor/histogram.h"

enum {
    MOST_ROUTES = 64, /* the last stands for requests that had none */
    TRAFFIC_STATUSES = 5 + ERR_COUNT - 1,
    TRAFFIC_SHARDS = 8, /* so that HTTP threads do not fight over one counter */
    FIRST_MICROSECONDS = 100,
    STATUS_HUNG_UP = 499, /* as nginx has it */
};

/* Of a status that several errors share, only the first place is used. */
extern const unsigned traffic_statuses[TRAFFIC_STATUSES];

struct traffic {
    struct histogram microseconds[TRAFFIC_SHARDS][MOST_ROUTES][TRAFFIC_STATUSES];
    atomic_ulong jobs_done, jobs_failed;
};

void traffic_record(struct traffic *traffic, size_t route, unsigned status, double seconds);

/* Adds up the shards. `nth_status` is a place in traffic_statuses. */
void traffic_read(const struct traffic *traffic, size_t route, size_t nth_status, struct histogram *total);
