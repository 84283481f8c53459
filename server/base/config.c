#include "server/base/config.h"

#include "kernels/backend.h"
#include "proto/machine.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>
#include <strings.h>

enum flag_type { FLAG_TEXT, FLAG_SIZE, FLAG_SECONDS, FLAG_COUNT, FLAG_SWITCH };

#define FLAG(name, member, type, ...) \
    { name, offsetof(struct config, member), FLAG_##type, __VA_ARGS__ }
static const struct flag {
    const char *name;
    size_t offset;
    enum flag_type type;
    const char *argument, *fallback, *help;
    int most;
} flags[] = {
    FLAG("listen", listen, TEXT, "HOST:PORT", "127.0.0.1:8642",
         "Port 0 picks a free one; beyond loopback, see --keys-file"),
    FLAG("device", device, TEXT, "auto|cpu|cuda:N", "auto", "auto falls back to the CPU and says why"),
    FLAG("memory-limit", memory_limit, SIZE, "SIZE", NULL,
         "Stored tensors and working memory (90% of what is free)"),
    FLAG("tenant-memory-limit", tenant_memory_limit, SIZE, "SIZE", NULL,
         "The same for one tenant (the memory limit)"),
    FLAG("host-memory-limit", host_memory_limit, SIZE, "SIZE", NULL,
         "Bodies, queued inputs and replies (a quarter of RAM)"),
    FLAG("session-ttl", session_ttl, SECONDS, "SECONDS", "3600",
         "Idle time after which a session with a random name goes"),
    FLAG("request-timeout", request_timeout, SECONDS, "SECONDS", "120",
         "From a request's last byte to its result"),
    FLAG("job-timeout", job_timeout, SECONDS, "SECONDS", "86400", "The same for a job"),
    FLAG("drain-timeout", drain_timeout, SECONDS, "SECONDS", "25",
         "How long running requests and jobs get after SIGTERM"),
    FLAG("http-threads", http_threads, COUNT, "N", NULL,
         "Threads that serve connections (half the cores, up to 16)", 256),
    FLAG("worker-threads", worker_threads, COUNT, "N", NULL,
         "Threads that plan, compile and parse (the cores, 4 to 32)", 256),
    FLAG("cpu-threads", cpu_threads, COUNT, "N", NULL, "Threads of the CPU back end (the cores)", 1024),
    FLAG("streams", streams, COUNT, "N", "4",
         "Batches on the device at once; one stream is kept for short work", MAX_STREAMS),
    FLAG("max-batch", max_batch, COUNT, "N", "1024", "Most requests that run as one", 65536),
    FLAG("max-queue", max_queue, COUNT, "N", "4096", "Most of a tenant's requests that wait for the device",
         1 << 20),
    FLAG("max-queue-wait", max_queue_wait, SECONDS, "SECONDS", "2",
         "Expected wait in a queue past which a request gets 503; 0 for any"),
    FLAG("max-sessions", max_sessions, COUNT, "N", "10000", "Most sessions of a tenant", 1 << 24),
    FLAG("max-connections", max_connections, COUNT, "N", "16384",
         "Most open connections, which tenants share evenly when full", 1 << 20),
    FLAG("kernel-cache", kernel_cache, TEXT, "DIR", NULL,
         "Folder for compiled kernels, or '' for none (~/.cache/tensord)"),
    FLAG("state-dir", state_dir, TEXT, "DIR", NULL, "Folder that sessions are saved to and restored from"),
    FLAG("keys-file", keys_file, TEXT, "FILE", NULL, "Lines of tenant:key, read again on SIGHUP"),
    FLAG("no-auth", no_auth, SWITCH, "", NULL, "Listen beyond loopback without keys"),
    FLAG("local-hosts-only", local_hosts_only, SWITCH, "", NULL,
         "Without keys, refuse a Host that is not local even beyond loopback"),
    FLAG("tls-cert", tls_cert, TEXT, "FILE", NULL, "Serve HTTPS with this PEM certificate chain"),
    FLAG("tls-key", tls_key, TEXT, "FILE", NULL, "Its PEM private key"),
    FLAG("cors-origin", cors_origin, TEXT, "ORIGINS", NULL,
         "Web origins that may call, with commas between, or *"),
    FLAG("log-format", log_format, TEXT, "text|json", "text", "Of the log on stderr"),
    FLAG("log-requests", log_requests, SWITCH, "", NULL,
         "Log every request, not only those that fail by our fault"),
    FLAG("help", help, SWITCH, "", NULL, "Print this text"),
    FLAG("version", version, SWITCH, "", NULL, "Print the version"),
};

static double unit_of(const char *suffix) {
    static const char *const units[] = {"", "KiB", "MiB", "GiB", "TiB"};
    for (size_t i = 0; i < COUNT(units); i++)
        if (!strcmp(suffix + (*suffix == ' '), units[i])) return (double)((size_t)1 << 10 * i);
    return -1;
}

static bool set_flag(struct config *config, const struct flag *flag, const char *text, struct error *err) {
    void *member = (char *)config + flag->offset;
    char *end = NULL;
    double number = text && isdigit((unsigned char)*text) ? strtod(text, &end) : -1;
    switch (flag->type) {
    case FLAG_SWITCH: /* only the environment gives one a value */
        *(bool *)member = !text || !strcmp(text, "1") || !strcasecmp(text, "true");
        return *(bool *)member || !strcmp(text, "0") || !strcasecmp(text, "false") ||
               error_set(err, ERR_ARGUMENT, "--%s needs 1, 0, true or false, not '%s'", flag->name, text);
    case FLAG_TEXT: *(const char **)member = text; return true;
    case FLAG_SIZE:
        number *= end ? unit_of(end) : 1;
        if (number < 1 || number > 0x1p60)
            return error_set(err, ERR_ARGUMENT, "--%s needs bytes, KiB, MiB or GiB, as in 8GiB, not '%s'",
                             flag->name, text);
        *(size_t *)member = (size_t)number;
        return true;
    case FLAG_SECONDS:
        if (!end || *end || number > 1e9)
            return error_set(err, ERR_ARGUMENT, "--%s needs a number of seconds, not '%s'", flag->name, text);
        *(double *)member = number;
        return true;
    default:
        if (!end || *end || number < 1 || number > flag->most || number != (int)number)
            return error_set(err, ERR_ARGUMENT, "--%s needs a whole number from 1 to %d, not '%s'",
                             flag->name, flag->most, text);
        *(int *)member = (int)number;
        return true;
    }
}

/* For a flag that the command line omits. An empty variable counts as none, unless '' means something. */
static bool set_from_environment(struct config *config, const struct flag *flag, struct error *err) {
    char name[64];
    snprintf(name, sizeof name, "TENSORD_%s", flag->name);
    for (char *c = name; *c; c++) *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const void *member = (char *)config + flag->offset;
    const char *value = member == &config->help || member == &config->version ? NULL : getenv(name);
    if (!value || (!*value && member != &config->kernel_cache))
        return !flag->fallback || set_flag(config, flag, flag->fallback, err);
    return set_flag(config, flag, value, err) || (error_prefix(err, name), false);
}

static bool check_together(const struct config *config, struct error *err) {
    if (config->keys_file && config->no_auth)
        return error_set(err, ERR_ARGUMENT, "--keys-file and --no-auth contradict each other");
    if (!config->tls_cert != !config->tls_key)
        return error_set(err, ERR_ARGUMENT, "--tls-cert and --tls-key go together");
    return !strcmp(config->log_format, "text") || !strcmp(config->log_format, "json") ||
           error_set(err, ERR_ARGUMENT, "--log-format must be text or json, not '%s'", config->log_format);
}

static void fit_to_machine(struct config *config) {
    static char cache_folder[4096];
    int cores = machine_cores();
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!config->http_threads) config->http_threads = LESSER(GREATER(cores / 2, 1), 16);
    if (!config->worker_threads) config->worker_threads = LESSER(GREATER(cores, 4), 32);
    if (!config->cpu_threads) config->cpu_threads = cores;
    if (!config->host_memory_limit) config->host_memory_limit = machine_memory() / 4;
    if (!config->kernel_cache && (caches || home)) {
        snprintf(cache_folder, sizeof cache_folder, caches ? "%s/tensord" : "%s/.cache/tensord",
                 caches ? caches : home);
        config->kernel_cache = cache_folder;
    }
    if (config->kernel_cache && !*config->kernel_cache) config->kernel_cache = NULL;
}

