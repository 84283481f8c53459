#include "server/lifecycle.h"

#include "server/api/warm_up.h"
#include "server/http/server.h"
#include "server/monitor/log.h"

#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

static sem_t signalled;
static atomic_bool stop_asked, reload_asked;

/* A handler rather than a signal mask, because OpenBLAS starts threads before main. */
static void note_signal(int number) {
    *(number == SIGHUP ? &reload_asked : &stop_asked) = true;
    sem_post(&signalled);
}

void lifecycle_catch_signals(void) {
    struct sigaction note = {.sa_handler = note_signal, .sa_flags = SA_RESTART},
                     ignore = {.sa_handler = SIG_IGN};
    sem_init(&signalled, 0, 0);
    stop_asked = false;
    sigaction(SIGTERM, &note, NULL);
    sigaction(SIGINT, &note, NULL);
    sigaction(SIGHUP, &note, NULL);
    sigaction(SIGPIPE, &ignore, NULL);
    sigaction(SIGXFSZ, &ignore, NULL); /* a save past the limit on file size fails like any other */
}

static void reload_keys(struct service *service) {
    struct error err;
    const char *path = service->config.keys_file;
    if (keyring_load(&service->keys, path, &service->tenants, &err))
        LOG(LOG_INFO, "reloaded the keys", {"file", path});
    else
        LOG(LOG_ERROR, "cannot reload the keys; the earlier ones stay", {"detail", err.message});
}

/* Left alone, glibc raises both limits with each large block that is freed. Every thread's heap would then
 * keep a free end as large as its busiest moment made it, which malloc_trim does not reach. */
void lifecycle_bound_heaps(void) {
    mallopt(M_TRIM_THRESHOLD, 2 * MIB); /* with less, each image that is sent would fault its pages in anew */
    mallopt(M_MMAP_THRESHOLD, HOST_MAPPED_BYTES);
}

/* The allocator does not return the gaps within a heap by itself. */
static void return_free_memory(const struct service *service, unsigned long *requests_seen) {
    unsigned long requests = service->requests_numbered;
    if (requests != *requests_seen) malloc_trim(0);
    *requests_seen = requests;
}

static void tend_until_stopped(struct service *service) {
    unsigned long requests_seen = 0;
    while (!stop_asked && !scheduler_lost(service->scheduler)) {
        struct timespec next;
        timespec_get(&next, TIME_UTC);
        next.tv_sec++;
        sem_timedwait(&signalled, &next);
        scheduler_probe_device(service->scheduler);
        if (atomic_exchange(&reload_asked, false) && service->config.keys_file) reload_keys(service);
        for (struct tenant *tenant = service->tenants.first; tenant; tenant = tenant->next)
            store_expire_sessions(service->store, tenant);
        return_free_memory(service, &requests_seen);
    }
}

int lifecycle_refuse(const struct error *err) {
    fprintf(stderr, "tensord: %s\n", err->message);
    return err->code == ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

static int serve(struct service *service) {
    struct error err;
    service->restoring = service->store != NULL;
    struct http_server *server = http_server_start(service, &err);
    if (!server) return lifecycle_refuse(&err);
    if (service->store) store_restore(service->store, &service->tenants);
    service->restoring = false;
    warm_up_all(service);
    printf("tensord listening on %s\n", http_server_url(server));
    printf("device: %s (%s), memory limit %zu MiB\n", service->backend->kind, service->backend->name,
           service->config.memory_limit / MIB);
    fflush(stdout);

    tend_until_stopped(service);
    http_server_stop(server);
    const struct error *loss = scheduler_lost(service->scheduler);
    if (loss) LOG(LOG_ERROR, "the device is lost, so nothing is saved", {"detail", loss->message});
    return !loss && (!service->store || store_save_all(service->store, &service->tenants)) ? EXIT_SUCCESS
                                                                                           : EXIT_FAILURE;
}

int lifecycle_run(const struct config *config, struct backend *backend) {
    struct error err;
    struct service *service = service_create(config, backend, &err);
    int status = service && warm_up_start(service, &err) ? serve(service) : lifecycle_refuse(&err);
    if (service) warm_up_stop(service);
    service_destroy(service);
    return status;
}
