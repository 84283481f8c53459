/* What operators learn of each request: its id, its line in the log, and its count in the metrics. */
#include "server/http/router.h"

#include "proto/charconv.h"
#include "proto/machine.h"
#include "server/monitor/log.h"

#include <string.h>

enum { INSTANCE_DIGITS = 8 };

void journal_open(struct request *req, const char *method, const char *path) {
    const char *given = request_header(req, "X-Request-Id");
    unsigned long number = ++req->service->requests_numbered;
    req->method = method;
    req->path = path;
    if (given && strlen(given) < sizeof req->id && name_check_tensor(given, &(struct error){0})) {
        memcpy(req->id, given, strlen(given));
    } else {
        memcpy(req->id, req->service->instance, INSTANCE_DIGITS);
        req->id[INSTANCE_DIGITS] = '-';
        print_uint64(req->id + INSTANCE_DIGITS + 1, number);
    }
}

static bool is_our_fault(const struct error *err) {
    return err->code == ERR_INTERNAL || err->code == ERR_STORAGE;
}

void journal_close(const struct request *req, bool answered) {
    unsigned status =
        answered || req->answered_early || req->err.code == ERR_INTERNAL ? req->status : STATUS_HUNG_UP;
    double seconds = clock_now() - req->arrived_at;
    size_t route =
        req->route && req->route != &preflight_route ? (size_t)(req->route - routes) : router_route_count();
    traffic_record(&req->service->traffic, route, status, seconds);
    bool our_fault = is_our_fault(&req->err);
    if (!our_fault && !req->service->config.log_requests) return;
    char status_text[16], milliseconds[32];
    snprintf(status_text, sizeof status_text, "%u", status);
    snprintf(milliseconds, sizeof milliseconds, "%.3f", seconds * 1e3);
    LOG(our_fault ? LOG_ERROR : LOG_INFO, "request", {"id", req->id},
        {"tenant", req->tenant ? req->tenant->name : NULL}, {"method", req->method}, {"path", req->path},
        {"status", status_text, true}, {"ms", milliseconds, true},
        {"code", req->err.code ? error_table[req->err.code].name : NULL},
        {"detail", req->err.code ? req->err.message : NULL});
}

void journal_close_job(const struct request *run, const char *session, const char *name,
                       const struct error *err) {
    struct service *service = run->service;
    ++*(err->code ? &service->traffic.jobs_failed : &service->traffic.jobs_done);
    if (!is_our_fault(err) && !service->config.log_requests) return;
    char milliseconds[32];
    snprintf(milliseconds, sizeof milliseconds, "%.3f", (clock_now() - run->arrived_at) * 1e3);
    LOG(is_our_fault(err) ? LOG_ERROR : LOG_INFO, "job", {"id", run->id}, {"tenant", run->tenant->name},
        {"session", session}, {"name", name}, {"state", err->code ? "failed" : "done"},
        {"ms", milliseconds, true}, {"code", err->code ? error_table[err->code].name : NULL},
        {"detail", err->code ? err->message : NULL});
}
