/* The program tensord-lapack, which helpers.h describes. */
#include "kernels/matrices/helpers.h"
#include "kernels/matrices/lapack.h"

#include <cblas.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void *end_with_daemon(void *unused) {
    (void)unused;
    while (poll(&(struct pollfd){HELPER_SOCKET, POLLRDHUP}, 1, -1) < 1) {
    }
    _exit(0);
}

int main(void) {
    struct helper_request request;
    char *memory = NULL;
    size_t mapped = 0;
    if (pthread_create(&(pthread_t){0}, NULL, end_with_daemon, NULL)) return 1;
    while (read(HELPER_SOCKET, &request, sizeof request) == sizeof request) {
        if (request.memory_bytes != mapped) {
            if (mapped) munmap(memory, mapped);
            mapped = request.memory_bytes;
            memory = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, HELPER_MEMORY, 0);
            if (memory == MAP_FAILED) break;
        }
        struct matrix_job *job = &request.job;
        int status = 0;
        for (int i = 0; i < MOST_JOB_ARRAYS; i++) job->arrays[i].address = memory + helper_offset(job, i);
        job->status = &status;
        openblas_set_num_threads(request.threads);
        lapack_run(job, memory + helper_offset(job, MOST_JOB_ARRAYS));
        if (write(HELPER_SOCKET, &status, sizeof status) != sizeof status) break;
    }
    _exit(0); /* as the other thread may be doing */
}
