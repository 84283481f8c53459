/* What a load test has seen, in a fixed amount of memory. */
#pragma once

#include "clients/c/library/failure.h"

/* Each doubling of the latency has 2^FINE_BITS buckets, so a percentile is at most 0.4% too high. */
enum { FINE_BITS = 8, LATENCY_BITS = 52, LATENCY_BUCKETS = (LATENCY_BITS - FINE_BITS + 1) << FINE_BITS };
enum { MAX_CODES = 32 };

struct tally {
    uint64_t succeeded, failed, unfinished;
    uint64_t batch_sum, batch_count;
    uint64_t latencies[LATENCY_BUCKETS], timed;
    double latency_sum, latency_most;
    struct error_count {
        char code[MAX_CODE];
        uint64_t count;
    } errors[MAX_CODES]; /* when they are full, the last is "other" */
    size_t code_count;
};

void tally_add_latency(struct tally *tally, double seconds, uint64_t count);
void tally_add_error(struct tally *tally, const char *code, uint64_t count);
void tally_merge(struct tally *total, const struct tally *part);

/* The seconds that this share of the requests did not exceed. */
double tally_percentile(const struct tally *tally, double share);
