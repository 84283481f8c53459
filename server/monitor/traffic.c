#include "server/monitor/traffic.h"

#define AS_STATUS(id, name, status, title) status,
const unsigned traffic_statuses[] = {200, 201, 202, 204, STATUS_HUNG_UP, ERROR_CODES(AS_STATUS)};

static size_t place_of(unsigned status) {
    for (size_t nth = 0; nth < TRAFFIC_STATUSES; nth++)
        if (traffic_statuses[nth] == status) return nth;
    return place_of(error_table[ERR_INTERNAL].status);
}

void traffic_record(struct traffic *traffic, size_t route, unsigned status, double seconds) {
    static atomic_uint threads;
    static _Thread_local unsigned own_number;
    if (!own_number) own_number = ++threads;
    histogram_observe(&traffic->microseconds[own_number % TRAFFIC_SHARDS][route][place_of(status)],
                      FIRST_MICROSECONDS, (unsigned long)(seconds * 1e6));
}

void traffic_read(const struct traffic *traffic, size_t route, size_t nth_status, struct histogram *total) {
    for (int shard = 0; shard < TRAFFIC_SHARDS; shard++)
        histogram_add(total, &traffic->microseconds[shard][route][nth_status]);
}
