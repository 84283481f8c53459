/* The daemon's flags. Each is also an environment variable: --max-batch is TENSORD_MAX_BATCH. */
#pragma once

#include "proto/error.h"

#include <stdio.h>

/* A 0 or NULL whose flag has no default is worked out from the machine. */
struct config {
    const char *listen, *device, *kernel_cache, *state_dir;
    const char *keys_file, *tls_cert, *tls_key, *cors_origin, *log_format;
    size_t memory_limit, tenant_memory_limit, host_memory_limit;
    double session_ttl, request_timeout, job_timeout, drain_timeout, max_queue_wait;
    int http_threads, worker_threads, cpu_threads, streams;
    int max_batch, max_queue, max_sessions, max_connections;
    bool no_auth, local_hosts_only, log_requests, help, version;
};

/* Keeps pointers into argv and the environment. */
bool config_read(struct config *config, int argc, char **argv, struct error *err);
void config_print_usage(FILE *out);