bool config_read(struct config *config, int argc, char **argv, struct error *err) {
    *config = (struct config){0};
    struct option options[COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < COUNT(flags); i++)
        options[i] = (struct option){flags[i].name, flags[i].type != FLAG_SWITCH};
    bool given[COUNT(flags)] = {0};
    opterr = optind = 0;
    for (int index, found; (found = getopt_long(argc, argv, ":", options, &index)) != -1;) {
        if (found)
            return error_set(err, ERR_ARGUMENT, "'%s' %s", argv[optind - 1],
                             found == ':' ? "needs a value" : "is not a flag; try --help");
        if (!set_flag(config, &flags[index], optarg, err)) return false;
        given[index] = true;
    }
    for (size_t i = 0; i < COUNT(flags); i++)
        if (!given[i] && !set_from_environment(config, &flags[i], err)) return false;
    if (!check_together(config, err)) return false;
    fit_to_machine(config);
    return optind == argc || error_set(err, ERR_ARGUMENT, "'%s' is not a flag; try --help", argv[optind]);
}

void config_print_usage(FILE *out) {
    fputs("Usage: tensord [flags]\nKeeps tensors on a GPU and runs ops and programs on them over HTTP.\n"
          "Each flag is also an environment variable: --max-batch is TENSORD_MAX_BATCH.\n\n",
          out);
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
        fprintf(out, "  --%s %-*s %s", flag->name, 25 - (int)strlen(flag->name), flag->argument, flag->help);
        if (flag->fallback) fprintf(out, " (%s)", flag->fallback);
        fputc('\n', out);
    }
}
