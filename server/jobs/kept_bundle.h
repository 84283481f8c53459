/* A bundle that outlasts the request which made it. It never changes. Threads: any. */
#pragma once

#include "server/api/shown.h"

struct kept_bundle {
    atomic_int references;
    struct account *tenant; /* whose records it counts among */
    size_t bytes;
    struct bundle bundle;
    struct shown_tensor items[];
};

/* Both copy the bundle, or return NULL with the request's error set. The first blocks if it must read the
 * device. The second blocks, and takes kept_bundle_device_bytes of what the request has reserved. */
struct kept_bundle *kept_bundle_on_host(struct request *req, const struct bundle *bundle);
struct kept_bundle *kept_bundle_on_device(struct request *req, const struct bundle *bundle);
size_t kept_bundle_device_bytes(const struct bundle *bundle);

void kept_bundle_release(struct kept_bundle *kept);
