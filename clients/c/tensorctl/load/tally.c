#include "clients/c/tensorctl/load/tally.h"

#include <math.h>
#include <string.h>

static size_t bucket_of(double seconds) {
    uint64_t nanoseconds = (uint64_t)fmin(seconds * 1e9, (double)((UINT64_C(1) << LATENCY_BITS) - 1));
    int dropped_bits = GREATER(63 - __builtin_clzll(nanoseconds | 1) - FINE_BITS, 0);
    return ((size_t)dropped_bits << FINE_BITS) + (nanoseconds >> dropped_bits);
}

static double top_of(size_t bucket) {
    int dropped_bits = GREATER((int)(bucket >> FINE_BITS) - 1, 0);
    return ldexp((double)(bucket - ((size_t)dropped_bits << FINE_BITS) + 1), dropped_bits) * 1e-9;
}

void tally_add_latency(struct tally *tally, double seconds, uint64_t count) {
    seconds = fmax(seconds, 0);
    tally->latencies[bucket_of(seconds)] += count;
    tally->timed += count;
    tally->latency_sum += seconds * (double)count;
    tally->latency_most = fmax(tally->latency_most, seconds);
}

void tally_add_error(struct tally *tally, const char *code, uint64_t count) {
    size_t i = 0;
    while (i < LESSER(tally->code_count, MAX_CODES - 1) && strcmp(tally->errors[i].code, code) != 0) i++;
    if (i == tally->code_count)
        snprintf(tally->errors[tally->code_count++].code, MAX_CODE, "%s", i < MAX_CODES - 1 ? code : "other");
    tally->errors[i].count += count;
    tally->failed += count;
}

void tally_merge(struct tally *total, const struct tally *part) {
    total->succeeded += part->succeeded;
    total->unfinished += part->unfinished;
    total->batch_sum += part->batch_sum;
    total->batch_count += part->batch_count;
    total->timed += part->timed;
    total->latency_sum += part->latency_sum;
    total->latency_most = fmax(total->latency_most, part->latency_most);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) total->latencies[i] += part->latencies[i];
    for (size_t i = 0; i < part->code_count; i++)
        tally_add_error(total, part->errors[i].code, part->errors[i].count);
}

double tally_percentile(const struct tally *tally, double share) {
    uint64_t rank = (uint64_t)ceil(share * (double)tally->timed), seen = 0;
    size_t bucket = 0;
    while (bucket + 1 < LATENCY_BUCKETS && (seen += tally->latencies[bucket]) < rank) bucket++;
    return fmin(top_of(bucket), tally->latency_most);
}
