/* /metrics, in Prometheus's text format. Every label is a word of ours, never a client's. */
#include "proto/machine.h"
#include "server/api/handlers.h"
#include "server/http/router.h"

#include <malloc.h>
#include <string.h>

static void introduce(struct text *out, const char *name, const char *type, const char *help) {
    text_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_requests(struct text *out, const struct traffic *traffic) {
    static const char total[] = "tensord_requests_total", duration[] = "tensord_request_duration_seconds";
    struct text durations = {0};
    introduce(out, total, "counter", "Requests that have ended. Status 499 is a client that hung up.");
    introduce(&durations, duration, "histogram", "From a request's headers to the end of its reply.");
    for (size_t route = 0, listed = router_route_count(); route <= listed; route++) {
        for (size_t nth = 0; nth < TRAFFIC_STATUSES; nth++) {
            struct histogram seen = {0};
            char labels[160];
            traffic_read(traffic, route, nth, &seen);
            if (!histogram_count(&seen)) continue;
            snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\",status=\"%u\"",
                     route < listed ? routes[route].method : "none",
                     route < listed ? routes[route].path : "none", traffic_statuses[nth]);
            text_printf(out, "%s{%s} %lu\n", total, labels, histogram_count(&seen));
            histogram_write(&durations, duration, labels, &seen, FIRST_MICROSECONDS, 1e-6);
        }
    }
    text_append(out, durations.data, durations.length);
    out->failed |= durations.failed;
    text_clear(&durations);
}

/* Counting walks every free block under the allocator's locks, so a scattered heap is counted less often. */
static size_t heap_bytes(void) {
    enum { REST_FACTOR = 50 };
    static _Atomic double due_at;
    static atomic_size_t bytes;
    double began_at = clock_now();
    if (began_at < due_at) return bytes;
    struct mallinfo2 heap = mallinfo2();
    bytes = heap.uordblks + heap.hblkhd;
    due_at = began_at + REST_FACTOR * (clock_now() - began_at);
    return bytes;
}

static void write_levels(struct text *out, struct service *service) {
    size_t sessions = 0, waiting_turns = 0, jobs = 0;
    for (struct tenant *tenant = service->tenants.first; tenant; tenant = tenant->next) {
        sessions += registry_count(&tenant->sessions);
        waiting_turns += (size_t)tenant->waiting_turns;
        jobs += (size_t)tenant->unfinished_jobs;
    }
    const struct backend *backend = service->backend;
    const struct {
        const char *name, *help;
        size_t value;
    } levels[] = {
        {"tensord_queue_depth", "Requests that wait for the device or are on it.",
         (size_t)scheduler_depth(service->scheduler)},
        {"tensord_waiting_stores", "Requests that wait for another to finish storing in their session.",
         waiting_turns},
        {"tensord_jobs", "Jobs that are queued or running.", jobs},
        {"tensord_jobs_done_total", "Jobs that have ended with a result.", service->traffic.jobs_done},
        {"tensord_jobs_failed_total", "Jobs that have failed or were stopped.", service->traffic.jobs_failed},
        {"tensord_connections", "Open connections.", (size_t)service->seats.open},
        {"tensord_connections_displaced_total", "Connections that were closed to make room for others.",
         service->seats.displaced},
        {"tensord_sessions", "Sessions of all tenants.", sessions},
        {"tensord_device_memory_used_bytes", "Stored tensors and working memory.", service->memory->used},
        {"tensord_device_memory_limit_bytes", "The limit on those.", service->memory->limit},
        {"tensord_host_memory_used_bytes", "Bodies, queued inputs and unsent replies.",
         host_share_total(&service->tenants)},
        {"tensord_host_memory_limit_bytes", "The limit on those.", service->config.host_memory_limit},
        {"tensord_heap_used_bytes", "All that the process has allocated and not freed.", heap_bytes()},
        {"tensord_program_cache_hits_total", "Programs that were found parsed.",
         service->engine.programs.hits},
        {"tensord_program_cache_misses_total", "Programs that were parsed.", service->engine.programs.misses},
        {"tensord_plan_cache_hits_total", "Plans that were found ready.", service->engine.plans.hits},
        {"tensord_plan_cache_misses_total", "Plans that were made.", service->engine.plans.misses},
        {"tensord_kernel_compiles_total", "Kernels that were compiled.", backend->kernels_compiled},
        {"tensord_kernel_disk_cache_hits_total", "Kernels that were read from the cache folder.",
         backend->kernels_from_disk},
        {"tensord_kernel_memory_cache_hits_total", "Kernels that a new plan found loaded.",
         backend->kernels_from_memory},
    };
    for (size_t i = 0; i < COUNT(levels); i++) {
        introduce(out, levels[i].name, strstr(levels[i].name, "_total") ? "counter" : "gauge",
                  levels[i].help);
        text_printf(out, "%s %zu\n", levels[i].name, levels[i].value);
    }
}

bool get_metrics(struct request *req) {
    struct text out = {0};
    struct histogram batches = {0};
    write_requests(&out, &req->service->traffic);
    histogram_add(&batches, scheduler_batch_sizes(req->service->scheduler));
    introduce(&out, "tensord_batch_size", "histogram", "Requests that ran as one.");
    histogram_write(&out, "tensord_batch_size", "", &batches, 1, 1);
    write_levels(&out, req->service);
    return reply_take_text(req, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &out);
}
