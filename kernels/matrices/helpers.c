#include "kernels/matrices/helpers.h"

#include "kernels/matrices/lapack.h"
#include "proto/host.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#define MOST_KEPT_BYTES (128 * MIB) /* of an idle helper's memory, which would be slow to touch afresh */
#define WATCHED_BYTES (64 * MIB)
enum { WATCH_MILLISECONDS = 20 };

struct helper {
    struct helper *next;
    pid_t process;
    int socket, file;
    char *memory;
    size_t bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct helper *idle;

struct file_name {
    char text[PATH_MAX + 64];
};

static struct file_name executable(void) {
    struct file_name path = {""};
    char *slash = readlink("/proc/self/exe", path.text, PATH_MAX) > 0 ? strrchr(path.text, '/') : NULL;
    if (slash) snprintf(slash, sizeof path.text - PATH_MAX, "/../lib/tensord/tensord-lapack");
    return path;
}

bool helpers_are_installed(struct error *err) {
    struct file_name path = executable();
    return !access(path.text, X_OK) ||
           error_set(err, ERR_UNSUPPORTED,
                     "this factorisation needs lib/tensord/tensord-lapack, which this installation lacks");
}

static void destroy(struct helper *helper) {
    if (helper->process > 0) kill(helper->process, SIGKILL), waitpid(helper->process, NULL, 0);
    if (helper->bytes) munmap(helper->memory, helper->bytes);
    if (helper->socket >= 0) close(helper->socket);
    if (helper->file >= 0) close(helper->file);
    free(helper);
}

/* It blocks all signals, so that it serves a daemon that drains. OpenBLAS's threads would otherwise spin for
 * long after each call, beside the daemon's. */
static bool spawn(struct helper *helper, int socket) {
    struct file_name path = executable();
    size_t variables = 0;
    while (environ[variables]) variables++;
    char *environment[variables + 2];
    environment[0] = "OPENBLAS_THREAD_TIMEOUT=20";
    memcpy(environment + 1, environ, (variables + 1) * sizeof *environ);

    int file = fcntl(helper->file, F_DUPFD_CLOEXEC, HELPER_MEMORY); /* out of the socket's way */
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    bool ok = !posix_spawn_file_actions_adddup2(&files, socket, HELPER_SOCKET) &&
              !posix_spawn_file_actions_adddup2(&files, file, HELPER_MEMORY) &&
              !posix_spawn_file_actions_addclosefrom_np(&files, HELPER_MEMORY + 1) &&
              !posix_spawnattr_setsigmask(&attributes, &all) &&
              !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) &&
              !posix_spawn(&helper->process, path.text, &files, &attributes, (char *[]){path.text, NULL},
                           environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (file >= 0) close(file);
    return ok;
}

static struct helper *create(void) {
    struct helper *helper = host_alloc(sizeof *helper);
    int ends[2] = {-1, -1};
    if (!helper) return NULL;
    bool ok = !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    *helper = (struct helper){.socket = ends[0], .file = memfd_create("matrices", MFD_CLOEXEC)};
    ok = ok && helper->file >= 0 && spawn(helper, ends[1]);
    if (ends[1] >= 0) close(ends[1]);
    return ok ? helper : (destroy(helper), NULL);
}

static bool has_spoken(const struct helper *helper, int milliseconds) {
    return poll(&(struct pollfd){helper->socket, POLLIN}, 1, milliseconds) > 0;
}

/* An idle one speaks only by dying. */
static struct helper *take(void) {
    for (;;) {
        pthread_mutex_lock(&lock);
        struct helper *helper = idle;
        if (helper) idle = helper->next;
        pthread_mutex_unlock(&lock);
        if (!helper) return create();
        if (!has_spoken(helper, 0)) return helper;
        destroy(helper);
    }
}

static bool resize(struct helper *helper, size_t bytes) {
    if (helper->bytes) munmap(helper->memory, helper->bytes);
    helper->bytes = 0;
    if (ftruncate(helper->file, (off_t)bytes)) return false;
    helper->memory = bytes ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, helper->file, 0) : NULL;
    if (helper->memory != MAP_FAILED) helper->bytes = bytes;
    return helper->bytes == bytes;
}

static void keep(struct helper *helper) {
    if (helper->bytes > MOST_KEPT_BYTES) resize(helper, 0);
    pthread_mutex_lock(&lock);
    LL_PREPEND(idle, helper);
    pthread_mutex_unlock(&lock);
}

size_t helper_bytes(const struct matrix_job *job) {
    return helper_offset(job, MOST_JOB_ARRAYS) + lapack_scratch_bytes(job);
}

static bool ask(struct helper *helper, const struct matrix_job *job, int threads, const struct run *run,
                int *status) {
    struct helper_request request = {*job, threads, helper->bytes};
    if (send(helper->socket, &request, sizeof request, MSG_NOSIGNAL) != sizeof request) return false;
    while (!has_spoken(helper, WATCH_MILLISECONDS))
        if (run_is_overdue(run)) return false;
    return recv(helper->socket, status, sizeof *status, 0) == sizeof *status;
}

static bool copy(job_copier *copier, const void *context, const struct run *run, char *to, const char *from,
                 size_t bytes) {
    for (size_t done = 0; done < bytes; done += WATCHED_BYTES)
        if (run_is_overdue(run) ||
            !copier(context, to + done, from + done, LESSER(bytes - done, WATCHED_BYTES)))
            return false;
    return true;
}

static bool run_one(struct helper *helper, const struct matrix_job *job, int threads, const struct run *run,
                    struct job_transport transport) {
    int status;
    bool ok = true;
    for (int i = 0; ok && i < MOST_JOB_ARRAYS; i++)
        if (!i || job->arrays[i].is_input)
            ok = copy(transport.fetch, transport.context, run, helper->memory + helper_offset(job, i),
                      i ? job->arrays[i].address : job->source, job->arrays[i].bytes);
    ok = ok && ask(helper, job, threads, run, &status) &&
         transport.deliver(transport.context, job->status, &status, sizeof status);
    for (int i = 0; ok && i < MOST_JOB_ARRAYS; i++)
        if (!job->arrays[i].is_input)
            ok = copy(transport.deliver, transport.context, run, job->arrays[i].address,
                      helper->memory + helper_offset(job, i), job->arrays[i].bytes);
    return ok;
}

bool helpers_run(const struct matrix_job *job, int threads, const struct run *run,
                 struct job_transport transport) {
    struct helper *helper = take();
    if (!helper) return false;
    bool ok = helper_bytes(job) <= helper->bytes || resize(helper, helper_bytes(job));
    for (int64_t i = 0; ok && i < job->count; i++) {
        struct matrix_job one = matrix_job_part(job, i, 1);
        ok = run_one(helper, &one, threads, run, transport);
    }
    (ok ? keep : destroy)(helper);
    return ok;
}
