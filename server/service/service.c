#include "server/service/service.h"

#include "kernels/ops/ops.h"
#include "proto/document.h"

#include <string.h>

struct backend *service_open_device(const struct config *config, struct error *why_cpu, struct error *err) {
    struct backend_options options = {config->streams, config->cpu_threads, 0, config->kernel_cache};
    const char *device = config->device;
    why_cpu->code = ERR_NONE;
    if (!strcmp(device, "cpu")) return cpu_backend_open(&options, err);
    if (!strcmp(device, "auto")) {
        struct backend *gpu = cuda_backend_load(&options, why_cpu);
        return gpu ? gpu : cpu_backend_open(&options, err);
    }
    size_t digits = strncmp(device, "cuda:", 5) ? 0 : strspn(device + 5, "0123456789");
    if (digits && digits < 4 && !device[5 + digits]) {
        options.device = (int)strtol(device + 5, NULL, 10);
        return cuda_backend_load(&options, err);
    }
    error_format(err, ERR_ARGUMENT, "--device must be auto, cpu or cuda:N, not '%s'", device);
    return NULL;
}

static bool start(struct service *service, struct error *err) {
    struct config *config = &service->config;
    if (!config->memory_limit) config->memory_limit = service->backend->free_memory / 10 * 9;
    if (!config->tenant_memory_limit) config->tenant_memory_limit = config->memory_limit;
    document_setup();
    random_name(service->instance);
    if (!ops_load(err)) return false;
    if (!(service->memory = account_create_root(service->backend, config->memory_limit)) ||
        !(service->workers = workers_create(config->worker_threads)) ||
        !(service->lookout = lookout_create()))
        return error_no_memory(err);
    service->tenants.memory = service->memory;
    service->tenants.config = config;
    if (config->keys_file ? !keyring_load(&service->keys, config->keys_file, &service->tenants, err)
                          : !(service->default_tenant = tenants_open(&service->tenants, DEFAULT_TENANT)) &&
                                !error_no_memory(err))
        return false;
    if (config->state_dir && !(service->store = store_open(config->state_dir, err))) return false;
    service->scheduler = scheduler_create(
        service->backend,
        (struct scheduler_limits){config->max_batch, config->max_queue, config->max_queue_wait,
                                  config->keys_file != NULL, config->memory_limit},
        err);
    return service->scheduler;
}

struct service *service_create(const struct config *config, struct backend *backend, struct error *err) {
    struct service *service = host_zalloc(1, sizeof *service);
    if (!service) {
        backend->vtable->destroy(backend);
        return (void)error_no_memory(err), NULL;
    }
    service->config = *config;
    service->backend = backend;
    keyring_init(&service->keys);
    engine_init(&service->engine, backend, LESSER(MAX_CACHE_BYTES, config->host_memory_limit));
    cache_init(&service->links, service->engine.programs.limit / 4);
    cache_init(&service->stored_json, service->engine.programs.limit / 4);
    return start(service, err) ? service : (service_destroy(service), NULL);
}

bool service_is_ready(const struct service *service, struct error *err) {
    const struct error *loss = scheduler_lost(service->scheduler);
    if (loss) return error_set(err, ERR_UNAVAILABLE, "%s", loss->message);
    if (service->restoring) return error_set(err, ERR_UNAVAILABLE, "the daemon is restoring its sessions");
    return !service->draining || error_set(err, ERR_UNAVAILABLE, "the daemon is stopping");
}

void service_destroy(struct service *service) {
    if (!service) return;
    workers_destroy(service->workers);
    lookout_destroy(service->lookout);
    scheduler_stop(service->scheduler);
    store_close(service->store);
    keyring_clear(&service->keys);
    tenants_clear(&service->tenants);
    account_release(service->memory);
    cache_clear(&service->links);
    cache_clear(&service->stored_json);
    engine_clear(&service->engine);
    service->backend->vtable->destroy(service->backend); /* its threads may still be waking the scheduler */
    scheduler_destroy(service->scheduler);
    free(service);
}
